// The calls that take the arguments of cmsis_nn_sequence.hpp. Needs CMSIS-NN, in a version whose
// LSTM has a `hidden_state`. Each `run` fills in the kernel sums itself, in scratch of
// `scratch_bytes` that is aligned to 8 bytes, and gives ARM_CMSIS_NN_ARG_ERROR for less or for
// other types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/backends/cmsis_nn_sdk.hpp"
#include "qnpu/backends/cmsis_nn_sequence.hpp"

namespace qnpu::backends::cmsis_nn {

constexpr cmsis_nn_per_tensor_quant_params to_sdk(TensorMultiplier quant) {
  return {quant.multiplier, quant.shift};
}

constexpr std::int32_t scratch_bytes(const MatMulArguments& with) {
  return with.dtype == DType::int8 ? 4 * with.rhs_dims.w : 0;
}
/// Eight rows of kernel sums, and two gates for each item.
constexpr std::int32_t scratch_bytes(const LstmArguments& with) {
  return (8 * 8 + 2 * 2 * with.batch_size) * with.hidden_size;
}
/// The kernel sums, and a sum for each filter and for each unit of each item.
constexpr std::int32_t scratch_bytes(const SvdfArguments& with) {
  return 4 * (1 + 2 * with.batches) * with.filters;
}

template <class Code>
arm_cmsis_nn_status run(const MatMulArguments& with, const cmsis_nn_context& scratch,
                        const Code* left, const Code* right, Code* output) {
  if (with.dtype != dtype_of<Code> || scratch.size < scratch_bytes(with)) {
    return ARM_CMSIS_NN_ARG_ERROR;
  }
  const cmsis_nn_bmm_params params{
      false,
      true,
      {with.input_offset, with.filter_offset, with.output_offset, to_sdk(bounds_of(with.dtype))}};
  const cmsis_nn_per_tensor_quant_params quant = to_sdk(with.quant);
  const cmsis_nn_dims dims[] = {to_sdk(with.lhs_dims), to_sdk(with.rhs_dims),
                                to_sdk(with.output_dims)};
  return detail::kernel_for<Code>(arm_batch_matmul_s8, arm_batch_matmul_s16)(
      &scratch, &params, &quant, &dims[0], left, &dims[1], right, &dims[2], output);
}

/// In the order of `lstm::Gate`. The biases are int32 for int8 input, and int64 for int16.
struct LstmConstants {
  const std::int8_t* input_weights[lstm::gate_count];
  const std::int8_t* recurrent_weights[lstm::gate_count];
  const void* biases[lstm::gate_count];
};

/// It reads the two states, and leaves those for the next call in their place.
template <class Code>
arm_cmsis_nn_status run(const LstmArguments& with, const cmsis_nn_context& scratch,
                        const LstmConstants& constants, const Code* input, Code* hidden_state,
                        std::int16_t* cell_state, Code* output) {
  if (with.dtype != dtype_of<Code> || scratch.size < scratch_bytes(with)) {
    return ARM_CMSIS_NN_ARG_ERROR;
  }
  auto* unused = static_cast<std::int64_t*>(scratch.buf);
  const auto summed = [&](const std::int8_t* weights, std::int32_t columns, std::int32_t offset,
                          const void* bias) {
    void* sums = unused;
    unused += with.hidden_size;
    if constexpr (std::is_same_v<Code, std::int8_t>) {
      arm_vector_sum_s8(static_cast<std::int32_t*>(sums), columns, with.hidden_size, weights,
                        offset, 0, static_cast<const std::int32_t*>(bias));
    } else {
      arm_vector_sum_s8_s64(static_cast<std::int64_t*>(sums), columns, with.hidden_size, weights,
                            offset, static_cast<const std::int64_t*>(bias));
    }
    return sums;
  };
  const auto gate = [&](std::size_t i) {
    return cmsis_nn_lstm_gate{
        with.input[i].multiplier,
        with.input[i].shift,
        constants.input_weights[i],
        summed(constants.input_weights[i], with.input_size, with.input_offset, constants.biases[i]),
        with.hidden[i].multiplier,
        with.hidden[i].shift,
        constants.recurrent_weights[i],
        summed(constants.recurrent_weights[i], with.hidden_size, -with.output_offset, nullptr),
        constants.biases[i],
        i == lstm::cell_gate ? ARM_TANH : ARM_SIGMOID};
  };
  const cmsis_nn_lstm_params params{with.time_major ? 1 : 0,
                                    with.batch_size,
                                    with.time_steps,
                                    with.input_size,
                                    with.hidden_size,
                                    with.input_offset,
                                    with.forget_to_cell.multiplier,
                                    with.forget_to_cell.shift,
                                    with.input_to_cell.multiplier,
                                    with.input_to_cell.shift,
                                    with.cell_clip,
                                    with.cell_scale_power,
                                    with.output.multiplier,
                                    with.output.shift,
                                    with.output_offset,
                                    gate(lstm::forget_gate),
                                    gate(lstm::input_gate),
                                    gate(lstm::cell_gate),
                                    gate(lstm::output_gate)};
  auto* gates = reinterpret_cast<std::int16_t*>(unused);
  cmsis_nn_lstm_context buffers{gates, gates + std::ptrdiff_t{with.batch_size} * with.hidden_size,
                                cell_state, hidden_state};
  return detail::kernel_for<Code>(arm_lstm_unidirectional_s8, arm_lstm_unidirectional_s16)(
      input, output, &params, &buffers);
}

/// `Kept` is the state's type. The bias may be null.
template <class Kept>
struct SvdfConstants {
  const std::int8_t* feature_weights = nullptr;
  const Kept* time_weights = nullptr;
  const std::int32_t* bias = nullptr;
};

/// It reads the state, and leaves that for the next call in its place.
template <class Kept>
arm_cmsis_nn_status run(const SvdfArguments& with, const cmsis_nn_context& scratch,
                        const SvdfConstants<Kept>& constants, const std::int8_t* input, Kept* state,
                        std::int8_t* output) {
  if (with.state_dtype != dtype_of<Kept> || scratch.size < scratch_bytes(with)) {
    return ARM_CMSIS_NN_ARG_ERROR;
  }
  auto* sums = static_cast<std::int32_t*>(scratch.buf);
  const std::int32_t count = with.batches * with.filters;
  const cmsis_nn_context of_filters{sums + with.filters, 4 * count};
  const cmsis_nn_context of_units{sums + with.filters + count, 4 * count};
  const cmsis_nn_svdf_params params{with.rank, with.input_offset, with.output_offset,
                                    to_sdk(bounds_of(with.state_dtype)),
                                    to_sdk(bounds_of(DType::int8))};
  const cmsis_nn_per_tensor_quant_params quants[] = {to_sdk(with.input_quant),
                                                     to_sdk(with.output_quant)};
  const cmsis_nn_dims input_dims{with.batches, with.input_size, 1, 1};
  const cmsis_nn_dims state_dims{with.batches, with.filters * with.memory, 1, 1};
  const cmsis_nn_dims feature_dims{with.filters, with.input_size, 1, 1};
  const cmsis_nn_dims time_dims{with.filters, with.memory, 1, 1};
  const cmsis_nn_dims output_dims{with.batches, with.filters / with.rank, 1, 1};
  const cmsis_nn_dims bias_dims{output_dims.h, 1, 1, 1};
  const auto call = [&](auto kernel, auto... kernel_sums) {
    return kernel(kernel_sums..., &of_filters, &of_units, &params, &quants[0], &quants[1],
                  &input_dims, input, &state_dims, state, &feature_dims, constants.feature_weights,
                  &time_dims, constants.time_weights, &bias_dims, constants.bias, &output_dims,
                  output);
  };
  if constexpr (std::is_same_v<Kept, std::int8_t>) {
    arm_vector_sum_s8(sums, with.input_size, with.filters, constants.feature_weights,
                      -with.input_offset, 0, nullptr);
    return call(arm_svdf_s8, &scratch);
  } else {
    return call(arm_svdf_state_s16_s8);
  }
}

}  // namespace qnpu::backends::cmsis_nn
