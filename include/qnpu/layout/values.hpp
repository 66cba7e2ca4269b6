// What a conversion does to each value, as decided by the two types and their quantization.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/core/validate.hpp"
#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/spec/quantize.hpp"

namespace qnpu::detail {

enum class ValueChange : std::uint8_t { none, flip_sign, quantize, dequantize, cast };

struct ValueRule {
  ValueChange change = ValueChange::none;
  DType from = DType::int8;
  DType to = DType::int8;
  /// Those of the side that holds codes, to quantize and dequantize.
  const QuantParams* quant = nullptr;
  QuantizeRule rounding = {};
};

/// Whether the codes of `to` are those of `from` plus `offset`, channel by channel.
constexpr bool same_reals(const QuantParams& from, const QuantParams& to, std::int32_t offset) {
  const std::int64_t channels = larger(larger(from.scale_count(), from.zero_point_count()),
                                       larger(to.scale_count(), to.zero_point_count()));
  for (std::int64_t i = 0; i < channels; ++i) {
    if (bit_cast<std::uint32_t>(from.scale(i)) != bit_cast<std::uint32_t>(to.scale(i)) ||
        std::int64_t{from.zero_point(i)} + offset != to.zero_point(i)) {
      return false;
    }
  }
  return true;
}

constexpr bool is_half(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16;
}

/// Whether a view of `Element`, which is void if erased, can hold float16 or bfloat16.
template <class Element>
inline constexpr bool may_hold_half = is_half(dtype_of<Element>);
template <>
inline constexpr bool may_hold_half<void> = true;

constexpr bool is_code_type(DType dtype) {
  return is_activation_type(dtype) || dtype == DType::int32;
}

/// After `choose_value_rule`: values change as in the engine's quantize or dequantize.
constexpr Status choose_rounding(const Engine& engine, ValueRule& rule) {
  const bool quantizes = rule.change == ValueChange::quantize;
  if (quantizes || rule.change == ValueChange::dequantize) {
    const char* op = quantizes ? Quantize::name() : Dequantize::name();
    QuantizeParams params{{}, *rule.quant, {}, {}};
    QNPU_TRY(params.follow(engine, op, quantizes ? rule.to : rule.from));
    rule.rounding = params.rule;
    if (params.form != RealsForm::usual) {
      return unsupported("convert", "{} has its own formula for this; call {} as a step of its own",
                         engine.name, op);
    }
  }
  return {};
}

/// `same_channels` says that, where both sides have lists, they follow the same axis.
constexpr Status choose_value_rule(const char* subject, const TensorInfo& from,
                                   const TensorInfo& to, bool same_channels, ValueRule& rule) {
  QNPU_TRY(check_whole_bytes("convert", from.dtype));
  rule.from = from.dtype;
  rule.to = to.dtype;
  const bool is_from_real = contains(ports::reals_to_quantize.set, from.dtype);
  const bool is_to_real = contains(ports::reals_to_quantize.set, to.dtype);
  if (is_from_real && is_to_real) {
    rule.change = from.dtype != to.dtype ? ValueChange::cast : ValueChange::none;
    return {};
  }
  if (is_from_real && is_code_type(to.dtype)) {
    rule.change = ValueChange::quantize;
    rule.quant = &to.quant;
    return check_has_scale(subject, "the destination", to);
  }
  if (is_to_real && is_code_type(from.dtype)) {
    rule.change = ValueChange::dequantize;
    rule.quant = &from.quant;
    return check_has_scale(subject, "the source", from);
  }
  std::int32_t offset = 0;
  if (from.dtype != to.dtype) {
    if (!is_8_bit(from.dtype) || !is_8_bit(to.dtype)) {
      return unsupported(subject, "{} does not convert to {}; codes change width by requantize",
                         name(from.dtype), name(to.dtype));
    }
    rule.change = ValueChange::flip_sign;
    offset = to.dtype == DType::uint8 ? 128 : -128;
  }
  if (from.quant.empty() || to.quant.empty() || is_float(from.dtype) ||
      (same_channels && same_reals(from.quant, to.quant, offset))) {
    return {};
  }
  return invalid(subject,
                 "the destination must have the source's scales and its zero points plus {}; "
                 "other parameters need requantize",
                 offset);
}

template <class Code>
void change_codes_by_index(const LoopNest& nest, const ValueRule& rule, const void* from,
                           void* to) {
  const QuantParams& quant = *rule.quant;
  for_each_offset(nest, [&](std::int64_t source, std::int64_t target, std::int64_t channel) {
    const float scale = quant.scale(channel);
    const std::int32_t zero_point = quant.zero_point(channel);
    if (rule.change == ValueChange::quantize) {
      static_cast<Code*>(to)[target] = quantize_value<Code>(static_cast<const float*>(from)[source],
                                                            scale, zero_point, rule.rounding);
    } else {
      static_cast<float*>(to)[target] =
          dequantize_value(static_cast<const Code*>(from)[source], scale, zero_point);
    }
  });
}

/// The plain loop that defines a conversion which changes its values.
template <class From, class To>
void change_by_index(const LoopNest& nest, const ValueRule& rule, const void* from, void* to) {
  if (rule.change == ValueChange::flip_sign) {
    for_each_offset(nest, [&](std::int64_t source, std::int64_t target, std::int64_t) {
      static_cast<std::uint8_t*>(to)[target] =
          to_uint8(static_cast<const std::int8_t*>(from)[source]);
    });
    return;
  }
  using Known = std::conditional_t<std::is_same_v<From, float>, To, From>;
  const auto change = [&](auto zero) {
    // A typed call compiles the loop for codes of its own size alone.
    using Code = std::conditional_t<std::is_integral_v<Known>, Known, decltype(zero)>;
    if constexpr (sizeof(Code) == sizeof(zero)) {
      change_codes_by_index<decltype(zero)>(nest, rule, from, to);
    }
    return Status{};
  };
  const DType codes = rule.change == ValueChange::quantize ? rule.to : rule.from;
  static_cast<void>(
      visit_dtype<std::int8_t, std::uint8_t, std::int16_t, std::int32_t>("convert", codes, change));
}

}  // namespace qnpu::detail
