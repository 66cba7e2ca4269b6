// fake_quantize: floats moved to the nearest point of a grid, as training with quantization leaves
// them in a model.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/spec/contract.hpp"

namespace qnpu {

/// Each step is one float32 operation.
struct FakeQuantizeParams {
  float scale = 1;
  /// The range, moved so that 0 is on the grid.
  RealRange range = {};

  float nearest(float value) const {
    using namespace detail;
    const float held = is_nan(value) ? range.low : clamped(value, range.low, range.high);
    const float steps = times(minus(held, range.low), over(1.0F, scale));
    return plus(times(to_float(round_real(steps, Direction::nearest_away)), scale), range.low);
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval own = part.of(out[0].elements(), memory_alignment);
    for (std::int64_t i = own.begin; i < own.end; ++i) {
      static_cast<float*>(out[0].data)[i] = nearest(static_cast<const float*>(in[0].data())[i]);
    }
  }
  static constexpr Exact real = {};
};

/// The grid has 2^bits points from about `low` to about `high`.
struct FakeQuantize {
  float low = -6;
  float high = 6;
  std::int64_t bits = 8;

  static constexpr const char* name() { return "fake_quantize"; }
  static constexpr Signature signature = {ports::float_input, ports::float_output, {"nudged", ""}};
  template <class List>
  void attributes(List& list) {
    list.required("min", low);
    list.required("max", high);
    list.optional("bits", bits);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  Result<FakeQuantizeParams> derive(const TensorInfo& input, const TensorInfo& output,
                                    const Engine& engine) const {
    using namespace detail;
    QNPU_TRY(check_elementwise(name(), input, output));
    QNPU_TRY(choose_rule(engine, name(), signature.words, input.dtype).status());
    if (bits < 1 || bits > 16) {
      return invalid(name(), "it has {} bits, and must have from 1 to 16", bits);
    }
    const float last = to_float(power_of_two(static_cast<int>(bits)) - 1);
    const float scale = over(minus(high, low), last);
    if (!is_finite(scale) || scale <= 0) {
      return invalid(name(), "the bounds {} and {} are not a range", low, high);
    }
    const float zero =
        to_float(round_real(clamped(-over(low, scale), 0.0F, last), Direction::nearest_away));
    return FakeQuantizeParams{scale,
                              {times(minus(0.0F, zero), scale), times(minus(last, zero), scale)}};
  }
};

}  // namespace qnpu
