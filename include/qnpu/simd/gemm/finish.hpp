// From a strip's sums, still in the first-level cache, to output codes.
#pragma once

#include <utility>

#include "qnpu/simd/gemm/layer.hpp"
#include "qnpu/simd/groups.hpp"
#include "qnpu/simd/isa/dot_neon.hpp"
#include "qnpu/simd/isa/dot_x86.hpp"
#include "qnpu/simd/output_stage.hpp"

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

/// Rescales the sums of one batch of slots.
template <class Tier, StageForm Form, bool AddsRealBias>
class Rescaler {
 public:
  QNPU_INLINE Rescaler(const GemmLayer& layer, std::int64_t slot)
      : multipliers_(layer.multipliers, slot),
        real_bias_(AddsRealBias ? load(Tier{}, layer.real_biases + slot) : Floats<Tier>(0.0F)),
        real_bias_scale_(AddsRealBias ? load(Tier{}, layer.real_bias_scales + slot) : real_bias_) {}

  QNPU_INLINE Int32s<Tier> steps(const VectorStage<Tier, Form>& stage, Int32s<Tier> sums) const {
    if constexpr (AddsRealBias) {
      const Floats<Tier> reals = xsimd::to_float(sums);
      return stage.steps(fused_multiply_add(Tier{}, real_bias_, real_bias_scale_, reals),
                         multipliers_);
    } else {
      return stage.steps(sums, multipliers_);
    }
  }

 private:
  Multipliers<Tier> multipliers_;
  Floats<Tier> real_bias_;
  Floats<Tier> real_bias_scale_;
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

  /// Stores up to `count` pixels from `first` on.
  QNPU_INLINE void store(Bytes<Tier> codes, std::int64_t first, std::int64_t count = pixels) const {
    if (__builtin_expect(used == size && count >= pixels, 1)) {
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

template <class Tier, StageForm Form, bool AddsRealBias, std::size_t CodeSize, int Columns>
QNPU_NOINLINE Doubts finish(const GemmLayer& layer, const Strip& strip) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const VectorStage<Tier, Form> stage(layer.stage);
  const Rescaler<Tier, Form, AddsRealBias> first(layer, strip.slot);
  const Rescaler<Tier, Form, AddsRealBias> second(layer, strip.slot + (Columns - 1) * lanes);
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

/// A panel's bytes from the 16.16 estimates of estimate.hpp. One saturating pack cuts whole parts
/// and fractions alike to int8, which halves the work after it.
template <class Tier, bool BySign, int Columns>
class Estimator {
 public:
  QNPU_INLINE Estimator(const GemmLayer& layer, std::int64_t slot)
      : lines_{lines_at(layer, slot),
               lines_at(layer, slot + (Columns - 1) * lanes_of<std::int32_t, Tier>)},
        highest_(
            static_cast<std::int8_t>(layer.params.stage.bounds.high - layer.estimate_origin())),
        origin_(static_cast<std::uint8_t>(layer.estimate_origin())) {}

  /// From `sums_at(0)` to `sums_at(3)`. Calls `doubt()` if a lane is too near a tie to tell.
  template <class SumsAt, class Doubt>
  QNPU_INLINE Bytes<Tier> codes(SumsAt sums_at, Doubt doubt) const {
    constexpr Tier tag;
    const auto estimate = [&](int i) QNPU_INLINE_LAMBDA {
      const EstimateLanes<Tier>& line = lines_[i % 2];
      return reinterpret<std::int16_t>(BySign ? line(sums_at(i))
                                              : line(xsimd::to_float(sums_at(i))));
    };
    const auto early = reinterpret<std::int16_t>(pack_int8(tag, estimate(0), estimate(1)));
    const auto late = reinterpret<std::int16_t>(pack_int8(tag, estimate(2), estimate(3)));
    if (__builtin_expect(any_lower_byte_below(tag, early, late, 2 * float_estimate_error), 0)) {
      doubt();
    }
    return reinterpret<std::uint8_t>(smaller(upper_bytes(tag, early, late), highest_)) + origin_;
  }

 private:
  static QNPU_INLINE EstimateLanes<Tier> lines_at(const GemmLayer& layer, std::int64_t slot) {
    return {load(Tier{}, layer.estimate_factors + slot),
            load(Tier{}, layer.estimate_offsets + slot),
            load(Tier{}, layer.estimate_negative_offsets + slot)};
  }

  EstimateLanes<Tier> lines_[2];
  Int8s<Tier> highest_;
  Bytes<Tier> origin_;
};

template <class Tier, bool BySign, int Columns>
QNPU_NOINLINE Doubts finish_by_estimates(const GemmLayer& layer, const Strip& strip) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const Estimator<Tier, BySign, Columns> estimator(layer, strip.slot);
  const Pieces<Tier, 1, Columns> pieces(strip);
  const std::int32_t* sums = strip.sums;
  Doubts doubts = 0;
  for (std::int64_t pixel = 0, end = strip.pixels; pixel < end; pixel += pieces.pixels) {
    const auto sums_at = [&](int i) QNPU_INLINE_LAMBDA {
      return load(Tier{}, sums + (pixel * Columns + i) * lanes);
    };
    const auto doubt = [&]() QNPU_INLINE_LAMBDA { doubts |= Doubts{1} << pixel; };
    pieces.store(estimator.codes(sums_at, doubt), pixel, end - pixel);
  }
  return doubts;
}

/// Writes a layer's strips, of panels of one batch or of two.
template <class Tier>
class StripWriter {
 public:
  explicit StripWriter(const GemmLayer& layer)
      : layer_(layer), first_{first_for<1>(layer), first_for<2>(layer)} {}

  void finish(const Strip& strip) const {
    settle(strip, first_[is_pair(strip) ? 1 : 0](layer_, strip));
  }

  /// Writes the doubted pixels again, exactly.
  QNPU_INLINE void settle(const Strip& strip, Doubts doubts) const {
    for (; doubts != 0; doubts &= doubts - 1) {
      const int columns = is_pair(strip) ? 2 : 1;
      const std::int64_t pixel = __builtin_ctzll(doubts);
      Strip doubted = strip;
      doubted.sums += pixel * columns * lanes_of<std::int32_t, Tier>;
      doubted.targets += pixel;
      doubted.pixels = detail::smaller<std::int64_t>(strip.pixels - pixel, 4 / columns);
      (columns == 2 ? exact_bytes<2> : exact_bytes<1>)(layer_, doubted);
    }
  }

 private:
  using Finish = Doubts (*)(const GemmLayer&, const Strip&);

  template <int Columns>
  static constexpr Finish exact_bytes = gemm::finish<Tier, StageForm::general, false, 1, Columns>;

  static bool is_pair(const Strip& strip) { return strip.channels > lanes_of<std::int32_t, Tier>; }

  template <int Columns>
  static Finish first_for(const GemmLayer& layer) {
    if (layer.uses_estimates) {
      return layer.estimates_by_sign ? finish_by_estimates<Tier, true, Columns>
                                     : finish_by_estimates<Tier, false, Columns>;
    }
    const bool is_int16 = layer.output_dtype == DType::int16;
    if (layer.params.adds_real_bias) {
      return is_int16 ? gemm::finish<Tier, StageForm::general, true, 2, Columns>
                      : gemm::finish<Tier, StageForm::general, true, 1, Columns>;
    }
    if (!is_int16) {
      return exact_bytes<Columns>;
    }
    return layer.stage.form() != StageForm::one_bias
               ? gemm::finish<Tier, StageForm::general, false, 2, Columns>
               : gemm::finish<Tier, StageForm::one_bias, false, 2, Columns>;
  }

  const GemmLayer& layer_;
  Finish first_[2];
};

}  // namespace qnpu::simd::gemm
