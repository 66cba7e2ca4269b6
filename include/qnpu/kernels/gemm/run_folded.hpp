// A tile for the last outputs, where they would leave half a panel or more empty. Each channel
// takes `Fold` neighbouring lanes, which go through as many steps at once and are added up at the
// end.
#pragma once

#include <cstring>
#include <utility>

#include "qnpu/kernels/gemm/run_multiply.hpp"

namespace qnpu::simd::gemm {

/// Used as a `Tile` of one batch is. `Kind` is `bytes` or `int16`.
template <class Tier, Operands Kind, int Fold>
class FoldedTile {
 public:
  static constexpr Operands kind = Kind;
  static constexpr int rows = tile_pixels<Tier, Kind> / 4 * 4;
  static constexpr int columns = 1;
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  static constexpr std::int64_t step_bytes = folded_step_bytes(lanes);

  QNPU_INLINE FoldedTile(const std::int32_t* starts, const std::int32_t* /*pixel_terms*/)
      : starts_(starts) {}

  QNPU_INLINE void advance(const std::uint8_t*& inputs, const std::ptrdiff_t* windows,
                           const std::uint8_t*& weights, StepOffsets /*offsets*/) {
    for_each_register<2 * rows>([&](int i) QNPU_INLINE_LAMBDA {
      const Bytes<Tier> own = repeated(inputs + windows[i / 2]);
      const Bytes<Tier> batch = load(Tier{}, weights + i % 2 * lanes * gemm_step_bytes);
      if constexpr (Kind == Operands::bytes) {
        sums_[i] = dot_quads(Tier{}, sums_[i], own, reinterpret<std::int8_t>(batch));
      } else {
        sums_[i] = dot_pairs(Tier{}, sums_[i], reinterpret<std::int16_t>(own),
                             reinterpret<std::int16_t>(batch));
      }
    });
    inputs += Fold * gemm_step_bytes;
    weights += step_bytes;
  }

  template <class Take>
  QNPU_INLINE void finish(Take take) {
    constexpr auto each_lane = std::make_index_sequence<lanes>{};
    const DotSums<Tier> start = dot_sums(Tier{}, load(Tier{}, starts_));
    for_each_register<rows>([&](int row) QNPU_INLINE_LAMBDA {
      const DotSums<Tier> pairs = add_neighbours(sums_[2 * row], sums_[2 * row + 1], each_lane);
      sums_[row] = start + (Fold == 2 ? pairs : add_neighbours(pairs, pairs, each_lane));
    });
    take([&](int row) QNPU_INLINE_LAMBDA { return batch_of(sums_[row]); });
  }

 private:
  static QNPU_INLINE Bytes<Tier> repeated(const std::uint8_t* inputs) {
    if constexpr (Fold == 2) {
      std::int64_t word = 0;
      std::memcpy(&word, inputs, sizeof(word));
      return reinterpret<std::uint8_t>(Int64s<Tier>(word));
    } else {
      return repeat_sixteen_bytes(Tier{}, inputs);
    }
  }

  /// The sums of each two lanes of `first`, and then of `second`.
  template <std::size_t... Lane>
  static QNPU_INLINE DotSums<Tier> add_neighbours(DotSums<Tier> first, DotSums<Tier> second,
                                                  std::index_sequence<Lane...>) {
    using Lanes [[maybe_unused]] = typename DotSums<Tier>::Lanes;
    return {QNPU_SHUFFLE(Lanes, first.lanes, second.lanes, (2 * Lane)...) +
            QNPU_SHUFFLE(Lanes, first.lanes, second.lanes, (2 * Lane + 1)...)};
  }

  const std::int32_t* starts_;
  DotSums<Tier> sums_[2 * rows] = {};
};

template <class Tier, class Sums>
void multiply_folded(const Product& product) {
  multiply_tiles<Tier, Sums, false>(product, {0, detail::round_up(product.pixels, Sums::rows)});
}

}  // namespace qnpu::simd::gemm
