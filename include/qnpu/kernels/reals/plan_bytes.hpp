// A convolution of bytes by constant weights of up to 8 bits, between NHWC images. Its sums are
// exact in int32, so they come from the integer product, and only their scales are applied in
// double.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/kernels/gemm/plan.hpp"
#include "qnpu/kernels/reals/plan_estimator.hpp"
#include "qnpu/spec/in_double_forms.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Estimator = RealEstimator<>, class Weights = ConstantMatrix>
class RealByteProductKernel {
 public:
  using Params = DoubleParams;

  explicit RealByteProductKernel(const ConvGeometry& conv)
      : conv_(conv),
        depth_(conv.filter.size.area() * conv.input.channels),
        columns_(conv.filter.outputs),
        rows_(conv.output.batch * conv.output.size().area()) {}

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    const Operands in(inputs);
    const TensorInfo& weights = inputs[1];
    if (!is_8_bit(inputs[0].dtype) || !is_integer(weights.dtype) || bits_of(weights.dtype) > 8 ||
        inputs[1].data == nullptr || (in.has(2) && inputs[2].data == nullptr) ||
        conv_.input.is_nchw || conv_.output.is_nchw ||
        (conv_.groups > 1 && conv_.input.channels > most_grouped_channels) ||
        !has_column_scales(weights, conv_.filter) || !estimator_.prepare(params, inputs[0], isa)) {
      return false;
    }
    flip_ = inputs[0].dtype == DType::uint8 ? 128 : 0;
    zero_point_ = inputs[0].quant.zero_point();
    // A strip's results are one array, so these lists repeat for each of its rows.
    for (std::int64_t i = 0; i < smaller(strip, rows_) * columns_ + simd::real_overrun; ++i) {
      scales_.push_back(widen(inputs[0].quant.scale()) * widen(weights.quant.scale(i % columns_)));
      biases_.push_back(real_bias(in, i % columns_));
      bias_errors_.push_back(fabs(biases_.back()) * precision);
    }
    return pack(in[1], isa);
  }

  struct Scratch {
    std::uint8_t* rows;
    double* sums;
    simd::RealEstimates results;
    simd::MatrixScratch product;
  };

  Scratch carve(Carver& carver) const {
    const std::int64_t rows = smaller(strip, rows_);
    return {
        carver.take<std::uint8_t>(rows * depth_), Estimator::take_reals(carver, rows * columns_),
        Estimator::take_estimates(carver, rows * columns_), weights_.lay_out_scratch(carver, rows)};
  }

  std::size_t scratch_bytes() const { return carved_bytes(*this); }
  std::int64_t cost() const { return rows_ * columns_ * (24 + depth_ / 3); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const Interval rows = part.of(rows_, strip);
    for (std::int64_t first = rows.begin; first < rows.end; first += strip) {
      const std::int64_t count = smaller(strip, rows.end - first);
      copy_windows(static_cast<const std::uint8_t*>(in[0].data()), {first, first + count},
                   own.rows);
      weights_.multiply({own.rows, count, depth_}, own.product);
      for (std::int64_t i = 0; i < count; ++i) {
        estimator_.passes.load({DType::int32}, own.product.sums, i * weights_.pitch(), 1,
                               own.sums + i * columns_, columns_);
      }
      std::copy(biases_.begin(), biases_.end(), own.results.values);
      std::copy(bias_errors_.begin(), bias_errors_.end(), own.results.errors);
      estimator_.passes.add_products(own.results, own.sums, scales_.data(), 1, precision,
                                     count * columns_);
      estimator_.settle(in, own.results, out[0], first * columns_, count * columns_);
    }
  }

 private:
  static constexpr std::int64_t strip = simd::matrix_strip_rows;
  /// Groups are one matrix with zeros between them, which pays for so few channels.
  static constexpr std::int64_t most_grouped_channels = 64;
  /// Of the few operations after the sum.
  static constexpr double precision = 0x1p-49;

  /// False unless each weight less its zero point is an int8.
  bool pack(const Elements& weights, Isa isa) {
    const Filter& filter = conv_.filter;
    std::vector<std::int8_t> steps(static_cast<std::size_t>(columns_ * depth_));
    bool fits = true;
    for (std::int64_t column = 0; column < columns_; ++column) {
      const std::int32_t zero_point = weights.info().quant.zero_point(column);
      std::int8_t* line =
          steps.data() + column * depth_ + column / conv_.outputs_per_group() * filter.inputs;
      for (std::int64_t tap = 0; tap < filter.size.area(); ++tap) {
        const std::int64_t first =
            filter.offset(column, tap / filter.size.width, tap % filter.size.width, 0);
        for (std::int64_t i = 0; i < filter.inputs; ++i) {
          const std::int64_t step = weights[first + i * filter.input_stride] - zero_point;
          fits = fits && step >= -128 && step <= 127;
          line[tap * conv_.input.channels + i] = static_cast<std::int8_t>(step);
        }
      }
    }
    return fits &&
           weights_.pack({steps.data(), columns_, depth_}, depth_, zero_point_ - flip_, isa);
  }

  /// As int8.
  void copy_windows(const std::uint8_t* codes, Interval rows, std::uint8_t* windows) const {
    const Image& image = conv_.output;
    const std::int64_t channels = conv_.input.channels;
    std::uint8_t* target = windows;
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const std::int64_t line = row / image.width;
      const Cell cell{line / image.height, line % image.height, row % image.width};
      reference::for_each_tap(conv_, cell, [&](std::int64_t pixel, std::int64_t /*tap*/) {
        target = pixel < 0 ? std::fill_n(target, channels, static_cast<std::uint8_t>(zero_point_))
                           : std::copy_n(codes + pixel, channels, target);
      });
    }
    // Arrays of the scratch have a whole number of these, and a fixed length makes vector code.
    constexpr std::int64_t burst = 16;
    for (; flip_ != 0 && windows < target; windows += burst) {
      for (std::int64_t i = 0; i < burst; ++i) {
        windows[i] ^= 128;
      }
    }
  }

  ConvGeometry conv_;
  std::int64_t depth_;
  std::int64_t columns_;
  std::int64_t rows_;
  std::int32_t flip_ = 0;
  std::int32_t zero_point_ = 0;
  Estimator estimator_;
  Weights weights_;
  std::vector<double> scales_;
  std::vector<double> biases_;
  std::vector<double> bias_errors_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
