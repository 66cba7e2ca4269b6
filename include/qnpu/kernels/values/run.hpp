// The vector kernels of the functions, the pairwise operators and the extremes.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/kernels/values/job.hpp"
#include "qnpu/simd/packets.hpp"

namespace qnpu::simd {

/// As `with_codes`, with int32 too.
template <class Visit>
QNPU_INLINE void with_integers(DType dtype, const void* integers, Visit visit) {
  if (dtype == DType::int32) {
    visit(static_cast<const std::int32_t*>(integers));
  } else {
    with_codes(dtype, integers, visit);
  }
}

/// Up to a block of elements, as `(code - zero_point) << lift`. It fills whole packets.
template <class Tier>
QNPU_NOINLINE void lift_pass(DType dtype, const void* input, std::int32_t zero_point, int lift,
                             std::int32_t* terms, std::int64_t count) {
  with_integers(dtype, input, [&](const auto* codes) QNPU_INLINE_LAMBDA {
    using Code = std::remove_cv_t<std::remove_pointer_t<decltype(codes)>>;
    const auto lifted = [&](const Code* from, std::int32_t* to,
                            std::int64_t size) QNPU_INLINE_LAMBDA {
      const Int32s<Tier> centre(zero_point);
      fill_batches<Tier>(to, size, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
        return shift_left_all(Tier{}, load_codes<Tier>(from + i) - centre, lift);
      });
    };
    const std::int64_t whole = count & -packet_of<Tier>;
    if (whole > 0) {
      lifted(codes, terms, whole);
    }
    if (whole < count) {
      lifted(PaddedPacket<Tier, Code>(codes + whole, count - whole).elements, terms + whole,
             packet_of<Tier>);
    }
  });
}

/// The two terms into the first. Sums and products wrap.
template <class Tier>
QNPU_NOINLINE void combine_pass(PairwiseKind kind, std::int32_t* left, const std::int32_t* right,
                                std::int64_t count) {
  using Lanes = Int32s<Tier>;
  using Wrapping = Batch<std::uint32_t, Tier>;
  const auto each = [&](auto combine) QNPU_INLINE_LAMBDA {
    fill_batches<Tier>(left, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return combine(load(Tier{}, left + i), load(Tier{}, right + i));
    });
  };
  const auto wrapping = [&](auto combine) QNPU_INLINE_LAMBDA {
    each([&](Lanes one, Lanes other) QNPU_INLINE_LAMBDA {
      return reinterpret<std::int32_t>(
          combine(reinterpret<std::uint32_t>(one), reinterpret<std::uint32_t>(other)));
    });
  };
  switch (kind) {
    case PairwiseKind::integer_add:
    case PairwiseKind::shifted_add:
      return wrapping([](Wrapping one, Wrapping other) { return one + other; });
    case PairwiseKind::integer_sub:
    case PairwiseKind::shifted_sub:
      return wrapping([](Wrapping one, Wrapping other) { return one - other; });
    case PairwiseKind::integer_mul:
      return wrapping([](Wrapping one, Wrapping other) { return one * other; });
    case PairwiseKind::squared_difference:
      return wrapping([](Wrapping one, Wrapping other) { return (one - other) * (one - other); });
    case PairwiseKind::maximum:
      return each([](Lanes one, Lanes other) { return larger(one, other); });
    case PairwiseKind::minimum:
      return each([](Lanes one, Lanes other) { return smaller(one, other); });
    default:
      // A comparison is its answers for the three orders.
      const Lanes equal(reference::test_pair(kind, 0, 0) ? 1 : 0);
      const Lanes below = Lanes(reference::test_pair(kind, 0, 1) ? 1 : 0) ^ equal;
      const Lanes above = Lanes(reference::test_pair(kind, 1, 0) ? 1 : 0) ^ equal;
      return each([&](Lanes one, Lanes other) QNPU_INLINE_LAMBDA {
        return equal ^ (all_bits_where_greater(Tier{}, other, one) & below) ^
               (all_bits_where_greater(Tier{}, one, other) & above);
      });
  }
}

template <class Tier>
QNPU_INLINE void rescale_block(const PackedRescale& rescale, const std::int32_t* from,
                               std::int32_t* to, std::int64_t count) {
  rescale_pass<Tier>(rescale.stage, rescale.multiplier, from, to, count);
}

/// From the steps of the input and of its slope, to those of the output in `terms`.
template <class Tier>
QNPU_INLINE void prelu_pass(const PairJob& job, std::int32_t* terms, std::int32_t* slopes,
                            std::int64_t count) {
  Int32Block positive;
  combine_pass<Tier>(PairwiseKind::integer_mul, slopes, terms, count);
  rescale_block<Tier>(job.second, slopes, slopes, count);
  rescale_block<Tier>(job.last, terms, positive.values, count);
  fill_batches<Tier>(terms, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return select_by_sign(Tier{}, load(Tier{}, terms + i), load(Tier{}, slopes + i),
                          load(Tier{}, positive.values + i));
  });
}

template <class Tier>
QNPU_INLINE void narrow_block(const PairJob& job, const std::int32_t* steps, void* output,
                              std::int64_t count) {
  if (size_of(job.output) == 1) {
    narrow_pass<Tier>(job.zero_point, job.bounds, steps, static_cast<std::uint8_t*>(output), count);
  } else if (size_of(job.output) == 2) {
    narrow_pass<Tier>(job.zero_point, job.bounds, steps, static_cast<std::int16_t*>(output), count);
  } else {
    narrow_pass<Tier>(job.zero_point, job.bounds, steps, static_cast<std::int32_t*>(output), count);
  }
}

template <class Tier>
void combine_pairs(const PairJob& job, const void* left, const void* right, void* output,
                   std::int64_t count) {
  const void* inputs[] = {left, right};
  for (std::int64_t done = 0; done < count; done += block_size) {
    const std::int64_t size = detail::smaller(count - done, block_size);
    const std::int64_t padded = detail::round_up(size, packet_of<Tier>);
    Int32Block terms[2];
    for (int i = 0; i < 2; ++i) {
      const PairJob::Side& side = job.sides[i];
      lift_pass<Tier>(job.input, static_cast<const char*>(inputs[i]) + done * size_of(job.input),
                      side.zero_point, side.lift, terms[i].values, size);
      if (side.rescales) {
        rescale_block<Tier>(side.rescale, terms[i].values, terms[i].values, padded);
      }
    }
    std::int32_t* steps = terms[0].values;
    if (job.kind == PairwiseKind::prelu) {
      prelu_pass<Tier>(job, steps, terms[1].values, padded);
    } else {
      combine_pass<Tier>(job.kind, steps, terms[1].values, padded);
      if (job.rescales) {
        rescale_block<Tier>(job.last, steps, steps, padded);
      }
    }
    char* target = static_cast<char*>(output) + done * size_of(job.output);
    narrow_block<Tier>(job, steps, size == padded ? static_cast<void*>(target) : terms[1].values,
                       padded);
    if (size != padded) {
      std::memcpy(target, terms[1].values, static_cast<std::size_t>(size * size_of(job.output)));
    }
  }
}

/// The terms are under 2^14, so their differences are exact in 16-bit lanes that wrap on the way.
template <class Tier, class Code>
QNPU_INLINE void square_rows_of(const PairJob& job, const std::int16_t* terms, const Code* codes,
                                const std::uint8_t* own_codes, std::uint8_t* output,
                                std::int64_t count, std::int64_t length) {
  constexpr Tier tag;
  constexpr std::int64_t packet = packet_of<Tier>;
  const VectorStage<Tier, StageForm::one_bias> stage(job.last.stage);
  const Multipliers<Tier> multipliers(job.last.multiplier);
  const std::int32_t unit = 1 << job.sides[0].lift;
  const Int16s<Tier> factor(static_cast<std::int16_t>(unit));
  for (std::int64_t row = 0; row < count; ++row, codes += length, output += length) {
    const Int16s<Tier> centre(
        static_cast<std::int16_t>(job.sides[0].zero_point * unit + terms[own_codes[row]]));
    const auto steps_at = [&](std::int64_t at) QNPU_INLINE_LAMBDA {
      Int16s<Tier> low = load_as_int16(tag, codes + at) * factor - centre;
      Int16s<Tier> high(0);
      zip(tag, low, high);
      return pack_int16(tag, stage.steps(dot_int16_pairs(tag, low, low), multipliers),
                        stage.steps(dot_int16_pairs(tag, high, high), multipliers));
    };
    // The last packet overlaps the one before it.
    for (std::int64_t done = 0; done < length; done += packet) {
      const std::int64_t at = detail::smaller(done, length - packet);
      order_packed(tag, stage.packed_bytes(steps_at(at), steps_at(at + packet / 2)))
          .store_unaligned(output + at);
    }
  }
}

template <class Tier>
void square_rows(const PairJob& job, const std::int16_t* terms, const void* rows,
                 const std::uint8_t* own_codes, std::uint8_t* output, std::int64_t count,
                 std::int64_t length) {
  if (job.input == DType::int8) {
    square_rows_of<Tier>(job, terms, static_cast<const std::int8_t*>(rows), own_codes, output,
                         count, length);
  } else {
    square_rows_of<Tier>(job, terms, static_cast<const std::uint8_t*>(rows), own_codes, output,
                         count, length);
  }
}

/// Stores `combine(batches...)` of each input's elements.
template <class Tier, class T, class Combine, class... In>
QNPU_INLINE void map_batches(std::int64_t count, Combine combine, T* output, const In*... inputs) {
  std::int64_t done = 0;
  for (; done + lanes_of<T, Tier> <= count; done += lanes_of<T, Tier>) {
    combine(load(Tier{}, inputs + done)...).store_unaligned(output + done);
  }
  if (const std::int64_t rest = count - done; rest > 0) {
    store_partial(Tier{}, output + done, combine(load_partial(Tier{}, inputs + done, rest)...),
                  rest);
  }
}

/// Of two batches, or of two codes.
template <bool IsMinimum>
struct Extreme {
  template <class T>
  QNPU_INLINE T operator()(T one, T other) const {
    if constexpr (std::is_integral_v<T>) {
      return IsMinimum ? detail::smaller(one, other) : detail::larger(one, other);
    } else {
      return IsMinimum ? smaller(one, other) : larger(one, other);
    }
  }
};

/// Calls `visit(codes, extreme)`.
template <class Visit>
QNPU_INLINE void with_extreme(DType dtype, bool is_minimum, const void* input, Visit visit) {
  with_codes(dtype, input, [&](const auto* codes) QNPU_INLINE_LAMBDA {
    if (is_minimum) {
      visit(codes, Extreme<true>{});
    } else {
      visit(codes, Extreme<false>{});
    }
  });
}

template <class Tier>
void extremes_of_pairs(DType dtype, bool is_minimum, const void* left, const void* right,
                       void* output, std::int64_t count) {
  with_extreme(dtype, is_minimum, left, [&](const auto* codes, auto extreme) {
    using Code = std::remove_cv_t<std::remove_pointer_t<decltype(codes)>>;
    map_batches<Tier>(count, extreme, static_cast<Code*>(output), codes,
                      static_cast<const Code*>(right));
  });
}

template <class Tier>
void extremes_of_rows(DType dtype, bool is_minimum, const void* input, std::int64_t rows,
                      std::int64_t length, void* output) {
  with_extreme(dtype, is_minimum, input, [&](const auto* codes, auto extreme) {
    using Code = std::remove_cv_t<std::remove_pointer_t<decltype(codes)>>;
    constexpr std::int64_t lanes = lanes_of<Code, Tier>;
    const auto of_list = [&](const Code* list, std::int64_t count) QNPU_INLINE_LAMBDA {
      Code best = list[0];
      for (std::int64_t i = 0; i < count; ++i) {
        best = extreme(best, list[i]);
      }
      return best;
    };
    for (std::int64_t row = 0; row < rows; ++row, codes += length) {
      if (length < lanes) {
        static_cast<Code*>(output)[row] = of_list(codes, length);
        continue;
      }
      // The last batch overlaps the one before it.
      auto best = load(Tier{}, codes + length - lanes);
      for (std::int64_t i = 0; i + lanes < length; i += lanes) {
        best = extreme(best, load(Tier{}, codes + i));
      }
      static_cast<Code*>(output)[row] = of_list(Spilled(best).lane, lanes);
    }
  });
}

template <class Tier>
void combine_floats(FloatOperation operation, RealRange range, const float* left,
                    const float* right, float* output, std::int64_t count) {
  using Lanes = Floats<Tier>;
  constexpr Tier tag;
  const auto each = [&](auto combine) QNPU_INLINE_LAMBDA {
    map_batches<Tier>(count, combine, output, left, right);
  };
  if (operation == FloatOperation::add) {
    each([=](Lanes one, Lanes other) { return plus(tag, one, other); });
  } else if (operation == FloatOperation::subtract) {
    each([=](Lanes one, Lanes other) { return opaque(tag, one - other); });
  } else if (operation == FloatOperation::multiply) {
    each([=](Lanes one, Lanes other) { return times(tag, one, other); });
  } else if (operation == FloatOperation::divide) {
    each([=](Lanes one, Lanes other) { return divide(tag, one, other); });
  } else {
    map_batches<Tier>(
        count, [=](Lanes one) { return square_root(tag, one); }, output, left);
  }
  // An open end holds nothing back, not even an infinity, and NaN passes both.
  if (const Lanes low(range.low); range.low > detail::lowest<float>) {
    map_batches<Tier>(
        count, [=](Lanes one) { return xsimd::select(one < low, low, one); }, output, output);
  }
  if (const Lanes high(range.high); range.high < detail::highest<float>) {
    map_batches<Tier>(
        count, [=](Lanes one) { return xsimd::select(one > high, high, one); }, output, output);
  }
}

template <class Tier>
void widen_codes(DType from, const void* input, DType to, void* output, std::int64_t count) {
  for (std::int64_t done = 0; done < count; done += block_size) {
    const std::int64_t size = detail::smaller(count - done, block_size);
    Int32Block wide;
    lift_pass<Tier>(from, static_cast<const char*>(input) + done * size_of(from), 0, 0, wide.values,
                    size);
    if (to == DType::float32) {
      map_batches<Tier>(
          size, [](Int32s<Tier> codes) { return xsimd::to_float(codes); },
          static_cast<float*>(output) + done, wide.values);
    } else {
      map_batches<Tier>(
          size, [](Int32s<Tier> codes) { return codes; }, static_cast<std::int32_t*>(output) + done,
          wide.values);
    }
  }
}

template <class Tier>
void follow_pieces(const std::int32_t* pieces, const std::int16_t* input, std::int16_t* output,
                   std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int32_t piece = pieces[256 + (input[i] >> 7)];
    output[i] = static_cast<std::int16_t>((piece & 0xffff) +
                                          (((piece >> 16) * (input[i] & 127) + 64) >> 7));
    // Keeps the compiler from making this a gather instruction, which QEMU 7.2 can get wrong.
    detail::keep_loop_scalar();
  }
}

template <class Tier>
void select_of_bytes(const std::uint8_t* condition, const std::uint8_t* first,
                     const std::uint8_t* second, std::uint8_t* output, std::int64_t count) {
  using Lanes = Bytes<Tier>;
  const auto choose = [](Lanes test, Lanes one, Lanes other) QNPU_INLINE_LAMBDA {
    return other ^ ((Lanes(0) - smaller(test, Lanes(1))) & (one ^ other));
  };
  map_batches<Tier>(count, choose, output, condition, first, second);
}

}  // namespace qnpu::simd
