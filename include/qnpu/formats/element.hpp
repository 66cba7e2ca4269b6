// One element of a dense array of any type, read or written by the type's row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/formats/small_float.hpp"

namespace qnpu {
namespace detail {

template <class Bits>
std::uint64_t load_bits(const void* data, std::int64_t position) {
  Bits bits = 0;
  std::memcpy(&bits, static_cast<const Bits*>(data) + position, sizeof(bits));
  return bits;
}

template <class Bits>
void store_bits(void* data, std::int64_t position, std::uint64_t wide) {
  const auto bits = static_cast<Bits>(wide);
  std::memcpy(static_cast<Bits*>(data) + position, &bits, sizeof(bits));
}

}  // namespace detail

inline std::uint64_t read_bits(DType dtype, const void* data, std::int64_t position) {
  using detail::load_bits;
  const int bits = bits_of(dtype);
  switch (bits) {
    case 8:
      return load_bits<std::uint8_t>(data, position);
    case 16:
      return load_bits<std::uint16_t>(data, position);
    case 32:
      return load_bits<std::uint32_t>(data, position);
    case 64:
      return load_bits<std::uint64_t>(data, position);
    default:
      // An element of 6 bits may reach into the next byte.
      const std::int64_t first = position * bits;
      const std::uint64_t pair = load_bits<std::uint8_t>(data, first / 8) |
                                 load_bits<std::uint8_t>(data, (first + bits - 1) / 8) << 8;
      return pair >> (first % 8) & ((1U << bits) - 1);
  }
}

/// It keeps the low bits of `value`. For a packed type it rewrites the element's whole bytes.
inline void write_bits(DType dtype, void* data, std::int64_t position, std::uint64_t value) {
  using detail::store_bits;
  const int bits = bits_of(dtype);
  switch (bits) {
    case 8:
      return store_bits<std::uint8_t>(data, position, value);
    case 16:
      return store_bits<std::uint16_t>(data, position, value);
    case 32:
      return store_bits<std::uint32_t>(data, position, value);
    case 64:
      return store_bits<std::uint64_t>(data, position, value);
    default:
      const std::int64_t byte = position * bits / 8;
      const std::int64_t shift = position * bits % 8;
      const std::uint64_t mask = ((std::uint64_t{1} << bits) - 1) << shift;
      // A packed element lies in at most two bytes.
      for (std::int64_t i = 0; i < 2 && 8 * i < shift + bits; ++i) {
        const std::uint64_t others =
            detail::load_bits<std::uint8_t>(data, byte + i) & ~(mask >> 8 * i);
        store_bits<std::uint8_t>(data, byte + i, others | (value << shift & mask) >> 8 * i);
      }
  }
}

/// An element of an integer or boolean type.
inline std::int64_t read_code(DType dtype, const void* data, std::int64_t position) {
  const int unused = is_signed(dtype) ? 64 - bits_of(dtype) : 0;
  return static_cast<std::int64_t>(read_bits(dtype, data, position) << unused) >> unused;
}

/// Codes of 8 bits, or signed ones of 4 or 2, as a byte each.
inline void unpack_to_bytes(DType dtype, const void* codes, std::uint8_t* bytes,
                            std::size_t count) {
  const auto bits = static_cast<std::size_t>(bits_of(dtype));
  if (bits == 8 && count != 0) {
    std::memcpy(bytes, codes, count);
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint8_t byte = static_cast<const std::uint8_t*>(codes)[i / (8 / bits)];
    const auto highest = static_cast<std::int8_t>(byte << (8 - bits - i * bits % 8));
    bytes[i] = static_cast<std::uint8_t>(highest >> (8 - bits));
  }
}

/// An element of any type, without its scale.
inline double read_value(DType dtype, const void* data, std::int64_t position) {
  if (is_signed(dtype) && !is_float(dtype)) {
    return static_cast<double>(read_code(dtype, data, position));
  }
  const std::uint64_t bits = read_bits(dtype, data, position);
  if (!is_float(dtype)) {
    return static_cast<double>(bits);
  }
  if (dtype == DType::float64) {
    return detail::bit_cast<double>(bits);
  }
  const auto narrow = static_cast<std::uint32_t>(bits);
  return dtype == DType::float32 ? detail::widen(detail::bit_cast<float>(narrow))
                                 : SmallFloat(dtype).decode(narrow);
}

/// A float type rounds the value. For any other it must be a whole number within 64 bits, of which
/// the low ones are kept.
inline void write_value(DType dtype, void* data, std::int64_t position, double value) {
  using detail::bit_cast;
  std::uint64_t bits = 0;
  if (!is_float(dtype)) {
    bits = value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                     : static_cast<std::uint64_t>(value);
  } else if (dtype == DType::float64) {
    bits = bit_cast<std::uint64_t>(value);
  } else {
    bits = dtype == DType::float32 ? bit_cast<std::uint32_t>(detail::to_float(value))
                                   : SmallFloat(dtype).encode(value);
  }
  write_bits(dtype, data, position, bits);
}

/// An integer too wide for an integer type keeps its low bits.
inline void write_code(DType dtype, void* data, std::int64_t position, std::int64_t code) {
  is_float(dtype) ? write_value(dtype, data, position, static_cast<double>(code))
                  : write_bits(dtype, data, position, static_cast<std::uint64_t>(code));
}

}  // namespace qnpu
