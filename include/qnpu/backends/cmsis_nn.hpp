// The integer arguments of CMSIS-NN's kernels, derived as TFLite Micro and MACE micro derive them.
// All of it is constexpr, so firmware needs no floating point at run time. It needs no SDK:
// cmsis_nn_sdk.hpp passes the arguments to the kernels.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/backends/cmsis_nn/layers.hpp"

namespace qnpu::backends::cmsis_nn {

/// For `Add` and `Mul`. CMSIS-NN does not broadcast.
template <class Op, class = std::enable_if_t<is_one_of<Op, Add, Mul>>>
constexpr Result<ElementwiseArguments> to_arguments(const Op& op, const TensorInfo& first,
                                                    const TensorInfo& second,
                                                    const TensorInfo& output) {
  using detail::to_int32;
  QNPU_LET(params, derive(op, first, second, output, detail::engine));
  QNPU_TRY(detail::check_tensors(op.name(), first, output));
  QNPU_TRY(detail::check_tensors(op.name(), second, output));
  const std::int64_t elements = output.shape.elements();
  if (first.shape.elements() != elements || second.shape.elements() != elements) {
    return unsupported(op.name(), "the inputs' shapes differ, and CMSIS-NN does not broadcast");
  }
  QNPU_TRY(detail::check_shift(op.name(), params.multiplier));
  return ElementwiseArguments{output.dtype,
                              std::is_same_v<Op, Mul>,
                              -params.left.zero_point,
                              to_int32(params.left.multiplier.mantissa),
                              params.left.multiplier.shift,
                              -params.right.zero_point,
                              to_int32(params.right.multiplier.mantissa),
                              params.right.multiplier.shift,
                              params.lift,
                              params.stage.zero_point,
                              to_int32(params.multiplier.mantissa),
                              params.multiplier.shift,
                              params.stage.bounds.low,
                              params.stage.bounds.high,
                              to_int32(elements)};
}

/// From int8, to int8 or int16.
constexpr Result<SoftmaxArguments> to_arguments(const Softmax& op, const TensorInfo& input,
                                                const TensorInfo& output) {
  using detail::to_int32;
  QNPU_TRY(check_dtype(op.name(), "the input", input.dtype, DType::int8));
  QNPU_LET(params, derive(op, input, output, detail::engine));
  QNPU_TRY(detail::check_tensors(op.name(), input, output.dtype == DType::int16 ? input : output));
  if (params.multiplier.shift < 0) {
    return unsupported(op.name(), "beta times the input's scale must be at least 2^-27");
  }
  return SoftmaxArguments{output.dtype,
                          to_int32(params.rows),
                          to_int32(params.depth),
                          to_int32(params.multiplier.mantissa),
                          params.multiplier.shift,
                          -params.radius};
}

/// For the kinds `minimum` and `maximum`.
constexpr Result<ExtremeArguments> to_arguments(const Pairwise& op, const TensorInfo& first,
                                                const TensorInfo& second,
                                                const TensorInfo& output) {
  using detail::to_int32;
  const bool is_maximum = op.kind == PairwiseKind::maximum;
  if ((!is_maximum && op.kind != PairwiseKind::minimum) || op.activation != Activation::none ||
      output.dtype != DType::int8 || output.shape.rank() > 4) {
    return unsupported(op.name(),
                       "CMSIS-NN has only minimum and maximum, of int8 with up to 4 axes");
  }
  QNPU_TRY(check_broadcast(op.name(), first, second, output));
  QNPU_TRY(detail::check_tensors(op.name(), first, output));
  QNPU_TRY(detail::check_tensors(op.name(), second, output));
  const auto extents = [](const TensorInfo& tensor) {
    const Shape shape = *pad_to_rank(tensor.shape, 4);
    return Extents{to_int32(shape[0]), to_int32(shape[1]), to_int32(shape[2]), to_int32(shape[3])};
  };
  const Extents whole = extents(output);
  const auto is_column = [](Extents dims) { return dims.h > 1 && dims.w == 1 && dims.c == 1; };
  return ExtremeArguments{is_maximum, extents(first), extents(second), whole,
                          whole.w > 1 && (is_column(extents(first)) || is_column(extents(second)))};
}

}  // namespace qnpu::backends::cmsis_nn
