// What the elementwise kernels share. They work on packets: as many elements as a batch has bytes.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/simd/batch.hpp"
#include "qnpu/simd/estimate.hpp"
#include "qnpu/simd/output_stage.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

template <class Tier>
inline constexpr std::int64_t packet_of = lanes_of<std::uint8_t, Tier>;

constexpr bool outgrows_cache(std::int64_t bytes) {
  return bytes >= tuning::elementwise::streamed_bytes;
}

/// Less than a packet of elements, and zeros after them.
template <class Tier, class T>
struct PaddedPacket {
  T elements[Bytes<Tier>::size] = {};

  QNPU_INLINE PaddedPacket(const T* source, std::int64_t count) {
    std::memcpy(elements, source, static_cast<std::size_t>(count) * sizeof(T));
  }
};

/// Runs `kernel(position, size, output, inputs...)`, which takes whole packets only, over `count`
/// elements. `spare` more after them may be read and overwritten, unless the run is in place.
/// A kernel that is slower than memory spares itself the code for large runs.
template <class Tier, bool WaitsForMemory = true, class Kernel, class Out, class... In>
QNPU_INLINE void for_whole_packets(std::int64_t count, std::int64_t spare, Kernel kernel,
                                   Out* output, const In*... inputs) {
  constexpr std::int64_t packet = packet_of<Tier>;
  constexpr auto bytes_read = static_cast<std::int64_t>((sizeof(In) + ...));
  const auto run = [&](std::int64_t first, std::int64_t size) QNPU_INLINE_LAMBDA {
    kernel(first, size, output + first, (inputs + first)...);
  };
  std::int64_t done = 0;
  const bool in_place = ((static_cast<const void*>(inputs) == output) || ...);
  if constexpr (sizeof(Out) == 1 && bytes_read == sizeof...(In)) {
    // A store across two cache lines costs double, and cannot stream.
    const auto skew = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(output) % packet);
    if (skew != 0 && count >= tuning::elementwise::aligned_byte_packets * packet && !in_place) {
      run(0, packet);
      done = packet - skew;
    }
  } else if constexpr (WaitsForMemory && bytes_read >= std::int64_t{sizeof(Out)}) {
    if (outgrows_cache(2 * count * bytes_read)) {
      // One stream leaves most of the memory's bandwidth unused, so distant parts take turns.
      constexpr bool is_wide = bytes_read > 2 && packet < tuning::cache_line;
      constexpr std::int64_t streams =
          is_wide ? tuning::elementwise::wide_streams : tuning::elementwise::narrow_streams;
      constexpr std::int64_t turn =
          is_wide ? tuning::elementwise::wide_turn : tuning::elementwise::narrow_turn;
      const std::int64_t length = count / (streams * turn) * turn;
      for (std::int64_t i = 0; i < streams * length / turn; ++i) {
        run(i % streams * length + i / streams * turn, turn);
      }
      done = streams * length;
    }
  }
  const std::int64_t rest = (count - done) & (packet - 1);
  const bool overruns = rest != 0 && !in_place && spare >= packet - rest;
  const std::int64_t whole = count - rest + (overruns ? packet : 0);
  if (whole != done) {
    run(done, whole - done);
  }
  if (whole >= count) {
    return;
  }
  if (whole != 0 && !in_place) {
    run(count - packet, packet);
    return;
  }
  // With its size hidden, a copy is one call and not a tree of branches.
  const int size = hidden(static_cast<int>(rest));
  Out results[packet];
  kernel(whole, packet, results,
         static_cast<const In*>(PaddedPacket<Tier, In>(inputs + whole, size).elements)...);
  std::memcpy(output + whole, results, static_cast<std::size_t>(size) * sizeof(Out));
}

/// Stores `bytes_at(position)` for each whole packet, past the cache where the run outgrows it.
template <class Tier, class BytesAt, class... In>
QNPU_INLINE void write_packets(std::int64_t count, BytesAt bytes_at, std::uint8_t* output,
                               const In*... inputs) {
  constexpr std::int64_t packet = packet_of<Tier>;
  const bool streams = outgrows_cache((count + packet) * std::int64_t{sizeof...(In) + 1}) &&
                       reinterpret_cast<std::uintptr_t>(output) % packet == 0 &&
                       ((inputs != output) && ...);
  QNPU_UNROLL_BY(2)
  for (std::int64_t at = 0; at < count; at += packet) {
    const Bytes<Tier> bytes = bytes_at(at);
    if (QNPU_UNLIKELY(streams)) {
      (detail::prefetch(reinterpret_cast<std::uintptr_t>(
           inputs + detail::smaller(at + tuning::elementwise::prefetch_bytes, count))),
       ...);
      stream(Tier{}, output + at, bytes);
    } else {
      bytes.store_unaligned(output + at);
    }
  }
  if (streams) {
    finish_streams(Tier{});
  }
}

/// Alternates `estimate(position, size)`, which stops before the first packet near a tie and
/// returns how far it came, and `exact(position, size)`. While ties stay frequent, as they are
/// with scales that are powers of two, ever longer stretches go straight to `exact`.
template <class Tier, class Estimate, class Exact>
QNPU_INLINE void estimate_or_exact(std::int64_t count, Estimate estimate, Exact exact) {
  constexpr std::int64_t packet = packet_of<Tier>;
  std::int64_t stretch = packet / 2;
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t trusted = estimate(done, count - done);
    done += trusted;
    if (done == count) {
      return;
    }
    stretch = trusted >= tuning::elementwise::packets_between_ties * packet
                  ? packet
                  : detail::smaller(2 * stretch, tuning::elementwise::most_exact_packets * packet);
    const std::int64_t size = detail::smaller(stretch, count - done);
    exact(done, size);
    done += size;
  }
}

/// The estimates of one packet. One whose fraction is under `window` is too near a tie to tell.
template <class Tier>
struct Estimates {
  Int32s<Tier> batches[4];
  std::int32_t window;

  QNPU_INLINE bool are_in_doubt() const {
    return QNPU_UNLIKELY(any_lower_half_below(Tier{}, batches, Int32s<Tier>(window)));
  }
};

/// The same for `FloatEstimate`, whose window is small. One saturating pack cuts whole parts and
/// fractions alike to int8, which halves the work after it.
template <class Tier>
struct ByteEstimates {
  /// In each 16-bit lane, a whole part above a fraction. They are as a pack leaves them.
  Int16s<Tier> batches[2];

  /// From the four batches `estimate_at(i)`.
  template <class EstimateAt>
  static QNPU_INLINE ByteEstimates of(EstimateAt estimate_at) {
    const auto pair = [&](int first) QNPU_INLINE_LAMBDA {
      return reinterpret<std::int16_t>(
          pack_int8(Tier{}, reinterpret<std::int16_t>(estimate_at(first)),
                    reinterpret<std::int16_t>(estimate_at(first + 1))));
    };
    return {{pair(0), pair(2)}};
  }

  QNPU_INLINE bool are_in_doubt() const {
    return QNPU_UNLIKELY(
        any_lower_byte_below(Tier{}, batches[0], batches[1], float_estimate_window));
  }

  QNPU_INLINE Int8s<Tier> wholes() const { return upper_bytes(Tier{}, batches[0], batches[1]); }
};

/// The `repair` for `estimate_or_exact`.
struct StopThere {
  QNPU_INLINE bool operator()(std::int64_t /*position*/) const { return false; }
};

/// Calls `store(position, make(position))` for each packet in order, and returns how far it came.
/// A packet that is in doubt goes to `repair(position)` instead, which writes it
/// exactly or else returns false to stop there.
template <class Tier, class Make, class Repair, class Store>
QNPU_INLINE std::int64_t estimate_packets(std::int64_t count, Make make, Repair repair,
                                          Store store) {
  constexpr std::int64_t packet = packet_of<Tier>;
  std::int64_t done = 0;
  const auto settle = [&](const auto& made) QNPU_INLINE_LAMBDA {
    if (!made.are_in_doubt()) {
      store(done, made);
    } else if (!repair(done)) {
      return false;
    }
    done += packet;
    return true;
  };
  if constexpr (packet <= 16) {
    while (done < count && settle(make(done))) {
    }
  } else {
    // Each packet is made a turn before it is tested, so that the processor does not fill its
    // queues with work that waits on a long chain. The last is made twice, and not used.
    const auto ahead = [&]() QNPU_INLINE_LAMBDA {
      const auto made = make(detail::smaller(done + packet, count - packet));
      compute_here(made.batches);
      return made;
    };
    for (auto even = make(0);;) {
      const auto odd = ahead();
      if (!settle(even) || done == count) {
        break;
      }
      even = ahead();
      if (!settle(odd) || done == count) {
        break;
      }
    }
  }
  return done;
}

/// Packs whole parts, counted from `origin_of(bounds)`, into the bytes of codes.
template <class Tier, bool AllOfInt8>
class ByteClamp {
 public:
  QNPU_INLINE explicit ByteClamp(Bounds bounds)
      : most_(static_cast<std::int8_t>(bounds.high - origin_of(bounds))),
        origin_(static_cast<std::int8_t>(origin_of(bounds))) {}

  QNPU_INLINE Bytes<Tier> operator()(Int8s<Tier> packed) const {
    return reinterpret<std::uint8_t>(AllOfInt8 ? packed : smaller(packed, most_) + origin_);
  }

  QNPU_INLINE Bytes<Tier> operator()(Int16s<Tier> first, Int16s<Tier> second) const {
    return (*this)(pack_int8(Tier{}, first, second));
  }

  /// From the estimates of the even and the odd elements of one pack's operand, and then of the
  /// other's.
  QNPU_INLINE Bytes<Tier> from_even_and_odd(const Int32s<Tier> (&estimates)[4]) const {
    return (*this)(zip_upper_halves(Tier{}, estimates[0], estimates[1]),
                   zip_upper_halves(Tier{}, estimates[2], estimates[3]));
  }

 private:
  Int8s<Tier> most_;
  Int8s<Tier> origin_;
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

/// Accumulators to 8-bit codes in one pass, for a stage of the form `floats`. Its ties go to the
/// even code, so no estimate settles them, and where they are frequent this does all the work.
template <class Tier>
QNPU_NOINLINE void float_stage_pass(const PackedStage& packed, const PackedMultiplier& multiplier,
                                    const std::int32_t* accumulators, std::uint8_t* output,
                                    std::int64_t count) {
  const VectorStage<Tier, StageForm::floats> stage(packed);
  const Multipliers<Tier> multipliers(multiplier);
  for (std::int64_t i = 0; i < count; i += packet_of<Tier>) {
    const auto steps = [&](std::int64_t index) QNPU_INLINE_LAMBDA {
      return stage.steps(load(Tier{}, accumulators + i + index * lanes_of<std::int32_t, Tier>),
                         multipliers);
    };
    stage.bytes(steps(0), steps(1), steps(2), steps(3)).store_unaligned(output + i);
  }
}

/// Steps to codes. `Out` is uint8 for both 8-bit types.
template <class Tier, class Out>
QNPU_NOINLINE void narrow_pass(std::int32_t zero_point, Bounds bounds, const std::int32_t* steps,
                               Out* output, std::int64_t count) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const Narrower<Tier> narrower(zero_point, bounds);
  for (std::int64_t i = 0; i < count; i += lanes_of<Out, Tier>) {
    const auto batch = [&](std::int64_t index)
                           QNPU_INLINE_LAMBDA { return load(Tier{}, steps + i + index * lanes); };
    if constexpr (sizeof(Out) == 1) {
      narrower.bytes(batch(0), batch(1), batch(2), batch(3)).store_unaligned(output + i);
    } else if constexpr (sizeof(Out) == 2) {
      narrower.int16s(batch(0), batch(1)).store_unaligned(output + i);
    } else {
      narrower.codes(batch(0)).store_unaligned(output + i);
    }
  }
}

}  // namespace qnpu::simd
