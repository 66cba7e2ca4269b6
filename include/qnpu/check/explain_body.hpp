// Explains an element by watching its operator's definition compute it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "qnpu/check/corners.hpp"
#include "qnpu/check/explain.hpp"
#include "qnpu/check/truth.hpp"

namespace qnpu {
namespace detail {

class Explainer final : public Observer {
 public:
  Explainer(const Case& call, Explanation& result)
      : call_(call), result_(result), reads_(call.inputs.size()) {}

  void read(std::size_t input, std::int64_t position) override {
    Reads& reads = reads_[input];
    if (reads.count++ < shown) {
      reads.positions.push_back(position);
    }
  }
  void note(const char* label, std::int64_t value) override {
    notes_.push_back({label, std::to_string(value)});
  }

  void add(const std::string& label, const std::string& value) {
    result_.steps.push_back({label, value});
  }
  void add(const std::string& label, std::int64_t value) { add(label, std::to_string(value)); }

  /// What was read, by port, and then what was noted.
  void add_observed() {
    const Ports ports = info_of(call_.op).signature.inputs;
    for (std::size_t input = 0; input < reads_.size(); ++input) {
      if (reads_[input].count > 0) {
        add_reads(port_at(ports, input).name(), call_.inputs[input], reads_[input]);
      }
    }
    result_.steps.insert(result_.steps.end(), notes_.begin(), notes_.end());
  }

  void add_step(const Step& step) {
    if (step.has_sum && (step.bias != 0 || step.real_bias != 0)) {
      add("sum of products", step.sum);
      add("bias", step.real_bias != 0 ? number_text(widen(step.real_bias)) + " (in float32)"
                                      : std::to_string(step.bias));
    }
    if (step.has_sum) {
      add("accumulator", step.accumulator());
    }
    if (step.divisor > 0) {
      add("divisor", step.divisor);
    }
    if (step.has_multiplier) {
      add_rescale(step);
    }
    add("rounded", step.unclamped - step.stage.zero_point);
    add("plus zero point " + std::to_string(step.stage.zero_point), step.unclamped);
    const Bounds bounds = step.stage.bounds;
    add("clamped to " + list_text({bounds.low, bounds.high}), bounds.clamp(step.unclamped));
  }

 private:
  static constexpr std::int64_t shown = 32;

  struct Reads {
    std::vector<std::int64_t> positions;
    std::int64_t count = 0;
  };

  void add_reads(const std::string& port, const Tensor& input, const Reads& reads) {
    const TensorInfo& info = input.info();
    const std::int64_t first = reads.positions[0];
    std::string text;
    for (const std::int64_t position : reads.positions) {
      text += (text.empty() ? "" : " ") + number_text(input.get(position));
    }
    if (reads.count > shown) {
      text += " ... (" + std::to_string(reads.count) + " in all)";
    } else if (reads.count == 1 && is_integer(info.dtype) && !info.quant.empty()) {
      text += " (real " + number_text(Elements(info, input.data()).real(first)) + ")";
    }
    add(port, text);
    if (reads.count > 1 && is_activation_type(info.dtype)) {
      add(port + " zero point", info.quant.zero_point(scale_index(info, first)));
    }
  }

  void add_rescale(const Step& step) {
    const Multiplier multiplier = step.multiplier;
    const OutputStage& stage = step.stage;
    const std::int64_t accumulator = step.accumulator();
    add("multiplier",
        std::to_string(multiplier.mantissa) + " (scale " + number_text(multiplier.value()) + ")");
    add("shift", multiplier.shift);
    add("unrounded product",
        number_text((static_cast<double>(accumulator) + widen(step.real_bias)) * multiplier.value(),
                    12));
    if (stage.formula != Formula::scheme) {
      add("rounding", name(stage.formula));
      return;
    }
    add("rounding", name(stage.rounding));
    if (rounds_twice(stage.rounding) && multiplier.shift < 0) {
      const std::int64_t high =
          shift_product(accumulator, multiplier.mantissa, 31, Direction::nearest_up);
      add("high multiply, rounded", high);
      add("shifted right by " + std::to_string(-multiplier.shift),
          number_text(static_cast<double>(high) * two_to_the(multiplier.shift), 12));
    } else if (stage.rounding == Rounding::preshift16) {
      const Multiplier narrow = quantize_multiplier(multiplier.value(), MultiplierRule::q15);
      add("shifted to 16 bits",
          saturate<std::int16_t>(shift_right(accumulator, -narrow.shift, Direction::nearest_up)));
    } else if (is_float(stage.rounding) && step.real_bias == 0) {
      add("float32 product",
          number_text(widen(times(to_float(accumulator), float_scale(multiplier)))));
    }
  }

  const Case& call_;
  Explanation& result_;
  std::vector<Reads> reads_;
  std::vector<Explanation::Step> notes_;
};

}  // namespace detail

inline namespace QNPU_BUILD {

QNPU_CHECKER_API Result<Explanation> explain(const Case& call, const Dims& coordinates,
                                             const RunOptions& options) {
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
  QNPU_LET(defined, define_case(call));
  const Definition& definition = defined.definition;
  Explanation result{coordinates, {}, {}};
  detail::Explainer explainer(call, result);
  if (definition.has_step()) {
    const Step step = definition.step(defined.operands(&explainer), position);
    explainer.add_observed();
    explainer.add_step(step);
    const char* corner = detail::element_corner(call, step, position);
    result.corner = corner != nullptr ? corner : "";
  } else if (definition.has_source()) {
    if (const Source source = definition.source(defined.operands(), position);
        source.position >= 0) {
      explainer.add("copied from", list_text(coordinates_of(
                                       source.position, call.inputs[source.input].info().shape)));
      explainer.read(source.input, source.position);
    }
    explainer.add_observed();
  } else if (!call.inputs.empty() && call.inputs[0].info().shape == shape) {
    explainer.read(0, position);
    explainer.add_observed();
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
