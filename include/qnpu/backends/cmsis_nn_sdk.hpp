// The arguments of cmsis_nn.hpp as CMSIS-NN's own types, and the calls that take them. Needs
// `Include` of CMSIS-NN 7 and its library.
#pragma once

#include <arm_nnfunctions.h>

#include <cstdint>
#include <type_traits>

#include "qnpu/backends/cmsis_nn.hpp"

namespace qnpu::backends::cmsis_nn {

constexpr cmsis_nn_dims to_sdk(const Extents& dims) {
  return {dims.n, dims.h, dims.w, dims.c};
}
constexpr cmsis_nn_tile to_sdk(Tile tile) {
  return {tile.w, tile.h};
}
constexpr cmsis_nn_activation to_sdk(Bounds bounds) {
  return {bounds.low, bounds.high};
}

constexpr cmsis_nn_conv_params conv_params(const LayerArguments& layer) {
  return {layer.input_offset,    layer.output_offset,    to_sdk(layer.stride),
          to_sdk(layer.padding), to_sdk(layer.dilation), to_sdk(layer.activation)};
}
constexpr cmsis_nn_dw_conv_params dw_conv_params(const LayerArguments& layer) {
  return {layer.input_offset,      layer.output_offset,   layer.ch_mult,
          to_sdk(layer.stride),    to_sdk(layer.padding), to_sdk(layer.dilation),
          to_sdk(layer.activation)};
}
constexpr cmsis_nn_fc_params fc_params(const LayerArguments& layer) {
  return {layer.input_offset, 0, layer.output_offset, to_sdk(layer.activation)};
}
constexpr cmsis_nn_pool_params pool_params(const LayerArguments& layer) {
  return {to_sdk(layer.stride), to_sdk(layer.padding), to_sdk(layer.activation)};
}

namespace detail {

/// The kernel for `Code`, of two that differ only in that type.
template <class Code, class Narrow, class Wide>
constexpr auto kernel_for(Narrow for_int8, Wide for_int16) {
  static_assert(is_one_of<Code, std::int8_t, std::int16_t>);
  if constexpr (std::is_same_v<Code, std::int8_t>) {
    return for_int8;
  } else {
    return for_int16;
  }
}

/// Whether this build of the library is known to get an int16 convolution wrong.
constexpr bool spoils_int16_convolution([[maybe_unused]] const LayerArguments& layer) {
#if defined(ARM_MATH_MVEI) && defined(__clang__) && __clang_major__ < 19 && \
    !defined(__ARMCC_VERSION) && !defined(ARM_MATH_AUTOVECTORIZE)
  // The assembly clears its sums before it reads its pointers, and older Clangs give both one
  // register.
  return true;
#elif defined(ARM_MATH_DSP) && !defined(ARM_MATH_MVEI)
  // The last of an odd number of channels takes the terms beyond a multiple of four twice.
  const Extents& filter = layer.filter_dims;
  const std::int64_t depth = std::int64_t{filter.h} * filter.w * filter.c;
  return layer.bias_dtype == DType::int64 && depth > 512 && depth % 4 != 0 && filter.n % 2 != 0;
#else
  return false;
#endif
}

/// The kernels take each of these by its address.
struct SdkDims {
  cmsis_nn_dims input;
  cmsis_nn_dims filter;
  cmsis_nn_dims bias;
  cmsis_nn_dims output;

  constexpr explicit SdkDims(const LayerArguments& layer)
      : input(to_sdk(layer.input_dims)),
        filter(to_sdk(layer.filter_dims)),
        bias(to_sdk(layer.bias_dims)),
        output(to_sdk(layer.output_dims)) {}
};

}  // namespace detail

/// The size of the `cmsis_nn_context` that `run` needs on this processor.
inline std::int32_t scratch_bytes(const LayerArguments& layer) {
  const detail::SdkDims dims(layer);
  const bool is_int8 = layer.dtype == DType::int8;
  const cmsis_nn_conv_params conv = conv_params(layer);
  const cmsis_nn_dw_conv_params depthwise = dw_conv_params(layer);
  if (layer.has_int4_weights && layer.kind == Kind::convolution) {
    return layer.suits_wrapper ? arm_convolve_wrapper_s4_get_buffer_size(&conv, &dims.input,
                                                                         &dims.filter, &dims.output)
                               : arm_convolve_s4_get_buffer_size(&dims.input, &dims.filter);
  }
  if (layer.has_int4_weights) {
    return 0;
  }
  switch (layer.kind) {
    case Kind::convolution:
      if (!layer.suits_wrapper) {
        return (is_int8 ? arm_convolve_s8_get_buffer_size : arm_convolve_s16_get_buffer_size)(
            &dims.input, &dims.filter);
      }
      return (is_int8 ? arm_convolve_wrapper_s8_get_buffer_size
                      : arm_convolve_wrapper_s16_get_buffer_size)(&conv, &dims.input, &dims.filter,
                                                                  &dims.output);
    case Kind::depthwise:
      if (!layer.suits_wrapper) {
        return 0;
      }
      return (is_int8 ? arm_depthwise_conv_wrapper_s8_get_buffer_size
                      : arm_depthwise_conv_wrapper_s16_get_buffer_size)(&depthwise, &dims.input,
                                                                        &dims.filter, &dims.output);
    case Kind::fully_connected:
      return (is_int8 ? arm_fully_connected_s8_get_buffer_size
                      : arm_fully_connected_s16_get_buffer_size)(&dims.filter);
    case Kind::average_pool:
      return (is_int8 ? arm_avgpool_s8_get_buffer_size : arm_avgpool_s16_get_buffer_size)(
          static_cast<int>(dims.output.w), static_cast<int>(dims.input.c));
    case Kind::max_pool:
      break;
  }
  return 0;
}

// Each `run` gives ARM_CMSIS_NN_ARG_ERROR for pointers of another type than the arguments were
// derived for.

template <class Code>
arm_cmsis_nn_status run(const ElementwiseArguments& with, const Code* first, const Code* second,
                        Code* output) {
  if (with.dtype != dtype_of<Code>) {
    return ARM_CMSIS_NN_ARG_ERROR;
  }
  if (with.is_mul) {
    return detail::kernel_for<Code>(arm_elementwise_mul_s8, arm_elementwise_mul_s16)(
        first, second, with.input_1_offset, with.input_2_offset, output, with.out_offset,
        with.out_mult, with.out_shift, with.out_activation_min, with.out_activation_max,
        with.block_size);
  }
  return detail::kernel_for<Code>(arm_elementwise_add_s8, arm_elementwise_add_s16)(
      first, second, with.input_1_offset, with.input_1_mult, with.input_1_shift,
      with.input_2_offset, with.input_2_mult, with.input_2_shift, with.left_shift, output,
      with.out_offset, with.out_mult, with.out_shift, with.out_activation_min,
      with.out_activation_max, with.block_size);
}

template <class Code>
arm_cmsis_nn_status run(const SoftmaxArguments& with, const std::int8_t* input, Code* output) {
  if (with.output_dtype != dtype_of<Code>) {
    return ARM_CMSIS_NN_ARG_ERROR;
  }
  detail::kernel_for<Code>(arm_softmax_s8, arm_softmax_s8_s16)(
      input, with.num_rows, with.row_size, with.mult, with.shift, with.diff_min, output);
  return ARM_CMSIS_NN_SUCCESS;
}

/// A pool.
template <class Code>
arm_cmsis_nn_status run(const LayerArguments& layer, const cmsis_nn_context& scratch,
                        const Code* input, Code* output) {
  if (layer.dtype != dtype_of<Code> || layer.kind < Kind::max_pool) {
    return ARM_CMSIS_NN_ARG_ERROR;
  }
  const detail::SdkDims dims(layer);
  const cmsis_nn_pool_params params = pool_params(layer);
  const auto kernel = layer.kind == Kind::max_pool
                          ? detail::kernel_for<Code>(arm_max_pool_s8, arm_max_pool_s16)
                          : detail::kernel_for<Code>(arm_avgpool_s8, arm_avgpool_s16);
  return kernel(&scratch, &params, &dims.input, input, &dims.filter, &dims.output, output);
}

/// The constants of a layer with weights. `bias` has the layer's `bias_dtype`, or is null.
struct Constants {
  const std::int8_t* weights = nullptr;
  const void* bias = nullptr;
  const std::int32_t* multiplier = nullptr;
  const std::int32_t* shift = nullptr;
  /// From `sum_kernels`, or null, and then `run` computes them in each call that needs them.
  const std::int32_t* kernel_sums = nullptr;
};

/// What Helium's int8 fully connected kernel reads in place of the bias and the input's offset: one
/// number for each output channel.
inline void sum_kernels(const LayerArguments& layer, const Constants& constants,
                        std::int32_t* sums) {
  arm_vector_sum_s8(sums, layer.filter_dims.n, layer.filter_dims.c, constants.weights,
                    layer.input_offset, 0, static_cast<const std::int32_t*>(constants.bias));
}

/// A convolution or a fully connected layer.
template <class Code>
arm_cmsis_nn_status run(const LayerArguments& layer, cmsis_nn_context scratch,
                        const Constants& constants, const Code* input, Code* output) {
  if (layer.dtype != dtype_of<Code> || layer.kind >= Kind::max_pool) {
    return ARM_CMSIS_NN_ARG_ERROR;
  }
  constexpr bool is_int8 = std::is_same_v<Code, std::int8_t>;
  using Bias = std::conditional_t<is_int8, std::int32_t, std::int64_t>;
  const auto* bias = static_cast<const Bias*>(constants.bias);
  const detail::SdkDims dims(layer);
  // The kernels only read the multipliers, although their pointers are not const.
  const cmsis_nn_per_channel_quant_params channels{const_cast<std::int32_t*>(constants.multiplier),
                                                   const_cast<std::int32_t*>(constants.shift)};
  const auto call = [&](auto kernel, const auto& params, const auto& quant, auto given_bias) {
    return kernel(&scratch, &params, &quant, &dims.input, input, &dims.filter, constants.weights,
                  &dims.bias, given_bias, &dims.output, output);
  };
  if constexpr (is_int8) {
    if (layer.has_int4_weights && layer.kind == Kind::fully_connected) {
      const cmsis_nn_per_tensor_quant_params quant{*constants.multiplier, *constants.shift};
      return call(arm_fully_connected_s4, fc_params(layer), quant, bias);
    }
    if (layer.has_int4_weights) {
      return layer.kind == Kind::depthwise
                 ? call(arm_depthwise_conv_s4, dw_conv_params(layer), channels, bias)
                 : call(layer.suits_wrapper ? arm_convolve_wrapper_s4 : arm_convolve_s4,
                        conv_params(layer), channels, bias);
    }
  }
  if (layer.kind == Kind::depthwise) {
    const auto kernel =
        layer.suits_wrapper
            ? detail::kernel_for<Code>(arm_depthwise_conv_wrapper_s8,
                                       arm_depthwise_conv_wrapper_s16)
            : detail::kernel_for<Code>(arm_depthwise_conv_s8, arm_depthwise_conv_s16);
    return call(kernel, dw_conv_params(layer), channels, bias);
  }
  const cmsis_nn_conv_params conv = conv_params(layer);
  if constexpr (is_int8) {
    if (layer.kind == Kind::fully_connected) {
      if (constants.kernel_sums != nullptr) {
        scratch.buf = const_cast<std::int32_t*>(constants.kernel_sums);
      } else if (scratch.buf != nullptr && scratch_bytes(layer) > 0) {
        sum_kernels(layer, constants, static_cast<std::int32_t*>(scratch.buf));
      }
      const cmsis_nn_quant_params quant{channels.multiplier, channels.shift, layer.is_per_channel};
      return call(arm_fully_connected_wrapper_s8, fc_params(layer), quant, bias);
    }
    if (layer.suits_wrapper) {
      return call(arm_convolve_wrapper_s8, conv, channels, bias);
    }
    return arm_convolve_s8(&scratch, &conv, &channels, &dims.input, input, &dims.filter,
                           constants.weights, &dims.bias, bias, nullptr, &dims.output, output);
  } else {
    if (layer.kind == Kind::fully_connected) {
      const cmsis_nn_per_tensor_quant_params quant{*constants.multiplier, *constants.shift};
      return call(arm_fully_connected_s16, fc_params(layer), quant, bias);
    }
    if (detail::spoils_int16_convolution(layer)) {
      return ARM_CMSIS_NN_NO_IMPL_ERROR;
    }
    const cmsis_nn_bias_data either{constants.bias, layer.bias_dtype == DType::int32};
    return call(layer.suits_wrapper ? arm_convolve_wrapper_s16 : arm_convolve_s16, conv, channels,
                &either);
  }
}

inline arm_cmsis_nn_status run(const ExtremeArguments& with, const std::int8_t* first,
                               const std::int8_t* second, std::int8_t* output) {
  const auto kernel = with.is_maximum ? arm_maximum_s8 : arm_minimum_s8;
  const Extents all[] = {with.input_1_dims, with.input_2_dims, with.output_dims};
  const std::int32_t rows = with.goes_by_rows ? all[2].n * all[2].h : 1;
  arm_cmsis_nn_status status = ARM_CMSIS_NN_SUCCESS;
  for (std::int32_t row = 0; row < rows && status == ARM_CMSIS_NN_SUCCESS; ++row) {
    cmsis_nn_dims dims[3] = {};
    std::int32_t starts[3] = {};
    for (int i = 0; i < 3; ++i) {
      const Extents& own = all[i];
      dims[i] = to_sdk(with.goes_by_rows ? Extents{1, 1, own.w, own.c} : own);
      starts[i] = (row / all[2].h % own.n * own.h + row % own.h) * own.w * own.c;
    }
    status = kernel(nullptr, first + starts[0], &dims[0], second + starts[1], &dims[1],
                    output + starts[2], &dims[2]);
  }
  return status;
}

}  // namespace qnpu::backends::cmsis_nn
