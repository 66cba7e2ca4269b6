// Plans a convolution with one input channel a group, between NHWC images.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>

#include "qnpu/kernels/depthwise/plan_pack.hpp"
#include "qnpu/simd/tuning.hpp"
#include "qnpu/spec/conv_params.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/depthwise/run.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Holds no memory of its own. Call `choose`, `lay_out` and `pack` in that order.
class DepthwiseKernel {
 public:
  /// False if the layer is not for this kernel, or if its worst case does not fit. `geometry`
  /// stands in for the derivation's own, and no tensor is empty.
  bool choose(const ConvDerivation& derivation, const ConvGeometry& geometry,
              const AnyConstView& bias, DType input, DType output, Isa isa) {
    params_ = derivation.params;
    params_.geometry = geometry;
    job_.input = input;
    job_.output = output;
    const bool has_tier = with_dot_product(isa, [&](auto tag) {
      tier_ = simd::depthwise_tier<decltype(tag)>();
      run_ = simd::depthwise<decltype(tag)>;
    });
    if (!has_tier || !suits(geometry) || !choose_arithmetic(derivation, bias)) {
      return false;
    }
    lay_along_rows();
    describe_rows(params_.geometry);
    describe_columns(params_.geometry);
    choose_tiles();
    return true;
  }

  /// As `Memory::carve` calls it.
  void lay_out(Carver& carver) {
    job_.padding_row = carver.take<std::uint8_t>(padding_bytes());
    job_.phases = carver.take<simd::RowPhase>(job_.phase_count);
    job_.tap_sets = carver.take<simd::TapSet>(job_.tap_set_count);
    job_.terms = carver.take<std::int64_t>(job_.term_count);
    job_.weights = carver.take<std::uint8_t>(job_.blocks * (job_.term_count + 1) * block_bytes());
    job_.stages.lay_out(carver, job_.blocks * job_.block, params_.adds_real_bias);
  }

  /// Neither argument need outlive the kernel.
  void pack(const ChannelParams* channels, const void* weights) {
    pack_rows();
    pack_count();
    job_.uses_estimates = (job_.period >= job_.block || masks_blocks()) &&
                          simd::estimates_pay(params_, job_.output, channels);
    DepthwisePacker packer(job_, tier_, params_.geometry.filter, sets_);
    if (params_.weight_dtype == DType::int8) {
      packer.pack(channels, static_cast<const std::int8_t*>(weights));
    } else {
      packer.pack(channels, static_cast<const std::uint8_t*>(weights));
    }
  }

  std::size_t scratch_bytes() const {
    Carver sizes;
    carve_scratch(sizes);
    return sizes.bytes();
  }

  void run(const void* input, void* output, void* scratch, Part part) const {
    Carver carver(scratch);
    run_(job_, input, output, carve_scratch(carver), share_of(part));
  }

 private:
  std::int64_t block_bytes() const { return 4 * job_.block; }
  std::int64_t padding_bytes() const { return job_.source_row_bytes + 3 * simd::most_batch_bytes; }

  /// With one input channel the layer is a plain convolution, which a matrix multiply does better
  /// once the outputs fill its batches, or where short rows would have to be sorted for a stride.
  static bool suits(const ConvGeometry& geometry) {
    const Image& output = geometry.output;
    const bool sorts_short_rows = geometry.stride.width > 1 &&
                                  output.width / tuning::depthwise::gemm_columns < output.channels;
    const bool is_plain = geometry.input.channels == 1 &&
                          (output.channels >= tuning::depthwise::gemm_outputs || sorts_short_rows);
    return geometry.filter.inputs == 1 && !geometry.is_transposed && !geometry.is_matrix &&
           !is_plain && geometry.filter.size.area() <= power_of_two(16);
  }

  /// False if a sum could leave int32, or if vector code lacks a multiplier.
  bool choose_arithmetic(const ConvDerivation& derivation, const AnyConstView& bias) {
    const std::int64_t int8_zero_point = params_.weight_dtype == DType::uint8 ? 128 : 0;
    const QuantParams& weights = derivation.weights;
    simd::PackedStage trial(params_.stage);
    const auto* plain_biases = static_cast<const std::int32_t*>(bias.data);
    const bool is_plain = bias.dtype == DType::int32 && bias.elements() > 0;
    bool weights_fit_int8 = true;
    std::uint64_t largest_bias = 0;
    std::int64_t largest_scale_at = 0;
    for (std::int64_t index = 0; index < params_.geometry.output.channels; ++index) {
      largest_bias =
          larger(largest_bias,
                 magnitude(is_plain ? plain_biases[index] : derivation.channel(index, bias).bias));
      weights_fit_int8 = weights_fit_int8 && weights.zero_point(index) == int8_zero_point;
      largest_scale_at =
          weights.scale(index) > weights.scale(largest_scale_at) ? index : largest_scale_at;
      if (!derivation.given.empty()) {
        static_cast<void>(trial.pack(derivation.multiplier(index)));
      }
    }
    job_.uses_quads =
        tier_.has_quads && weights_fit_int8 && is_8_bit(job_.input) && is_8_bit(job_.output);
    // Some rules flush a huge scale to zero, so the largest scale itself must be moderate.
    const double gain = widen(derivation.input_scale) * widen(weights.scale(largest_scale_at)) /
                        widen(derivation.output_scale);
    const std::int64_t largest_input = larger(highest_code(job_.input) - params_.input_zero_point,
                                              params_.input_zero_point - lowest_code(job_.input));
    const std::int64_t products =
        params_.geometry.filter.size.area() * largest_input * (weights_fit_int8 ? 128 : 255);
    const std::uint64_t bound = largest_bias + static_cast<std::uint64_t>(products);
    if (bound > std::uint64_t{highest<std::int32_t>} ||
        (derivation.given.empty() && gain > 0x1p20)) {
      return false;
    }
    job_.stages.start(params_.stage, static_cast<std::int64_t>(bound));
    return trial.form() != simd::StageForm::none;
  }

  /// The kernel shares work down the rows, so a sequence of many channels is stood upright.
  void lay_along_rows() {
    ConvGeometry& geometry = params_.geometry;
    job_.block = tier_.batch_bytes / (job_.uses_quads ? 1 : 2);
    if (geometry.input.height != 1 || geometry.output.height != 1 ||
        geometry.filter.size.height != 1 || geometry.padding.top != 0 ||
        2 * geometry.input.channels < job_.block) {
      return;
    }
    std::swap(geometry.input.height, geometry.input.width);
    std::swap(geometry.output.height, geometry.output.width);
    std::swap(geometry.filter.row_stride, geometry.filter.column_stride);
    geometry.filter.size = {geometry.filter.size.width, 1};
    geometry.stride = {geometry.stride.width, 1};
    geometry.dilation = {geometry.dilation.width, 1};
    geometry.padding = {geometry.padding.left, 0, geometry.padding.right, 0};
  }

  void describe_rows(const ConvGeometry& geometry) {
    job_.input_zero_point = params_.input_zero_point;
    job_.images = geometry.input.batch;
    job_.input_rows = geometry.input.height;
    job_.input_row_bytes = geometry.input.width * geometry.input.channels * size_of(job_.input);
    job_.output_rows = geometry.output.height;
    job_.output_row_elements = geometry.output.width * geometry.output.channels;
    job_.window_rows = geometry.filter.size.height;
    job_.row_stride = geometry.stride.height;
    job_.rows_apart = smaller(job_.row_stride, job_.window_rows);
    job_.row_dilation = job_.window_rows == 1 ? 1 : geometry.dilation.height;
    job_.rows_before = geometry.padding.top;
    job_.slides =
        geometry.filter.size == Size2{simd::sliding_window_side, simd::sliding_window_side} &&
        geometry.stride.height <= 2;
    sets_ = TapSets(geometry.filter.size, job_.uses_quads ? 4 : 2, job_.slides);
    job_.tap_set_count = sets_.count();
    job_.term_count = sets_.terms();
  }

  bool masks_blocks() const { return tier_.masks_stores && job_.uses_quads; }

  /// Whether strided pixels fill their blocks well enough to be read where they lie.
  bool fills_blocks(std::int64_t channels) const {
    const bool fits =
        channels >= job_.block || (masks_blocks() && job_.input_row_bytes >= tier_.batch_bytes);
    const std::int64_t least = job_.slides ? tuning::depthwise::least_sliding_percent
                                           : tuning::depthwise::least_stored_percent;
    return fits && 100 * channels >= least * round_up(channels, job_.block);
  }

  void describe_columns(const ConvGeometry& geometry) {
    const std::int64_t size = size_of(job_.input);
    const std::int64_t channels = geometry.input.channels;
    const bool is_dense = geometry.stride.width == 1 && job_.input_row_bytes >= tier_.batch_bytes &&
                          job_.output_row_elements >= job_.block;
    if (geometry.output.channels == channels && (is_dense || fills_blocks(channels))) {
      job_.period = is_dense ? period_pixels(geometry.output, job_.block) * channels : channels;
      job_.straddles_pixels = job_.period != channels || channels < job_.block;
      job_.source_row_bytes = job_.input_row_bytes;
      job_.source_step = geometry.stride.width * size;
    } else {
      const RowPhases phases(geometry, size);
      job_.period = period_pixels(geometry.output, job_.block) * geometry.output.channels;
      job_.source_row_bytes = phases.row_bytes();
      job_.source_step = size;
      job_.phase_count = phases.count();
      job_.pick_pixels = simd::Gather::of(channels * size, geometry.stride.width, 1);
      job_.repeat_channels = simd::Gather::of(size, 1, geometry.output.channels / channels);
    }
    job_.whole_periods = job_.output_row_elements / job_.period;
    job_.blocks = divide_up(job_.period, job_.block);
  }

  /// High bands waste the least on the rows that two share. Long rows want low ones, so that their
  /// copies stay in the first-level cache and the prefetcher can follow them all.
  void choose_tiles() {
    const std::int64_t longest_row = job_.phase_count != 0
                                         ? tuning::depthwise::long_copied_row_bytes
                                         : tuning::depthwise::long_row_bytes;
    const bool has_long_rows = job_.source_row_bytes * job_.rows_apart > longest_row;
    const std::int64_t rows =
        (job_.slides ? tuning::depthwise::sliding_band_rows : tuning::depthwise::stored_band_rows) /
        (has_long_rows ? 2 : 1);
    job_.band_rows =
        smaller(has_long_rows && job_.phase_count != 0 ? tuning::depthwise::copied_band_rows : rows,
                job_.output_rows);
    const std::int64_t most = larger<std::int64_t>(simd::most_tile_blocks / job_.band_rows, 1);
    job_.tile_periods = divide_up(job_.whole_periods, divide_up(job_.whole_periods, most));
  }

  simd::DepthwiseScratch carve_scratch(Carver& carver) const {
    const std::int64_t rows = (job_.band_rows - 1) * job_.rows_apart + job_.window_rows;
    const bool picks = job_.repeat_channels.copies > 1;
    const std::int64_t blocks = job_.tile_periods * job_.band_rows;
    return {carver.take<std::int32_t>(blocks * job_.block),
            carver.take<std::ptrdiff_t>(blocks),
            carver.take<std::uint8_t>(job_.slides ? 0 : rows * job_.tap_set_count * block_bytes()),
            carver.take<const std::uint8_t*>(rows + simd::most_taps_per_word),
            carver.take<const std::uint8_t*>(rows + simd::most_taps_per_word),
            carver.take<const std::uint8_t*>(rows + simd::most_taps_per_word),
            carver.take<std::uint8_t>(
                rows * (job_.phase_count != 0 ? job_.source_row_bytes : 3 * tier_.batch_bytes)),
            carver.take<std::uint8_t>(picks ? job_.input_row_bytes + simd::most_batch_bytes : 0)};
  }

  /// Cuts across the rows where they divide well, and otherwise along the axis that does.
  simd::DepthwiseShare share_of(Part part) const {
    const std::int64_t rows = job_.images * job_.output_rows;
    const std::int64_t periods = divide_up(job_.output_row_elements, job_.period);
    simd::DepthwiseShare share{{0, rows}, {0, periods}, {0, job_.blocks}};
    if (part.count == 1) {
      return share;
    }
    // A last piece that overlaps the one before it stays with that one.
    const auto cut = [&](std::int64_t whole, std::int64_t all) {
      const Interval own = part.of(whole);
      return Interval{own.begin, own.size() > 0 && own.end == whole ? all : own.end};
    };
    const std::int64_t whole_periods = job_.whole_periods;
    const std::int64_t whole_blocks = periods == whole_periods ? job_.period / job_.block : 1;
    // Each cut across the rows reads the rows beside it twice, and shortens every walk down them.
    const std::int64_t enough_rows =
        (whole_blocks >= tuning::depthwise::blocks_per_part * part.count ? 2 : 1) *
        tuning::depthwise::rows_per_part;
    if (rows >= enough_rows * part.count || rows >= larger(whole_periods, whole_blocks)) {
      share.rows = part.of(rows);
    } else if (whole_blocks >= whole_periods) {
      share.blocks = cut(whole_blocks, job_.blocks);
    } else {
      share.periods = cut(whole_periods, periods);
    }
    return share;
  }

  void pack_rows() {
    std::uint8_t* padding = job_.padding_row;
    if (job_.input == DType::int16) {
      const auto code = static_cast<std::int16_t>(job_.input_zero_point);
      for (std::int64_t at = 0; at < padding_bytes(); at += 2) {
        std::memcpy(padding + at, &code, sizeof(code));
      }
    } else {
      std::memset(padding, job_.input_zero_point, static_cast<std::size_t>(padding_bytes()));
    }
    const RowPhases phases(params_.geometry, size_of(job_.input));
    for (std::int64_t index = 0; index < job_.phase_count; ++index) {
      job_.phases[index] = phases[index];
    }
  }

  void pack_count() {
    const ConvGeometry& geometry = params_.geometry;
    const RowPhases phases(geometry, size_of(job_.input));
    const std::int64_t pixel_bytes = geometry.input.channels * size_of(job_.input);
    for (std::int64_t index = 0; index < job_.tap_set_count; ++index) {
      simd::TapSet set{};
      for (std::int64_t i = 0; i < sets_.taps_per_word(); ++i) {
        const Size2 tap = sets_.tap(index, i);
        // A tap beyond the window has the weight 0, and may read any column.
        const std::int64_t column = smaller(tap.width, geometry.filter.size.width - 1);
        set.offsets[i] =
            job_.phase_count != 0
                ? phases.offset_of(column)
                : (column * geometry.dilation.width - geometry.padding.left) * pixel_bytes;
      }
      set.is_upright = sets_.is_upright(index);
      set.last_row = (sets_.uses(index) - 1) * sets_.rows_apart(index);
      set.row_step =
          set.last_row == 0 ? job_.rows_apart : std::gcd(job_.rows_apart, sets_.rows_apart(index));
      job_.tap_sets[index] = set;
    }
    std::int64_t* term = job_.terms;
    sets_.for_each_term([&](std::int64_t set, std::int64_t row) {
      *term++ = (row * job_.tap_set_count + set) * block_bytes();
    });
  }

  ConvParams params_;
  simd::DepthwiseTier tier_ = {};
  TapSets sets_;
  simd::DepthwiseJob job_;
  void (*run_)(const simd::DepthwiseJob&, const void*, void*, const simd::DepthwiseScratch&,
               const simd::DepthwiseShare&) = nullptr;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
