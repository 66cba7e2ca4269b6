// The vector kernel of `SumTies`, in 16-bit lanes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/simd/binary.hpp"
#include "qnpu/simd/groups.hpp"

namespace qnpu::simd {

/// A `FixedLine` in each lane. Without `HasWholeBias`, both of its biases are from 0 to 65535.
template <class Tier, bool HasWholeBias>
class FixedLineLanes {
 public:
  QNPU_INLINE explicit FixedLineLanes(const FixedLine& line)
      : whole_(low_bits((line.slope + 32768) >> 16)),
        fraction_(low_bits(line.slope)),
        room_{low_bits(32767 - (line.bias & 65535)),
              low_bits(32767 - (line.negative_bias & 65535))},
        whole_bias_{low_bits(line.bias >> 16), low_bits(line.negative_bias >> 16)} {}

  QNPU_INLINE Int16s<Tier> operator()(Int16s<Tier> values) const {
    const Int16s<Tier> signs = values >> 15;
    const auto by_sign = [&](const Int16s<Tier>(&choices)[2]) QNPU_INLINE_LAMBDA {
      return choices[0] ^ (signs & (choices[0] ^ choices[1]));
    };
    const Int16s<Tier> fractions = values * fraction_ ^ low_bits(32768);
    const Int16s<Tier> wholes = values * whole_ + multiply_high_int16(Tier{}, values, fraction_) -
                                all_bits_where_greater(Tier{}, fractions, by_sign(room_));
    return HasWholeBias ? wholes + by_sign(whole_bias_) : wholes;
  }

 private:
  static QNPU_INLINE Int16s<Tier> low_bits(std::int64_t value) {
    return Int16s<Tier>(static_cast<std::int16_t>(value));
  }

  Int16s<Tier> whole_;
  Int16s<Tier> fraction_;
  /// The largest fraction, less 32768, that the bias does not carry into the whole part.
  Int16s<Tier> room_[2];
  Int16s<Tier> whole_bias_[2];
};

/// Has the signature of an estimate, but no group is in doubt.
template <class Tier, class In>
QNPU_NOINLINE std::int64_t settle_ties(const PackedBinary& packed, const In* left, const In* right,
                                       std::uint8_t* output, std::int64_t count) {
  constexpr Tier tag;
  const SumTies ties = packed.sum_ties;
  const OutputStage& stage = packed.stage.stage();
  const ByteClamp<Tier, false> clamp(stage.bounds);
  const auto lanes = [](std::int32_t value) QNPU_INLINE_LAMBDA {
    return Int16s<Tier>(static_cast<std::int16_t>(value));
  };
  const Int16s<Tier> base = lanes(stage.zero_point - origin_of(stage.bounds));
  // Each pair of codes has that of the halved operand first.
  const bool swaps = packed.left.is_halved;
  const auto paired = [&](const std::uint8_t(&bytes)[2]) QNPU_INLINE_LAMBDA {
    return lanes(swaps ? bytes[0] | bytes[1] << 8 : bytes[1] | bytes[0] << 8);
  };
  const auto weights = reinterpret<std::uint8_t>(paired(ties.weights));
  const Int16s<Tier> flips = paired(ties.flips);
  const FixedLineLanes<Tier, false> term(ties.term);
  const FixedLineLanes<Tier, true> threshold(ties.threshold);
  const Int16s<Tier> zero_point = lanes((swaps ? packed.right : packed.left).zero_point);
  const auto divided = [&](Int16s<Tier> sums) QNPU_INLINE_LAMBDA {
    return shift_right_all(tag, multiply_high_int16(tag, sums, lanes(ties.reciprocal)), ties.shift);
  };
  const bool has_term = ties.term.slope % detail::power_of_two(32) != 0;
  struct Choice {
    Int16s<Tier> lower;
    Int16s<Tier> upper;
    /// Negative for `lower`.
    Int16s<Tier> excess;
  };
  const auto choice = [&](Int8s<Tier> pairs) QNPU_INLINE_LAMBDA {
    const auto flipped = reinterpret<std::int8_t>(reinterpret<std::int16_t>(pairs) ^ flips);
    const Int16s<Tier> sums = dot_byte_pairs(tag, flipped, weights);
    const Int16s<Tier> steps = divided(sums + lanes(ties.bias));
    using Wide = std::conditional_t<std::is_signed_v<In>, std::int16_t, std::uint16_t>;
    const auto codes = reinterpret<std::int16_t>(reinterpret<Wide>(pairs) >> 8);
    return Choice{steps + base, divided(sums + lanes(ties.bias + 2)) + base,
                  (has_term ? term(codes - zero_point) : lanes(0)) - threshold(steps)};
  };
  const In* halved = swaps ? left : right;
  const In* rounded = swaps ? right : left;
  for (std::int64_t done = 0; done < count; done += group_of<Tier>) {
    const auto firsts = reinterpret<std::int8_t>(load(tag, halved + done));
    const auto seconds = reinterpret<std::int8_t>(load(tag, rounded + done));
    const Choice first = choice(zip_half<0>(tag, firsts, seconds));
    const Choice second = choice(zip_half<1>(tag, firsts, seconds));
    clamp(select_bytes(tag, pack_int8(tag, first.excess, second.excess) < Int8s<Tier>(0),
                       pack_int8(tag, first.lower, second.lower),
                       pack_int8(tag, first.upper, second.upper)))
        .store_unaligned(output + done);
  }
  return count;
}

}  // namespace qnpu::simd
