// The figures of the HTML report, as SVG with labelled axes.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common.hpp"
#include "qnpu/check/report.hpp"
#include "report/markup.hpp"

namespace qnpu::tool {

struct FigureAxis {
  std::string label;
  /// What stands at its start and its end. Rows start at the top, and values at the bottom.
  std::string first;
  std::string last;
};

/// A frame around `content`, which is drawn from 0 to `width` and `height`.
inline std::string framed_figure(const std::string& content, std::int64_t width,
                                 std::int64_t height, const FigureAxis& across,
                                 const FigureAxis& down, const std::string& caption) {
  constexpr std::int64_t left = 58;
  constexpr std::int64_t top = 6;
  const std::int64_t full_width = std::max<std::int64_t>(width, 130) + left + 8;
  const std::int64_t full_height = std::max<std::int64_t>(height, 40) + top + 34;
  const auto text = [](std::int64_t column, std::int64_t row, const char* anchor,
                       const std::string& words) {
    return joined("<text x=\"", column, "\" y=\"", row, "\" text-anchor=\"", anchor, "\">",
                  escaped(words), "</text>");
  };
  return joined(R"(<figure style="width:)", std::max<std::int64_t>(full_width, 220),
                R"(px"><svg role="img" aria-label=")", escaped(caption), "\" width=\"", full_width,
                "\" height=\"", full_height, "\" viewBox=\"", -left, " ", -top, " ", full_width,
                " ", full_height, R"("><rect class="frame" width=")", width, "\" height=\"", height,
                "\"/>", content, text(0, height + 14, "start", across.first),
                across.last == across.first ? "" : text(width, height + 14, "end", across.last),
                text(width / 2, height + 29, "middle", across.label),
                text(-4, 10, "end", down.first),
                down.last == down.first ? "" : text(-4, height, "end", down.last),
                "<g transform=\"rotate(-90)\">",
                text(-std::max<std::int64_t>(height, 60) / 2, 12 - left, "middle", down.label),
                "</g></svg><figcaption>", escaped(caption), "</figcaption></figure>");
}

/// One path for each shade keeps a map of 128 x 128 cells small.
inline std::string heat_figure(const HeatMap& map, std::int64_t columns, const FigureAxis& across,
                               const FigureAxis& down, const std::string& caption) {
  constexpr std::int64_t shades = 8;
  constexpr std::int64_t side = 256;
  const auto cells = static_cast<std::int64_t>(map.counts.size());
  const std::int64_t rows = detail::divide_up(cells, columns);
  const std::int64_t most = *std::max_element(map.counts.begin(), map.counts.end());
  std::vector<std::string> paths(shades);
  for (std::int64_t i = 0; i < cells; ++i) {
    if (const std::int64_t count = map.counts[static_cast<std::size_t>(i)]; count > 0) {
      paths[static_cast<std::size_t>((count * shades - 1) / most)] +=
          'M' + std::to_string(i % columns) + ' ' + std::to_string(i / columns) + "h1v1h-1z";
    }
  }
  const std::int64_t cell = std::clamp<std::int64_t>(side / std::max(rows, columns), 2, 32);
  const std::int64_t tall = rows * cell < 24 ? 24 / rows : cell;
  std::string content =
      joined(R"(<g shape-rendering="crispEdges" transform="scale()", cell, " ", tall, ")\">");
  for (std::size_t shade = 0; shade < paths.size(); ++shade) {
    if (!paths[shade].empty()) {
      content += joined("<path opacity=\"", static_cast<double>(shade + 3) / (shades + 2),
                        "\" d=\"", paths[shade], "\"/>");
    }
  }
  const std::string bin = map.bin > 1 ? joined(", ", map.bin, " to a cell's side") : "";
  return framed_figure(content + "</g>", columns * cell, rows * tall, across, down,
                       joined(caption, bin, ". The strongest cell has ", most, "."));
}

inline std::string heat_figures(const Comparison& found) {
  const HeatMap& image = found.by_position;
  const HeatMap& channels = found.by_channel;
  if (image.counts.empty() || channels.counts.empty()) {
    return {};
  }
  const auto last = [](std::int64_t bins, std::int64_t bin) { return joined((bins - 1) * bin); };
  const std::int64_t per_row =
      std::min<std::int64_t>(channels.columns, channels.columns > 256 ? 64 : 16);
  const std::int64_t rows = detail::divide_up(channels.columns, per_row);
  std::string by_channel =
      heat_figure(channels, per_row,
                  {rows > 1 ? joined("channel % ", per_row * channels.bin) : "channel", "0",
                   last(per_row, channels.bin)},
                  {rows > 1 ? "channel" : "", rows > 1 ? "0" : "",
                   rows > 1 ? last(rows, per_row * channels.bin) : ""},
                  "Differences by channel");
  if (image.counts.size() == 1) {
    return by_channel;
  }
  const bool is_flat = image.rows == 1;
  return heat_figure(
             image, image.columns,
             {is_flat ? "position" : "column", "0", last(image.columns, image.bin)},
             {is_flat ? "" : "row", is_flat ? "" : "0", is_flat ? "" : last(image.rows, image.bin)},
             "Differences by position") +
         by_channel;
}

/// Both axes have the same range, so that equal values lie on the diagonal.
inline std::string scatter_figure(const ValuePairs& scatter, const std::string& right,
                                  const std::string& used) {
  constexpr std::int64_t side = 180;
  if (scatter.points.empty()) {
    return {};
  }
  double low = scatter.points[0].right;
  double high = low;
  for (const ValuePairs::Point& point : scatter.points) {
    low = std::min({low, point.right, point.used});
    high = std::max({high, point.right, point.used});
  }
  const auto place = [&](double value) {
    return static_cast<std::int64_t>(high > low ? 3 + (value - low) / (high - low) * (side - 6)
                                                : side / 2.0);
  };
  std::string dots[2];
  for (const ValuePairs::Point& point : scatter.points) {
    dots[point.right == point.used ? 0 : 1] +=
        joined("M", place(point.right), " ", side - place(point.used), "h0");
  }
  const std::string content =
      joined(R"(<path class="diagonal" d="M0 )", side, "L", side, R"( 0"/><path class="dots" d=")",
             dots[0], R"("/><path class="dots wrong" d=")", dots[1], "\"/>");
  return framed_figure(content, side, side, {right, number_text(low, 3), number_text(high, 3)},
                       {used, number_text(high, 3), number_text(low, 3)}, scatter.label);
}

}  // namespace qnpu::tool
