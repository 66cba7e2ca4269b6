// The folded tile of split weights. A batch is a pair of channels that each take four steps at
// once, so a last panel of any even width wastes no lane. Two pairs share their loads of inputs.
#pragma once

#include <cstring>

#include "qnpu/kernels/gemm/run_multiply.hpp"

namespace qnpu::simd::gemm {

template <class Tier, int Rows, int Pairs>
class PairTile {
 public:
  static constexpr Operands kind = Operands::split_weights;
  static constexpr int rows = Rows;
  static constexpr int columns = 1;
  static constexpr std::int64_t step_bytes = folded_step_bytes(lanes_of<std::int32_t, Tier>);

  QNPU_INLINE PairTile(const std::int32_t* starts, const std::int32_t* /*pixel_terms*/)
      : starts_(starts) {}

  QNPU_INLINE void advance(const std::uint8_t*& inputs, const std::ptrdiff_t* windows,
                           const std::uint8_t*& weights, StepOffsets offsets) {
    dot_split_weights<Tier, Rows, Pairs>(
        sums_,
        [&](int row)
            QNPU_INLINE_LAMBDA { return repeat_sixteen_bytes(Tier{}, inputs + windows[row]); },
        weights, offsets.next_weights, step_bytes / 2);
    inputs += 4 * gemm_step_bytes;
    weights += step_bytes;
  }

  /// Stores each pixel's sums, `width` after those before.
  QNPU_INLINE void store(std::int32_t* target, std::int64_t width) const {
    constexpr int channels = 2 * Pairs;
    constexpr int pixels = 4 / Pairs;
    Int32s<Tier> starts;
    if constexpr (Pairs == 2) {
      starts = reinterpret<std::int32_t>(
          repeat_sixteen_bytes(Tier{}, reinterpret_cast<const std::uint8_t*>(starts_)));
    } else {
      std::int64_t pair = 0;
      std::memcpy(&pair, starts_, sizeof(pair));
      starts = reinterpret<std::int32_t>(Int64s<Tier>(pair));
    }
    for_each_register<Rows / pixels>([&](int i) QNPU_INLINE_LAMBDA {
      const DotSums<Tier>* own = sums_ + 4 * i;
      const Lanes by_channel = add_across(add_across(own[0].lanes, own[1].lanes),
                                          add_across(own[2].lanes, own[3].lanes));
      const DotSums<Tier> by_pixel{
          QNPU_SHUFFLE(Lanes, by_channel, by_channel, 0, 4, 1, 5, 2, 6, 3, 7)};
      const Spilled totals(batch_of(by_pixel + dot_sums(Tier{}, starts)));
      for_each_register<pixels>([&](int row) QNPU_INLINE_LAMBDA {
        std::memcpy(target + (pixels * i + row) * width, totals.lane + channels * row,
                    channels * sizeof(*target));
      });
    });
  }

 private:
  using Lanes = typename DotSums<Tier>::Lanes;

  /// In each half: the sums of each two lanes of `first`, and then of `second`.
  static QNPU_INLINE Lanes add_across(Lanes first, Lanes second) {
    return QNPU_SHUFFLE(Lanes, first, second, 0, 2, 8, 10, 4, 6, 12, 14) +
           QNPU_SHUFFLE(Lanes, first, second, 1, 3, 9, 11, 5, 7, 13, 15);
  }

  const std::int32_t* starts_;
  DotSums<Tier> sums_[Rows * Pairs] = {};
};

template <class Tier>
void multiply_pairs(const Product& given) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  Product product = given;
  const std::int64_t width = detail::round_up(2 * product.pairs, lanes);
  const std::int64_t pixels = detail::round_up(product.pixels, 4);
  for (std::int64_t pixel = 1; pixel <= pixels; ++pixel) {
    // For the slots that only pad.
    Int32s<Tier>(0).store_aligned(product.sums + pixel * width - lanes);
  }
  const auto store = [&](const auto& tile, std::int64_t first)
                         QNPU_INLINE_LAMBDA { tile.store(product.sums + first * width, width); };
  for (; product.pairs >= 2; product.pairs -= 2) {
    for_each_tile<Tier, PairTile<Tier, 4, 2>, false>(product, {0, pixels}, store);
    product.weights += 2 * product.offsets.next_weights;
    product.starts += 4;
    product.sums += 4;
  }
  if (product.pairs == 1) {
    for_each_tile<Tier, PairTile<Tier, 8, 1>, false>(product, {0, pixels & -8}, store);
    for_each_tile<Tier, PairTile<Tier, 4, 1>, false>(product, {pixels & -8, pixels}, store);
  }
}

}  // namespace qnpu::simd::gemm
