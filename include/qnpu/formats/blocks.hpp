// The definition of every format: real numbers to codes and scales, and back, a block at a time.
#pragma once

#include <cstdint>

#include "qnpu/formats/element.hpp"
#include "qnpu/formats/format.hpp"
#include "qnpu/formats/gguf.hpp"

namespace qnpu::detail {

/// The number that the bits of an integer code stand for.
constexpr int integer_of(DType element, int bits) {
  const auto flip = static_cast<int>(-lowest_code(element));
  return ((bits & ((1 << bits_of(element)) - 1)) ^ flip) - flip;
}

/// The bits of the nearest code to an integer.
constexpr std::uint8_t integer_bits(DType element, std::int64_t value) {
  return static_cast<std::uint8_t>(clamped(value, lowest_code(element), highest_code(element)) &
                                   ((1 << bits_of(element)) - 1));
}

constexpr std::uint8_t byte_code(const Format& format, float steps, int zero_point = 0) {
  if (format.rules.nan == NanCode::zero_point && !is_float(format.element) &&
      size_bits(steps) > float_infinity) {
    return integer_bits(format.element, zero_point);
  }
  return is_float(format.element)
             ? static_cast<std::uint8_t>(cast_code(format.element, format.rules, steps))
             : integer_bits(format.element, round_with(format.rules.ties, steps) + zero_point);
}

constexpr float steps_of(Division division, float real, float scale) {
  return division == Division::exact ? over(real, scale) : times(real, over(1.0F, scale));
}

template <class Byte>
float float_scale(const Blocks<Byte>& block) {
  return bit_cast<float>(static_cast<std::uint32_t>(load_bits<std::uint32_t>(block.scales, 0)));
}

template <class Byte>
int zero_point_of(const Format& format, const Blocks<Byte>& block) {
  const int middle = format.scaling == Scaling::symmetric ? 1 << (bits_of(format.element) - 1) : 0;
  return format.rules.zero_point_offset +
         (format.has_zero_points() ? integer_of(format.element, *block.zero_points) : middle);
}

/// MatMulNBits' quantizer.
inline void encode_by_range(const Format& format, const float* reals, std::int64_t count,
                            const Extremes& found, const BlocksOut& out) {
  const auto top = to_float(highest_code(format.element));
  float scale = 0;
  if (format.scaling == Scaling::symmetric) {
    const float extreme =
        size_bits(found.greatest) > size_bits(found.least) ? found.greatest : found.least;
    scale = over(extreme, to_float(-power_of_two(bits_of(format.element) - 1)));
  } else {
    const float least = smaller(found.least, 0.0F);
    scale = bit_cast<float>(size_bits(over(minus(larger(found.greatest, 0.0F), least), top)));
    *out.zero_points = byte_code(format, over_unless_zero(-least, scale));
  }
  store_bits<std::uint32_t>(out.scales, 0, bit_cast<std::uint32_t>(scale));
  const float zero_point = to_float(zero_point_of(format, out));
  const float factor = over_unless_zero(1, scale);
  const Division division = format.rules.division;
  for (std::int64_t i = 0; i < count; ++i) {
    const float steps =
        division == Division::exact ? over_unless_zero(reals[i], scale) : times(reals[i], factor);
    out.codes[i] = byte_code(format, division == Division::fused_reciprocal
                                         ? fused_multiply_add(reals[i], factor, zero_point)
                                         : plus(steps, zero_point));
  }
}

inline void encode_mx(const Format& format, const float* reals, std::int64_t count, float magnitude,
                      const BlocksOut& out) {
  const MxScale scale = mx_scale(format.element, format.rules, magnitude);
  const double factor =
      times(scale.factor, two_to_the(is_float(format.element) ? 0 : mx_int8_unit_bits));
  *out.scales = scale.byte;
  for (std::int64_t i = 0; i < count; ++i) {
    // Which NaN a product gives depends on the processor.
    float steps = to_float(times(widen(reals[i]), factor));
    if (is_nan(factor)) {
      steps = bit_cast<float>(0x7fc00000);
    } else if (size_bits(reals[i]) > float_infinity ||
               (size_bits(reals[i]) == float_infinity && is_zero(factor))) {
      steps = bit_cast<float>(bit_cast<std::uint32_t>(reals[i]) | 0x7fc00000);
    }
    out.codes[i] = byte_code(format, steps);
  }
}

inline void encode_nvfp4(const Format& format, const float* reals, std::int64_t count,
                         float magnitude, const BlocksOut& out) {
  const FormatRules& rules = format.rules;
  *out.scales = nvfp4_scale_code(rules, magnitude, out.tensor_scale);
  const float step = nvfp4_step(rules, *out.scales, out.tensor_scale);
  const float inverse =
      rules.tensor_scale == TensorScale::divides ? out.tensor_scale : over(1.0F, out.tensor_scale);
  const float factor = over_unless_zero(inverse, cast_value(DType::float8_e4m3fn, *out.scales));
  for (std::int64_t i = 0; i < count; ++i) {
    out.codes[i] =
        byte_code(format, rules.division == Division::exact ? over_unless_zero(reals[i], step)
                                                            : times(reals[i], factor));
  }
}

/// Whether the format has a result for a block with this element.
constexpr bool takes_element(const Format& format, float real) {
  if (size_bits(real) < float_infinity || format.scaling <= Scaling::given) {
    return true;
  }
  const bool has_nan =
      is_float(format.element) && row_of(format.element).specials != Specials::none;
  // torchao's codes for a NaN in FP6 and FP4 spill out of their fields.
  const bool is_torchao = format.rules.tiny != TinyScale::clamps;
  return format.scaling == Scaling::mx && format.rules.non_finite != NonFinite::refused &&
         (size_bits(real) == float_infinity || has_nan || !is_torchao);
}

inline bool encode_block(const Format& format, const float* reals, std::int64_t count,
                         const BlocksOut& out) {
  if (format.scaling == Scaling::gguf) {
    return gguf::encode_block(*format.gguf, format.rules, reals, out.codes);
  }
  if (format.scaling == Scaling::none) {
    const DType stored = size_of(format.element) == 2 ? DType::uint16 : DType::uint8;
    for (std::int64_t i = 0; i < count; ++i) {
      write_bits(stored, out.codes, i, cast_code(format.element, format.rules, reals[i]));
    }
    return true;
  }
  if (format.scaling == Scaling::given) {
    for (std::int64_t i = 0; i < count; ++i) {
      out.codes[i] = byte_code(format, steps_of(format.rules.division, reals[i], float_scale(out)),
                               zero_point_of(format, out));
    }
    return true;
  }
  const Extremes found = extremes_of(reals, count);
  if (!takes_element(format, found.extreme)) {
    return false;
  }
  if (format.scaling == Scaling::mx) {
    encode_mx(format, reals, count, found.magnitude(), out);
  } else if (format.scaling == Scaling::nvfp4) {
    encode_nvfp4(format, reals, count, found.magnitude(), out);
  } else {
    encode_by_range(format, reals, count, found, out);
  }
  return true;
}

inline void decode_block(const Format& format, const BlocksIn& in, std::int64_t count,
                         float* reals) {
  if (format.scaling == Scaling::gguf) {
    return gguf::decode_block(*format.gguf, format.rules, in.codes, reals);
  }
  float scale = 1;
  if (format.scaling == Scaling::mx) {
    scale = times(cast_value(DType::float8_e8m0fnu, *in.scales),
                  to_float(two_to_the(is_float(format.element) ? 0 : -mx_int8_unit_bits)));
  } else if (format.scaling == Scaling::nvfp4) {
    scale = nvfp4_step(format.rules, *in.scales, in.tensor_scale);
  } else if (format.has_float_scales()) {
    scale = float_scale(in);
  }
  const DType stored = size_of(format.element) == 2 ? DType::uint16 : DType::uint8;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto code = static_cast<int>(read_bits(stored, in.codes, i));
    const float value =
        is_float(format.element)
            ? cast_value(format.element, static_cast<std::uint32_t>(code))
            : to_float(integer_of(format.element, code) - zero_point_of(format, in));
    reals[i] = format.scaling == Scaling::none ? value : times(value, scale);
  }
}

/// The last block may be short where the format allows that. False if the format has no result for
/// an element.
inline bool encode_blocks(const Format& format, const float* reals, std::int64_t count,
                          const BlocksOut& out) {
  bool is_defined = true;
  for (std::int64_t first = 0; is_defined && first < count; first += format.block) {
    is_defined = encode_block(format, reals + first, smaller(format.block, count - first),
                              out.from(format, first));
  }
  return is_defined;
}

inline void decode_blocks(const Format& format, const BlocksIn& in, std::int64_t count,
                          float* reals) {
  for (std::int64_t first = 0; first < count; first += format.block) {
    decode_block(format, in.from(format, first), smaller(format.block, count - first),
                 reals + first);
  }
}

}  // namespace qnpu::detail
