// Element types: their names, sizes, ranges and C++ types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "qnpu/core/integer.hpp"
#include "qnpu/core/names.hpp"

namespace qnpu {

/// qnpu computes on the first six. The rest are there to describe a backend's tensors.
enum class DType : std::uint8_t {
  int8,
  uint8,
  int16,
  int32,
  int64,
  float32,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float64,
  boolean,
};

namespace detail {

inline constexpr const char* dtype_names[] = {"int8",     "uint8",   "int16",  "int32",  "int64",
                                              "float32",  "uint16",  "uint32", "uint64", "float16",
                                              "bfloat16", "float64", "bool"};
inline constexpr std::uint8_t dtype_sizes[] = {1, 1, 2, 4, 8, 4, 2, 4, 8, 2, 2, 8, 1};

/// As NumPy spells them: bool, float, signed integer or unsigned.
constexpr char kind_of(DType dtype) {
  return "iuiiifuuufffb"[static_cast<std::size_t>(dtype)];
}

/// By `DType`; void where C++17 has no such type.
using DTypeTypes =
    std::tuple<std::int8_t, std::uint8_t, std::int16_t, std::int32_t, std::int64_t, float,
               std::uint16_t, std::uint32_t, std::uint64_t, void, void, double, bool>;

// By size and sign, since which of int and long is int32_t depends on the platform.
template <class T>
constexpr DType deduce_dtype() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "not an element type");
  static_assert(!std::is_same_v<T, char>, "char has no fixed sign: use int8_t or uint8_t");
  constexpr bool is_signed = std::is_signed_v<T>;
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else if constexpr (sizeof(T) == 1) {
    return is_signed ? DType::int8 : DType::uint8;
  } else if constexpr (sizeof(T) == 2) {
    return is_signed ? DType::int16 : DType::uint16;
  } else if constexpr (sizeof(T) == 4) {
    return is_signed ? DType::int32 : DType::uint32;
  } else {
    return is_signed ? DType::int64 : DType::uint64;
  }
}

}  // namespace detail

template <class T>
inline constexpr DType dtype_of = detail::deduce_dtype<std::remove_cv_t<T>>();

template <DType Type>
using TypeOf = std::tuple_element_t<static_cast<std::size_t>(Type), detail::DTypeTypes>;

constexpr const char* name(DType dtype) {
  return detail::name_at(detail::dtype_names, dtype);
}

template <class Enum = DType>
constexpr std::optional<Enum> parse_dtype(std::string_view text) {
  return detail::find_name<Enum>(detail::dtype_names, text);
}

/// Bytes an element.
constexpr int size_of(DType dtype) {
  return detail::dtype_sizes[static_cast<std::size_t>(dtype)];
}

constexpr bool is_float(DType dtype) {
  return detail::kind_of(dtype) == 'f';
}

constexpr bool is_integer(DType dtype) {
  return detail::kind_of(dtype) == 'i' || detail::kind_of(dtype) == 'u';
}

constexpr bool is_signed(DType dtype) {
  return detail::kind_of(dtype) == 'i' || is_float(dtype);
}

constexpr bool is_8_bit(DType dtype) {
  return dtype == DType::int8 || dtype == DType::uint8;
}

/// The types that a quantized operator reads and writes: int8, uint8 and int16.
constexpr bool is_activation_type(DType dtype) {
  return is_8_bit(dtype) || dtype == DType::int16;
}

/// The largest value of an integer type. For uint64 it stops at the largest int64.
constexpr std::int64_t highest_code(DType dtype) {
  const int bits = 8 * size_of(dtype) - static_cast<int>(is_signed(dtype));
  return detail::highest<std::int64_t> >> detail::larger(63 - bits, 0);
}

constexpr std::int64_t lowest_code(DType dtype) {
  return ~highest_code(dtype) * static_cast<int>(is_signed(dtype));
}

}  // namespace qnpu
