// The vector kernels of the proven formulas of add, sub and mul, on whole packets.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/binary/job.hpp"
#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/simd/packets.hpp"

namespace qnpu::simd {

template <class Tier>
QNPU_INLINE Bytes<Tier> in_each_pair(BytePair pair) {
  const auto both = static_cast<std::uint16_t>(pair.of[0] | pair.of[1] << 8);
  return reinterpret<std::uint8_t>(Uint16s<Tier>(both));
}

/// Writes the codes of `whole_parts(pairs)`. `Plain` has no flips, and all of int8 as its bounds.
template <class Tier, bool Plain, class WholeParts>
QNPU_INLINE void map_pairs(BytePair flips, Bounds bounds, WholeParts whole_parts,
                           const std::uint8_t* left, const std::uint8_t* right,
                           std::uint8_t* output, std::int64_t count) {
  constexpr Tier tag;
  const ByteClamp<Tier, Plain> clamp(bounds);
  const Bytes<Tier> left_flip(Plain ? 0 : flips.of[0]);
  const Bytes<Tier> right_flip(Plain ? 0 : flips.of[1]);
  const auto codes = [&](std::int64_t at) QNPU_INLINE_LAMBDA {
    const auto lefts = reinterpret<std::int8_t>(load_once(tag, left + at) ^ left_flip);
    const auto rights = reinterpret<std::int8_t>(load_once(tag, right + at) ^ right_flip);
    return clamp(whole_parts(zip_half<0>(tag, lefts, rights)),
                 whole_parts(zip_half<1>(tag, lefts, rights)));
  };
  write_packets<Tier>(count, codes, output, left, right);
}

template <class Tier, bool Plain>
QNPU_NOINLINE void add_affine(const PackedBinary& packed, const std::uint8_t* left,
                              const std::uint8_t* right, std::uint8_t* output, std::int64_t count) {
  using Shorts = Int16s<Tier>;
  constexpr Tier tag;
  const AffineSum affine = packed.affine_sum;
  const Bytes<Tier> coarse = in_each_pair<Tier>(affine.coarse);
  const Bytes<Tier> fine = in_each_pair<Tier>(affine.fine);
  const auto whole_parts = [&](Int8s<Tier> pairs) QNPU_INLINE_LAMBDA {
    const Shorts fines = dot_byte_pairs(tag, pairs, fine) + Shorts(affine.fine_bias);
    const Shorts rest = shift_right_all(tag, multiply_high_int16(tag, fines, Shorts(affine.factor)),
                                        affine.fine_shift);
    const Shorts sums = dot_byte_pairs(tag, pairs, coarse) + Shorts(affine.bias);
    return shift_right_all(tag, sums + rest, affine.shift);
  };
  map_pairs<Tier, Plain>(affine.flips, packed.stage.stage().bounds, whole_parts, left, right,
                         output, count);
}

template <class Tier, bool Plain, SumTies::Cause Cause>
QNPU_NOINLINE void settle_ties(const PackedBinary& packed, const std::uint8_t* left,
                               const std::uint8_t* right, std::uint8_t* output,
                               std::int64_t count) {
  using Shorts = Int16s<Tier>;
  constexpr Tier tag;
  const SumTies ties = packed.sum_ties;
  const Bytes<Tier> weights = in_each_pair<Tier>(ties.weights);
  const Bytes<Tier> operand_weights = in_each_pair<Tier>(ties.operand_error.weights);
  const auto operand_errors = [&](Int8s<Tier> pairs) QNPU_INLINE_LAMBDA {
    const SumTies::OperandError& own = ties.operand_error;
    const Shorts steps = dot_byte_pairs(tag, pairs, operand_weights) + Shorts(own.bias);
    const Shorts rounded =
        multiply_q15(tag, multiply_q15(tag, steps, Shorts(own.fraction)), Shorts(own.halving));
    return rounded * Shorts(own.rounded_weight) + steps * Shorts(own.steps_weight);
  };
  const auto whole_parts = [&](Int8s<Tier> pairs) QNPU_INLINE_LAMBDA {
    const Shorts sums = add_saturated(tag, dot_byte_pairs(tag, pairs, weights), Shorts(ties.bias));
    Shorts go_up = all_bits_where_greater(tag, sums, Shorts(ties.zero_sum));
    if constexpr (Cause != SumTies::Cause::sign) {
      Shorts errors = multiply_high_int16(tag, sums, Shorts(ties.error_slope)) +
                      (go_up & Shorts(ties.positive_offset));
      if constexpr (Cause == SumTies::Cause::operand) {
        errors += operand_errors(pairs);
      }
      go_up = all_bits_where_greater(tag, errors, Shorts(ties.threshold));
    }
    const Shorts rounded_sums = add_saturated(tag, sums, go_up & Shorts(ties.round_up));
    return shift_right_all(tag, multiply_high_int16(tag, rounded_sums, Shorts(ties.reciprocal)),
                           ties.shift);
  };
  map_pairs<Tier, Plain>(ties.flips, packed.stage.stage().bounds, whole_parts, left, right, output,
                         count);
}

/// The magnitudes are read as unsigned. The steps are under 2^15.
template <class Tier>
QNPU_INLINE Int16s<Tier> affine_steps(Tier tag, const AffineMagnitude& affine,
                                      Int16s<Tier> magnitudes) {
  using Unsigned = Uint16s<Tier>;
  const Unsigned led = reinterpret<std::uint16_t>(magnitudes) + Unsigned(affine.lead);
  const Unsigned scaled =
      multiply_high_uint16(tag, led, Unsigned(affine.factor)) + Unsigned(affine.bias);
  const Unsigned divided = multiply_high_uint16(tag, scaled, Unsigned(affine.reciprocal));
  return reinterpret<std::int16_t>(shift_right_all(tag, divided, affine.shift));
}

/// For accumulators that fit int16.
template <class Tier>
QNPU_INLINE Int16s<Tier> signed_affine_steps(Tier tag, const AffineMagnitude& affine,
                                             Int16s<Tier> accumulators) {
  return with_sign_of(tag, affine_steps(tag, affine, xsimd::abs(accumulators)), accumulators);
}

/// Where every product fits int16. `Plain` is from int8 to all of int8.
template <class Tier, class In, bool Plain>
QNPU_NOINLINE void multiply_short_affine(const PackedBinary& packed, const std::uint8_t* left,
                                         const std::uint8_t* right, std::uint8_t* output,
                                         std::int64_t count) {
  constexpr Tier tag;
  constexpr std::uint8_t flip = std::is_signed_v<In> ? 0 : 128;
  const AffineMagnitude affine = packed.affine_product;
  const OutputStage& stage = packed.stage.stage();
  const ByteClamp<Tier, Plain> clamp(stage.bounds);
  const Int16s<Tier> base(static_cast<std::int16_t>(stage.zero_point - origin_of(stage.bounds)));
  const Int8s<Tier> left_zero(static_cast<std::int8_t>(packed.left.zero_point - flip));
  const Int8s<Tier> right_zero(static_cast<std::int8_t>(packed.right.zero_point - flip));
  struct Centred {
    Int8s<Tier> halves[2];
  };
  // A difference's lower byte wraps, and its upper byte is its sign.
  const auto centred = [&](const std::uint8_t* bytes, Int8s<Tier> zero_point) QNPU_INLINE_LAMBDA {
    const auto codes = reinterpret<std::int8_t>(load_once(tag, bytes) ^ Bytes<Tier>(flip));
    Centred steps{{codes - zero_point, all_bits_where_greater(tag, zero_point, codes)}};
    zip(tag, steps.halves[0], steps.halves[1]);
    return steps;
  };
  const auto whole_parts = [&](Int8s<Tier> lefts, Int8s<Tier> rights) QNPU_INLINE_LAMBDA {
    const auto products = reinterpret<std::int16_t>(lefts) * reinterpret<std::int16_t>(rights);
    return signed_affine_steps(tag, affine, products) + base;
  };
  const auto codes = [&](std::int64_t at) QNPU_INLINE_LAMBDA {
    const Centred lefts = centred(left + at, left_zero);
    const Centred rights = centred(right + at, right_zero);
    return clamp(whole_parts(lefts.halves[0], rights.halves[0]),
                 whole_parts(lefts.halves[1], rights.halves[1]));
  };
  write_packets<Tier>(count, codes, output, left, right);
}

/// How far codes lie from a zero point, and on which side.
template <class Tier>
struct Distances {
  Bytes<Tier> sizes;
  /// Either, at the zero point itself.
  typename Int8s<Tier>::batch_bool_type are_below;

  template <class Code>
  static QNPU_INLINE Distances of(Bytes<Tier> bytes, Batch<Code, Tier> zero_point) {
    const Batch<Code, Tier> codes = reinterpret<Code>(bytes);
    const Batch<Code, Tier> upper = larger(codes, zero_point);
    return {reinterpret<std::uint8_t>(upper - smaller(codes, zero_point)),
            reinterpret<std::int8_t>(upper) == reinterpret<std::int8_t>(zero_point)};
  }
};

/// A product's magnitude always fits uint16.
template <class Tier, class In>
QNPU_NOINLINE void multiply_affine(const PackedBinary& packed, const std::uint8_t* left,
                                   const std::uint8_t* right, std::uint8_t* output,
                                   std::int64_t count) {
  constexpr Tier tag;
  const AffineMagnitude affine = packed.affine_product;
  const OutputStage& stage = packed.stage.stage();
  const Batch<In, Tier> left_zero(static_cast<In>(packed.left.zero_point));
  const Batch<In, Tier> right_zero(static_cast<In>(packed.right.zero_point));
  const Int8s<Tier> zero_point(static_cast<std::int8_t>(stage.zero_point));
  const Bytes<Tier> room_below(static_cast<std::uint8_t>(stage.zero_point - stage.bounds.low));
  const Bytes<Tier> room_above(static_cast<std::uint8_t>(stage.bounds.high - stage.zero_point));
  const auto steps_of = [&](Int8s<Tier> lefts, Int8s<Tier> rights) QNPU_INLINE_LAMBDA {
    using Lane = std::uint16_t;
    return affine_steps(
        tag, affine,
        reinterpret<std::int16_t>(reinterpret<Lane>(lefts) * reinterpret<Lane>(rights)));
  };
  const auto codes = [&](std::int64_t at) QNPU_INLINE_LAMBDA {
    const auto first = Distances<Tier>::of(load_once(tag, left + at), left_zero);
    const auto second = Distances<Tier>::of(load_once(tag, right + at), right_zero);
    Int8s<Tier> lefts[] = {reinterpret<std::int8_t>(first.sizes), Int8s<Tier>(0)};
    Int8s<Tier> rights[] = {reinterpret<std::int8_t>(second.sizes), Int8s<Tier>(0)};
    zip(tag, lefts[0], lefts[1]);
    zip(tag, rights[0], rights[1]);
    const Bytes<Tier> steps =
        pack_uint8(tag, steps_of(lefts[0], rights[0]), steps_of(lefts[1], rights[1]));
    return reinterpret<std::uint8_t>(
        select_integers(tag, first.are_below != second.are_below,
                        zero_point - reinterpret<std::int8_t>(smaller(steps, room_below)),
                        zero_point + reinterpret<std::int8_t>(smaller(steps, room_above))));
  };
  write_packets<Tier>(count, codes, output, left, right);
}

template <class Tier, bool Plain>
QNPU_INLINE auto sum_kernel_for(const PackedBinary& packed) {
  using Cause = SumTies::Cause;
  if (packed.method == PackedBinary::Method::affine_sum) {
    return add_affine<Tier, Plain>;
  }
  if (packed.sum_ties.cause == Cause::operand) {
    return settle_ties<Tier, Plain, Cause::operand>;
  }
  return packed.sum_ties.cause == Cause::result ? settle_ties<Tier, Plain, Cause::result>
                                                : settle_ties<Tier, Plain, Cause::sign>;
}

/// The kernel of a `method` that is a proven formula.
template <class Tier, class In>
QNPU_INLINE auto formula_kernel_for(const PackedBinary& packed) {
  using Method = PackedBinary::Method;
  if (packed.method == Method::affine_product) {
    return multiply_affine<Tier, In>;
  }
  const bool is_unclamped = is_all_of_int8(packed.stage.stage().bounds);
  if (packed.method == Method::short_affine_product) {
    return is_unclamped ? multiply_short_affine<Tier, In, std::is_signed_v<In>>
                        : multiply_short_affine<Tier, In, false>;
  }
  const BytePair flips =
      packed.method == Method::affine_sum ? packed.affine_sum.flips : packed.sum_ties.flips;
  const bool is_plain = flips.of[0] == 0 && flips.of[1] == 0 && is_unclamped;
  return is_plain ? sum_kernel_for<Tier, true>(packed) : sum_kernel_for<Tier, false>(packed);
}

}  // namespace qnpu::simd
