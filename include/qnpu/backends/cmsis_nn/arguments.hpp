// The integer arguments of CMSIS-NN's kernels, and the limits that all of them share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "qnpu/spec/operator.hpp"

namespace qnpu::backends::cmsis_nn {

// The fields have the names that `arm_nnfunctions.h` gives them.

/// Of `arm_elementwise_add_s8` and `_s16`. `arm_elementwise_mul_s8` and `_s16` take all but the
/// inputs' multipliers and shifts and `left_shift`.
struct ElementwiseArguments {
  DType dtype = DType::int8;
  bool is_mul = false;
  std::int32_t input_1_offset = 0;
  std::int32_t input_1_mult = 0;
  std::int32_t input_1_shift = 0;
  std::int32_t input_2_offset = 0;
  std::int32_t input_2_mult = 0;
  std::int32_t input_2_shift = 0;
  std::int32_t left_shift = 0;
  std::int32_t out_offset = 0;
  std::int32_t out_mult = 0;
  std::int32_t out_shift = 0;
  std::int32_t out_activation_min = 0;
  std::int32_t out_activation_max = 0;
  std::int32_t block_size = 0;
};

struct Extents {
  std::int32_t n = 1;
  std::int32_t h = 1;
  std::int32_t w = 1;
  std::int32_t c = 1;
};

/// The width comes first, as in `cmsis_nn_tile`.
struct Tile {
  std::int32_t w = 1;
  std::int32_t h = 1;
};

enum class Kind : std::uint8_t { convolution, depthwise, fully_connected, max_pool, average_pool };

/// Of the convolutions, fully connected and the pools.
struct LayerArguments {
  Kind kind = Kind::convolution;
  DType dtype = DType::int8;
  DType bias_dtype = DType::int32;
  Extents input_dims;
  Extents filter_dims;
  Extents bias_dims;
  Extents output_dims;
  std::int32_t input_offset = 0;
  std::int32_t output_offset = 0;
  std::int32_t ch_mult = 1;
  Tile stride;
  /// Left and top. The rest follows from `output_dims`.
  Tile padding = {0, 0};
  Tile dilation;
  Bounds activation;
  bool is_per_channel = false;
  /// For the `_s4` kernels, whose weights are two to a byte, the first in the low bits.
  bool has_int4_weights = false;
  /// The `_wrapper_` functions pick kernels that assume SAME or VALID padding, and on Helium even
  /// less for a single row. With other layers these read out of bounds or give wrong bytes, so
  /// where this is false, call the general kernel.
  bool suits_wrapper = true;
};

/// A layer with room for the multipliers of `Channels` output channels.
template <std::size_t Channels>
struct Layer : LayerArguments {
  std::int32_t multiplier[Channels] = {};
  std::int32_t shift[Channels] = {};
};

/// Of `arm_softmax_s8` and `arm_softmax_s8_s16`.
struct SoftmaxArguments {
  DType output_dtype = DType::int8;
  std::int32_t num_rows = 0;
  std::int32_t row_size = 0;
  std::int32_t mult = 0;
  std::int32_t shift = 0;
  std::int32_t diff_min = 0;
};

/// Of `arm_minimum_s8` and `arm_maximum_s8`, which broadcast.
struct ExtremeArguments {
  bool is_maximum = false;
  Extents input_1_dims;
  Extents input_2_dims;
  Extents output_dims;
  /// The kernels skip values of an input that has one for each row, where the other has several
  /// columns. They must then be called for each row.
  bool goes_by_rows = false;
};

namespace detail {

using namespace qnpu::detail;

/// The single-rounding build takes the same arguments.
inline constexpr Engine engine = Engine::cmsis_nn();

constexpr std::int32_t to_int32(std::int64_t checked_value) {
  return static_cast<std::int32_t>(checked_value);
}

constexpr Status check_tensors(const char* subject, const TensorInfo& input,
                               const TensorInfo& output) {
  if (input.dtype != DType::int8 && input.dtype != DType::int16) {
    return unsupported(subject, "CMSIS-NN takes int8 or int16, not {}", name(input.dtype));
  }
  QNPU_TRY(check_dtype(subject, "the output", output.dtype, input.dtype));
  for (const TensorInfo& tensor : {input, output}) {
    if (tensor.dtype == DType::int16 && tensor.quant.zero_point() != 0) {
      return unsupported(subject, "CMSIS-NN ignores an int16 tensor's zero point, here {}",
                         tensor.quant.zero_point());
    }
    if (tensor.shape.elements() == 0 || !fits<std::int32_t>(tensor.shape.elements())) {
      return unsupported(subject, "a tensor has {} elements, and must have 1 to 2^31 - 1",
                         tensor.shape.elements());
    }
  }
  return {};
}

constexpr Status check_shift(const char* subject, Multiplier multiplier, std::int32_t most = 30) {
  if (multiplier.shift < -31 || multiplier.shift > most) {
    return overflowed(subject, "a multiplier has the shift {}, and CMSIS-NN takes -31 to {} here",
                      multiplier.shift, most);
  }
  return {};
}

}  // namespace detail
}  // namespace qnpu::backends::cmsis_nn
