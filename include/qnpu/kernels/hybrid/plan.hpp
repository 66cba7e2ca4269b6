// Runs a hybrid operator as strips of rows by its packed weights. A convolution's rows are copies
// of its windows, and a depthwise one sums its taps where they lie. Grouped and transposed layers,
// and weights in blocks, are left to the definition.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/kernels/gemm/plan.hpp"
#include "qnpu/kernels/hybrid/job.hpp"
#include "qnpu/spec/hybrid.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/hybrid/run.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Weights = ConstantMatrix>
class HybridKernel {
 public:
  using Params = HybridParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    params_ = params;
    isa_ = isa;
    const ConvGeometry& conv = params.conv;
    const MatrixSide& right = params.matmul.right;
    is_depthwise_ = !params.is_matmul && conv.groups > 1;
    if (params.weights.block() != 0 ||
        (params.is_matmul ? right.batches.elements() != 1 : !takes(conv))) {
      return false;
    }
    depth_ = params.is_matmul ? right.depth : conv.filter.depth();
    columns_ = params.is_matmul ? right.lines : conv.filter.outputs;
    rows_ = outputs[0].elements() / columns_;
    const bool is_image = !params.is_matmul && !conv.is_matrix;
    rows_per_line_ = is_image ? conv.output.size().area() : 1;
    has_windows_ = is_image && !is_depthwise_ && !is_pointwise(conv);
    const std::vector<std::int8_t> codes = read_constants(Operands(inputs));
    if (!is_depthwise_) {
      return weights_.pack({codes.data(), columns_, depth_}, depth_, 0, isa);
    }
    taps_.resize(codes.size() + spare);
    for (std::int64_t i = 0; i < columns_ * depth_; ++i) {
      taps_.data()[i % depth_ * columns_ + i / depth_] = codes.data()[i];
    }
    return depth_ <= highest<std::int32_t> / (255 * 255);
  }

  struct Scratch {
    /// A line whose elements lie apart.
    float* gathered;
    std::int8_t* codes;
    simd::LineRange* ranges;
    /// Copies of windows, or for a depthwise layer one pixel of padding.
    std::int8_t* rows;
    const std::int8_t** pixels;
    simd::MatrixScratch product;
  };
  Scratch carve(Carver& carver) const {
    const std::int64_t rows = smaller(strip, rows_);
    const std::int64_t lines = params_.line_count();
    return {carver.take<float>(params_.lines.depth_stride != 1 ? depth_ : 0),
            carver.take<std::int8_t>(lines * params_.lines.depth * copies() + simd::most_lanes),
            carver.take<simd::LineRange>(lines),
            carver.take<std::int8_t>(has_windows_ ? rows * depth_ : columns_ + simd::most_lanes),
            carver.take<const std::int8_t*>(is_depthwise_ ? depth_ : 0),
            is_depthwise_ ? simd::MatrixScratch{nullptr, carver.take<std::int32_t>(
                                                             rows * columns_ + simd::most_lanes)}
                          : weights_.lay_out_scratch(carver, rows)};
  }
  std::size_t scratch_bytes() const { return carved_bytes(*this); }

  std::int64_t cost() const { return rows_ * columns_ * (4 + depth_ / 3); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const Interval rows = part.of(rows_, strip);
    with_tier(isa_, [&](auto tier) {
      using Tier = decltype(tier);
      for (std::int64_t line = rows.begin / rows_per_line_;
           rows.size() > 0 && line * rows_per_line_ < rows.end; ++line) {
        quantize<Tier>(static_cast<const float*>(in[0].data()), line, own);
      }
      for (std::int64_t first = rows.begin; first < rows.end; first += strip) {
        run_strip<Tier>({first, smaller(first + strip, rows.end)}, own,
                        static_cast<float*>(out[0].data));
      }
    });
  }

 private:
  static constexpr std::int64_t strip = simd::matrix_strip_rows;
  static constexpr std::size_t spare = simd::most_lanes;

  static bool takes(const ConvGeometry& conv) {
    return (conv.groups == 1 || conv.filter.inputs == 1) && !conv.is_transposed &&
           !conv.input.is_nchw && !conv.output.is_nchw;
  }

  /// How many of a depthwise layer's outputs each code feeds. It is stored once for each.
  std::int64_t copies() const { return is_depthwise_ ? params_.conv.outputs_per_group() : 1; }

  /// Returns each column's weights in turn.
  std::vector<std::int8_t> read_constants(const Operands& in) {
    std::vector<std::int8_t> codes;
    for (std::int64_t column = 0; column < columns_; ++column) {
      std::int64_t sum = 0;
      for (std::int64_t i = 0; i < depth_; ++i) {
        codes.push_back(static_cast<std::int8_t>(in[1][weight_position(column, i)]));
        sum += codes.back();
      }
      weight_sums_.push_back(saturate<std::int32_t>(sum));
      scales_.push_back(params_.weights.scale(column));
      biases_.push_back(Params::bias_of(in, column));
    }
    weight_sums_.resize(weight_sums_.size() + spare);
    scales_.resize(weight_sums_.size());
    biases_.resize(weight_sums_.size());
    return codes;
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

  template <class Tier>
  void quantize(const float* input, std::int64_t line, const Scratch& own) const {
    const std::int64_t count = params_.lines.depth;
    const std::int64_t repeats = copies();
    const float* values = input + params_.line_start(line);
    if (const std::int64_t stride = params_.lines.depth_stride; stride != 1) {
      for (std::int64_t i = 0; i < count; ++i) {
        own.gathered[i] = values[i * stride];
      }
      values = own.gathered;
    }
    std::int8_t* codes = own.codes + line * count * repeats;
    const DynamicRange range =
        DynamicRange::between(simd::range_of_floats<Tier>(values, count), params_.is_asymmetric);
    own.ranges[line] = {range.scale, range.inverse, range.zero_point, range.lowest};
    simd::quantize_line<Tier>(own.ranges[line], values, codes, count);
    for (std::int64_t i = count - 1; repeats > 1 && i >= 0; --i) {
      std::fill_n(codes + i * repeats, repeats, std::int8_t{codes[i]});
    }
  }

  /// Calls `visit(pixel, count)` for the taps of a row's window in order, with -1 in the padding.
  /// Where `merges`, neighbours within the image come as one run.
  template <class Visit>
  void for_each_run(std::int64_t row, bool merges, Visit visit) const {
    const ConvGeometry& conv = params_.conv;
    const Image image = conv.input;
    const Size2 size = conv.filter.size;
    const std::int64_t line = row / conv.output.width;
    const std::int64_t item = line / conv.output.height;
    const std::int64_t top =
        (line - item * conv.output.height) * conv.stride.height - conv.padding.top;
    const std::int64_t left =
        (row - line * conv.output.width) * conv.stride.width - conv.padding.left;
    for (std::int64_t tap_row = 0; tap_row < size.height; ++tap_row) {
      const std::int64_t y = top + tap_row * conv.dilation.height;
      const bool is_within = y >= 0 && y < image.height;
      for (std::int64_t tap = 0, count = 1; tap < size.width; tap += count) {
        const std::int64_t x = left + tap * conv.dilation.width;
        const bool meets = is_within && x >= 0 && x < image.width;
        count = merges && meets ? smaller(size.width - tap, image.width - x) : 1;
        visit(meets ? ((item * image.height + y) * image.width + x) * image.channels : -1, count);
      }
    }
  }

  template <class Tier>
  void sum_rows(Interval rows, const Scratch& own) const {
    const std::int64_t channels = params_.conv.filter.inputs;
    const std::int64_t repeats = copies();
    std::int8_t* window = own.rows;
    for (std::int64_t row = rows.begin; (has_windows_ || is_depthwise_) && row < rows.end; ++row) {
      const auto padding = static_cast<std::int8_t>(own.ranges[row / rows_per_line_].zero_point);
      if (has_windows_) {
        const bool merges = params_.conv.dilation.width == 1;
        for_each_run(row, merges, [&](std::int64_t pixel, std::int64_t count) {
          window = pixel < 0 ? std::fill_n(window, channels, padding)
                             : std::copy_n(own.codes + pixel, count * channels, window);
        });
        continue;
      }
      if (row == rows.begin || padding != own.rows[0]) {
        std::fill_n(own.rows, columns_, padding);
      }
      const std::int8_t** next = own.pixels;
      for_each_run(row, /*merges=*/false, [&](std::int64_t pixel, std::int64_t /*count*/) {
        *next++ = pixel < 0 ? own.rows : own.codes + pixel * repeats;
      });
      simd::sum_taps<Tier>(own.pixels, taps_.data(), depth_, columns_,
                           own.product.sums + (row - rows.begin) * columns_);
    }
    if (!is_depthwise_) {
      const std::int8_t* first = has_windows_ ? own.rows : own.codes + rows.begin * depth_;
      weights_.multiply({first, rows.size(), depth_}, own.product);
    }
  }

  template <class Tier>
  void run_strip(Interval rows, const Scratch& own, float* output) const {
    sum_rows<Tier>(rows, own);
    const std::int64_t pitch = is_depthwise_ ? columns_ : weights_.pitch();
    const simd::HybridChannels channels = {columns_, weight_sums_.data(), scales_.data(),
                                           biases_.data(), params_.range};
    for (std::int64_t row = rows.begin, stop = 0; row < rows.end; row = stop) {
      const std::int64_t line = row / rows_per_line_;
      stop = smaller((line + 1) * rows_per_line_, rows.end);
      simd::finish_rows<Tier>(channels, own.ranges[line],
                              own.product.sums + (row - rows.begin) * pitch, pitch, stop - row,
                              output + row * columns_);
    }
  }

  Params params_;
  Isa isa_ = Isa::reference;
  Weights weights_;
  /// A depthwise layer's weights, by tap.
  std::vector<std::int32_t> taps_;
  std::vector<std::int32_t> weight_sums_;
  std::vector<float> scales_;
  std::vector<float> biases_;
  std::int64_t depth_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t rows_ = 0;
  /// Of the output, for each line of the input that has its own range.
  std::int64_t rows_per_line_ = 1;
  bool has_windows_ = false;
  bool is_depthwise_ = false;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
