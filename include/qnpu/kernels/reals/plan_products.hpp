// Convolutions and matrix products in double, as strips of rows by a packed right side. A
// convolution's rows are copies of its windows, and each of its groups has a right side.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "qnpu/kernels/reals/plan_estimator.hpp"
#include "qnpu/spec/in_double_forms.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Estimator = RealEstimator<>>
class RealProductKernel {
 public:
  using Params = DoubleParams;

  explicit RealProductKernel(const ConvGeometry& conv) : conv_(conv), matrices_(conv.groups) {}

  /// Each pair of matrices is a 1x1 convolution of one image row.
  explicit RealProductKernel(const MatMulGeometry& matmul)
      : matmul_(matmul), matrices_(matmul.batches.elements()), is_matmul_(true) {
    const MatrixSide& left = matmul.left;
    const MatrixSide& right = matmul.right;
    conv_.input = {1, 1, left.lines, left.depth, /*is_nchw=*/left.depth_stride != 1};
    conv_.output = {1, 1, left.lines, right.lines};
    conv_.filter = {right.lines, {1, 1}, right.depth,        right.line_stride,
                    0,           0,      right.depth_stride, right.line_axis};
  }

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    const TensorInfo& right = inputs[1];
    depth_ = conv_.filter.depth();
    columns_ = conv_.outputs_per_group();
    pitch_ = round_up(columns_, simd::real_panel);
    rows_ = conv_.output.batch * conv_.output.size().area();
    if (depth_ == 0 || !has_column_scales(right, conv_.filter) ||
        !(Estimator::is_loadable(right.dtype) ||
          (is_integer(right.dtype) && is_packed(right.dtype))) ||
        !estimator_.prepare(params, inputs[0], isa)) {
      return false;
    }
    const bool is_constant = std::all_of(inputs.begin() + 1, inputs.end(), [](const auto& input) {
      return input.data != nullptr || is_absent(input);
    });
    return !is_constant || pack_constants(Operands(inputs));
  }

  struct Scratch {
    double* rows;
    simd::RealEstimates results;
    simd::RealMatrix right;
  };

  Scratch carve(Carver& carver) const {
    const std::int64_t rows = smaller(strip, rows_);
    return {Estimator::take_reals(carver, rows * depth_),
            Estimator::take_estimates(carver, rows * pitch_),
            constants_.empty() ? lay_out(carver) : simd::RealMatrix{}};
  }

  std::size_t scratch_bytes() const { return carved_bytes(*this); }
  std::int64_t cost() const { return saturating_multiply(matrices_ * rows_ * pitch_, 16 + depth_); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const std::int64_t strips = divide_up(rows_, strip);
    const Interval units = part.of(matrices_ * strips);
    std::int64_t packed = -1;
    for (std::int64_t unit = units.begin; unit < units.end; ++unit) {
      const std::int64_t matrix = unit / strips;
      const std::int64_t right =
          is_matmul_ ? broadcast_position(matmul_.right.batches, matmul_.batches, matrix) : matrix;
      if (constants_.empty() && std::exchange(packed, right) != right) {
        pack(in, right, own.right, own.rows);
      }
      const std::int64_t first = unit % strips * strip;
      multiply(in, out[0], matrix, {first, smaller(first + strip, rows_)},
               constants_.empty() ? own.right : constants_[static_cast<std::size_t>(right)], own);
    }
  }

 private:
  static constexpr std::int64_t strip = 4 * simd::real_tile_rows;

  simd::RealMatrix lay_out(Carver& carver) const {
    return {carver.take<float>(saturating_multiply(pitch_, depth_)), carver.take<double>(pitch_),
            carver.take<double>(pitch_), carver.take<double>(pitch_)};
  }

  bool pack_constants(const Operands& in) {
    constants_.resize(
        static_cast<std::size_t>(is_matmul_ ? matmul_.right.batches.elements() : matrices_));
    double* line = nullptr;
    const Status carved = Memory::heap().carve("matmul", block_, [&](Carver& carver) {
      line = Estimator::take_reals(carver, depth_);
      for (simd::RealMatrix& matrix : constants_) {
        matrix = lay_out(carver);
      }
    });
    for (std::size_t i = 0; carved && i < constants_.size(); ++i) {
      pack(in, static_cast<std::int64_t>(i), constants_[i], line);
    }
    return carved.ok();
  }

  /// One column's codes less their zero point, tap by tap.
  void load_column(const Elements& weights, std::int64_t start, std::int64_t channel,
                   double* line) const {
    const Filter& filter = conv_.filter;
    const simd::RealSource steps{weights.info().dtype,
                                 static_cast<double>(weights.info().quant.zero_point(channel))};
    for (std::int64_t tap = 0; tap < filter.size.area(); ++tap, line += filter.inputs) {
      const std::int64_t first =
          start + filter.offset(channel, tap / filter.size.width, tap % filter.size.width, 0);
      if (Estimator::is_loadable(steps.dtype)) {
        estimator_.passes.load(steps, weights.data(), first, filter.input_stride, line,
                               filter.inputs);
        continue;
      }
      for (std::int64_t i = 0; i < filter.inputs; ++i) {
        line[i] = weights.value(first + i * filter.input_stride) - steps.zero_point;
      }
    }
  }

  void pack(const Operands& in, std::int64_t right, const simd::RealMatrix& matrix,
            double* line) const {
    for (std::int64_t column = 0; column < pitch_; ++column) {
      // A column that only fills its panel repeats the last.
      const std::int64_t channel =
          (is_matmul_ ? 0 : right * columns_) + smaller(column, columns_ - 1);
      if (column < columns_) {
        load_column(in[1], is_matmul_ ? right * columns_ * depth_ : 0, channel, line);
      }
      float* steps = matrix.panels + column / simd::real_panel * simd::real_panel * depth_ +
                     column % simd::real_panel;
      double squares = 0;
      for (std::int64_t i = 0; i < depth_; ++i) {
        steps[i * simd::real_panel] = static_cast<float>(line[i]);
        squares += line[i] * line[i];
      }
      matrix.scales[column] = widen(in[1].info().quant.scale(channel));
      matrix.norms[column] = sqrt(squares) * matrix.scales[column];
      matrix.biases[column] = real_bias(in, channel);
    }
  }

  void multiply(const Operands& in, const AnyView& output, std::int64_t matrix, Interval rows,
                const simd::RealMatrix& right, const Scratch& own) const {
    const Image& image = conv_.output;
    const std::int64_t inputs = conv_.filter.inputs;
    const std::int64_t left_start = is_matmul_ ? matmul_.left.start(matmul_.batches, matrix) : 0;
    const std::int64_t channel = is_matmul_ ? 0 : matrix * columns_;
    const Elements left = in[0];
    const simd::RealSource source = Estimator::source_of(left.info());
    std::int64_t places[strip];
    double* target = own.rows;
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const std::int64_t line = row / image.width;
      const Cell cell{line / image.height, line % image.height, row % image.width, channel};
      places[row - rows.begin] = image.offset(cell.item, cell.row, cell.column, channel) +
                                 (is_matmul_ ? matrix * rows_ * columns_ : 0);
      reference::for_each_tap(conv_, cell, [&](std::int64_t pixel, std::int64_t /*tap*/) {
        if (pixel < 0) {
          std::fill_n(target, inputs + simd::real_overrun, 0.0);
        } else {
          estimator_.passes.load(source, left.data(), left_start + pixel,
                                 conv_.input.channel_stride(), target, inputs);
        }
        target += inputs;
      });
    }
    estimator_.passes.multiply(own.rows, rows.size(), depth_, right, pitch_, own.results);
    for (std::int64_t i = 0; i < rows.size(); ++i) {
      estimator_.settle(in, {own.results.values + i * pitch_, own.results.errors + i * pitch_},
                        output, places[i], columns_, image.channel_stride());
    }
  }

  ConvGeometry conv_;
  MatMulGeometry matmul_;
  std::int64_t matrices_;
  bool is_matmul_ = false;
  Estimator estimator_;
  std::int64_t rows_ = 0;
  std::int64_t depth_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t pitch_ = 0;
  std::vector<simd::RealMatrix> constants_;
  Block block_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
