// A user's own layer with new inputs, whose output settles what the old one left open.
//
// A cause stays open where the output is too small to solve for, where most of it clamps, or where
// the inputs never reach the case in which two faults differ. So the probe has a larger batch of
// independent random codes, mostly at a size that seldom clamps, and then at the extremes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "qnpu/model/case.hpp"

namespace qnpu {
namespace detail {

/// Weights, biases and indices stay as they are.
inline bool is_redrawn(const Case& call, std::size_t input) {
  const TensorInfo& info = call.inputs[input].info();
  return !port_at(info_of(call.op).signature.inputs, input).is(Port::constant) &&
         !is_absent(info) &&
         (is_float(info.dtype) || !info.quant.empty() ||
          (input == 0 && is_activation_type(info.dtype)));
}

/// The call with `factor` times the batch in its outputs and in its first `count` inputs.
inline Case with_larger_batch(Case call, std::int64_t factor, std::size_t count) {
  const Shape output = call.outputs[0].info().shape;
  const auto enlarge = [factor](Tensor& tensor) {
    TensorInfo info = tensor.info();
    if (!info.shape.empty()) {
      info.shape[0] *= factor;
    }
    tensor = Tensor(info);
  };
  for (std::size_t i = 0; i < smaller(count, call.inputs.size()); ++i) {
    const Shape& shape = call.inputs[i].info().shape;
    if (is_redrawn(call, i) &&
        (i == 0 || (shape.rank() == output.rank() && !shape.empty() && shape[0] == output[0]))) {
      enlarge(call.inputs[i]);
    }
  }
  for (Tensor& tensor : call.outputs) {
    enlarge(tensor);
  }
  return call;
}

/// `reach` is the share of the type's range that most codes keep to, around the zero point.
inline Result<Tensor> drawn_input(const TensorInfo& info, const TensorInfo& output, double reach,
                                  std::mt19937& random) {
  QNPU_LET(tensor, Tensor::allocate(info));
  const bool is_real = is_float(info.dtype);
  const TensorInfo& coded = is_real ? output : info;
  const Bounds type = bounds_of(is_activation_type(coded.dtype) ? coded.dtype : DType::int8);
  const double zero = type.clamp(coded.quant.zero_point());
  const double span = (type.high - type.low) * reach;
  for (std::int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    double low = larger<double>(type.low, zero - span);
    double high = smaller<double>(type.high, zero + span);
    // The last three eighths: all codes, the lowest and the highest.
    if (const std::int64_t eighth = i * 8 / count; eighth >= 5) {
      const double quarter = (type.high - type.low) / 4.0;
      low = eighth == 7 ? type.high - quarter : type.low;
      high = eighth == 6 ? type.low + quarter : type.high;
    }
    // Quarter steps put real inputs on ties. The distributions of <random> differ by platform.
    const auto quarters = static_cast<std::uint32_t>(4 * (high - low + 1));
    const std::int64_t drawn =
        4 * static_cast<std::int64_t>(low) + static_cast<std::int64_t>(random() % quarters);
    if (is_real) {
      tensor.set(i, (static_cast<double>(drawn) / 4 - zero) * widen(coded.quant.scale()));
    } else {
      tensor.set(i, type.clamp(shift_right(drawn, 2, Direction::floor)));
    }
  }
  return tensor;
}

/// The share of the output's first half that lies at the type's limits, or at its own extremes.
inline double clamped_share(const Tensor& output) {
  const std::int64_t count = output.elements() / 2;
  double least = highest<double>;
  double most = lowest<double>;
  for (std::int64_t i = 0; i < count; ++i) {
    least = smaller(least, output.get(i));
    most = larger(most, output.get(i));
  }
  double clamped = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    clamped += output.get(i) == least || output.get(i) == most ? 1 : 0;
  }
  return clamped / static_cast<double>(larger<std::int64_t>(count, 1));
}

}  // namespace detail

inline namespace QNPU_BUILD {

/// The outputs are descriptions, for the device to fill. The batch grows only where the operator
/// allows it, and to at most about 16 million elements.
inline Result<Case> make_probe_for(const Case& call) {
  using namespace detail;
  QNPU_LET(defined, define_case(call));
  const TensorInfo& output = call.outputs[0].info();
  const std::int64_t elements = larger<std::int64_t>(output.shape.elements(), 1);
  const std::int64_t terms = info_of(call.op).terms(address_of(call.op), defined.inputs);
  const std::int64_t channels =
      output.shape.rank() == 4 && call.inputs[0].info().layout == Layout::nchw
          ? output.shape[1]
          : output.shape.last();
  const std::int64_t wanted =
      larger<std::int64_t>(1 << 16, saturating_multiply(16 * terms, channels));
  const std::int64_t room = (1 << 24) / larger(elements, call.inputs[0].elements());
  const std::int64_t factor =
      clamped<std::int64_t>(divide_up(wanted, elements), 1, larger<std::int64_t>(room, 1));
  Case probe = with_larger_batch(call, factor, call.inputs.size());
  probe = define_case(probe) ? probe : with_larger_batch(call, factor, 1);
  probe = define_case(probe) ? probe : with_larger_batch(call, 1, 0);
  Case best = probe;
  double best_share = 2;
  // The widest inputs win, unless narrower ones clamp clearly less.
  for (double reach = 1; reach > 1.0 / 40 && best_share > 0.1; reach /= 2) {
    std::mt19937 random(1);
    for (std::size_t i = 0; i < probe.inputs.size(); ++i) {
      if (is_redrawn(probe, i)) {
        QNPU_LET(drawn, drawn_input(probe.inputs[i].info(), output, reach, random));
        probe.inputs[i] = drawn;
      }
    }
    QNPU_LET(outputs, run_case(probe));
    if (const double share = clamped_share(outputs[0]); share < best_share - 0.05) {
      best = probe;
      best_share = share;
    }
  }
  return best;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
