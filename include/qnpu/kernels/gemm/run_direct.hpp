// A few rows times weights that lie unpacked, each channel's in a row of its own.
//
// Packing would take longer than multiplying. Sums move to int64 before int32 could overflow. More
// rows than `DirectLayer::most_rows`, or weights that the plan may not borrow, are packed.
#pragma once

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/run_wide.hpp"
#include "qnpu/simd/packets.hpp"

namespace qnpu::simd {
namespace gemm {

/// Writes a row less its zero point, and returns its sum. A last batch that is not whole ends with
/// the row, as the weights' does, and is 0 where it overlaps the one before.
template <class Tier, class Code>
std::int64_t pack_direct_row(const Code* codes, std::int64_t depth, std::int32_t zero_point,
                             std::int16_t* packed) {
  constexpr std::int64_t lanes = lanes_of<std::int16_t, Tier>;
  const std::int64_t whole = depth / lanes * lanes;
  const std::int64_t overlap = whole + lanes - depth;
  Int16s<Tier>(0).store_unaligned(packed + whole);
  std::int64_t sum = 0;
  const auto copy = [&](std::int64_t begin, std::int64_t end, std::int16_t* target)
                        QNPU_INLINE_LAMBDA {
                          for (std::int64_t i = begin; i < end; ++i) {
                            target[i] = static_cast<std::int16_t>(codes[i] - zero_point);
                            sum += codes[i] - zero_point;
                          }
                        };
  copy(0, whole, packed);
  copy(whole, depth, packed + overlap);
  return sum;
}

template <class Tier, class Weight>
std::int64_t dot_direct_row(const std::int16_t* packed, const Weight* weights, std::int64_t depth) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int16_t, Tier>;
  const auto products = [&](std::int64_t input, std::int64_t weight) QNPU_INLINE_LAMBDA {
    return dot_int16_pairs(tag, load(tag, packed + input), load_as_int16(tag, weights + weight));
  };
  const std::int64_t whole = depth / lanes * lanes;
  Int32s<Tier> sums = products(whole, depth - lanes);
  std::int64_t total = 0;
  for (std::int64_t i = 0; i < whole; sums = Int32s<Tier>(0)) {
    const std::int64_t end = detail::smaller(whole, i + (most_narrow_steps - 1) * lanes);
    QNPU_UNROLL_BY(4)
    for (; i < end; i += lanes) {
      sums += products(i, i);
    }
    const Spilled spilled(sums);
    for (const std::int32_t sum : spilled.lane) {
      total += sum;
    }
  }
  return total;
}

}  // namespace gemm

template <class Tier>
void run_direct(const DirectLayer& layer, const void* input, void* output, std::int16_t* packed,
                Part part) {
  const ConvParams& params = layer.params;
  const std::int64_t rows = params.geometry.output.width;
  const std::int64_t outputs = params.geometry.filter.outputs;
  const std::int64_t depth = params.geometry.filter.inputs;
  const std::int64_t pitch = layer.packed_pitch();
  std::int64_t row_sums[DirectLayer::most_rows];
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto pack = [&](auto code) {
      const auto* codes = static_cast<const decltype(code)*>(input) + row * depth;
      return gemm::pack_direct_row<Tier>(codes, depth, params.input_zero_point,
                                         packed + row * pitch);
    };
    row_sums[row] = layer.input_dtype == DType::int8    ? pack(std::int8_t{})
                    : layer.input_dtype == DType::uint8 ? pack(std::uint8_t{})
                                                        : pack(std::int16_t{});
  }
  const Interval channels = part.of(outputs);
  for (std::int64_t index = channels.begin; index < channels.end; ++index) {
    const ChannelParams& channel = layer.channels[index];
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto dot = [&](auto weight) {
        const auto* weights = static_cast<const decltype(weight)*>(layer.weights) + index * depth;
        return gemm::dot_direct_row<Tier>(packed + row * pitch, weights, depth);
      };
      const std::int64_t raw =
          params.weight_dtype == DType::int8 ? dot(std::int8_t{}) : dot(std::uint8_t{});
      const std::int64_t sum = raw - row_sums[row] * channel.weight_zero_point;
      gemm::store_code<Tier>(output, row * outputs + index, layer.output_dtype,
                             layer.scalar_epilogue(params, channel, sum));
    }
  }
}

}  // namespace qnpu::simd
