// Small integer helpers that are constexpr, overflow-aware and safe from `min` and `max` macros.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "qnpu/core/compiler.hpp"

namespace qnpu::detail {

template <class T>
inline constexpr T lowest = std::numeric_limits<T>::lowest();
template <class T>
inline constexpr T highest = (std::numeric_limits<T>::max)();

template <int Size>
using UnsignedOfSize = std::conditional_t<
    Size == 1, std::uint8_t,
    std::conditional_t<Size == 2, std::uint16_t,
                       std::conditional_t<Size == 4, std::uint32_t, std::uint64_t>>>;

template <class T>
constexpr T smaller(T left, T right) {
  return right < left ? right : left;
}

template <class T>
constexpr T larger(T left, T right) {
  return left < right ? right : left;
}

template <class T>
constexpr T clamped(T value, T low, T high) {
  return smaller(larger(value, low), high);
}

template <class T>
constexpr T saturate(std::int64_t value) {
  return static_cast<T>(clamped<std::int64_t>(value, lowest<T>, highest<T>));
}

/// Whether the integer type `T` can hold `value`.
template <class T, class Source>
constexpr bool fits(Source value) {
  if constexpr (std::numeric_limits<Source>::is_signed) {
    if (value < 0) {
      return static_cast<std::int64_t>(value) >= static_cast<std::int64_t>(lowest<T>);
    }
  }
  return static_cast<std::uint64_t>(value) <= static_cast<std::uint64_t>(highest<T>);
}

constexpr std::uint64_t magnitude(std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value);
  return value < 0 ? 0 - bits : bits;
}

constexpr std::int64_t power_of_two(int exponent) {
  return std::int64_t{1} << exponent;
}

constexpr int bit_length(std::uint64_t value) {
  return value == 0 ? 0 : 64 - leading_zeros(value);
}

/// For a dividend of at least 0 and a positive divisor.
QNPU_CALL_FOR_SIZE constexpr std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return dividend / divisor + (dividend % divisor != 0 ? 1 : 0);
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

QNPU_CALL_FOR_SIZE constexpr std::int64_t saturating_add(std::int64_t left, std::int64_t right) {
  std::int64_t sum = 0;
  if (add_overflows(left, right, sum)) {
    return left < 0 ? lowest<std::int64_t> : highest<std::int64_t>;
  }
  return sum;
}

QNPU_CALL_FOR_SIZE constexpr std::int64_t saturating_multiply(std::int64_t left,
                                                              std::int64_t right) {
  std::int64_t product = 0;
  if (multiply_overflows(left, right, product)) {
    return (left ^ right) >> 63 ^ highest<std::int64_t>;
  }
  return product;
}

}  // namespace qnpu::detail
