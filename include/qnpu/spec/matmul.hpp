// matmul: products of matrices that may both be activations, with NumPy's rules for their shapes.
#pragma once

#include <cstdint>

#include "qnpu/spec/broadcast.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu {

/// One side of a product, as lines of `depth` elements: the left's rows, or the right's columns.
struct MatrixSide {
  Shape batches;
  std::int64_t lines = 1;
  std::int64_t depth = 0;
  std::int64_t line_stride = 0;
  std::int64_t depth_stride = 1;
  /// The tensor's axis that counts the lines, and -1 for a vector.
  int line_axis = -1;

  /// `depth_is_last` holds for a plain left side and for a transposed right side.
  static constexpr MatrixSide of(const Shape& shape, bool depth_is_last) {
    MatrixSide side;
    const int rank = shape.rank();
    side.depth = shape.last();
    for (int axis = 0; axis < rank - 2; ++axis) {
      side.batches.push_back(shape[axis]);
    }
    if (rank > 1) {
      side.line_axis = rank - (depth_is_last ? 2 : 1);
      side.lines = shape[side.line_axis];
      side.depth = shape[rank - (depth_is_last ? 1 : 2)];
      side.line_stride = depth_is_last ? side.depth : 1;
      side.depth_stride = depth_is_last ? 1 : side.lines;
    }
    return side;
  }

  /// The position at which a line of the matrix that meets one of the output's starts.
  constexpr std::int64_t start(const Shape& all_batches, std::int64_t batch,
                               std::int64_t line = 0) const {
    return broadcast_position(batches, all_batches, batch) * lines * depth + line * line_stride;
  }
};

struct MatMulGeometry {
  MatrixSide left;
  MatrixSide right;
  Shape batches;

  /// Where an output element's two lines start, and which they are.
  struct Lines {
    std::int64_t row;
    std::int64_t column;
    std::int64_t left;
    std::int64_t right;
  };

  static constexpr Result<MatMulGeometry> of(const char* subject, const Shape& left_shape,
                                             bool transposes_left, const Shape& right_shape,
                                             bool transposes_right) {
    QNPU_TRY(check_shape(subject, "the left input", left_shape));
    QNPU_TRY(check_shape(subject, "the right input", right_shape));
    if (left_shape.empty() || right_shape.empty()) {
      return invalid(subject, "an input is a scalar, and must have at least one axis");
    }
    const MatrixSide first = MatrixSide::of(left_shape, !transposes_left);
    const MatrixSide second = MatrixSide::of(right_shape, transposes_right);
    if (first.depth != second.depth) {
      return invalid(subject, "the left input's rows have {} elements, and the right's columns {}",
                     first.depth, second.depth);
    }
    QNPU_LET(both, broadcast_shapes(first.batches, second.batches).in(subject));
    const MatMulGeometry geometry{first, second, both};
    QNPU_TRY(check_shape(subject, "the output", geometry.output()));
    return geometry;
  }

  constexpr Shape output() const {
    Shape shape = batches;
    for (const MatrixSide* side : {&left, &right}) {
      if (side->line_axis >= 0) {
        shape.push_back(side->lines);
      }
    }
    return shape;
  }

  constexpr Lines lines_at(std::int64_t position) const {
    const std::int64_t column = position % right.lines;
    const std::int64_t row = position / right.lines % left.lines;
    const std::int64_t batch = position / right.lines / left.lines;
    return {row, column, left.start(batches, batch, row), right.start(batches, batch, column)};
  }
};

/// A checked matmul. It points to the caller's scale lists and multipliers.
struct MatMulParams {
  MatMulGeometry geometry;
  QuantParams left;
  QuantParams right;
  float output_scale = 1;
  GivenMultipliers given;
  Chosen rule;
  OutputStage stage;
  /// The output is the int32 sum itself.
  bool gives_sums = false;
  bool reduces_multiplier = false;
  bool is_wide = false;

  constexpr Multiplier multiplier(std::int64_t row, std::int64_t column) const {
    const Multiplier full = given.empty()
                                ? derive_multiplier(left.scale(row), right.scale(column),
                                                    output_scale, rule.precision, rule.multiplier)
                                : given[column];
    return reduces_multiplier ? reduce15(full) : full;
  }

  constexpr double real_scale(std::int64_t row, std::int64_t column) const {
    return given.empty() ? effective_scale(left.scale(row), right.scale(column), output_scale)
                         : given[column].value();
  }

  std::int64_t sum(const Operands& in, const MatMulGeometry::Lines& at) const {
    const Elements rows = in[0];
    const Elements columns = in[1];
    const std::int64_t left_zero = left.zero_point(at.row);
    const std::int64_t right_zero = right.zero_point(at.column);
    std::int64_t total = 0;
    for (std::int64_t i = 0; i < geometry.left.depth; ++i) {
      total += (rows[at.left + i * geometry.left.depth_stride] - left_zero) *
               (columns[at.right + i * geometry.right.depth_stride] - right_zero);
    }
    return total;
  }

  Step step(const Operands& in, std::int64_t position) const {
    const MatMulGeometry::Lines at = geometry.lines_at(position);
    const std::int64_t total = sum(in, at);
    Step result = gives_sums ? Step::of_code(total)
                             : Step::rescaled(total, multiplier(at.row, at.column), stage);
    result.has_sum = true;
    result.sum = total;
    result.is_wide = is_wide;
    return result;
  }

  double real(const Operands& in, std::int64_t position) const {
    const MatMulGeometry::Lines at = geometry.lines_at(position);
    return static_cast<double>(sum(in, at)) * (gives_sums ? 1 : real_scale(at.row, at.column)) *
           detail::widen(output_scale);
  }

  template <class Visit>
  void for_each_rescale(const Operands& in, Visit visit) const {
    const std::int64_t bound = detail::saturating_multiply(
        geometry.left.depth, most_steps(in[0].info()) * most_steps(in[1].info()));
    const std::int64_t rows = left.scale_count() > 1 ? geometry.left.lines : 1;
    const bool varies = right.scale_count() > 1 || given.is_per_channel();
    for (std::int64_t row = 0; row < rows && !gives_sums; ++row) {
      for (std::int64_t column = 0; column < (varies ? geometry.right.lines : 1); ++column) {
        visit(Rescale{multiplier(row, column), stage, bound, real_scale(row, column), is_wide});
      }
    }
  }
};

/// The last two axes of each input are a matrix, and the others broadcast. An input of one axis is
/// a row on the left and a column on the right. Scales and zero points may follow the left's rows
/// and the right's columns. An int32 output holds the sums, with no rescale.
struct MatMul {
  bool transpose_left = false;
  bool transpose_right = false;
  GivenMultipliers multipliers = {};

  enum class Form : std::uint8_t {
    integer,       ///< the stage on the sum
    reduced,       ///< the same with a 15-bit multiplier and one rounding
    sum,           ///< for an int32 output
    sum_of_codes,  ///< the same, and the zero points are ignored
  };

  static constexpr const char* name() { return "matmul"; }
  static constexpr Port inputs[] = {{"the left input", ports::codes, Scales::any},
                                    {"the right input", ports::codes, Scales::any}};
  static constexpr Port outputs[] = {{"the output", ports::wide_codes, Scales::at_most_one}};
  static constexpr Signature signature = {
      inputs, outputs, {"integer reduced sum sum_of_codes", "sums per_channel centred_right"}};
  template <class List>
  void attributes(List& list) {
    list.optional("transpose_left", transpose_left);
    list.optional("transpose_right", transpose_right);
    multipliers.attributes(list);
  }
  constexpr std::int64_t terms(Inputs given) const {
    return MatrixSide::of(given[0].shape, !transpose_left).depth;
  }

  constexpr Result<MatMulGeometry> geometry(const TensorInfo& left, const TensorInfo& right) const {
    return MatMulGeometry::of(name(), left.shape, transpose_left, right.shape, transpose_right);
  }

  constexpr Result<Shape> output_shape(const TensorInfo& left, const TensorInfo& right) const {
    QNPU_LET(found, geometry(left, right));
    return found.output();
  }

  constexpr Result<MatMulParams> derive(const TensorInfo& left, const TensorInfo& right,
                                        const TensorInfo& output, const Engine& engine) const {
    QNPU_LET(found, geometry(left, right));
    QNPU_TRY(check_same_shape(name(), "the output", output.shape, found.output()));
    QNPU_TRY(check_lines(name(), "the left input", "rows", left, found.left));
    QNPU_TRY(check_lines(name(), "the right input", "columns", right, found.right));
    const bool sums = output.dtype == DType::int32;
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, left.dtype,
                               {sums, left.quant.is_per_channel() || right.quant.is_per_channel(),
                                right.quant.zero_point() == 0}));
    const auto form = rule.as<Form>();
    if (sums != (form >= Form::sum)) {
      return unsupported(name(), "the engine {} has no arithmetic for such {} output", engine.name,
                         qnpu::name(output.dtype));
    }
    QNPU_TRY(check_scales(left, right, output, found.right.lines));
    OutputStage stage = output_stage(rule, output);
    const bool reduces = form == Form::reduced;
    stage.rounding = reduces ? detail::rounded_once(stage.rounding) : stage.rounding;
    const bool ignores = form == Form::sum_of_codes;
    return MatMulParams{found,
                        ignores ? QuantParams{} : left.quant,
                        ignores ? QuantParams{} : right.quant,
                        output.quant.scale(),
                        multipliers,
                        rule,
                        stage,
                        sums,
                        reduces && !is_float(stage.rounding),
                        left.dtype == DType::int16 || right.dtype == DType::int16};
  }

  static constexpr Status check_lines(const char* subject, const char* role, const char* lines,
                                      const TensorInfo& tensor, const MatrixSide& side) {
    if (tensor.quant.is_per_channel() && channel_axis(tensor) != side.line_axis) {
      return invalid(subject, "the scales of {} follow axis {}, and must follow its {}", role,
                     tensor.quant.axis(), lines);
    }
    return {};
  }

 private:
  constexpr Status check_scales(const TensorInfo& left, const TensorInfo& right,
                                const TensorInfo& output, std::int64_t columns) const {
    if (output.dtype == DType::int32) {
      return multipliers.empty() && output.quant.zero_point() == 0
                 ? Status{}
                 : invalid(name(), "an int32 output holds sums, with no multiplier or zero point");
    }
    if (!multipliers.empty()) {
      return check_given(name(), multipliers, columns);
    }
    QNPU_TRY(check_has_scale(name(), "the left input", left));
    QNPU_TRY(check_has_scale(name(), "the right input", right));
    return check_has_scale(name(), "the output", output);
  }
};

}  // namespace qnpu
