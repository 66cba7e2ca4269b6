// A pool's second pass: from a reduced row to output codes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/pool/run_reduce.hpp"
#include "qnpu/simd/output_stage.hpp"

namespace qnpu::simd {

/// One tile's reduced rows, and where its codes go. Steps and lengths count elements.
struct ReducedTile {
  const std::uint8_t* reduced;
  /// For each output row. More than one only for `PoolReduction::reals`.
  std::int64_t reduced_rows;
  std::int64_t output_rows;
  Interval pixels;
  std::int64_t taps;
  std::int64_t reduced_step;
  std::int64_t target_step;
  std::int64_t target_row_bytes;
  /// What follows the tile may be overwritten, up to the end.
  Target target;
  /// By column span.
  const PoolDivisor* divisors;
};

// A rule names its reduced `Lane`s and the size of its codes, and makes a batch of codes from the
// combined lanes, with the divisor that was last `set`.

template <class Tier, class Code>
class ClampedCode {
 public:
  using Lane = Code;
  static constexpr std::int64_t code_size = sizeof(Code);

  QNPU_INLINE explicit ClampedCode(const PoolJob& job)
      : low_(static_cast<Code>(job.stage.stage().bounds.low)),
        high_(static_cast<Code>(job.stage.stage().bounds.high)) {}
  QNPU_INLINE void set(const PoolDivisor& /*divisor*/) {}
  QNPU_INLINE Bytes<Tier> operator()(const Batch<Code, Tier>* largest) const {
    return reinterpret<std::uint8_t>(clamped(largest[0], low_, high_));
  }

 private:
  Batch<Code, Tier> low_;
  Batch<Code, Tier> high_;
};

/// A small window's average as one rounding multiply by a 15-bit reciprocal. The plan takes it
/// where the reciprocal's error, times the largest sum, cannot reach a tie. Otherwise the stage
/// divides.
template <class Tier, class Code>
class ShortQuotient {
 public:
  using Lane = std::int16_t;
  static constexpr std::int64_t code_size = 1;

  QNPU_INLINE explicit ShortQuotient(const PoolJob& job) : clamp_(job) {}

  QNPU_INLINE void set(const PoolDivisor& divisor) {
    reciprocal_ = Int16s<Tier>(divisor.reciprocal);
  }

  QNPU_INLINE Bytes<Tier> operator()(const Int16s<Tier>* sums) const {
    constexpr Tier tag;
    const auto codes = narrow_to_bytes<Code>(tag, multiply_q15(tag, sums[0], reciprocal_),
                                             multiply_q15(tag, sums[1], reciprocal_));
    return clamp_(&codes);
  }

 private:
  ClampedCode<Tier, Code> clamp_;
  Int16s<Tier> reciprocal_ = Int16s<Tier>(0);
};

/// A batch of int8, uint8 or int16 codes from `steps(i)` of as many batches as that takes.
template <std::int64_t CodeSize, class Tier, class Steps>
QNPU_INLINE Bytes<Tier> narrowed(const Narrower<Tier>& narrower, Steps steps) {
  if constexpr (CodeSize == 1) {
    return narrower.bytes(steps(0), steps(1), steps(2), steps(3));
  } else {
    return reinterpret<std::uint8_t>(narrower.int16s(steps(0), steps(1)));
  }
}

template <class Tier, class Sum, StageForm Form, std::int64_t CodeSize>
class RescaledSum {
 public:
  using Lane = Sum;
  static constexpr std::int64_t code_size = CodeSize;

  QNPU_INLINE explicit RescaledSum(const PoolJob& job) : stage_(job.stage) {}
  QNPU_INLINE void set(const PoolDivisor& divisor) {
    offset_ = Int32s<Tier>(divisor.offset);
    short_offset_ = Int16s<Tier>(static_cast<std::int16_t>(divisor.offset));
    multipliers_ = Multipliers<Tier>(divisor.multiplier);
  }
  QNPU_INLINE Bytes<Tier> operator()(const Batch<Sum, Tier>* sums) const {
    if constexpr (sizeof(Sum) == 2) {
      return order_packed(Tier{}, stage_.packed_bytes(short_steps(sums[0]), short_steps(sums[1])));
    } else {
      return narrowed<CodeSize>(stage_, [&](int i) QNPU_INLINE_LAMBDA { return steps(sums[i]); });
    }
  }

 private:
  QNPU_INLINE Int32s<Tier> steps(Int32s<Tier> sums) const {
    return stage_.steps(sums + offset_, multipliers_);
  }
  QNPU_INLINE Int16s<Tier> short_steps(Int16s<Tier> low) const {
    low += short_offset_;
    Int16s<Tier> high = low >> 15;
    zip(Tier{}, low, high);
    return pack_int16(Tier{}, stage_.steps(reinterpret<std::int32_t>(low), multipliers_),
                      stage_.steps(reinterpret<std::int32_t>(high), multipliers_));
  }

  VectorStage<Tier, Form> stage_;
  Int32s<Tier> offset_ = Int32s<Tier>(0);
  Int16s<Tier> short_offset_ = Int16s<Tier>(0);
  Multipliers<Tier> multipliers_{PackedMultiplier{}};
};

template <class Tier, std::int64_t CodeSize>
class RealQuotient {
 public:
  using Lane = float;
  static constexpr std::int64_t code_size = CodeSize;

  QNPU_INLINE explicit RealQuotient(const PoolJob& job)
      : narrower_(0, job.stage.stage().bounds),
        scale_(job.output_scale),
        zero_point_(static_cast<float>(job.stage.stage().zero_point)) {}
  QNPU_INLINE void set(const PoolDivisor& divisor) { count_ = Floats<Tier>(divisor.count); }
  QNPU_INLINE Bytes<Tier> operator()(const Floats<Tier>* sums) const {
    return narrowed<CodeSize>(narrower_, [&](int i) QNPU_INLINE_LAMBDA {
      constexpr Tier tag;
      const Floats<Tier> steps = divide(tag, divide(tag, sums[i], count_), scale_);
      return round_to_int(tag, smaller(plus(tag, steps, zero_point_), Floats<Tier>(0x1p30F)));
    });
  }

 private:
  Narrower<Tier> narrower_;
  Floats<Tier> scale_;
  Floats<Tier> zero_point_;
  Floats<Tier> count_ = Floats<Tier>(1.0F);
};

/// The codes of the windows that start at `window`. `Taps` is their width where it is not 0.
template <int Taps, class Tier, class Rule>
QNPU_INLINE Bytes<Tier> window_codes(Tier tag, const Rule& rule, const typename Rule::Lane* window,
                                     const ReducedTile& tile, std::int64_t tap_step,
                                     std::int64_t row_step) {
  using Lane = typename Rule::Lane;
  constexpr std::int64_t lanes = lanes_of<Lane, Tier>;
  constexpr int batches = sizeof(Lane) / Rule::code_size;
  const std::int64_t taps = Taps != 0 ? Taps : tile.taps;
  Batch<Lane, Tier> totals[batches];
  if constexpr (std::is_same_v<Lane, float>) {
    QNPU_UNROLL
    for (int i = 0; i < batches; ++i) {
      totals[i] = Floats<Tier>(0.0F);
    }
    for (std::int64_t row = 0; row < tile.reduced_rows; ++row) {
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const float* reals = window + row * row_step + tap * tap_step;
        QNPU_UNROLL
        for (int i = 0; i < batches; ++i) {
          totals[i] = plus(tag, totals[i], load(tag, reals + i * lanes));
        }
      }
    }
  } else {
    QNPU_UNROLL
    for (int i = 0; i < batches; ++i) {
      totals[i] = load(tag, window + i * lanes);
    }
    for (std::int64_t tap = 1; tap < taps; ++tap) {
      QNPU_UNROLL
      for (int i = 0; i < batches; ++i) {
        totals[i] =
            combined<batches == 1>(totals[i], load(tag, window + tap * tap_step + i * lanes));
      }
    }
  }
  return rule(totals);
}

/// Writes `pixels` of some rows, counted from the tile's first, which share a divisor.
template <int Taps, class Tier, class Rule>
QNPU_INLINE void write_span(Tier tag, const Rule& rule, const ReducedTile& tile, Interval rows,
                            Interval pixels, std::int64_t channels, std::int64_t row_step) {
  using Lane = typename Rule::Lane;
  constexpr std::int64_t size = Rule::code_size;
  // Pixels that lie alike on both sides are one long run, however few their channels.
  const bool is_one_run = tile.reduced_step == tile.target_step;
  const std::int64_t length = channels + (is_one_run ? (pixels.size() - 1) * tile.reduced_step : 0);
  const std::int64_t count = is_one_run ? 1 : pixels.size();
  const Lane* reduced = reinterpret_cast<const Lane*>(tile.reduced) + rows.begin * row_step +
                        pixels.begin * tile.reduced_step;
  std::uint8_t* target = tile.target.begin + rows.begin * tile.target_row_bytes +
                         pixels.begin * tile.target_step * size;
  for (std::int64_t row = rows.size(); row > 0; --row) {
    const Lane* windows = reduced;
    std::uint8_t* codes = target;
    std::int64_t left = count;
    do {
      const std::int64_t room = tile.target.end - codes;
      std::int64_t at = 0;
      do {
        const auto batch = window_codes<Taps>(tag, rule, windows + at, tile, channels, row_step);
        store_within(tag, codes + at * size, batch, room - at * size);
        at += lanes_of<std::uint8_t, Tier> / size;
      } while (at < length);
      windows += tile.reduced_step;
      codes += tile.target_step * size;
    } while (--left > 0);
    reduced += row_step;
    target += tile.target_row_bytes;
  }
}

template <class Tier, class Rule, int Taps = 0>
QNPU_NOINLINE void tile_epilogue(const PoolJob& job, const ReducedTile& given) {
  const ReducedTile tile = given;
  const std::int64_t channels = job.channels;
  const std::int64_t row_step = job.reduced_bytes / std::int64_t{sizeof(typename Rule::Lane)};
  const PoolSpans spans = job.column_spans;
  Rule rule(job);
  // A span overruns into the next, and the last into the next row unless the rows lie apart.
  const bool lie_apart = tile.target_step != channels;
  const std::int64_t rows_at_once = spans.count == 1 || lie_apart ? tile.output_rows : 1;
  for (std::int64_t first = 0; first < tile.output_rows; first += rows_at_once) {
    Interval pixels{0, 0};
    for (std::int64_t span = 0; pixels.end < tile.pixels.size(); ++span) {
      const std::int64_t end = span + 1 < spans.count ? spans.ends[span] : tile.pixels.end;
      if (end > tile.pixels.begin) {
        pixels = {pixels.end, detail::smaller(end, tile.pixels.end) - tile.pixels.begin};
        rule.set(tile.divisors[span]);
        write_span<Taps>(Tier{}, rule, tile, {first, first + rows_at_once}, pixels, channels,
                         row_step);
      }
    }
  }
}

using TileEpilogue = void (*)(const PoolJob&, const ReducedTile&);

/// A cheap rule's loop is mostly its taps, so it is unrolled for the usual widths.
template <class Tier, class Rule>
QNPU_INLINE TileEpilogue epilogue_by_width(std::int64_t width) {
  if (width == 2) {
    return tile_epilogue<Tier, Rule, 2>;
  }
  return width == 3 ? tile_epilogue<Tier, Rule, 3> : tile_epilogue<Tier, Rule>;
}

/// `short_sums` go only with 8-bit codes and a form other than `general`.
template <class Tier, StageForm Form>
QNPU_INLINE TileEpilogue epilogue_by_types(const PoolJob& job) {
  if (job.output == DType::int16) {
    constexpr StageForm form = Form == StageForm::mirrored ? StageForm::general : Form;
    return tile_epilogue<Tier, RescaledSum<Tier, std::int32_t, form, 2>>;
  }
  if constexpr (Form != StageForm::general) {
    if (job.reduction == PoolReduction::short_sums) {
      return tile_epilogue<Tier, RescaledSum<Tier, std::int16_t, Form, 1>>;
    }
  }
  return tile_epilogue<Tier, RescaledSum<Tier, std::int32_t, Form, 1>>;
}

template <class Tier>
QNPU_INLINE TileEpilogue choose_epilogue(const PoolJob& job) {
  const bool is_wide = job.output == DType::int16;
  if (job.reduction == PoolReduction::maximum) {
    if (is_wide) {
      return tile_epilogue<Tier, ClampedCode<Tier, std::int16_t>>;
    }
    return job.output == DType::int8
               ? epilogue_by_width<Tier, ClampedCode<Tier, std::int8_t>>(job.columns.window)
               : epilogue_by_width<Tier, ClampedCode<Tier, std::uint8_t>>(job.columns.window);
  }
  if (job.reduction == PoolReduction::reals) {
    return is_wide ? tile_epilogue<Tier, RealQuotient<Tier, 2>>
                   : tile_epilogue<Tier, RealQuotient<Tier, 1>>;
  }
  if (job.divides_in_q15) {
    return job.output == DType::int8
               ? epilogue_by_width<Tier, ShortQuotient<Tier, std::int8_t>>(job.columns.window)
               : epilogue_by_width<Tier, ShortQuotient<Tier, std::uint8_t>>(job.columns.window);
  }
  TileEpilogue chosen = nullptr;
  with_form<StageForm::one_bias, StageForm::mirrored, StageForm::floats>(
      job.stage.form(),
      [&](auto form) QNPU_INLINE_LAMBDA { chosen = epilogue_by_types<Tier, form.value>(job); });
  return chosen;
}

}  // namespace qnpu::simd
