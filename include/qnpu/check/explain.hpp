// Every step behind one output element.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "qnpu/check/corners.hpp"
#include "qnpu/check/truth.hpp"

namespace qnpu {

struct Explanation {
  struct Step {
    std::string label;
    std::string value;
  };

  Dims coordinates;
  /// In the order of the computation.
  std::vector<Step> steps;
  /// Why the engine's own result is undefined here, or empty.
  std::string corner;
};

namespace detail {

class Explainer {
 public:
  Explainer(const Case& call, std::int64_t position, Explanation& result)
      : call_(call), position_(position), result_(result) {}

  void add(const std::string& label, const std::string& value) {
    result_.steps.push_back({label, value});
  }
  void add(const std::string& label, std::int64_t value) { add(label, std::to_string(value)); }

  template <class Op>
  void add_inputs(const Op& op) {
    if constexpr (has_weights<Op>) {
      add_products(*derive_case(op, call_));
    } else if constexpr (is_binary<Op>) {
      add_operands(*derive_case(op, call_));
    } else if constexpr (std::is_same_v<Op, Pool2d>) {
      const PoolParams params = *derive_case(op, call_);
      const Cell cell = cell_at(params.output, position_);
      List codes;
      with_codes(call_.inputs[0], [&](const auto* input) {
        reference::for_each_code(params, reference::pool_window(params, cell.row, cell.column),
                                 input, cell,
                                 [&](std::int32_t code) { codes.add(std::to_string(code)); });
      });
      add("inputs", codes.text());
      add("input zero point", params.input_zero_point);
    } else if constexpr (std::is_same_v<Op, Mean>) {
      add("inputs averaged", derive_case(op, call_)->averaged.elements());
      add("input zero point", call_.inputs[0].info().quant.zero_point());
    } else if constexpr (is_unary<Op> || is_one_of<Op, Quantize, Dequantize, Requantize, Softmax>) {
      add_input("input", 0, position_);
    }
  }

  void add_trace(const Trace& trace) {
    if (trace.sum && (trace.bias != 0 || trace.real_bias != 0)) {
      add("sum of products", *trace.sum);
      add("bias", trace.real_bias != 0 ? number_text(widen(trace.real_bias)) + " (in float32)"
                                       : std::to_string(trace.bias));
    }
    if (trace.sum) {
      add("accumulator", trace.accumulator());
    }
    if (trace.divisor > 0) {
      add("divisor", trace.divisor);
    }
    if (trace.multiplier) {
      add_rescale(trace, *trace.multiplier);
    }
    add("rounded", trace.unclamped - trace.stage.zero_point);
    add("plus zero point " + std::to_string(trace.stage.zero_point), trace.unclamped);
    const Bounds bounds = trace.stage.bounds;
    add("clamped to " + list_text({bounds.low, bounds.high}), bounds.clamp(trace.unclamped));
  }

 private:
  /// The first entries of a list that may be long.
  class List {
   public:
    void add(const std::string& entry) {
      if (count_++ < shown) {
        text_ += (text_.empty() ? "" : " ") + entry;
      }
    }
    std::string text() const {
      return count_ > shown ? text_ + " ... (" + std::to_string(count_) + " in all)" : text_;
    }

   private:
    static constexpr std::int64_t shown = 32;
    std::string text_;
    std::int64_t count_ = 0;
  };

  void add_input(const std::string& label, std::size_t index, std::int64_t position) {
    const Tensor& input = call_.inputs[index];
    std::string text = number_text(input.get(position));
    if (is_integer(input.info().dtype) && !input.info().quant.empty()) {
      text += " (real " + number_text(real_at(input, position)) + ")";
    }
    add(label, text);
  }

  void add_products(const ConvDerivation& derivation) {
    const Cell cell = cell_at(derivation.params.geometry.output, position_);
    List values;
    List weights;
    std::int64_t padded = 0;
    for_each_product(derivation.params.geometry, cell, [&](std::int64_t source, std::int64_t tap) {
      if (source < 0) {
        ++padded;
        return;
      }
      values.add(std::to_string(code_at(call_.inputs[0], source)));
      weights.add(std::to_string(code_at(call_.inputs[1], tap)));
    });
    add("inputs", values.text());
    add("input zero point", derivation.params.input_zero_point);
    add("weights", weights.text());
    add("weight zero point", derivation.weights.zero_point(cell.channel));
    if (padded > 0) {
      add("weights that meet no input, left out", padded);
    }
  }

  void add_operands(const BinaryParams& params) {
    const auto [first, second] = operand_positions(call_, position_);
    add_input("first input", 0, first);
    add_input("second input", 1, second);
    if (params.form == BinaryForm::lifted || params.form == BinaryForm::weighted) {
      add("first term",
          reference::binary_term(params, params.left, code_at(call_.inputs[0], first)));
      add("second term",
          reference::binary_term(params, params.right, code_at(call_.inputs[1], second)));
    }
  }

  void add_rescale(const Trace& trace, Multiplier multiplier) {
    const OutputStage& stage = trace.stage;
    const std::int64_t accumulator = trace.accumulator();
    add("multiplier",
        std::to_string(multiplier.mantissa) + " (scale " + number_text(multiplier.value()) + ")");
    add("shift", multiplier.shift);
    add("unrounded product",
        number_text(
            (static_cast<double>(accumulator) + widen(trace.real_bias)) * multiplier.value(), 12));
    if (stage.formula != Formula::scheme) {
      add("rounding", stage.formula == Formula::floor ? "floor" : "in double, ties to even");
      return;
    }
    add("rounding", name(stage.rounding));
    const bool twice =
        stage.rounding == Rounding::double_round || stage.rounding == Rounding::double_round_up;
    if (twice && multiplier.shift < 0) {
      const std::int64_t high =
          shift_product(accumulator, multiplier.mantissa, 31, Direction::nearest_up);
      add("high multiply, rounded", high);
      add("shifted right by " + std::to_string(-multiplier.shift),
          number_text(static_cast<double>(high) * two_to_the(multiplier.shift), 12));
    } else if (stage.rounding == Rounding::preshift16) {
      const Multiplier narrow = quantize_multiplier(multiplier.value(), MultiplierRule::q15);
      add("shifted to 16 bits",
          saturate<std::int16_t>(shift_right(accumulator, -narrow.shift, Direction::nearest_up)));
    } else if (is_float(stage.rounding) && trace.real_bias == 0) {
      add("float32 product",
          number_text(widen(times(to_float(accumulator), float_scale(multiplier)))));
    }
  }

  const Case& call_;
  std::int64_t position_;
  Explanation& result_;
};

}  // namespace detail

inline namespace QNPU_BUILD {

/// Explains the element of the case's first output at these coordinates.
inline Result<Explanation> explain(const Case& call, const Dims& coordinates,
                                   const RunOptions& options = {}) {
  QNPU_LET(expected, run_case(call, options));
  const Shape& shape = call.outputs[0].info().shape;
  if (coordinates.given_rank() != shape.rank()) {
    return invalid("explain", "there are {} coordinates for {} axes", coordinates.given_rank(),
                   shape.rank());
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (coordinates[axis] < 0 || coordinates[axis] >= shape[axis]) {
      return invalid("explain", "the coordinate {} is outside axis {}, of extent {}",
                     coordinates[axis], axis, shape[axis]);
    }
  }
  const std::int64_t position = offset_of(coordinates, dense_strides(shape));
  const Trial trial{call};
  QNPU_LET(tracer, make_tracer(trial));
  Explanation result{coordinates, {}, {}};
  detail::Explainer explainer(call, position, result);
  std::visit([&](const auto& op) { explainer.add_inputs(op); }, call.op);
  if (tracer) {
    const Trace trace = tracer(position);
    explainer.add_trace(trace);
    const char* corner = detail::element_corner(call, trace, position);
    result.corner = corner != nullptr ? corner : "";
  }
  if (const Truth truth = make_truth(call)) {
    explainer.add("real result as a code", number_text(truth(position)));
  }
  explainer.add("expected", number_text(expected[0].get(position)));
  if (call.outputs[0].has_data()) {
    explainer.add("the kernel gave", number_text(call.outputs[0].get(position)));
  }
  return result;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
