// Weights from any layout into panels.
#pragma once

#include <cstring>

#include "qnpu/simd/gemm/layer.hpp"
#include "qnpu/simd/isa/dot.hpp"

namespace qnpu::simd {

template <class Tier>
GemmTier gemm_tier() {
  using Traits = DotTraits<Tier>;
  return {lanes_of<std::int32_t, Tier>, Traits::rows, Traits::has_bytes, Traits::signed_inputs};
}

namespace gemm {

/// Writes one output channel's weights, `Depth` of them a step, and adds them up.
template <class Tier, class Stored, std::size_t Depth>
class ChannelPacker {
 public:
  /// The source's codes are read as int8 after an exclusive or with `flip`.
  ChannelPacker(std::uint8_t flip, std::int32_t zero_point, std::uint8_t* target,
                std::int64_t step_pitch)
      : flip_(flip),
        zero_point_(static_cast<std::int16_t>(zero_point)),
        target_(target),
        step_pitch_(step_pitch) {}

  void append(const std::uint8_t* source, std::int64_t stride, std::int64_t count) {
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t taken = detail::smaller(count - done, capacity - held_);
      if (stride == 1) {
        take(source + done, 1, taken);
      } else {
        take(source + done * stride, stride, taken);
      }
      done += taken;
      if (held_ == capacity) {
        flush();
      }
    }
  }

  /// Ends a run, and fills its last step with zeros.
  void flush() {
    std::memset(line_ + held_, 0, Depth * sizeof(Stored));
    std::uint8_t* target = target_;
    for (std::int64_t i = 0, held = held_, pitch = step_pitch_; i < held; i += Depth) {
      std::memcpy(target, line_ + i, Depth * sizeof(Stored));
      target += pitch;
    }
    target_ = target;
    held_ = 0;
  }

  /// Of the weights less their zero point.
  std::int64_t sum() const { return sum_; }
  std::int64_t sum_of_magnitudes() const { return sum_of_magnitudes_; }

 private:
  /// So few that the sums of one line fit 16 bits.
  static constexpr std::int64_t capacity = 128;

  QNPU_INLINE void take(const std::uint8_t* __restrict source, std::int64_t stride,
                        std::int64_t count) {
    Stored* __restrict line = line_ + held_;
    const std::uint8_t flip = flip_;
    const std::int16_t zero_point = zero_point_;
    std::int16_t sum = 0;
    std::int16_t magnitudes = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto code = static_cast<std::int8_t>(source[i * stride] ^ flip);
      const auto weight = static_cast<std::int16_t>(code - zero_point);
      line[i] = static_cast<Stored>(sizeof(Stored) == 1 ? code : weight);
      sum = static_cast<std::int16_t>(sum + weight);
      magnitudes = static_cast<std::int16_t>(
          magnitudes + detail::larger(weight, static_cast<std::int16_t>(-weight)));
    }
    held_ += count;
    sum_ += sum;
    sum_of_magnitudes_ += magnitudes;
  }

  std::uint8_t flip_;
  std::int16_t zero_point_;
  std::uint8_t* target_;
  std::int64_t step_pitch_;
  std::int64_t held_ = 0;
  std::int64_t sum_ = 0;
  std::int64_t sum_of_magnitudes_ = 0;
  Stored line_[capacity + Depth];
};

/// Appends the taps of a pass, run by run.
template <class Packer>
void pack_channel(Packer& packer, const Filter& filter, const GemmPass& pass,
                  const std::uint8_t* source) {
  const std::int64_t tap_stride = pass.columns.tap_step * filter.column_stride;
  const bool is_dense = tap_stride == filter.inputs * filter.input_stride;
  const std::int64_t taps_at_once = is_dense ? pass.taps_per_run : 1;
  for (std::int64_t row = 0; row < pass.rows.taps; ++row) {
    const std::int64_t filter_row = pass.rows.tap_first + row * pass.rows.tap_step;
    const std::int64_t first = filter.offset(0, filter_row, pass.columns.tap_first, 0);
    for (std::int64_t run = 0; run < pass.columns.taps; run += pass.taps_per_run) {
      for (std::int64_t tap = run; tap < run + pass.taps_per_run; tap += taps_at_once) {
        packer.append(source + (first + tap * tap_stride), filter.input_stride,
                      taps_at_once * filter.inputs);
      }
      packer.flush();
    }
  }
}

template <class Tier>
void pack_ones(const GemmLayer& layer, const GemmPass& pass, std::int64_t depth) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const std::int64_t run_length = pass.taps_per_run * layer.params.geometry.filter.inputs;
  for (std::int64_t step = 0; step < pass.steps(); ++step) {
    const std::int64_t left = run_length - step % pass.steps_per_run * depth;
    for (std::int64_t i = 0; i < lanes * depth; ++i) {
      pass.ones[step * lanes * depth + i] = i % depth < left ? 1 : 0;
    }
  }
}

template <class Tier, class Stored, std::size_t Depth>
std::int64_t pack_pass(const GemmLayer& layer, const GemmPass& pass, const std::uint8_t* weights) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  constexpr std::int64_t step_bytes = Depth * sizeof(Stored);
  const ConvGeometry& geometry = layer.params.geometry;
  const std::int64_t outputs = geometry.outputs_per_group();
  const std::int32_t flip = layer.params.weight_dtype == DType::uint8 ? 128 : 0;
  const std::int64_t zero_point = layer.params.input_zero_point;
  const std::int64_t largest_input = detail::larger(highest_code(layer.input_dtype) - zero_point,
                                                    zero_point - lowest_code(layer.input_dtype));
  std::int64_t bound = 0;
  for (std::int64_t group = 0; group < geometry.groups; ++group) {
    for (std::int64_t first = 0; first < outputs; first += 2 * lanes) {
      const std::int64_t slot = group * layer.slots_per_group + first;
      const std::int64_t width = detail::smaller(2 * lanes, layer.slots_per_group - first);
      const std::int64_t used = detail::smaller(width, outputs - first);
      std::uint8_t* panel = pass.weights + slot * pass.steps() * step_bytes;
      if (used < width) {
        std::memset(panel, 0, static_cast<std::size_t>(width * pass.steps() * step_bytes));
      }
      for (std::int64_t i = used; i < width; ++i) {
        pass.corrections[slot + i] = pass.starts[slot + i] = 0;
      }
      for (std::int64_t i = 0; i < used; ++i) {
        const std::int64_t index = group * outputs + first + i;
        const ChannelParams& channel = layer.channels[index];
        ChannelPacker<Tier, Stored, Depth> packer(static_cast<std::uint8_t>(flip),
                                                  channel.weight_zero_point - flip,
                                                  panel + i * step_bytes, width * step_bytes);
        pack_channel(packer, geometry.filter, pass,
                     weights + index * geometry.filter.output_stride);
        const std::int64_t correction = -layer.staged_zero_point * packer.sum();
        pass.corrections[slot + i] = correction;
        pass.starts[slot + i] =
            static_cast<std::int32_t>(detail::saturating_add(correction, channel.bias));
        const std::int64_t bias = detail::larger(channel.bias, ~channel.bias);
        bound = detail::larger(
            bound, detail::saturating_add(largest_input * packer.sum_of_magnitudes() + 1, bias));
      }
    }
  }
  if (layer.window_factors != nullptr) {
    pack_ones<Tier>(layer, pass, Depth);
  }
  return bound;
}

}  // namespace gemm

template <class Tier>
std::int64_t pack_gemm_pass(const GemmLayer& layer, const GemmPass& pass, const void* weights) {
  const auto* codes = static_cast<const std::uint8_t*>(weights);
  if (layer.operands == Operands::words) {
    return gemm::pack_pass<Tier, std::int16_t, 2>(layer, pass, codes);
  }
  return gemm::pack_pass < Tier, std::int8_t,
         DotTraits<Tier>::has_bytes ? 4 : 2 > (layer, pass, codes);
}

}  // namespace qnpu::simd
