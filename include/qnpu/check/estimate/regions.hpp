// Regions that the kernel did not write: they hold a constant, a fill pattern or other bytes.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "qnpu/check/estimate/arrangements.hpp"
#include "qnpu/check/hypothesis.hpp"

namespace qnpu::detail::estimate {

class RegionEstimator {
 public:
  RegionEstimator(const Stored& stored, const std::vector<Neighbour>& neighbours)
      : stored_(stored), neighbours_(neighbours), dtype_(stored.info.dtype) {}

  std::vector<Observed> run() {
    add_constants();
    // Any other content would only be a costlier way to hold the same constant.
    if (std::any_of(found_.begin(), found_.end(), [&](const Observed& back) {
          return back.differing(stored_.expected).empty();
        })) {
      return std::move(found_);
    }
    add_pattern();
    for (const Neighbour& neighbour : neighbours_) {
      add_bytes_of(neighbour);
    }
    return std::move(found_);
  }

 private:
  using Marks = List<std::uint8_t>;

  struct Content {
    /// Its advice is only the name of the content, until `undo` makes a sentence of that.
    Fault fault;
    /// What a position would hold.
    std::function<std::optional<std::int32_t>(Index)> at;
    /// Clamping gives it too, so beside another fault a run of it shows nothing.
    bool is_common = false;
  };

  struct Region {
    Marks inside;
    double bits = 0;
    std::string text;
  };

  /// Chance gives no run of this length.
  static constexpr Index long_run = 16;
  static constexpr double no_region = highest<double>;

  std::int32_t commonest(const List<Index>& positions) const {
    std::map<std::int32_t, Index> counts;
    for (const Index position : positions) {
      ++counts[stored_[position].code];
    }
    const auto most = std::max_element(counts.begin(), counts.end(), [](auto one, auto other) {
      return one.second < other.second;
    });
    return most == counts.end() ? 0 : most->first;
  }

  void add_constants() {
    const List<Index> sample = sample_of(stored_.differing, 1024);
    const auto [least, most] =
        std::minmax_element(stored_.expected.begin(), stored_.expected.end());
    List<Index> repeated;
    for (Index i = 0, length = 0; i < stored_.count(); ++i) {
      const std::int32_t code = stored_[i].code;
      length = i > 0 && code == stored_[i - 1].code && !stored_[i].is_lost() ? length + 1 : 1;
      if (length == long_run && code != *least && code != *most) {
        repeated.push_back(i);
      }
    }
    const Bounds type = all_codes(dtype_);
    for (const Index candidate : distinct({0, commonest(sample), commonest(repeated)})) {
      const auto code = static_cast<std::int32_t>(candidate);
      const float size = bit_cast<float>(saturate<std::int32_t>(std::abs(candidate)));
      const double value = is_float(dtype_) ? widen(code < 0 ? -size : size) : code;
      const double bits = code == 0 ? 1 : (code == stored_.info.quant.zero_point() ? 3 : 9);
      try_content({{"unwritten", "constant", number_text(value), bits,
                    code != 0 ? std::optional(code) : std::nullopt},
                   [code](Index) { return code; },
                   code != 0 &&
                       (code == *least || code == *most || code == type.low || code == type.high)});
    }
  }

  /// A word that repeats, as a debugger's fill does.
  void add_pattern() {
    constexpr Index word = 4;
    for (Index i = word, length = 0; i < stored_.count() && !is_float(dtype_); ++i) {
      length = stored_[i].code == stored_[i - word].code && !stored_[i].is_lost() ? length + 1 : 0;
      if (length != long_run) {
        continue;
      }
      Codes pattern = Codes::filled(word);
      Index wrong = 0;
      for (Index at = i; at > i - word; --at) {
        pattern[at % word] = stored_[at].code;
        wrong += stored_[at].agrees(stored_.expected[at]) ? 0 : 1;
      }
      if (wrong >= word - 1 && std::count(pattern.begin(), pattern.end(), pattern[0]) < word) {
        try_content(
            {{"unwritten", "pattern",
              "the pattern " + list_text({pattern[0], pattern[1], pattern[2], pattern[3]}), 32},
             [pattern](Index position) { return pattern[position % word]; }});
        return;
      }
    }
  }

  /// At the same offset, and wherever the first wrong elements are found in it.
  void add_bytes_of(const Neighbour& neighbour) {
    const Tensor& other = neighbour.tensor;
    if (!other.has_data() || is_packed(dtype_)) {
      return;
    }
    const Index count = other.bytes() / bytes_of(dtype_, 1);
    const auto at = [&other, count, dtype = dtype_](Index position) {
      return position >= 0 && position < count
                 ? std::optional(code_at(dtype, other.data(), position))
                 : std::nullopt;
    };
    const auto add = [&](Index offset) {
      const std::string shift =
          offset == 0 ? " at the same offset"
                      : ", from " + std::to_string(bytes_of(dtype_, std::abs(offset))) +
                            (offset > 0 ? " bytes further on" : " bytes earlier");
      try_content({{"unwritten", "stale", "the bytes of " + neighbour.name + shift,
                    10 + (offset == 0 ? 0 : choice_bits(count))},
                   [=](Index position) { return at(position + offset); }});
    };
    add(0);
    // In the middle of the damage a run is likelier to be whole than at its ends.
    constexpr Index run = 10;
    const Index anchor =
        smaller(stored_.differing[stored_.differing.count() / 3], stored_.count() - run);
    if (anchor < 0 || stored_.differing.count() < run) {
      return;
    }
    Tensor needle = *Tensor::allocate({dtype_, {run}});
    for (Index i = 0; i < run && !is_float(dtype_); ++i) {
      needle.set(i, stored_[anchor + i].code);
    }
    const std::string_view bytes(static_cast<const char*>(other.data()),
                                 static_cast<std::size_t>(other.bytes()));
    const std::size_t hit = is_float(dtype_)
                                ? std::string_view::npos
                                : bytes.find({static_cast<const char*>(needle.data()),
                                              static_cast<std::size_t>(needle.bytes())});
    if (const Index offset = static_cast<Index>(hit) / bytes_of(dtype_, 1) - anchor;
        hit != std::string_view::npos && offset != 0) {
      add(offset);
    }
  }

  bool holds(const Content& content, Index position) const {
    const std::optional<std::int32_t> code = content.at(position);
    return code && stored_[position].agrees(*code);
  }

  /// Whether some of the differences lie in it, at a cost that does not grow with the tensor.
  bool is_promising(const Content& content) const {
    const Index step = long_run / 2;
    const List<Index>& differing = stored_.differing;
    for (Index i = 0; i < differing.count(); i += step) {
      Index same = 0;
      while (same < 4 && i + same < differing.count() && holds(content, differing[i + same])) {
        ++same;
      }
      if (same == smaller<Index>(4, differing.count())) {
        return true;
      }
    }
    return content.fault.form == "constant" && !content.is_common;
  }

  void try_content(const Content& content) {
    if (!is_promising(content)) {
      return;
    }
    held_ = Marks::filled(stored_.count());
    for (Index i = 0; i < stored_.count(); ++i) {
      held_[i] = holds(content, i) ? 1 : 0;
    }
    List<Index> wrong;
    std::copy_if(stored_.differing.begin(), stored_.differing.end(), std::back_inserter(wrong),
                 [&](Index position) { return held_[position] != 0; });
    if (wrong.count() < stored_.differing.count()) {
      wrong = content.is_common ? List<Index>() : beyond_chance(wrong);
    }
    if (wrong.empty()) {
      return;
    }
    Region region = runs_around(wrong);
    const auto consider = [&](const Shape& shape, Index period) {
      std::optional<Region> other = box_around(wrong, shape, period);
      if (other && other->bits < region.bits) {
        region = std::move(*other);
      }
    };
    consider(stored_.info.shape, 0);
    for (Index period = 2; region.bits > 64 && period <= 4096 && 4 * period <= stored_.count();
         period *= 2) {
      consider({divide_up(stored_.count(), period), period}, period);
    }
    if (region.bits < no_region) {
      undo(content, region);
    }
  }

  void undo(const Content& content, const Region& region) {
    Observed back = stored_.observed;
    Index first = stored_.count();
    Index last = 0;
    for (Index i = 0; i < stored_.count(); ++i) {
      if (region.inside[i] != 0) {
        back.elements[i].hidden = Reading::all;
        first = smaller(first, i);
        last = i;
      }
    }
    Fault fault = content.fault;
    fault.bits += region.bits;
    fault.advice =
        region.text.empty()
            ? "The whole output holds " + fault.advice +
                  ": check that the kernel ran, and that this is the buffer that it writes."
            : "The output holds " + fault.advice + " " + region.text + " (within bytes " +
                  std::to_string(bytes_of(dtype_, first)) + " to " +
                  std::to_string(bytes_of(dtype_, last + 1) - 1) +
                  "): check the loop bounds, the transfer and the cache.";
    back.faults.push_back(fault);
    found_.push_back(std::move(back));
  }

  /// Those in a long run that is mostly wrong, or in a whole slice of one axis.
  List<Index> beyond_chance(const List<Index>& wrong) const {
    Marks kept = Marks::filled(wrong.count());
    for (Index i = 0, next = 0; i < wrong.count(); i = next) {
      const Index stop = run_end(wrong[i]);
      for (next = i; next < wrong.count() && wrong[next] < stop;) {
        ++next;
      }
      if (next - i >= 3 * long_run / 4 && 2 * (next - i) > stop - wrong[i]) {
        std::fill(kept.begin() + i, kept.begin() + next, 1);
      }
    }
    const Shape& shape = stored_.info.shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Index inner = shape.product(axis + 1, shape.rank());
      const Index size = stored_.count() / shape[axis];
      Marks is_whole = Marks::filled(shape[axis], 1);
      for (Index slice = 0; slice < shape[axis]; ++slice) {
        for (Index i = 0; is_whole[slice] != 0 && i < size; ++i) {
          is_whole[slice] = held_[(i / inner * shape[axis] + slice) * inner + i % inner];
        }
      }
      for (Index i = 0; size >= long_run && i < wrong.count(); ++i) {
        kept[i] |= is_whole[wrong[i] / inner % shape[axis]];
      }
    }
    List<Index> some;
    for (Index i = 0; i < wrong.count(); ++i) {
      if (kept[i] != 0) {
        some.push_back(wrong[i]);
      }
    }
    return some;
  }

  Index run_end(Index position) const {
    return std::find(held_.begin() + position, held_.end(), 0) - held_.begin();
  }

  Region runs_around(const List<Index>& wrong) const {
    const Shape& shape = stored_.info.shape;
    Region region{Marks::filled(stored_.count()), 0, ""};
    Index runs = 0;
    for (Index i = 0; i < wrong.count(); ++i) {
      const Index first = wrong[i];
      for (const Index stop = run_end(first); i + 1 < wrong.count() && wrong[i + 1] < stop;) {
        ++i;
      }
      std::fill(region.inside.begin() + first, region.inside.begin() + wrong[i] + 1, 1);
      region.bits += choice_bits(stored_.count()) + 2 + choice_bits(wrong[i] - first + 1);
      if (runs++ < 3) {
        region.text += (runs > 1 ? ", from " : "from ") + list_text(coordinates_of(first, shape)) +
                       " to " + list_text(coordinates_of(wrong[i], shape));
      }
    }
    region.text += runs > 3 ? " and in " + std::to_string(runs - 3) + " more runs" : "";
    // Many short runs are where the values took the constant, as under a clamp.
    region.bits = runs > 3 && 2 * wrong.count() < runs * long_run ? no_region : region.bits;
    return region;
  }

  /// The elements whose index is marked on every axis, if they all hold the content.
  std::optional<Marks> product_of(const List<Marks>& axes, const Shape& shape) const {
    Marks inside = Marks::filled(stored_.count());
    const int last = shape.rank() - 1;
    for (Index first = 0; first < stored_.count(); first += shape[last]) {
      const Dims at = coordinates_of(first, shape);
      bool is_marked = true;
      for (int axis = 0; axis < last; ++axis) {
        is_marked = is_marked && axes[axis][at[axis]] != 0;
      }
      for (Index i = 0; is_marked && i < smaller(shape[last], stored_.count() - first); ++i) {
        inside[first + i] = axes[last][i];
        if (inside[first + i] > held_[first + i]) {
          return std::nullopt;
        }
      }
    }
    return inside;
  }

  /// The widest such product around the positions. With a period, `shape` is [runs, period].
  std::optional<Region> box_around(const List<Index>& wrong, const Shape& shape,
                                   Index period) const {
    List<Marks> axes;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      axes.push_back(Marks::filled(shape[axis]));
      const Index inner = shape.product(axis + 1, shape.rank());
      for (const Index position : wrong) {
        axes[axis][position / inner % shape[axis]] = 1;
      }
    }
    std::optional<Marks> inside = shape.rank() > 0 ? product_of(axes, shape) : std::nullopt;
    if (!inside) {
      return std::nullopt;
    }
    Region region;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      List<Index> indices = marked(axes[axis]);
      for (const Interval wider :
           {Interval{0, shape[axis]}, Interval{indices[0], indices.back() + 1}}) {
        List<Marks> widened = axes;
        std::fill(widened[axis].begin() + wider.begin, widened[axis].begin() + wider.end, 1);
        if (auto more = widened != axes ? product_of(widened, shape) : std::nullopt) {
          inside = std::move(more);
          axes = widened;
        }
      }
      indices = marked(axes[axis]);
      if (indices.count() == shape[axis]) {
        continue;
      }
      const bool is_range = indices.back() - indices[0] + 1 == indices.count();
      region.bits += 2 + (is_range ? choice_bits(shape[axis]) + choice_bits(indices.count())
                                   : subset_bits(indices.count(), shape[axis]));
      const std::string along = period == 0 ? axis_name(stored_.info.layout, shape.rank(), axis)
                                : axis == 0 ? "the runs"
                                            : "each run of " + std::to_string(period);
      region.text += (region.text.empty() ? "at " : " and ") + indices_text("position", indices) +
                     " of " + along;
    }
    region.inside = std::move(*inside);
    return region;
  }

  static List<Index> marked(const Marks& marks) {
    List<Index> indices;
    for (Index i = 0; i < marks.count(); ++i) {
      if (marks[i] != 0) {
        indices.push_back(i);
      }
    }
    return indices;
  }

  const Stored& stored_;
  const std::vector<Neighbour>& neighbours_;
  DType dtype_;
  /// Which elements hold the content that is being tried.
  Marks held_;
  std::vector<Observed> found_;
};

}  // namespace qnpu::detail::estimate
