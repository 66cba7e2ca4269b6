// The outer loops: passes, regions, blocks of pixels, panels of channels and strips.
#pragma once

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/run_by_taps.hpp"
#include "qnpu/kernels/gemm/run_epilogue.hpp"
#include "qnpu/kernels/gemm/run_fused.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"
#include "qnpu/kernels/gemm/run_pack_input.hpp"
#include "qnpu/kernels/gemm/run_small_bytes.hpp"
#include "qnpu/kernels/gemm/run_split.hpp"
#include "qnpu/kernels/gemm/run_wide.hpp"
#include "qnpu/kernels/gemm/run_winograd.hpp"

namespace qnpu::simd {
namespace gemm {

template <class Tier>
class Runner {
 public:
  Runner(const GemmLayer& layer, const void* input, void* output, const GemmScratch& scratch)
      : layer_(layer),
        input_(static_cast<const std::uint8_t*>(input)),
        output_(static_cast<std::uint8_t*>(output)),
        scratch_(scratch),
        outputs_per_group_(layer.params.geometry.outputs_per_group()),
        panels_per_group_((layer.slots_per_group / lanes + 1) / 2),
        code_size_(size_of(layer.output_dtype)),
        winograd_(WinogradSteps<Tier>::of(layer.winograd_side)),
        epilogue_{epilogue_for<Tier, 1>(layer), epilogue_for<Tier, 2>(layer)} {}

  /// A part is a range of the panels of all blocks, so that many pixels are shared out by blocks
  /// and few by channels.
  void run(const GemmPass& pass, const GemmPass& region, Part part) {
    const std::int64_t panels = layer_.params.geometry.groups * panels_per_group_;
    const Interval units = part.of(region.blocks.count() * panels);
    if (units.size() == 0) {
      return;
    }
    GemmExtent listed{0, 0, 0};
    for (std::int64_t index = units.begin / panels; index * panels < units.end; ++index) {
      const Block block = block_at<Tier>(layer_, region, index);
      if (block.extent.columns != listed.columns || block.extent.count() > listed.count()) {
        list_pixels<Tier>(layer_, region, block.extent, scratch_);
      } else if (block.extent.count() < listed.count()) {
        end_list(scratch_.windows + block.extent.count());
      }
      listed = block.extent;
      run_block(pass, region, block, share_of(units, index * panels, panels));
    }
  }

 private:
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;

  bool uses_winograd() const {
    return Traits<Tier>::least_winograd_side != 0 && layer_.winograd_side != 0;
  }

  /// Returns the operands that the block is then multiplied as.
  Operands pack_block(const GemmPass& pass, const Block& block) {
    packed_ = scratch_.packed;
    if constexpr (pairs_bytes<Tier>) {
      const std::int64_t depth = layer_.params.geometry.input.channels;
      if (layer_.small_pass != nullptr &&
          pack_small_bytes<Tier>(layer_, input_ + block.column * depth,
                                 block.extent.columns * depth, scratch_.packed)) {
        return Operands::small_bytes;
      }
    }
    if (pass.reads_in_place) {
      packed_ = find_in_place<Tier>(layer_, pass, block, input_, scratch_.packed);
      return layer_.operands;
    }
    pack_input<Tier>(layer_, pass, block, input_, scratch_.packed);
    if (pairs_bytes<Tier> && layer_.operands == Operands::split_inputs) {
      split_inputs<Tier>(scratch_.packed, layer_.packed_bytes);
    }
    if (uses_winograd()) {
      squares_ = winograd_.list(block.extent, scratch_.squares);
    }
    return layer_.operands;
  }

  /// `pass` says how the weights lie, and its region `planned` all else.
  void run_block(const GemmPass& pass, const GemmPass& planned, const Block& block,
                 Interval panels) {
    const Operands operands = pack_block(planned, block);
    const GemmPass& region = operands == Operands::small_bytes ? *layer_.small_pass : planned;
    if (layer_.by_taps) {
      list_taps<Tier>(layer_, region, block, scratch_);
    }
    step_ = GemmStep::of(operands, Traits<Tier>::dot_depth);
    kernels_[0] = panel_kernels<Tier, 1>(layer_, region, operands);
    kernels_[1] = panel_kernels<Tier, 2>(layer_, region, operands);
    kernels_[2] = region.fold > 1 ? folded_kernels<Tier>(layer_, region) : PanelKernels{};
    std::uint8_t* output =
        output_ + output_offset<Tier>(
                      layer_, block.item,
                      region.rows.output_first + block.row * region.rows.output_step,
                      region.columns.output_first + block.column * region.columns.output_step);
    const std::int64_t group_bytes =
        layer_.params.geometry.filter.inputs * packed_size(layer_.operands);
    for (std::int64_t group = panels.begin / panels_per_group_;
         group * panels_per_group_ < panels.end; ++group) {
      // At first it sums the windows, for the weights' zero points.
      Product product(region);
      product.packed = packed_ + (region.runs == 0 ? 0 : group * group_bytes);
      product.windows = scratch_.windows;
      product.pixels = block.extent.count();
      product.weights = region.ones;
      product.starts = zero_starts;
      product.sums = scratch_.window_sums;
      if (uses_winograd()) {
        winograd_.transform(layer_, region, product.packed, squares_, scratch_);
      }
      product.pixel_terms = scratch_.pixel_terms;
      product.offsets.signs = layer_.packed_bytes;
      if (pairs_bytes<Tier> && operands == Operands::split_inputs) {
        find_pixel_terms<Tier>(product, scratch_.pixel_terms);
      }
      if (layer_.window_factors != nullptr) {
        multiply_for<Tier, 1>(operands)(product);
      }
      share_out_prefetches<Tier>(product, layer_.is_wide ? 0 : 2 * lanes * step_.weight_bytes);
      const Interval own = share_of(panels, group * panels_per_group_, panels_per_group_);
      for (std::int64_t panel = own.begin; panel < own.end; ++panel) {
        run_panel(pass, region, product, block.extent.count(), group, panel * 2 * lanes, output);
      }
    }
  }

  /// Points a product at those of a panel's weights that the region keeps.
  static QNPU_INLINE void aim(Product& product, const GemmPass& pass, const GemmPass& region,
                              const std::uint8_t* panel, std::int64_t step_bytes,
                              std::int64_t fold) {
    const std::int64_t pitch = detail::divide_up(pass.steps_per_run, fold);
    product.steps_per_run = detail::divide_up(region.steps_per_run, fold);
    product.skipped_steps = pitch - product.steps_per_run;
    product.weights =
        panel + (region.kept_runs.begin * pitch + region.kept_steps.begin / fold) * step_bytes;
    product.upcoming = reinterpret_cast<std::uintptr_t>(product.weights) +
                       static_cast<std::uintptr_t>(pass.runs * pitch * step_bytes);
  }

  /// `first` is the panel's first channel in its group. `product` is the group's, and is pointed at
  /// each strip in turn.
  void run_panel(const GemmPass& pass, const GemmPass& region, Product& product,
                 std::int64_t pixels, std::int64_t group, std::int64_t first,
                 std::uint8_t* output) {
    const std::int64_t channel = group * outputs_per_group_ + first;
    Strip strip;
    product.sums = scratch_.sums;
    strip.slot = group * layer_.slots_per_group + first;
    strip.channels = detail::smaller(2 * lanes, outputs_per_group_ - first);
    strip.output = output + channel * code_size_;
    strip.doubted_targets = scratch_.doubted_targets;
    const int columns = strip.channels > lanes ? 2 : 1;
    const bool is_folded = region.fold > 1 && first + strip.channels == outputs_per_group_;
    const std::int64_t step_bytes =
        is_folded ? folded_step_bytes(lanes) : columns * lanes * step_.weight_bytes;
    if (is_folded) {
      product.pairs = pass.folded_pairs;
      product.offsets.next_weights = pass.folded_bytes(lanes);
      aim(product, pass, region,
          pass.folded_weights + group * product.pairs * product.offsets.next_weights, step_bytes,
          pass.fold);
    } else {
      aim(product, pass, region, region.weights + strip.slot * pass.steps() * step_.weight_bytes,
          step_bytes, 1);
    }
    product.starts = region.starts + strip.slot;
    const PanelKernels& kernels = kernels_[is_folded ? 2 : columns - 1];
    if (uses_winograd()) {
      winograd_.multiply(layer_, pass, kernels.plain, product, columns * lanes, squares_, scratch_);
    } else if (layer_.by_taps) {
      multiply_taps<Tier>(layer_, region, kernels.plain, product, strip.slot, columns * lanes,
                          step_bytes, pixels, scratch_);
    }
    const bool has_sums = layer_.sums_whole_blocks();
    std::int64_t pixel = 0;
    if (kernels.fused != nullptr && pixels >= usual_tile_pixels<Tier>) {
      strip.sums = scratch_.sums;
      strip.pixels = pixels;
      strip.targets = scratch_.targets;
      product.windows = scratch_.windows;
      pixel = kernels.fused(layer_, product, strip);
    }
    for (; pixel < pixels; pixel += gemm_strip_pixels) {
      strip.sums = scratch_.sums + (has_sums ? pixel * columns * lanes : 0);
      strip.pixels = product.pixels = detail::smaller(gemm_strip_pixels, pixels - pixel);
      strip.targets = scratch_.targets + pixel;
      product.windows = scratch_.windows + pixel;
      product.pixel_terms =
          scratch_.pixel_terms != nullptr ? scratch_.pixel_terms + pixel : nullptr;
      if (layer_.is_wide) {
        run_wide(pass, product, strip, layer_.channels + channel, pixel);
      } else {
        if (!has_sums) {
          kernels.plain(product);
        }
        if (layer_.window_factors != nullptr) {
          add_window_sums(strip, columns, pixel);
        }
        epilogue_[columns - 1](layer_, strip);
      }
    }
  }

  void add_window_sums(const Strip& strip, int columns, std::int64_t first_pixel) {
    constexpr Tier tag;
    const std::int32_t* window_sums = scratch_.window_sums + first_pixel * lanes;
    const std::int64_t pixels = strip.pixels;
    for (int column = 0; column < columns; ++column) {
      const Int32s<Tier> factors = load(tag, layer_.window_factors + strip.slot + column * lanes);
      std::int32_t* sums = scratch_.sums + column * lanes;
      for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
        std::int32_t* own = sums + pixel * columns * lanes;
        const DotSums<Tier> term{dot_sums(tag, load(tag, window_sums + pixel * lanes)).lanes *
                                 dot_sums(tag, factors).lanes};
        batch_of(dot_sums(tag, load(tag, own)) + term).store_aligned(own);
      }
    }
  }

  QNPU_NOINLINE void run_wide(const GemmPass& pass, const Product& product, const Strip& strip,
                              const ChannelParams* channels, std::int64_t first_pixel) {
    const int columns = strip.channels > lanes ? 2 : 1;
    const std::int64_t width = columns * lanes;
    std::int64_t* totals = scratch_.wide_sums;
    for (std::int64_t pixel = 0; pixel < strip.pixels; ++pixel) {
      std::int64_t* own = totals + pixel * width;
      std::memcpy(own, pass.corrections + strip.slot,
                  sizeof(*own) * static_cast<std::size_t>(width));
      for (std::int64_t i = 0; layer_.window_factors != nullptr && i < width; ++i) {
        own[i] += std::int64_t{scratch_.window_sums[(first_pixel + pixel) * lanes]} *
                  layer_.window_factors[strip.slot + i];
      }
    }
    if (uses_winograd()) {
      add_to_totals<Tier>(strip.sums, strip.pixels * width, totals);
    } else {
      multiply_wide<Tier>(kernels_[columns - 1].plain, product, width, step_, totals);
    }
    if (layer_.stages.stage.form() != StageForm::none &&
        narrow_sums<Tier>(channels, strip, width, totals)) {
      epilogue_[columns - 1](layer_, strip);
    } else {
      wide_epilogue<Tier>(layer_, channels, strip, width, totals);
    }
  }

  const GemmLayer& layer_;
  const std::uint8_t* input_;
  std::uint8_t* output_;
  const GemmScratch& scratch_;
  std::int64_t outputs_per_group_;
  std::int64_t panels_per_group_;
  std::int64_t code_size_;
  /// Of the current block.
  const std::uint8_t* packed_ = nullptr;
  std::int64_t squares_ = 0;
  GemmStep step_;
  /// For panels of one batch and of two, and for one that is folded.
  PanelKernels kernels_[3];
  WinogradSteps<Tier> winograd_;
  Epilogue epilogue_[2];
};

}  // namespace gemm

template <class Tier>
void run_gemm(const GemmLayer& layer, const void* input, void* output, const GemmScratch& scratch,
              Part part) {
  gemm::Runner<Tier> runner(layer, input, output, scratch);
  for (std::int64_t i = 0; i < layer.pass_count; ++i) {
    const GemmPass& pass = layer.passes[i];
    for (std::int64_t j = 0; j < pass.region_count; ++j) {
      runner.run(pass, pass.regions[j], part);
      // The parts take turns at the regions that are too small to share.
      part.index = part.index + 1 == part.count ? 0 : part.index + 1;
    }
  }
}

}  // namespace qnpu::simd
