// What the kernels in double share: their tensors as real numbers, and the last step of job.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/reals/job.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/broadcast.hpp"
#include "qnpu/spec/in_double.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// A template, so that only a plan of such an operator compiles the passes.
template <class Passes = simd::RealPasses>
class RealEstimator {
 public:
  /// The elements that a kernel takes at once, where it has the choice.
  static constexpr std::int64_t block = 512;

  static bool is_loadable(DType dtype) {
    return contains(
        type_set<DType::float32, DType::int8, DType::uint8, DType::int16, DType::uint16>, dtype);
  }
  static bool is_loadable(const TensorInfo& tensor) {
    return is_loadable(tensor.dtype) && !tensor.quant.is_per_channel();
  }

  static simd::RealSource source_of(const TensorInfo& tensor) {
    return {tensor.dtype, static_cast<double>(tensor.quant.zero_point()),
            widen(tensor.quant.scale())};
  }

  static double* take_reals(Carver& carver, std::int64_t count) {
    return carver.take<double>(saturating_add(count, 2 * simd::real_overrun));
  }
  static simd::RealEstimates take_estimates(Carver& carver, std::int64_t count) {
    return {take_reals(carver, count), take_reals(carver, count)};
  }

  /// `shares_rows` holds where the definition takes as long for one element as for its row.
  bool prepare(const DoubleParams& params, const TensorInfo& input, Isa isa,
               bool shares_rows = false) {
    const TensorInfo& output = params.output.output;
    const RealRange range = params.output.range;
    params_ = &params;
    shares_rows_ = shares_rows;
    const bool has_codes = !is_float(output.dtype);
    const double scale = has_codes ? widen(output.quant.scale()) : 1;
    const auto zero_point = static_cast<double>(output.quant.zero_point());
    const auto infinity = bit_cast<double>(double_infinity);
    const auto end = [&](bool is_open, float real, double sign) {
      const double steps = is_open ? sign * infinity : widen(real) / scale;
      return has_codes ? clamped(steps, static_cast<double>(lowest_code(output.dtype)) - zero_point,
                                 static_cast<double>(highest_code(output.dtype)) - zero_point)
                       : steps;
    };
    target_ = {output.dtype, zero_point, 1 / scale, end(range.low <= lowest<float>, range.low, -1),
               end(range.high >= highest<float>, range.high, 1)};
    // Times the reciprocal of a power of two, a tie stays a tie.
    constexpr std::uint64_t fraction_bits = (std::uint64_t{1} << 52) - 1;
    target_.precision = (bit_cast<std::uint64_t>(scale) & fraction_bits) == 0 ? 0 : 0x1p-50;
    return simd::can_estimate_reals && is_loadable(input) && is_loadable(output) &&
           with_tier(isa, [&](auto tier) { passes = simd::real_passes<decltype(tier)>(); }) &&
           passes.can_estimate;
  }

  void load(const Elements& input, std::int64_t first, std::int64_t stride, double* reals,
            std::int64_t count) const {
    passes.load(source_of(input.info()), input.data(), first, stride, reals, count);
  }

  /// The input's elements that meet these of the output.
  void load_broadcast(const Elements& input, Interval range, double* reals) const {
    const Shape& shape = input.info().shape;
    const Shape& whole = params_->output.output.shape;
    if (shape.elements() == 1 || shape == whole) {
      const std::int64_t stride = shape == whole ? 1 : 0;
      return load(input, range.begin * stride, stride, reals, range.size());
    }
    // A run is the last axes, along all of which the input either moves or stays.
    const Strides strides = broadcast_strides(shape, whole.rank());
    std::int64_t run = 1;
    std::int64_t stride = 0;
    for (int axis = whole.rank() - 1; axis >= 0; run *= whole[axis--]) {
      if (run == 1) {
        stride = strides[axis];
      } else if (whole[axis] != 1 && strides[axis] != stride * run) {
        break;
      }
    }
    const bool only_repeats = stride == 1 && run == shape.elements();
    for (std::int64_t at = range.begin; at < range.end;) {
      const std::int64_t count = smaller(run - at % run, range.end - at);
      load(input, only_repeats ? at % run : offset_of(coordinates_of(at, whole), strides), stride,
           reals + (at - range.begin), count);
      at += count;
    }
  }

  /// Writes the output's elements from `first` on, by the definition where the estimates leave
  /// them open.
  void settle(const Operands& in, simd::RealEstimates own, const AnyView& output,
              std::int64_t first, std::int64_t count, std::int64_t stride = 1) const {
    if (!passes.settle(target_, own, output.data, first, stride, count)) {
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      if (own.errors[i] == 0) {
        continue;
      }
      std::int64_t stop = shares_rows_ ? count : i + 1;
      while (own.errors[stop - 1] == 0) {
        --stop;
      }
      params_->fill(in, {first + i * stride, first + i * stride + stop - i}, own.values + i);
      for (; i < stop; ++i) {
        const std::int64_t position = first + i * stride;
        write_value(output.dtype, output.data, position,
                    params_->output.stored(own.values[i], position));
      }
      --i;
    }
  }

  Passes passes = {};

 private:
  const DoubleParams* params_ = nullptr;
  simd::RealTarget target_;
  bool shares_rows_ = false;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
