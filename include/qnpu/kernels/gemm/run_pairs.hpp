// The folded tile of split weights. Those wait for no load, so a tile has one batch: two channels
// that each take four steps at once. A last panel of any even width then wastes no lane.
#pragma once

#include <cstring>

#include "qnpu/kernels/gemm/run_multiply.hpp"

namespace qnpu::simd::gemm {

template <class Tier, int Rows>
class PairTile {
 public:
  static constexpr Operands kind = Operands::split_weights;
  static constexpr int rows = Rows;
  static constexpr int columns = 1;
  static constexpr std::int64_t step_bytes = folded_step_bytes(lanes_of<std::int32_t, Tier>);

  QNPU_INLINE PairTile(const std::int32_t* starts, const std::int32_t* /*pixel_terms*/)
      : starts_(starts) {}

  QNPU_INLINE void advance(const std::uint8_t*& inputs, const std::ptrdiff_t* windows,
                           const std::uint8_t*& weights, std::int64_t /*signs_offset*/) {
    const Bytes<Tier> magnitudes = load(Tier{}, weights);
    const Bytes<Tier> signs = load(Tier{}, weights + step_bytes / 2);
    for_each_register<rows>([&](int i) QNPU_INLINE_LAMBDA {
      const Bytes<Tier> own = repeat_sixteen_bytes(Tier{}, inputs + windows[i]);
      sums_[i] = dot_split(sums_[i], own, magnitudes, signs);
    });
    inputs += 4 * gemm_step_bytes;
    weights += step_bytes;
  }

  /// Stores each pixel's two sums, `width` after those before.
  QNPU_INLINE void store(std::int32_t* target, std::int64_t width) const {
    std::int64_t starts = 0;
    std::memcpy(&starts, starts_, sizeof(starts));
    for_each_register<rows / 4>([&](int i) QNPU_INLINE_LAMBDA {
      const DotSums<Tier>* own = sums_ + 4 * i;
      const Lanes by_channel = add_across(add_across(own[0].lanes, own[1].lanes),
                                          add_across(own[2].lanes, own[3].lanes));
      const DotSums<Tier> by_pixel{
          QNPU_SHUFFLE(Lanes, by_channel, by_channel, 0, 4, 1, 5, 2, 6, 3, 7)};
      const Spilled totals(
          batch_of(by_pixel + dot_sums(Tier{}, reinterpret<std::int32_t>(Int64s<Tier>(starts)))));
      for_each_register<4>([&](int row) QNPU_INLINE_LAMBDA {
        std::memcpy(target + (4 * i + row) * width, totals.lane + 2 * row, sizeof(starts));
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
  DotSums<Tier> sums_[rows] = {};
};

template <class Tier, int Rows>
QNPU_INLINE void multiply_pairs_at(const Product& given, std::int64_t first) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  Product product = given;
  const std::int64_t width = detail::round_up(2 * product.pairs, lanes);
  std::int32_t* sums = product.sums + first * width;
  for_each_register<Rows>([&](int row) QNPU_INLINE_LAMBDA {
    // For the slots that only pad.
    Int32s<Tier>(0).store_aligned(sums + (row + 1) * width - lanes);
  });
  for (; product.pairs > 0; --product.pairs, sums += 2) {
    for_each_tile<Tier, PairTile<Tier, Rows>, false>(
        product, {first, first + Rows},
        [&](const auto& tile, std::int64_t /*first*/)
            QNPU_INLINE_LAMBDA { tile.store(sums, width); });
    product.weights += product.pair_bytes;
    product.starts += 2;
  }
}

template <class Tier>
void multiply_pairs(const Product& product) {
  std::int64_t first = 0;
  for (; product.pixels - first > 4; first += 8) {
    multiply_pairs_at<Tier, 8>(product, first);
  }
  if (first < product.pixels) {
    multiply_pairs_at<Tier, 4>(product, first);
  }
}

}  // namespace qnpu::simd::gemm
