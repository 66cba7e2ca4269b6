// The vector kernels of l2_normalize and log_softmax.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/kernels/common/run_high_mul.hpp"
#include "qnpu/kernels/values/job_rows.hpp"
#include "qnpu/kernels/values/run.hpp"

namespace qnpu::simd {

/// A block in which a batch may start anywhere.
struct alignas(memory_alignment) LooseBlock {
  std::int32_t values[block_size + most_lanes] = {};
};

/// Calls `visit(row, first, stop)` for the piece of each row among the elements from `start` on
/// that `steps` then holds, and `finish(start, size)` after each such block. Blocks run across
/// rows, so that short rows fill whole packets too.
template <class Tier, class Visit, class Finish>
QNPU_INLINE void for_row_pieces(const ByteRows& rows, LooseBlock& steps, Visit visit,
                                Finish finish) {
  const std::int64_t total = rows.count * rows.length;
  std::int64_t row = 0;
  for (std::int64_t start = 0; start < total; start += block_size) {
    const std::int64_t size = detail::smaller(total - start, block_size);
    lift_pass<Tier>(rows.dtype, rows.codes + start, rows.input_zero_point, 0, steps.values, size);
    for (std::int64_t first = 0; first < size;) {
      const std::int64_t end = (row + 1) * rows.length - start;
      visit(row, first, detail::smaller(end, size));
      row += end <= size ? 1 : 0;
      first = end;
    }
    finish(start, size);
  }
}

/// The results are `formula_of(row)(steps)`, in the output's steps.
template <class Tier, class FormulaOf>
QNPU_INLINE void map_rows(const ByteRows& rows, FormulaOf formula_of) {
  LooseBlock steps;
  LooseBlock results;
  const auto visit = [&](std::int64_t row, std::int64_t first,
                         std::int64_t stop) QNPU_INLINE_LAMBDA {
    // What a batch writes past its row, the next row writes again.
    const auto formula = formula_of(row);
    fill_batches<Tier>(results.values + first, stop - first,
                       [&](std::int64_t i) QNPU_INLINE_LAMBDA {
                         return formula(load(Tier{}, steps.values + first + i));
                       });
  };
  const auto finish = [&](std::int64_t start, std::int64_t size) QNPU_INLINE_LAMBDA {
    std::uint8_t last[block_size];
    std::uint8_t* target = size == block_size ? rows.results + start : last;
    narrow_pass<Tier>(rows.output_zero_point, rows.bounds, results.values, target,
                      detail::round_up(size, packet_of<Tier>));
    if (size != block_size) {
      std::memcpy(rows.results + start, last, static_cast<std::size_t>(size));
    }
  };
  for_row_pieces<Tier>(rows, steps, visit, finish);
}

template <class Tier>
void sum_squares(const ByteRows& rows, std::int32_t* sums) {
  using Lanes = Int32s<Tier>;
  constexpr Tier tag;
  const Lanes places =
      batch_from<std::int32_t, Tier>([](auto lane) { return static_cast<std::int32_t>(lane); });
  LooseBlock steps;
  std::memset(sums, 0, static_cast<std::size_t>(rows.count) * sizeof(std::int32_t));
  const auto visit = [&](std::int64_t row, std::int64_t first,
                         std::int64_t stop) QNPU_INLINE_LAMBDA {
    Lanes total(0);
    for (std::int64_t i = first; i < stop; i += lanes_of<std::int32_t, Tier>) {
      const Lanes own =
          load(tag, steps.values + i) &
          all_bits_where_greater(tag, Lanes(static_cast<std::int32_t>(stop - i)), places);
      total += own * own;
    }
    sums[row] += static_cast<std::int32_t>(sum_of_lanes(tag, total));
  };
  for_row_pieces<Tier>(rows, steps, visit, [](std::int64_t /*start*/, std::int64_t /*size*/) {});
}

template <class Tier>
void refine_roots(std::int32_t* halves, std::int64_t count) {
  using Lanes = Int32s<Tier>;
  constexpr Tier tag;
  fill_batches<Tier>(halves, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    const Lanes half = load(tag, halves + i);
    const Lanes most((1 << 25) - 1);
    Lanes root(1 << 28);
    for (int step = 0; step < 5; ++step) {
      // The root is at most 2, so only its cube can saturate.
      const Lanes small_cube = high_mul(tag, high_mul(tag, root, root), root);
      const Lanes cube = (smaller(small_cube, most) << 6) |
                         (all_bits_where_greater(tag, small_cube, most) & Lanes(63));
      root = (high_mul(tag, Lanes(3 << 27), root) - high_mul(tag, half, cube)) << 3;
    }
    return root;
  });
}

template <class Tier>
void scale_rows(const ByteRows& rows, const RowScale* scales) {
  using Lanes = Int32s<Tier>;
  map_rows<Tier>(rows, [&](std::int64_t row) QNPU_INLINE_LAMBDA {
    const RowScale scale = scales[row];
    const Lanes half((1 << scale.drop) >> 1);
    const Lanes falls(scale.drop > 0 ? -1 : 0);
    return [=](Lanes steps) QNPU_INLINE_LAMBDA {
      const Lanes high =
          high_mul(Tier{}, shift_left_all(Tier{}, steps, scale.lift), Lanes(scale.mantissa));
      return shift_right_all(Tier{}, high + half + ((high >> 31) & falls), scale.drop);
    };
  });
}

template <class Tier>
void subtract_logarithms(const ByteRows& rows, RowScale exponent, const RowLogarithm* logarithms) {
  using Lanes = Int32s<Tier>;
  constexpr Tier tag;
  map_rows<Tier>(rows, [&](std::int64_t row) QNPU_INLINE_LAMBDA {
    const RowLogarithm own = logarithms[row];
    return [=](Lanes codes) QNPU_INLINE_LAMBDA {
      // Short of the cutoff the lifted distance fits. The definition rounds its negative, ties up.
      const Lanes distance = Lanes(own.largest) - codes;
      const Lanes mantissa(exponent.mantissa);
      const Int64s<Tier> under_half((std::int64_t{1} << 31) - 1);
      const Lanes lifted = shift_left_all(tag, shift_left_all(tag, distance, exponent.lift), 1);
      const Lanes size =
          multiply_high_unsigned(tag, lifted, mantissa, WideLanes<Tier>{under_half, under_half});
      // From 2^30 on, the code is the lowest.
      const Lanes gap = smaller(size, Lanes(1 << 30)) + Lanes(own.logarithm + (1 << 21));
      return select_by_sign(tag, distance - Lanes(own.cutoff), Lanes(0) - (gap >> 22), Lanes(-256));
    };
  });
}

template <class Tier>
void subtract_offsets(const ByteRows& rows, float scale, const float* offsets) {
  using Lanes = Floats<Tier>;
  constexpr Tier tag;
  map_rows<Tier>(rows, [&](std::int64_t row) QNPU_INLINE_LAMBDA {
    return [=, offset = Lanes(-offsets[row])](Int32s<Tier> codes) QNPU_INLINE_LAMBDA {
      const Lanes steps = plus(tag, times(tag, Lanes(scale), xsimd::to_float(codes)), offset);
      return round_to_int(tag, clamped(steps, Lanes(-256.0F), Lanes(256.0F)));
    };
  });
}

}  // namespace qnpu::simd
