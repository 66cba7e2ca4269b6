// From codes to steps, and from a sum to a code, for the operators with weights without vectors.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/common/scalar_stage.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::scalar {

/// Holds a code less its zero point.
template <class In>
using Steps = std::conditional_t<sizeof(In) == 1, std::int16_t, std::int32_t>;

/// The sum of so many products of steps fits int32.
inline constexpr int most_narrow_taps = 128;

/// What turns codes into steps. int8 weights are read as uint8 ones, so that one loop serves both.
struct ZeroPoints {
  std::int32_t input;
  std::uint8_t flip;
  std::int32_t weights;

  QNPU_INLINE std::int32_t weight(std::uint8_t byte) const { return (byte ^ flip) - weights; }
};

constexpr std::uint8_t flip_of(const ConvParams& params) {
  return params.weight_dtype == DType::int8 ? 128 : 0;
}

QNPU_NOINLINE inline std::int32_t finish_by_definition(const ConvParams& params,
                                                       const ChannelParams& channel,
                                                       std::int64_t sum) {
  return reference::finish(params, channel, sum);
}

/// A real bias needs a float32 scheme, which the stage leaves to the definition.
template <class Out>
QNPU_INLINE Out finish(const ConvParams& params, const NarrowStage& stage,
                       const ChannelParams& channel, std::int64_t sum) {
  // No sum is so large that this could wrap to a number that the stage takes.
  const auto total = static_cast<std::int64_t>(static_cast<std::uint64_t>(sum) +
                                               static_cast<std::uint64_t>(channel.bias));
  return static_cast<Out>(QNPU_LIKELY(stage.takes(total))
                              ? stage(static_cast<std::int32_t>(total))
                              : finish_by_definition(params, channel, sum));
}

}  // namespace qnpu::scalar
