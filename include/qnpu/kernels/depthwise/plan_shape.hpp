// How a depthwise convolution is cut up for its kernel: periods, row phases and sets of taps.
#pragma once

#include <cstdint>
#include <numeric>

#include "qnpu/kernels/depthwise/job.hpp"
#include "qnpu/simd/tuning.hpp"
#include "qnpu/spec/conv_geometry.hpp"

namespace qnpu::detail {

/// The pixels of a period that cover a row in the fewest blocks. A distinct block counts as
/// a few more, for its weights.
constexpr std::int64_t period_pixels(const Image& output, std::int64_t block) {
  const std::int64_t rows =
      smaller<std::int64_t>(output.batch * output.height, tuning::depthwise::most_counted_rows);
  const std::int64_t fewest = smaller(divide_up(block, output.channels), output.width);
  std::int64_t best = fewest;
  std::int64_t least_cost = highest<std::int64_t>;
  for (std::int64_t pixels = fewest; pixels <= smaller(output.width, block); ++pixels) {
    const std::int64_t blocks = divide_up(pixels * output.channels, block);
    const std::int64_t cost =
        blocks * (divide_up(output.width, pixels) * rows + tuning::depthwise::weights_in_rows);
    if (cost < least_cost) {
      best = pixels;
      least_cost = cost;
    }
    if (pixels * output.channels % block == 0 && output.width % pixels == 0) {
      break;
    }
  }
  return best;
}

/// A copied row holds one phase for each remainder that a tap's column leaves by the stride, so
/// that every tap reads consecutive pixels.
class RowPhases {
 public:
  constexpr RowPhases(const ConvGeometry& geometry, std::int64_t code_size)
      : geometry_(geometry),
        code_size_(code_size),
        pixel_bytes_(geometry.output.channels * code_size),
        cycle_(geometry.stride.width / std::gcd(geometry.stride.width, geometry.dilation.width)),
        pixels_(geometry.output.width + reach() / geometry.stride.width) {}

  constexpr std::int64_t count() const { return smaller(cycle_, geometry_.filter.size.width); }
  constexpr std::int64_t pixels() const { return pixels_; }
  constexpr std::int64_t row_bytes() const { return count() * phase_bytes(); }

  /// Where the first output's tap in this column of the window lies, in bytes.
  constexpr std::int64_t offset_of(std::int64_t column) const {
    const std::int64_t pixel = column * geometry_.dilation.width / geometry_.stride.width;
    return column % cycle_ * phase_bytes() + pixel * pixel_bytes_;
  }

  constexpr simd::RowPhase operator[](std::int64_t index) const {
    const std::int64_t stride = geometry_.stride.width;
    const std::int64_t first = index * geometry_.dilation.width % stride - geometry_.padding.left;
    const auto pixels_before = [&](std::int64_t column) {
      return smaller(divide_up(larger<std::int64_t>(column - first, 0), stride), pixels_);
    };
    const std::int64_t begin = pixels_before(0);
    const std::int64_t end = pixels_before(geometry_.input.width);
    const std::int64_t source = begin < end ? first + begin * stride : 0;
    return {source * geometry_.input.channels * code_size_, end - begin, index * phase_bytes(),
            begin * pixel_bytes_, (pixels_ - end) * pixel_bytes_};
  }

 private:
  constexpr std::int64_t reach() const {
    return (geometry_.filter.size.width - 1) * geometry_.dilation.width;
  }
  /// With room for a fill's overrun, and for a block of int16 that is longer than the row.
  constexpr std::int64_t phase_bytes() const {
    return round_up(pixels_ * pixel_bytes_ + 2 * simd::most_batch_bytes, memory_alignment);
  }

  const ConvGeometry& geometry_;
  std::int64_t code_size_;
  std::int64_t pixel_bytes_;
  std::int64_t cycle_;
  std::int64_t pixels_;
};

/// Neighbouring columns of the window share a word, and that word serves all its rows. One column
/// that is left over goes down the window instead, which takes fewer products.
class TapSets {
 public:
  constexpr TapSets() = default;
  /// A sliding window meets the upright word at each of its rows, and at the one above them.
  constexpr TapSets(Size2 window, std::int64_t taps_per_word, bool slides)
      : window_(window),
        taps_(taps_per_word),
        ends_upright_(window.width % taps_per_word == 1 && window.height > 1),
        slides_(slides) {}

  constexpr std::int64_t taps_per_word() const { return taps_; }
  constexpr std::int64_t count() const { return divide_up(window_.width, taps_); }
  constexpr bool is_upright(std::int64_t set) const { return ends_upright_ && set + 1 == count(); }
  /// The rows of the window between two uses of a set.
  constexpr std::int64_t rows_apart(std::int64_t set) const {
    return is_upright(set) && !slides_ ? taps_ : 1;
  }
  constexpr std::int64_t first_row(std::int64_t set) const {
    return is_upright(set) && slides_ ? -1 : 0;
  }
  constexpr std::int64_t uses(std::int64_t set) const {
    return divide_up(window_.height - first_row(set), rows_apart(set));
  }
  constexpr std::int64_t terms() const {
    return (count() - 1) * window_.height + uses(count() - 1);
  }

  /// The row, from that of the use, and the column of one tap. Either may lie beyond the window.
  constexpr Size2 tap(std::int64_t set, std::int64_t index) const {
    return is_upright(set) ? Size2{index, set * taps_} : Size2{0, set * taps_ + index};
  }

  /// Calls `visit(set, row)` for each term.
  template <class Visitor>
  constexpr void for_each_term(Visitor visit) const {
    for (std::int64_t set = 0; set < count(); ++set) {
      for (std::int64_t row = first_row(set); row < window_.height; row += rows_apart(set)) {
        visit(set, row);
      }
    }
  }

 private:
  Size2 window_;
  std::int64_t taps_ = 2;
  bool ends_upright_ = false;
  bool slides_ = false;
};

/// The slot, among the batches of sums, that each element of a block is computed in. Every zip
/// sends half of each lane to another batch: twice for quads, and once for each half of the pairs.
constexpr std::int64_t slot_of_element(const simd::DepthwiseTier& tier, bool uses_quads,
                                       std::int64_t element) {
  const std::int64_t loaded = uses_quads ? tier.batch_bytes : tier.batch_bytes / 2;
  const std::int64_t per_lane = uses_quads ? tier.lane_bytes : tier.lane_bytes / 2;
  const std::int64_t words = tier.lane_bytes / 4;
  const std::int64_t batch = element / loaded * 2 + element % per_lane / words;
  return batch * (tier.batch_bytes / 4) + element % loaded / per_lane * words + element % words;
}

}  // namespace qnpu::detail
