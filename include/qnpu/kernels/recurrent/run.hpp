// The vector forms of the steps in job.hpp.
#pragma once

#include "qnpu/kernels/recurrent/job.hpp"
#include "qnpu/simd/output_stage.hpp"
#include "qnpu/spec/gate_curves.hpp"

namespace qnpu::simd {
namespace recurrent {

template <class Tier, class ValueAt>
QNPU_INLINE void add_rescaled(const RowRescale& rescale, ValueAt value_at,
                              const std::int16_t* addends, std::int16_t* results,
                              std::int64_t count) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const VectorStage<Tier> stage(rescale.stage);
  const Multipliers<Tier> multiplier(rescale.multiplier);
  const Int16s<Tier> low(static_cast<std::int16_t>(rescale.total.low));
  const Int16s<Tier> high(static_cast<std::int16_t>(rescale.total.high));
  const bool wraps = rescale.wraps;
  const auto total_at = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    Int32s<Tier> codes = stage(value_at(i), multiplier);
    codes = wraps ? shift_left_all(Tier{}, codes, 16) >> 16 : codes;
    return addends != nullptr ? codes + load_as_int32(Tier{}, addends + i) : codes;
  };
  for (std::int64_t i = 0; i < count; i += 2 * lanes) {
    clamped(narrow_to_int16(Tier{}, total_at(i), total_at(i + lanes)), low, high)
        .store_unaligned(results + i);
  }
}

/// As in spec/gate_curves.hpp. Both divisions of the series meet no negative value.
template <class Tier>
struct Curves {
  using Lanes = Int16s<Tier>;

  static QNPU_INLINE Lanes all(std::int32_t value) {
    return Lanes(static_cast<std::int16_t>(value));
  }
  static QNPU_INLINE Lanes half_of(std::int32_t constant) {
    return Lanes(detail::upper_half(constant));
  }
  static QNPU_INLINE Lanes product(Lanes left, Lanes right) {
    return multiply_q15(Tier{}, left, right);
  }
  static QNPU_INLINE Lanes doubled(Lanes value) { return add_saturated(Tier{}, value, value); }
  static QNPU_INLINE Lanes is_greater(Lanes left, Lanes right) {
    return all_bits_where_greater(Tier{}, left, right);
  }
  static QNPU_INLINE Lanes either(Lanes mask, Lanes chosen, Lanes otherwise) {
    return otherwise ^ (mask & (chosen ^ otherwise));
  }

  /// exp(-|value|), and anything for 0.
  static QNPU_INLINE Lanes decay(Lanes value, int integer_bits) {
    const Lanes negative = either(is_greater(value, all(0)), all(0) - value, value);
    const std::int32_t quarter = 1 << (13 - integer_bits);
    const Lanes last = (negative & all(quarter - 1)) - all(quarter);
    const Lanes offset = last * all(1 << integer_bits) + all(1 << 12);
    const Lanes square = product(offset, offset);
    const Lanes higher = ((product(square, square) + all(2)) >> 2) + product(square, offset);
    const Lanes series =
        offset + ((product(higher, half_of(detail::one_third)) + square + all(1)) >> 1);
    const Lanes centre = half_of(detail::exp_of_centre);
    Lanes result = add_saturated(Tier{}, centre, product(centre, series));
    const Lanes rest = last - negative;
    // From the sixth factor on, for exp(-16), the product is 0.
    for_each_register<6>([&](int bit) QNPU_INLINE_LAMBDA {
      if (bit < integer_bits + 2) {
        result = either(is_greater(rest & all(quarter << bit), all(0)),
                        product(result, half_of(detail::exp_of_octaves[bit])), result);
      }
    });
    return integer_bits > 4 ? result & is_greater(all(64 * quarter), rest) : result;
  }

  static QNPU_INLINE Lanes two_over_one_plus(Lanes value) {
    const Lanes half = (value >> 1) + all(1 << 14);
    Lanes result = half_of(detail::newton_intercept) + product(half, half_of(detail::newton_slope));
    for_each_register<3>([&](int /*step*/) QNPU_INLINE_LAMBDA {
      result += doubled(doubled(product(result, all(1 << 13) - product(half, result))));
    });
    return result;
  }

  /// The first, second or third result by the value's sign.
  static QNPU_INLINE Lanes by_sign(Lanes value, Lanes negative, Lanes zero, Lanes positive) {
    return either(is_greater(value, all(0)), positive, either(value >> 15, negative, zero));
  }
};

}  // namespace recurrent

template <class Tier>
void add_rescaled_sums(const RowRescale& rescale, const std::int32_t* sums,
                       const std::int16_t* addends, std::int16_t* results, std::int64_t count) {
  const auto sum_at = [&](std::int64_t i) QNPU_INLINE_LAMBDA { return load(Tier{}, sums + i); };
  recurrent::add_rescaled<Tier>(rescale, sum_at, addends, results, count);
}

template <class Tier>
void add_rescaled_products(const RowRescale& rescale, const std::int16_t* left,
                           const std::int16_t* right, const std::int16_t* addends,
                           std::int16_t* results, std::int64_t count) {
  const auto product_at = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return load_as_int32(Tier{}, left + i) * load_as_int32(Tier{}, right + i);
  };
  recurrent::add_rescaled<Tier>(rescale, product_at, addends, results, count);
}

template <class Tier>
void gate_sigmoid(std::int16_t* values, std::int64_t count) {
  using Curves = recurrent::Curves<Tier>;
  for (std::int64_t i = 0; i < count; i += lanes_of<std::int16_t, Tier>) {
    const Int16s<Tier> value = load(Tier{}, values + i);
    const Int16s<Tier> upper = Curves::doubled(Curves::two_over_one_plus(Curves::decay(value, 3)));
    Curves::by_sign(value, Curves::all(reference::q15_one) - upper, Curves::all(1 << 14), upper)
        .store_unaligned(values + i);
  }
}

template <class Tier>
void gate_tanh(const std::int16_t* values, int integer_bits, std::int16_t* results,
               std::int64_t count) {
  using Curves = recurrent::Curves<Tier>;
  const Int16s<Tier> zero = Curves::all(0);
  for (std::int64_t i = 0; i < count; i += lanes_of<std::int16_t, Tier>) {
    const Int16s<Tier> value = load(Tier{}, values + i);
    const Int16s<Tier> ratio = Curves::two_over_one_plus(Curves::decay(value, integer_bits + 1));
    const Int16s<Tier> upper = Curves::doubled(Curves::doubled(ratio - Curves::all(1 << 13)));
    Curves::by_sign(value, zero - upper, zero, upper).store_unaligned(results + i);
  }
}

template <class Tier>
void add_run_products(const std::int16_t* left, const std::int16_t* right, std::int64_t length,
                      std::int32_t* sums, std::int64_t count) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int16_t, Tier>;
  for (std::int64_t run = 0; run < count; ++run, left += length, right += length) {
    DotSums<Tier> total = dot_sums(tag, Int32s<Tier>(0));
    std::int64_t i = 0;
    for (; i + lanes <= length; i += lanes) {
      total =
          total + dot_sums(tag, dot_int16_pairs(tag, load(tag, left + i), load(tag, right + i)));
    }
    if (i < length) {
      total = total + dot_sums(tag, dot_int16_pairs(tag, load_partial(tag, left + i, length - i),
                                                    load_partial(tag, right + i, length - i)));
    }
    sums[run] = static_cast<std::int32_t>(static_cast<std::uint32_t>(sums[run]) +
                                          sum_of_lanes(tag, batch_of(total)));
  }
}

}  // namespace qnpu::simd
