// How a kernel meets the constants of each element. It is written once, over either cursor.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/simd/channels.hpp"
#include "qnpu/simd/groups.hpp"

namespace qnpu::simd {

/// A cursor over elements that share their constants.
template <class Tier>
class OneChannel {
 public:
  /// The constants in registers. An offset counts elements from the start of the group.
  class Lanes {
   public:
    QNPU_INLINE explicit Lanes(const OneChannel& cursor) : values_(*cursor.values_) {}

    QNPU_INLINE Floats<Tier> scale(std::int64_t /*offset*/) const { return values_.scale; }
    QNPU_INLINE Int32s<Tier> zero_point(std::int64_t /*offset*/) const {
      return values_.zero_point;
    }
    QNPU_INLINE Int32s<Tier> output_zero_point(std::int64_t /*offset*/) const {
      return values_.output_zero_point;
    }
    QNPU_INLINE EstimateLanes<Tier> estimate(std::int64_t /*offset*/) const {
      return EstimateLanes<Tier>::of(values_.estimate);
    }
    QNPU_INLINE void next_group() {}

   private:
    ChannelValues values_;
  };

  explicit OneChannel(const ChannelValues& values) : values_(&values) {}

  OneChannel after(std::int64_t /*count*/) const { return *this; }
  /// How many of `count` elements `Lanes` and `multipliers` cover without `next_group`.
  std::int64_t unbroken(std::int64_t count) const { return count; }
  const PackedMultiplier& multipliers() const { return values_->multiplier; }

 private:
  const ChannelValues* values_;
};

/// A cursor that goes round a slot table.
template <class Tier>
class Slots {
 public:
  class Lanes {
   public:
    QNPU_INLINE explicit Lanes(const Slots& cursor) : table_(*cursor.table_), slot_(cursor.slot_) {}

    QNPU_INLINE Floats<Tier> scale(std::int64_t offset) const { return at(table_.scale, offset); }
    QNPU_INLINE Int32s<Tier> zero_point(std::int64_t offset) const {
      return at(table_.zero_point, offset);
    }
    QNPU_INLINE Int32s<Tier> output_zero_point(std::int64_t offset) const {
      return at(table_.output_zero_point, offset);
    }
    QNPU_INLINE EstimateLanes<Tier> estimate(std::int64_t offset) const {
      return {at(table_.factor, offset), at(table_.offset, offset),
              at(table_.negative_offset, offset)};
    }
    QNPU_INLINE void next_group() {
      slot_ += group_of<Tier>;
      slot_ -= slot_ >= table_.period ? table_.period : 0;
    }

   private:
    template <class T>
    QNPU_INLINE Batch<T, Tier> at(const T* column, std::int64_t offset) const {
      return load(Tier{}, column + slot_ + offset);
    }

    SlotTable table_;
    std::int64_t slot_;
  };

  Slots(const SlotTable& table, std::int64_t position)
      : table_(&table), slot_(position < table.period ? position : position % table.period) {}

  Slots after(std::int64_t count) const { return {*table_, slot_ + count}; }
  std::int64_t unbroken(std::int64_t count) const {
    const std::int64_t left = table_->period + SlotTable::overhang - slot_;
    return detail::smaller(count, left - left % group_of<Tier>);
  }
  MultiplierTable multipliers() const { return table_->multipliers.from(slot_); }

 private:
  const SlotTable* table_;
  std::int64_t slot_;
};

/// Calls `kernel(cursor, size, output, input)` on whole groups until `range` is covered.
template <class Tier, class In, class Out, class Kernel>
QNPU_INLINE void walk_channels(const PackedChannels& packed, const In* input, Out* output,
                               Interval range, Kernel kernel) {
  const auto run = [&](auto cursor, Interval piece) QNPU_INLINE_LAMBDA {
    const auto from_cursor = [&](std::int64_t position, std::int64_t size, Out* to,
                                 const In* from) {
      kernel(cursor.after(position), size, to, from);
    };
    for_whole_groups<Tier>(piece.size(), range.end - piece.end, from_cursor, output + piece.begin,
                           input + piece.begin);
  };
  if (range.size() == 0) {
    return;
  }
  if (packed.table().period != 0) {
    run(Slots<Tier>(packed.table(), range.begin), range);
    return;
  }
  const Channels& channels = packed.channels();
  const std::int64_t passed = range.begin < channels.inner ? 0 : range.begin / channels.inner;
  std::int64_t channel = passed < channels.count ? passed : passed % channels.count;
  for (Interval piece{range.begin, (passed + 1) * channels.inner}; piece.begin < range.end;
       piece = {piece.end, piece.end + channels.inner}) {
    run(OneChannel<Tier>(packed[channel]), {piece.begin, detail::smaller(piece.end, range.end)});
    channel = channel + 1 == channels.count ? 0 : channel + 1;
  }
}

/// The estimating half of `estimate_or_exact`, for reals and for accumulators. The zero point of
/// int32 accumulators must be 0.
template <class Tier, bool AllOfInt8, class Cursor, class In>
QNPU_NOINLINE std::int64_t estimate_channels(Cursor cursor, Bounds bounds, const In* input,
                                             std::uint8_t* output, std::int64_t count) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const ByteClamp<Tier, AllOfInt8> clamp(bounds);
  typename Cursor::Lanes constants(cursor);
  std::int64_t done = 0;
  for (; done < count; done += group_of<Tier>, constants.next_group()) {
    const auto estimate = [&](std::int64_t offset) QNPU_INLINE_LAMBDA {
      const In* first = input + done + offset;
      if constexpr (sizeof(In) == 4) {
        return constants.estimate(offset)(load(Tier{}, first));
      } else {
        return constants.estimate(offset)(load_codes<Tier>(first) - constants.zero_point(offset));
      }
    };
    const Int32s<Tier> estimates[] = {estimate(0), estimate(lanes), estimate(2 * lanes),
                                      estimate(3 * lanes)};
    if (EstimateLanes<Tier>::near_tie(estimates)) {
      break;
    }
    clamp(estimates).store_unaligned(output + done);
  }
  return done;
}

/// Runs `exact(cursor, size, output, input)`, for 8-bit outputs only where estimates fail.
template <class Tier, class In, class Out, class Exact>
QNPU_INLINE void walk_with_estimates(const PackedChannels& packed, Bounds bounds, const In* input,
                                     Out* output, Interval range, Exact exact) {
  const auto kernel = [&](auto cursor, std::int64_t count, Out* to, const In* from) QNPU_NOINLINE {
    if constexpr (sizeof(Out) == 1) {
      using Cursor = decltype(cursor);
      const auto estimate = is_all_of_int8(bounds) ? estimate_channels<Tier, true, Cursor, In>
                                                   : estimate_channels<Tier, false, Cursor, In>;
      estimate_or_exact<Tier>(
          count,
          [&](std::int64_t first, std::int64_t size) {
            return estimate(cursor.after(first), bounds, from + first, to + first, size);
          },
          [&](std::int64_t first, std::int64_t size) {
            exact(cursor.after(first), size, to + first, from + first);
          });
    } else {
      exact(cursor, count, to, from);
    }
  };
  walk_channels<Tier>(packed, input, output, range, kernel);
}

}  // namespace qnpu::simd
