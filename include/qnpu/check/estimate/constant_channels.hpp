// A channel that holds one value throughout was either not written, or computed by a filter of
// zeros.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "qnpu/check/estimate/sums.hpp"

namespace qnpu::detail::estimate {

/// Whole channels that hold just what their bias alone gives were written, by filters of zeros.
/// `back` is `before` with an unwritten region undone.
inline void name_empty_filters(const Sums& sums, const Observed& before, Observed& back) {
  if (!sums.products || !sums.stage->has_bias) {
    return;
  }
  std::map<Index, Index> counts;
  for (Index i = 0; i < back.elements.count(); ++i) {
    if (const Reading& reading = back.elements[i];
        reading.is_lost() && !before.elements[i].is_lost()) {
      const Index filter = sums.products->cell(i).channel;
      const Channel& channel = sums.stage->channels[filter];
      // Any of these is a likelier fill than a filter's result.
      if (reading.code != channel.unclamped(0) || reading.code == 0 ||
          reading.code == channel.output.zero_point) {
        return;
      }
      ++counts[filter];
    }
  }
  List<Index> filters;
  for (const auto& [filter, count] : counts) {
    if (count != sums.products->pixels()) {
      return;
    }
    filters.push_back(filter);
  }
  back.faults.back() = {
      "weights", "zeroed",
      "The kernel leaves out the weights of " + indices_text("filter", filters) + ".",
      back.faults.back().bits};
}

/// Another fault may have changed what a filter of zeros gives, so beside one such channels get no
/// cause. They become a remark. `observed` has the unwritten region hidden.
inline Faults with_constant_channels_unnamed(Faults faults, const Sums& sums,
                                             const Observed& observed) {
  const auto region = std::find_if(faults.begin(), faults.end(),
                                   [](const Fault& fault) { return fault.odd_constant; });
  if (region == faults.end() || faults.size() < 2 || !sums.products || sums.products->pool) {
    return faults;
  }
  List<Index> hidden = List<Index>::filled(sums.products->filters());
  for (Index i = 0; i < observed.elements.count(); ++i) {
    hidden[sums.products->cell(i).channel] += observed.elements[i].is_lost() ? 1 : 0;
  }
  // A region's ends may be right by chance, and a shift hides a few elements too.
  const Index pixels = sums.products->pixels();
  List<Index> channels;
  for (Index channel = 0; channel < hidden.count(); ++channel) {
    if (8 * hidden[channel] > 7 * pixels) {
      channels.push_back(channel);
    } else if (8 * hidden[channel] > pixels) {
      return faults;
    }
  }
  if (!channels.empty()) {
    *region = {"", "",
               "The output also holds " + std::to_string(region->odd_constant.value_or(0)) +
                   " throughout " + indices_text("channel", channels) +
                   ", which is either not written or computed without weights.",
               region->bits};
  }
  return faults;
}

}  // namespace qnpu::detail::estimate
