// From a strip's sums, still in the first-level cache, to output codes.
#pragma once

#include <utility>

#include "qnpu/simd/gemm/layer.hpp"
#include "qnpu/simd/isa/dot_x86.hpp"
#include "qnpu/simd/output_stage.hpp"

namespace qnpu::simd::gemm {

struct Strip {
  /// [pixel][slot of the panel], readable up to a multiple of four pixels.
  const std::int32_t* sums = nullptr;
  std::int64_t pixels = 0;
  /// The panel's first slot, and how many of its slots are channels.
  std::int64_t slot = 0;
  std::int64_t channels = 0;
  /// The panel's first channel is at `output + targets[pixel]`.
  std::uint8_t* output = nullptr;
  const std::ptrdiff_t* targets = nullptr;
};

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

/// Stores a batch of codes that holds a piece of `Size` bytes for each of several pixels.
template <std::size_t Size, class Tier, std::size_t... Index>
QNPU_INLINE void store_pixels(Tier tag, std::uint8_t* output, const std::ptrdiff_t* targets,
                              Bytes<Tier> codes, std::int64_t pixels, std::int64_t bytes,
                              std::index_sequence<Index...>) {
  ((std::int64_t{Index} < pixels
        ? store_piece<Size, Index>(tag, output + targets[Index], codes, bytes)
        : void()),
   ...);
}

template <class Tier, StageForm Form, bool AddsRealBias, std::size_t CodeSize, int Columns>
QNPU_NOINLINE void finish(const GemmLayer& layer, const Strip& given) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  constexpr std::size_t piece = CodeSize * Columns * lanes;
  constexpr std::int64_t at_once = Bytes<Tier>::size / piece;
  // A copy, which the stores cannot alias.
  const Strip strip = given;
  const VectorStage<Tier, Form> stage(layer.stage);
  const Rescaler<Tier, Form, AddsRealBias> first(layer, strip.slot);
  const Rescaler<Tier, Form, AddsRealBias> second(layer, strip.slot + (Columns - 1) * lanes);
  const auto codes_at = [&](std::int64_t pixel) QNPU_INLINE_LAMBDA {
    const auto steps = [&](int i) QNPU_INLINE_LAMBDA {
      const std::int32_t* sums = strip.sums + (pixel * Columns + i) * lanes;
      return (i % 2 == 0 ? first : second).steps(stage, load(tag, sums));
    };
    if constexpr (CodeSize == 1) {
      return stage.bytes(steps(0), steps(1), steps(2), steps(3));
    } else {
      return reinterpret<std::uint8_t>(stage.int16s(steps(0), steps(1)));
    }
  };
  const auto store = [&](std::int64_t pixel, std::int64_t pixels,
                         std::int64_t bytes) QNPU_INLINE_LAMBDA {
    store_pixels<piece>(tag, strip.output, strip.targets + pixel, codes_at(pixel), pixels, bytes,
                        std::make_index_sequence<at_once>{});
  };
  std::int64_t pixel = 0;
  if (Form != StageForm::general && strip.channels == Columns * lanes) {
    for (; pixel + at_once <= strip.pixels; pixel += at_once) {
      store(pixel, at_once, piece);
    }
  }
  for (; pixel < strip.pixels; pixel += at_once) {
    store(pixel, strip.pixels - pixel, strip.channels * std::int64_t{CodeSize});
  }
}

using Finish = void (*)(const GemmLayer&, const Strip&);

template <class Tier, int Columns>
Finish finish_for(const GemmLayer& layer) {
  const StageForm form = layer.stage.form();
  if (layer.output_dtype == DType::int16) {
    if (layer.params.adds_real_bias) {
      return finish<Tier, StageForm::general, true, 2, Columns>;
    }
    return form == StageForm::one_bias ? finish<Tier, StageForm::one_bias, false, 2, Columns>
                                       : finish<Tier, StageForm::general, false, 2, Columns>;
  }
  if (layer.params.adds_real_bias) {
    return form == StageForm::floats ? finish<Tier, StageForm::floats, true, 1, Columns>
                                     : finish<Tier, StageForm::general, true, 1, Columns>;
  }
  Finish chosen = nullptr;
  with_form<StageForm::one_bias, StageForm::mirrored, StageForm::floats>(
      form, [&](auto tag) { chosen = finish<Tier, decltype(tag)::value, false, 1, Columns>; });
  return chosen;
}

}  // namespace qnpu::simd::gemm
