// quantize and dequantize for the number formats, into buffers of the caller's.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/core/validate.hpp"
#include "qnpu/engines/options.hpp"
#include "qnpu/formats/libraries.hpp"
#include "qnpu/kernels/formats/plan.hpp"

namespace qnpu {

/// An array or container as its bytes, or none.
template <class Byte>
struct ByteRange {
  using Void = std::conditional_t<std::is_const_v<Byte>, const void, void>;

  Byte* data = nullptr;
  std::int64_t size = 0;

  constexpr ByteRange() = default;
  ByteRange(Void* first, std::int64_t bytes) : data(static_cast<Byte*>(first)), size(bytes) {}
  template <class Range, class = decltype(std::data(std::declval<Range&>()))>
  ByteRange(Range& range)
      : ByteRange(std::data(range),
                  static_cast<std::int64_t>(std::size(range) * sizeof(*std::data(range)))) {}
};

/// A tensor in a format. `Format` says which arrays it has, and how many bytes each takes.
template <class Byte>
struct BasicFormatBuffers {
  /// A byte for each code, or two for a type of 16 bits, or GGUF's blocks.
  ByteRange<Byte> codes = {};
  /// Row after row: float32, or the bytes of e8m0 or e4m3fn.
  ByteRange<Byte> scales = {};
  /// A byte each, as the bits of a code.
  ByteRange<Byte> zero_points = {};
  /// For codes of under 8 bits, beside `codes` or in their place: the whole tensor with no gaps,
  /// the first code in the lowest bits.
  ByteRange<Byte> packed = {};
  /// NVFP4's. `quantize` chooses it if it is 0.
  float tensor_scale = 0;

  operator BasicFormatBuffers<const std::uint8_t>() const {
    return {{codes.data, codes.size},
            {scales.data, scales.size},
            {zero_points.data, zero_points.size},
            {packed.data, packed.size},
            tensor_scale};
  }
};

using FormatBuffers = BasicFormatBuffers<std::uint8_t>;
using ConstFormatBuffers = BasicFormatBuffers<const std::uint8_t>;

/// The shape of a format's scales and zero points.
constexpr Shape scales_shape(const Format& format, Shape shape) {
  if (shape.empty()) {
    return shape;
  }
  const int axis = format.axis < 0 ? format.axis + shape.rank() : format.axis;
  shape[axis] = detail::divide_up(shape[axis], format.block);
  return shape;
}

/// Whether a tensor of this shape can be cut into the format's blocks.
constexpr Status check_blocks(const Format& format, const Shape& shape) {
  const std::int64_t block = format.block;
  const int rank = detail::larger(shape.rank(), 1);
  if (block < 1 || (format.gguf != nullptr && block != format.gguf->elements)) {
    return invalid(format.name, "a block cannot have {} elements", block);
  }
  if (format.axis < -rank || format.axis >= rank) {
    return invalid(format.name, "the axis {} is outside the rank {}", format.axis, shape.rank());
  }
  if (format.scaling <= Scaling::given) {
    return {};
  }
  if (format.axis != -1 && format.axis != rank - 1) {
    return unsupported(format.name, "its blocks lie along the last axis, and not along axis {}",
                       format.axis);
  }
  if (block < 8 || block > simd::FormatJob::most_tile || (block & (block - 1)) != 0) {
    return invalid(format.name, "a block of {} elements must be a power of two from 8 to {}", block,
                   simd::FormatJob::most_tile);
  }
  if ((shape.last() & (block - 1)) != 0) {
    return invalid(format.name,
                   "the last axis has {} elements, which is no multiple of the block of {}",
                   shape.last(), block);
  }
  return {};
}

namespace detail {

constexpr ScaleGrid grid_of(const Format& format, const Shape& shape) {
  if (format.scaling != Scaling::given || shape.empty()) {
    return {};
  }
  const int axis = format.axis < 0 ? format.axis + shape.rank() : format.axis;
  return ScaleGrid::of_blocks(shape[axis], shape.product(axis + 1, shape.rank()), format.block);
}

constexpr Status check_real_type(const Format& format, DType real) {
  if (!contains(type_set<DType::float32, DType::float16, DType::bfloat16>, real)) {
    return unsupported(format.name,
                       "the real numbers are {}, and must be float32, float16 or bfloat16",
                       name(real));
  }
  return {};
}

/// Returns the count of elements.
template <class View, class Byte>
Result<std::int64_t> check_format_call(const Format& format, const View& reals,
                                       const BasicFormatBuffers<Byte>& buffers) {
  const char* subject = format.name;
  QNPU_TRY(check_real_type(format, reals.dtype));
  std::int64_t count = plain_elements(reals, reals.shape);
  if (count == 0) {
    QNPU_TRY(check_shape(subject, "the real tensor", reals.shape));
    QNPU_TRY(check_dense_view(subject, "the real tensor", reals, reals.shape));
    count = reals.elements();
  }
  QNPU_TRY(check_blocks(format, reals.shape));
  const bool is_packed_too = buffers.packed.data != nullptr;
  if (is_packed_too && (format.gguf != nullptr || !is_packed(format.element))) {
    return invalid(subject, "its codes are not packed");
  }
  const std::int64_t blocks =
      format.has_scales() ? scales_shape(format, reals.shape).elements() : 0;
  const int scale_size = format.has_float_scales() ? 4 : 1;
  struct Checked {
    const char* role;
    Byte* data;
    std::int64_t bytes;
  };
  Checked earlier[4];
  int checked = 0;
  const auto check = [&](const char* role, const ByteRange<Byte>& range, std::int64_t bytes,
                         int alignment) QNPU_INLINE_LAMBDA -> Status {
    if (range.size < bytes || range.data == nullptr) {
      return {Code::buffer_too_small,
              subject,
              "the {} need {} bytes, and have {}",
              role,
              bytes,
              range.data != nullptr ? range.size : 0};
    }
    if ((reinterpret_cast<std::uintptr_t>(range.data) & static_cast<unsigned>(alignment - 1)) !=
        0) {
      return invalid(subject, "the {} are not aligned for their type", role);
    }
    if (!are_apart(range.data, bytes, static_cast<const char*>(reals.data),
                   count * size_of(reals.dtype))) {
      return invalid(subject, "the {} overlap the real tensor", role);
    }
    // Arrays that are only read may share their bytes.
    for (int i = 0; !std::is_const_v<Byte> && i < checked; ++i) {
      if (!are_apart(range.data, bytes, earlier[i].data, earlier[i].bytes)) {
        return invalid(subject, "the {} overlap the {}", role, earlier[i].role);
      }
    }
    earlier[checked++] = {role, range.data, bytes};
    return {};
  };
  if (count > 0 && (!is_packed_too || buffers.codes.data != nullptr)) {
    QNPU_TRY(check("codes", buffers.codes, format.code_bytes(count),
                   size_of(format.element) == 2 ? 2 : 1));
  }
  if (blocks > 0) {
    QNPU_TRY(check("scales", buffers.scales, blocks * scale_size, scale_size));
  }
  if (blocks > 0 && format.has_zero_points()) {
    QNPU_TRY(check("zero points", buffers.zero_points, blocks, 1));
  }
  if (count > 0 && is_packed_too) {
    QNPU_TRY(check("packed codes", buffers.packed, bytes_of(format.element, count), 1));
  }
  return count;
}

QNPU_COLD inline Status refuse_non_finite(const Format& format, const AnyConstView& reals) {
  const std::int64_t count = reals.elements();
  std::int64_t position = 0;
  while (position + 1 < count &&
         takes_element(format, to_float(read_value(reals.dtype, reals.data, position)))) {
    ++position;
  }
  return invalid(format.name, "element {} is {}, for which {} has no scale", position,
                 read_value(reals.dtype, reals.data, position), format.engine);
}

constexpr Status check_tensor_scale(const Format& format, float scale) {
  const std::uint32_t bits = bit_cast<std::uint32_t>(opaque(scale));
  if (format.has_tensor_scale() && (bits == 0 || bits >= float_infinity)) {
    return invalid(format.name, "the tensor scale is {}, and must be positive and finite", scale);
  }
  return {};
}

/// Roughly the bytes that a copy moves in the time of so many elements.
constexpr std::int64_t format_cost(const Format& format, std::int64_t count, bool encodes) {
  return saturating_multiply(
      count, encodes && format.gguf != nullptr && format.gguf->is_searched() ? 64 : 4);
}

/// Such a call needs no runner, which takes as long to set up as a thousand halves to convert.
constexpr bool is_plain_cast(const Format& format, DType real, int parts) {
  return is_cast_to_halves(format) && real == DType::float32 && parts == 1;
}

}  // namespace detail

inline namespace QNPU_BUILD {

/// float32, float16 or bfloat16 to a format. Given scales and zero points are read from `out`. The
/// format holds its engine, so that of the options is not read. It allocates nothing.
template <class Deferred = void>
Status quantize(const Format& format, const AnyConstView& reals, FormatBuffers& out,
                const Options& options = {}) {
  using namespace detail;
  QNPU_LET(count, check_format_call(format, reals, out));
  QNPU_LET(isa, resolve_isa(format.name, options.isa));
  const int parts = parts_for(options.executor, format_cost(format, count, true));
  if (is_plain_cast(format, reals.dtype, parts)) {
    narrow_to_halves<Deferred>(isa, format.element, static_cast<const float*>(reals.data), count,
                               out.codes.data, format.rules.nan);
    return {};
  }
  const FormatRunner<Deferred> runner(format, reals.dtype, isa, grid_of(format, reals.shape));
  if (format.has_tensor_scale() && size_bits(out.tensor_scale) == 0) {
    std::atomic<std::uint32_t> largest = 0;
    for_each_part(options.executor, parts, [&](Part part) {
      const std::uint32_t own = runner.largest_size(reals.data, part.of(count, runner.chunk));
      for (std::uint32_t seen = 0; seen < own && !largest.compare_exchange_weak(seen, own);) {
      }
    });
    if (largest >= float_infinity) {
      return refuse_non_finite(format, reals);
    }
    const KeepSubnormals guard;
    out.tensor_scale = tensor_scale_of(format.rules.tensor_scale, bit_cast<float>(largest.load()));
  }
  QNPU_TRY(check_tensor_scale(format, out.tensor_scale));
  const BlocksOut blocks{out.codes.data, out.scales.data, out.zero_points.data,
                         format.has_tensor_scale() ? out.tensor_scale : 1};
  std::atomic<bool> is_refused = false;
  for_each_part(options.executor, parts, [&](Part part) {
    if (!runner.encode(reals.data, blocks, out.packed.data, part.of(count, runner.chunk))) {
      is_refused = true;
    }
  });
  return is_refused ? refuse_non_finite(format, reals) : Status{};
}

/// The inverse. A result in float16 or bfloat16 is the float32 one, rounded.
template <class Deferred = void>
Status dequantize(const Format& format, const ConstFormatBuffers& in, const AnyView& reals,
                  const Options& options = {}) {
  using namespace detail;
  QNPU_LET(count, check_format_call(format, reals, in));
  QNPU_TRY(check_tensor_scale(format, in.tensor_scale));
  QNPU_LET(isa, resolve_isa(format.name, options.isa));
  const int parts = parts_for(options.executor, format_cost(format, count, false));
  if (is_plain_cast(format, reals.dtype, parts)) {
    widen_halves<Deferred>(isa, format.element, in.codes.data, count,
                           static_cast<float*>(reals.data));
    return {};
  }
  const FormatRunner<Deferred> runner(format, reals.dtype, isa, grid_of(format, reals.shape));
  const BlocksIn blocks{in.codes.data, in.scales.data, in.zero_points.data,
                        format.has_tensor_scale() ? in.tensor_scale : 1};
  for_each_part(options.executor, parts, [&](Part part) {
    runner.decode(blocks, in.packed.data, reals.data, part.of(count, runner.chunk));
  });
  return {};
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
