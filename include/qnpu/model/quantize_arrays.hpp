// quantize and dequantize for the number formats, as arrays by name.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "qnpu/model/format_arrays.hpp"

namespace qnpu {
namespace detail {

/// Raises each block's entry to its largest finite magnitude. These order as their bits do, and
/// `Bits` is the signed integer of their width.
template <class Bits>
void find_largest_sizes(const ScaleGrid& grid, const AnyConstView& reals, Bits infinity,
                        std::vector<std::int32_t>& largest) {
  const auto size_at = [data = static_cast<const char*>(reals.data), infinity](std::int64_t i) {
    Bits bits = 0;
    std::memcpy(&bits, data + i * std::int64_t{sizeof bits}, sizeof bits);
    const std::int32_t size = bits & highest<Bits>;
    return size < infinity ? size : 0;
  };
  std::int32_t* entries = largest.data();
  for (std::int64_t i = 0, total = reals.elements(); i < total;) {
    for (std::int64_t along = 0; along < grid.count; along += grid.block, entries += grid.inner) {
      const std::int64_t end = i + smaller(grid.block, grid.count - along) * grid.inner;
      std::int32_t own = 0;
      for (; grid.inner == 1 && i < end; ++i) {
        own = larger(own, size_at(i));
      }
      entries[0] = own;
      for (; i < end; i += grid.inner) {
        for (std::int64_t column = 0; column < grid.inner; ++column) {
          entries[column] = larger(entries[column], size_at(i + column));
        }
      }
    }
  }
}

/// Scales that map each block's largest magnitude to the largest code above the zero point.
inline void choose_given_scales(const Format& format, const AnyConstView& reals, Tensor& scales) {
  const ScaleGrid grid = grid_of(format, reals.shape);
  std::vector<std::int32_t> largest(static_cast<std::size_t>(scales.elements()));
  if (reals.dtype == DType::float32) {
    find_largest_sizes<std::int32_t>(grid, reals, float_infinity, largest);
  } else {
    const std::uint32_t infinity = SmallFloat(reals.dtype).largest_code() + 1;
    find_largest_sizes(grid, reals, static_cast<std::int16_t>(infinity), largest);
  }
  const KeepSubnormals guard;
  const float top = is_float(format.element)
                        ? to_float(SmallFloat(format.element).largest())
                        : to_float(power_of_two(bits_of(format.element) - 1) - 1);
  auto* chosen = static_cast<float*>(scales.data());
  for (const std::int32_t bits : largest) {
    const float size = reals.dtype == DType::float32
                           ? bit_cast<float>(bits)
                           : cast_value(reals.dtype, static_cast<std::uint32_t>(bits));
    const float scale = over(size, top);
    *chosen++ = size_bits(scale) == 0 ? 1 : scale;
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
  QNPU_TRY(check_real_type(named, reals.dtype));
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
Status dequantize_arrays(const Format& named, const FormatArrays& given, const AnyView& reals,
                         const Options& options = {}) {
  using namespace detail;
  QNPU_LET(shape, shape_of_arrays(named, given));
  QNPU_TRY(check_dense_view(named.name, "the real tensor", reals, shape));
  QNPU_LET(format, fit_to_scales(named, shape, given));
  QNPU_TRY(check_blocks(format, is_matmul_nbits(format) ? with_last(shape, 0) : shape));
  QNPU_LET(arrays, conformed_arrays(format, shape, given));
  const std::int64_t length = shape.last();
  const bool is_short = is_matmul_nbits(format) && length % format.block != 0;
  if (is_matmul_nbits(format)) {
    QNPU_TRY(unpack_array(format, shape, "packed_zero_points", "zero_points", arrays));
    // The kernels read whole blocks of packed codes as they are.
    if (is_short || !format.packs()) {
      QNPU_TRY(unpack_array(format, shape, "packed", "codes", arrays));
      arrays.erase("packed");
    }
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
  if (!is_short) {
    return dequantize<Deferred>(format, buffers_of<const std::uint8_t>(arrays), reals, options);
  }
  QNPU_LET(codes, with_row_length(arrays["codes"].view(), round_up(length, format.block)));
  arrays["codes"] = codes;
  QNPU_LET(padded, Tensor::allocate({reals.dtype, codes.info().shape}));
  QNPU_TRY(dequantize<Deferred>(format, buffers_of<const std::uint8_t>(arrays),
                                padded.mutable_view(), options));
  QNPU_LET(rows, with_row_length(padded.view(), length));
  std::copy_n(bytes_in(rows), rows.bytes(), static_cast<std::uint8_t*>(reals.data));
  return {};
}

/// The same in a new tensor.
template <class Deferred = void>
Result<Tensor> dequantize_arrays(const Format& named, const FormatArrays& given,
                                 DType real = DType::float32, const Options& options = {}) {
  QNPU_LET(shape, shape_of_arrays(named, given));
  QNPU_LET(reals, Tensor::allocate({real, shape}));
  QNPU_TRY(dequantize_arrays<Deferred>(named, given, reals.mutable_view(), options));
  return reals;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
