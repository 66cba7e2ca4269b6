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
  /// Room for as many.
  std::ptrdiff_t* doubted_targets = nullptr;
};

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
QNPU_NOINLINE void exact_epilogue(const GemmLayer& layer, const Strip& strip) {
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
}

/// Writes a strip's bytes from their estimates. Sums that lie too near a tie move to the front of
/// the strip's, from where `settle` writes their pixels again, exactly.
template <class Tier, bool BySign, int Columns>
class EstimateWriter {
 public:
  /// Those of four batches of sums.
  static constexpr std::int64_t pixels = Pieces<Tier, 1, Columns>::pixels;

  QNPU_INLINE EstimateWriter(const GemmLayer& layer, const Strip& strip)
      : estimator_(layer.stages, strip.slot), pieces_(strip), strip_(strip) {}

  /// `count` pixels from `first` on, whose sums are `sums_at(i)`. Only the last may be too few.
  template <class SumsAt>
  QNPU_INLINE void write(SumsAt sums_at, std::int64_t first, std::int64_t count = pixels) {
    const auto estimates = estimator_.estimate(sums_at);
    if (estimates.are_in_doubt()) {
      std::int32_t* kept = strip_.sums + doubted_ * Columns * lanes;
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        if (i < count * Columns) {
          sums_at(i).store_aligned(kept + i * lanes);
        }
      });
      for (std::int64_t i = 0; i < count; ++i) {
        strip_.doubted_targets[doubted_++] = pieces_.targets[first + i];
      }
    }
    pieces_.store(estimator_.codes(estimates.wholes()), first, count);
  }

  QNPU_INLINE void settle(const GemmLayer& layer) const {
    if (doubted_ != 0) {
      Strip doubted = strip_;
      doubted.pixels = doubted_;
      doubted.targets = strip_.doubted_targets;
      exact_epilogue<Tier, StageForm::general, 1, Columns>(layer, doubted);
    }
  }

 private:
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;

  Estimator<Tier, Columns, BySign> estimator_;
  Pieces<Tier, 1, Columns> pieces_;
  const Strip& strip_;
  std::int64_t doubted_ = 0;
};

template <class Tier, bool BySign, int Columns>
QNPU_NOINLINE void estimated_epilogue(const GemmLayer& layer, const Strip& strip) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  EstimateWriter<Tier, BySign, Columns> writer(layer, strip);
  const std::int32_t* sums = strip.sums;
  const std::int64_t end = strip.pixels;
  std::int64_t pixel = 0;
  const auto sums_at = [&](int i) QNPU_INLINE_LAMBDA {
    return load(Tier{}, sums + (pixel * Columns + i) * lanes);
  };
  for (; pixel + writer.pixels <= end; pixel += writer.pixels) {
    writer.write(sums_at, pixel);
  }
  if (pixel < end) {
    // The first pixel stands in for those past the end, whose memory would often be in doubt.
    const auto within = [&](int i) QNPU_INLINE_LAMBDA {
      return sums_at(i < (end - pixel) * Columns ? i : i % Columns);
    };
    writer.write(within, pixel, end - pixel);
  }
  writer.settle(layer);
}

using Epilogue = void (*)(const GemmLayer&, const Strip&);

/// For a layer's panels of one batch or of two.
template <class Tier, int Columns>
Epilogue epilogue_for(const GemmLayer& layer) {
  if (layer.uses_estimates) {
    return layer.stages.estimates_by_sign() ? estimated_epilogue<Tier, true, Columns>
                                            : estimated_epilogue<Tier, false, Columns>;
  }
  if (layer.output_dtype != DType::int16) {
    return exact_epilogue<Tier, StageForm::general, 1, Columns>;
  }
  return layer.stages.stage.form() != StageForm::one_bias
             ? exact_epilogue<Tier, StageForm::general, 2, Columns>
             : exact_epilogue<Tier, StageForm::one_bias, 2, Columns>;
}

}  // namespace qnpu::simd::gemm
