// The kernels along axes: the extremes, log_softmax and l2_normalize.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/kernels/values/job.hpp"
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

/// Calls `visit(codes, results)` for each of a part's dense rows of int8 or uint8.
template <class Visit>
void for_each_byte_row(const Lines& lines, const Elements& input, void* output, Part part,
                       Visit visit) {
  const Interval rows = part.of(lines.total());
  for (std::int64_t at = rows.begin * lines.count; at < rows.end * lines.count; at += lines.count) {
    std::uint8_t* results = static_cast<std::uint8_t*>(output) + at;
    if (input.info().dtype == DType::int8) {
      visit(static_cast<const std::int8_t*>(input.data()) + at, results);
    } else {
      visit(static_cast<const std::uint8_t*>(input.data()) + at, results);
    }
  }
}

/// Both of a code's terms follow from its distance to the largest, so they are tables.
template <class Deferred = void>
class LogSoftmaxKernel {
 public:
  using Params = LogSoftmaxParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    params_ = &params;
    dtype_ = inputs[0].dtype;
    isa_ = isa;
    for (std::int32_t distance = 0; distance < 256; ++distance) {
      terms_[distance] = params.term(distance);
      exponents_[distance] = params.exponent(distance);
    }
    return params.inner == 1;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 32 * params_->total() * params_->count; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    with_tier(isa_, [&](auto tier) {
      for_each_byte_row(*params_, in[0], out[0].data, part,
                        [&](const auto* codes, std::uint8_t* results) {
                          run_row<decltype(tier)>(codes, results);
                        });
    });
  }

 private:
  template <class Tier, class Code>
  void run_row(const Code* codes, std::uint8_t* results) const {
    if (params_->input_scale > 0) {
      // The order of the float sum matters, so it stays scalar.
      params_->float_line(
          [&](std::int64_t i) { return codes[i]; },
          [&](std::int64_t i, std::int32_t code) { results[i] = static_cast<std::uint8_t>(code); });
      return;
    }
    // A copy, which the stores of bytes cannot be taken to change.
    const Params params = *params_;
    Code largest = 0;
    simd::extremes_of_rows<Tier>(dtype_, /*is_minimum=*/false, codes, 1, params.count, &largest);
    std::int64_t sum = 0;
    for (std::int64_t i = 0; i < params.count; ++i) {
      sum += terms_[largest - codes[i]];
    }
    const Params::LogSum shared = params.log_sum(sum);
    const auto result = [&](std::int32_t distance) {
      return static_cast<std::uint8_t>(params.code(distance, exponents_[distance], shared));
    };
    if (params.count < 256) {
      for (std::int64_t i = 0; i < params.count; ++i) {
        results[i] = result(largest - codes[i]);
      }
      return;
    }
    // A longer row has more codes than there are results.
    simd::ByteMap map = {};
    for (std::int32_t distance = 0; distance <= largest - lowest<Code>; ++distance) {
      map.table[static_cast<std::uint8_t>(largest - distance)] = result(distance);
    }
    simd::map_bytes<Tier>(map, simd::as_stored(codes), results, params.count);
  }

  Isa isa_ = Isa::reference;
  DType dtype_ = DType::int8;
  const Params* params_ = nullptr;
  std::int32_t terms_[256] = {};
  std::int32_t exponents_[256] = {};
};

/// Each row's multiplier becomes one product, one bias and one shift.
template <class Deferred = void>
class L2NormalizeKernel {
 public:
  using Params = L2NormalizeParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa /*isa*/) {
    params_ = params;
    zero_point_ = inputs[0].quant.zero_point();
    return params.inner == 1 && params.stage.rounding < Rounding::preshift16 &&
           params.stage.formula == Formula::scheme && most_steps(inputs[0]) < 256;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 16 * params_.total() * params_.count; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const OutputStage stage = params_.stage;
    const std::int64_t count = params_.count;
    const std::int32_t zero_point = zero_point_;
    for_each_byte_row(
        params_, in[0], out[0].data, part, [&](const auto* codes, std::uint8_t* results) {
          std::int64_t squares = 0;
          for (std::int64_t i = 0; i < count; ++i) {
            squares += (codes[i] - zero_point) * (codes[i] - zero_point);
          }
          Multiplier inverse = reference::inverse_sqrt(saturate<std::int32_t>(squares));
          inverse.shift += params_.is_lifted ? 0 : 7;
          simd::LinearScheme scheme =
              simd::LinearScheme::of(inverse, stage.rounding, stage.formula);
          scheme.mantissa *= params_.is_lifted ? 128 : 1;
          for (std::int64_t i = 0; i < count; ++i) {
            const std::int64_t steps = codes[i] - zero_point;
            const std::int64_t bias =
                scheme.bias + ((steps >> 63) & (scheme.negative_bias - scheme.bias));
            results[i] = static_cast<std::uint8_t>(stage.bounds.clamp(
                ((steps * scheme.mantissa + bias) >> scheme.bits) + stage.zero_point));
          }
        });
  }

 private:
  Params params_;
  std::int32_t zero_point_ = 0;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
