// How a kernel meets the constants of each element: one channel's, or those of a slot table.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/quantize/job_channels.hpp"
#include "qnpu/simd/packets.hpp"

namespace qnpu::simd {

/// Where the constants of a run begin: at a slot of `table` if there is one, and otherwise they
/// are `values` throughout.
template <class Tier>
struct ChannelCursor {
  const ChannelValues* values = nullptr;
  const SlotTable* table = nullptr;
  std::int64_t slot = 0;

  QNPU_INLINE ChannelCursor after(std::int64_t count) const {
    if (table == nullptr) {
      return *this;
    }
    const std::int64_t next = slot + count;
    return {values, table, next < table->period ? next : next % table->period};
  }

  /// How many of `count` elements come before the table's end.
  QNPU_INLINE std::int64_t unbroken(std::int64_t count) const {
    const std::int64_t left = table == nullptr ? count : table->period + SlotTable::overhang - slot;
    return detail::smaller(count, left & -packet_of<Tier>);
  }
};

/// A cursor's constants as batches. An offset counts elements from the start of the packet. Hot
/// loops pass a constant for `by_slot`, which removes the choice.
template <class Tier>
class ChannelLanes {
 public:
  QNPU_INLINE ChannelLanes(const ChannelCursor<Tier>& cursor, bool by_slot)
      : by_slot_(by_slot), slot_(cursor.slot), values_(*cursor.values) {
    if (by_slot) {
      columns_ = *cursor.table;
    }
  }
  QNPU_INLINE explicit ChannelLanes(const ChannelCursor<Tier>& cursor)
      : ChannelLanes(cursor, cursor.table != nullptr) {}

  QNPU_INLINE Floats<Tier> scale(std::int64_t offset) const {
    return at(columns_.scale, values_.scale, offset);
  }
  QNPU_INLINE Int32s<Tier> zero_point(std::int64_t offset) const {
    return at(columns_.zero_point, values_.zero_point, offset);
  }
  QNPU_INLINE Int32s<Tier> output_zero_point(std::int64_t offset) const {
    return at(columns_.output_zero_point, values_.output_zero_point, offset);
  }
  QNPU_INLINE EstimateLanes<Tier> estimate(std::int64_t offset) const {
    const FloatEstimate& one = values_.estimate;
    return {at(columns_.factor, one.factor, offset), at(columns_.offset, one.offset, offset),
            at(columns_.negative_offset, one.negative_offset, offset)};
  }

  QNPU_INLINE void next_packet() {
    slot_ += packet_of<Tier>;
    slot_ -= slot_ >= columns_.period ? columns_.period : 0;
  }

 private:
  template <class T>
  QNPU_INLINE Batch<T, Tier> at(const T* column, T value, std::int64_t offset) const {
    return by_slot_ ? load(Tier{}, column + slot_ + offset) : Batch<T, Tier>(value);
  }

  bool by_slot_;
  std::int64_t slot_;
  ChannelValues values_;
  SlotTable columns_;
};

/// Calls `kernel(cursor, size, output, input)` on whole packets until `range` is covered.
template <class Tier, bool WaitsForMemory = true, class In, class Out, class Kernel>
QNPU_INLINE void walk_channels(const PackedChannels& packed, const In* input, Out* output,
                               Interval range, Kernel kernel) {
  const Channels& channels = packed.channels();
  const SlotTable* table = packed.table();
  std::int64_t channel = 0;
  std::int64_t stop = range.end;
  if (table == nullptr && channels.count > 1) {
    const std::int64_t passed = range.begin / channels.inner;
    channel = passed % channels.count;
    stop = (passed + 1) * channels.inner;
  }
  for (std::int64_t first = range.begin; first < range.end; first = stop, stop += channels.inner) {
    stop = detail::smaller(stop, range.end);
    const auto from_cursor = [&](std::int64_t position, std::int64_t size, Out* to,
                                 const In* from) QNPU_NOINLINE {
      kernel(ChannelCursor<Tier>{&packed[channel], table}.after(first + position), size, to, from);
    };
    for_whole_packets<Tier, WaitsForMemory>(stop - first, range.end - stop, from_cursor,
                                            output + first, input + first);
    channel = channel + 1 == channels.count ? 0 : channel + 1;
  }
}

/// `estimate_packets` for reals and for accumulators. Those of int32 must have the zero point 0.
template <class Tier, bool AllOfInt8, bool BySlot, class In, class Repair>
QNPU_NOINLINE std::int64_t estimate_channels(const ChannelCursor<Tier>& cursor, Bounds bounds,
                                             const In* input, std::uint8_t* output,
                                             std::int64_t count, Repair repair) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const ByteClamp<Tier, AllOfInt8> clamp(bounds);
  ChannelLanes<Tier> constants(cursor, BySlot);
  const auto make = [&](std::int64_t first) QNPU_INLINE_LAMBDA {
    const auto estimate = [&](std::int64_t offset) QNPU_INLINE_LAMBDA {
      const In* values = input + first + offset;
      if constexpr (sizeof(In) == 4) {
        return constants.estimate(offset)(load(Tier{}, values));
      } else {
        return constants.estimate(offset)(load_codes<Tier>(values) - constants.zero_point(offset));
      }
    };
    const auto made =
        ByteEstimates<Tier>::of([&](int i) QNPU_INLINE_LAMBDA { return estimate(i * lanes); });
    constants.next_packet();
    return made;
  };
  const auto store = [&](std::int64_t first, const auto& estimates) QNPU_INLINE_LAMBDA {
    clamp(estimates.wholes()).store_unaligned(output + first);
  };
  return estimate_packets<Tier>(count, make, repair, store);
}

/// Calls the instance of `estimate_channels` that fits.
template <class Tier, class In, class Repair>
QNPU_INLINE std::int64_t run_estimates(const ChannelCursor<Tier>& cursor, Bounds bounds,
                                       const In* input, std::uint8_t* output, std::int64_t count,
                                       Repair repair) {
  if (cursor.table != nullptr) {
    return estimate_channels<Tier, false, true>(cursor, bounds, input, output, count, repair);
  }
  // Only the widest, leanest loop gains enough from leaving out the clamp to earn its own code.
  if constexpr (16 < packet_of<Tier>) {
    if (is_all_of_int8(bounds)) {
      return estimate_channels<Tier, true, false>(cursor, bounds, input, output, count, repair);
    }
  }
  return estimate_channels<Tier, false, false>(cursor, bounds, input, output, count, repair);
}

}  // namespace qnpu::simd
