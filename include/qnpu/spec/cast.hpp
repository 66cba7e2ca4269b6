// cast and bitcast: the stored values, or their bytes, as another type, whatever their scales.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/memory.hpp"
#include "qnpu/spec/mover.hpp"
#include "qnpu/spec/values.hpp"

namespace qnpu {

struct CastParams {
  static constexpr std::size_t scratch_bytes() { return 0; }
  static void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) {
    const Elements from = in[0];
    const DType dtype = out[0].dtype;
    const Interval range = part.of(out[0].elements(), memory_alignment);
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      if (dtype == DType::boolean) {
        write_code(dtype, out[0].data, i, detail::is_zero(from.value(i)) ? 0 : 1);
      } else if (is_float(dtype)) {
        write_value(dtype, out[0].data, i, value_for(dtype, from, i));
      } else {
        write_code(dtype, out[0].data, i,
                   is_float(from.info().dtype) ? truncated(from.value(i), dtype) : from[i]);
      }
    }
  }
  static constexpr Exact real = {};

 private:
  /// By way of a double, an integer of 64 bits would be rounded twice.
  static double value_for(DType dtype, const Elements& from, std::int64_t position) {
    using namespace detail;
    if (dtype != DType::float32 || !is_integer(from.info().dtype)) {
      return from.value(position);
    }
    const std::int64_t code = from[position];
    return widen(is_signed(from.info().dtype) ? to_float(code)
                                              : to_float(static_cast<std::uint64_t>(code)));
  }

  static std::int64_t truncated(double value, DType dtype) {
    if (detail::is_nan(value)) {
      return 0;
    }
    // `highest_code` stops at the largest int64, and a code is written as its bits.
    if (dtype == DType::uint64 && value >= 0x1p63) {
      return value >= 0x1p64 ? -1 : static_cast<std::int64_t>(static_cast<std::uint64_t>(value));
    }
    if (value >= static_cast<double>(highest_code(dtype))) {
      return highest_code(dtype);
    }
    return value <= static_cast<double>(lowest_code(dtype)) ? lowest_code(dtype)
                                                            : static_cast<std::int64_t>(value);
  }
};

/// An integer keeps its low bits. A float is cut toward zero and saturates, and NaN gives 0.
struct Cast {
  static constexpr const char* name() { return "cast"; }
  static constexpr Signature signature = {ports::any_input, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }
  static constexpr Result<CastParams> derive(const TensorInfo& input, const TensorInfo& output,
                                             const Engine& /*engine*/) {
    QNPU_TRY(check_elementwise(name(), input, output));
    return CastParams{};
  }
};

struct BitcastParams {
  static constexpr std::size_t scratch_bytes() { return 0; }
  static void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) {
    const Interval bytes = part.of(bytes_of(out[0]), memory_alignment);
    if (bytes.size() > 0) {
      std::memcpy(static_cast<char*>(out[0].data) + bytes.begin,
                  static_cast<const char*>(in[0].data()) + bytes.begin,
                  static_cast<std::size_t>(bytes.size()));
    }
  }
  static constexpr Exact real = {};
};

/// Smaller elements add a last axis, and larger ones use up the input's.
struct Bitcast {
  /// Of an element of the output.
  std::int64_t bits = 8;

  static constexpr const char* name() { return "bitcast"; }
  static constexpr Signature signature = Cast::signature;
  template <class List>
  void attributes(List& list) {
    list.required("bits", bits);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(shape, same_shape(name(), input));
    const std::int64_t own = bits_of(input.dtype);
    const bool splits = own > bits;
    if (own % 8 != 0 || bits < 8 || bits % 8 != 0 ||
        (splits ? shape.rank() == max_rank : bits != own && bits / own != shape.last())) {
      return invalid(name(), "{} of rank {} and last extent {} cannot become elements of {} bits",
                     qnpu::name(input.dtype), shape.rank(), shape.last(), bits);
    }
    Shape result;
    detail::append_extents(result, shape, 0, shape.rank() - (own < bits ? 1 : 0));
    if (splits) {
      result.push_back(own / bits);
    }
    return result;
  }

  Result<BitcastParams> derive(const TensorInfo& input, const TensorInfo& output,
                               const Engine& /*engine*/) const {
    if (bits_of(output.dtype) != bits || output.dtype == DType::boolean) {
      return invalid(name(), "the output is {}, and must be a number of {} bits",
                     qnpu::name(output.dtype), bits);
    }
    QNPU_TRY(detail::check_moved(name(), output_shape(input), {}, output));
    return BitcastParams{};
  }
};

}  // namespace qnpu
