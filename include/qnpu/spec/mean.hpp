// The mean over any axes.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/shape/axes.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

struct Mean {
  Dims axes = {};
  bool keep_dims = false;
  static constexpr const char* name() { return "mean"; }
};

struct MeanParams {
  Shape input;
  /// The input's extents, with 1 on the averaged axes.
  Shape kept;
  /// The input's extents, with 1 on the other axes.
  Shape averaged;
  std::int32_t input_zero_point = 0;
  /// For the sum of `code - zero_point`: the division is folded in.
  Multiplier multiplier;
  OutputStage stage;
};

namespace detail {

/// 1 for each axis that is averaged. An axis may be named twice.
constexpr Result<Dims> averaged_axes(const Mean& op, const Shape& input) {
  QNPU_TRY(check_shape(op.name(), "the input", input));
  QNPU_TRY(check_rank(op.name(), "the list of axes", op.axes));
  Dims flags = Dims::filled(input.rank(), 0);
  for (const std::int64_t given : op.axes) {
    QNPU_LET(axis, normalize_axis(given, input.rank()).in(op.name()));
    flags[axis] = 1;
  }
  return flags;
}

/// `multiplier / count`, cut and not normalized again, as TFLite has it.
constexpr Multiplier divided_by(Multiplier multiplier, std::int64_t count) {
  const int most = clamped<std::int32_t>(31 + multiplier.shift, 0, 31);
  const int shift = smaller(bit_length(static_cast<std::uint64_t>(count)) - 1, most);
  return {(multiplier.mantissa << shift) / count, multiplier.shift - shift};
}

}  // namespace detail

constexpr Result<Shape> output_shape(const Mean& op, const TensorInfo& input) {
  QNPU_LET(flags, detail::averaged_axes(op, input.shape));
  Shape shape;
  for (int axis = 0; axis < flags.rank(); ++axis) {
    if (flags[axis] == 0 || op.keep_dims) {
      shape.push_back(flags[axis] == 0 ? input.shape[axis] : 1);
    }
  }
  return shape;
}

[[gnu::noinline]] constexpr Result<MeanParams> derive(const Mean& op, const TensorInfo& input,
                                                      const TensorInfo& output,
                                                      const Engine& engine) {
  QNPU_LET(shape, output_shape(op, input));
  QNPU_TRY(check_activations(op.name(), input, output, shape));
  QNPU_TRY(check_same_layout(op.name(), input, output));
  QNPU_LET(stage, output_stage(op.name(), engine.mean, Activation::none, output, engine));
  const Dims flags = *detail::averaged_axes(op, input.shape);
  MeanParams params{input.shape, input.shape, input.shape, input.quant.zero_point(), {}, stage};
  for (int axis = 0; axis < flags.rank(); ++axis) {
    (flags[axis] != 0 ? params.kept : params.averaged)[axis] = 1;
  }
  // The mean of no elements is the zero point.
  const std::int64_t count = detail::larger<std::int64_t>(params.averaged.elements(), 1);
  params.multiplier =
      detail::divided_by(derive_multiplier(input.quant.scale(), 1, output.quant.scale(),
                                           engine.mean.precision, engine.multiplier),
                         count);
  return params;
}

}  // namespace qnpu

namespace qnpu::reference {

/// The sum of `code - zero_point` behind one output element.
template <class In>
constexpr std::int64_t mean_sum(const MeanParams& params, const In* input, std::int64_t position) {
  const Strides strides = dense_strides(params.input);
  const std::int64_t first = offset_of(coordinates_of(position, params.kept), strides);
  Dims at = Dims::filled(params.input.rank(), 0);
  std::int64_t sum = 0;
  for (std::int64_t left = params.averaged.elements(); left > 0; --left) {
    sum += input[first + offset_of(at, strides)] - params.input_zero_point;
    next_coordinates(at, params.averaged);
  }
  return sum;
}

/// The output elements in `range`.
template <class In, class Out>
constexpr void mean(const MeanParams& params, const In* input, Out* output, Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    output[i] = static_cast<Out>(params.stage(mean_sum(params, input, i), params.multiplier));
  }
}

}  // namespace qnpu::reference
