// Weights from any layout into panels.
#pragma once

#include <cstring>

#include "qnpu/simd/gemm/layer.hpp"
#include "qnpu/simd/gemm/winograd_lines.hpp"

namespace qnpu::simd {

template <class Tier>
GemmTier gemm_tier() {
  using Traits = DotTraits<Tier>;
  return {lanes_of<std::int32_t, Tier>, Traits::rows, Traits::has_bytes, Traits::signed_inputs,
          Traits::folds};
}

namespace gemm {

/// One output channel's weights.
struct ChannelWeights {
  /// They are read as int8 after an exclusive or with `flip`.
  const std::uint8_t* codes = nullptr;
  std::uint8_t flip = 0;
  std::int16_t zero_point = 0;
  /// Where the next step goes, and the one after it.
  std::uint8_t* target = nullptr;
  std::int64_t step_pitch = 0;
  /// Of the weights read so far, less their zero point.
  std::int64_t sum = 0;
  std::int64_t sum_of_magnitudes = 0;
};

/// So few weights that their sums fit 16 bits.
inline constexpr std::int64_t line_weights = 128;

/// int16 weights lose their zero point, and int8 ones keep it.
template <class Tier, class Stored>
QNPU_INLINE void read_line(ChannelWeights& channel, std::int64_t first, std::int64_t stride,
                           std::int64_t count, Stored* __restrict line) {
  const std::uint8_t* __restrict codes = channel.codes + first;
  const std::uint8_t flip = channel.flip;
  const std::int16_t zero_point = channel.zero_point;
  std::int16_t sum = 0;
  std::int16_t magnitudes = 0;
  const auto read = [&](std::int64_t step) QNPU_INLINE_LAMBDA {
    for (std::int64_t i = 0; i < count; ++i) {
      const auto code = static_cast<std::int8_t>(codes[i * step] ^ flip);
      const auto weight = static_cast<std::int16_t>(code - zero_point);
      line[i] = static_cast<Stored>(sizeof(Stored) == 1 ? code : weight);
      sum = static_cast<std::int16_t>(sum + weight);
      magnitudes = static_cast<std::int16_t>(
          magnitudes + detail::larger(weight, static_cast<std::int16_t>(-weight)));
    }
  };
  // The compiler makes vector code of the first.
  stride == 1 ? read(1) : read(stride);
  channel.sum += sum;
  channel.sum_of_magnitudes += magnitudes;
}

/// Writes `Depth` weights a step, and fills the last with zeros. Returns where the next goes.
template <class Tier, std::size_t Depth, class Stored>
QNPU_INLINE std::uint8_t* write_line(Stored* line, std::int64_t count, std::uint8_t* target,
                                     std::int64_t step_pitch) {
  std::memset(line + count, 0, Depth * sizeof(Stored));
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; i += std::int64_t{Depth}, target += step_pitch) {
    std::memcpy(target, line + i, Depth * sizeof(Stored));
  }
  return target;
}

template <class Tier, class Stored, std::size_t Depth>
void pack_runs(ChannelWeights& channel, const Filter& filter, const GemmPass& pass) {
  const std::int64_t tap_stride = pass.columns.tap_step * filter.column_stride;
  const bool is_dense = tap_stride == filter.inputs * filter.input_stride;
  const std::int64_t taps_at_once = is_dense ? pass.taps_per_run : 1;
  Stored line[line_weights + Depth];
  std::int64_t held = 0;
  const auto flush = [&] {
    channel.target = write_line<Tier, Depth>(line, held, channel.target, channel.step_pitch);
    held = 0;
  };
  const auto append = [&](std::int64_t first, std::int64_t count) {
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t taken = detail::smaller(count - done, line_weights - held);
      read_line<Tier>(channel, first + done * filter.input_stride, filter.input_stride, taken,
                      line + held);
      done += taken;
      held += taken;
      if (held == line_weights) {
        flush();
      }
    }
  };
  for (std::int64_t row = 0; row < pass.rows.taps; ++row) {
    const std::int64_t filter_row = pass.rows.tap_first + row * pass.rows.tap_step;
    const std::int64_t first = filter.offset(0, filter_row, pass.columns.tap_first, 0);
    for (std::int64_t run = 0; run < pass.columns.taps; run += pass.taps_per_run) {
      for (std::int64_t tap = run; tap < run + pass.taps_per_run; tap += taps_at_once) {
        append(first + tap * tap_stride, taps_at_once * filter.inputs);
      }
      flush();
    }
  }
}

template <class Tier, int Side>
void pack_points(ChannelWeights& channel, const Filter& filter, const GemmPass& pass) {
  constexpr std::int64_t lanes = lanes_of<std::int16_t, Tier>;
  constexpr int points = Side + 2;
  // [column][row][input]
  std::int16_t lines[points][points][line_weights + lanes];
  for (std::int64_t first = 0; first < filter.inputs; first += line_weights) {
    const std::int64_t count = detail::smaller(line_weights, filter.inputs - first);
    for (int tap = 0; tap < 9; ++tap) {
      std::int16_t* line = lines[tap % 3][tap / 3];
      read_line<Tier>(channel, filter.offset(0, tap / 3, tap % 3, first), filter.input_stride,
                      count, line);
      Int16s<Tier>(0).store_unaligned(line + count);
    }
    const auto transform = [&](auto line_at) QNPU_INLINE_LAMBDA {
      for (std::int64_t i = 0; i < count; i += lanes) {
        Int16s<Tier> taps[points] = {load(Tier{}, line_at(0) + i), load(Tier{}, line_at(1) + i),
                                     load(Tier{}, line_at(2) + i)};
        WinogradLines<Tier, Side>::weights(taps);
        for_each_register<points>(
            [&](int j) QNPU_INLINE_LAMBDA { taps[j].store_unaligned(line_at(j) + i); });
      }
    };
    for (int row = 0; row < 3; ++row) {
      transform([&](int column) { return lines[column][row]; });
    }
    for (int column = 0; column < points; ++column) {
      transform([&](int row) { return lines[column][row]; });
    }
    for (std::int64_t point = 0; point < pass.runs; ++point) {
      const std::int64_t step = point * pass.steps_per_run + first / 2;
      write_line<Tier, 2>(lines[point / points][point % points], count,
                          channel.target + step * channel.step_pitch, channel.step_pitch);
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
        ChannelWeights own{weights + index * geometry.filter.output_stride,
                           static_cast<std::uint8_t>(flip),
                           static_cast<std::int16_t>(channel.weight_zero_point - flip),
                           panel + i * step_bytes, width * step_bytes};
        if (!DotTraits<Tier>::has_bytes && layer.winograd_side != 0) {
          (layer.winograd_side == 2 ? pack_points<Tier, 2> : pack_points<Tier, 4>)(own, geometry.filter, pass);
        } else {
          pack_runs<Tier, Stored, Depth>(own, geometry.filter, pass);
        }
        const std::int64_t correction = -layer.staged_zero_point * own.sum;
        pass.corrections[slot + i] = correction;
        pass.starts[slot + i] =
            static_cast<std::int32_t>(detail::saturating_add(correction, channel.bias));
        const std::int64_t bias = detail::larger(channel.bias, ~channel.bias);
        bound = detail::larger(
            bound, detail::saturating_add(largest_input * own.sum_of_magnitudes + 1, bias));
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
