// quantize and dequantize for the number formats, as arrays by name.
#pragma once

#include <cstdint>

#include "qnpu/model/format_arrays.hpp"

namespace qnpu {
namespace detail {

/// Scales that map each block's largest magnitude to the largest code above the zero point.
inline void choose_given_scales(const Format& format, const AnyConstView& reals, Tensor& scales) {
  const ScaleGrid grid = grid_of(format, reals.shape);
  auto* largest = static_cast<float*>(scales.data());
  std::fill_n(largest, scales.elements(), 0.0F);
  const KeepSubnormals guard;
  const std::int64_t total = reals.elements();
  for (std::int64_t i = 0, outer = 0; i < total; ++outer) {
    for (std::int64_t along = 0; along < grid.count; ++along) {
      float* first = largest + outer * grid.outer_step + along / grid.block * grid.block_step;
      for (float* scale = first; scale < first + grid.inner; ++scale, ++i) {
        const std::uint32_t size = size_bits(
            reals.dtype == DType::float32 ? static_cast<const float*>(reals.data)[i]
                                          : to_float(read_value(reals.dtype, reals.data, i)));
        *scale = size < float_infinity
                     ? bit_cast<float>(larger(size, bit_cast<std::uint32_t>(*scale)))
                     : *scale;
      }
    }
  }
  const float top = is_float(format.element)
                        ? to_float(SmallFloat(format.element).largest())
                        : to_float(power_of_two(bits_of(format.element) - 1) - 1);
  for (std::int64_t i = 0, count = scales.elements(); i < count; ++i) {
    const float scale = over(largest[i], top);
    largest[i] = size_bits(scale) == 0 ? 1 : scale;
  }
}

template <class Byte, class Arrays>
BasicFormatBuffers<Byte> buffers_of(Arrays& arrays) {
  const auto range = [&](const char* key) {
    const auto found = arrays.find(key);
    return found != arrays.end() ? ByteRange<Byte>(found->second.data(), found->second.bytes())
                                 : ByteRange<Byte>();
  };
  const Tensor* tensor_scale = find_array(arrays, "tensor_scale");
  return {range(arrays.count("bytes") != 0 ? "bytes" : "codes"), range("scales"),
          range("zero_points"), range("packed"),
          tensor_scale != nullptr ? *static_cast<const float*>(tensor_scale->data()) : 0};
}

/// ONNX's zero point is 0 where it is left out.
inline Status add_zero_points(const Format& format, const Shape& shape, std::uint8_t value,
                              FormatArrays& arrays) {
  if (format.scaling == Scaling::given && format.has_zero_points() &&
      arrays.count("zero_points") == 0) {
    QNPU_LET(zero_points, Tensor::allocate({DType::uint8, scales_shape(format, shape)}));
    std::fill_n(bytes_in(zero_points), zero_points.bytes(), value);
    arrays["zero_points"] = zero_points;
  }
  return {};
}

/// The arrays that `quantize` reads.
inline Result<FormatArrays> inputs_of(const Format& format, const AnyConstView& reals,
                                      const FormatArrays& given) {
  const bool is_given = format.scaling == Scaling::given;
  FormatArrays taken;
  for (const char* key : {"scales", "zero_points", "tensor_scale"}) {
    const Tensor* array = find_array(given, key);
    const bool is_read =
        key == std::string_view("tensor_scale") ? format.has_tensor_scale() : is_given;
    if (array != nullptr && !is_read) {
      return invalid(format.name, "{} takes no given `{}`", format.engine, key);
    }
    if (array != nullptr) {
      taken[key] = *array;
    }
  }
  for (std::int64_t i = 0; is_float(format.element) && taken.count("zero_points") != 0 &&
                           i < taken["zero_points"].elements();
       ++i) {
    if (!is_zero(taken["zero_points"].get(i))) {
      return invalid(format.name, "the zero points of a float type must be 0");
    }
  }
  QNPU_LET(arrays, conformed_arrays(format, reals.shape, taken));
  if (const Tensor* scale = find_array(arrays, "tensor_scale")) {
    QNPU_TRY(check_tensor_scale(format, to_float(scale->get(0))));
  }
  const bool chooses = is_given && arrays.count("scales") == 0;
  if (chooses && taken.count("zero_points") != 0) {
    return invalid(format.name, "zero points were given without scales");
  }
  if (chooses) {
    QNPU_LET(scales, Tensor::allocate({DType::float32, scales_shape(format, reals.shape)}));
    choose_given_scales(format, reals, scales);
    arrays["scales"] = scales;
  }
  const int middle = chooses && !is_signed(format.element) ? 1 << (bits_of(format.element) - 1) : 0;
  QNPU_TRY(add_zero_points(format, reals.shape, static_cast<std::uint8_t>(middle), arrays));
  return arrays;
}

}  // namespace detail

inline namespace QNPU_BUILD {

/// All the arrays of a dense tensor in a format. `given` may hold `scales` and `zero_points` for a
/// library that takes them, or NVFP4's `tensor_scale`. An integer type that is given no scales maps
/// each block's largest magnitude to its largest step above the middle code.
template <class Deferred = void>
Result<FormatArrays> quantize_arrays(const Format& named, const AnyConstView& reals,
                                     const FormatArrays& given = {}, const Options& options = {}) {
  using namespace detail;
  QNPU_TRY(check_shape(named.name, "the input", reals.shape));
  QNPU_TRY(check_dense_view(named.name, "the input", reals, reals.shape));
  QNPU_LET(format, fit_to_scales(named, reals.shape, given));
  const std::int64_t length = reals.shape.last();
  const bool is_short = is_matmul_nbits(format) && format.block > 0 && length % format.block != 0;
  QNPU_TRY(check_blocks(format, is_short ? with_last(reals.shape, 0) : reals.shape));
  QNPU_LET(padded, is_short ? with_row_length(reals, round_up(length, format.block))
                            : Result<Tensor>(Tensor()));
  const AnyConstView source = is_short ? padded.view() : reals;
  QNPU_LET(arrays, inputs_of(format, source, given));
  const float tensor_scale = buffers_of<std::uint8_t>(arrays).tensor_scale;
  const bool packs = format.packs() && !is_short;
  for (const auto& [key, info] : describe_arrays(format, source.shape)) {
    if (arrays.count(key) == 0 && key != "tensor_scale" && (key != "packed" || packs)) {
      QNPU_LET(array, Tensor::allocate(info));
      arrays[key] = array;
    }
  }
  FormatBuffers buffers = buffers_of<std::uint8_t>(arrays);
  buffers.tensor_scale = tensor_scale;
  QNPU_TRY(quantize<Deferred>(format, source, buffers, options));
  if (format.has_tensor_scale()) {
    QNPU_LET(scale, Tensor::copy_of({&buffers.tensor_scale, {DType::float32, {}}}));
    arrays["tensor_scale"] = scale;
  }
  if (is_short) {
    QNPU_LET(codes, with_row_length(arrays["codes"].view(), length));
    arrays["codes"] = codes;
  }
  if (is_matmul_nbits(format)) {
    QNPU_TRY(pack_matmul_nbits(format, arrays, packs));
  }
  return arrays;
}

/// The real numbers that some arrays stand for. It reads `packed` only where `codes` is absent.
template <class Deferred = void>
Result<Tensor> dequantize_arrays(const Format& named, const FormatArrays& given,
                                 DType real = DType::float32, const Options& options = {}) {
  using namespace detail;
  QNPU_LET(shape, shape_of_arrays(named, given));
  QNPU_LET(format, fit_to_scales(named, shape, given));
  QNPU_TRY(check_blocks(format, is_matmul_nbits(format) ? with_last(shape, 0) : shape));
  QNPU_LET(arrays, conformed_arrays(format, shape, given));
  if (is_matmul_nbits(format)) {
    QNPU_TRY(unpack_arrays(format, shape, arrays));
    arrays.erase("packed");
    // ONNX Runtime takes the middle code where there are no zero points.
    format.scaling = arrays.count("zero_points") != 0 ? format.scaling : Scaling::symmetric;
    QNPU_TRY(check_blocks(format, with_last(shape, 0)));
  }
  QNPU_TRY(add_zero_points(format, shape, 0, arrays));
  for (const char* key : {"scales", "tensor_scale"}) {
    if (describe_arrays(format, shape).count(key) > arrays.count(key)) {
      return invalid(format.name, "there is no array `{}`", key);
    }
  }
  const std::int64_t length = shape.last();
  const bool is_short = is_matmul_nbits(format) && length % format.block != 0;
  if (is_short) {
    QNPU_LET(codes, with_row_length(arrays["codes"].view(), round_up(length, format.block)));
    arrays["codes"] = codes;
  }
  QNPU_LET(reals, Tensor::allocate({real, is_short ? arrays["codes"].info().shape : shape}));
  QNPU_TRY(dequantize<Deferred>(format, buffers_of<const std::uint8_t>(arrays),
                                reals.mutable_view(), options));
  return is_short ? with_row_length(reals.view(), length) : reals;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
