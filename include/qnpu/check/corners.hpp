// The inputs on which an engine itself overflows or is undefined. qnpu gives the true value there.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>

#include "qnpu/check/trace.hpp"
#include "qnpu/model/text.hpp"
#include "qnpu/spec/softmax.hpp"

namespace qnpu {
namespace detail {

/// What goes wrong in the engine for this accumulator, or null.
inline const char* rescale_corner(std::int64_t accumulator, Multiplier multiplier,
                                  Rounding rounding, bool is_wide) {
  if (is_wide ? magnitude(accumulator) >= std::uint64_t{power_of_two(47)}
              : !fits<std::int32_t>(accumulator)) {
    return is_wide ? "the accumulator is beyond 48 bits" : "the accumulator is beyond int32";
  }
  if (is_wide && !is_float(rounding) && multiplier.shift > 7) {
    return "the multiplier is 128 or more with a 64-bit accumulator";
  }
  const bool shifts_left =
      rounding == Rounding::double_round || rounding == Rounding::double_round_up;
  if (shifts_left && multiplier.shift > 0 &&
      !fits<std::int32_t>(shift_right(accumulator, -multiplier.shift, Direction::floor))) {
    return "the accumulator's left shift is beyond int32";
  }
  if (!fits<std::int32_t>(round_once(accumulator, multiplier, Direction::nearest_up))) {
    return "the rescaled value is beyond int32";
  }
  return nullptr;
}

inline const char* element_corner(const Case& call, const Trace& trace, std::int64_t position) {
  if (std::holds_alternative<Quantize>(call.op)) {
    if (is_nan(call.inputs[0].get(position))) {
      return "the input is NaN";
    }
    const bool saturated =
        trace.unclamped == lowest<std::int32_t> || trace.unclamped == highest<std::int32_t>;
    return saturated ? "the input over the scale is beyond int32" : nullptr;
  }
  return trace.multiplier ? rescale_corner(trace.accumulator(), *trace.multiplier,
                                           trace.stage.rounding, trace.is_wide)
                          : nullptr;
}

/// A cheap test that spares nearly every case the search, element by element.
template <class Op, class Params>
bool may_reach_corner(const Case& call, [[maybe_unused]] const Params& params) {
  const Tensor& input = call.inputs[0];
  [[maybe_unused]] const auto reaches = [](std::int64_t bound, Multiplier multiplier,
                                           bool is_wide = false) {
    return rescale_corner(bound, multiplier, Rounding::double_round, is_wide) != nullptr;
  };
  [[maybe_unused]] const std::int64_t span = power_of_two(8 * size_of(input.info().dtype));
  bool possible = false;
  if constexpr (has_weights<Op>) {
    const Filter& filter = params.params.geometry.filter;
    const AnyConstView bias = bias_of(call);
    for (std::int64_t i = 0; i < filter.outputs && !possible; ++i) {
      const ChannelParams channel = params.channel(i, bias);
      const std::int64_t bound =
          saturating_add(saturating_multiply(filter.depth(), 256 * span),
                         larger(channel.bias, saturating_multiply(channel.bias, -1)));
      possible = reaches(bound, channel.multiplier, params.reduces_multiplier);
    }
  } else if constexpr (std::is_same_v<Op, Quantize>) {
    float least = params.quant.scale();
    for (std::int64_t i = 0; i < params.quant.scale_count(); ++i) {
      least = smaller(least, params.quant.scale(i));
    }
    // As integers, NaN and the infinities lie above every finite magnitude.
    const auto limit =
        bit_cast<std::uint32_t>(to_float(smaller(widen(least) * 0x1p30, widen(highest<float>))));
    std::uint32_t largest = 0;
    for (std::int64_t i = 0, count = input.elements(); i < count; ++i) {
      largest = larger<std::uint32_t>(
          largest,
          bit_cast<std::uint32_t>(static_cast<const float*>(input.data())[i]) & 0x7fffffffU);
    }
    possible = largest >= limit;
  } else if constexpr (std::is_same_v<Op, Requantize>) {
    for (std::int64_t i = 0; i < params.channels.count && !possible; ++i) {
      const std::int64_t offset = params.input.zero_point(i);
      possible = reaches(highest_code(input.info().dtype) - offset, params.multiplier(i)) ||
                 reaches(lowest_code(input.info().dtype) - offset, params.multiplier(i));
    }
  } else if constexpr (is_binary<Op>) {
    const bool has_stage =
        params.form != BinaryForm::reals && params.form != BinaryForm::fused_floats;
    possible = has_stage && reaches(std::is_same_v<Op, Mul> ? span * span / 4 : power_of_two(30),
                                    params.multiplier);
  } else if constexpr (std::is_same_v<Op, Mean>) {
    possible = reaches(saturating_multiply(params.averaged.elements(), span), params.multiplier);
  } else if constexpr (is_one_of<Op, Relu, Clip, LeakyRelu>) {
    possible = reaches(span, params.multiplier) || reaches(span, params.second_multiplier);
  }
  return possible;
}

/// The first element of the first row whose sum of powers the engine's 8-bit softmax cannot divide
/// by, or -1: its last shift would pass 31 bits, or the sum itself int32.
inline std::int64_t first_crowded_row(const Case& call, const SoftmaxParams& params) {
  const Tensor& input = call.inputs[0];
  const std::int64_t limit = power_of_two(is_8_bit(call.outputs[0].info().dtype) ? 28 : 31);
  if (!is_8_bit(input.info().dtype) || !input.has_data() ||
      params.depth < limit / reference::softmax_term(reference::q31_one)) {
    return -1;
  }
  std::array<std::int32_t, 256> terms = {};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    terms[i] =
        reference::softmax_term(reference::softmax_power(params, static_cast<std::int32_t>(i)));
  }
  for (std::int64_t first = 0; first < input.elements(); first += params.depth) {
    const std::int64_t sum = with_codes(input, [&](const auto* codes) {
      const auto largest = *std::max_element(codes + first, codes + first + params.depth);
      std::int64_t total = 0;
      for (std::int64_t i = 0; i < params.depth; ++i) {
        total += terms[static_cast<std::size_t>(largest - codes[first + i])];
      }
      return total;
    });
    if (sum >= limit) {
      return first;
    }
  }
  return -1;
}

}  // namespace detail

/// A sentence on the first corner that a valid case reaches, or nothing.
inline std::string find_corner(const Case& call) {
  const char* consequence =
      ", where the engine's own result is undefined; qnpu gives the saturated true value";
  if (const auto* softmax = std::get_if<Softmax>(&call.op)) {
    const Result<SoftmaxParams> params = detail::derive_case(*softmax, call);
    const std::int64_t first = params ? detail::first_crowded_row(call, *params) : -1;
    return first < 0 ? std::string()
                     : "In the row from " +
                           list_text(coordinates_of(first, call.inputs[0].info().shape)) +
                           " too many values lie near the largest" + consequence + ".";
  }
  std::string refusal;
  const bool possible = std::visit(
      [&](const auto& op) {
        using Op = std::decay_t<decltype(op)>;
        if constexpr (detail::is_traced<Op>) {
          const auto params = detail::derive_case(op, call);
          if constexpr (is_binary<Op>) {
            if (params.ok() && params->form == BinaryForm::lifted && params->multiplier.shift > 0) {
              refusal = "The output scale " + number_text(detail::widen(params->output_scale)) +
                        " is so small beside the inputs' " +
                        number_text(detail::widen(params->left.scale)) + " and " +
                        number_text(detail::widen(params->right.scale)) +
                        " that the last multiplier reaches 1" + consequence + ".";
            }
          }
          return params.ok() && detail::may_reach_corner<Op>(call, *params);
        } else {
          return false;
        }
      },
      call.op);
  if (!possible || !refusal.empty()) {
    return refusal;
  }
  const Trial trial{call};
  const Result<Tracer> tracer = make_tracer(trial);
  const Shape& shape = call.outputs[0].info().shape;
  for (std::int64_t position = 0; tracer.ok() && position < shape.elements(); ++position) {
    if (const char* corner = detail::element_corner(call, (*tracer)(position), position)) {
      const bool is_nan =
          is_float(call.inputs[0].info().dtype) && detail::is_nan(call.inputs[0].get(position));
      return "At " + list_text(coordinates_of(position, shape)) + " " + corner +
             (is_nan ? ", on which engines differ; qnpu gives the zero point" : consequence) + ".";
    }
  }
  return {};
}

}  // namespace qnpu
