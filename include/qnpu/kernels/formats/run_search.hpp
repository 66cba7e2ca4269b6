// The searches of formats/gguf_search.hpp on many sub-blocks at once.
#pragma once

#include <cstdint>

#include "qnpu/formats/gguf_super_blocks.hpp"
#include "qnpu/kernels/formats/run_lanes.hpp"

namespace qnpu::simd::formats {

/// The twin of `gguf::OneLane`. Each trial waits for the one before, so it holds two registers,
/// whose work overlaps.
template <class Tier>
class SearchLanes {
  using Reals = Floats<Tier>;
  using Ints = Int32s<Tier>;
  using Self = SearchLanes;
  static constexpr int width = formats::lanes<Tier>;
  static constexpr int parts = 2;

 public:
  template <class Made = Self, class PartAt>
  static QNPU_INLINE Made of_parts(PartAt part_at) {
    Made made;
    for_each_register<parts>([&](int k) QNPU_INLINE_LAMBDA { made.part[k] = part_at(k); });
    return made;
  }

  static constexpr int lanes = parts * width;

  Reals part[parts];

  SearchLanes() = default;
  // GCC would copy the whole in pieces of 16 bytes, through memory.
  QNPU_INLINE SearchLanes(const Self& other) { *this = other; }
  QNPU_INLINE Self& operator=(const Self& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    for_each_register<parts>([&](int k) QNPU_INLINE_LAMBDA { part[k] = other.part[k]; });
    return *this;
  }
  ~SearchLanes() = default;
  QNPU_INLINE explicit SearchLanes(float value) {
    for_each_register<parts>([&](int k) QNPU_INLINE_LAMBDA { part[k] = Reals(value); });
  }

  static QNPU_INLINE Self load(const float* source) {
    return of_parts([&](std::int64_t k)
                        QNPU_INLINE_LAMBDA { return Reals::load_unaligned(source + k * width); });
  }
  QNPU_INLINE void store(float* target) const {
    for_each_register<parts>(
        [&](std::int64_t k) QNPU_INLINE_LAMBDA { part[k].store_unaligned(target + k * width); });
  }

  static void load_rows(const float* rows, std::int64_t length, Self* columns) {
    for (int k = 0; k < parts; ++k, rows += width * length) {
      for (int i = 0; i < length; i += width) {
        Reals square[width];
        for_each_register<width>([&](int j) QNPU_INLINE_LAMBDA {
          square[j] = Reals::load_unaligned(rows + j * length + i);
        });
        transpose(square);
        for_each_register<width>([&](int j)
                                     QNPU_INLINE_LAMBDA { columns[i + j].part[k] = square[j]; });
      }
    }
  }

  static void store_rows(const Self* columns, std::int64_t length, std::uint8_t* rows) {
    alignas(64) float reals[width * 32];
    for (int k = 0; k < parts; ++k, rows += width * length) {
      for (int i = 0; i < length; i += width) {
        Reals square[width];
        for_each_register<width>([&](int j)
                                     QNPU_INLINE_LAMBDA { square[j] = columns[i + j].part[k]; });
        transpose(square);
        for_each_register<width>(
            [&](int j) QNPU_INLINE_LAMBDA { square[j].store_unaligned(reals + j * length + i); });
      }
      store_codes<std::uint8_t>(Tier{}, reals, rows, width * length,
                                [&](std::int64_t i) QNPU_INLINE_LAMBDA {
                                  return xsimd::to_int(Reals::load_unaligned(reals + i));
                                });
    }
  }

  static QNPU_INLINE std::uint16_t to_half(float value) {
    std::uint16_t halves[width];
    store_float16(Tier{}, halves, Reals(value));
    return halves[0];
  }
  static QNPU_INLINE float from_half(std::uint16_t half) {
    const std::uint16_t halves[width] = {half};
    return Spilled(load_float16(Tier{}, halves)).lane[0];
  }

  struct Mask {
    typename Reals::batch_bool_type part[parts];
  };

  friend QNPU_INLINE Mask both(const Mask& left, const Mask& right) {
    return of_parts<Mask>([&](int k) QNPU_INLINE_LAMBDA { return left.part[k] & right.part[k]; });
  }
  friend QNPU_INLINE bool any(const Mask& mask) {
    return xsimd::any(mask.part[0] | mask.part[parts - 1]);
  }

  friend QNPU_INLINE Self operator+(const Self& left, const Self& right) {
    return of_parts([&](int k)
                        QNPU_INLINE_LAMBDA { return plus(Tier{}, left.part[k], right.part[k]); });
  }
  friend QNPU_INLINE Self operator-(const Self& left, const Self& right) {
    return of_parts(
        [&](int k) QNPU_INLINE_LAMBDA { return difference(Tier{}, left.part[k], right.part[k]); });
  }
  friend QNPU_INLINE Self operator*(const Self& left, const Self& right) {
    return of_parts([&](int k)
                        QNPU_INLINE_LAMBDA { return times(Tier{}, left.part[k], right.part[k]); });
  }
  friend QNPU_INLINE Self operator/(const Self& left, const Self& right) {
    return of_parts([&](int k)
                        QNPU_INLINE_LAMBDA { return divide(Tier{}, left.part[k], right.part[k]); });
  }
  friend QNPU_INLINE Mask operator<(const Self& left, const Self& right) {
    return of_parts<Mask>([&](int k)
                              QNPU_INLINE_LAMBDA { return is_less(left.part[k], right.part[k]); });
  }
  friend QNPU_INLINE Mask is_zero(const Self& value) {
    return absolute(value) < Self(detail::bit_cast<float>(1));
  }
  friend QNPU_INLINE Self select(const Mask& mask, const Self& chosen, const Self& otherwise) {
    return of_parts([&](int k) QNPU_INLINE_LAMBDA {
      return xsimd::select(mask.part[k], chosen.part[k], otherwise.part[k]);
    });
  }
  friend QNPU_INLINE Self absolute(const Self& value) {
    return of_parts([&](int k) QNPU_INLINE_LAMBDA {
      return reinterpret<float>(sizes_of(Tier{}, value.part[k]));
    });
  }
  friend QNPU_INLINE Self square_root(const Self& value) {
    return of_parts([&](int k)
                        QNPU_INLINE_LAMBDA { return simd::square_root(Tier{}, value.part[k]); });
  }
  /// With the bias's own exponent put back, a float holds the integer that ggml reads.
  friend QNPU_INLINE Self nearest(const Self& value, int low, int high) {
    const Self biased = value + Self(gguf::rounding_bias);
    const Self whole = of_parts([&](int k) QNPU_INLINE_LAMBDA {
      return reinterpret<float>((reinterpret<std::int32_t>(biased.part[k]) & Ints(0x7fffff)) |
                                Ints(0x4b000000));
    });
    return held(whole, low, high);
  }
  friend QNPU_INLINE Self nearest_of_small(const Self& value, int low, int high) {
    return held(value + Self(gguf::rounding_bias), low, high);
  }

 private:
  /// Takes the bias off again.
  static QNPU_INLINE Self held(const Self& biased, int low, int high) {
    const Reals least = reinterpret<float>(Ints(0x4b400000 + low));
    const Reals most = reinterpret<float>(Ints(0x4b400000 + high));
    return of_parts([&](int k) QNPU_INLINE_LAMBDA {
             if constexpr (width > 4) {
               // The wide tiers have more ports for this on integers.
               return opaque(Tier{},
                             reinterpret<float>(clamped(reinterpret<std::int32_t>(biased.part[k]),
                                                        reinterpret<std::int32_t>(least),
                                                        reinterpret<std::int32_t>(most))));
             } else {
               return opaque(Tier{}, clamped(biased.part[k], least, most));
             }
           }) -
           Self(gguf::rounding_bias);
  }

  static QNPU_INLINE auto is_less(Reals left, Reals right) {
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
    // Here a comparison with NaN may give either answer, so such lanes compare two zeros.
    const auto has_nan =
        larger(sizes_of(Tier{}, left), sizes_of(Tier{}, right)) > Ints(infinity_bits);
    left = opaque(Tier{}, select_reals(Tier{}, has_nan, Reals(0.0F), left));
    right = opaque(Tier{}, select_reals(Tier{}, has_nan, Reals(0.0F), right));
#endif
    return left < right;
  }
};

/// Out of line, so that all types share it.
template <class Tier>
QNPU_NOINLINE void search_in_lanes(const GgufType& type, const float* reals, std::uint8_t* codes,
                                   std::uint8_t* blocks) {
  gguf::search_blocks<SearchLanes<Tier>>(type, reals, codes, blocks);
}

}  // namespace qnpu::simd::formats
