// Pools, the linear resize and depthwise convolutions in double: each output pixel is a weighted
// sum of input pixels, or their maximum, with all channels at once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "qnpu/kernels/reals/plan_estimator.hpp"
#include "qnpu/spec/in_double_forms.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// `Geometry` is `PoolParams`, `ResizeGeometry`, or a `ConvGeometry` with a group for each channel.
template <class Geometry, class Estimator = RealEstimator<>>
class RealWindowKernel {
 public:
  using Params = DoubleParams;

  explicit RealWindowKernel(const Geometry& geometry, bool takes_maximum = false)
      : geometry_(geometry), channels_(geometry.output.channels), takes_maximum_(takes_maximum) {}

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    if constexpr (std::is_same_v<Geometry, ConvGeometry>) {
      if (inputs[1].data == nullptr || (Operands(inputs).has(2) && inputs[2].data == nullptr)) {
        return false;
      }
      keep_weights(Operands(inputs));
    } else if constexpr (std::is_same_v<Geometry, PoolParams>) {
      taps_ = smaller(geometry_.window.area(), geometry_.input.size().area());
    }
    return estimator_.prepare(params, inputs[0], isa);
  }

  struct Scratch {
    simd::RealEstimates sums;
    double* pixel;
  };

  Scratch carve(Carver& carver) const {
    return {Estimator::take_estimates(carver, channels_), Estimator::take_reals(carver, channels_)};
  }

  std::size_t scratch_bytes() const { return carved_bytes(*this); }
  std::int64_t cost() const { return saturating_multiply(geometry_.output.elements(), 16 * taps_); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const Image& image = geometry_.output;
    const Elements input = in[0];
    const simd::RealSource source = Estimator::source_of(input.info());
    const double precision = static_cast<double>(taps_ + 16) * 0x1p-52;
    const double start = takes_maximum_ ? -bit_cast<double>(double_infinity) : 0;
    const auto add = [&](std::int64_t pixel, const double* factors, int step) {
      estimator_.passes.load(source, input.data(), pixel, geometry_.input.channel_stride(),
                             own.pixel, channels_);
      takes_maximum_ ? keep_larger(own)
                     : estimator_.passes.add_products(own.sums, own.pixel, factors, step, precision,
                                                      channels_);
    };
    const Interval pixels = part.of(image.batch * image.size().area());
    for (std::int64_t i = pixels.begin; i < pixels.end; ++i) {
      const std::int64_t line = i / image.width;
      const Cell cell{line / image.height, line % image.height, i % image.width};
      std::fill_n(own.sums.values, channels_ + simd::real_overrun, start);
      std::fill_n(own.sums.errors, channels_ + simd::real_overrun, 0.0);
      for_each_pixel(geometry_, cell, add);
      if (const double one = 1; !biases_.empty()) {
        estimator_.passes.add_products(own.sums, biases_.data(), &one, 0, precision, channels_);
      }
      estimator_.settle(in, own.sums, out[0], image.offset(cell.item, cell.row, cell.column, 0),
                        channels_, image.channel_stride());
    }
  }

 private:
  void keep_larger(const Scratch& own) const {
    // As the definition has it, so that NaN and the sign of 0 come out alike.
    for (std::int64_t i = 0; i < channels_; ++i) {
      own.sums.values[i] = larger(own.sums.values[i], own.pixel[i]);
    }
  }

  void keep_weights(const Operands& in) {
    const Filter& filter = geometry_.filter;
    taps_ = filter.size.area();
    for (std::int64_t tap = 0; tap < taps_; ++tap) {
      for (std::int64_t channel = 0; channel < channels_; ++channel) {
        weights_.push_back(in[1].real(
            filter.offset(channel, tap / filter.size.width, tap % filter.size.width, 0)));
      }
    }
    for (std::int64_t channel = 0; channel < channels_; ++channel) {
      biases_.push_back(real_bias(in, channel));
    }
    weights_.resize(weights_.size() + simd::real_overrun);
    biases_.resize(biases_.size() + simd::real_overrun);
  }

  // Each calls `add(offset of the pixel, factors, step of the factors)`.

  template <class Add>
  void for_each_pixel(const ConvGeometry& conv, const Cell& cell, Add add) const {
    const double* weights = weights_.data();
    reference::for_each_tap(conv, cell, [&](std::int64_t pixel, std::int64_t /*tap*/) {
      if (pixel >= 0) {
        add(pixel, weights, 1);
      }
      weights += channels_;
    });
  }

  template <class Add>
  static void for_each_pixel(const PoolParams& pool, const Cell& cell, Add add) {
    const reference::PoolWindow window = reference::pool_window(pool, cell.row, cell.column);
    const double share = 1 / static_cast<double>(larger<std::int64_t>(window.count, 1));
    for (std::int64_t row = window.rows.begin; row < window.rows.end; ++row) {
      for (std::int64_t column = window.columns.begin; column < window.columns.end; ++column) {
        add(pool.input.offset(cell.item, row, column, 0), &share, 0);
      }
    }
  }

  template <class Add>
  static void for_each_pixel(const ResizeGeometry& resize, const Cell& cell, Add add) {
    const auto rows = resize.rows.true_taps(cell.row);
    const auto columns = resize.columns.true_taps(cell.column);
    for (const bool is_below : {false, true}) {
      for (const bool is_right : {false, true}) {
        const double share = (is_below ? rows.fraction : 1 - rows.fraction) *
                             (is_right ? columns.fraction : 1 - columns.fraction);
        add(resize.input.offset(cell.item, is_below ? rows.upper : rows.lower,
                                is_right ? columns.upper : columns.lower, 0),
            &share, 0);
      }
    }
  }

  Geometry geometry_;
  std::int64_t channels_;
  bool takes_maximum_;
  Estimator estimator_;
  std::int64_t taps_ = 4;
  /// [tap][channel]
  std::vector<double> weights_;
  std::vector<double> biases_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
