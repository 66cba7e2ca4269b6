// The vector kernels of add, sub and mul, on operands of equal length.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/binary/job.hpp"
#include "qnpu/kernels/binary/run_formulas.hpp"
#include "qnpu/kernels/common/run_quantize.hpp"

namespace qnpu::simd {

// The estimating halves of `estimate_or_exact`. Each makes the estimates of the even and the odd
// elements of half a packet, and of the other half.

/// With `Exact` the sums are the true ones, and no packet is in doubt.
template <class Tier, bool AllOfInt8, bool Exact, class In>
QNPU_NOINLINE std::int64_t estimate_sums(const PackedBinary& packed, const In* left,
                                         const In* right, std::uint8_t* output,
                                         std::int64_t count) {
  constexpr Tier tag;
  const SumEstimate estimate = packed.sum_estimate;
  const ByteClamp<Tier, AllOfInt8> clamp(packed.stage.stage().bounds);
  const auto pair = [](std::uint32_t first, std::uint32_t second) QNPU_INLINE_LAMBDA {
    return Batch<std::uint32_t, Tier>((first & 0xffff) | second << 16);
  };
  const auto gains = pair(estimate.gains[0], estimate.gains[1]);
  const auto even_gains = reinterpret<std::uint8_t>(gains);
  const auto odd_gains = reinterpret<std::uint8_t>(gains << 8);
  const auto factors =
      reinterpret<std::int16_t>(pair(static_cast<std::uint16_t>(estimate.factors[0]),
                                     static_cast<std::uint16_t>(estimate.factors[1])));
  const Int32s<Tier> bias(estimate.bias);
  const Int32s<Tier> offset(estimate.offset);
  const Int32s<Tier> negative_offset(estimate.negative_offset);
  const auto code_pairs = [](const In* codes) QNPU_INLINE_LAMBDA {
    const auto bytes = reinterpret<std::uint8_t>(load(Tier{}, codes));
    return reinterpret<std::int16_t>(std::is_signed_v<In> ? bytes : bytes ^ Bytes<Tier>(128));
  };
  const auto sums = [&](Int16s<Tier> quads, Bytes<Tier> chosen) QNPU_INLINE_LAMBDA {
    const Int16s<Tier> gained = dot_byte_pairs(tag, reinterpret<std::int8_t>(quads), chosen);
    const Int32s<Tier> sum = add_int16_dots(tag, bias, gained, factors);
    return shift_right_all(
        tag, Exact ? sum + select_by_sign(tag, sum, negative_offset, offset) : sum, estimate.shift);
  };
  const auto make = [&](std::int64_t first) QNPU_INLINE_LAMBDA {
    const Int16s<Tier> lefts = code_pairs(left + first);
    const Int16s<Tier> rights = code_pairs(right + first);
    const Int16s<Tier> lower = zip_half<0>(tag, lefts, rights);
    const Int16s<Tier> upper = zip_half<1>(tag, lefts, rights);
    return Estimates<Tier>{{sums(lower, even_gains), sums(lower, odd_gains),
                            sums(upper, even_gains), sums(upper, odd_gains)},
                           estimate.window};
  };
  const auto store = [&](std::int64_t first, const auto& estimates) QNPU_INLINE_LAMBDA {
    clamp.from_even_and_odd(estimates.batches).store_unaligned(output + first);
  };
  if constexpr (Exact) {
    for (std::int64_t done = 0; done < count; done += packet_of<Tier>) {
      store(done, make(done));
    }
    return count;
  } else {
    return estimate_packets<Tier>(count, make, StopThere{}, store);
  }
}

template <class Tier, bool AllOfInt8, class In>
QNPU_NOINLINE std::int64_t estimate_products(const PackedBinary& packed, const In* left,
                                             const In* right, std::uint8_t* output,
                                             std::int64_t count) {
  constexpr Tier tag;
  const ByteClamp<Tier, AllOfInt8> clamp(packed.stage.stage().bounds);
  const auto estimate = EstimateLanes<Tier>::of(packed.product_estimate);
  const Int16s<Tier> left_zero(static_cast<std::int16_t>(packed.left.zero_point));
  const Int16s<Tier> right_zero(static_cast<std::int16_t>(packed.right.zero_point));
  const auto even = reinterpret<std::int16_t>(Int32s<Tier>(0xffff));
  const auto odd = reinterpret<std::int16_t>(Int32s<Tier>(-65536));
  const auto products = [&](std::int64_t first, Int16s<Tier> chosen) QNPU_INLINE_LAMBDA {
    const Int16s<Tier> lefts = load_as_int16(tag, left + first) - left_zero;
    const Int16s<Tier> rights = load_as_int16(tag, right + first) - right_zero;
    return estimate(dot_int16_pairs(tag, lefts, rights & chosen));
  };
  const auto make = [&](std::int64_t first) QNPU_INLINE_LAMBDA {
    const std::int64_t middle = first + packet_of<Tier> / 2;
    return Estimates<Tier>{{products(first, even), products(first, odd), products(middle, even),
                            products(middle, odd)},
                           float_estimate_window};
  };
  const auto store = [&](std::int64_t first, const auto& estimates) QNPU_INLINE_LAMBDA {
    order_packed(tag, clamp.from_even_and_odd(estimates.batches)).store_unaligned(output + first);
  };
  return estimate_packets<Tier>(count, make, StopThere{}, store);
}

template <class Tier, class In>
QNPU_INLINE auto estimate_for(const PackedBinary& packed) {
  const bool plain = is_all_of_int8(packed.stage.stage().bounds);
  if (packed.form == BinaryForm::product) {
    return plain ? estimate_products<Tier, true, In> : estimate_products<Tier, false, In>;
  }
  if (packed.sum_estimate.window == 0) {
    return estimate_sums<Tier, false, true, In>;
  }
  return plain ? estimate_sums<Tier, true, false, In> : estimate_sums<Tier, false, false, In>;
}

/// An operand's constants in registers.
template <class Tier, class In>
struct OperandLanes {
  const In* codes;
  Int32s<Tier> zero_point;
  Int32s<Tier> weight;
  Floats<Tier> scale;

  QNPU_INLINE OperandLanes(const PackedOperand& operand, const In* first)
      : codes(first),
        zero_point(operand.zero_point),
        weight(operand.weight),
        scale(operand.scale) {}

  QNPU_INLINE Int32s<Tier> centred(std::int64_t index) const {
    return load_as_int32(Tier{}, codes + index) - zero_point;
  }
  QNPU_INLINE Floats<Tier> real(std::int64_t index, bool fuses) const {
    return fuses ? added_to(times(Tier{}, xsimd::to_float(-zero_point), scale), index)
                 : times(Tier{}, xsimd::to_float(centred(index)), scale);
  }
  QNPU_INLINE Floats<Tier> added_to(Floats<Tier> sum, std::int64_t index) const {
    const Floats<Tier> raw = xsimd::to_float(load_as_int32(Tier{}, codes + index));
    return fused_multiply_add(Tier{}, raw, scale, sum);
  }
};

/// The weighted sum of int16 codes without its `dropped_bits`.
template <class Tier, class In>
QNPU_INLINE Int32s<Tier> shortened_sum(const OperandLanes<Tier, In>& left,
                                       const OperandLanes<Tier, In>& right, std::int64_t index) {
  constexpr int bits = PackedBinary::dropped_bits;
  const Int32s<Tier> mask((1 << bits) - 1);
  const Int32s<Tier> lefts = left.centred(index);
  const Int32s<Tier> rights = right.centred(index);
  const Int32s<Tier> upper = lefts * (left.weight >> bits) + rights * (right.weight >> bits);
  const Int32s<Tier> lower = lefts * (left.weight & mask) + rights * (right.weight & mask);
  return (upper + (lower >> bits)) | (((lower & mask) + mask) >> bits);
}

/// The sum of `rescale(d x 2^lift) x weight`, where the rescale of one operand only halves.
template <class Tier, class In>
QNPU_INLINE void lifted_pass(const PackedOperand& constants, const OperandLanes<Tier, In> scaled,
                             const OperandLanes<Tier, In> halved, int lift, std::int32_t* sums,
                             std::int64_t count) {
  const Int32s<Tier> half = halved.weight * Int32s<Tier>(1 << (lift - 1));
  if (constants.is_halved) {
    const Int32s<Tier> other_half = scaled.weight * Int32s<Tier>(1 << (lift - 1));
    return fill_batches<Tier>(sums, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return scaled.centred(i) * other_half + halved.centred(i) * half;
    });
  }
  const Multipliers<Tier> multiplier(constants.multiplier);
  with_form<StageForm::one_bias, StageForm::mirrored>(
      constants.stage.form(), [&](auto form) QNPU_INLINE_LAMBDA {
        const VectorStage<Tier, form.value> stage(constants.stage);
        fill_batches<Tier>(sums, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
          const Int32s<Tier> term =
              stage.steps(shift_left_all(Tier{}, scaled.centred(i), lift), multiplier);
          return with_sign_of(Tier{}, term, scaled.weight) + halved.centred(i) * half;
        });
      });
}

/// The accumulators of a block, or for the forms without a stage its unclamped codes.
template <class Tier, class In>
QNPU_NOINLINE void combine_pass(const PackedBinary& packed, const In* left_codes,
                                const In* right_codes, std::int32_t* results, std::int64_t count) {
  constexpr Tier tag;
  const OperandLanes<Tier, In> left(packed.left, left_codes);
  const OperandLanes<Tier, In> right(packed.right, right_codes);
  if (packed.form == BinaryForm::lifted) {
    const bool swaps = packed.left.is_halved;
    lifted_pass(swaps ? packed.right : packed.left, swaps ? right : left, swaps ? left : right,
                packed.lift, results, count);
  } else if (packed.form == BinaryForm::product) {
    fill_batches<Tier>(results, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return left.centred(i) * right.centred(i);
    });
  } else if (packed.form == BinaryForm::weighted) {
    fill_batches<Tier>(results, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      if constexpr (sizeof(In) == 1) {
        return left.centred(i) * left.weight + right.centred(i) * right.weight;
      } else {
        return shortened_sum(left, right, i);
      }
    });
  } else if (packed.form == BinaryForm::fused_floats) {
    const OperandLanes<Tier, In> inner = packed.left_is_inner ? left : right;
    const OperandLanes<Tier, In> outer = packed.left_is_inner ? right : left;
    const Floats<Tier> offset(packed.offset);
    fill_batches<Tier>(results, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      const Floats<Tier> sum = outer.added_to(inner.added_to(offset, i), i);
      return round_to_int(tag, smaller(sum, Floats<Tier>(0x1p30F)));
    });
  } else {
    const Floats<Tier> scale(packed.output_scale);
    const Int32s<Tier> zero_point(packed.stage.stage().zero_point);
    const QuantizeRule rule = packed.quantize;
    const bool fuses = packed.fuses_reals;
    fill_batches<Tier>(results, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return quantize_batch(tag, plus(tag, left.real(i, fuses), right.real(i, fuses)), scale,
                            zero_point, rule);
    });
  }
}

template <class Tier, class In, class Out>
QNPU_NOINLINE void binary_exactly(const PackedBinary& packed, const In* left, const In* right,
                                  Out* output, std::int64_t count) {
  const std::int32_t zero_point = packed.has_stage() ? packed.stage.late_zero_point() : 0;
  for (std::int64_t done = 0; done < count; done += block_size) {
    const std::int64_t size = detail::smaller(count - done, block_size);
    Int32Block steps;
    combine_pass<Tier>(packed, left + done, right + done, steps.values, size);
    if constexpr (sizeof(Out) == 1) {
      if (packed.has_stage() && packed.stage.form() == StageForm::floats) {
        float_stage_pass<Tier>(packed.stage, packed.multiplier, steps.values, output + done, size);
        continue;
      }
    }
    if (packed.has_stage()) {
      rescale_pass<Tier>(packed.stage, packed.multiplier, steps.values, steps.values, size);
    }
    narrow_pass<Tier>(zero_point, packed.stage.stage().bounds, steps.values, output + done, size);
  }
}

template <class Tier, class In, class Out>
QNPU_NOINLINE void binary_packets(const PackedBinary& packed, const In* left, const In* right,
                                  Out* output, std::int64_t count) {
  if constexpr (sizeof(In) == 1 && sizeof(Out) == 1) {
    if (packed.method == PackedBinary::Method::estimate) {
      const auto estimate = estimate_for<Tier, In>(packed);
      return estimate_or_exact<Tier>(
          count,
          [&](std::int64_t first, std::int64_t size) {
            return estimate(packed, left + first, right + first, output + first, size);
          },
          [&](std::int64_t first, std::int64_t size) {
            binary_exactly<Tier>(packed, left + first, right + first, output + first, size);
          });
    }
    if (packed.method != PackedBinary::Method::exact) {
      return formula_kernel_for<Tier, In>(packed)(packed, as_stored(left), as_stored(right), output,
                                                  count);
    }
  }
  binary_exactly<Tier>(packed, left, right, output, count);
}

template <class Tier, class In, class Out>
void binary(const PackedBinary& packed, const In* left, const In* right, Out* output,
            std::int64_t count) {
  const auto kernel = [&](std::int64_t, std::int64_t size, Out* to, const In* lefts,
                          const In* rights) {
    binary_packets<Tier>(packed, lefts, rights, to, size);
  };
  for_whole_packets<Tier>(count, 0, kernel, output, left, right);
}

}  // namespace qnpu::simd
