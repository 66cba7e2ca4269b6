// What an accuracy study looks at: a real scale, and the arithmetic that approximates it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "qnpu/core/dtype.hpp"
#include "qnpu/engines/engine.hpp"
#include "qnpu/quant/rounding.hpp"

namespace qnpu {

/// The true result of an accumulator is `accumulator x scale + zero_point`.
struct Requantization {
  double scale = 1;
  DType dtype = DType::int8;
  std::int32_t zero_point = 0;
  /// Narrows the type's codes, as a fused activation does.
  Bounds bounds = {};

  constexpr Bounds codes() const {
    return {bounds.clamp(lowest_code(dtype)), bounds.clamp(highest_code(dtype))};
  }
};

constexpr Status check_requantization(const Requantization& task) {
  const char* subject = "accuracy";
  if (!detail::is_finite(task.scale) || task.scale < 1e-200 || task.scale > 1e200) {
    return invalid(subject, "the scale {} must be positive, from 1e-200 to 1e200", task.scale);
  }
  if (!is_activation_type(task.dtype)) {
    return unsupported(subject, "the output is {}, and must be int8, uint8 or int16",
                       name(task.dtype));
  }
  const std::int64_t low = lowest_code(task.dtype);
  const std::int64_t high = highest_code(task.dtype);
  if (task.zero_point < low || task.zero_point > high) {
    return invalid(subject, "the zero point {} is outside {}, from {} to {}", task.zero_point,
                   name(task.dtype), low, high);
  }
  if (task.bounds.low > task.bounds.high || task.bounds.low > high || task.bounds.high < low) {
    return invalid(subject, "the bounds {} and {} hold no code of {}", task.bounds.low,
                   task.bounds.high, name(task.dtype));
  }
  return {};
}

/// A rounding scheme, and how its multiplier is made.
struct Arithmetic {
  static constexpr int least_bits = 8;
  static constexpr int most_bits = 31;

  Rounding rounding = Rounding::double_round;
  MultiplierRule rule = MultiplierRule::q31;
  /// A mantissa of this many bits in place of the rule; 0 keeps the rule.
  int bits = 0;
  /// Those bits are cut off, and not rounded to nearest.
  bool truncates = false;
  Formula formula = Formula::scheme;

  /// These start from the float32 nearest to the scale.
  constexpr bool has_float_scale() const {
    return formula == Formula::scheme ? is_float(rounding) || rounding == Rounding::preshift16
                                      : formula == Formula::fp64_even_biased;
  }

  /// The scheme has no use for a wider multiplier.
  constexpr int useful_bits() const {
    if (!has_float_scale()) {
      return most_bits;
    }
    return formula == Formula::scheme && rounding == Rounding::preshift16 ? 15 : 24;
  }

  constexpr Multiplier multiplier(double scale) const {
    using namespace detail;
    if (bits != 0 && bits < useful_bits() + (truncates ? 1 : 0)) {
      return truncates ? rounded_fraction(scale, larger(bits, 1), Direction::toward_zero)
                       : multiplier_with_bits(scale, bits);
    }
    const double held = has_float_scale() && scale < 1e38 ? widen(to_float(scale)) : scale;
    return quantize_multiplier(held, bits == 0 ? rule : MultiplierRule::q31);
  }

  /// `base` with this arithmetic in each operator's last rescale.
  constexpr Engine in_engine(const Engine& base) const {
    Engine engine = formula == Formula::scheme ? base.with_rounding(rounding)
                                               : base.with_last_rounding(rounding, formula);
    engine.multiplier = bits != 0 ? rule_with_bits(bits, truncates) : base.multiplier;
    engine.product.precision =
        has_float_scale() && bits == 0 ? ScalePrecision::f32 : ScalePrecision::f64;
    return engine;
  }

  constexpr const char* scheme_name() const {
    return formula == Formula::scheme ? name(rounding) : name(formula);
  }

  /// Such as "q31", "16-bit" or "16-bit truncated".
  std::string multiplier_name() const {
    return bits == 0 ? name(rule) : std::to_string(bits) + (truncates ? "-bit truncated" : "-bit");
  }
};

constexpr Status check_arithmetic(const Arithmetic& arithmetic, double scale) {
  if (arithmetic.bits == 0) {
    return check_multiplier(scale, arithmetic.rule);
  }
  if (arithmetic.bits < Arithmetic::least_bits || arithmetic.bits > Arithmetic::most_bits) {
    return invalid("accuracy", "the multiplier has {} bits, and must have from {} to {}",
                   arithmetic.bits, Arithmetic::least_bits, Arithmetic::most_bits);
  }
  return {};
}

/// Anything that turns an int32 accumulator into a code.
class Requantizer {
 public:
  Requantizer(Rounding rounding) : arithmetic_{rounding} {}
  Requantizer(const Arithmetic& arithmetic) : arithmetic_(arithmetic) {}

  /// With a multiplier that is already made.
  Requantizer(Multiplier multiplier, Rounding rounding, Formula formula = Formula::scheme)
      : multiplier_(multiplier), has_multiplier_(true) {
    arithmetic_.rounding = rounding;
    arithmetic_.formula = formula;
  }

  /// Your own. It returns an integer that includes the zero point, and need not clamp it.
  template <class Callable, class Returned = std::invoke_result_t<Callable&, std::int32_t>,
            class = std::enable_if_t<!std::is_same_v<Callable, Requantizer>>>
  Requantizer(Callable callable) : own_(std::move(callable)), is_own_(true) {
    static_assert(std::is_integral_v<std::decay_t<Returned>>, "a requantizer returns an integer");
  }

  /// The built-in schemes never fall as the accumulator rises. Of a callable, nothing is known.
  bool is_known_monotone() const { return !is_own_ && multiplier_.mantissa >= 0; }

  /// From an accumulator to its clamped code. The requantizer must outlive it.
  class Bound {
   public:
    std::int32_t operator()(std::int64_t accumulator) const {
      return own_ != nullptr ? stage_.bounds.clamp((*own_)(static_cast<std::int32_t>(accumulator)))
                             : stage_(accumulator, multiplier_);
    }

   private:
    friend Requantizer;
    const std::function<std::int64_t(std::int32_t)>* own_ = nullptr;
    OutputStage stage_;
    Multiplier multiplier_;
  };

  Result<Bound> bind(const Requantization& task) const {
    QNPU_TRY(check_requantization(task));
    if (is_own_ && !own_) {
      return invalid("accuracy", "the requantizer is empty");
    }
    Bound bound;
    bound.own_ = is_own_ ? &own_ : nullptr;
    bound.stage_ = {arithmetic_.rounding, task.zero_point, task.codes(), arithmetic_.formula};
    bound.multiplier_ = multiplier_;
    if (!is_own_ && !has_multiplier_) {
      QNPU_TRY(check_arithmetic(arithmetic_, task.scale));
      bound.multiplier_ = arithmetic_.multiplier(task.scale);
    }
    return bound;
  }

 private:
  Arithmetic arithmetic_;
  Multiplier multiplier_;
  bool has_multiplier_ = false;
  std::function<std::int64_t(std::int32_t)> own_;
  bool is_own_ = false;
};

}  // namespace qnpu
