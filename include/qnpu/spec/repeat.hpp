// The operators that skip, reverse or repeat elements along each axis: strided_slice,
// broadcast_to, tile, mirror_pad and dilate.
#pragma once

#include <cstdint>

#include "qnpu/spec/move.hpp"
#include "qnpu/spec/mover.hpp"

namespace qnpu {

/// Takes `size` elements on each axis, from `begin` in steps of `stride`, which may be negative.
struct StridedSlice {
  Dims begin = {};
  Dims size = {};
  Dims stride = {};

  static constexpr const char* name() { return "strided_slice"; }
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("begin", begin);
    list.required("size", size);
    list.required("stride", stride);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<Shape> output_shape(const TensorInfo& input) const {
    using namespace detail;
    const int rank = input.shape.given_rank();
    if (begin.given_rank() != rank || size.given_rank() != rank || stride.given_rank() != rank) {
      return invalid(name(), "begin, size and stride must each have {} entries", rank);
    }
    QNPU_TRY(check_shape(name(), "the output", size));
    for (int axis = 0; axis < size.rank() && size.elements() > 0; ++axis) {
      const std::int64_t last =
          saturating_add(begin[axis], saturating_multiply(size[axis] - 1, stride[axis]));
      if (smaller(begin[axis], last) < 0 || larger(begin[axis], last) >= input.shape[axis]) {
        return invalid(name(), "it reads from {} to {} on axis {}, of extent {}", begin[axis], last,
                       axis, input.shape[axis]);
      }
    }
    return size;
  }

  Result<Copy> copy(const ViewInfo& input, const ViewInfo& output) const {
    Copy made{size, Dims::filled(size.rank(), 0), output.strides};
    for (int axis = 0; axis < size.rank() && size.elements() > 0; ++axis) {
      made.from[axis] = size[axis] > 1 ? stride[axis] * input.strides[axis] : 0;
      made.from_offset += begin[axis] * input.strides[axis];
    }
    return made;
  }
  Result<Copy> derive(const TensorInfo& input, const TensorInfo& output,
                      const Engine& /*engine*/) const {
    return derive_copy(*this, detail::as_dense(input), detail::as_dense(output));
  }
};

/// By NumPy's rule.
struct BroadcastTo {
  Dims shape = {};

  static constexpr const char* name() { return "broadcast_to"; }
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("shape", shape);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(both, broadcast_shapes(input.shape, shape).in(name()));
    QNPU_TRY(check_same_shape(name(), "the shape", shape, both));
    return shape;
  }

  Result<Copy> copy(const ViewInfo& input, const ViewInfo& output) const {
    Copy made{shape, Dims::filled(shape.rank(), 0), output.strides};
    const int added = shape.rank() - input.shape.rank();
    for (int axis = 0; axis < input.shape.rank(); ++axis) {
      made.from[added + axis] = input.shape[axis] == 1 ? 0 : input.strides[axis];
    }
    return made;
  }
  Result<Copy> derive(const TensorInfo& input, const TensorInfo& output,
                      const Engine& /*engine*/) const {
    return derive_copy(*this, detail::as_dense(input), detail::as_dense(output));
  }
};

/// How `abc` goes on beyond its ends.
enum class EdgeMode : std::uint8_t {
  reflect,    ///< cb|abc|ba
  symmetric,  ///< ba|abc|cb
  edge,       ///< aa|abc|cc
  wrap,       ///< bc|abc|ab
};

struct RepeatParams {
  Shape input;
  Shape output;
  Dims before;
  EdgeMode mode = EdgeMode::wrap;

  /// The input's index for the output's, on one axis.
  constexpr std::int64_t source_index(int axis, std::int64_t index) const {
    const std::int64_t extent = input[axis];
    index -= before[axis];
    if (mode == EdgeMode::edge || extent == 1) {
      return detail::clamped<std::int64_t>(index, 0, extent - 1);
    }
    const std::int64_t mirrored = mode == EdgeMode::reflect ? 2 * extent - 2 : 2 * extent;
    const std::int64_t period = mode == EdgeMode::wrap ? extent : mirrored;
    const std::int64_t phase = (index % period + period) % period;
    return phase < extent ? phase : period - phase - (mode == EdgeMode::symmetric ? 1 : 0);
  }

  Source source(const Operands& /*in*/, std::int64_t position) const {
    Dims at = coordinates_of(position, output);
    for (int axis = 0; axis < at.rank(); ++axis) {
      at[axis] = source_index(axis, at[axis]);
    }
    return {offset_of(at, dense_strides(input))};
  }
  static constexpr Exact real = {};
};

/// Pads with the tensor's own elements.
struct MirrorPad {
  Pads pads = {};
  EdgeMode mode = EdgeMode::reflect;

  static constexpr const char* name() { return "mirror_pad"; }
  static constexpr const char* mode_names[] = {"reflect", "symmetric", "edge", "wrap"};
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("pads", pads);
    list.optional("mode", mode, mode_names);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(shape, padded_shape(input.shape, pads).in(name()));
    if (input.shape.elements() == 0 && shape.elements() > 0) {
      return invalid(name(), "the input is empty, so it has nothing to pad with");
    }
    return shape;
  }

  Result<RepeatParams> derive(const TensorInfo& input, const TensorInfo& output,
                              const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), output_shape(input), {&input}, output));
    return RepeatParams{input.shape, output.shape, pads.before, mode};
  }
};

namespace detail {

/// The shape with `grow(extent, factor)` on each axis.
template <class Grow>
Result<Shape> grown_shape(const char* subject, Shape shape, const Dims& factors, std::int64_t least,
                          Grow grow) {
  if (factors.given_rank() != shape.given_rank()) {
    return invalid(subject, "there are {} factors for {} axes", factors.given_rank(),
                   shape.given_rank());
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (factors[axis] < least) {
      return invalid(subject, "a factor is {}, and must be at least {}", factors[axis], least);
    }
    shape[axis] = shape[axis] > 0 ? grow(shape[axis], factors[axis]) : shape[axis];
  }
  return checked_output(subject, shape);
}

}  // namespace detail

struct Tile {
  Dims repeats = {};

  static constexpr const char* name() { return "tile"; }
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("repeats", repeats);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  Result<Shape> output_shape(const TensorInfo& input) const {
    return detail::grown_shape(name(), input.shape, repeats, 0, detail::saturating_multiply);
  }

  Result<RepeatParams> derive(const TensorInfo& input, const TensorInfo& output,
                              const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), output_shape(input), {&input}, output));
    return RepeatParams{input.shape, output.shape, Dims::filled(repeats.rank(), 0)};
  }
};

struct DilateParams {
  Shape output;
  Dims dilation;

  Source source(const Operands& in, std::int64_t position) const {
    Dims at = coordinates_of(position, output);
    for (int axis = 0; axis < at.rank(); ++axis) {
      if (at[axis] % dilation[axis] != 0) {
        return {0, 1};
      }
      at[axis] /= dilation[axis];
    }
    return {offset_of(at, dense_strides(in[0].info().shape))};
  }
  static constexpr Exact real = {};
};

/// Moves the elements `dilation` apart, and fills the gaps.
struct Dilate {
  Dims dilation = {};

  static constexpr const char* name() { return "dilate"; }
  static constexpr Port inputs[] = {ports::data("the input"), ports::data("the fill")};
  static constexpr Signature signature = {inputs, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.required("dilation", dilation);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& fill) const {
    using namespace detail;
    QNPU_TRY(check_single(name(), "the fill", fill));
    return grown_shape(name(), input.shape, dilation, 1, [](std::int64_t extent, std::int64_t gap) {
      return saturating_add(saturating_multiply(extent - 1, gap), 1);
    });
  }

  Result<DilateParams> derive(const TensorInfo& input, const TensorInfo& fill,
                              const TensorInfo& output, const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), output_shape(input, fill), {&input, &fill}, output));
    return DilateParams{output.shape, dilation};
  }
};

}  // namespace qnpu
