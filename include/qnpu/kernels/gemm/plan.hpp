// Plans any operator with weights as a matrix multiply, between NHWC images.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_direct.hpp"
#include "qnpu/kernels/gemm/plan_edges.hpp"
#include "qnpu/kernels/gemm/plan_few_rows.hpp"
#include "qnpu/kernels/gemm/plan_fold.hpp"
#include "qnpu/kernels/gemm/plan_matrix.hpp"
#include "qnpu/kernels/gemm/plan_operands.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/spec/conv_params.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/gemm/run.hpp"
#include "qnpu/kernels/gemm/run_direct.hpp"
#include "qnpu/kernels/gemm/run_edge_starts.hpp"
#include "qnpu/kernels/gemm/run_few_rows.hpp"
#include "qnpu/kernels/gemm/run_matrix.hpp"
#include "qnpu/kernels/gemm/run_pack_weights.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Holds no memory of its own. Call `choose`, `lay_out` and `pack` in that order.
class GemmKernel {
 public:
  /// False if the layer is not for this kernel. `geometry` stands in for the derivation's own.
  bool choose(const ConvDerivation& derivation, const ConvGeometry& geometry,
              const AnyConstView& weights, DType input, DType output, Isa isa,
              bool borrows_weights) {
    simd::FewRowsKernel (*few_rows_kernel_for)(simd::Operands) = nullptr;
    const bool has_tier = with_dot_product(isa, [&](auto tag) {
      layer_.tier = simd::gemm_tier<decltype(tag)>();
      pack_pass_ = simd::pack_gemm_pass<decltype(tag)>;
      pack_edge_starts_ = simd::pack_edge_starts<decltype(tag)>;
      run_ = simd::run_gemm<decltype(tag)>;
      few_rows_kernel_for = simd::few_rows_kernel<decltype(tag)>;
    });
    // Beyond this depth the sum of a window's bytes may leave int32.
    if (!has_tier || geometry.filter.depth() > power_of_two(23)) {
      return false;
    }
    layer_.params = derivation.params;
    layer_.params.geometry = flattened(geometry);
    layer_.input_dtype = input;
    layer_.output_dtype = output;
    layer_.slots_per_group = round_up(geometry.outputs_per_group(), layer_.tier.lanes);
    layer_.runs_once = borrows_weights;
    layer_.scalar_epilogue = reference::finish;
    layer_.is_pointwise = is_pointwise(geometry);
    choose_operands(layer_, weights);
    layer_.sums_windows = layer_.operands != simd::Operands::int16 &&
                          weight_reach(layer_.params, derivation.weights).has_zero_points;
    layer_.has_few_rows = !layer_.sums_windows && has_few_rows(layer_);
    run_few_rows_ = few_rows_kernel_for(layer_.operands);
    choose_taps(layer_);
    // A second packing would slow a lone call.
    tries_small_bytes_ =
        !layer_.runs_once && !layer_.has_few_rows && suits_small_bytes(layer_, derivation.weights);
    layer_.pass_count = phases_of(geometry).area();
    for (std::int64_t i = 0; i < layer_.pass_count; ++i) {
      const simd::GemmPass pass = folded_pass(i);
      // A layer that turns out to be wide runs its passes whole.
      make_room_for(pass);
      cut_regions(layer_, pass, [&](const simd::GemmPass& region) { make_room_for(region); });
      layer_.block_squares =
          larger(layer_.block_squares, pass.block.items * divide_up(pass.block.rows, pass.grain) *
                                           divide_up(pass.block.columns, pass.grain));
      layer_.winograd_point_bytes = larger(layer_.winograd_point_bytes, point_bytes(layer_, pass));
    }
    if (layer_.packed_bytes > power_of_two(30)) {
      return false;
    }
    layer_.packed_bytes = round_up(layer_.packed_bytes, memory_alignment) + 2 * memory_alignment;
    return true;
  }

  /// As `Memory::carve` calls it.
  void lay_out(Carver& carver) {
    layer_.passes = carver.take<simd::GemmPass>(layer_.pass_count + (tries_small_bytes_ ? 1 : 0));
    for (std::int64_t i = 0; i < layer_.pass_count; ++i) {
      lay_out_pass(carver, folded_pass(i), layer_.step(), i);
    }
    if (tries_small_bytes_) {
      const simd::GemmLayer small = as_small_bytes();
      lay_out_pass(carver, describe_pass(small, 0), small.step(), 1);
    }
    layer_.window_factors =
        layer_.sums_windows ? carver.take<std::int32_t>(layer_.slots()) : nullptr;
    layer_.few_rows = carver.take<simd::FewRows>(layer_.has_few_rows ? 1 : 0);
    layer_.stages.lay_out(carver, layer_.slots(), layer_.params.adds_real_bias);
  }

  /// `channels` must outlive the kernel, and `weights` need not.
  void pack(const ChannelParams* channels, const void* weights) {
    layer_.channels = channels;
    std::int64_t bound = 0;
    for (std::int64_t i = 0; i < layer_.pass_count; ++i) {
      list_runs(layer_, layer_.passes[i]);
      bound = larger(bound, pack_pass_(layer_, layer_.passes[i], weights));
    }
    layer_.stages.start(layer_.params.stage, smaller(bound, power_of_two(31)));
    const ConvGeometry& geometry = layer_.params.geometry;
    const std::int64_t outputs = geometry.outputs_per_group();
    for (std::int64_t group = 0; group < geometry.groups; ++group) {
      for (std::int64_t i = 0; i < layer_.slots_per_group; ++i) {
        // A slot that only pads its batch repeats the last channel.
        pack_slot(group * layer_.slots_per_group + i,
                  channels[group * outputs + smaller(i, outputs - 1)]);
      }
    }
    layer_.uses_estimates = simd::estimates_pay(layer_.params, layer_.output_dtype, channels);
    layer_.is_wide =
        bound > highest<std::int32_t> || layer_.stages.stage.form() == simd::StageForm::none;
    layer_.by_taps = layer_.by_taps && !layer_.is_wide;
    if (tries_small_bytes_ && !layer_.is_wide) {
      layer_.small_pass = layer_.passes + 1;
      list_runs(layer_, *layer_.small_pass);
      pack_pass_(as_small_bytes(), *layer_.small_pass, weights);
    }
    for (std::int64_t i = 0; i < layer_.pass_count; ++i) {
      simd::GemmPass& pass = layer_.passes[i];
      if (layer_.is_wide) {
        pass.fold = pass.region_count = 1;
        pass.regions = &pass;
      }
      if (pass.fold > 1) {
        fold_weights(layer_, pass);
      }
      if (layer_.by_taps || pass.is_cut()) {
        pack_edge_starts_(layer_, pass);
      }
    }
    layer_.has_few_rows = layer_.has_few_rows && !layer_.is_wide;
    if (layer_.has_few_rows) {
      list_few_rows(layer_);
    }
  }

  const simd::GemmLayer& layer() const { return layer_; }

  std::size_t scratch_bytes() const {
    Carver carver;
    carve_gemm_scratch(layer_, carver);
    return carver.bytes();
  }

  void run(const void* input, void* output, void* scratch, Part part) const {
    if (!layer_.has_few_rows) {
      return run_blocks(input, output, scratch, part);
    }
    run_few_rows_(layer_, static_cast<const std::uint8_t*>(input),
                  static_cast<std::uint8_t*>(output), aligned_start(scratch), part);
  }

 private:
  QNPU_NOINLINE void run_blocks(const void* input, void* output, void* scratch, Part part) const {
    UncheckedCarver carver(scratch);
    run_(layer_, input, output, carve_gemm_scratch(layer_, carver), part);
  }

  void lay_out_pass(Carver& carver, simd::GemmPass pass, simd::GemmStep step, std::int64_t index) {
    const std::int64_t slot_bytes = pass.steps() * step.weight_bytes;
    pass.run_offsets = carver.take<std::int32_t>(pass.runs);
    pass.weights = carver.take<std::uint8_t>(layer_.slots() * slot_bytes);
    pass.folded_weights = carver.take<std::uint8_t>(
        layer_.params.geometry.groups * pass.folded_pairs * pass.folded_bytes(layer_.tier.lanes));
    pass.ones = carver.take<std::uint8_t>(layer_.sums_windows ? layer_.tier.lanes * slot_bytes : 0);
    pass.corrections = carver.take<std::int64_t>(layer_.slots());
    pass.starts = carver.take<std::int32_t>(layer_.slots());
    pass.tap_starts =
        carver.take<std::int32_t>(layer_.by_taps ? (pass.runs + 1) * layer_.slots() : 0);
    bool is_cut = false;
    cut_regions(layer_, pass, [&](const simd::GemmPass& region) {
      is_cut = ++pass.region_count > 1 || region.steps() < pass.steps();
    });
    pass.regions = layer_.passes != nullptr ? layer_.passes + index : nullptr;
    if (is_cut) {
      simd::GemmPass* next = pass.regions = carver.take<simd::GemmPass>(pass.region_count);
      cut_regions(layer_, pass, [&](simd::GemmPass region) {
        region.run_offsets = carver.take<std::int32_t>(region.runs);
        region.starts = carver.take<std::int32_t>(layer_.slots());
        if (next != nullptr) {
          list_runs(layer_, *next++ = region);
        }
      });
    }
    if (layer_.passes != nullptr) {
      layer_.passes[index] = pass;
    }
  }

  simd::GemmPass folded_pass(std::int64_t index) const {
    simd::GemmPass pass = describe_pass(layer_, index);
    choose_fold(layer_, pass);
    return pass;
  }

  void make_room_for(const simd::GemmPass& pass) {
    layer_.packed_bytes =
        larger(layer_.packed_bytes, pass.packed_bytes(pass.block, layer_.pixel_bytes()));
    layer_.block_pixels = larger(layer_.block_pixels, pass.block.count());
  }

  simd::GemmLayer as_small_bytes() const {
    simd::GemmLayer layer = layer_;
    layer.operands = simd::Operands::small_bytes;
    layer.packed_zero_point = 0;
    return layer;
  }

  void pack_slot(std::int64_t slot, const ChannelParams& channel) {
    layer_.stages.set(slot, channel);
    if (layer_.sums_windows) {
      layer_.window_factors[slot] = int8_zero_point(layer_.params) - channel.weight_zero_point;
    }
  }

  simd::GemmLayer layer_;
  bool tries_small_bytes_ = false;
  std::int64_t (*pack_pass_)(const simd::GemmLayer&, const simd::GemmPass&, const void*) = nullptr;
  void (*pack_edge_starts_)(const simd::GemmLayer&, const simd::GemmPass&) = nullptr;
  void (*run_)(const simd::GemmLayer&, const void*, void*, const simd::GemmScratch&,
               Part) = nullptr;
  simd::FewRowsKernel run_few_rows_ = nullptr;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
