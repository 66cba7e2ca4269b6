// Operators for Arm's Ethos-N support library, as plain, validated descriptors. It needs no SDK:
// ethosn_support.hpp says what the NPU runs, and ethosn_sdk.hpp builds the library's own network.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "qnpu/backends/constants.hpp"
#include "qnpu/backends/ethosn/operation.hpp"

namespace qnpu::backends::ethosn {
inline namespace QNPU_BUILD {

/// `to_operation` for the convolutions and `FullyConnected`, with copies of the constants: weights
/// as HWIO or HWIM, and zeros for a bias that is left out as `{}`.
template <class Op, class = std::enable_if_t<has_weights<Op>>>
Converted<Operation> to_layer(const Op& op, const TensorInfo& input, const AnyConstView& weights,
                              const AnyConstView& bias, const TensorInfo& output,
                              const std::optional<Pad>& preceding = std::nullopt) {
  Converted<Operation> described = to_operation(op, {input, weights, bias}, {output}, preceding);
  if (!described.ok()) {
    return described;
  }
  Operation layer = *std::move(described);
  Errors errors;
  // HWIO with an I of 1 has the bytes of HWIM.
  const Layout layout = std::is_same_v<Op, FullyConnected> ? Layout::io : Layout::hwio;
  layer.weights.bytes = errors.take(weight_bytes(op, weights, layout));
  layer.bias.bytes = errors.take(dense_bytes(op.name(), "the bias", bias));
  layer.bias.bytes.resize(layer.bias.info.shape[3] * sizeof(std::int32_t));
  return {std::move(layer), errors};
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::backends::ethosn
