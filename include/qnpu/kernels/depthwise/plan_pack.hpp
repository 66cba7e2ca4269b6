// Packs a depthwise convolution's weights, biases and multipliers, a block at a time.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/kernels/depthwise/plan_shape.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::detail {

class DepthwisePacker {
 public:
  /// Fills the job's tables, which are laid out already.
  DepthwisePacker(simd::DepthwiseJob& job, const simd::DepthwiseTier& tier, const Filter& filter,
                  const TapSets& sets)
      : job_(job), tier_(tier), filter_(filter), sets_(sets) {
    for (std::int64_t element = 0; element < job.block; ++element) {
      elements_[slot_of_element(tier, job.uses_quads, element)] = element;
    }
  }

  template <class Weight>
  void pack(const ChannelParams* channels, const Weight* weights) {
    const std::int64_t count = job_.block;
    for (std::int64_t block = 0; block < job_.blocks; ++block) {
      const std::int64_t first =
          smaller(block * count, larger<std::int64_t>(job_.period - count, 0));
      const std::int64_t first_channel = first % filter_.outputs;
      for (std::int64_t slot = 0; slot < count; ++slot) {
        const std::int64_t unwrapped = first_channel + elements_[slot];
        const std::int64_t index =
            unwrapped < filter_.outputs ? unwrapped : unwrapped % filter_.outputs;
        filters_[slot] = index * filter_.output_stride;
        zero_points_[slot] = channels[index].weight_zero_point;
        first_sums_[slot] = static_cast<std::uint32_t>(channels[index].bias);
        job_.stages.set(block * count + slot, channels[index]);
      }
      pack_weights(job_.weights + block * (job_.term_count + 1) * count * 4, weights);
    }
  }

 private:
  /// The first sums take away the input's zero point. They wrap, and only the final sum need fit.
  template <class Weight>
  void pack_weights(std::uint8_t* packed, const Weight* weights) {
    const std::int64_t count = job_.block;
    const auto bytes = static_cast<std::size_t>(4 * count);
    const bool flips = job_.uses_quads && is_signed(job_.input) != tier_.quads_are_signed;
    const int shift = tier_.quads_are_signed ? -128 : 128;
    const auto zero_point = static_cast<std::uint32_t>(job_.input_zero_point + (flips ? shift : 0));
    std::uint8_t* term = packed;
    sets_.for_each_term([&](std::int64_t set, std::int64_t top) {
      term += bytes;
      std::memset(term, 0, bytes);
      for (std::int64_t i = 0; i < sets_.taps_per_word(); ++i) {
        const Size2 tap = sets_.tap(set, i);
        const std::int64_t row = top + tap.height;
        if (row >= 0 && row < filter_.size.height && tap.width < filter_.size.width) {
          // A sliding window packs its upright taps twice, for odd rows and for even ones.
          const bool is_repeat = job_.slides && tap.height != 0;
          pack_tap(term, i, weights + filter_.offset(0, row, tap.width, 0),
                   is_repeat ? 0 : zero_point);
        }
      }
    });
    std::memcpy(packed, first_sums_, bytes);
  }

  template <class Weight>
  void pack_tap(std::uint8_t* term, std::int64_t tap, const Weight* weights,
                std::uint32_t zero_point) {
    const bool uses_quads = job_.uses_quads;
    const bool lie_apart = tier_.pairs_lie_apart;
    for (std::int64_t slot = 0, count = job_.block; slot < count; ++slot) {
      const auto weight = static_cast<std::int16_t>(weights[filters_[slot]] - zero_points_[slot]);
      first_sums_[slot] -= static_cast<std::uint32_t>(weight) * zero_point;
      if (uses_quads) {
        term[4 * slot + tap] = static_cast<std::uint8_t>(weight);
      } else {
        const std::int64_t place = lie_apart ? 2 * slot - slot % 4 + 4 * tap : 2 * slot + tap;
        std::memcpy(term + 2 * place, &weight, sizeof(weight));
      }
    }
  }

  simd::DepthwiseJob& job_;
  const simd::DepthwiseTier& tier_;
  const Filter& filter_;
  const TapSets& sets_;
  // By slot of a block.
  std::int64_t elements_[simd::most_batch_bytes] = {};
  std::int64_t filters_[simd::most_batch_bytes] = {};
  std::int32_t zero_points_[simd::most_batch_bytes] = {};
  std::uint32_t first_sums_[simd::most_batch_bytes] = {};
};

}  // namespace qnpu::detail
