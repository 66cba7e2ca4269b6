// A tensor in a number format as arrays by name, which it owns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "qnpu/model/tensor.hpp"
#include "qnpu/ops/formats.hpp"

namespace qnpu {

/// Those that the format has, of:
///
///     codes               the tensor's shape: uint8 patterns, or uint16 for a type of 16 bits
///     bytes               in their place for GGUF: uint8 [..., bytes a row]
///     scales              [..., blocks]: float32, or uint8 patterns of e8m0 or e4m3fn
///     zero_points         [..., blocks]: uint8 patterns
///     tensor_scale        one float32
///     packed              codes of 4 or 2 bits, the first in the lowest: [..., bytes a row], or
///                         flat if a row would end within a byte. MatMulNBits has
///                         [..., blocks, bytes a block]
///     packed_zero_points  MatMulNBits: [..., bytes a row]
using FormatArrays = std::map<std::string, Tensor, std::less<>>;

inline constexpr const char* format_array_names[] = {
    "codes", "bytes", "scales", "zero_points", "tensor_scale", "packed", "packed_zero_points"};

namespace detail {

/// The length that cuts so many elements into so many blocks, or 0. One that they fill exactly is
/// likelier than a power of two that they do not, and that is likelier than any other.
constexpr std::int64_t likeliest_block(std::int64_t extent, std::int64_t blocks,
                                       bool must_be_power = false) {
  const std::int64_t least = divide_up(extent, blocks);
  const std::int64_t power = power_of_two(bit_length(static_cast<std::uint64_t>(least - 1)));
  if (divide_up(extent, power) == blocks && (extent % blocks != 0 || must_be_power)) {
    return power;
  }
  return divide_up(extent, least) == blocks ? least : 0;
}

inline const Tensor* find_array(const FormatArrays& arrays, const char* key) {
  const auto found = arrays.find(key);
  return found != arrays.end() ? &found->second : nullptr;
}

inline const std::uint8_t* bytes_in(const Tensor& tensor) {
  return static_cast<const std::uint8_t*>(tensor.data());
}
inline std::uint8_t* bytes_in(Tensor& tensor) {
  return static_cast<std::uint8_t*>(tensor.data());
}

constexpr Shape with_last(Shape shape, std::int64_t extent) {
  shape.empty() ? shape.push_back(extent) : void(shape[shape.rank() - 1] = extent);
  return shape;
}

constexpr bool is_matmul_nbits(const Format& format) {
  return format.scaling == Scaling::range || format.scaling == Scaling::symmetric;
}

/// With its rows cut, or filled up with their last element, which leaves a block's range as it is.
inline Result<Tensor> with_row_length(const AnyConstView& rows, std::int64_t length) {
  QNPU_LET(copy, Tensor::allocate({rows.dtype, with_last(rows.shape, length)}));
  const std::int64_t size = size_of(rows.dtype);
  const std::int64_t had = rows.shape.last();
  for (std::int64_t row = 0, count = had > 0 ? rows.elements() / had : 0; row < count; ++row) {
    const std::uint8_t* from = static_cast<const std::uint8_t*>(rows.data) + row * had * size;
    std::uint8_t* to =
        std::copy_n(from, smaller(had, length) * size, bytes_in(copy) + row * length * size);
    for (std::int64_t i = had; i < length; ++i) {
      to = std::copy_n(from + (had - 1) * size, size, to);
    }
  }
  return copy;
}

/// Rows of a byte for each code, to rows of `length` packed ones. `spare` fills them up.
inline Result<Tensor> packed_rows(DType element, const Tensor& codes, std::int64_t length,
                                  std::uint8_t spare) {
  const std::int64_t had = codes.info().shape.last();
  QNPU_LET(packed, Tensor::allocate(
                       {DType::uint8, with_last(codes.info().shape, bytes_of(element, length))}));
  std::fill_n(bytes_in(packed), packed.bytes(), std::uint8_t{0});
  for (std::int64_t row = 0, count = had > 0 ? codes.elements() / had : 0; row < count; ++row) {
    for (std::int64_t i = 0; i < length; ++i) {
      write_bits(element, packed.data(), row * length + i,
                 i < had ? bytes_in(codes)[row * had + i] : spare);
    }
  }
  return packed;
}

}  // namespace detail

/// The type and shape of each array that a tensor of this shape has in the format.
inline std::map<std::string, TensorInfo> describe_arrays(const Format& format, const Shape& shape) {
  using namespace detail;
  if (format.gguf != nullptr) {
    return {{"bytes", {DType::uint8, with_last(shape, format.code_bytes(shape.last()))}}};
  }
  const DType element = format.element;
  const Shape blocks = scales_shape(format, shape);
  std::map<std::string, TensorInfo> arrays;
  arrays["codes"] = {size_of(element) == 2 ? DType::uint16 : DType::uint8, shape};
  if (format.has_scales()) {
    arrays["scales"] = {format.has_float_scales() ? DType::float32 : DType::uint8, blocks};
  }
  if (format.has_zero_points()) {
    arrays["zero_points"] = {DType::uint8, blocks};
  }
  if (format.has_tensor_scale()) {
    arrays["tensor_scale"] = {DType::float32, {}};
  }
  if (is_matmul_nbits(format)) {
    Shape packed = with_last(blocks, blocks.last());
    packed.rank() < max_rank ? packed.push_back(1) : void();
    arrays["packed"] = {DType::uint8,
                        with_last(packed, packed.last() * bytes_of(element, format.block))};
    if (format.has_zero_points()) {
      arrays["packed_zero_points"] = {DType::uint8,
                                      with_last(blocks, bytes_of(element, blocks.last()))};
    }
  } else if (format.packs()) {
    const bool has_whole_rows = shape.last() * bits_of(element) % 8 == 0;
    arrays["packed"] = {DType::uint8, has_whole_rows
                                          ? with_last(shape, bytes_of(element, shape.last()))
                                          : Shape{bytes_of(element, shape.elements())}};
  }
  return arrays;
}

/// The format as the `scales` among some arrays imply it, for a library that takes them as given:
/// with their axis and their block. The format's own block is kept where it fits.
inline Result<Format> fit_to_scales(Format format, const Shape& shape, const FormatArrays& arrays) {
  using namespace detail;
  const Tensor* scales = find_array(arrays, "scales");
  if (scales == nullptr || shape.empty() || !(format.takes_scales || is_matmul_nbits(format))) {
    return format;
  }
  format.scaling = format.takes_scales ? Scaling::given : format.scaling;
  const Shape& counts = scales->info().shape;
  QNPU_TRY(check_blocks(format.with_given_scales(format.block), shape));
  if (scales->elements() == 1 || shape.elements() == 0) {
    return format;
  }
  for (int axis = 0; format.takes_scales && counts.rank() == shape.rank() && axis < shape.rank();
       ++axis) {
    format.axis = counts[axis] != shape[axis] ? axis : format.axis;
  }
  const std::int64_t extent = shape[format.axis < 0 ? format.axis + shape.rank() : format.axis];
  const std::int64_t others = shape.elements() / extent;
  const std::int64_t blocks = scales->elements() / others;
  if (blocks < 1 || blocks > extent || blocks * others != scales->elements()) {
    return invalid(format.name, "there are {} scales for {} rows of {} elements",
                   scales->elements(), others, extent);
  }
  if (divide_up(extent, format.block) != blocks) {
    format.block = likeliest_block(extent, blocks, is_matmul_nbits(format));
  }
  return format.block > 0 ? Result<Format>(format)
                          : invalid(format.name, "no block length cuts {} elements into {} blocks",
                                    extent, blocks);
}

namespace detail {

/// A given array as the format stores it. Integers may come in any type, and codes as their values.
inline Result<Tensor> conformed_array(const Format& format, const char* key, const Tensor& given,
                                      const TensorInfo& wanted) {
  const std::string_view role = key;
  const bool is_code = role == "codes" || role == "zero_points";
  const bool repeats = (role == "scales" || role == "zero_points") && given.elements() == 1 &&
                       format.scaling == Scaling::given;
  const DType dtype = given.info().dtype;
  if (given.elements() != wanted.shape.elements() && !repeats) {
    return invalid(format.name, "`{}` has {} elements, and must have {}", key, given.elements(),
                   wanted.shape.elements());
  }
  const Shape& has = given.info().shape;
  if (has.rank() == 2 && has != wanted.shape && wanted.shape == Shape{has[1], has[0]} &&
      smaller(has[0], has[1]) > 1) {
    return invalid(format.name, "`{}` is {}x{}, and must be its transpose", key, has[0], has[1]);
  }
  const bool is_patterns = size_of(dtype) == size_of(wanted.dtype) && !is_float(wanted.dtype);
  const bool holds_values = is_code && dtype == DType::int8 && is_packed(format.element);
  if (!repeats && !holds_values && (dtype == wanted.dtype || is_patterns)) {
    return given.described_as(wanted);
  }
  if (is_float(dtype) != is_float(wanted.dtype) && !is_patterns && dtype != format.element) {
    return invalid(format.name, "`{}` is {}, and must be {}", key, name(dtype), name(wanted.dtype));
  }
  const std::int64_t top = power_of_two(is_code ? bits_of(format.element) : 8) - 1;
  QNPU_LET(copy, Tensor::allocate(wanted));
  for (std::int64_t i = 0, count = copy.elements(); i < count; ++i) {
    const std::int64_t from = repeats ? 0 : i;
    if (is_float(wanted.dtype)) {
      copy.set(i, given.get(from));
      continue;
    }
    const auto code = is_float(dtype)
                          ? static_cast<std::int64_t>(read_bits(dtype, given.data(), from))
                          : read_code(dtype, given.data(), from);
    if (code > top || code < -(top + 1) / 2) {
      return invalid(format.name, "`{}` holds {}, which does not fit its bits", key, code);
    }
    copy.set(i, code & top);
  }
  return copy;
}

/// MatMulNBits' own arrays, where a row may end in a short block. Its quantizer leaves the fields
/// of the byte before in the rest of the last byte, and the middle code after the last zero point.
inline Status pack_matmul_nbits(const Format& format, FormatArrays& arrays, bool has_packed) {
  const Tensor& codes = arrays.at("codes");
  const DType element = format.element;
  const std::int64_t length = codes.info().shape.last();
  const std::int64_t fields = 8 / bits_of(element);
  const std::int64_t padded = round_up(length, format.block);
  if (!has_packed) {
    QNPU_LET(packed, packed_rows(element, codes, padded, 0));
    for (std::int64_t row = 0; length > fields && row < codes.elements() / length; ++row) {
      for (std::int64_t i = length; i % fields != 0; ++i) {
        write_bits(element, packed.data(), row * padded + i,
                   bytes_in(codes)[row * length + i - fields]);
      }
    }
    arrays["packed"] =
        packed.described_as(describe_arrays(format, codes.info().shape).at("packed"));
  }
  if (const Tensor* zero_points = find_array(arrays, "zero_points")) {
    const auto middle = static_cast<std::uint8_t>(1 << (bits_of(element) - 1));
    QNPU_LET(packed,
             packed_rows(element, *zero_points, round_up(padded / format.block, fields), middle));
    arrays["packed_zero_points"] = packed;
  }
  return {};
}

/// Adds `codes` or `zero_points` where only its packed form is there.
inline Status unpack_array(const Format& format, const Shape& shape, const char* from,
                           const char* to, FormatArrays& arrays) {
  const Tensor* packed = find_array(arrays, from);
  if (packed == nullptr || arrays.count(to) != 0) {
    return {};
  }
  QNPU_LET(codes, Tensor::allocate(describe_arrays(format, shape).at(to)));
  const std::int64_t length = codes.info().shape.last();
  const std::int64_t rows = length > 0 ? codes.elements() / length : 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t first =
        row *
        (is_matmul_nbits(format) ? packed->bytes() / rows * 8 / bits_of(format.element) : length);
    for (std::int64_t i = 0; i < length; ++i) {
      bytes_in(codes)[row * length + i] =
          static_cast<std::uint8_t>(read_bits(format.element, packed->data(), first + i));
    }
  }
  arrays[to] = codes;
  return {};
}

inline Status unpack_arrays(const Format& format, const Shape& shape, FormatArrays& arrays) {
  QNPU_TRY(unpack_array(format, shape, "packed", "codes", arrays));
  return unpack_array(format, shape, "packed_zero_points", "zero_points", arrays);
}

/// Those of `given` that the format has, each as `describe_arrays` says.
inline Result<FormatArrays> conformed_arrays(const Format& format, const Shape& shape,
                                             const FormatArrays& given) {
  const auto described = describe_arrays(format, shape);
  FormatArrays arrays;
  for (const char* key : format_array_names) {
    const Tensor* array = find_array(given, key);
    if (array != nullptr && described.count(key) != 0) {
      QNPU_LET(conformed, conformed_array(format, key, *array, described.at(key)));
      arrays[key] = conformed;
    }
  }
  return arrays;
}

}  // namespace detail

/// The shape of the tensor that some arrays hold.
inline Result<Shape> shape_of_arrays(const Format& format, const FormatArrays& arrays) {
  using namespace detail;
  const Tensor* codes = find_array(arrays, format.gguf != nullptr ? "bytes" : "codes");
  const Tensor* packed = find_array(arrays, "packed");
  if (codes != nullptr && format.gguf != nullptr) {
    const std::int64_t bytes = codes->info().shape.last() * size_of(codes->info().dtype);
    if (bytes % format.gguf->bytes != 0) {
      return invalid(format.name, "a row has {} bytes, which is no multiple of the block's {}",
                     bytes, format.gguf->bytes);
    }
    return with_last(codes->info().shape, bytes / format.gguf->bytes * format.block);
  }
  if (codes != nullptr) {
    return codes->info().shape;
  }
  if (packed == nullptr || !(format.packs() || is_matmul_nbits(format))) {
    return invalid(format.name, "there is no array `{}`",
                   format.gguf != nullptr ? "bytes" : "codes");
  }
  const Shape& bytes = packed->info().shape;
  const int kept = larger(bytes.rank() - (is_matmul_nbits(format) && bytes.rank() > 2 ? 2 : 1), 0);
  Shape shape;
  for (int axis = 0; axis < kept; ++axis) {
    shape.push_back(bytes[axis]);
  }
  shape.push_back(bytes.product(kept, bytes.rank()) * 8 / bits_of(format.element));
  return shape;
}

}  // namespace qnpu
