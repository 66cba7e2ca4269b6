// The integer arguments of CMSIS-NN's batch matmul, LSTM and SVDF. It needs no SDK:
// cmsis_nn_sequence_sdk.hpp passes the arguments to the kernels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/backends/cmsis_nn.hpp"
#include "qnpu/spec/lstm.hpp"
#include "qnpu/spec/matmul.hpp"
#include "qnpu/spec/svdf.hpp"

namespace qnpu::backends::cmsis_nn {

struct TensorMultiplier {
  std::int32_t multiplier = 0;
  std::int32_t shift = 0;
};

/// Of `arm_batch_matmul_s8` and `_s16`.
struct MatMulArguments {
  DType dtype = DType::int8;
  Extents lhs_dims;
  Extents rhs_dims;
  Extents output_dims;
  std::int32_t input_offset = 0;
  std::int32_t filter_offset = 0;
  std::int32_t output_offset = 0;
  TensorMultiplier quant;
};

/// Of `arm_lstm_unidirectional_s8` and `_s16`. The gates are in the order of `lstm::Gate`.
struct LstmArguments {
  DType dtype = DType::int8;
  bool time_major = false;
  std::int32_t batch_size = 0;
  std::int32_t time_steps = 0;
  std::int32_t input_size = 0;
  std::int32_t hidden_size = 0;
  std::int32_t input_offset = 0;
  std::int32_t output_offset = 0;
  std::int32_t cell_clip = 0;
  std::int32_t cell_scale_power = 0;
  TensorMultiplier forget_to_cell;
  TensorMultiplier input_to_cell;
  TensorMultiplier output;
  TensorMultiplier input[lstm::gate_count] = {};
  TensorMultiplier hidden[lstm::gate_count] = {};
};

/// Of `arm_svdf_s8` and `arm_svdf_state_s16_s8`, whose `input_offset` is not negated.
struct SvdfArguments {
  DType state_dtype = DType::int16;
  std::int32_t rank = 1;
  std::int32_t batches = 0;
  std::int32_t input_size = 0;
  std::int32_t filters = 0;
  std::int32_t memory = 0;
  std::int32_t input_offset = 0;
  std::int32_t output_offset = 0;
  TensorMultiplier input_quant;
  TensorMultiplier output_quant;
};

namespace detail {

/// A kernel with int64 sums takes smaller shifts.
constexpr Result<TensorMultiplier> to_multiplier(const char* subject, Multiplier multiplier,
                                                 bool is_wide = false) {
  QNPU_TRY(check_shift(subject, multiplier, is_wide ? 7 : 30));
  return TensorMultiplier{to_int32(multiplier.mantissa), multiplier.shift};
}

constexpr Extents to_extents(const Shape& batches, std::int64_t rows, std::int64_t columns) {
  return {to_int32(batches.product(0, batches.rank() - 1)), to_int32(batches.last()),
          to_int32(rows), to_int32(columns)};
}

}  // namespace detail

/// The kernels read the right side's columns as rows, whatever their `adj_y` says, so the operator
/// must have `transpose_right` and not `transpose_left`.
constexpr Result<MatMulArguments> to_arguments(const MatMul& op, const TensorInfo& left,
                                               const TensorInfo& right, const TensorInfo& output) {
  QNPU_LET(params, derive(op, left, right, output, detail::engine));
  QNPU_TRY(detail::check_tensors(op.name(), left, output));
  QNPU_TRY(detail::check_tensors(op.name(), right, output));
  const MatMulGeometry& geometry = params.geometry;
  if (op.transpose_left || !op.transpose_right) {
    return unsupported(op.name(),
                       "CMSIS-NN takes only transpose_right; transpose the inputs first");
  }
  if (geometry.batches.rank() > 2 || op.multipliers.is_per_channel()) {
    return unsupported(op.name(), "CMSIS-NN takes up to 4 axes, and one multiplier");
  }
  QNPU_LET(quant, detail::to_multiplier(op.name(), params.multiplier(0, 0), params.is_wide));
  return MatMulArguments{
      output.dtype,
      detail::to_extents(geometry.left.batches, geometry.left.lines, geometry.left.depth),
      detail::to_extents(geometry.right.batches, geometry.right.lines, geometry.right.depth),
      detail::to_extents(geometry.batches, geometry.left.lines, geometry.right.lines),
      -left.quant.zero_point(),
      -right.quant.zero_point(),
      output.quant.zero_point(),
      quant};
}

/// The inputs are in the order of the operator's ports, and descriptions are enough.
inline Result<LstmArguments> to_arguments(const Lstm& op, Inputs inputs, const TensorInfo& output) {
  using detail::to_int32;
  const AnyView outputs[] = {{nullptr, output}};
  QNPU_TRY(check_ports(op.name(), Lstm::signature, inputs, outputs));
  QNPU_LET(params, op.derive(inputs, outputs, detail::engine));
  QNPU_TRY(detail::check_tensors(op.name(), inputs[lstm::input], output));
  const bool is_wide = output.dtype == DType::int16;
  const LstmGeometry& geometry = params.geometry;
  LstmArguments with;
  for (std::size_t gate = 0; gate < lstm::gate_count; ++gate) {
    QNPU_TRY(check_dtype(op.name(), "a bias", inputs[lstm::biases + gate].dtype,
                         is_wide ? DType::int64 : DType::int32));
    QNPU_LET(forward, detail::to_multiplier(op.name(), params.gates[gate].input, is_wide));
    QNPU_LET(backward, detail::to_multiplier(op.name(), params.gates[gate].recurrent, is_wide));
    with.input[gate] = forward;
    with.hidden[gate] = backward;
  }
  QNPU_LET(shown, detail::to_multiplier(op.name(), params.shown));
  with.dtype = output.dtype;
  with.time_major = geometry.is_time_major;
  with.batch_size = to_int32(geometry.batch);
  with.time_steps = to_int32(geometry.steps);
  with.input_size = to_int32(geometry.depth);
  with.hidden_size = to_int32(geometry.cells);
  with.input_offset = -params.input_zero_point;
  with.output_offset = params.state_zero_point;
  with.cell_clip = params.cell_bounds.high;
  with.cell_scale_power = params.cell_integer_bits - 15;
  with.forget_to_cell = *detail::to_multiplier(op.name(), params.kept);
  with.input_to_cell = *detail::to_multiplier(op.name(), params.admitted);
  with.output = shown;
  return with;
}

inline Result<SvdfArguments> to_arguments(const Svdf& op, Inputs inputs, const TensorInfo& output) {
  using detail::to_int32;
  const AnyView outputs[] = {{nullptr, output}};
  QNPU_TRY(check_ports(op.name(), Svdf::signature, inputs, outputs));
  QNPU_LET(params, op.derive(inputs, outputs, detail::engine));
  QNPU_TRY(detail::check_tensors(op.name(), inputs[SvdfGeometry::input], output));
  if (inputs[SvdfGeometry::state].quant.zero_point() != 0 || !detail::fits<std::int16_t>(op.rank)) {
    return unsupported(op.name(),
                       "CMSIS-NN takes a state with no zero point, and a rank up to 32767");
  }
  QNPU_LET(feature, detail::to_multiplier(op.name(), params.feature));
  QNPU_LET(last, detail::to_multiplier(op.name(), params.last));
  return SvdfArguments{params.state_dtype,
                       to_int32(params.rank),
                       to_int32(params.batch),
                       to_int32(params.depth),
                       to_int32(params.filters),
                       to_int32(params.memory),
                       params.input_zero_point,
                       params.stage.zero_point,
                       feature,
                       last};
}

}  // namespace qnpu::backends::cmsis_nn
