// The real-valued result in double, against which both sides of a mismatch are measured.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>

#include "qnpu/check/report.hpp"
#include "qnpu/check/trace.hpp"

#include "qnpu/core/hide_min_max.inc"

#include <Eigen/Core>

#include "qnpu/core/restore_min_max.inc"

namespace qnpu {

/// From a row-major position in the output to its unrounded code: the real result over the output's
/// scale, plus its zero point, held within the activation's and the type's range.
using Truth = std::function<double(std::int64_t)>;

namespace detail {

inline double real_at(const Tensor& tensor, std::int64_t position) {
  const TensorInfo& info = tensor.info();
  if (is_float(info.dtype)) {
    return tensor.get(position);
  }
  const std::int64_t channel =
      info.quant.is_per_channel() ? channels_of(info).channel_of(position) : 0;
  return (tensor.get(position) - info.quant.zero_point(channel)) * widen(info.quant.scale(channel));
}

/// `real(position)` as an unrounded code of the case's output.
template <class Real>
Truth in_output_codes(const Case& call, RealRange range, Real real) {
  return [&call, range, real](std::int64_t position) {
    const TensorInfo& output = call.outputs[0].info();
    const std::int64_t channel = channels_of(output).channel_of(position);
    const double value = real(position);
    const double steps = is_nan(value) ? 0
                                       : clamped(value, widen(range.low), widen(range.high)) /
                                             widen(output.quant.scale(channel));
    return clamped(steps + output.quant.zero_point(channel),
                   static_cast<double>(lowest_code(output.dtype)),
                   static_cast<double>(highest_code(output.dtype)));
  };
}

inline double real_convolution(const Case& call, const ConvDerivation& derivation,
                               std::int64_t position) {
  const ConvParams& params = derivation.params;
  const Cell cell = cell_at(params.geometry.output, position);
  const std::int64_t sum =
      exact_sum(call, params, derivation.weights.zero_point(cell.channel), cell);
  const double scales =
      widen(derivation.input_scale) * widen(derivation.weights.scale(cell.channel));
  const double unit = derivation.given.empty()
                          ? scales
                          : derivation.given[cell.channel].value() * widen(derivation.output_scale);
  double bias = 0;
  if (call.inputs.size() > 2 && call.inputs[2].elements() > 0) {
    bias = call.inputs[2].get(cell.channel) / (is_float(call.inputs[2].info().dtype) ? scales : 1);
  }
  return (static_cast<double>(sum) + bias) * unit;
}

template <class Op>
double real_curve(const Op& op, double real) {
  if constexpr (std::is_same_v<Op, LeakyRelu>) {
    return real < 0 ? real * widen(op.alpha) : real;
  } else if constexpr (std::is_same_v<Op, Sigmoid>) {
    return 0.5 + 0.5 * std::tanh(real / 2);
  } else if constexpr (std::is_same_v<Op, Tanh>) {
    return std::tanh(real);
  } else if constexpr (std::is_same_v<Op, HardSwish>) {
    return real * clamped(real + 3, 0.0, 6.0) / 6;
  } else {
    static_cast<void>(op);
    return real;
  }
}

template <class Op, class Params>
double real_result(const Case& call, const Op& op, [[maybe_unused]] const Params& params,
                   std::int64_t position) {
  const Tensor& input = call.inputs[0];
  [[maybe_unused]] const double input_scale = widen(input.info().quant.scale());
  if constexpr (has_weights<Op>) {
    return real_convolution(call, params, position);
  } else if constexpr (is_binary<Op>) {
    const auto [first, second] = operand_positions(call, position);
    const double left = real_at(input, first);
    const double right = real_at(call.inputs[1], second);
    return std::is_same_v<Op, Mul> ? left * right
                                   : left + (std::is_same_v<Op, Sub> ? -right : right);
  } else if constexpr (std::is_same_v<Op, Pool2d>) {
    const Cell cell = cell_at(params.output, position);
    const reference::PoolWindow window = reference::pool_window(params, cell.row, cell.column);
    double sum = 0;
    double largest = lowest<float>;
    with_codes(input, [&](const auto* codes) {
      reference::for_each_code(params, window, codes, cell, [&](std::int32_t code) {
        const double real = (code - params.input_zero_point) * widen(params.input_scale);
        sum += real;
        largest = larger(largest, real);
      });
    });
    return op.kind == PoolKind::maximum
               ? largest
               : sum / static_cast<double>(larger<std::int64_t>(window.count, 1));
  } else if constexpr (std::is_same_v<Op, Mean>) {
    const std::int64_t sum = with_codes(
        input, [&](const auto* codes) { return reference::mean_sum(params, codes, position); });
    return static_cast<double>(sum) * input_scale /
           static_cast<double>(larger<std::int64_t>(params.averaged.elements(), 1));
  } else if constexpr (std::is_same_v<Op, Softmax>) {
    Eigen::ArrayXd row(static_cast<Eigen::Index>(params.depth));
    for (Eigen::Index i = 0; i < row.size(); ++i) {
      row[i] =
          code_at(input, position - position % params.depth + i) * input_scale * widen(op.beta);
    }
    const Eigen::ArrayXd powers = (row - row.maxCoeff()).exp();
    return powers[static_cast<Eigen::Index>(position % params.depth)] / powers.sum();
  } else if constexpr (std::is_same_v<Op, Requantize>) {
    const std::int64_t channel = params.channels.channel_of(position);
    const double unit = params.given.empty()
                            ? widen(params.input.scale(channel))
                            : params.given[channel].value() * widen(params.output.scale(channel));
    return (input.get(position) - params.input.zero_point(channel)) * unit;
  } else {
    return real_curve(op, real_at(input, position));
  }
}

}  // namespace detail

/// For a case that `run_case` accepts, which must outlive the result. Empty where the operator has
/// nothing to round: dequantize and the operators that move data.
inline Truth make_truth(const Case& call) {
  return std::visit(
      [&](const auto& op) -> Truth {
        using Op = std::decay_t<decltype(op)>;
        if constexpr (detail::is_traced<Op> || std::is_same_v<Op, Softmax>) {
          const auto params = detail::derive_case(op, call);
          if (params.ok() &&
              !(std::is_same_v<Op, Pool2d> && call.outputs[0].info().quant.empty())) {
            return detail::in_output_codes(call, detail::real_range(op, 0),
                                           [&call, op, derived = *params](std::int64_t position) {
                                             return detail::real_result(call, op, derived,
                                                                        position);
                                           });
          }
        }
        return {};
      },
      call.op);
}

/// How near `expected` and the case's own first output come to the real-valued result.
inline std::optional<TruthComparison> compare_with_truth(const Case& call, const Tensor& expected) {
  constexpr std::int64_t most = 1024;
  const Truth truth = make_truth(call);
  const Tensor& actual = call.outputs[0];
  if (!truth || actual.elements() == 0) {
    return std::nullopt;
  }
  TruthComparison result;
  // An odd step visits every channel in turn.
  const std::int64_t step = (actual.elements() / most) | 1;
  result.measured = detail::divide_up(actual.elements(), step);
  Eigen::ArrayXd expected_errors(static_cast<Eigen::Index>(result.measured));
  Eigen::ArrayXd actual_errors(expected_errors.size());
  for (Eigen::Index i = 0; i < expected_errors.size(); ++i) {
    const double real = truth(i * step);
    expected_errors[i] = expected.get(i * step) - real;
    actual_errors[i] = actual.get(i * step) - real;
  }
  const auto error_of = [](const Eigen::ArrayXd& errors) {
    return RealError{std::sqrt(errors.square().mean()), errors.abs().maxCoeff()};
  };
  result.expected = error_of(expected_errors);
  result.actual = error_of(actual_errors);
  std::int64_t seen = 0;
  static_cast<void>(detail::for_each_difference(
      expected.view(), actual.view(),
      [&](std::int64_t position, double wanted, double got, double) {
        if (seen++ < most) {
          const double real = truth(position);
          result.expected.nearer += std::abs(wanted - real) < std::abs(got - real) ? 1 : 0;
          result.actual.nearer += std::abs(got - real) < std::abs(wanted - real) ? 1 : 0;
        }
      }));
  return result;
}

}  // namespace qnpu
