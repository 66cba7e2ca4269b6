// Samples of what a diagnosis rests on, for a report to plot.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "qnpu/check/estimate/sums.hpp"
#include "qnpu/check/report.hpp"

namespace qnpu::detail::estimate {

/// The right values against the kernel's, in the few channels that differ most.
inline std::vector<ValuePairs> channel_evidence(const TensorInfo& info, const Tensor& expected,
                                                const Tensor& actual) {
  constexpr std::size_t most_channels = 4;
  constexpr Index most_points = 100;
  const Grid grid(info);
  const Index size = expected.elements() / larger<Index>(grid.channels, 1);
  // A channel of a few elements makes no plot of its own.
  const bool is_split = size >= 8;
  List<List<Index>> wrong = List<List<Index>>::filled(is_split ? grid.channels : 1);
  List<double> errors = List<double>::filled(wrong.count());
  for_each_difference(expected.view(), actual.view(),
                      [&](Index position, double, double, double gap) {
                        const Index channel = is_split ? grid.channel(position) : 0;
                        errors[channel] += std::abs(gap);
                        if (wrong[channel].count() < most_points / 2) {
                          wrong[channel].push_back(position);
                        }
                      });
  List<Index> channels;
  for (Index i = 0; i < wrong.count(); ++i) {
    if (!wrong[i].empty()) {
      channels.push_back(i);
    }
  }
  std::stable_sort(channels.begin(), channels.end(),
                   [&](Index one, Index other) { return errors[one] > errors[other]; });
  channels.resize(smaller(channels.size(), most_channels));
  std::vector<ValuePairs> plots;
  for (const Index channel : channels) {
    List<Index> positions = wrong[channel];
    const Index inner = grid.channels_first ? info.shape.product(2, info.shape.rank()) : 1;
    const Index all = is_split ? size : expected.elements();
    for (Index i = 0, count = smaller(all, most_points); i < count; ++i) {
      const Index index = i * all / count;
      positions.push_back(
          is_split ? (index / inner * grid.channels + channel) * inner + index % inner : index);
    }
    plots.push_back({is_split ? "Channel " + std::to_string(channel) : "All channels"});
    for (const Index position : positions) {
      if (is_finite(expected.get(position)) && is_finite(actual.get(position))) {
        plots.back().points.push_back({expected.get(position), actual.get(position)});
      }
    }
  }
  return plots;
}

/// The given weights against those that the kernel used, in a few of the filters where they differ.
inline std::vector<ValuePairs> weight_evidence(const Sums& given, const Sums& used) {
  constexpr std::size_t most_filters = 3;
  constexpr Index most_points = 150;
  std::vector<ValuePairs> plots;
  if (!given.products || !used.products || given.products->pool) {
    return plots;
  }
  for (Index filter = 0; filter < given.products->filters() && plots.size() < most_filters;
       ++filter) {
    const Codes right = given.products->filter(filter);
    const Codes own = used.products->filter(filter);
    if (right == own || right.count() != own.count()) {
      continue;
    }
    List<ValuePairs::Point> points[2];
    for (Index i = 0; i < right.count(); ++i) {
      points[right[i] == own[i] ? 0 : 1].push_back({real(right[i]), real(own[i])});
    }
    plots.push_back({"Filter " + std::to_string(filter)});
    for (const List<ValuePairs::Point>& some : points) {
      for (const ValuePairs::Point& point : sample_of(some, most_points)) {
        plots.back().points.push_back(point);
      }
    }
  }
  return plots;
}

}  // namespace qnpu::detail::estimate
