// Whether an operator with weights should finish by the estimates of simd/estimate.hpp.
#pragma once

#include <cstdint>

#include "qnpu/describe/conv_params.hpp"
#include "qnpu/simd/packed_stage.hpp"

namespace qnpu::detail {

/// They do not pay where most scales have so few digits that ties are common.
inline bool estimates_pay(const ConvParams& params, DType output, const ChannelParams* channels) {
  constexpr std::int64_t fewest_fraction_bits = 9;
  const std::int64_t count = params.geometry.filter.outputs;
  std::int64_t coarse = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Multiplier multiplier = channels[i].multiplier;
    const int zeros =
        __builtin_ctzll(static_cast<std::uint64_t>(multiplier.mantissa | power_of_two(32)));
    const std::int64_t fraction_bits = std::int64_t{31} - multiplier.shift - zeros;
    coarse += multiplier.mantissa != 0 && fraction_bits < fewest_fraction_bits ? 1 : 0;
  }
  return is_8_bit(output) && !params.adds_real_bias &&
         !simd::PackedStage(params.stage).preshifts() && 2 * coarse < count;
}

}  // namespace qnpu::detail
