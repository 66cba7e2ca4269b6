// A conversion's change of values on the elementwise kernels, run by run and without the heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/core/memory.hpp"
#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/kernels/quantize/plan.hpp"
#include "qnpu/layout/values.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// The kernels for one change of values.
struct ValueCall {
  /// Changes `range` of a stretch whose channels `packed` describes. Null where there is no kernel.
  void (*stretch)(const simd::PackedQuantize& packed, const void* from, void* to,
                  Interval range) = nullptr;
  /// Changes the first of several runs, and returns how many. It may be null.
  std::int64_t (*runs)(const simd::PackedQuantize& packed, const void* from, void* to,
                       const simd::ValueRuns& runs) = nullptr;
};

/// Whether a view of `Given`, which is void if erased, can hold `Type`.
template <class Given, DType Type>
inline constexpr bool may_hold = dtype_of<Given> == Type;
template <DType Type>
inline constexpr bool may_hold<void, Type> = true;

/// Instantiates only the kernels that views of `From` and `To` can need.
template <class Tier, class From, class To>
struct ValueCalls {
  template <class Code>
  static void quantize(const simd::PackedQuantize& packed, const void* from, void* to,
                       Interval range) {
    simd::quantize<Tier>(packed, static_cast<const float*>(from),
                         static_cast<simd::Stored<Code>*>(to), range);
  }

  template <class Code>
  static void dequantize(const simd::PackedQuantize& packed, const void* from, void* to,
                         Interval range) {
    simd::dequantize<Tier>(packed.channels, static_cast<const Code*>(from), static_cast<float*>(to),
                           range);
  }

  static std::int64_t quantize_runs(const simd::PackedQuantize& packed, const void* from, void* to,
                                    const simd::ValueRuns& runs) {
    return simd::quantize_runs<Tier>(packed, static_cast<const float*>(from),
                                     static_cast<std::uint8_t*>(to), runs);
  }

  template <class Code>
  static std::int64_t dequantize_runs(const simd::PackedQuantize& packed, const void* from,
                                      void* to, const simd::ValueRuns& runs) {
    simd::dequantize_runs<Tier>(packed.channels, static_cast<const Code*>(from),
                                static_cast<float*>(to), runs);
    return runs.loop.count;
  }

  static void flip_sign(const simd::PackedQuantize& /*packed*/, const void* from, void* to,
                        Interval range) {
    simd::flip_bits<Tier>(0x80, static_cast<const std::uint8_t*>(from) + range.begin,
                          static_cast<std::uint8_t*>(to) + range.begin, range.size());
  }

  template <DType FromType, DType ToType>
  static void offer(const ValueRule& rule, ValueCall& call) {
    if constexpr (may_hold<From, FromType> && may_hold<To, ToType>) {
      if (rule.from != FromType || rule.to != ToType) {
        return;
      }
      if constexpr (FromType == DType::float32) {
        call.stretch = &quantize<TypeOf<ToType>>;
        // The others are slow enough not to notice a call for each run.
        if constexpr (is_8_bit(ToType)) {
          call.runs = &quantize_runs;
        }
      } else if constexpr (ToType == DType::float32) {
        call = {&dequantize<TypeOf<FromType>>, &dequantize_runs<TypeOf<FromType>>};
      } else {
        call.stretch = &flip_sign;
      }
    }
  }

  template <DType... Codes>
  static ValueCall choose_among(const ValueRule& rule) {
    ValueCall call;
    (offer<DType::float32, Codes>(rule, call), ...);
    (offer<Codes, DType::float32>(rule, call), ...);
    offer<DType::int8, DType::uint8>(rule, call);
    offer<DType::uint8, DType::int8>(rule, call);
    return call;
  }

  /// Empty where no kernel is exact.
  static ValueCall choose(const ValueRule& rule) {
    if (rule.change == ValueChange::quantize && rule.to == DType::int32 &&
        !simd::PackedQuantize::is_exact({{}, *rule.quant, bounds_of(rule.to), rule.rounding})) {
      return {};
    }
    return choose_among<DType::int8, DType::uint8, DType::int16, DType::int32>(rule);
  }
};

/// Applies a `ValueCall` to blocks. It packs the parameters of one block's channels at a time.
class ValueKernel {
 public:
  /// For a list of so many channels, which from 128 up is larger than a table of as many slots.
  static constexpr std::int64_t table_bytes(std::int64_t channels) {
    static_assert(sizeof(simd::ChannelValues) >= 40);
    return round_up(channels * std::int64_t{sizeof(simd::ChannelValues)}, memory_alignment);
  }

  /// A block may reach over `most_channels`, whose `table_bytes` lie aligned at `tables`.
  ValueKernel(const ValueRule& rule, ValueCall call, std::int64_t most_channels, std::byte* tables)
      : rule_(rule), call_(call), most_channels_(most_channels), tables_(tables) {}

  /// Sets the loops of the blocks that follow. The innermost should step by 1 on both sides.
  void reshape(const LoopNest& block) {
    runs_ = block;
    merge_neighbours(runs_);
    reach_ = channels_reached(runs_);
    runs_.channel -= reach_.begin;
    length_ = 1;
    take_into_run(0);
    inner_ = length_;
    spans_channels_ = take_into_run(1);
    if (length_ == inner_ * reach_.size()) {
      take_into_run(0);
    }
  }

  /// For the block whose loops start at `channel`.
  void run(std::int64_t channel, const std::byte* from, std::byte* to) {
    const Interval channels{channel + reach_.begin, channel + reach_.end};
    if (channels.begin != channels_.begin || channels.end != channels_.end ||
        (spans_channels_ ? inner_ != packed_inner_ : inner_ > packed_inner_)) {
      pack(channels);
    }
    for_each_run(runs_, [&](std::int64_t source, std::int64_t target, std::int64_t first,
                            const Loop& loop) {
      run_loop(loop, first, from + source * size_of(rule_.from), to + target * size_of(rule_.to));
    });
  }

 private:
  /// Makes the innermost loop a part of each run, if it continues that.
  bool take_into_run(std::int64_t channel_step) {
    if (runs_.depth == 0) {
      return false;
    }
    const Loop& loop = runs_.loops[runs_.depth - 1];
    if (loop.from != length_ || loop.to != length_ || loop.channel != channel_step) {
      return false;
    }
    length_ *= loop.count;
    --runs_.depth;
    return true;
  }

  void run_loop(const Loop& loop, std::int64_t channel, const std::byte* from,
                std::byte* to) const {
    std::int64_t done = 0;
    if (call_.runs != nullptr && loop.count > 1 && length_ >= simd::ValueRuns::least_length &&
        !spans_channels_ && packed_.channels.table() == nullptr) {
      done = call_.runs(packed_, from, to, {loop, length_, channel});
    }
    for (; done < loop.count; ++done) {
      // The kernels find an element's channel from its position.
      const std::int64_t first = (channel + done * loop.channel) * packed_inner_;
      call_.stretch(packed_, from + (done * loop.from - first) * size_of(rule_.from),
                    to + (done * loop.to - first) * size_of(rule_.to), {first, first + length_});
    }
  }

  static Interval channels_reached(const LoopNest& block) {
    Interval channels{block.channel, block.channel + 1};
    for (int i = 0; i < block.depth; ++i) {
      const std::int64_t span = (block.loops[i].count - 1) * block.loops[i].channel;
      (span < 0 ? channels.begin : channels.end) += span;
    }
    return channels;
  }

  void pack(Interval channels) {
    const std::int64_t inner = inner_;
    channels_ = channels;
    packed_inner_ = inner;
    if (rule_.change == ValueChange::flip_sign) {
      return;
    }
    const QuantParams& all = *rule_.quant;
    QuantParams window(all.scale(channels.begin), all.zero_point(channels.begin));
    if (channels.size() > 1) {
      const bool has_scales = all.scale_count() > 1;
      const bool has_zero_points = all.zero_point_count() > 1;
      window = QuantParams::per_channel(
          0, all.scales() + (has_scales ? channels.begin : 0), has_scales ? channels.size() : 1,
          has_zero_points ? all.zero_points() + channels.begin : nullptr, channels.size());
      window = has_zero_points ? window : window.with_zero_point(all.zero_point());
    }
    // Saying that a short stretch repeats gets it a table, which a long one would not fit.
    const Channels stretch{
        channels.size() * inner <= most_channels_ ? tuning::elementwise::least_slot_repeats : 1,
        channels.size(), inner};
    Carver carver(tables_);
    packed_.channels = {};
    packed_.channels.lay_out(carver, stretch);
    const bool quantizes = rule_.change == ValueChange::quantize;
    const QuantizeParams params{stretch, window, bounds_of(quantizes ? rule_.to : rule_.from),
                                rule_.rounding};
    if (quantizes && is_8_bit(rule_.to)) {
      packed_.fill<true>(params);
    } else {
      packed_.fill<false>(params);
    }
  }

  const ValueRule& rule_;
  ValueCall call_;
  std::int64_t most_channels_;
  std::byte* tables_;
  /// A block is a run of `length_` at each offset of `runs_`, with `inner_` elements to a channel.
  LoopNest runs_;
  std::int64_t length_ = 0;
  std::int64_t inner_ = 0;
  bool spans_channels_ = false;
  /// The channels of a block whose loops start at channel 0.
  Interval reach_;
  /// What `packed_` was made for.
  Interval channels_;
  std::int64_t packed_inner_ = 0;
  simd::PackedQuantize packed_;
};

}  // namespace qnpu::detail
