// The generic integer arithmetic, and lookups in a table of bytes.
#pragma once

#include "qnpu/simd/isa/generic/memory.hpp"

namespace qnpu::simd {

template <class Tier>
QNPU_INLINE Int16s<Tier> add_saturated(On<tier::Generic, Tier>, Int16s<Tier> left,
                                       Int16s<Tier> right) {
  return xsimd::sadd(left, right);
}

/// Shifts by a count for each lane, from 0 to 31.
template <class Tier>
QNPU_INLINE Int32s<Tier> shift_right_each(On<tier::Generic, Tier>, Int32s<Tier> value,
                                          Int32s<Tier> counts) {
  return value >> counts;
}

template <class Tier>
QNPU_INLINE Int32s<Tier> shift_left_each(On<tier::Generic, Tier>, Int32s<Tier> value,
                                         Int32s<Tier> counts) {
  const auto shift = [](std::int32_t lane, int count) {
    return static_cast<std::uint32_t>(lane) << count;
  };
  return map_lanes<std::int32_t, Tier>(shift, value, counts);
}

/// Shifts by a count that is not a constant. On NEON, xsimd 8.1 would branch to each possible one.
template <class Tier, class Vector>
QNPU_INLINE Vector shift_right_all(On<tier::Generic, Tier>, Vector value, std::int32_t count) {
  using Lanes = typename VectorOf<typename Vector::value_type, Vector::size>::Type;
  return reinterpret_cast<typename Vector::register_type>(reinterpret_cast<Lanes>(value.data) >>
                                                          count);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> shift_left_all(On<tier::Generic, Tier>, Int32s<Tier> value,
                                        std::int32_t count) {
  using Lanes = typename VectorOf<std::uint32_t, Int32s<Tier>::size>::Type;
  return reinterpret_cast<typename Int32s<Tier>::register_type>(reinterpret_cast<Lanes>(value.data)
                                                                << count);
}

/// `test < 0 ? negative : otherwise`.
template <class Tier>
QNPU_INLINE Int32s<Tier> select_by_sign(On<tier::Generic, Tier>, Int32s<Tier> test,
                                        Int32s<Tier> negative, Int32s<Tier> otherwise) {
  return otherwise ^ ((test >> 31) & (negative ^ otherwise));
}

/// `xsimd::select` on int8 or int32, whose AVX-512 form in xsimd 8.1 does not compile at GCC's -O0.
template <class Tier, class Vector>
QNPU_INLINE Vector select_integers(On<tier::Generic, Tier>, typename Vector::batch_bool_type test,
                                   Vector chosen, Vector otherwise) {
  return xsimd::select(test, chosen, otherwise);
}

template <class Tier>
QNPU_INLINE Int8s<Tier> select_by_sign(On<tier::Generic, Tier>, Int8s<Tier> test,
                                       Int8s<Tier> negative, Int8s<Tier> otherwise) {
  return select_integers(Tier{}, test < Int8s<Tier>(0), negative, otherwise);
}

/// -1 where `left > right`, and otherwise 0.
template <class Tier, class Vector>
QNPU_INLINE Vector all_bits_where_greater(On<tier::Generic, Tier>, Vector left, Vector right) {
  using Lanes = typename VectorOf<typename Vector::value_type, Vector::size>::Type;
  return reinterpret_cast<typename Vector::register_type>(reinterpret_cast<Lanes>(left.data) >
                                                          reinterpret_cast<Lanes>(right.data));
}

/// Absolute values, to be read as unsigned: the lowest int32 stays as it is.
template <class Tier>
QNPU_INLINE Int32s<Tier> magnitudes(On<tier::Generic, Tier>, Int32s<Tier> value) {
  return xsimd::abs(value);
}

/// `test < 0 ? -value : value`, for a value that is 0 wherever `test` is.
template <class Tier>
QNPU_INLINE Int32s<Tier> with_sign_of(On<tier::Generic, Tier>, Int32s<Tier> value,
                                      Int32s<Tier> test) {
  const Int32s<Tier> sign = test >> 31;
  return (value ^ sign) - sign;
}

template <class Tier>
QNPU_INLINE Int16s<Tier> with_sign_of(On<tier::Generic, Tier>, Int16s<Tier> value,
                                      Int16s<Tier> test) {
  const Int16s<Tier> sign = test >> 15;
  return (value ^ sign) - sign;
}

template <class Operand, class Tier>
QNPU_INLINE Int32s<Tier> high_words(Int32s<Tier> value, Int32s<Tier> factor, WideLanes<Tier> bias) {
  const Spilled values(value);
  const Spilled factors(factor);
  const Spilled even(bias.even);
  const Spilled odd(bias.odd);
  return batch_from<std::int32_t, Tier>([&](std::size_t i) {
    const auto product = std::int64_t{static_cast<Operand>(values.lane[i])} * factors.lane[i];
    const std::int64_t addend = (i % 2 == 0 ? even : odd).lane[i / 2];
    return (static_cast<std::uint64_t>(product) + static_cast<std::uint64_t>(addend)) >> 32;
  });
}

/// `(value * factor + bias) >> 32` in 64 bits, for a factor of at least 0.
template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high(On<tier::Generic, Tier>, Int32s<Tier> value,
                                       Int32s<Tier> factor, WideLanes<Tier> bias) {
  return high_words<std::int32_t>(value, factor, bias);
}

/// The same with `value` read as unsigned.
template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high_unsigned(On<tier::Generic, Tier>, Int32s<Tier> value,
                                                Int32s<Tier> factor, WideLanes<Tier> bias) {
  return high_words<std::uint32_t>(value, factor, bias);
}

/// `(left * right) >> 16`.
template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_high_int16(On<tier::Generic, Tier>, Int16s<Tier> left,
                                             Int16s<Tier> right) {
  const auto high = [](std::int32_t one, std::int32_t other) { return (one * other) >> 16; };
  return map_lanes<std::int16_t, Tier>(high, left, right);
}

/// `(left * right) >> 16`.
template <class Tier>
QNPU_INLINE Uint16s<Tier> multiply_high_uint16(On<tier::Generic, Tier>, Uint16s<Tier> left,
                                               Uint16s<Tier> right) {
  const auto high = [](std::uint32_t one, std::uint32_t other) { return (one * other) >> 16; };
  return map_lanes<std::uint16_t, Tier>(high, left, right);
}

/// `(value * factor + 2^14) >> 15`, for a factor above the lowest int16.
template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_q15(On<tier::Generic, Tier>, Int16s<Tier> value,
                                      Int16s<Tier> factor) {
  const auto multiply = [](int lane, int by) { return (lane * by + (1 << 14)) >> 15; };
  return map_lanes<std::int16_t, Tier>(multiply, value, factor);
}

/// The sum of each two neighbouring products, which must fit int16.
template <class Tier>
QNPU_INLINE Int16s<Tier> dot_byte_pairs(On<tier::Generic, Tier>, Int8s<Tier> codes,
                                        Bytes<Tier> weights) {
  const auto code_pairs = reinterpret<std::int16_t>(codes);
  const auto weight_pairs = reinterpret<std::int16_t>(weights);
  const Int16s<Tier> byte(0xff);
  const auto even_codes = reinterpret<std::int16_t>(reinterpret<std::uint16_t>(codes) << 8) >> 8;
  return even_codes * (weight_pairs & byte) + (code_pairs >> 8) * ((weight_pairs >> 8) & byte);
}

/// The sum of each two neighbouring products.
template <class Tier>
QNPU_INLINE Int32s<Tier> dot_int16_pairs(On<tier::Generic, Tier>, Int16s<Tier> left,
                                         Int16s<Tier> right) {
  const auto even = [](Int16s<Tier> pairs) QNPU_INLINE_LAMBDA {
    return reinterpret<std::int32_t>(reinterpret<std::uint32_t>(pairs) << 16) >> 16;
  };
  const auto odd = [](Int16s<Tier> pairs)
                       QNPU_INLINE_LAMBDA { return reinterpret<std::int32_t>(pairs) >> 16; };
  return even(left) * even(right) + odd(left) * odd(right);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_int16_dots(On<tier::Generic, Tier>, Int32s<Tier> sums,
                                        Int16s<Tier> left, Int16s<Tier> right) {
  return sums + dot_int16_pairs(Tier{}, left, right);
}

/// Adds every lane of `codes` to some lane of `sums`.
template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(On<tier::Generic, Tier>, Int32s<Tier> sums,
                                      Int16s<Tier> codes) {
  return add_int16_dots(Tier{}, sums, codes, Int16s<Tier>(1));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(On<tier::Generic, Tier>, Int32s<Tier> sums,
                                      Bytes<Tier> codes) {
  const Int32s<Tier> quads = reinterpret<std::int32_t>(codes);
  const Int32s<Tier> even(0x00ff00ff);
  const Int32s<Tier> pairs = (quads & even) + ((quads >> 8) & even);
  return sums + (pairs >> 16) + (pairs & Int32s<Tier>(0xffff));
}

/// The sum of all lanes, modulo 2^32.
template <class Tier>
QNPU_INLINE std::uint32_t sum_of_lanes(On<tier::Generic, Tier>, Int32s<Tier> batch) {
  const Spilled spilled(batch);
  std::uint32_t sum = 0;
  for (const std::int32_t lane : spilled.lane) {
    sum += static_cast<std::uint32_t>(lane);
  }
  return sum;
}

/// Whether the lower 16 bits of any lane are less than `limit`, which is under 2^15.
template <class Tier>
QNPU_INLINE bool any_lower_half_below(On<tier::Generic, Tier>, const Int32s<Tier> (&batches)[4],
                                      Int32s<Tier> limit) {
  const Int32s<Tier> lower(0xffff);
  return xsimd::any(((batches[0] & lower) < limit) | ((batches[1] & lower) < limit) |
                    ((batches[2] & lower) < limit) | ((batches[3] & lower) < limit));
}

/// Whether the lower byte of any lane, read as unsigned, is less than `limit`.
template <class Tier>
QNPU_INLINE bool any_lower_byte_below(On<tier::Generic, Tier>, Int16s<Tier> first,
                                      Int16s<Tier> second, std::int16_t limit) {
  const Bytes<Tier> least =
      (xsimd::min)(reinterpret<std::uint8_t>(first), reinterpret<std::uint8_t>(second));
  return xsimd::any((reinterpret<std::int16_t>(least) & Int16s<Tier>(0xff)) < Int16s<Tier>(limit));
}

enum class LookupCost : std::uint8_t {
  per_byte,     ///< the tier has no vector lookup
  per_quarter,  ///< grows with the part of the table that is used
  flat,         ///< that of a few multiplications
};

template <class Tier>
class GenericByteTable {
 public:
  static constexpr LookupCost cost = LookupCost::per_byte;

  QNPU_INLINE explicit GenericByteTable(const std::uint8_t* table) : table_(table) {}

  QNPU_INLINE Bytes<Tier> operator()(Bytes<Tier> indices) const {
    return map_lanes<std::uint8_t, Tier>([this](int index) { return table_[index]; }, indices);
  }

 private:
  const std::uint8_t* table_;
};

/// The first `Quarters` of a table of 256 bytes, which are 1, 2 or 4, made ready for lookups.
template <class Tier, int Quarters = 4>
using ByteTable = typename Traits<Tier>::template ByteTable<Quarters>;

}  // namespace qnpu::simd
