// A plot as SVG: a small panel for each series, all on the same axes.
#pragma once

#include <string>
#include <vector>

namespace qnpu::tool {

struct PlotAxis {
  std::string label;
  /// Zeros then lie on a bottom line of their own, marked 0.
  bool is_logarithmic = false;
  bool is_percent = false;
};

struct PlotPoint {
  double across = 0;
  double up = 0;
  std::string label = {};
};

struct PlotSeries {
  std::string name;
  std::vector<PlotPoint> points;
};

struct Plot {
  std::string title;
  std::string subtitle;
  PlotAxis across;
  PlotAxis up;
  std::vector<PlotSeries> series = {};
  /// Dots alone. Otherwise lines, with the other series in grey behind each.
  bool is_scatter = false;
  /// For one series, which then fills the plot.
  bool is_one_panel = false;

  /// Adds the series if it is new.
  void add(const std::string& name, const PlotPoint& point);
};

/// Plots that share a page need different values of `id`.
std::string svg_of(const Plot& plot, const std::string& id = "backdrop");

}  // namespace qnpu::tool
