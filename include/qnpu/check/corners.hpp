// The inputs on which an engine itself overflows or is undefined. qnpu gives the true value there.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "qnpu/check/oddities.hpp"
#include "qnpu/check/wrapped.hpp"
#include "qnpu/model/case.hpp"
#include "qnpu/model/text.hpp"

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
  if (rounds_twice(rounding) && multiplier.shift > 0 &&
      !fits<std::int32_t>(shift_right(accumulator, -multiplier.shift, Direction::floor))) {
    return "the accumulator's left shift is beyond int32";
  }
  if (!fits<std::int32_t>(round_once(accumulator, multiplier, Direction::nearest_up))) {
    return "the rescaled value is beyond int32";
  }
  return nullptr;
}

inline const char* element_corner(const Case& call, const Step& step, std::int64_t position) {
  if (std::holds_alternative<Quantize>(call.op)) {
    if (is_nan(call.inputs[0].get(position))) {
      return "the input is NaN";
    }
    const bool saturated =
        step.unclamped == lowest<std::int32_t> || step.unclamped == highest<std::int32_t>;
    return saturated ? "the input over the scale is beyond int32" : nullptr;
  }
  return step.has_multiplier ? rescale_corner(step.accumulator(), step.multiplier,
                                              step.stage.rounding, step.is_wide)
                             : nullptr;
}

inline bool may_hold_huge_real(const Tensor& input, const QuantParams& quant) {
  float least = quant.scale();
  for (std::int64_t i = 0; i < quant.scale_count(); ++i) {
    least = smaller(least, quant.scale(i));
  }
  // As integers, NaN and the infinities lie above every finite magnitude.
  const auto limit =
      bit_cast<std::uint32_t>(to_float(smaller(widen(least) * 0x1p30, widen(highest<float>))));
  std::uint32_t largest = 0;
  for (std::int64_t i = 0, count = input.elements(); i < count; ++i) {
    largest = larger<std::uint32_t>(
        largest, bit_cast<std::uint32_t>(static_cast<const float*>(input.data())[i]) & 0x7fffffffU);
  }
  return largest >= limit;
}

/// A cheap test that spares nearly every case the search, element by element.
inline bool may_reach_corner(const Case& call, const DefinedCase& defined) {
  if (const auto* params = defined.definition.params_if<Quantize::Params>()) {
    return call.inputs[0].info().dtype != DType::float32 ||
           may_hold_huge_real(call.inputs[0], params->quant);
  }
  const std::vector<Rescale> rescales = defined.definition.rescales(defined.operands());
  return defined.definition.has_step() &&
         std::any_of(rescales.begin(), rescales.end(), [](const Rescale& rescale) {
           return rescale_corner(rescale.bound, rescale.multiplier, Rounding::double_round,
                                 rescale.is_wide) != nullptr;
         });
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
    const Elements codes(input.info(), input.data());
    const std::int64_t largest = largest_code(codes, first, params.depth);
    std::int64_t sum = 0;
    for (std::int64_t i = first; i < first + params.depth; ++i) {
      sum += terms[static_cast<std::size_t>(largest - codes[i])];
    }
    if (sum >= limit) {
      return first;
    }
  }
  return -1;
}

/// The first element of an int16 softmax whose distance to its row's largest leaves int32 when it
/// is shifted left, or -1. An attention mask gives the input such a scale.
inline std::int64_t first_distant_code(const Tensor& input, const SoftmaxParams& params) {
  const Elements codes(input.info(), input.data());
  const int shift = params.is_int16 && input.has_data() ? params.multiplier.shift : 0;
  for (std::int64_t first = 0; shift > 15 && first < input.elements(); first += params.depth) {
    const std::int64_t largest = largest_code(codes, first, params.depth);
    for (std::int64_t i = first; i < first + params.depth; ++i) {
      if (largest - codes[i] > (shift > 31 ? 0 : power_of_two(31 - shift))) {
        return i;
      }
    }
  }
  return -1;
}

/// The two halves of a sentence on a corner. The first is empty where there is none.
struct Corner {
  std::string event;
  const char* consequence =
      ", where the engine's own result is undefined; qnpu gives the saturated true value.";
};

inline std::string softmax_corner(const Case& call, const SoftmaxParams& params) {
  const Shape& shape = call.inputs[0].info().shape;
  if (const std::int64_t distant = first_distant_code(call.inputs[0], params); distant >= 0) {
    return "At " + list_text(coordinates_of(distant, shape)) +
           " the distance to the row's largest value overflows int32";
  }
  const std::int64_t first = first_crowded_row(call, params);
  return first < 0 ? std::string()
                   : "In the row from " + list_text(coordinates_of(first, shape)) +
                         " too many values lie near the largest";
}

inline Corner first_corner(const Case& call, const DefinedCase& defined) {
  const Definition& definition = defined.definition;
  if (const auto input = overflowing_input(call, defined)) {
    return {"Input " + std::to_string(*input) + " holds real values beyond float32"};
  }
  if (const auto* softmax = definition.params_if<SoftmaxParams>()) {
    return {softmax_corner(call, *softmax)};
  }
  if (is_overscaled_sum(definition)) {
    const auto* sum = definition.params_if<BinaryParams>();
    return {"The output scale " + number_text(widen(sum->output_scale)) +
            " is so small beside the inputs' " + number_text(widen(sum->left.scale)) + " and " +
            number_text(widen(sum->right.scale)) + " that the last multiplier reaches 1"};
  }
  const Operands in = defined.operands();
  const Shape& shape = call.outputs[0].info().shape;
  const std::int64_t count = may_reach_corner(call, defined) ? shape.elements() : 0;
  for (std::int64_t position = 0; position < count; ++position) {
    if (const char* event = element_corner(call, definition.step(in, position), position)) {
      Corner corner{"At " + list_text(coordinates_of(position, shape)) + " " + event};
      if (is_float(call.inputs[0].info().dtype) && is_nan(call.inputs[0].get(position))) {
        corner.consequence = ", on which engines differ; qnpu gives the zero point.";
      }
      return corner;
    }
  }
  return {};
}

}  // namespace detail

/// A sentence on the first corner that a valid case reaches, or else on an oddity, or nothing.
inline std::string find_corner(const Case& call) {
  const Result<DefinedCase> defined = define_case(call);
  if (!defined) {
    return {};
  }
  const detail::Corner corner = detail::first_corner(call, *defined);
  return corner.event.empty() ? detail::find_oddity(call, defined->definition)
                              : corner.event + corner.consequence;
}

}  // namespace qnpu
