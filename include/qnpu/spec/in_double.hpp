// Operators in double, on the real numbers that their tensors stand for: how an engine computes
// what it has no integer kernel for. spread.hpp has the margin of such a result.
//
// An operator joins with an overload of `reals_of` in in_double_forms.hpp, which checks the shapes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "qnpu/spec/contract.hpp"

namespace qnpu {

/// The calls whose every element is one IEEE operation, which a kernel can do in float32.
enum class FloatOperation : std::uint8_t { other, add, subtract, multiply, divide, square_root };

/// The real results of one call.
struct Reals {
  /// Writes those of the positions in `range`, so that the elements of a row can share work.
  using Fill = std::function<void(const Operands& in, Interval range, double* results)>;

  Fill fill;
  /// A fused activation, or a clip.
  RealRange range = range_of(Activation::none);
  /// See `InDouble::spread`. Empty for 1.
  std::function<double(const Operands& in)> margin_factor = {};
  FloatOperation operation = FloatOperation::other;

  Reals as(FloatOperation single) const { return {fill, range, margin_factor, single}; }
  Reals with_margin(double factor) const {
    return {fill, range, [factor](const Operands& /*in*/) { return factor; }, operation};
  }

  /// For a weighted mean of floats, whose error goes with the first input's largest magnitude,
  /// however much of that cancels.
  Reals with_margin_of_input(double factor, const TensorInfo& output) const {
    if (!is_float(output.dtype)) {
      return *this;
    }
    const auto of_input = [results_of = fill, factor,
                           count = output.shape.elements()](const Operands& in) {
      const auto keep_larger = [](double& largest, double real) {
        largest = detail::is_finite(real) ? detail::larger(largest, std::abs(real)) : largest;
      };
      std::vector<double> results(static_cast<std::size_t>(count));
      results_of(in, {0, count}, results.data());
      double result = 0;
      double input = 0;
      for (const double real : results) {
        keep_larger(result, real);
      }
      for (std::int64_t i = 0, stop = in[0].info().shape.elements(); i < stop; ++i) {
        keep_larger(input, in[0].real(i));
      }
      return factor * (result > 0 ? input / result : 1);
    };
    return {fill, range, of_input};
  }

  /// For one IEEE operation, whose float result is fixed but for ties and flushed subnormals.
  Reals rounded_once(const TensorInfo& output) const {
    return is_float(output.dtype) ? with_margin(0x1p-40) : *this;
  }

  /// From `double real(const Operands&, std::int64_t position)`.
  template <class Real>
  static Reals each(Real real, RealRange range = range_of(Activation::none)) {
    return {[real](const Operands& in, Interval positions, double* results) {
              for (std::int64_t i = positions.begin; i < positions.end; ++i) {
                *results++ = real(in, i);
              }
            },
            range};
  }
};

/// The margin factor of a float sum of `count` terms: each addition may lose half a last place.
constexpr double summation_margin(std::int64_t count) {
  return detail::larger(static_cast<double>(count) / 16, 1.0);
}

struct DoubleParams {
  Reals::Fill fill;
  InDouble output;
  /// See `InDouble::spread`. Empty for 1.
  std::function<double(const Operands& in)> margin_factor = {};
  FloatOperation operation = FloatOperation::other;
  /// It is one such operation, and every tensor is float32 without a scale.
  bool is_in_float32 = false;

  static constexpr std::size_t scratch_bytes() { return 0; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    constexpr std::int64_t step = 2048;
    double results[step];
    const Interval own = part.of(out[0].elements(), memory_alignment);
    for (std::int64_t first = own.begin; first < own.end; first += step) {
      const std::int64_t stop = detail::smaller(first + step, own.end);
      fill(in, {first, stop}, results);
      for (std::int64_t i = first; i < stop; ++i) {
        // One float32 operation rounds before its activation, so a relu keeps an underflow's -0.
        const double exact = results[i - first];
        const double result = is_in_float32 ? detail::widen(detail::to_float(exact)) : exact;
        write_value(out[0].dtype, out[0].data, i, output.stored(result, i));
      }
    }
  }

  double real(const Operands& in, std::int64_t position) const {
    double result = 0;
    fill(in, {position, position + 1}, &result);
    return within(output.range, result);
  }

  bool spread(const Operands& in, Span<Spread> elements) const {
    std::vector<double> results(elements.size());
    fill(in, {0, static_cast<std::int64_t>(results.size())}, results.data());
    output.spread([&](std::int64_t i) { return results[static_cast<std::size_t>(i)]; }, elements,
                  margin_factor ? margin_factor(in) : 1);
    return true;
  }

  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit /*visit*/) const {}
};

/// Floats, or codes with a scale.
constexpr Status check_real_valued(const char* subject, const char* role,
                                   const TensorInfo& tensor) {
  const Scales scales =
      is_float(tensor.dtype) && !tensor.quant.is_list() ? Scales::unread : Scales::blocks;
  return check_any_port(subject, {role, ports::any_type, scales}, tensor);
}

namespace detail {

template <class Op, class = void>
inline constexpr bool has_reals = false;
template <class Op>
inline constexpr bool has_reals<
    Op, std::void_t<decltype(reals_of(std::declval<const Op&>(), Inputs(), TensorInfo()))>> = true;

/// It stands in for `OperatorInfo::define`.
template <class Op>
Result<Definition> define_reals(const void* address, Inputs inputs, Outputs outputs,
                                const Engine& /*engine*/) {
  const Op& op = *static_cast<const Op*>(address);
  if constexpr (has_reals<Op>) {
    QNPU_TRY(check_arity(op.name(), Op::signature, inputs.size(), outputs.size()));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      // An optional input is a bias, whose scale may follow from the others.
      const Port& port = port_at(Op::signature.inputs, i);
      QNPU_TRY(port.is(Port::optional) && inputs[i].quant.empty()
                   ? check_shape(op.name(), port.role, inputs[i].shape)
                   : check_real_valued(op.name(), port.role, inputs[i]));
    }
    QNPU_TRY(check_real_valued(op.name(), "the output", outputs[0]));
    QNPU_LET(reals, reals_of(op, inputs, outputs[0]));
    const auto is_plain = [](const TensorInfo& tensor) {
      return tensor.dtype == DType::float32 && tensor.quant.empty();
    };
    const bool is_in_float32 = reals.operation != FloatOperation::other && is_plain(outputs[0]) &&
                               std::all_of(inputs.begin(), inputs.end(), is_plain);
    return Definition::of(DoubleParams{std::move(reals.fill),
                                       {outputs[0], reals.range},
                                       std::move(reals.margin_factor),
                                       reals.operation,
                                       is_in_float32});
  } else {
    return unsupported(op.name(), "it has no form in double");
  }
}

}  // namespace detail
}  // namespace qnpu
