// Layer, instance, group and RMS normalization, which engines compute in float.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/spec/broadcast.hpp"
#include "qnpu/spec/in_double.hpp"

namespace qnpu {

/// `(x - mean) / sqrt(variance + epsilon) x gain + bias`, in double. The mean and the variance are
/// those of the axes from `axis` on. The gain and the bias broadcast to the input.
struct LayerNorm {
  std::int64_t axis = -1;
  float epsilon = 1e-5F;
  /// Without it the mean counts as 0, as in RMS normalization.
  bool centres = true;

  static constexpr const char* name() { return "layer_norm"; }
  static constexpr Port inputs[] = {{"the input", ports::any_type, Scales::unread},
                                    {"the gain", ports::any_type, Scales::unread},
                                    {"the bias", ports::any_type, Scales::unread, Port::optional}};
  static constexpr Port outputs[] = {{"the output", ports::any_type, Scales::unread}};
  static constexpr Signature signature = {inputs, outputs, {"in_double", ""}};
  template <class List>
  void attributes(List& list) {
    list.optional("axis", axis);
    list.optional("epsilon", epsilon);
    list.optional("centres", centres);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 4; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& /*gain*/) {
    return same_shape(name(), input);
  }

  Result<DoubleParams> derive(Inputs from, Outputs to, const Engine& engine) const {
    const TensorInfo& output = to[0];
    if (engine.in_double == UsesDouble::never) {
      QNPU_TRY(choose_rule(engine, name(), signature.words, from[0].dtype).status());
    }
    QNPU_TRY(check_real_valued(name(), "the output", output));
    QNPU_TRY(check_elementwise(name(), from[0], output));
    for (std::size_t i = 0; i < from.size() && !(i == 2 && is_absent(from[i])); ++i) {
      QNPU_TRY(check_real_valued(name(), inputs[i].role, from[i]));
      QNPU_TRY(check_broadcast(name(), from[0], from[i], output));
    }
    QNPU_LET(first, normalize_axis(axis, output.shape.rank()).in(name()));
    const Rows rows{output.shape, output.shape.product(first, output.shape.rank()),
                    detail::widen(epsilon), centres};
    return DoubleParams{[rows](const Operands& in, Interval range, double* results) {
                          rows.fill(in, range, results);
                        },
                        {output},
                        [rows](const Operands& in) { return rows.cancellation(in); }};
  }

 private:
  struct Moments {
    double mean = 0;
    double deviation = 1;
  };

  struct Rows {
    Shape shape;
    std::int64_t depth;
    double epsilon;
    bool centres;

    Moments moments(const Elements& input, std::int64_t first) const {
      const auto count = static_cast<double>(depth);
      double mean = 0;
      for (std::int64_t i = first; centres && i < first + depth; ++i) {
        mean += input.real(i) / count;
      }
      double variance = 0;
      for (std::int64_t i = first; i < first + depth; ++i) {
        const double distance = input.real(i) - mean;
        variance += distance * distance / count;
      }
      return {mean, std::sqrt(variance + epsilon)};
    }

    void fill(const Operands& in, Interval range, double* results) const {
      Moments row;
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        const auto broadcast = [&](std::size_t input) {
          return in[input].real(broadcast_position(in[input].info().shape, shape, i));
        };
        row = i == range.begin || i % depth == 0 ? moments(in[0], i - i % depth) : row;
        *results++ = (in[0].real(i) - row.mean) / row.deviation * broadcast(1) +
                     (in.has(2) ? broadcast(2) : 0);
      }
    }

    /// Subtracting the mean loses as many digits as it exceeds the deviation by.
    double cancellation(const Operands& in) const {
      double largest = 0;
      for (std::int64_t first = 0; first < shape.elements(); first += depth) {
        const Moments row = moments(in[0], first);
        const double ratio = std::abs(row.mean) / row.deviation;
        largest = detail::is_finite(ratio) ? detail::larger(largest, ratio) : largest;
      }
      return 1 + largest;
    }
  };
};

}  // namespace qnpu
