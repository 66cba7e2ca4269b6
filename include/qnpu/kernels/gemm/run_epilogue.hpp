// From a strip's sums, still in the first-level cache, to output codes.
#pragma once

#include <utility>

#include "qnpu/kernels/common/run_slot_stages.hpp"
#include "qnpu/kernels/gemm/job.hpp"

namespace qnpu::simd::gemm {

struct Strip {
  /// [pixel][slot of the panel], readable up to a multiple of four pixels.
  std::int32_t* sums = nullptr;
  std::int64_t pixels = 0;
  /// The panel's first slot, and how many of its slots are channels.
  std::int64_t slot = 0;
  std::int64_t channels = 0;
  /// The panel's first channel is at `output + targets[pixel]`.
  std::uint8_t* output = nullptr;
  const std::ptrdiff_t* targets = nullptr;
};

/// A bit for each pixel of a strip that starts a batch of codes which may be wrong.
using Doubts = std::uint64_t;
static_assert(gemm_strip_pixels <= 64);

/// How a strip's codes lie in batches: each holds a piece for each of `pixels` pixels.
template <class Tier, std::size_t CodeSize, int Columns>
struct Pieces {
  static constexpr std::size_t size = CodeSize * Columns * lanes_of<std::int32_t, Tier>;
  static constexpr std::int64_t pixels = Bytes<Tier>::size / size;

  // Copies, which the stores cannot alias.
  std::uint8_t* output;
  const std::ptrdiff_t* targets;
  std::int64_t used;

  QNPU_INLINE explicit Pieces(const Strip& strip)
      : output(strip.output),
        targets(strip.targets),
        used(strip.channels * std::int64_t{CodeSize}) {}

  QNPU_INLINE bool are_whole() const { return used == size; }

  /// Stores up to `count` pixels from `first` on.
  QNPU_INLINE void store(Bytes<Tier> codes, std::int64_t first, std::int64_t count = pixels) const {
    if (QNPU_LIKELY(are_whole() && count >= pixels)) {
      store(codes, first, pixels, size, std::make_index_sequence<pixels>{});
    } else {
      store(codes, first, count, used, std::make_index_sequence<pixels>{});
    }
  }

  template <std::size_t... Index>
  QNPU_INLINE void store(Bytes<Tier> codes, std::int64_t first, std::int64_t count,
                         std::int64_t bytes, std::index_sequence<Index...>) const {
    const std::ptrdiff_t* own = targets + first;
    ((std::int64_t{Index} < count
          ? store_piece<size, Index>(Tier{}, output + own[Index], codes, bytes)
          : void()),
     ...);
  }
};

template <class Tier, StageForm Form, std::size_t CodeSize, int Columns>
QNPU_NOINLINE Doubts exact_epilogue(const GemmLayer& layer, const Strip& strip) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const VectorStage<Tier, Form> stage(layer.stages.stage);
  const Rescaler<Tier, Form> first(layer.stages, strip.slot);
  const Rescaler<Tier, Form> second(layer.stages, strip.slot + (Columns - 1) * lanes);
  const Pieces<Tier, CodeSize, Columns> pieces(strip);
  const std::int32_t* sums = strip.sums;
  for (std::int64_t pixel = 0, end = strip.pixels; pixel < end; pixel += pieces.pixels) {
    const auto steps = [&](int i) QNPU_INLINE_LAMBDA {
      const Int32s<Tier> batch = load(Tier{}, sums + (pixel * Columns + i) * lanes);
      return (i % 2 == 0 ? first : second).steps(stage, batch);
    };
    if constexpr (CodeSize == 1) {
      pieces.store(stage.bytes(steps(0), steps(1), steps(2), steps(3)), pixel, end - pixel);
    } else {
      pieces.store(reinterpret<std::uint8_t>(stage.int16s(steps(0), steps(1))), pixel, end - pixel);
    }
  }
  return 0;
}

template <class Tier, bool BySign, int Columns>
QNPU_NOINLINE Doubts estimated_epilogue(const GemmLayer& layer, const Strip& strip) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const Estimator<Tier, Columns, BySign> estimator(layer.stages, strip.slot);
  const Pieces<Tier, 1, Columns> pieces(strip);
  const std::int32_t* sums = strip.sums;
  Doubts doubts = 0;
  const auto codes_at = [&](std::int64_t pixel) QNPU_INLINE_LAMBDA {
    const auto estimates = estimator.estimate(sums + pixel * Columns * lanes);
    if (estimates.are_in_doubt()) {
      doubts |= Doubts{1} << pixel;
    }
    return estimator.codes(upper_bytes(Tier{}, estimates.early, estimates.late));
  };
  const std::int64_t end = strip.pixels;
  std::int64_t pixel = 0;
  for (; pieces.are_whole() && pixel + pieces.pixels <= end; pixel += pieces.pixels) {
    pieces.store(codes_at(pixel), pixel);
  }
  for (; pixel < end; pixel += pieces.pixels) {
    pieces.store(codes_at(pixel), pixel, end - pixel);
  }
  return doubts;
}

/// Writes a layer's strips, of panels of one batch or of two.
template <class Tier>
class StripWriter {
 public:
  explicit StripWriter(const GemmLayer& layer)
      : layer_(layer), first_{first_for<1>(layer), first_for<2>(layer)} {}

  void write(const Strip& strip) const {
    settle(strip, first_[is_pair(strip) ? 1 : 0](layer_, strip));
  }

  /// Writes the doubted pixels again, exactly.
  QNPU_INLINE void settle(const Strip& strip, Doubts doubts) const {
    for (; doubts != 0; doubts &= doubts - 1) {
      const int columns = is_pair(strip) ? 2 : 1;
      const std::int64_t pixel = detail::trailing_zeros(doubts);
      Strip doubted = strip;
      doubted.sums += pixel * columns * lanes_of<std::int32_t, Tier>;
      doubted.targets += pixel;
      doubted.pixels = detail::smaller<std::int64_t>(strip.pixels - pixel, 4 / columns);
      (columns == 2 ? exact_bytes<2> : exact_bytes<1>)(layer_, doubted);
    }
  }

 private:
  using Epilogue = Doubts (*)(const GemmLayer&, const Strip&);

  template <int Columns>
  static constexpr Epilogue exact_bytes = exact_epilogue<Tier, StageForm::general, 1, Columns>;

  static bool is_pair(const Strip& strip) { return strip.channels > lanes_of<std::int32_t, Tier>; }

  template <int Columns>
  static Epilogue first_for(const GemmLayer& layer) {
    if (layer.uses_estimates) {
      return layer.stages.estimates_by_sign() ? estimated_epilogue<Tier, true, Columns>
                                              : estimated_epilogue<Tier, false, Columns>;
    }
    if (layer.output_dtype != DType::int16) {
      return exact_bytes<Columns>;
    }
    return layer.stages.stage.form() != StageForm::one_bias
               ? exact_epilogue<Tier, StageForm::general, 2, Columns>
               : exact_epilogue<Tier, StageForm::one_bias, 2, Columns>;
  }

  const GemmLayer& layer_;
  Epilogue first_[2];
};

}  // namespace qnpu::simd::gemm
