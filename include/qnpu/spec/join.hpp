// concat and split: one whole tensor and its pieces along an axis.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/shape/rearrange.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// Inputs whose quantization differs from the output's are rescaled by the engine's rule. With
/// per-channel parameters, each channel must keep its own.
struct Concat {
  std::int64_t axis = 0;
  static constexpr const char* name() { return "concat"; }
};

enum class SplitBy : std::uint8_t { sections, sizes, indices };

struct Split {
  std::int64_t axis = 0;
  SplitBy by = SplitBy::sections;
  std::int64_t sections = 1;
  /// The sizes or the indices. The list belongs to the caller.
  Span<const std::int64_t> values = {};
  static constexpr const char* name() { return "split"; }
};

/// `inputs` is any range of `TensorInfo` or of views.
template <class Tensors>
constexpr Result<Shape> output_shape(const Concat& op, const Tensors& inputs) {
  if (std::begin(inputs) == std::end(inputs)) {
    return invalid(op.name(), "there are no inputs");
  }
  Shape shape = std::begin(inputs)->shape;
  QNPU_LET(axis, normalize_axis(op.axis, shape.rank()).in(op.name()));
  std::int64_t total = 0;
  for (const TensorInfo& input : inputs) {
    QNPU_TRY(check_shape(op.name(), "an input", input.shape));
    shape[axis] = input.shape[axis];
    QNPU_TRY(check_same_shape(op.name(), "an input", input.shape, shape));
    total = detail::saturating_add(total, input.shape[axis]);
  }
  shape[axis] = total;
  return to_shape(shape).in(op.name());
}

/// Calls `visit(const Shape&)` for each output, and returns their number.
template <class Visitor>
constexpr Result<std::int64_t> for_each_output_shape(const Split& op, const TensorInfo& input,
                                                     Visitor&& visit) {
  // An empty axis divides into any number of sections, each of which would be visited.
  constexpr std::int64_t max_sections = std::int64_t{1} << 20;
  QNPU_TRY(check_shape(op.name(), "the input", input.shape));
  QNPU_LET(axis, normalize_axis(op.axis, input.shape.rank()).in(op.name()));
  const auto visit_piece = [&](Interval piece) {
    Shape shape = input.shape;
    shape[axis] = piece.size();
    visit(shape);
  };
  if (op.by == SplitBy::sizes) {
    return split_by_sizes(input.shape[axis], op.values, visit_piece);
  }
  if (op.by == SplitBy::indices) {
    return split_by_indices(input.shape[axis], op.values, visit_piece);
  }
  if (op.sections > max_sections) {
    return invalid(op.name(), "there are {} sections, and the limit is {}", op.sections,
                   max_sections);
  }
  return split_by_sections(input.shape[axis], op.sections, visit_piece);
}

namespace detail {

constexpr bool quantization_differs(const TensorInfo& input, const TensorInfo& output) {
  return is_integer(input.dtype) && !input.quant.empty() && !output.quant.empty() &&
         input.quant != output.quant;
}

}  // namespace detail

/// Whether concat must rescale this input, rather than copy its codes.
constexpr bool needs_rescale(const TensorInfo& input, const TensorInfo& output) {
  return detail::quantization_differs(input, output) && !input.quant.is_per_channel() &&
         !output.quant.is_per_channel();
}

namespace detail {

/// Whether each channel of `input`, placed at `offset` along `axis`, has the output's parameters.
constexpr bool keeps_channels(const TensorInfo& input, const TensorInfo& output, int axis,
                              std::int64_t offset) {
  const int along = channel_axis(output.quant.is_per_channel() ? output : input);
  bool same = input.layout != Layout::hwim && output.layout != Layout::hwim &&
              (!input.quant.is_per_channel() || channel_axis(input) == along);
  for (std::int64_t i = 0; same && i < input.shape[along]; ++i) {
    const std::int64_t channel = along == axis ? offset + i : i;
    same = input.quant.scale(i) == output.quant.scale(channel) &&
           input.quant.zero_point(i) == output.quant.zero_point(channel);
  }
  return same;
}

constexpr Status check_joinable(const TensorInfo& input, const TensorInfo& output, int axis,
                                std::int64_t offset) {
  if (needs_rescale(input, output)) {
    return is_activation_type(input.dtype)
               ? Status{}
               : unsupported(
                     Concat::name(),
                     "an input's quantization is not the output's, and {} cannot be rescaled",
                     name(input.dtype));
  }
  if (quantization_differs(input, output) && !keeps_channels(input, output, axis, offset)) {
    return unsupported(Concat::name(),
                       "with per-channel quantization, each input's channels must have the "
                       "output's scales and zero points");
  }
  return {};
}

template <class Tensors>
constexpr Result<int> check_pieces(const char* subject, std::int64_t axis, const char* role,
                                   const Tensors& pieces, const TensorInfo& whole) {
  for (const TensorInfo& piece : pieces) {
    QNPU_TRY(check_info(subject, role, piece));
    QNPU_TRY(check_dtype(subject, role, piece.dtype, whole.dtype));
    QNPU_TRY(check_same_layout(subject, piece, whole));
  }
  return normalize_axis(axis, whole.shape.rank()).in(subject);
}

}  // namespace detail

/// Checks the operator and returns its axis, counted from the front.
template <class Tensors>
constexpr Result<int> derive_axis(const Concat& op, const Tensors& inputs,
                                  const TensorInfo& output) {
  QNPU_TRY(check_info(op.name(), "the output", output));
  QNPU_LET(shape, output_shape(op, inputs));
  QNPU_TRY(check_same_shape(op.name(), "the output", output.shape, shape));
  QNPU_LET(axis, detail::check_pieces(op.name(), op.axis, "an input", inputs, output));
  std::int64_t offset = 0;
  for (const TensorInfo& input : inputs) {
    QNPU_TRY(detail::check_joinable(input, output, axis, offset));
    offset += input.shape[axis];
  }
  return axis;
}

template <class Tensors>
constexpr Result<int> derive_axis(const Split& op, const Tensors& outputs,
                                  const TensorInfo& input) {
  QNPU_TRY(check_info(op.name(), "the input", input));
  Status status;
  std::size_t index = 0;
  QNPU_LET(count, for_each_output_shape(op, input, [&](const Shape& shape) {
             if (status.ok() && index < std::size(outputs)) {
               status = check_same_shape(op.name(), "an output", outputs[index++].shape, shape);
             }
           }));
  if (count != static_cast<std::int64_t>(std::size(outputs))) {
    return invalid(op.name(), "there are {} outputs for {} pieces", std::size(outputs), count);
  }
  QNPU_TRY(status);
  return detail::check_pieces(op.name(), op.axis, "an output", outputs, input);
}

}  // namespace qnpu
