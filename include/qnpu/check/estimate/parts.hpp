// Parts of the output that a kernel has other code for, such as a loop's remainder or a last tile.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "qnpu/check/estimate/observed.hpp"

namespace qnpu::detail::estimate {

/// Most of the channels past the last whole block are wrong, whatever they hold, and few others.
struct WrongTail {
  Observed without;
  /// The bits that it saves in listing the differences.
  double evidence = 0;
};

inline std::optional<WrongTail> wrong_tail(const Stored& stored) {
  const Grid grid(stored.info);
  for (const Index block : {8, 16}) {
    const Index start = grid.tail_start(block);
    const auto is_in_tail = [&](Index position) { return grid.channel(position) >= start; };
    const Index size = stored.count() / grid.channels * (grid.channels - start);
    const Index inside =
        size == 0 ? 0 : std::count_if(stored.differing.begin(), stored.differing.end(), is_in_tail);
    const Index outside = stored.differing.count() - inside;
    if (2 * inside <= size || 4 * outside > stored.count() - size || 2 * outside > inside) {
      continue;
    }
    WrongTail tail{stored.observed,
                   subset_bits(inside + outside, stored.count()) - subset_bits(inside, size) -
                       (outside > 0 ? subset_bits(outside, stored.count() - size) : 0)};
    for (Index i = 0; i < stored.count(); ++i) {
      tail.without.elements[i].hidden |= is_in_tail(i) ? Reading::all : 0;
    }
    const std::string width = std::to_string(block);
    tail.without.faults.push_back({"tail", width,
                                   "The channels past the last multiple of " + width +
                                       " are wrong" +
                                       (outside == 0 ? " and all others are right" : "") +
                                       ": handle the remainder of the channel loop."});
    return tail;
  }
  return std::nullopt;
}

struct FaultyPart {
  /// All else is hidden. It carries a remark that tells the place.
  Observed alone;
  /// That the differences lie together is no evidence for what is then found among them.
  double spent_evidence = 0;
};

/// Where all differences lie in a box or in a range of memory.
inline std::optional<FaultyPart> faulty_part(const TensorInfo& info, const Codes& expected,
                                             const Observed& observed) {
  const List<Index> differing = observed.differing(expected);
  PlaceFinder finder(info.shape);
  for (const Index position : differing) {
    finder.add(position);
  }
  const Place place = finder.place();
  const bool is_box = place.box_elements() <= place.last - place.first + 1;
  const Index size = is_box ? place.box_elements() : place.last - place.first + 1;
  // Around a few differences there is always a small part, and something that fits it.
  constexpr Index least_differences = 16;
  if (differing.count() < least_differences || 8 * size > 7 * expected.count()) {
    return std::nullopt;
  }
  Observed part = observed;
  Dims at = coordinates_of(0, info.shape);
  for (Index i = 0; i < expected.count(); ++i, next_coordinates(at, info.shape)) {
    bool is_inside = i >= place.first && i <= place.last;
    for (int axis = 0; is_box && axis < at.rank(); ++axis) {
      is_inside = is_inside && at[axis] >= place.low[axis] && at[axis] <= place.high[axis];
    }
    part.elements[i].hidden |= is_inside ? 0 : Reading::all;
  }
  const Dims first = is_box ? place.low : coordinates_of(place.first, info.shape);
  const Dims last = is_box ? place.high : coordinates_of(place.last, info.shape);
  part.faults.push_back({"", "",
                         std::string("It does so only ") + (is_box ? "in the box " : "") + "from " +
                             list_text(first) + " to " + list_text(last) + ".",
                         2 * choice_bits(expected.count())});
  return FaultyPart{std::move(part), subset_bits(differing.count(), expected.count()) -
                                         subset_bits(differing.count(), size)};
}

}  // namespace qnpu::detail::estimate
