// The constants of quantize, dequantize and requantize, for each channel. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/simd/estimate.hpp"
#include "qnpu/simd/tuning.hpp"
#include "qnpu/spec/quantize.hpp"

namespace qnpu::simd {

struct ChannelValues {
  float scale = 1;
  /// Of the codes; of the input's for requantize.
  std::int32_t zero_point = 0;
  FloatEstimate estimate = {};
  std::int32_t output_zero_point = 0;
  PackedMultiplier multiplier = {};
};

/// How much of `ChannelValues` a kernel reads. Each includes those before it.
enum class Constants : std::uint8_t { scales, estimates, multipliers };

/// `ChannelValues` for each element of a repeating stretch of the tensor, so that they load as
/// batches.
struct SlotTable {
  /// No tier's packet is longer. The table runs on for that many slots after its period.
  static constexpr std::int64_t overhang = 4 * most_lanes;

  /// A multiple of the channels' own period, and at least `overhang`.
  std::int64_t period = 0;
  float* scale = nullptr;
  std::int32_t* zero_point = nullptr;
  float* factor = nullptr;
  float* offset = nullptr;
  float* negative_offset = nullptr;
  std::int32_t* output_zero_point = nullptr;
  MultiplierTable multipliers;
};

/// Short runs of one channel go through a slot table, and long ones take the channels in turn.
class PackedChannels {
 public:
  /// In place of `lay_out`, where all elements have one channel's constants.
  void take_one(const Channels& channels) { channels_ = {1, 1, channels.elements()}; }

  QNPU_NOINLINE void lay_out(Carver& carver, const Channels& channels) {
    channels_ = channels;
    if (channels.count <= 1 || channels.elements() == 0) {
      return take_one(channels);
    }
    const std::int64_t span = channels.count * channels.inner;
    const bool repeats = channels.outer >= tuning::elementwise::least_slot_repeats &&
                         span <= tuning::elementwise::most_slots;
    if (channels.inner >= SlotTable::overhang || (channels.inner > 1 && !repeats)) {
      list_ = carver.take<ChannelValues>(channels.count);
      return;
    }
    const std::int64_t period = detail::round_up(SlotTable::overhang, span);
    const std::int64_t slots = period + SlotTable::overhang;
    table_.period = period;
    table_.scale = carver.take<float>(slots);
    table_.zero_point = carver.take<std::int32_t>(slots);
    table_.factor = carver.take<float>(slots);
    table_.offset = table_.negative_offset = carver.take<float>(slots);
  }

  /// After `lay_out`, for requantize.
  void lay_out_multipliers(Carver& carver) {
    if (table_.period != 0) {
      const std::int64_t slots = table_.period + SlotTable::overhang;
      table_.negative_offset = carver.take<float>(slots);
      table_.output_zero_point = carver.take<std::int32_t>(slots);
      table_.multipliers = MultiplierTable::carve(carver, slots);
    }
  }

  /// `values_of(channel)` gives `ChannelValues`, of which the kernel reads `Wanted`.
  template <Constants Wanted, class ValuesOf>
  void fill(ValuesOf values_of) {
    if (channels_.elements() == 0) {
      return;
    }
    for (std::int64_t channel = 0; channel < channels_.count; ++channel) {
      const ChannelValues values = values_of(channel);
      if (table_.period != 0) {
        set_slots<Wanted>(channel, values);
      } else {
        (list_ != nullptr ? list_[channel] : single_) = values;
      }
    }
  }

  const Channels& channels() const { return channels_; }
  /// Null where the channels are taken in turn.
  const SlotTable* table() const { return table_.period != 0 ? &table_ : nullptr; }
  const ChannelValues& operator[](std::int64_t channel) const {
    return list_ != nullptr ? list_[channel] : single_;
  }

 private:
  template <Constants Wanted>
  void set_slots(std::int64_t channel, const ChannelValues& values) const {
    const std::int64_t slots = table_.period + SlotTable::overhang;
    const std::int64_t others = (channels_.count - 1) * channels_.inner;
    std::int64_t run_end = (channel + 1) * channels_.inner;
    for (std::int64_t slot = channel * channels_.inner; slot < slots;) {
      table_.scale[slot] = values.scale;
      table_.zero_point[slot] = values.zero_point;
      if constexpr (Wanted >= Constants::estimates) {
        table_.factor[slot] = values.estimate.factor;
        table_.offset[slot] = values.estimate.offset;
      }
      if constexpr (Wanted == Constants::multipliers) {
        table_.negative_offset[slot] = values.estimate.negative_offset;
        table_.output_zero_point[slot] = values.output_zero_point;
        table_.multipliers.set(slot, values.multiplier);
      }
      if (++slot == run_end) {
        slot += others;
        run_end = slot + channels_.inner;
      }
    }
  }

  Channels channels_;
  ChannelValues single_;
  ChannelValues* list_ = nullptr;
  SlotTable table_;
};

}  // namespace qnpu::simd
