// The vector kernels of arg_max and arg_min.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/arg_extreme/job.hpp"
#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// `mask` holds the job's flip above, and 65535 less the index below. No key is under the lowest
/// int32, so a search may start from that.
template <class Tier, class Code>
QNPU_INLINE Int32s<Tier> arg_keys(const Code* codes, Int32s<Tier> mask) {
  return (load_as_int32(Tier{}, codes) << 16) ^ mask;
}

constexpr std::int32_t arg_mask(const ArgJob& job, std::int64_t index) {
  return (job.flip & -65536) | static_cast<std::int32_t>(65535 - index);
}

template <class Tier, class Code>
void arg_columns_of(const ArgJob& job, const Code* input, std::int64_t stride, std::int64_t width,
                    std::int32_t* indices) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const auto search = [&](auto batches, std::int64_t column) QNPU_INLINE_LAMBDA {
    Int32s<Tier> best[batches()];
    for_each_register<batches()>(
        [&](int i) QNPU_INLINE_LAMBDA { best[i] = Int32s<Tier>(detail::lowest<std::int32_t>); });
    Int32s<Tier> mask(arg_mask(job, 0));
    for (std::int64_t index = 0; index < job.count; ++index, mask -= 1) {
      const Code* codes = input + index * stride + column;
      for_each_register<batches()>([&](int i) QNPU_INLINE_LAMBDA {
        best[i] = larger(best[i], arg_keys<Tier>(codes + i * lanes, mask));
      });
    }
    for_each_register<batches()>([&](int i) QNPU_INLINE_LAMBDA {
      (~best[i] & Int32s<Tier>(65535)).store_unaligned(indices + column + i * lanes);
    });
  };
  std::int64_t column = 0;
  for (; column + 4 * lanes <= width; column += 4 * lanes) {
    search(std::integral_constant<int, 4>{}, column);
  }
  // The last batch overlaps the one before it.
  for (; column < width && width >= lanes; column += lanes) {
    search(std::integral_constant<int, 1>{}, detail::smaller(column, width - lanes));
  }
  for (; column < width; ++column) {
    std::int32_t best = detail::lowest<std::int32_t>;
    for (std::int64_t index = 0; index < job.count; ++index) {
      best = detail::larger(best, (input[index * stride + column] * 65536) ^ arg_mask(job, index));
    }
    indices[column] = ~best & 65535;
  }
}

template <class Tier, class Code>
void arg_rows_of(const ArgJob& job, const Code* input, std::int64_t rows, std::int32_t* indices) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const auto masks = batch_from<std::int32_t, Tier>(
      [&](auto lane) { return arg_mask(job, static_cast<std::int64_t>(lane)); });
  const auto keys_at = [&](std::int64_t index) QNPU_INLINE_LAMBDA {
    return arg_keys<Tier>(input + index, masks - static_cast<std::int32_t>(index));
  };
  for (std::int64_t row = 0; row < rows; ++row, input += job.count) {
    Int32s<Tier> even = keys_at(job.count - 2 * lanes);
    Int32s<Tier> odd = keys_at(job.count - lanes);
    for (std::int64_t index = 0; index + 2 * lanes < job.count; index += 2 * lanes) {
      even = larger(even, keys_at(index));
      odd = larger(odd, keys_at(index + lanes));
    }
    const Spilled keys(larger(even, odd));
    std::int32_t best = keys.lane[0];
    for (std::int64_t lane = 1; lane < lanes; ++lane) {
      best = detail::larger(best, keys.lane[lane]);
    }
    indices[row] = ~best & 65535;
  }
}

template <class Tier>
void arg_of_columns(const ArgJob& job, const void* input, std::int64_t stride, std::int64_t width,
                    std::int32_t* indices) {
  with_codes(job.input, input,
             [&](const auto* codes) { arg_columns_of<Tier>(job, codes, stride, width, indices); });
}

template <class Tier>
void arg_of_rows(const ArgJob& job, const void* input, std::int64_t rows, std::int32_t* indices) {
  with_codes(job.input, input,
             [&](const auto* codes) { arg_rows_of<Tier>(job, codes, rows, indices); });
}

}  // namespace qnpu::simd
