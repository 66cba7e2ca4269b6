// The vector kernel of the softmaxes that sum float32 powers. The order of that sum decides its
// last bits, so it stays a scalar loop; short rows share a block, and their sums overlap in time.
#pragma once

#include <cstdint>

#include "qnpu/kernels/softmax/run.hpp"

namespace qnpu::simd {

/// Replaces the bits of `count` powers by their steps, in whole batches.
template <class Tier>
QNPU_INLINE void share_floats(const FloatSoftmax& job, float sum, std::int32_t* values,
                              std::int64_t count) {
  constexpr Tier tag;
  const auto power = [&](std::int64_t i)
                         QNPU_INLINE_LAMBDA { return reinterpret<float>(load(tag, values + i)); };
  if (job.divides_in_double) {
    const auto all = [](float value)
                         QNPU_INLINE_LAMBDA { return Doubles<Tier>(Floats<Tier>(value)); };
    const Doubles<Tier> unit = all(job.steps_per_unit);
    const Doubles<Tier> total = all(sum);
    // A sum with this has no fraction bits, so it rounds with ties to even.
    const Doubles<Tier> whole = all(0x1p52F);
    return fill_batches<Tier>(values, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      const Doubles<Tier> steps = Doubles<Tier>(power(i)) * unit / total + whole - whole;
      return round_to_int(tag, smaller(steps.to_floats(), Floats<Tier>(0x1p30F)));
    });
  }
  if (job.output_scale == 0) {
    const Floats<Tier> unit(job.steps_per_unit);
    return fill_batches<Tier>(values, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      const Floats<Tier> steps = divide(tag, times(tag, power(i), unit), Floats<Tier>(sum));
      return round_to_int(tag, smaller(steps, Floats<Tier>(0x1p30F)));
    });
  }
  const Floats<Tier> inverse = divide(
      tag, Floats<Tier>(1.0F), times(tag, Floats<Tier>(sum), Floats<Tier>(job.output_scale)));
  // With the number just below a half, the sum reaches 1 from a half on, and not before.
  const Floats<Tier> half(job.bounds.low == 0 ? 0.5F : 0x1.fffffep-2F);
  fill_batches<Tier>(values, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return xsimd::to_int(plus(tag, times(tag, power(i), inverse), half));
  });
}

template <class Tier, class In, class Out>
void softmax_in_floats(const FloatSoftmax& job, const In* input, Out* output, Interval rows) {
  const std::int64_t depth = job.depth;
  SoftmaxBlock block = {};
  std::int64_t filled = 0;
  output += rows.begin * depth;
  const auto write = [&] {
    const auto kernel = [&](std::int64_t, std::int64_t size, Out* to, const std::int32_t* from) {
      narrow_pass<Tier>(job.zero_point, job.bounds, from, to, size);
    };
    for_whole_packets<Tier>(filled, 0, kernel, output,
                            static_cast<const std::int32_t*>(block.values));
    output += filled;
    filled = 0;
  };
  for (const In* codes = input + rows.begin * depth; codes != input + rows.end * depth;
       codes += depth) {
    const float* powers = job.powers;
    const std::int64_t largest = largest_code<Tier>(codes, depth);
    // Puts some powers after those in the block, and adds them to `sum`.
    const auto look_up = [&](std::int64_t first, std::int64_t count, float sum) QNPU_INLINE_LAMBDA {
      std::int32_t* values = block.values + filled;
      for (std::int64_t i = 0; i < count; ++i) {
        const float power = powers[largest - codes[first + i]];
        values[i] = detail::bit_cast<std::int32_t>(power);
        sum = detail::plus(sum, power);
      }
      Int32s<Tier>(0).store_unaligned(values + count);
      return sum;
    };
    float sum = 0;
    for (std::int64_t first = 0; first < depth; first += SoftmaxBlock::size) {
      sum = look_up(first, detail::smaller(depth - first, SoftmaxBlock::size), sum);
    }
    for (std::int64_t first = 0; first < depth; first += SoftmaxBlock::size) {
      const std::int64_t count = detail::smaller(depth - first, SoftmaxBlock::size);
      if (count < depth) {
        look_up(first, count, 0);
      }
      share_floats<Tier>(job, sum, block.values + filled, count);
      filled += count;
      if (filled + depth > SoftmaxBlock::size) {
        write();
      }
    }
  }
  if (filled > 0) {
    write();
  }
}

}  // namespace qnpu::simd
