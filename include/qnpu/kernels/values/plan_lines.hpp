// The kernels along axes: the extremes, log_softmax and l2_normalize.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/values/job.hpp"
#include "qnpu/kernels/values/job_rows.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/l2_normalize.hpp"
#include "qnpu/spec/log_softmax.hpp"
#include "qnpu/spec/reduce.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// `reduce_max` and `reduce_min` of codes, over axes that are neighbours.
template <class Deferred = void>
class ExtremeKernel {
 public:
  using Params = ReduceParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    isa_ = isa;
    dtype_ = inputs[0].dtype;
    is_minimum_ = params.kind == ReduceKind::minimum;
    lines_ = {1, 1, 1};
    for (int axis = 0; axis < params.input.rank(); ++axis) {
      if (params.reduced[axis] != 1 && lines_.inner > 1) {
        return false;
      }
      (lines_.count > 1 ? lines_.inner : lines_.outer) *= params.kept[axis];
      lines_.count *= params.reduced[axis];
    }
    return is_activation_type(dtype_) && (is_minimum_ || params.kind == ReduceKind::maximum);
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return lines_.total() * lines_.count; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const std::int64_t width = lines_.inner * size_of(dtype_);
    const Interval blocks = part.of(lines_.outer);
    const auto* from =
        static_cast<const std::byte*>(in[0].data()) + blocks.begin * lines_.count * width;
    auto* to = static_cast<std::byte*>(out[0].data) + blocks.begin * width;
    with_tier(isa_, [&](auto tier) {
      using Tier = decltype(tier);
      if (lines_.inner == 1) {
        simd::extremes_of_rows<Tier>(dtype_, is_minimum_, from, blocks.size(), lines_.count, to);
        return;
      }
      for (std::int64_t block = 0; block < blocks.size(); ++block, to += width) {
        for (std::int64_t i = 0; i < lines_.count; ++i, from += width) {
          simd::extremes_of_pairs<Tier>(dtype_, is_minimum_, i == 0 ? from : to, from, to,
                                        lines_.inner);
        }
      }
    });
  }

 private:
  Lines lines_;
  Isa isa_ = Isa::reference;
  DType dtype_ = DType::int8;
  bool is_minimum_ = false;
};

/// Calls `visit(tier, rows)` for each few of a part's rows. `rows` has all but their place.
template <class Visit>
void for_byte_rows(Isa isa, const Lines& lines, simd::ByteRows rows, const void* input,
                   void* output, Part part, Visit visit) {
  const Interval own = part.of(lines.total());
  rows.length = lines.count;
  with_tier(isa, [&](auto tier) {
    for (std::int64_t first = own.begin; first < own.end; first += simd::most_byte_rows) {
      rows.codes = static_cast<const std::uint8_t*>(input) + first * lines.count;
      rows.results = static_cast<std::uint8_t*>(output) + first * lines.count;
      rows.count = smaller(own.end - first, simd::most_byte_rows);
      visit(tier, rows);
    }
  });
}

/// A row's sum is of a table, by each code's distance to the largest.
template <class Deferred = void>
class LogSoftmaxKernel {
 public:
  using Params = LogSoftmaxParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    params_ = &params;
    isa_ = isa;
    rows_.dtype = inputs[0].dtype;
    rows_.bounds = params.bounds;
    rows_.output_zero_point = params.bounds.high;
    for (std::int32_t distance = 0; !params.is_in_float() && distance < 256; ++distance) {
      terms_[distance] = params.term(distance);
    }
    return params.inner == 1;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return params_->total() * (1024 + 16 * params_->count); }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    for_byte_rows(isa_, *params_, rows_, in[0].data(), out[0].data, part,
                  [&](auto tier, const simd::ByteRows& rows) {
                    if (rows.dtype == DType::int8) {
                      run_rows<decltype(tier), std::int8_t>(rows);
                    } else {
                      run_rows<decltype(tier), std::uint8_t>(rows);
                    }
                  });
  }

 private:
  template <class Tier, class Code>
  void run_rows(const simd::ByteRows& rows) const {
    Code largest[simd::most_byte_rows];
    simd::extremes_of_rows<Tier>(rows.dtype, /*is_minimum=*/false, rows.codes, rows.count,
                                 rows.length, largest);
    const auto* codes = reinterpret_cast<const Code*>(rows.codes);
    if (params_->is_in_float()) {
      float offsets[simd::most_byte_rows];
      for (std::int64_t row = 0; row < rows.count; ++row, codes += rows.length) {
        offsets[row] =
            params_->float_offset([=](std::int64_t i) { return codes[i]; }, largest[row]);
      }
      return simd::subtract_offsets<Tier>(rows, params_->float_scale(), offsets);
    }
    simd::RowLogarithm logarithms[simd::most_byte_rows];
    for (std::int64_t row = 0; row < rows.count; ++row, codes += rows.length) {
      std::int64_t sum = 0;
      for (std::int64_t i = 0; i < rows.length; ++i) {
        sum += terms_[largest[row] - codes[i]];
      }
      const Params::LogSum shared = params_->log_sum(sum);
      logarithms[row] = {largest[row], shared.logarithm, shared.cutoff};
    }
    const Multiplier exponent = params_->powers.multiplier;
    simd::subtract_logarithms<Tier>(
        rows, {exponent.shift, static_cast<std::int32_t>(exponent.mantissa)}, logarithms);
  }

  Isa isa_ = Isa::reference;
  const Params* params_ = nullptr;
  simd::ByteRows rows_;
  std::int32_t terms_[256] = {};
};

/// The rows' inverse lengths are found side by side, each in a lane.
template <class Deferred = void>
class L2NormalizeKernel {
 public:
  using Params = L2NormalizeParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    params_ = &params;
    isa_ = isa;
    rows_.dtype = inputs[0].dtype;
    rows_.input_zero_point = inputs[0].quant.zero_point();
    rows_.output_zero_point = params.stage.zero_point;
    rows_.bounds = params.stage.bounds;
    return params.inner == 1 && params.stage.rounding == Rounding::double_round &&
           params.stage.formula == Formula::scheme && most_steps(inputs[0]) < 256 &&
           params.count <= highest<std::int32_t> / (255 * 255);
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return params_->total() * (256 + 4 * params_->count); }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    for_byte_rows(isa_, *params_, rows_, in[0].data(), out[0].data, part,
                  [&](auto tier, const simd::ByteRows& rows) { run_rows<decltype(tier)>(rows); });
  }

 private:
  template <class Tier>
  void run_rows(const simd::ByteRows& rows) const {
    std::int32_t squares[simd::most_byte_rows];
    std::int32_t roots[simd::most_byte_rows] = {};
    simd::sum_squares<Tier>(rows, squares);
    for (std::int64_t row = 0; row < rows.count; ++row) {
      roots[row] = reference::RootStart::of(squares[row]).half;
    }
    simd::refine_roots<Tier>(roots, rows.count);
    simd::RowScale scales[simd::most_byte_rows];
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const Multiplier inverse = reference::RootStart::of(squares[row]).finish(roots[row]);
      const int lift = params_->is_lifted ? 7 : larger<int>(inverse.shift + 7, 0);
      scales[row] = {lift, static_cast<std::int32_t>(inverse.mantissa), lift - inverse.shift - 7};
    }
    simd::scale_rows<Tier>(rows, scales);
  }

  Isa isa_ = Isa::reference;
  const Params* params_ = nullptr;
  simd::ByteRows rows_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
