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
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  int4,
  uint4,
  int2,
  uint2,
  float6_e2m3fn,
  float6_e3m2fn,
  float4_e2m1fn,
};

enum class TypeKind : std::uint8_t { signed_integer, unsigned_integer, real, boolean };

/// The codes of a float type that are not finite numbers.
enum class Specials : std::uint8_t {
  ieee,           ///< the highest exponent holds infinity and NaN
  nan,            ///< only the highest code of each sign, which is NaN
  unsigned_zero,  ///< NaN takes the place of -0, and the bias is one more
  none,
  powers,  ///< powers of two with no sign and no zero; the highest code is NaN
};

/// All that is known of a type. Its range, and its codec in formats/element.hpp, follow from this.
struct TypeRow {
  const char* name;
  /// Elements of under 8 bits are packed with no gaps, the first in the lowest bits.
  std::uint8_t bits;
  TypeKind kind;
  std::uint8_t exponent_bits = 0;
  Specials specials = Specials::ieee;
};

/// In the order of `DType`.
inline constexpr TypeRow type_rows[] = {
    {"int8", 8, TypeKind::signed_integer},
    {"uint8", 8, TypeKind::unsigned_integer},
    {"int16", 16, TypeKind::signed_integer},
    {"int32", 32, TypeKind::signed_integer},
    {"int64", 64, TypeKind::signed_integer},
    {"float32", 32, TypeKind::real, 8},
    {"uint16", 16, TypeKind::unsigned_integer},
    {"uint32", 32, TypeKind::unsigned_integer},
    {"uint64", 64, TypeKind::unsigned_integer},
    {"float16", 16, TypeKind::real, 5},
    {"bfloat16", 16, TypeKind::real, 8},
    {"float64", 64, TypeKind::real, 11},
    {"bool", 8, TypeKind::boolean},
    {"float8_e4m3fn", 8, TypeKind::real, 4, Specials::nan},
    {"float8_e4m3fnuz", 8, TypeKind::real, 4, Specials::unsigned_zero},
    {"float8_e5m2", 8, TypeKind::real, 5},
    {"float8_e5m2fnuz", 8, TypeKind::real, 5, Specials::unsigned_zero},
    {"float8_e8m0fnu", 8, TypeKind::real, 8, Specials::powers},
    {"int4", 4, TypeKind::signed_integer},
    {"uint4", 4, TypeKind::unsigned_integer},
    {"int2", 2, TypeKind::signed_integer},
    {"uint2", 2, TypeKind::unsigned_integer},
    {"float6_e2m3fn", 6, TypeKind::real, 2, Specials::none},
    {"float6_e3m2fn", 6, TypeKind::real, 3, Specials::none},
    {"float4_e2m1fn", 4, TypeKind::real, 2, Specials::none},
};

inline constexpr std::size_t dtype_count = sizeof(type_rows) / sizeof(TypeRow);

constexpr const TypeRow& row_of(DType dtype) {
  return type_rows[static_cast<std::size_t>(dtype)];
}

/// The storage of an element that C++17 has no type for.
template <DType Type, class Bits>
struct EncodedAs {
  static constexpr DType dtype = Type;
  Bits bits;
};

using Half = EncodedAs<DType::float16, std::uint16_t>;
using BFloat16 = EncodedAs<DType::bfloat16, std::uint16_t>;
template <DType Type>
using Float8 = EncodedAs<Type, std::uint8_t>;

namespace detail {

/// By `DType`, as far as the types fill whole bytes.
template <DType Type, class... Types>
using Nth = std::tuple_element_t<static_cast<std::size_t>(Type), std::tuple<Types...>>;

/// The `dtype` of a class that stores an element. An adapter specializes this for its library's.
template <class T>
struct StoredType {
  static constexpr DType dtype = T::dtype;
};

// By size and sign, since which of int and long is int32_t depends on the platform.
template <class T>
constexpr DType deduce_dtype() {
  static_assert(!std::is_pointer_v<T> && sizeof(T) <= 8, "not an element type");
  static_assert(!std::is_same_v<T, char>, "char has no fixed sign: use int8_t or uint8_t");
  constexpr bool is_signed = std::is_signed_v<T>;
  if constexpr (!std::is_arithmetic_v<T>) {
    return StoredType<T>::dtype;
  } else if constexpr (std::is_same_v<T, bool>) {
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
using TypeOf =
    detail::Nth<Type, std::int8_t, std::uint8_t, std::int16_t, std::int32_t, std::int64_t, float,
                std::uint16_t, std::uint32_t, std::uint64_t, Half, BFloat16, double, bool,
                Float8<Type>, Float8<Type>, Float8<Type>, Float8<Type>, Float8<Type>>;

constexpr const char* name(DType dtype) {
  return static_cast<std::size_t>(dtype) < dtype_count ? row_of(dtype).name : "unknown";
}

template <class Enum = DType>
constexpr std::optional<Enum> parse_dtype(std::string_view text) {
  for (std::size_t i = 0; i < dtype_count; ++i) {
    if (text == type_rows[i].name) {
      return static_cast<Enum>(i);
    }
  }
  return std::nullopt;
}

constexpr int bits_of(DType dtype) {
  return row_of(dtype).bits;
}

/// Whether several elements share a byte. Such a tensor is always dense.
constexpr bool is_packed(DType dtype) {
  return bits_of(dtype) < 8;
}

/// Bytes an element, and 0 for a packed type. `bytes_of` measures a buffer of any type.
constexpr int size_of(DType dtype) {
  return bits_of(dtype) / 8;
}

/// It saturates.
constexpr std::int64_t bytes_of(DType dtype, std::int64_t elements) {
  const std::int64_t bits = detail::saturating_multiply(elements, bits_of(dtype));
  return (bits >> 3) + ((bits & 7) != 0 ? 1 : 0);
}

constexpr bool is_float(DType dtype) {
  return row_of(dtype).kind == TypeKind::real;
}

constexpr bool is_integer(DType dtype) {
  return row_of(dtype).kind <= TypeKind::unsigned_integer;
}

constexpr bool is_signed(DType dtype) {
  return row_of(dtype).kind == TypeKind::signed_integer || is_float(dtype);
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
  const int bits =
      dtype == DType::boolean ? 1 : bits_of(dtype) - static_cast<int>(is_signed(dtype));
  return detail::highest<std::int64_t> >> detail::larger(63 - bits, 0);
}

constexpr std::int64_t lowest_code(DType dtype) {
  return ~highest_code(dtype) * static_cast<int>(is_signed(dtype));
}

/// A set of types, with a bit for each.
using TypeSet = std::uint32_t;
static_assert(dtype_count <= 32);

template <DType... Types>
inline constexpr TypeSet type_set = ((TypeSet{1} << static_cast<int>(Types)) | ...);

inline constexpr TypeSet every_type = ~TypeSet{0};

constexpr bool contains(TypeSet types, DType dtype) {
  return (types >> static_cast<int>(dtype) & 1) != 0;
}

}  // namespace qnpu
