// What the elementwise kernels share. They work on groups: as many elements as a batch has bytes.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/simd/estimate.hpp"
#include "qnpu/simd/isa/elementwise_neon.hpp"
#include "qnpu/simd/isa/elementwise_x86.hpp"
#include "qnpu/simd/output_stage.hpp"

namespace qnpu::simd {

template <class Tier>
inline constexpr std::int64_t group_of = lanes_of<std::uint8_t, Tier>;

/// An output this large leaves the last cache before anything reads it, so it is better written
/// past the cache, which spares reading its old contents.
constexpr bool outgrows_cache(std::int64_t bytes) {
  return bytes >= detail::power_of_two(25);
}

/// Less than a group of elements, and zeros after them.
template <class Tier, class T>
struct PaddedGroup {
  T elements[Bytes<Tier>::size];

  QNPU_INLINE PaddedGroup(const T* source, std::int64_t count) {
    constexpr std::int64_t lanes = lanes_of<T, Tier>;
    for (std::int64_t i = 0; i < group_of<Tier>; i += lanes) {
      const std::int64_t first = detail::smaller(i, count);
      load_partial(Tier{}, source + first, detail::smaller(count - first, lanes))
          .store_unaligned(elements + i);
    }
  }
};

/// Runs `kernel(position, size, output, inputs...)`, which takes whole groups only, over `count`
/// elements. `spare` more after them may be read and overwritten, unless the run is in place.
template <class Tier, class Kernel, class Out, class... In>
QNPU_INLINE void for_whole_groups(std::int64_t count, std::int64_t spare, Kernel kernel,
                                  Out* output, const In*... inputs) {
  constexpr std::int64_t group = group_of<Tier>;
  const bool in_place = ((static_cast<const void*>(inputs) == output) || ...);
  std::int64_t rest = count % group;
  std::int64_t whole = count - rest;
  if (rest != 0 && !in_place && spare >= group - rest) {
    whole += group;
    rest = 0;
  }
  if (whole != 0) {
    kernel(0, whole, output, inputs...);
  }
  if (rest == 0) {
    return;
  }
  if (whole != 0 && !in_place) {
    kernel(count - group, group, output + count - group, (inputs + count - group)...);
    return;
  }
  Out results[group];
  kernel(whole, group, results,
         static_cast<const In*>(PaddedGroup<Tier, In>(inputs + whole, rest).elements)...);
  copy_short<sizeof(results) / 2>(output + whole, results,
                                  static_cast<std::size_t>(rest) * sizeof(Out));
}

/// Alternates `estimate(position, size)`, which stops before the first group near a tie and
/// returns how far it came, and `exact(position, size)`. While ties stay frequent, as they are
/// with scales that are powers of two, ever longer stretches go straight to `exact`.
template <class Tier, class Estimate, class Exact>
QNPU_INLINE void estimate_or_exact(std::int64_t count, Estimate estimate, Exact exact) {
  constexpr std::int64_t group = group_of<Tier>;
  std::int64_t stretch = group / 2;
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t trusted = estimate(done, count - done);
    done += trusted;
    stretch = trusted >= 4 * group ? group : detail::smaller(2 * stretch, 64 * group);
    const std::int64_t size = detail::smaller(stretch, count - done);
    if (size != 0) {
      exact(done, size);
    }
    done += size;
  }
}

/// Packs whole parts, counted from `origin_of(bounds)`, into the bytes of codes.
template <class Tier, bool AllOfInt8>
class ByteClamp {
 public:
  QNPU_INLINE explicit ByteClamp(Bounds bounds)
      : span_(static_cast<std::uint8_t>(bounds.high - bounds.low)),
        low_(static_cast<std::uint8_t>(bounds.low)) {}

  QNPU_INLINE Bytes<Tier> operator()(Int16s<Tier> first, Int16s<Tier> second) const {
    if constexpr (AllOfInt8) {
      return reinterpret<std::uint8_t>(pack_int8(Tier{}, first, second));
    } else {
      return smaller(pack_uint8(Tier{}, first, second), span_) + low_;
    }
  }

  /// From the estimates of four consecutive batches.
  QNPU_INLINE Bytes<Tier> operator()(const Int32s<Tier> (&estimates)[4]) const {
    return order_packed_twice(Tier{},
                              (*this)(pack_upper_halves(Tier{}, estimates[0], estimates[1]),
                                      pack_upper_halves(Tier{}, estimates[2], estimates[3])));
  }

 private:
  Bytes<Tier> span_;
  Bytes<Tier> low_;
};

/// A `FloatEstimate` for each lane. One that overflows is saturated, or else never trusted.
template <class Tier>
struct EstimateLanes {
  Floats<Tier> factor;
  Floats<Tier> offset;
  Floats<Tier> negative_offset;

  static QNPU_INLINE EstimateLanes of(const FloatEstimate& estimate) {
    return {estimate.factor, estimate.offset, estimate.negative_offset};
  }

  QNPU_INLINE Int32s<Tier> operator()(Floats<Tier> reals) const {
    return round_to_int(Tier{}, xsimd::fma(reals, factor, offset));
  }

  QNPU_INLINE Int32s<Tier> operator()(Int32s<Tier> accumulators) const {
    const auto by_sign =
        select_by_sign(Tier{}, accumulators, reinterpret<std::int32_t>(negative_offset),
                       reinterpret<std::int32_t>(offset));
    return round_to_int(
        Tier{}, xsimd::fma(xsimd::to_float(accumulators), factor, reinterpret<float>(by_sign)));
  }

  static QNPU_INLINE bool near_tie(const Int32s<Tier> (&estimates)[4]) {
    return any_lower_half_below(Tier{}, estimates, Int32s<Tier>(2 * float_estimate_error));
  }
};

// The exact kernels are passes over a block of int32 on the stack, so that the types, the forms of
// the stage and the operators add up in code size and do not multiply.

inline constexpr std::int64_t block_size = 256;

struct alignas(memory_alignment) Int32Block {
  std::int32_t values[block_size];
};

template <class Tier, class Code>
QNPU_INLINE Int32s<Tier> load_codes(const Code* codes) {
  if constexpr (sizeof(Code) == sizeof(std::int32_t)) {
    return load(Tier{}, codes);
  } else {
    return load_as_int32(Tier{}, codes);
  }
}

/// Stores `batch_at(i)` at each `i` that starts a batch, below a positive `count`.
template <class Tier, class BatchAt>
QNPU_INLINE void fill_batches(std::int32_t* target, std::int64_t count, BatchAt batch_at) {
  std::int64_t i = 0;
  do {
    batch_at(i).store_unaligned(target + i);
    i += lanes_of<std::int32_t, Tier>;
  } while (i < count);
}

/// Accumulators to steps, by one `PackedMultiplier` or by the slots of a `MultiplierTable`.
template <class Tier, class Source>
QNPU_NOINLINE void rescale_pass(const PackedStage& packed, const Source& given,
                                const std::int32_t* accumulators, std::int32_t* steps,
                                std::int64_t count) {
  const Source source = given;
  with_form<StageForm::one_bias, StageForm::mirrored>(
      packed.form(), [&](auto form) QNPU_INLINE_LAMBDA {
        const VectorStage<Tier, form.value> stage(packed);
        fill_batches<Tier>(steps, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
          if constexpr (std::is_same_v<Source, MultiplierTable>) {
            return stage.steps(load(Tier{}, accumulators + i), Multipliers<Tier>(source, i));
          } else {
            return stage.steps(load(Tier{}, accumulators + i), Multipliers<Tier>(source));
          }
        });
      });
}

/// Steps to codes. `Out` is uint8 for both 8-bit types.
template <class Tier, class Out>
QNPU_NOINLINE void finish_pass(std::int32_t zero_point, Bounds bounds, const std::int32_t* steps,
                               Out* output, std::int64_t count) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const Finisher<Tier> finisher(zero_point, bounds);
  for (std::int64_t i = 0; i < count; i += lanes_of<Out, Tier>) {
    const auto batch = [&](std::int64_t index)
                           QNPU_INLINE_LAMBDA { return load(Tier{}, steps + i + index * lanes); };
    if constexpr (sizeof(Out) == 1) {
      finisher.bytes(batch(0), batch(1), batch(2), batch(3)).store_unaligned(output + i);
    } else if constexpr (sizeof(Out) == 2) {
      finisher.int16s(batch(0), batch(1)).store_unaligned(output + i);
    } else {
      finisher.codes(batch(0)).store_unaligned(output + i);
    }
  }
}

}  // namespace qnpu::simd
