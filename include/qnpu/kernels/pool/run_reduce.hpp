// A pool's first pass: from the rows under a window to one row of scratch.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/kernels/common/run_gather.hpp"
#include "qnpu/kernels/pool/job.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// At least one row in each of several layers. Steps count bytes.
struct WindowRows {
  Source first;
  std::int64_t elements;
  std::int64_t rows;
  std::int64_t row_step;
  std::int64_t layers;
  std::int64_t layer_step;
};

template <class Lane, class Code, class Tier>
QNPU_NOINLINE Batch<Lane, Tier> load_last_codes(Tier tag, Source source) {
  Code codes[lanes_of<Code, Tier>];
  reinterpret<Code>(load_bytes(tag, source.begin, source.end - source.begin))
      .store_unaligned(codes);
  return load_codes<Lane, Code>(tag, reinterpret_cast<const std::uint8_t*>(codes));
}

/// `load_codes` anywhere in a buffer, with zeros for what lies beyond it.
template <class Lane, class Code, class Tier>
QNPU_INLINE Batch<Lane, Tier> load_codes_within(Tier tag, Source source) {
  constexpr std::int64_t bytes = lanes_of<Lane, Tier> * std::int64_t{sizeof(Code)};
  return QNPU_LIKELY(source.end - source.begin >= bytes) ? load_codes<Lane, Code>(tag, source.begin)
                                                         : load_last_codes<Lane, Code>(tag, source);
}

template <bool TakesLargest, class Vector>
QNPU_INLINE Vector combined(Vector left, Vector right) {
  if constexpr (TakesLargest) {
    return larger(left, right);
  } else {
    return left + right;
  }
}

/// In the compiler's own vector type, which a loop carries without copies.
template <class Tier>
struct ShortSums {
  using Lanes QNPU_VECTOR(sizeof(Int16s<Tier>)) = std::int16_t;
  Lanes low;
  Lanes high;
};

/// The sum of each two neighbouring codes, times weights of 0 or 1.
template <class Code, class Tier>
QNPU_INLINE Int16s<Tier> weigh_pairs(Tier tag, Bytes<Tier> pairs, Int16s<Tier> weights) {
  return std::is_signed_v<Code> ? dot_byte_pairs(tag, reinterpret<std::int8_t>(pairs),
                                                 reinterpret<std::uint8_t>(weights))
                                : dot_byte_pairs(tag, reinterpret<std::int8_t>(weights), pairs);
}

/// Adds each byte of two batches to its column's sum. The sums lie in the order of `zip`.
template <class Code, class Tier>
QNPU_INLINE void add_zipped(Tier tag, Bytes<Tier> low, Bytes<Tier> high, ShortSums<Tier>& sums) {
  zip(tag, low, high);
  using Lanes = typename ShortSums<Tier>::Lanes;
  sums.low += reinterpret_cast<Lanes>(weigh_pairs<Code>(tag, low, Int16s<Tier>(0x0101)).data);
  sums.high += reinterpret_cast<Lanes>(weigh_pairs<Code>(tag, high, Int16s<Tier>(0x0101)).data);
}

/// Sums many rows of bytes two at a time, which takes half the shuffles of widening each. Returns
/// how many columns are done.
template <class Code, class Tier, class Emit>
QNPU_INLINE std::int64_t sum_row_pairs(Tier tag, const WindowRows& window, Emit emit) {
  constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;
  constexpr std::int64_t unroll = 128 / batch_bytes;
  const std::int64_t end = window.rows * window.row_step;
  const std::int64_t step = window.row_step;
  std::int64_t at = 0;
  for (; at + unroll * batch_bytes <= window.elements; at += unroll * batch_bytes) {
    const std::uint8_t* const column = window.first.begin + at;
    ShortSums<Tier> sums[unroll] = {};
    QNPU_UNROLL
    for (std::int64_t i = 0; i < unroll; ++i) {
      const Bytes<Tier> odd_row =
          window.rows % 2 != 0 ? load(tag, column + i * batch_bytes) : Bytes<Tier>(0);
      add_zipped<Code>(tag, odd_row, Bytes<Tier>(0), sums[i]);
    }
    for (std::int64_t offset = window.rows % 2 * step; offset != end; offset += 2 * step) {
      const std::uint8_t* const row = column + offset;
      QNPU_UNROLL
      for (std::int64_t i = 0; i < unroll; ++i) {
        add_zipped<Code>(tag, load_once(tag, row + i * batch_bytes),
                         load_once(tag, row + step + i * batch_bytes), sums[i]);
      }
    }
    QNPU_UNROLL
    for (std::int64_t i = 0; i < unroll; ++i) {
      using Register = typename Int16s<Tier>::register_type;
      Int16s<Tier> low = reinterpret_cast<Register>(sums[i].low);
      Int16s<Tier> high = reinterpret_cast<Register>(sums[i].high);
      order_zipped(tag, low, high);
      emit(at + i * batch_bytes, low);
      emit(at + i * batch_bytes + batch_bytes / 2, high);
    }
  }
  return at;
}

/// Combines each column of one layer, and calls `emit(element, batch)` with the results. Lanes as
/// narrow as the codes take the largest, and wider ones the sum.
template <class Lane, class Code, class Tier, class Emit>
QNPU_INLINE void reduce_columns(Tier tag, const WindowRows& window, Emit emit) {
  constexpr bool takes_largest = sizeof(Lane) == sizeof(Code);
  constexpr std::int64_t lanes = lanes_of<Lane, Tier>;
  constexpr std::int64_t size = sizeof(Code);
  constexpr int unroll = 4;
  const Source first = window.first;
  const std::int64_t elements = window.elements;
  const std::int64_t step = window.row_step;
  const std::int64_t last_row = (window.rows - 1) * step;
  std::int64_t at = 0;
  if constexpr (sizeof(Lane) == 2 && size == 1 && Traits<Tier>::sums_byte_pairs) {
    at =
        window.rows >= tuning::pool::least_paired_rows ? sum_row_pairs<Code>(tag, window, emit) : 0;
  }
  // A last turn may be half empty, as long as it reads within the buffer.
  const std::int64_t readable = (first.end - first.begin - last_row) / size;
  for (; at + unroll / 2 * lanes < elements && at + unroll * lanes <= readable;
       at += unroll * lanes) {
    const std::uint8_t* row = first.begin + at * size;
    Batch<Lane, Tier> reduced[unroll];
    QNPU_UNROLL
    for (int i = 0; i < unroll; ++i) {
      reduced[i] = load_codes<Lane, Code>(tag, row + i * lanes * size);
    }
    for (const std::uint8_t* last = row + last_row; row != last;) {
      row += step;
      const auto add = [&](int i) QNPU_INLINE_LAMBDA {
        const auto codes = load_codes<Lane, Code>(tag, row + i * lanes * size);
        reduced[i] = combined<takes_largest>(reduced[i], codes);
      };
      // GCC at -O2 leaves a loop here rolled, whatever it is told.
      add(0);
      add(1);
      add(2);
      add(3);
    }
    QNPU_UNROLL
    for (int i = 0; i < unroll; ++i) {
      emit(at + i * lanes, reduced[i]);
    }
  }
  for (; at < elements; at += lanes) {
    const std::uint8_t* row = first.begin + at * size;
    auto reduced = load_codes_within<Lane, Code>(tag, {row, first.end});
    for (const std::uint8_t* last = row + last_row; row != last;) {
      row += step;
      reduced =
          combined<takes_largest>(reduced, load_codes_within<Lane, Code>(tag, {row, first.end}));
    }
    emit(at, reduced);
  }
}

/// `PoolReduction::maximum` and `PoolReduction::short_sums`, which have one layer.
template <class Tier, class Code, class Lane>
QNPU_INLINE void reduce_at_once(const PoolJob& /*job*/, const WindowRows& window, void* target) {
  auto* reduced = static_cast<Lane*>(target);
  const auto store = [reduced](std::int64_t at, Batch<Lane, Tier> batch)
                         QNPU_INLINE_LAMBDA { batch.store_unaligned(reduced + at); };
  reduce_columns<Lane, Code>(Tier{}, window, store);
}

/// `PoolReduction::sums`. Bytes are added in int16, a few rows at a time.
template <class Tier, class Code>
QNPU_INLINE void reduce_sums(const PoolJob& /*job*/, const WindowRows& window, void* target) {
  using Lane = std::conditional_t<sizeof(Code) == 1, std::int16_t, std::int32_t>;
  constexpr Tier tag;
  auto* sums = static_cast<std::int32_t*>(target);
  // Each long row is a stream of its own, and the prefetcher follows only so many.
  const std::int64_t rows_at_once = window.row_step > tuning::pool::stream_distance
                                        ? tuning::prefetched_rows
                                        : most_short_addends;
  WindowRows some = window;
  for (std::int64_t layer = 0; layer < window.layers; ++layer) {
    for (std::int64_t row = 0; row < window.rows; row += rows_at_once) {
      some.first.begin = window.first.begin + layer * window.layer_step + row * window.row_step;
      some.rows = detail::smaller(rows_at_once, window.rows - row);
      const bool is_first = layer == 0 && row == 0;
      const auto add = [=](std::int64_t at, Batch<Lane, Tier> batch) QNPU_INLINE_LAMBDA {
        const Spilled spilled(batch);
        for (std::int64_t i = 0; i < lanes_of<Lane, Tier>; i += lanes_of<std::int32_t, Tier>) {
          const auto wide = load_codes<std::int32_t, Lane>(
              tag, reinterpret_cast<const std::uint8_t*>(spilled.lane + i));
          (is_first ? wide : wide + load(tag, sums + at + i)).store_unaligned(sums + at + i);
        }
      };
      reduce_columns<Lane, Code>(tag, some, add);
    }
  }
}

/// `PoolReduction::runs`. int8 codes are read as uint8, 128 too high.
template <class Tier, class Code>
QNPU_INLINE void reduce_runs(const PoolJob& job, const WindowRows& window, void* target) {
  using Lane = std::conditional_t<sizeof(Code) == 1, std::uint8_t, std::int16_t>;
  constexpr Tier tag;
  constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;
  constexpr std::uint8_t raise = std::is_same_v<Code, std::int8_t> ? 128 : 0;
  const WindowRows rows = window;
  const std::int64_t run_bytes = job.columns.window * std::int64_t{sizeof(Code)};
  const std::int64_t tail = (run_bytes - 1) / batch_bytes * batch_bytes;
  std::uint8_t mask[2 * batch_bytes] = {};
  Bytes<Tier>(0xff).store_unaligned(mask);
  const Bytes<Tier> in_tail = load(tag, mask + batch_bytes - (run_bytes - tail));
  const auto excess =
      static_cast<std::uint32_t>(raise * job.columns.window * rows.rows * rows.layers);

  const auto add_run = [&](Int32s<Tier> sums, const std::uint8_t* run) QNPU_INLINE_LAMBDA {
    for (std::int64_t at = 0; at < tail; at += batch_bytes) {
      sums = add_anywhere(tag, sums, reinterpret<Lane>(load(tag, run + at) ^ Bytes<Tier>(raise)));
    }
    const auto last =
        load_codes_within<std::uint8_t, std::uint8_t>(tag, {run + tail, rows.first.end});
    return add_anywhere(tag, sums, reinterpret<Lane>((last ^ Bytes<Tier>(raise)) & in_tail));
  };
  auto* totals = static_cast<std::uint32_t*>(target);
  const std::int64_t runs = rows.elements / job.columns.window;
  if (rows.rows * rows.layers == 1) {
    for (std::int64_t i = 0; i < runs; ++i) {
      const Int32s<Tier> sums = add_run(Int32s<Tier>(0), rows.first.begin + i * run_bytes);
      totals[i] = sum_of_lanes(tag, sums) - excess;
    }
    return;
  }
  for (std::int64_t i = 0; i < runs; ++i) {
    Int32s<Tier> sums(0);
    for (std::int64_t layer = 0; layer < rows.layers; ++layer) {
      const std::uint8_t* run = rows.first.begin + layer * rows.layer_step + i * run_bytes;
      for (std::int64_t row = 0; row < rows.rows; ++row) {
        sums = add_run(sums, run + row * rows.row_step);
      }
    }
    totals[i] = sum_of_lanes(tag, sums) - excess;
  }
}

/// `PoolReduction::reals`, for one row.
template <class Tier, class Code>
QNPU_INLINE void reduce_reals(const PoolJob& job, const WindowRows& window, void* target) {
  constexpr Tier tag;
  const Int32s<Tier> zero_point(job.input_zero_point);
  const Floats<Tier> scale(job.input_scale);
  const Source row = window.first;
  const std::int64_t elements = window.elements;
  for (std::int64_t at = 0; at < elements; at += lanes_of<float, Tier>) {
    const Source source{row.begin + at * std::int64_t{sizeof(Code)}, row.end};
    const Int32s<Tier> codes = load_codes_within<std::int32_t, Code>(tag, source);
    times(tag, xsimd::to_float(codes - zero_point), scale)
        .store_unaligned(static_cast<float*>(target) + at);
  }
}

template <class Tier, void (*Reduce)(const PoolJob&, const WindowRows&, void*)>
QNPU_NOINLINE void reduce_rows(const PoolJob& job, const WindowRows& first, const Repeats& given,
                               std::uint8_t* target) {
  const Repeats repeats = given;
  WindowRows window = first;
  const std::uint8_t* const source = first.first.begin;
  for (std::int64_t i = 0; i < repeats.count; ++i) {
    window.first.begin = source + i * repeats.source_step;
    Reduce(job, window, target + i * repeats.target_step);
  }
}

using ReduceRows = void (*)(const PoolJob&, const WindowRows&, const Repeats&, std::uint8_t*);

template <class Tier, class Code>
QNPU_INLINE ReduceRows choose_reduction(PoolReduction reduction) {
  switch (reduction) {
    case PoolReduction::maximum:
      return reduce_rows<Tier, reduce_at_once<Tier, Code, Code>>;
    case PoolReduction::short_sums:
      return reduce_rows<Tier, reduce_at_once<Tier, Code, std::int16_t>>;
    case PoolReduction::sums:
      return reduce_rows<Tier, reduce_sums<Tier, Code>>;
    case PoolReduction::runs:
      return reduce_rows<Tier, reduce_runs<Tier, Code>>;
    default:
      return reduce_rows<Tier, reduce_reals<Tier, Code>>;
  }
}

}  // namespace qnpu::simd
