// The arrays that a kernel with some faults of format_faults.hpp stores and reads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "qnpu/check/format_faults.hpp"

namespace qnpu::detail {

/// Moves `count` codes of `bits` bits, which lie at `bytes` as `stored`. A writer that
/// pairs codes j and j + 16 where neighbours belong `splits`; `!splits` is the inverse.
inline void misorder(FieldOrder order, bool splits, int bits, DType stored, std::uint8_t* bytes,
                     std::int64_t count) {
  const std::int64_t span = order == FieldOrder::reversed ? 8 / bits : 32;
  for (std::int64_t first = 0; order != FieldOrder::right && first + span <= count; first += span) {
    std::uint64_t fields[32];
    for (std::int64_t i = 0; i < span; ++i) {
      fields[i] = read_bits(stored, bytes, first + i);
    }
    for (std::int64_t i = 0; i < span; ++i) {
      const std::int64_t paired = splits ? i / 2 + i % 2 * 16 : i % 16 * 2 + i / 16;
      write_bits(stored, bytes, first + i,
                 fields[order == FieldOrder::reversed ? span - 1 - i : paired]);
    }
  }
}

/// Replaces an array of codes, if it is there, by a copy in the wrong order. A reader's mistake is
/// the inverse of a writer's.
inline Status misorder(const Format& format, FieldOrder order, bool reads, const char* key,
                       FormatArrays& arrays) {
  const Tensor* array = find_array(arrays, key);
  if (array == nullptr || order == FieldOrder::right) {
    return {};
  }
  QNPU_LET(copy, array->clone());
  if (const GgufType* type = format.gguf) {
    const int bits = type->low.bits;
    for (std::int64_t first = 0; first < copy.bytes(); first += type->bytes) {
      misorder(order, reads, bits, bits == 4 ? DType::uint4 : DType::uint2,
               bytes_in(copy) + first + type->low.offset, type->elements);
    }
  } else {
    const DType stored = key == std::string_view("codes") ? DType::uint8 : format.element;
    misorder(order, !reads, bits_of(format.element), stored, bytes_in(copy),
             copy.bytes() * 8 / bits_of(stored));
  }
  arrays[key] = copy;
  return {};
}

/// Its first bytes under another shape, with zeros after them.
inline Result<Tensor> resized_bytes(const Tensor& array, const Shape& shape) {
  QNPU_LET(copy, filled_bytes(shape, 0));
  std::copy_n(bytes_in(array), smaller(array.bytes(), copy.bytes()), bytes_in(copy));
  return copy;
}

inline Swizzle128x4 swizzle_of(const Tensor& scales) {
  const Shape& shape = scales.info().shape;
  return {shape.product(0, larger(shape.rank() - 1, 0)), shape.last()};
}

/// The array `swizzled` of a kernel with this fault. Any padding that is free comes from `actual`.
inline Result<Tensor> swizzled_with(SwizzleFault fault, const Tensor& scales,
                                    const Tensor& actual) {
  QNPU_LET(right, swizzle_scales(scales));
  const Swizzle128x4 order = swizzle_of(scales);
  if (fault != SwizzleFault::missing &&
      (fault != SwizzleFault::stale_padding || actual.bytes() != order.bytes())) {
    return right;
  }
  QNPU_LET(made, resized_bytes(actual,
                               {fault == SwizzleFault::missing ? actual.bytes() : order.bytes()}));
  // Rows that were padded and not swizzled are told from plain ones by where the second starts.
  const bool is_plain =
      made.bytes() < order.bytes() ||
      (made.bytes() >= scales.bytes() &&
       std::equal(bytes_in(scales), bytes_in(scales) + scales.bytes(), bytes_in(made)));
  const std::int64_t pitch = is_plain ? order.columns : round_up(order.columns, 4);
  for (std::int64_t i = 0; i < scales.bytes() && scales.bytes() <= made.bytes(); ++i) {
    const std::int64_t row = i / order.columns;
    const std::int64_t column = i % order.columns;
    bytes_in(
        made)[fault == SwizzleFault::missing ? row * pitch + column : order.position(row, column)] =
        bytes_in(scales)[i];
  }
  return scales.bytes() <= made.bytes() ? made : right;
}

/// Replaces the scales by the same shape with the elements of their transpose, or undoes that.
inline Status transpose_scales(bool undoes, FormatArrays& arrays) {
  const Tensor* scales = find_array(arrays, "scales");
  if (scales == nullptr || scales->elements() == 0) {
    return {};
  }
  QNPU_LET(moved, scales->clone());
  const std::int64_t count = moved.elements();
  const std::int64_t blocks = moved.info().shape.last();
  const std::int64_t columns = undoes ? count / blocks : blocks;
  for (std::int64_t i = 0; i < count; ++i) {
    write_bits(moved.info().dtype, moved.data(), i % columns * (count / columns) + i / columns,
               read_bits(moved.info().dtype, scales->data(), i));
  }
  arrays["scales"] = moved;
  return {};
}

inline Result<Tensor> float_scalar(float value) {
  return Tensor::copy_of({&value, {DType::float32, {}}});
}

/// Changes what a reader with these faults takes the arrays for.
inline Status misread(const FormatKernel& kernel, FormatArrays& arrays) {
  const Format& format = kernel.reader;
  QNPU_TRY(misorder(format, kernel.read_order, true, format.gguf != nullptr ? "bytes" : "codes",
                    arrays));
  if (const Tensor* scale = find_array(arrays, "tensor_scale");
      scale != nullptr && kernel.reads_with_inverse) {
    QNPU_LET(inverse, float_scalar(over(1.0F, to_float(scale->get(0)))));
    arrays["tensor_scale"] = inverse;
  }
  if (const Tensor* scales = find_array(arrays, "scales");
      scales != nullptr && kernel.read_swizzle != SwizzleFault::none) {
    QNPU_LET(swizzled, swizzle_scales(*scales));
    QNPU_LET(taken, resized_bytes(swizzled, scales->info().shape));
    if (kernel.read_swizzle == SwizzleFault::extra) {
      QNPU_LET(plain, resized_bytes(*scales, swizzled.info().shape));
      swizzle_of(taken).undo(bytes_in(plain), bytes_in(taken));
    }
    arrays["scales"] = taken;
  }
  QNPU_TRY(kernel.reads_scales_transposed ? transpose_scales(true, arrays) : Status{});
  if (const Tensor* zero_points = find_array(arrays, "zero_points");
      zero_points != nullptr && kernel.ignores_zero_point_padding) {
    QNPU_LET(taken, zero_points->clone());
    if (arrays.count("packed_zero_points") == 0) {
      QNPU_TRY(pack_matmul_nbits(format, arrays, true));
    }
    for (std::int64_t i = 0; i < taken.elements(); ++i) {
      taken.set(i, read_bits(format.element, arrays["packed_zero_points"].data(), i));
    }
    arrays["zero_points"] = taken;
  }
  return {};
}

/// Changes right arrays into those that a writer with these faults stores.
inline Status misstore(const FormatKernel& kernel, const FormatArrays& actual,
                       FormatArrays& arrays) {
  const Format& format = kernel.writer;
  if (const Tensor* zero_points = find_array(arrays, "zero_points");
      zero_points != nullptr && kernel.stored_zero_point_offset != 0) {
    QNPU_LET(moved, zero_points->clone());
    const Tensor* seen = find_array(actual, "zero_points");
    for (std::int64_t i = 0; i < moved.elements(); ++i) {
      const int wanted = bytes_in(moved)[i] + kernel.stored_zero_point_offset;
      // What leaves the range may have been clamped, or may have wrapped.
      const bool stays = wanted >> bits_of(format.element) != 0 && seen != nullptr &&
                         bytes_in(*seen)[i] == bytes_in(moved)[i];
      moved.set(i, stays ? bytes_in(moved)[i] : wanted & ((1 << bits_of(format.element)) - 1));
    }
    arrays["zero_points"] = moved;
    QNPU_TRY(is_matmul_nbits(format) ? pack_matmul_nbits(format, arrays, true) : Status{});
  }
  QNPU_TRY(misorder(format, kernel.packed_order, false, format.gguf != nullptr ? "bytes" : "packed",
                    arrays));
  QNPU_TRY(misorder(format, kernel.zero_point_order, false, "packed_zero_points", arrays));
  QNPU_TRY(misorder(format, kernel.code_order, false, "codes", arrays));
  if (const Tensor* stored = find_array(actual, "tensor_scale");
      stored != nullptr && kernel.stores_inverse && arrays.count("tensor_scale") != 0) {
    // A reciprocal can be reached in several ways, which differ in their last bits.
    if (const double product = stored->get(0) * arrays["tensor_scale"].get(0);
        product > 1 - 1e-6 && product < 1 + 1e-6) {
      arrays["tensor_scale"] = *stored;
    }
  }
  const Tensor* scales = find_array(arrays, "scales");
  if (const Tensor* seen = find_array(actual, "swizzled"); seen != nullptr && scales != nullptr) {
    QNPU_LET(swizzled, swizzled_with(kernel.swizzle, *scales, *seen));
    arrays["swizzled"] = swizzled;
  }
  if (const Tensor* seen = find_array(actual, "scales");
      seen != nullptr && scales != nullptr && kernel.swizzle == SwizzleFault::extra) {
    QNPU_LET(swizzled, swizzle_scales(*scales));
    QNPU_LET(stored, resized_bytes(swizzled, seen->info().shape));
    arrays["scales"] = stored;
  }
  return kernel.transposes_scales ? transpose_scales(false, arrays) : Status{};
}

}  // namespace qnpu::detail
