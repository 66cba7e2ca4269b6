// Plans a convolution with one input channel a group, between NHWC images.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "qnpu/describe/conv_params.hpp"
#include "qnpu/ops/depthwise_shape.hpp"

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
    const bool has_tier = with_tier(isa, [&](auto tag) {
      tier_ = simd::depthwise_tier<decltype(tag)>();
      run_ = simd::depthwise<decltype(tag)>;
    });
    if (!has_tier || !suits(geometry) || !choose_arithmetic(derivation, bias)) {
      return false;
    }
    grouping_ = TapGrouping(geometry.filter.size, job_.uses_quads ? 4 : 2, job_.slides);
    describe_rows(geometry);
    describe_columns(geometry);
    return true;
  }

  /// As `Memory::carve` calls it.
  void lay_out(Carver& carver) {
    job_.padding_row = carver.take<std::uint8_t>(padding_bytes());
    job_.phases = carver.take<simd::RowPhase>(job_.phase_count);
    job_.groups = carver.take<simd::TapGroup>(job_.group_count);
    job_.terms = carver.take<std::int64_t>(job_.term_count);
    moves_ = carver.take<WeightMove>(job_.term_count * grouping_.taps_per_word());
    job_.records = carver.take<std::uint8_t>(job_.blocks * record().weights(job_.term_count));
  }

  /// Neither argument need outlive the kernel.
  void pack(const ChannelParams* channels, const void* weights) {
    pack_rows();
    pack_groups();
    list_moves();
    std::uint8_t slots[simd::most_batch_bytes] = {};
    for (std::int64_t element = 0; element < block_; ++element) {
      slots[element] = static_cast<std::uint8_t>(slot_of_element(tier_, job_.uses_quads, element));
    }
    for (std::int64_t block = 0; block < job_.blocks; ++block) {
      if (params_.weight_dtype == DType::int8) {
        pack_block(block, slots, channels, static_cast<const std::int8_t*>(weights));
      } else {
        pack_block(block, slots, channels, static_cast<const std::uint8_t*>(weights));
      }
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
  simd::BlockRecord record() const { return {block_}; }
  std::int64_t block_bytes() const { return record().array(1); }
  std::int64_t padding_bytes() const { return job_.source_row_bytes + simd::most_batch_bytes; }

  /// With one input channel the layer is a plain convolution, which a matrix multiply does better
  /// once the outputs fill its batches.
  static bool suits(const ConvGeometry& geometry) {
    const bool is_plain = geometry.input.channels == 1 && geometry.output.channels >= 8;
    return geometry.filter.inputs == 1 && !geometry.is_transposed && !geometry.is_matrix &&
           !is_plain && geometry.filter.size.area() <= power_of_two(16);
  }

  bool choose_arithmetic(const ConvDerivation& derivation, const AnyConstView& bias) {
    const auto farthest = [](DType dtype, std::int32_t zero_point) {
      return larger(highest_code(dtype) - zero_point, zero_point - lowest_code(dtype));
    };
    const std::int64_t int8_zero_point = params_.weight_dtype == DType::uint8 ? 128 : 0;
    const std::int64_t per_weight =
        params_.geometry.filter.size.area() * farthest(job_.input, params_.input_zero_point);
    simd::PackedStage trial(params_.stage);
    std::int64_t bound = 0;
    job_.uses_quads = tier_.has_quads && is_8_bit(job_.input) && is_8_bit(job_.output);
    for (std::int64_t index = 0; index < params_.geometry.output.channels; ++index) {
      const ChannelParams channel = derivation.channel(index, bias);
      if (magnitude(channel.bias) > std::uint64_t{highest<std::int32_t>}) {
        return false;
      }
      const std::int64_t products =
          per_weight * farthest(params_.weight_dtype, channel.weight_zero_point);
      bound = larger(bound, products + static_cast<std::int64_t>(magnitude(channel.bias)));
      job_.uses_quads = job_.uses_quads && channel.weight_zero_point == int8_zero_point;
      static_cast<void>(trial.pack(channel.multiplier));
    }
    job_.stage = simd::PackedStage(params_.stage, bound);
    job_.adds_real_bias = params_.adds_real_bias;
    job_.flip = job_.uses_quads && is_signed(job_.input) != tier_.quads_are_signed ? 128 : 0;
    choose_block(trial.form());
    return bound <= highest<std::int32_t> && trial.form() != simd::StageForm::none;
  }

  /// Slides where there is a kernel for the types and the form, and a row fills its block.
  void choose_block(simd::StageForm form) {
    const ConvGeometry& geometry = params_.geometry;
    const std::int64_t sliding_block = tier_.batch_bytes / (job_.uses_quads ? 1 : 2);
    const bool has_kernel = is_8_bit(job_.input)
                                ? is_8_bit(job_.output) && form != simd::StageForm::general
                                : job_.output == DType::int16 && form == simd::StageForm::one_bias;
    const Size2 window{simd::sliding_window_side, simd::sliding_window_side};
    job_.slides = has_kernel && geometry.filter.size == window && geometry.stride.height <= 2 &&
                  geometry.output.width * geometry.output.channels >= sliding_block;
    block_ = job_.slides ? sliding_block : tier_.batch_bytes;
    folds_first_sums_ = job_.slides && form == simd::StageForm::one_bias;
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
    job_.group_count = grouping_.groups();
    job_.term_count = grouping_.terms();
  }

  void describe_columns(const ConvGeometry& geometry) {
    const std::int64_t size = size_of(job_.input);
    const std::int64_t channels = geometry.input.channels;
    job_.band_rows = 16;
    if (reads_in_place(geometry, block_)) {
      job_.period = channels;
      job_.source_row_bytes = job_.input_row_bytes;
      job_.source_step = geometry.stride.width * size;
    } else {
      const RowPhases phases(geometry, size);
      job_.period = period_pixels(geometry.output, block_) * geometry.output.channels;
      job_.source_row_bytes = phases.row_bytes();
      job_.source_step = size;
      job_.phase_count = phases.count();
      job_.pick_pixels = simd::Gather::of(channels * size, geometry.stride.width, 1);
      job_.repeat_channels = simd::Gather::of(size, 1, geometry.output.channels / channels);
      job_.band_rows = job_.source_row_bytes * job_.rows_apart > 1024 ? 8 : 16;
    }
    job_.band_rows = smaller(job_.band_rows, job_.output_rows);
    job_.blocks = divide_up(job_.period, block_);
    job_.periods_at_once = 8;
  }

  simd::DepthwiseScratch carve_scratch(Carver& carver) const {
    const std::int64_t rows = (job_.band_rows - 1) * job_.rows_apart + job_.window_rows;
    const bool picks = job_.repeat_channels.copies > 1;
    return {carver.take<std::uint8_t>(job_.slides ? 0 : rows * job_.group_count * block_bytes()),
            carver.take<const std::uint8_t*>(rows + simd::most_taps_per_word),
            carver.take<const std::uint8_t*>(rows + simd::most_taps_per_word),
            carver.take<std::uint8_t>(job_.phase_count != 0 ? rows * job_.source_row_bytes : 0),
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
    const std::int64_t whole_periods = job_.output_row_elements / job_.period;
    const std::int64_t whole_blocks = job_.phase_count == 0 ? job_.period / block_ : 1;
    if (rows >= std::int64_t{6} * part.count || rows >= larger(whole_periods, whole_blocks)) {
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

  void pack_groups() {
    const ConvGeometry& geometry = params_.geometry;
    const RowPhases phases(geometry, size_of(job_.input));
    const std::int64_t pixel_bytes = geometry.input.channels * size_of(job_.input);
    for (std::int64_t index = 0; index < job_.group_count; ++index) {
      simd::TapGroup group{};
      for (std::int64_t i = 0; i < grouping_.taps_per_word(); ++i) {
        const Size2 tap = grouping_.tap(index, i);
        // A tap beyond the window has the weight 0, and may read any column.
        const std::int64_t column = smaller(tap.width, geometry.filter.size.width - 1);
        group.offsets[i] =
            job_.phase_count != 0
                ? phases.offset_of(column)
                : (column * geometry.dilation.width - geometry.padding.left) * pixel_bytes;
      }
      group.is_upright = grouping_.is_upright(index);
      group.last_row = (grouping_.uses(index) - 1) * grouping_.rows_apart(index);
      group.row_step = group.last_row == 0 ? job_.rows_apart
                                           : std::gcd(job_.rows_apart, grouping_.rows_apart(index));
      job_.groups[index] = group;
    }
    std::int64_t* term = job_.terms;
    grouping_.for_each_term([&](std::int64_t group, std::int64_t row) {
      *term++ = (row * job_.group_count + group) * block_bytes();
    });
  }

  /// The zero point of the codes as the words hold them: quads have the tier's signedness.
  std::int32_t word_zero_point() const {
    return job_.input_zero_point + (tier_.quads_are_signed ? -job_.flip : job_.flip);
  }

  template <class Weight>
  void pack_block(std::int64_t block, const std::uint8_t* slots, const ChannelParams* channels,
                  const Weight* weights) {
    const Filter& filter = params_.geometry.filter;
    std::uint8_t* const packed = job_.records + block * record().weights(job_.term_count);
    std::memset(packed + record().weights(0), 0,
                static_cast<std::size_t>(job_.term_count * block_bytes()));
    const std::int64_t first =
        smaller(block * block_, larger<std::int64_t>(job_.period - block_, 0));
    std::int64_t index = first % filter.outputs;
    for (std::int64_t i = 0; i < block_; ++i) {
      const ChannelParams& channel = channels[index];
      const std::int64_t total = pack_filter(
          packed, slots[i], weights + index * filter.output_stride, channel.weight_zero_point);
      pack_stage(packed, slots[i], channel, channel.bias - total * word_zero_point());
      index = index + 1 == filter.outputs ? 0 : index + 1;
    }
  }

  /// Returns the sum of the weights.
  template <class Weight>
  std::int64_t pack_filter(std::uint8_t* packed, std::int64_t slot, const Weight* weights,
                           std::int32_t zero_point) const {
    const bool uses_quads = job_.uses_quads;
    const bool lie_apart = tier_.pairs_lie_apart && !uses_quads;
    std::uint8_t* const first =
        packed + record().weights(0) + 4 * slot - (lie_apart ? slot % 4 * 2 : 0);
    std::int64_t total = 0;
    for (const WeightMove *move = moves_, *end = moves_ + move_count_; move != end; ++move) {
      const auto weight = static_cast<std::int16_t>(weights[move->from] - zero_point);
      total += move->is_repeat ? 0 : weight;
      if (uses_quads) {
        first[move->to] = static_cast<std::uint8_t>(weight);
      } else {
        std::memcpy(first + move->to, &weight, sizeof(weight));
      }
    }
    return total;
  }

  /// The sums wrap, and only their final value need fit.
  void pack_stage(std::uint8_t* packed, std::int64_t slot, const ChannelParams& channel,
                  std::int64_t first_sum) {
    const auto wrapped = static_cast<std::uint32_t>(first_sum);
    std::memcpy(packed + record().first_sums() + 4 * slot, &wrapped, sizeof(wrapped));
    simd::PackedMultiplier multiplier = job_.stage.pack(channel.multiplier);
    if (folds_first_sums_) {
      multiplier.bias =
          static_cast<std::int64_t>(static_cast<std::uint64_t>(multiplier.bias) +
                                    static_cast<std::uint64_t>(first_sum * multiplier.factor));
    }
    record().multipliers(packed).set(slot, multiplier);
    record().real_biases(packed)[slot] = channel.real_bias;
    record().real_biases(packed)[block_ + slot] = channel.real_bias_scale;
  }

  void list_moves() {
    const Filter& filter = params_.geometry.filter;
    const std::int64_t tap_bytes = job_.uses_quads ? 1 : tier_.pairs_lie_apart ? 8 : 2;
    std::int64_t term = 0;
    move_count_ = 0;
    grouping_.for_each_term([&](std::int64_t group, std::int64_t top) {
      for (std::int64_t i = 0; i < grouping_.taps_per_word(); ++i) {
        const Size2 tap = grouping_.tap(group, i);
        const std::int64_t row = top + tap.height;
        if (row >= 0 && row < filter.size.height && tap.width < filter.size.width) {
          moves_[move_count_++] = {filter.offset(0, row, tap.width, 0),
                                   term * block_bytes() + i * tap_bytes,
                                   job_.slides && tap.height != 0};
        }
      }
      ++term;
    });
  }

  /// Where one weight of a channel lies, and where it goes in a record's weights.
  struct WeightMove {
    std::int64_t from;
    std::int64_t to;
    bool is_repeat;
  };

  WeightMove* moves_ = nullptr;
  std::int64_t move_count_ = 0;
  ConvParams params_;
  simd::DepthwiseTier tier_ = {};
  /// The elements of a block.
  std::int64_t block_ = 0;
  bool folds_first_sums_ = false;
  TapGrouping grouping_;
  simd::DepthwiseJob job_;
  void (*run_)(const simd::DepthwiseJob&, const void*, void*, const simd::DepthwiseScratch&,
               const simd::DepthwiseShare&) = nullptr;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
