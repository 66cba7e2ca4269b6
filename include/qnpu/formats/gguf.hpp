// One block of a GGUF type from real numbers, and back.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/formats/gguf_super_blocks.hpp"
#include "qnpu/formats/scales.hpp"

namespace qnpu::gguf {

/// A float for the searches, whose results no compiler flag changes.
class OneLane {
 public:
  static constexpr int lanes = 1;

  OneLane() = default;
  explicit OneLane(float value) : value_(value) {}

  static OneLane load(const float* source) { return OneLane(*source); }
  void store(float* target) const { *target = value_; }
  /// Lane j of `columns[i]` is element i of row j.
  static void load_rows(const float* rows, int length, OneLane* columns) {
    for (int i = 0; i < length; ++i) {
      columns[i] = OneLane(rows[i]);
    }
  }
  static void store_rows(const OneLane* columns, int length, std::uint8_t* rows) {
    for (int i = 0; i < length; ++i) {
      rows[i] = static_cast<std::uint8_t>(columns[i].value_);
    }
  }
  static std::uint16_t to_half(float value) {
    return static_cast<std::uint16_t>(SmallFloat(DType::float16).encode(detail::widen(value)));
  }
  static float from_half(std::uint16_t half) { return cast_value(DType::float16, half); }

  struct Mask {
    bool is_set;
    friend Mask both(Mask left, Mask right) { return {left.is_set && right.is_set}; }
    friend bool any(Mask mask) { return mask.is_set; }
  };

  friend OneLane operator+(OneLane left, OneLane right) {
    return OneLane(detail::plus(left.value_, right.value_));
  }
  friend OneLane operator-(OneLane left, OneLane right) {
    return OneLane(detail::minus(left.value_, right.value_));
  }
  friend OneLane operator*(OneLane left, OneLane right) {
    return OneLane(detail::times(left.value_, right.value_));
  }
  friend OneLane operator/(OneLane left, OneLane right) {
    return OneLane(detail::over(left.value_, right.value_));
  }
  /// False for a NaN.
  friend Mask operator<(OneLane left, OneLane right) {
    return {detail::larger(left.size(), right.size()) <= detail::float_infinity &&
            left.value_ < right.value_};
  }
  friend Mask is_zero(OneLane value) { return {value.size() == 0}; }
  friend OneLane select(Mask mask, OneLane chosen, OneLane otherwise) {
    return OneLane(mask.is_set ? detail::opaque(chosen.value_) : detail::opaque(otherwise.value_));
  }
  friend OneLane absolute(OneLane value) { return OneLane(detail::bit_cast<float>(value.size())); }
  friend OneLane square_root(OneLane value) { return OneLane(detail::root_of(value.value_)); }
  friend OneLane nearest(OneLane value, int low, int high) {
    return OneLane(static_cast<float>(detail::clamped(nearest_integer(value.value_), low, high)));
  }

  /// The same for a magnitude under 2^22.
  friend OneLane nearest_of_small(OneLane value, int low, int high) {
    return nearest(value, low, high);
  }

 private:
  std::uint32_t size() const { return detail::size_bits(value_); }

  float value_;
};

/// The codes of the types whose scale follows from the block's extremes.
inline void encode_directly(const GgufType& type, const FormatRules& rules, const float* reals,
                            const detail::Extremes& found, std::uint8_t* codes,
                            std::uint8_t* block) {
  using namespace detail;
  const bool is_signed = type.method == GgufMethod::magnitude;
  const auto top = static_cast<float>(is_signed ? 127 : type.top_code());
  float base = 0;
  float span = found.magnitude();
  float scale = over(span, top);
  if (type.method == GgufMethod::range) {
    base = found.least;
    scale = over(minus(found.greatest, base), top);
    write_half(block + type.minimum_at, OneLane::to_half(base));
  } else if (type.method == GgufMethod::extreme) {
    const bool drops_sign = size_bits(span) == 0 && rules.negative_zero == NegativeZero::dropped;
    scale = over(bit_cast<float>(drops_sign ? 0 : bit_cast<std::uint32_t>(found.extreme)),
                 static_cast<float>(-type.zero));
  }
  write_half(block + type.scale_at, OneLane::to_half(scale));
  const bool is_direct = is_signed && rules.division == Division::direct_reciprocal;
  const float factor = is_direct ? over_unless_zero(top, span) : over_unless_zero(1, scale);
  const float lift = static_cast<float>(type.zero) + 0.5F;
  for (int i = 0; i < type.elements; ++i) {
    const float real = minus(reals[i], base);
    const float steps =
        rules.division == Division::exact ? over_unless_zero(real, scale) : times(real, factor);
    int code = round_with(rules.ties, steps) + type.zero;
    if (size_bits(steps) >= float_infinity) {
      // The reciprocal of a subnormal scale has overflowed. These are the codes that x86 gives.
      code = is_direct ? -128 : 0;
    } else if (rules.ties == Ties::up && !is_signed) {
      code = static_cast<int>(rules.division == Division::fused_reciprocal
                                  ? fused_multiply_add(real, factor, lift)
                                  : plus(steps, lift));
    }
    codes[i] = static_cast<std::uint8_t>(
        clamped(code + rules.zero_point_offset, is_signed ? -128 : 0, type.top_code()));
  }
}

/// False, with the block unfinished, if an element is not finite.
inline bool encode_block(const GgufType& type, const FormatRules& rules, const float* reals,
                         std::uint8_t* block) {
  using namespace detail;
  const Extremes found = extremes_of(reals, type.elements);
  if (!found.are_finite()) {
    return false;
  }
  std::uint8_t codes[256];
  std::memset(block, 0, static_cast<std::size_t>(type.bytes));
  if (type.is_searched()) {
    search_blocks<OneLane>(type, reals, codes, block);
  } else if (type.method == GgufMethod::power_of_two) {
    const MxScale scale = mx_scale(DType::float4_e2m1fn, rules, found.magnitude());
    block[type.scale_at] = scale.byte;
    for (int i = 0; i < type.elements; ++i) {
      const float steps = to_float(times(widen(reals[i]), scale.factor));
      codes[i] = static_cast<std::uint8_t>(cast_code(DType::float4_e2m1fn, rules, steps));
    }
  } else {
    encode_directly(type, rules, reals, found, codes, block);
  }
  for (int i = 0; i < type.elements; ++i) {
    write_code(type, block, i, codes[i]);
  }
  return true;
}

inline void decode_block(const GgufType& type, const FormatRules& rules, const std::uint8_t* block,
                         float* reals) {
  using namespace detail;
  // The table of MXFP4 holds twice its values.
  const float scale = type.method == GgufMethod::power_of_two
                          ? to_float(two_to_the(block[type.scale_at] - 128))
                          : OneLane::from_half(read_half(block + type.scale_at));
  const float minimum =
      type.minimum_at >= 0 ? OneLane::from_half(read_half(block + type.minimum_at)) : 0;
  const SubScaleList subs = read_sub_scales(type, block);
  for (int i = 0; i < type.elements; ++i) {
    const SubScale sub = subs[i / type.sub_block];
    const int code = read_code(type, block, i);
    const int flip = type.method == GgufMethod::magnitude ? 128 : 0;
    const int steps = type.table != nullptr
                          ? type.table[code]
                          : (code ^ flip) - flip - type.zero - rules.zero_point_offset;
    reals[i] = times(times(scale, to_float(sub.scale)), to_float(steps));
    if (type.method == GgufMethod::range) {
      reals[i] = plus(reals[i], minimum);
    } else if (type.method == GgufMethod::range_search) {
      reals[i] = minus(reals[i], times(minimum, to_float(sub.minimum)));
    }
  }
}

}  // namespace qnpu::gguf
