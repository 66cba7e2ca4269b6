// Picks the vector kernel for an operator with weights.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/memory.hpp"
#include "qnpu/kernels/conv/run_scalar.hpp"
#include "qnpu/kernels/conv/run_scalar_matrix.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/conv_params.hpp"

#if defined(QNPU_INLINE_KERNELS) || defined(QNPU_LINKED_KERNELS)
#include <variant>

#include "qnpu/kernels/conv/plan_bands.hpp"
#include "qnpu/kernels/depthwise/plan.hpp"
#include "qnpu/kernels/gemm/plan.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

#if defined(QNPU_INLINE_KERNELS) || defined(QNPU_LINKED_KERNELS)

/// Holds no memory of its own. Call `choose`, `lay_out` and `pack` in that order.
class ConvKernel {
 public:
  static constexpr bool exists = true;

  /// False if the reference must run.
  bool choose(const ConvDerivation& derivation, const AnyConstView& weights,
              const AnyConstView& bias, DType input, DType output, Isa isa, bool borrows_weights) {
    if (isa == Isa::reference || !suits_kernels(derivation.params.geometry)) {
      return false;
    }
    const ConvGeometry geometry = bands_.choose(derivation.params, input, output, isa);
    return kernel_.emplace<DepthwiseKernel>().choose(derivation, geometry, bias, input, output,
                                                     isa) ||
           (borrows_weights &&
            kernel_.emplace<DirectKernel>().choose(derivation, geometry, input, output, isa)) ||
           kernel_.emplace<GemmKernel>().choose(derivation, geometry, weights, input, output, isa,
                                                borrows_weights);
  }

  /// As `Memory::carve` calls it.
  void lay_out(Carver& carver) {
    std::visit([&](auto& kernel) { kernel.lay_out(carver); }, kernel_);
  }

  /// `channels` must outlive the kernel, as must `weights` if they are borrowed.
  void pack(const ChannelParams* channels, const void* weights) {
    std::visit([&](auto& kernel) { kernel.pack(channels, weights); }, kernel_);
  }

  /// Null unless the kernel is the matrix multiply.
  const simd::GemmLayer* gemm_layer() const {
    const auto* gemm = std::get_if<GemmKernel>(&kernel_);
    return gemm != nullptr ? &gemm->layer() : nullptr;
  }

  std::size_t scratch_bytes() const {
    return bands_.scratch_bytes(
        std::visit([](const auto& kernel) { return kernel.scratch_bytes(); }, kernel_));
  }

  void run(const void* input, void* output, void* scratch, Part part) const {
    const auto run_kernel = [this](auto... arguments) QNPU_INLINE_LAMBDA {
      std::visit([&](const auto& kernel) { kernel.run(arguments...); }, kernel_);
    };
    bands_.is_used() ? bands_.run(input, output, scratch, part, run_kernel)
                     : run_kernel(input, output, scratch, part);
  }

 private:
  /// The kernels write padding out, so they leave windows and strides that dwarf the image, and
  /// empty tensors, to the reference.
  static constexpr bool suits_kernels(const ConvGeometry& geometry) {
    constexpr std::int64_t slack = 64;
    const Filter& filter = geometry.filter;
    const auto suits = [&](std::int64_t Size2::*axis) {
      const std::int64_t extent = geometry.input.size().*axis;
      const std::int64_t taps = filter.size.*axis;
      const std::int64_t reach = saturating_multiply(taps - 1, geometry.dilation.*axis);
      return reach <= taps + 4 * extent + slack &&
             geometry.stride.*axis <= (geometry.is_transposed ? taps : extent) + slack;
    };
    return geometry.input.elements() > 0 && geometry.output.elements() > 0 && filter.depth() > 0 &&
           suits(&Size2::height) && suits(&Size2::width);
  }

  ConvBands bands_;
  std::variant<DirectKernel, DepthwiseKernel, GemmKernel> kernel_;
};

#else

/// Without vectors a plan carries neither the kernels' code nor their state.
struct ConvKernel {
  static constexpr bool exists = false;
  static bool choose(const ConvDerivation&, const AnyConstView&, const AnyConstView&, DType, DType,
                     Isa, bool) {
    return false;
  }
  static void lay_out(Carver&) {}
  static void pack(const ChannelParams*, const void*) {}
  static std::nullptr_t gemm_layer() { return nullptr; }
  static std::size_t scratch_bytes() { return 0; }
  static void run(const void*, void*, void*, Part) {}
};

#endif

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
