// Plans a matrix of a few rows on borrowed weights, which would take longer to pack than to use.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Used as `GemmKernel` is, but the weights must outlive it.
class DirectKernel {
 public:
  bool choose(const ConvDerivation& derivation, const ConvGeometry& geometry, DType input,
              DType output, Isa isa) {
    layer_ = {derivation.params, input, output, reference::finish};
    layer_.params.geometry = flattened(geometry);
    const Filter& filter = geometry.filter;
    const Image& rows = layer_.params.geometry.output;
    const bool suits = is_pointwise(geometry) && geometry.groups == 1 && filter.input_stride == 1 &&
                       filter.inputs >= simd::DirectLayer::least_depth &&
                       rows.width <= simd::DirectLayer::most_rows &&
                       (is_8_bit(input) || derivation.params.input_zero_point == 0);
    return suits &&
           with_dot_product(isa, [&](auto tag) { run_ = simd::run_direct<decltype(tag)>; });
  }

  static void lay_out(Carver& /*carver*/) {}

  void pack(const ChannelParams* channels, const void* weights) {
    layer_.channels = channels;
    layer_.weights = weights;
  }

  std::size_t scratch_bytes() const {
    Carver carver;
    carve_rows(carver);
    return carver.bytes();
  }

  void run(const void* input, void* output, void* scratch, Part part) const {
    Carver carver(scratch);
    run_(layer_, input, output, carve_rows(carver), part);
  }

 private:
  std::int16_t* carve_rows(Carver& carver) const {
    return carver.take<std::int16_t>(layer_.params.geometry.output.width * layer_.packed_pitch());
  }

  simd::DirectLayer layer_;
  void (*run_)(const simd::DirectLayer&, const void*, void*, std::int16_t*, Part) = nullptr;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
