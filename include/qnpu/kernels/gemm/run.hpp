// The outer loops: passes, blocks of pixels, panels of channels and strips.
#pragma once

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/run_by_taps.hpp"
#include "qnpu/kernels/gemm/run_epilogue.hpp"
#include "qnpu/kernels/gemm/run_few_rows.hpp"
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
  void run(const GemmPass& pass, Part part) {
    const std::int64_t panels = layer_.params.geometry.groups * panels_per_group_;
    const Interval units = part.of(pass.blocks.count() * panels);
    if (units.size() == 0) {
      return;
    }
    std::int64_t listed_columns = 0;
    for (std::int64_t index = units.begin / panels; index * panels < units.end; ++index) {
      const Block block = block_at<Tier>(layer_, pass, index);
      // A list also serves a block with fewer rows or images, or a shorter only row.
      const std::int64_t columns = pass.block.rows == 1 ? pass.block.columns : block.extent.columns;
      if (columns != listed_columns) {
        list_pixels<Tier>(layer_, pass, {pass.block.items, pass.block.rows, columns}, scratch_);
        listed_columns = columns;
      }
      run_block(pass, block,
                {detail::larger<std::int64_t>(units.begin - index * panels, 0),
                 detail::smaller(units.end - index * panels, panels)});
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
    if (layer_.reads_in_place) {
      // A last step may read up to a batch past its pixel.
      const std::int64_t pixel_bytes =
          layer_.params.geometry.input.channels * packed_size(layer_.operands);
      const std::int64_t after = pass.columns.outputs - block.column - block.extent.columns;
      if (after * pixel_bytes >= most_batch_bytes) {
        packed_ = input_ + block.column * pixel_bytes;
        return layer_.operands;
      }
    }
    pack_input<Tier>(layer_, pass, block, input_, scratch_.packed);
    if (pairs_bytes<Tier> && layer_.operands == Operands::split_inputs) {
      split_inputs<Tier>(scratch_.packed, layer_.packed_bytes);
    }
    if (uses_winograd()) {
      squares_ = winograd_.list(block.extent, scratch_.squares);
    }
    if (layer_.by_taps) {
      list_taps<Tier>(layer_, pass, block, scratch_);
    }
    return layer_.operands;
  }

  void run_block(const GemmPass& planned, const Block& block, Interval panels) {
    const Operands operands = pack_block(planned, block);
    const GemmPass& pass = operands == Operands::small_bytes ? *layer_.small_pass : planned;
    step_ = GemmStep::of(operands, Traits<Tier>::dot_depth);
    kernels_[0] = panel_kernels<Tier, 1>(layer_, pass, operands);
    kernels_[1] = panel_kernels<Tier, 2>(layer_, pass, operands);
    std::uint8_t* output =
        output_ +
        output_offset<Tier>(layer_, block.item,
                            pass.rows.output_first + block.row * pass.rows.output_step,
                            pass.columns.output_first + block.column * pass.columns.output_step);
    const std::int64_t group_bytes =
        layer_.params.geometry.filter.inputs * packed_size(layer_.operands);
    for (std::int64_t group = panels.begin / panels_per_group_;
         group * panels_per_group_ < panels.end; ++group) {
      // At first it sums the windows, for the weights' zero points.
      Product product = product_of(pass);
      product.packed = packed_ + (pass.runs == 0 ? 0 : group * group_bytes);
      product.windows = scratch_.windows;
      product.pixels = block.extent.count();
      product.weights = pass.ones;
      product.starts = zero_starts;
      product.sums = scratch_.window_sums;
      if (uses_winograd()) {
        winograd_.transform(layer_, pass, product.packed, squares_, scratch_);
      }
      product.pixel_terms = scratch_.pixel_terms;
      product.signs_offset = layer_.packed_bytes;
      if (pairs_bytes<Tier> && operands == Operands::split_inputs) {
        find_pixel_terms<Tier>(product, scratch_.pixel_terms);
      }
      if (layer_.window_factors != nullptr) {
        multiply_for<Tier, 1>(operands)(product);
      }
      share_out_prefetches<Tier>(product, layer_.is_wide ? 0 : 2 * lanes * step_.weight_bytes);
      const std::int64_t before = group * panels_per_group_;
      for (std::int64_t panel = detail::larger<std::int64_t>(panels.begin - before, 0);
           panel < detail::smaller(panels.end - before, panels_per_group_); ++panel) {
        run_panel(pass, product, block.extent.count(), group, panel * 2 * lanes, output);
      }
    }
  }

  /// `first` is the panel's first channel in its group. `product` is the group's, and is pointed at
  /// each strip in turn.
  void run_panel(const GemmPass& pass, Product& product, std::int64_t pixels, std::int64_t group,
                 std::int64_t first, std::uint8_t* output) {
    const std::int64_t channel = group * outputs_per_group_ + first;
    Strip strip;
    product.sums = scratch_.sums;
    strip.slot = group * layer_.slots_per_group + first;
    strip.channels = detail::smaller(2 * lanes, outputs_per_group_ - first);
    strip.output = output + channel * code_size_;
    strip.doubted_targets = scratch_.doubted_targets;
    product.weights = pass.weights + strip.slot * pass.steps() * step_.weight_bytes;
    if (strip.channels <= lanes && layer_.folds(pass)) {
      product.weights = pass.folded_weights + group * pass.folded_bytes(lanes, step_);
      product.steps_per_run = pass.folded_steps_per_run();
    }
    product.starts = pass.starts + strip.slot;
    const int columns = strip.channels > lanes ? 2 : 1;
    product.upcoming = reinterpret_cast<std::uintptr_t>(product.weights) +
                       static_cast<std::uintptr_t>(columns * batch_bytes(pass));
    if (uses_winograd()) {
      winograd_.multiply(layer_, pass, kernels_[columns - 1].plain, product, columns * lanes,
                         squares_, scratch_);
    } else if (layer_.by_taps) {
      multiply_taps<Tier>(layer_, pass, kernels_[columns - 1].plain, product, strip.slot,
                          columns * lanes, pixels, scratch_);
    }
    const bool has_sums = layer_.sums_whole_blocks();
    std::int64_t pixel = 0;
    if (const auto fused = kernels_[columns - 1].fused) {
      strip.sums = scratch_.sums;
      strip.pixels = pixels;
      strip.targets = scratch_.targets;
      product.windows = scratch_.windows;
      pixel = fused(layer_, product, strip);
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
          kernels_[columns - 1].plain(product);
        }
        if (layer_.window_factors != nullptr) {
          add_window_sums(strip, columns, pixel);
        }
        epilogue_[columns - 1](layer_, strip);
      }
    }
  }

  /// Of the weights of one batch of channels.
  std::int64_t batch_bytes(const GemmPass& pass) const {
    return lanes * pass.steps() * step_.weight_bytes;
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
  /// For panels of one batch and of two.
  PanelKernels kernels_[2];
  WinogradSteps<Tier> winograd_;
  Epilogue epilogue_[2];
};

}  // namespace gemm

template <class Tier>
void run_gemm(const GemmLayer& layer, const void* input, void* output, const GemmScratch& scratch,
              Part part) {
  if (layer.has_few_rows) {
    return gemm::run_few_rows<Tier>(layer, static_cast<const std::uint8_t*>(input),
                                    static_cast<std::uint8_t*>(output), scratch.packed, part);
  }
  gemm::Runner<Tier> runner(layer, input, output, scratch);
  for (std::int64_t i = 0; i < layer.pass_count; ++i) {
    runner.run(layer.passes[i], part);
  }
}

}  // namespace qnpu::simd
