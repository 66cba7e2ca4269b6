#include "report/plot.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "common.hpp"
#include "report/markup.hpp"

namespace qnpu::tool {
namespace {

constexpr int small_panel_width = 250;
constexpr int panel_gap = 28;
constexpr int left_margin = 88;
constexpr int top_margin = 84;
constexpr std::size_t most_columns = 3;

/// From values to pixels along one side of a panel.
class AxisScale {
 public:
  struct Tick {
    double pixel;
    std::string label;
  };

  AxisScale(const PlotAxis& axis, const std::vector<double>& values, int length)
      : is_percent_(axis.is_percent), length_(length) {
    double least_positive = HUGE_VAL;
    for (const double value : values) {
      least_positive = value > 0 ? std::min(least_positive, value) : least_positive;
    }
    low_ = values.empty() ? 0 : *std::min_element(values.begin(), values.end());
    high_ = values.empty() ? 0 : *std::max_element(values.begin(), values.end());
    is_logarithmic_ = axis.is_logarithmic && high_ > 0;
    if (is_logarithmic_) {
      fit_decades(least_positive);
    } else {
      fit_round_steps();
    }
  }

  double pixel(double value) const {
    if (!is_logarithmic_) {
      return along(value);
    }
    return value > 0 ? along(std::log10(value)) : 0;
  }

  std::vector<Tick> ticks() const {
    std::vector<Tick> ticks;
    for (auto i = std::llround(low_ / step_); i <= std::llround(high_ / step_); ++i) {
      const double place = static_cast<double>(i) * step_;
      const bool is_zero_line = has_zero_line_ && ticks.empty();
      const double value = is_logarithmic_ ? std::pow(10.0, place) : place;
      ticks.push_back({along(place), is_zero_line ? "0" : label_of(value)});
    }
    return ticks;
  }

 private:
  double along(double place) const { return (place - low_) / (high_ - low_) * length_; }

  std::string label_of(double value) const {
    return joined(std::setprecision(4), is_percent_ ? 100 * value : value, is_percent_ ? "%" : "");
  }

  void fit_decades(double least_positive) {
    has_zero_line_ = low_ <= 0;
    low_ = std::log10(least_positive);
    high_ = std::log10(high_);
    step_ = std::max(1.0, std::ceil((high_ - low_) / 4));
    widen_to_steps();
    low_ -= has_zero_line_ ? step_ : 0;
  }

  void fit_round_steps() {
    const double rough = high_ > low_ ? (high_ - low_) / 6 : std::max(std::fabs(high_), 1.0);
    const double decade = std::pow(10.0, std::floor(std::log10(rough)));
    for (const double factor : {10, 5, 2, 1}) {
      step_ = factor * decade >= rough ? factor * decade : step_;
    }
    widen_to_steps();
  }

  void widen_to_steps() {
    constexpr double slack = 1e-6;
    low_ = std::floor(low_ / step_ + slack) * step_;
    high_ = std::max(std::ceil(high_ / step_ - slack) * step_, low_ + step_);
  }

  bool is_percent_;
  int length_;
  bool is_logarithmic_ = false;
  bool has_zero_line_ = false;
  /// On a logarithmic axis, these three are in decades.
  double low_ = 0;
  double high_ = 1;
  double step_ = 1;
};

class SvgWriter {
 public:
  SvgWriter(const Plot& plot, const std::string& id)
      : panel_width_(plot.is_one_panel ? 740 : small_panel_width),
        panel_height_(plot.is_one_panel ? 560 : 130),
        plot_(plot),
        id_(id),
        across_(plot.across, values_of(plot, &PlotPoint::across), panel_width_),
        up_(plot.up, values_of(plot, &PlotPoint::up), panel_height_) {
    out_ << std::fixed << std::setprecision(1);
  }

  std::string write() {
    const std::size_t count = plot_.series.size();
    const auto rows = static_cast<int>((count + most_columns - 1) / most_columns);
    const int across_end =
        left_margin + static_cast<int>(std::min(count, most_columns)) * (panel_width_ + panel_gap);
    const int width =
        left_margin + static_cast<int>(most_columns) * (small_panel_width + panel_gap);
    const int height = top_margin + std::max(rows, 1) * row_height_ + 4;
    out_ << "<svg xmlns='http://www.w3.org/2000/svg' xmlns:xlink='http://www.w3.org/1999/xlink'"
         << " width='" << width << "' height='" << height << "' viewBox='0 0 " << width << ' '
         << height << "' font-family='sans-serif' font-size='11' fill='#333'>\n"
         << "<rect width='100%' height='100%' fill='#fff'/>\n";
    text(16, 26, plot_.title, "font-size='16' font-weight='bold'");
    text(16, 46, plot_.subtitle, "font-size='12' fill='#666'");
    text((left_margin + across_end - panel_gap) / 2.0, height - 14, plot_.across.label,
         "text-anchor='middle' font-size='12'");
    text(-(top_margin + height - 56) / 2.0, 22, plot_.up.label,
         "text-anchor='middle' font-size='12' transform='rotate(-90)'");
    define_backdrop();
    for (std::size_t i = 0; i < count; ++i) {
      draw_panel(plot_.series[i], static_cast<int>(i % most_columns),
                 static_cast<int>(i / most_columns));
    }
    out_ << "</svg>\n";
    return out_.str();
  }

 private:
  static std::vector<double> values_of(const Plot& plot, double PlotPoint::*member) {
    std::vector<double> values;
    for (const PlotSeries& series : plot.series) {
      for (const PlotPoint& point : series.points) {
        values.push_back(point.*member);
      }
    }
    return values;
  }

  void text(double left, double top, const std::string& words, const char* attributes) {
    out_ << "<text x='" << left << "' y='" << top << "' " << attributes << '>' << escaped(words)
         << "</text>\n";
  }

  void path(const PlotSeries& series, bool as_dots, const char* attributes) {
    out_ << "<path fill='none' stroke-linecap='round' stroke-linejoin='round' " << attributes
         << " d='";
    for (const PlotPoint& point : series.points) {
      out_ << (as_dots || &point == series.points.data() ? 'M' : 'L') << across_.pixel(point.across)
           << ' ' << panel_height_ - up_.pixel(point.up) << (as_dots ? "h0" : "");
    }
    out_ << "'/>\n";
  }

  /// What every panel shows behind its own series.
  void define_backdrop() {
    out_ << "<defs><g id='" << id_ << "'>\n";
    for (const AxisScale::Tick& tick : up_.ticks()) {
      out_ << "<path stroke='#ececec' d='M0 " << panel_height_ - tick.pixel << 'h' << panel_width_
           << "'/>\n";
    }
    for (const AxisScale::Tick& tick : across_.ticks()) {
      out_ << "<path stroke='#ececec' d='M" << tick.pixel << " 0v" << panel_height_ << "'/>\n";
      text(tick.pixel, panel_height_ + 15, tick.label, "text-anchor='middle' fill='#666'");
    }
    for (const PlotSeries& series : plot_.series) {
      if (!plot_.is_scatter) {
        path(series, false, "stroke='#c8c8c8'");
      }
    }
    out_ << "</g></defs>\n";
  }

  void draw_panel(const PlotSeries& series, int column, int row) {
    out_ << "<g transform='translate(" << left_margin + column * (panel_width_ + panel_gap) << ' '
         << top_margin + row * row_height_ << ")'>\n<use xlink:href='#" << id_ << "'/>\n";
    text(0, -8, series.name, "font-size='12' font-weight='bold'");
    for (const AxisScale::Tick& tick : up_.ticks()) {
      if (column == 0) {
        text(-8, panel_height_ - tick.pixel + 4, tick.label, "text-anchor='end' fill='#666'");
      }
    }
    path(series, plot_.is_scatter || series.points.size() == 1,
         plot_.is_scatter ? "stroke='#1f63b5' stroke-width='4'"
                          : "stroke='#1f63b5' stroke-width='2'");
    draw_labels(series.points);
    out_ << "</g>\n";
  }

  /// Each takes the nearest free place to the right or left of its point.
  void draw_labels(const std::vector<PlotPoint>& points) {
    constexpr double letter_width = 5.6;
    constexpr double line_height = 10;
    constexpr double gap = 10;
    struct Place {
      double left;
      double right;
      double level;
    };
    std::vector<Place> taken;
    for (const PlotPoint& point : points) {
      const double left = across_.pixel(point.across);
      taken.push_back({left - 3, left + 3, panel_height_ - up_.pixel(point.up)});
    }
    for (std::size_t i = 0; i < points.size() && !points[i].label.empty(); ++i) {
      const double middle = taken[i].left + 3;
      const double width = letter_width * static_cast<double>(points[i].label.size());
      for (int attempt = 0;; ++attempt) {
        const bool is_right = attempt % 2 == 0;
        const int moves = (attempt + 2) / 4 * (attempt / 2 % 2 == 0 ? -1 : 1);
        const double left = is_right ? middle + gap : middle - gap - width;
        const Place place{left, left + width, taken[i].level + moves * line_height / 2};
        if (std::none_of(taken.begin(), taken.end(), [&](const Place& other) {
              return place.left < other.right && other.left < place.right &&
                     std::abs(place.level - other.level) < line_height;
            })) {
          out_ << "<path stroke='#aaa' d='M" << middle << ' ' << taken[i].level << 'L'
               << (is_right ? place.left - 1 : place.right + 1) << ' ' << place.level << "'/>\n";
          text(is_right ? place.left : place.right, place.level + 3, points[i].label,
               is_right ? "font-size='10'" : "font-size='10' text-anchor='end'");
          taken.push_back(place);
          break;
        }
      }
    }
  }

  int panel_width_;
  int panel_height_;
  /// With a panel's name above it and its ticks below.
  int row_height_ = panel_height_ + 52;
  const Plot& plot_;
  const std::string& id_;
  AxisScale across_;
  AxisScale up_;
  std::ostringstream out_;
};

}  // namespace

void Plot::add(const std::string& name, const PlotPoint& point) {
  const auto found = std::find_if(series.begin(), series.end(),
                                  [&](const PlotSeries& known) { return known.name == name; });
  (found == series.end() ? series.emplace_back(PlotSeries{name, {}}) : *found)
      .points.push_back(point);
}

std::string svg_of(const Plot& plot, const std::string& id) {
  return SvgWriter(plot, id).write();
}

}  // namespace qnpu::tool
