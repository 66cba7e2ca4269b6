// Runs a hybrid operator as strips of rows by its packed weights. A convolution's rows are copies
// of its windows. Depthwise, grouped and transposed layers are left to the definition.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/kernels/gemm/plan.hpp"
#include "qnpu/spec/hybrid.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Weights = ConstantMatrix>
class HybridKernel {
 public:
  using Params = HybridParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    params_ = params;
    const ConvGeometry& conv = params.conv;
    const MatrixSide& right = params.matmul.right;
    has_windows_ = !params.is_matmul && !conv.is_matrix;
    if (params.weights.block() != 0) {
      return false;
    }
    if (params.is_matmul
            ? right.batches.elements() != 1
            : conv.groups != 1 || conv.is_transposed || conv.input.is_nchw || conv.output.is_nchw) {
      return false;
    }
    depth_ = params.is_matmul ? right.depth : conv.filter.depth();
    const std::int64_t columns = params.is_matmul ? right.lines : conv.filter.outputs;
    rows_ = outputs[0].elements() / columns;
    const Operands in(inputs);
    std::vector<std::int8_t> codes;
    for (std::int64_t column = 0; column < columns; ++column) {
      std::int32_t sum = 0;
      for (std::int64_t i = 0; i < depth_; ++i) {
        codes.push_back(static_cast<std::int8_t>(in[1][weight_position(column, i)]));
        sum = saturate<std::int32_t>(std::int64_t{sum} + codes.back());
      }
      channels_.push_back({sum, params.weights.scale(column), Params::bias_of(in, column)});
    }
    return weights_.pack({codes.data(), columns, depth_}, depth_, 0, isa);
  }

  std::size_t scratch_bytes() const {
    Carver carver;
    carve(carver);
    return carver.bytes();
  }

  std::int64_t cost() const { return rows_ * weights_.pitch() * (16 + depth_ / 3); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const Params::Quantized input = params_.quantize(in, own.quantized);
    const Interval rows = part.of(rows_, simd::matrix_strip_rows);
    const std::int64_t rows_per_line = has_windows_ ? params_.conv.output.size().area() : 1;
    for (std::int64_t first = rows.begin; first < rows.end; first += simd::matrix_strip_rows) {
      const std::int64_t count = smaller(simd::matrix_strip_rows, rows.end - first);
      for (std::int64_t i = 0; i < count; ++i) {
        copy_row(input, first + i, own.rows + i * depth_);
      }
      weights_.multiply({own.rows, count, depth_}, own.product);
      for (std::int64_t i = 0; i < count; ++i) {
        finish_row(input.ranges[(first + i) / rows_per_line],
                   own.product.sums + i * weights_.pitch(),
                   static_cast<float*>(out[0].data) +
                       (first + i) * static_cast<std::int64_t>(channels_.size()));
      }
    }
  }

 private:
  struct Channel {
    std::int32_t weight_sum;
    float scale;
    float bias;
  };

  struct Scratch {
    char* quantized;
    std::int8_t* rows;
    simd::MatrixScratch product;
  };

  Scratch carve(Carver& carver) const {
    const std::int64_t rows = smaller(simd::matrix_strip_rows, rows_);
    return {carver.take<char>(static_cast<std::int64_t>(params_.scratch_bytes())),
            carver.take<std::int8_t>(rows * depth_), weights_.lay_out_scratch(carver, rows)};
  }

  std::int64_t weight_position(std::int64_t column, std::int64_t index) const {
    const Filter& filter = params_.conv.filter;
    if (params_.is_matmul) {
      return column * params_.matmul.right.line_stride + index * params_.matmul.right.depth_stride;
    }
    const std::int64_t tap = index / filter.inputs;
    return filter.offset(column, tap / filter.size.width, tap % filter.size.width,
                         index % filter.inputs);
  }

  void copy_row(const Params::Quantized& input, std::int64_t row, std::int8_t* target) const {
    if (!has_windows_) {
      const std::int8_t* codes = input.codes + params_.line_start(row);
      for (std::int64_t i = 0, stride = params_.lines.depth_stride; i < depth_; ++i) {
        target[i] = codes[i * stride];
      }
      return;
    }
    const ConvGeometry& conv = params_.conv;
    const Cell cell = cell_at(conv.output, row * conv.output.channels);
    const auto padding = static_cast<std::int8_t>(input.ranges[cell.item].zero_point);
    reference::for_each_tap(conv, cell, [&](std::int64_t pixel, std::int64_t /*tap*/) {
      target = pixel < 0 ? std::fill_n(target, conv.filter.inputs, padding)
                         : std::copy_n(input.codes + pixel, conv.filter.inputs, target);
    });
  }

  void finish_row(DynamicRange range, const std::int32_t* sums, float* results) const {
    for (const Channel& channel : channels_) {
      const float sum = to_float(*sums++ - range.zero_point * channel.weight_sum);
      *results++ = params_.held(plus(times(sum, times(range.scale, channel.scale)), channel.bias));
    }
  }

  Params params_;
  Weights weights_;
  std::vector<Channel> channels_;
  std::int64_t depth_ = 0;
  std::int64_t rows_ = 0;
  bool has_windows_ = false;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
