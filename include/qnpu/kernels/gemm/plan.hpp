// Plans any operator with weights as a matrix multiply, between NHWC images.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_direct.hpp"
#include "qnpu/kernels/gemm/plan_fold.hpp"
#include "qnpu/kernels/gemm/plan_matrix.hpp"
#include "qnpu/kernels/gemm/plan_operands.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/kernels/gemm/plan_taps.hpp"
#include "qnpu/spec/conv_params.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/gemm/run.hpp"
#include "qnpu/kernels/gemm/run_direct.hpp"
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
    const bool has_tier = with_dot_product(isa, [&](auto tag) {
      layer_.tier = simd::gemm_tier<decltype(tag)>();
      pack_pass_ = simd::pack_gemm_pass<decltype(tag)>;
      run_ = simd::run_gemm<decltype(tag)>;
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
    layer_.scalar_epilogue = reference::finish;
    choose_operands(layer_, weights);
    sums_windows_ = layer_.operands != simd::Operands::int16 &&
                    weight_reach(layer_.params, derivation.weights).has_zero_points;
    if (!sums_windows_) {
      choose_taps(layer_);
    }
    // A plan that borrows its weights is for one call, which a second packing would slow.
    tries_small_bytes_ = !borrows_weights && suits_small_bytes(layer_, derivation.weights);
    layer_.pass_count = phases_of(geometry).area();
    for (std::int64_t i = 0; i < layer_.pass_count; ++i) {
      const simd::GemmPass pass = describe_pass(layer_, i);
      const std::int64_t rows = pass.block.items * pass.packed_rows(pass.block.rows);
      layer_.packed_bytes =
          larger(layer_.packed_bytes, saturating_multiply(rows, pass.packed_row_bytes));
      layer_.block_pixels = larger(layer_.block_pixels, pass.block.count());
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
      simd::GemmPass pass = describe_pass(layer_, i);
      pass.fold = fold_for(layer_, pass);
      lay_out_pass(carver, pass, layer_.step(), i);
    }
    if (tries_small_bytes_) {
      const simd::GemmLayer small = as_small_bytes();
      lay_out_pass(carver, describe_pass(small, 0), small.step(), 1);
    }
    layer_.window_factors = sums_windows_ ? carver.take<std::int32_t>(layer_.slots()) : nullptr;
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
      if (layer_.folds(layer_.passes[i])) {
        fold_weights(layer_, layer_.passes[i]);
      }
    }
    layer_.is_pointwise = is_pointwise(geometry);
    layer_.reads_in_place = layer_.is_pointwise && !layer_.flips_inputs &&
                            layer_.operands != simd::Operands::split_inputs &&
                            simd::packed_size(layer_.operands) == size_of(layer_.input_dtype);
    const std::int64_t rows = geometry.output.batch * geometry.output.size().area();
    const bool is_small = layer_.is_pointwise && rows < simd::most_tile_pixels &&
                          layer_.passes->block.count() == rows &&
                          geometry.filter.inputs * outputs < tuning::conv::few_rows_weights;
    layer_.has_few_rows =
        (rows == 1 || is_small) && geometry.groups == 1 && !sums_windows_ && !layer_.is_wide;
  }

  const simd::GemmLayer& layer() const { return layer_; }

  std::size_t scratch_bytes() const {
    Carver carver;
    carve_gemm_scratch(layer_, carver);
    return carver.bytes();
  }

  void run(const void* input, void* output, void* scratch, Part part) const {
    Carver carver(scratch);
    run_(layer_, input, output, carve_gemm_scratch(layer_, carver), part);
  }

 private:
  void lay_out_pass(Carver& carver, simd::GemmPass pass, simd::GemmStep step, std::int64_t index) {
    const std::int64_t slot_bytes = pass.steps() * step.weight_bytes;
    pass.run_offsets = carver.take<std::int32_t>(pass.runs);
    pass.weights = carver.take<std::uint8_t>(layer_.slots() * slot_bytes);
    pass.folded_weights = carver.take<std::uint8_t>(layer_.params.geometry.groups *
                                                    pass.folded_bytes(layer_.tier.lanes, step));
    pass.ones = carver.take<std::uint8_t>(sums_windows_ ? layer_.tier.lanes * slot_bytes : 0);
    pass.corrections = carver.take<std::int64_t>(layer_.slots());
    pass.starts = carver.take<std::int32_t>(layer_.slots());
    pass.tap_starts =
        carver.take<std::int32_t>(layer_.by_taps ? (pass.runs + 1) * layer_.slots() : 0);
    if (layer_.passes != nullptr) {
      layer_.passes[index] = pass;
    }
  }

  simd::GemmLayer as_small_bytes() const {
    simd::GemmLayer layer = layer_;
    layer.operands = simd::Operands::small_bytes;
    layer.packed_zero_point = 0;
    return layer;
  }

  void pack_slot(std::int64_t slot, const ChannelParams& channel) {
    layer_.stages.set(slot, channel);
    if (sums_windows_) {
      layer_.window_factors[slot] = int8_zero_point(layer_.params) - channel.weight_zero_point;
    }
  }

  simd::GemmLayer layer_;
  bool sums_windows_ = false;
  bool tries_small_bytes_ = false;
  std::int64_t (*pack_pass_)(const simd::GemmLayer&, const simd::GemmPass&, const void*) = nullptr;
  void (*run_)(const simd::GemmLayer&, const void*, void*, const simd::GemmScratch&,
               Part) = nullptr;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
