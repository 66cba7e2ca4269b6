// The operators whose other inputs say which element goes where: gather, gather_nd, select,
// one_hot and reverse_sequence.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/spec/broadcast.hpp"
#include "qnpu/spec/lines.hpp"
#include "qnpu/spec/mover.hpp"

namespace qnpu {

/// The input as [batch, outer, indexed..., inner], the indices as [batch, tuples, one an indexed
/// axis], and the output as [batch, outer, tuples, inner].
struct GatherParams {
  std::int64_t outer = 0;
  Shape indexed;
  std::int64_t tuples = 0;
  std::int64_t inner = 0;

  /// The input's run of `inner` elements that the output's is a copy of, or -1.
  template <class Indices>
  std::int64_t source_run(const Indices& indices, std::int64_t run) const {
    const std::int64_t block = run / tuples;
    const std::int64_t place =
        detail::place_of_tuple(indices, block / outer * tuples + run % tuples, indexed);
    return place < 0 ? -1 : block * indexed.elements() + place;
  }

  Source source(const Operands& in, std::int64_t position) const {
    const std::int64_t run = source_run(in[1], position / inner);
    return {run < 0 ? -1 : run * inner + position % inner};
  }
  static constexpr Exact real = {};
};

namespace detail {

inline constexpr Port gather_inputs[] = {ports::data("the input"), ports::positions("the indices")};
inline constexpr Signature gather_signature = {gather_inputs, ports::any_output, ports::no_rules};

/// Both tensors start with the same `count` axes.
constexpr Status check_batch_axes(const char* subject, std::int64_t count, int most,
                                  const Shape& input, const Shape& indices) {
  QNPU_TRY(check_shape(subject, "the input", input));
  QNPU_TRY(check_shape(subject, "the indices", indices));
  if (count < 0 || count > most) {
    return invalid(subject, "batch_dims is {}, and must be from 0 to {}", count, most);
  }
  for (int axis = 0; axis < count; ++axis) {
    if (input[axis] != indices[axis]) {
      return invalid(subject, "the batch axis {} has the extent {} in the input, {} in the indices",
                     axis, input[axis], indices[axis]);
    }
  }
  return {};
}

}  // namespace detail

/// A negative index counts from the end. One outside the axis, which engines refuse, gives 0.
struct Gather {
  std::int64_t axis = 0;
  std::int64_t batch_dims = 0;

  static constexpr const char* name() { return "gather"; }
  static constexpr Signature signature = detail::gather_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("axis", axis);
    list.optional("batch_dims", batch_dims);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& indices) const {
    using namespace detail;
    QNPU_LET(along, normalize_axis(axis, input.shape.rank()).in(name()));
    QNPU_TRY(check_batch_axes(name(), batch_dims, smaller(along, indices.shape.rank()), input.shape,
                              indices.shape));
    Shape shape;
    append_extents(shape, input.shape, 0, along);
    append_extents(shape, indices.shape, static_cast<int>(batch_dims), indices.shape.rank());
    append_extents(shape, input.shape, along + 1, input.shape.rank());
    return checked_output(name(), shape);
  }

  Result<GatherParams> derive(const TensorInfo& input, const TensorInfo& indices,
                              const TensorInfo& output, const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), output_shape(input, indices), {&input}, output));
    const Shape& shape = input.shape;
    const int along = *normalize_axis(axis, shape.rank());
    const auto batch = static_cast<int>(batch_dims);
    return GatherParams{shape.product(batch, along), Shape{shape[along]},
                        indices.shape.product(batch, indices.shape.rank()),
                        shape.product(along + 1, shape.rank())};
  }
};

/// The last axis of the indices holds one for each of the input's first axes after the batch.
struct GatherNd {
  std::int64_t batch_dims = 0;

  static constexpr const char* name() { return "gather_nd"; }
  static constexpr Signature signature = detail::gather_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("batch_dims", batch_dims);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& indices) const {
    using namespace detail;
    const int rank = input.shape.rank();
    QNPU_TRY(check_batch_axes(name(), batch_dims, smaller(rank, indices.shape.rank() - 1),
                              input.shape, indices.shape));
    if (indices.shape.last() > rank - batch_dims) {
      return invalid(name(), "there are {} indices for {} axes", indices.shape.last(),
                     rank - batch_dims);
    }
    Shape shape;
    append_extents(shape, indices.shape, 0, indices.shape.rank() - 1);
    append_extents(shape, input.shape, static_cast<int>(batch_dims + indices.shape.last()), rank);
    return checked_output(name(), shape);
  }

  Result<GatherParams> derive(const TensorInfo& input, const TensorInfo& indices,
                              const TensorInfo& output, const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), output_shape(input, indices), {&input}, output));
    const auto batch = static_cast<int>(batch_dims);
    const int stop = batch + static_cast<int>(indices.shape.last());
    GatherParams params{1,
                        {},
                        indices.shape.product(batch, indices.shape.rank() - 1),
                        input.shape.product(stop, input.shape.rank())};
    detail::append_extents(params.indexed, input.shape, batch, stop);
    return params;
  }
};

struct SelectParams {
  Shape shape;

  Source source(const Operands& in, std::int64_t position) const {
    const auto place = [&](std::size_t input) {
      return broadcast_position(in[input].info().shape, shape, position);
    };
    const std::size_t chosen = in[0][place(0)] != 0 ? 1 : 2;
    return {place(chosen), chosen};
  }
  static constexpr Exact real = {};
};

/// NumPy's `where`.
struct Select {
  static constexpr const char* name() { return "select"; }
  static constexpr Port inputs[] = {
      {"the condition", {type_set<DType::boolean>, "bool"}, Scales::unread},
      ports::data("the first input"),
      ports::data("the second input")};
  static constexpr Signature signature = {inputs, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  static Result<Shape> output_shape(const TensorInfo& condition, const TensorInfo& first,
                                    const TensorInfo& second) {
    QNPU_LET(values, broadcast_shapes(first.shape, second.shape).in(name()));
    return broadcast_shapes(condition.shape, values).in(name());
  }

  static Result<SelectParams> derive(const TensorInfo& condition, const TensorInfo& first,
                                     const TensorInfo& second, const TensorInfo& output,
                                     const Engine& /*engine*/) {
    QNPU_TRY(detail::check_moved(name(), output_shape(condition, first, second), {&first, &second},
                                 output));
    return SelectParams{output.shape};
  }
};

/// The lines are the output's.
struct OneHotParams : Lines {
  Source source(const Operands& in, std::int64_t position) const {
    return {0, in[0][line_of(position)] == position / inner % count ? 1U : 2U};
  }
  static constexpr Exact real = {};
};

/// An index outside [0, depth) turns nothing on.
struct OneHot {
  std::int64_t depth = 0;
  /// Of the output.
  std::int64_t axis = -1;

  static constexpr const char* name() { return "one_hot"; }
  static constexpr Port inputs[] = {ports::positions("the indices"), ports::data("the on value"),
                                    ports::data("the off value")};
  static constexpr Signature signature = {inputs, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.required("depth", depth);
    list.optional("axis", axis);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<Shape> output_shape(const TensorInfo& indices, const TensorInfo& on,
                             const TensorInfo& off) const {
    using namespace detail;
    QNPU_TRY(check_single(name(), "the on value", on));
    QNPU_TRY(check_single(name(), "the off value", off));
    QNPU_LET(along, normalize_axis(axis, indices.shape.rank() + 1).in(name()));
    Shape shape;
    append_extents(shape, indices.shape, 0, along);
    shape.push_back(depth);
    append_extents(shape, indices.shape, along, indices.shape.rank());
    return checked_output(name(), shape);
  }

  Result<OneHotParams> derive(const TensorInfo& indices, const TensorInfo& on,
                              const TensorInfo& off, const TensorInfo& output,
                              const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), output_shape(indices, on, off), {&on, &off}, output));
    return OneHotParams{*Lines::of(name(), output.shape, axis)};
  }
};

struct ReverseSequenceParams {
  Lines steps;
  Lines batch;

  Source source(const Operands& in, std::int64_t position) const {
    const std::int64_t step = position / steps.inner % steps.count;
    const std::int64_t length =
        detail::smaller(in[1][position / batch.inner % batch.count], steps.count);
    return {step < length ? position + (length - 1 - 2 * step) * steps.inner : position};
  }
  static constexpr Exact real = {};
};

/// Reverses the first `lengths[i]` steps of each batch item.
struct ReverseSequence {
  std::int64_t axis = 1;
  std::int64_t batch_axis = 0;

  static constexpr const char* name() { return "reverse_sequence"; }
  static constexpr Port inputs[] = {ports::data("the input"), ports::positions("the lengths")};
  static constexpr Signature signature = {inputs, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.optional("axis", axis);
    list.optional("batch_axis", batch_axis);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& /*lengths*/) {
    return same_shape(name(), input);
  }

  Result<ReverseSequenceParams> derive(const TensorInfo& input, const TensorInfo& lengths,
                                       const TensorInfo& output, const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), input.shape, {&input}, output));
    QNPU_LET(steps, Lines::of(name(), input.shape, axis));
    QNPU_LET(batch, Lines::of(name(), input.shape, batch_axis));
    QNPU_TRY(check_same_shape(name(), "the lengths", lengths.shape, {batch.count}));
    return ReverseSequenceParams{steps, batch};
  }
};

}  // namespace qnpu
