// Where the values went: finds the right values in the wrong places, and puts them back.
#pragma once

#include <algorithm>
#include <bitset>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/check/estimate/arrangements.hpp"

namespace qnpu::detail::estimate {

/// Channels first where they belong last, or the reverse.
inline Arrangement other_layout(const TensorInfo& tensor) {
  const Grid grid(tensor);
  const Index item = tensor.shape.product(tensor.shape.rank() > 2 ? 1 : 0, tensor.shape.rank());
  const Index inner = grid.channels_first ? grid.channels : item / grid.channels;
  return {"other-layout", "", 1, [=](Index position) {
            const Index within = position % item;
            return position - within + within % inner * (item / inner) + within / inner;
          }};
}

class PlacementEstimator {
 public:
  explicit PlacementEstimator(const Stored& stored) : stored_(stored) {
    sample_ = sample_of(stored.differing, 64);
    for (Index i = 0; i < 32; ++i) {
      sample_.push_back(scattered(i, 32, stored.count()));
    }
  }

  /// Those that fit exactly come first. The others leave room for a second fault.
  std::vector<Observed> run() {
    const Shape& shape = stored_.info.shape;
    const Grid grid(stored_.info);
    Arrangements regular(shape, stored_.info.layout, {grid.channels_first ? 1 : shape.rank() - 1});
    add_found_shifts(regular);
    add_likeliest_shift(regular);
    std::vector<Arrangement> all = {other_layout(stored_.info)};
    all.insert(all.end(), regular.all().begin(), regular.all().end());
    add_slice_orders(all);
    std::stable_sort(all.begin(), all.end(),
                     [](const auto& one, const auto& other) { return one.bits < other.bits; });
    const Likeness unmoved = likeness([](Index position) { return position; });
    Likeness best{unmoved.wrong_share / 2, larger(0.5, (1 + unmoved.correlation) / 2)};
    const Arrangement* most_equal = nullptr;
    const Arrangement* most_alike = nullptr;
    for (const Arrangement& arrangement : all) {
      Likeness own = likeness(arrangement.source);
      if (own.wrong_share == 0 && found_.size() < 4 && fits(arrangement)) {
        undo(arrangement);
      }
      own = {own.wrong_share + own.gap_share / 2, own.correlation - own.gap_share / 2};
      most_equal = own.wrong_share < best.wrong_share ? &arrangement : most_equal;
      most_alike = own.correlation > best.correlation ? &arrangement : most_alike;
      best = {smaller(best.wrong_share, own.wrong_share),
              larger(best.correlation, own.correlation)};
    }
    if (found_.empty()) {
      for (const Arrangement* nearby :
           {most_equal, most_alike != most_equal ? most_alike : nullptr}) {
        if (nearby != nullptr) {
          undo(*nearby);
        }
      }
      for (const Slices& slices : kinds_of_slices()) {
        undo_alike(slices);
      }
    }
    return std::move(found_);
  }

 private:
  struct Likeness {
    double wrong_share = 1;
    double correlation = 0;
    /// Of the places that no value goes to.
    double gap_share = 0;
  };

  /// An axis, or several as one: the tensor as [outer, extent, inner].
  struct Slices {
    std::string noun;
    Index extent = 1;
    Index inner = 1;

    Index of(Index position) const { return position / inner % extent; }
    Index position(Index slice, Index index) const {
      return (index / inner * extent + slice) * inner + index % inner;
    }
  };

  Likeness likeness(const std::function<Index(Index)>& source) const {
    Line line;
    double wrong = 0;
    double gaps = 0;
    for (const Index position : sample_) {
      if (const Index from = source(position); from >= 0 && !stored_[position].is_lost()) {
        wrong += stored_[position].agrees(stored_.expected[from]) ? 0 : 1;
        line.add(stored_.expected[from], stored_[position].code);
      } else if (from < 0) {
        ++gaps;
      }
    }
    return 8 * line.count() < real(sample_.count())
               ? Likeness{}
               : Likeness{wrong / line.count(), line.correlation(), gaps / real(sample_.count())};
  }

  bool fits(const Arrangement& arrangement) {
    for (Index position = 0; position < stored_.count(); ++position) {
      const Index from = arrangement.source(position);
      if (from >= 0 && !stored_[position].agrees(stored_.expected[from])) {
        sample_.push_back(position);
        return false;
      }
    }
    return true;
  }

  /// Places that no value went to may hold anything, and that has its price.
  void undo(const Arrangement& arrangement) {
    Observed back{List<Reading>::filled(stored_.count(), {0, Reading::all}),
                  stored_.observed.faults};
    Index gaps = 0;
    Index changes = 0;
    std::int32_t last = 0;
    for (Index position = 0; position < stored_.count(); ++position) {
      const Reading& reading = stored_[position];
      const Index from = arrangement.source(position);
      if (reading.is_lost()) {
        continue;
      }
      if (from < 0) {
        changes += gaps++ == 0 || reading.code != last ? 1 : 0;
        last = reading.code;
      } else if (!back.elements[from].agrees(reading.code)) {
        return;
      } else {
        back.elements[from] = reading;
      }
    }
    // With nearly all of the differences in the gaps, nothing was seen to move.
    if (8 * gaps > 7 * stored_.differing.count()) {
      return;
    }
    const double bits = arrangement.bits + 6 * real(changes);
    back.faults.push_back(
        arrangement.form == "other-layout"
            ? Fault{"output-layout", "",
                    "The kernel writes the other layout (NCHW for NHWC, or the reverse): convert "
                    "its output, or declare the dump's layout.",
                    bits}
            : Fault{"misplaced", arrangement.form,
                    "The values are right, but " + arrangement.text +
                        ": check the addresses that the kernel writes to.",
                    bits});
    found_.push_back(std::move(back));
  }

  /// Looks for a few runs of the kernel's values in the right output.
  void add_found_shifts(Arrangements& regular) const {
    constexpr Index run = 8;
    for (const Index anchor : sample_of(stored_.differing, 4)) {
      const Index first = smaller(anchor, stored_.count() - run);
      for (Index from = 0, hits = 0; first >= 0 && hits < 2 && from + run <= stored_.count();
           ++from) {
        Index same = 0;
        while (same < run && stored_[first + same].agrees(stored_.expected[from + same])) {
          ++same;
        }
        if (same < run) {
          continue;
        }
        ++hits;
        add_shifts(regular, from, first);
      }
    }
  }

  /// Beside a second fault no run is found whole, but it still rises and falls with its source. The
  /// changes from one pixel to the next are compared, since those do not show a channel's bias.
  void add_likeliest_shift(Arrangements& regular) const {
    constexpr Index run = 96;
    const Index step =
        stored_.info.shape.last() * 4 <= stored_.count() ? stored_.info.shape.last() : 1;
    const Index count = stored_.count() - step;
    if (count < 2 * run || 2 * stored_.differing.count() < stored_.count() ||
        is_float(stored_.info.dtype)) {
      return;
    }
    // Their signs are enough, and a word holds many of those.
    const auto rises = [&](Index i) { return stored_.expected[i + step] > stored_.expected[i]; };
    for (const Index first : {count * 3 / 7 - run / 2, count * 4 / 7 - run / 2}) {
      std::bitset<run> got;
      std::bitset<run> changes;
      for (Index i = first; i < first + run; ++i) {
        (got <<= 1)[0] = stored_[i + step].code > stored_[i].code;
        (changes <<= 1)[0] = stored_[i + step].code != stored_[i].code;
      }
      std::bitset<run> right;
      std::pair<std::size_t, Index> best = {changes.count() / 4, first};
      for (Index i = 0; i < count; ++i) {
        (right <<= 1)[0] = rises(i);
        if (i >= run - 1) {
          best = smaller(best, {((got ^ right) & changes).count(), i + 1 - run});
        }
      }
      if (best.second != first) {
        add_shifts(regular, best.second, first);
      }
    }
  }

  /// Those that take one position to another: in memory, and along the axes.
  void add_shifts(Arrangements& regular, Index from, Index to) const {
    const Shape& shape = stored_.info.shape;
    regular.add_shift(to - from, 2 + choice_bits(stored_.count()));
    Dims distances = coordinates_of(to, shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      distances[axis] -= coordinates_of(from, shape)[axis];
    }
    regular.add_shift(distances, 3 + choice_bits(stored_.count()));
  }

  Arrangement in_order(const Slices& slices, const List<Index>& sources) const {
    std::string text;
    Index moved = 0;
    for (Index i = 0; i < slices.extent; ++i) {
      if (sources[i] != i && moved++ < 6) {
        text +=
            (moved > 1 ? ", " : "") + std::to_string(i) + " holds " + std::to_string(sources[i]);
      }
    }
    text += moved > 6 ? ", and so on for " + std::to_string(moved) + " of them" : "";
    return {"permutation", "in another order of " + slices.noun + " (" + text + ")",
            2 + subset_bits(moved, slices.extent) + real(moved) * choice_bits(slices.extent),
            [slices, sources](Index position) {
              const Index slice = slices.of(position);
              return position + (sources[slice] - slice) * slices.inner;
            }};
  }

  /// For each slice that differs, another that it equals. A constant one is no evidence of a move.
  std::optional<List<Index>> equal_slices(const Slices& slices) const {
    const Index size = stored_.count() / slices.extent;
    List<Index> sources = List<Index>::filled(slices.extent);
    std::iota(sources.begin(), sources.end(), 0);
    bool varies = size == 1;
    for (const Index position : stored_.differing) {
      const Index slice = slices.of(position);
      for (Index distance = 1; sources[slice] == slice; ++distance) {
        if (distance == slices.extent) {
          return std::nullopt;
        }
        const Index from = (slice + distance) % slices.extent;
        const Index offset = (from - slice) * slices.inner;
        bool same = stored_[position].agrees(stored_.expected[position + offset]);
        for (Index i = 0; same && i < size; ++i) {
          const Index at = slices.position(slice, i);
          same = stored_[at].agrees(stored_.expected[at + offset]);
        }
        sources[slice] = same ? from : slice;
      }
      varies = varies || stored_[position].code != stored_[slices.position(slice, 0)].code;
    }
    return varies ? std::optional(sources) : std::nullopt;
  }

  std::vector<Slices> kinds_of_slices() const {
    const Shape& shape = stored_.info.shape;
    std::vector<Slices> kinds;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Index inner = shape.product(axis + 1, shape.rank());
      kinds.push_back({axis_name(stored_.info.layout, shape.rank(), axis), shape[axis], inner});
      if (inner >= 4 && shape.product(0, axis) > 1) {
        kinds.push_back({"runs of " + std::to_string(inner), stored_.count() / inner, inner});
      }
    }
    for (const Index block : {16, 64}) {
      if (stored_.count() % block == 0) {
        kinds.push_back({"runs of " + std::to_string(block), stored_.count() / block, block});
      }
    }
    return kinds;
  }

  void add_slice_orders(std::vector<Arrangement>& all) const {
    for (const Slices& slices : kinds_of_slices()) {
      constexpr Index most_slices = 16384;
      const auto sources = slices.extent <= most_slices ? equal_slices(slices) : std::nullopt;
      if (sources) {
        all.push_back(in_order(slices, *sources));
      }
    }
  }

  /// Under a second fault no slice equals another, but it still rises and falls with it.
  void undo_alike(const Slices& slices) {
    const Index size = stored_.count() / slices.extent;
    if (size < 32 || slices.extent > 256 || !found_.empty()) {
      return;
    }
    List<Index> starts;
    for (Index i = 0, count = smaller<Index>(size, 96); i < count; ++i) {
      starts.push_back(slices.position(0, i * size / count + i * 7919 % (size / count)));
    }
    const auto correlation = [&](Index slice, Index from) {
      Line line;
      for (const Index start : starts) {
        if (const Reading& got = stored_[start + slice * slices.inner]; !got.is_lost()) {
          line.add(stored_.expected[start + from * slices.inner], got.code);
        }
      }
      return line.correlation();
    };
    List<Index> sources;
    bool moves = false;
    for (Index slice = 0, unmatched = 0; slice < slices.extent; ++slice) {
      sources.push_back(slice);
      const double in_place = correlation(slice, slice);
      double best = larger(0.7, (1 + in_place) / 2);
      for (Index from = 0; in_place < 0.7 && from < slices.extent; ++from) {
        if (const double own = correlation(slice, from); own > best) {
          best = own;
          sources[slice] = from;
          moves = true;
        }
      }
      unmatched += in_place < 0.7 && sources[slice] == slice ? 1 : 0;
      if (unmatched > 8 && !moves) {
        return;
      }
    }
    if (!moves) {
      return;
    }
    // A slice that clamps too often to be matched has lost its place, and takes a vacant one.
    const auto takers = [&](Index from) {
      return std::count(sources.begin(), sources.end(), from);
    };
    for (Index slice = 0; slice < slices.extent; ++slice) {
      const bool is_displaced = sources[slice] == slice && takers(slice) > 1;
      double best = -1;
      for (Index from = 0; is_displaced && from < slices.extent; ++from) {
        if (takers(from) == 0 && correlation(slice, from) > best) {
          best = correlation(slice, from);
          sources[slice] = from;
        }
      }
    }
    undo(in_order(slices, sources));
  }

  const Stored& stored_;
  List<Index> sample_;
  std::vector<Observed> found_;
};

}  // namespace qnpu::detail::estimate
