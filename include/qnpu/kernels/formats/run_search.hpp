// The searches of formats/gguf_search.hpp on a register's worth of sub-blocks.
#pragma once

#include <cstdint>

#include "qnpu/formats/gguf_search.hpp"
#include "qnpu/kernels/formats/run_lanes.hpp"

namespace qnpu::simd::formats {

/// The twin of `gguf::OneLane`.
template <class Tier>
class SearchLanes {
  using Reals = Floats<Tier>;
  using Ints = Int32s<Tier>;
  using Self = SearchLanes;

 public:
  static constexpr int lanes = formats::lanes<Tier>;

  SearchLanes() = default;
  QNPU_INLINE explicit SearchLanes(float value) : value_(value) {}
  QNPU_INLINE explicit SearchLanes(Reals value) : value_(value) {}

  static QNPU_INLINE Self load(const float* source) { return Self(Reals::load_unaligned(source)); }
  QNPU_INLINE void store(float* target) const { value_.store_unaligned(target); }

  static void load_rows(const float* rows, std::int64_t length, Self* columns) {
    for (int i = 0; i < length; i += lanes) {
      Reals square[lanes];
      for_each_register<lanes>([&](int j) QNPU_INLINE_LAMBDA {
        square[j] = Reals::load_unaligned(rows + j * length + i);
      });
      transpose(square);
      for_each_register<lanes>([&](int j) QNPU_INLINE_LAMBDA { columns[i + j] = Self(square[j]); });
    }
  }

  static void store_rows(const Self* columns, std::int64_t length, std::uint8_t* rows) {
    alignas(64) float reals[lanes * 32];
    for (int i = 0; i < length; i += lanes) {
      Reals square[lanes];
      for_each_register<lanes>([&](int j)
                                   QNPU_INLINE_LAMBDA { square[j] = columns[i + j].value_; });
      transpose(square);
      for_each_register<lanes>(
          [&](int j) QNPU_INLINE_LAMBDA { square[j].store_unaligned(reals + j * length + i); });
    }
    store_codes<std::uint8_t>(Tier{}, reals, rows, lanes * length,
                              [&](std::int64_t i) QNPU_INLINE_LAMBDA {
                                return xsimd::to_int(Reals::load_unaligned(reals + i));
                              });
  }

  static QNPU_INLINE std::uint16_t to_half(float value) {
    std::uint16_t halves[lanes];
    store_float16(Tier{}, halves, Reals(value));
    return halves[0];
  }
  static QNPU_INLINE float from_half(std::uint16_t half) {
    const std::uint16_t halves[lanes] = {half};
    return Spilled(load_float16(Tier{}, halves)).lane[0];
  }

  struct Mask {
    typename Reals::batch_bool_type bits;
    friend QNPU_INLINE Mask both(Mask left, Mask right) { return {left.bits & right.bits}; }
    friend QNPU_INLINE bool any(Mask mask) { return xsimd::any(mask.bits); }
  };

  friend QNPU_INLINE Self operator+(Self left, Self right) {
    return Self(plus(Tier{}, left.value_, right.value_));
  }
  friend QNPU_INLINE Self operator-(Self left, Self right) {
    return Self(difference(Tier{}, left.value_, right.value_));
  }
  friend QNPU_INLINE Self operator*(Self left, Self right) {
    return Self(times(Tier{}, left.value_, right.value_));
  }
  friend QNPU_INLINE Self operator/(Self left, Self right) {
    return Self(divide(Tier{}, left.value_, right.value_));
  }
  friend QNPU_INLINE Mask operator<(Self left, Self right) {
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
    // Here a comparison with NaN may give either answer, so such lanes compare two zeros.
    const auto has_nan = larger(left.size(), right.size()) > Ints(infinity_bits);
    left.value_ = opaque(Tier{}, select_reals(Tier{}, has_nan, Reals(0.0F), left.value_));
    right.value_ = opaque(Tier{}, select_reals(Tier{}, has_nan, Reals(0.0F), right.value_));
#endif
    return {left.value_ < right.value_};
  }
  friend QNPU_INLINE Mask is_zero(Self value) {
    return absolute(value) < Self(reinterpret<float>(Ints(1)));
  }
  friend QNPU_INLINE Self select(Mask mask, Self chosen, Self otherwise) {
    return Self(xsimd::select(mask.bits, chosen.value_, otherwise.value_));
  }
  friend QNPU_INLINE Self absolute(Self value) {
    return Self(reinterpret<float>(value.size()));
  }
  /// In double, which rounds the same: -Ofast may turn a float's root into an estimate.
  friend QNPU_INLINE Self square_root(Self value) {
    const auto root = [](float lane) QNPU_INLINE_LAMBDA {
      return detail::to_float(detail::opaque(__builtin_sqrt(detail::widen(lane))));
    };
    return Self(map_lanes<float, Tier>(root, value.value_));
  }
  /// With the bias's own exponent put back, a float holds the integer that ggml reads.
  friend QNPU_INLINE Self nearest(Self value, int low, int high) {
    const Reals bias(gguf::rounding_bias);
    const Ints bits =
        (reinterpret<std::int32_t>(plus(Tier{}, value.value_, bias)) & Ints(0x7fffff)) |
        Ints(0x4b000000);
    return Self(difference(
        Tier{}, reinterpret<float>(clamped(bits, Ints(0x4b400000 + low), Ints(0x4b400000 + high))),
        bias));
  }

 private:
  QNPU_INLINE Ints size() const {
    return sizes_of(Tier{}, value_);
  }

  Reals value_;
};

/// Out of line, so that all types share it.
template <class Tier>
QNPU_NOINLINE void search_in_lanes(const GgufType& type, const float* reals, std::uint8_t* codes,
                                   std::uint8_t* blocks) {
  gguf::search_blocks<SearchLanes<Tier>>(type, reals, codes, blocks);
}

}  // namespace qnpu::simd::formats
