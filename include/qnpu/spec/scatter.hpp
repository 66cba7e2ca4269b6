// The operators that write one tensor over a part of another: scatter_nd, update_slice and
// set_diagonal.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/spec/gather.hpp"
#include "qnpu/spec/pairwise_formulas.hpp"
#include "qnpu/spec/values.hpp"

namespace qnpu {

/// What an update does to the stored value that it meets. Integers wrap.
enum class ScatterKind : std::uint8_t { replace, add, multiply, maximum, minimum };

/// The output as [indexed..., inner], and the updates as [tuples, inner].
struct ScatterParams {
  Shape indexed;
  std::int64_t tuples = 0;
  std::int64_t inner = 0;
  ScatterKind kind = ScatterKind::replace;

  static constexpr std::size_t scratch_bytes() { return 0; }
  /// The first part does it all, since updates may meet.
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const AnyView& output = out[0];
    for (std::int64_t i = 0, count = output.elements(); part.index == 0 && i < count; ++i) {
      copy_element(in[0], i, output, i);
    }
    for (std::int64_t tuple = 0; part.index == 0 && tuple < tuples; ++tuple) {
      const std::int64_t place = detail::place_of_tuple(in[1], tuple, indexed);
      for (std::int64_t i = 0; place >= 0 && i < inner; ++i) {
        update(in[2], tuple * inner + i, output, place * inner + i);
      }
    }
  }
  static constexpr Exact real = {};

 private:
  void update(const Elements& updates, std::int64_t from, const AnyView& output,
              std::int64_t to) const {
    const DType dtype = output.dtype;
    if (kind == ScatterKind::replace) {
      return copy_element(updates, from, output, to);
    }
    constexpr PairwiseKind formulas[] = {PairwiseKind::integer_add, PairwiseKind::integer_mul,
                                         PairwiseKind::maximum, PairwiseKind::minimum};
    const PairwiseKind formula = formulas[static_cast<int>(kind) - 1];
    if (is_float(dtype)) {
      const double held = read_value(dtype, output.data, to);
      return write_value(dtype, output.data, to,
                         reference::combine_reals(formula, held, updates.value(from)));
    }
    const std::uint64_t result =
        reference::combine_integers(formula, read_code(dtype, output.data, to), updates[from]);
    write_code(dtype, output.data, to, detail::wrapped_to(dtype, result));
  }
};

/// The inverse of `GatherNd`. Updates apply in order, and one outside the input is dropped.
struct ScatterNd {
  ScatterKind reduction = ScatterKind::replace;

  static constexpr const char* reductions[] = {"replace", "add", "multiply", "maximum", "minimum"};
  static constexpr const char* name() { return "scatter_nd"; }
  static constexpr Port inputs[] = {ports::data("the input"), ports::positions("the indices"),
                                    ports::data("the updates")};
  static constexpr Signature signature = {inputs, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.optional("reduction", reduction, reductions);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& /*indices*/,
                                    const TensorInfo& /*updates*/) {
    return same_shape(name(), input);
  }

  Result<ScatterParams> derive(const TensorInfo& input, const TensorInfo& indices,
                               const TensorInfo& updates, const TensorInfo& output,
                               const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), input.shape, {&input, &updates}, output));
    if (reduction > ScatterKind::minimum) {
      return invalid(name(), "it has no reduction {}", static_cast<int>(reduction));
    }
    QNPU_LET(picked, GatherNd{}.output_shape(input, indices).in(name()));
    QNPU_TRY(check_same_shape(name(), "the updates", updates.shape, picked));
    QNPU_LET(gather, GatherNd{}.derive(input, indices, updates, Engine{}).in(name()));
    return ScatterParams{gather.indexed, gather.tuples, gather.inner, reduction};
  }
};

struct UpdateSliceParams {
  Shape whole;
  Shape update;

  /// Where the update starts on an axis.
  template <class Starts>
  std::int64_t start(const Starts& starts, int axis) const {
    return detail::clamped<std::int64_t>(starts[axis], 0, whole[axis] - update[axis]);
  }

  Source source(const Operands& in, std::int64_t position) const {
    Dims at = coordinates_of(position, whole);
    for (int axis = 0; axis < at.rank(); ++axis) {
      at[axis] -= start(in[2], axis);
      if (at[axis] < 0 || at[axis] >= update[axis]) {
        return {position};
      }
    }
    return {offset_of(at, dense_strides(update)), 1};
  }
  static constexpr Exact real = {};
};

/// The starts are moved so that the update fits.
struct UpdateSlice {
  static constexpr const char* name() { return "update_slice"; }
  static constexpr Port inputs[] = {ports::data("the input"), ports::data("the update"),
                                    ports::positions("the starts")};
  static constexpr Signature signature = {inputs, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& /*update*/,
                                    const TensorInfo& /*starts*/) {
    return same_shape(name(), input);
  }

  static Result<UpdateSliceParams> derive(const TensorInfo& input, const TensorInfo& update,
                                          const TensorInfo& starts, const TensorInfo& output,
                                          const Engine& /*engine*/) {
    const int rank = input.shape.rank();
    QNPU_TRY(detail::check_moved(name(), input.shape, {&input, &update}, output));
    QNPU_TRY(check_same_shape(name(), "the starts", starts.shape, {rank}));
    Shape fitting = input.shape;
    for (int axis = 0; axis < rank; ++axis) {
      fitting[axis] = detail::smaller(fitting[axis], update.shape[axis]);
    }
    QNPU_TRY(check_same_shape(name(), "the update", update.shape, fitting));
    return UpdateSliceParams{input.shape, update.shape};
  }
};

struct SetDiagonalParams {
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  Source source(const Operands& /*in*/, std::int64_t position) const {
    const std::int64_t row = position / columns % rows;
    return row == position % columns
               ? Source{position / columns / rows * detail::smaller(rows, columns) + row, 1}
               : Source{position};
  }
  static constexpr Exact real = {};
};

/// Replaces the diagonal of each matrix in the last two axes.
struct SetDiagonal {
  static constexpr const char* name() { return "set_diagonal"; }
  static constexpr Port inputs[] = {ports::data("the input"), ports::data("the diagonal")};
  static constexpr Signature signature = {inputs, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& /*diagonal*/) {
    return same_shape(name(), input);
  }

  static Result<SetDiagonalParams> derive(const TensorInfo& input, const TensorInfo& diagonal,
                                          const TensorInfo& output, const Engine& /*engine*/) {
    const int rank = input.shape.rank();
    QNPU_TRY(detail::check_moved(name(), input.shape, {&input, &diagonal}, output));
    if (rank < 2) {
      return invalid(name(), "the input has rank {}, and must have at least 2", rank);
    }
    const SetDiagonalParams params{input.shape[rank - 2], input.shape[rank - 1]};
    Shape wanted;
    detail::append_extents(wanted, input.shape, 0, rank - 2);
    wanted.push_back(detail::smaller(params.rows, params.columns));
    QNPU_TRY(check_same_shape(name(), "the diagonal", diagonal.shape, wanted));
    return params;
  }
};

}  // namespace qnpu
