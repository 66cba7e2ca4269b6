// A kernel's output as integers, with what its faults in storing them have hidden.
#pragma once

#include <cstdint>

#include "qnpu/check/compare.hpp"
#include "qnpu/check/estimate/fault.hpp"
#include "qnpu/check/simulate.hpp"

namespace qnpu::detail::estimate {

using Codes = List<std::int32_t>;

/// A float as an integer with the same order. Both zeros are 0, and all NaNs are one.
inline std::int32_t ordered(double value) {
  if (is_nan(value)) {
    return highest<std::int32_t>;
  }
  const auto bits = bit_cast<std::int32_t>(to_float(value));
  return bits < 0 ? -(bits & highest<std::int32_t>) : bits;
}

/// What a signed register of that many bits makes of a value.
inline Index narrowed(Index value, int bits, bool wraps) {
  const Index limit = power_of_two(bits - 1);
  return wraps ? wrapped_index(value % (2 * limit) + limit, 2 * limit) - limit
               : clamped(value, -limit, limit - 1);
}

/// The code of that type with the low bits of `value`.
inline std::int32_t in_type(Index value, DType dtype) {
  return static_cast<std::int32_t>(low_bits(value, dtype));
}

inline std::int32_t code_at(DType dtype, const void* data, Index position) {
  return is_float(dtype) ? ordered(read_value(dtype, data, position))
                         : saturate<std::int32_t>(read_code(dtype, data, position));
}

inline Bounds all_codes(DType dtype) {
  return is_float(dtype) ? Bounds{} : bounds_of(dtype);
}

inline Codes codes_of(const Tensor& tensor) {
  const DType dtype = tensor.info().dtype;
  if (dtype == DType::int8) {
    const auto* first = static_cast<const std::int8_t*>(tensor.data());
    return Codes(first, first + tensor.elements());
  }
  Codes codes = Codes::filled(tensor.elements());
  for (Index i = 0; i < codes.count(); ++i) {
    codes[i] = code_at(dtype, tensor.data(), i);
  }
  return codes;
}

/// The extremes of no codes, from which `including` starts.
inline constexpr Bounds no_extremes = {highest<std::int32_t>, lowest<std::int32_t>};

constexpr Bounds including(Bounds extremes, std::int32_t code) {
  return {smaller(extremes.low, code), larger(extremes.high, code)};
}

/// One element as the kernel's arithmetic gave it, as far as that can be known.
struct Reading {
  std::int32_t code = 0;
  /// The bits that faults in storing it have hidden.
  std::uint32_t hidden = 0;

  static constexpr std::uint32_t all = ~0U;

  bool is_lost() const { return hidden == all; }
  /// How far a stuck low bit may have moved it.
  Index uncertainty() const { return hidden <= 16 ? hidden : 0; }
  std::int32_t with_hidden_flipped() const {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(code) ^ hidden);
  }
  /// Whether no clamp at these extremes can have given it.
  bool lies_inside(Bounds extremes) const {
    return code - uncertainty() > extremes.low && code + uncertainty() < extremes.high;
  }
  bool agrees(std::int32_t other) const {
    return (static_cast<std::uint32_t>(code ^ other) & ~hidden) == 0;
  }
};

/// A kernel's output, with some faults in storing it undone.
struct Observed {
  List<Reading> elements;
  Faults faults = {};

  static Observed of(const Codes& codes) {
    Observed observed{List<Reading>::filled(codes.count())};
    for (Index i = 0; i < codes.count(); ++i) {
      observed.elements[i].code = codes[i];
    }
    return observed;
  }

  List<Index> differing(const Codes& expected) const {
    List<Index> positions;
    for (Index i = 0; i < expected.count(); ++i) {
      if (!elements[i].agrees(expected[i])) {
        positions.push_back(i);
      }
    }
    return positions;
  }
};

/// What the estimators of the store look at.
struct Stored {
  const TensorInfo& info;
  const Codes& expected;
  const Observed& observed;
  const List<Index>& differing;

  Index count() const { return expected.count(); }
  const Reading& operator[](Index position) const { return observed.elements[position]; }
};

}  // namespace qnpu::detail::estimate
