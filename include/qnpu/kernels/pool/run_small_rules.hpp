// The maximum and the average of one 2x2 or 3x3 window of batches. A window at the edge reads the
// nearest cell in place of padding: that changes no maximum, and an average gives it no weight.
#pragma once

#include <cstdint>

#include "qnpu/kernels/pool/run_epilogue.hpp"

namespace qnpu::simd {

/// A window's cells along one axis.
template <int Side>
struct SmallTaps {
  /// In bytes.
  std::int64_t offsets[Side];
  /// 1 for a cell of the image, and 0 for padding.
  int weights[Side];

  QNPU_INLINE SmallTaps(const PoolAxis& axis, std::int64_t output, std::int64_t step) {
    QNPU_UNROLL
    for (int i = 0; i < Side; ++i) {
      const std::int64_t cell = output * axis.stride - axis.before + i;
      const std::int64_t nearest = detail::clamped<std::int64_t>(cell, 0, axis.extent - 1);
      offsets[i] = nearest * step;
      weights[i] = cell == nearest ? 1 : 0;
    }
  }
};

// A rule makes the codes of the window that was last `set`. Its batches lie at `cell(row, column)`.

template <class Tier, class Code, int Side>
class SmallMaximum {
 public:
  /// It waits on memory, which is fastest read in order.
  static constexpr bool slides = false;

  QNPU_INLINE explicit SmallMaximum(const PoolJob& job) : clamp_(job) {}
  QNPU_INLINE void set(const SmallTaps<Side>&, const SmallTaps<Side>&, const PoolDivisor&) {}

  template <class Cell>
  QNPU_INLINE Bytes<Tier> operator()(Cell cell) const {
    Batch<Code, Tier> largest = reinterpret<Code>(load(Tier{}, cell(0, 0)));
    QNPU_UNROLL
    for (int i = 1; i < Side * Side; ++i) {
      largest = larger(largest, reinterpret<Code>(load(Tier{}, cell(i / Side, i % Side))));
    }
    return clamp_(&largest);
  }

 private:
  ClampedCode<Tier, Code> clamp_;
};

/// For `PoolJob::divides_in_q15`. It adds the cells in pairs: those of a column in the two upper
/// rows, and those that are left in a third row.
template <class Tier, class Code, int Side>
class SmallAverage {
 public:
  /// In the order of `zip`.
  struct Column {
    Int16s<Tier> low;
    Int16s<Tier> high;
    QNPU_INLINE Column operator+(Column other) const {
      return {low + other.low, high + other.high};
    }
  };

  static constexpr bool slides = Side == 3;

  QNPU_INLINE explicit SmallAverage(const PoolJob& job) : clamp_(job) {}

  QNPU_INLINE void set(const SmallTaps<Side>& rows, const SmallTaps<Side>& columns,
                       const PoolDivisor& divisor) {
    const auto pair = [](int first, int second, int both) QNPU_INLINE_LAMBDA {
      return Int16s<Tier>(static_cast<std::int16_t>((first | second << 8) * both));
    };
    QNPU_UNROLL
    for (int i = 0; i < Side; ++i) {
      upper_[i] = pair(rows.weights[0], rows.weights[1], columns.weights[i]);
    }
    third_first_ = pair(columns.weights[0], 0, rows.weights[Side - 1]);
    third_others_ = pair(columns.weights[Side - 1], columns.weights[1], rows.weights[Side - 1]);
    reciprocal_ = Int16s<Tier>(divisor.reciprocal);
  }

  template <class Cell>
  QNPU_INLINE Bytes<Tier> operator()(Cell cell) const {
    Column first = first_column(cell);
    return finish(cell, first);
  }

  template <class Cell>
  QNPU_INLINE Column first_column(Cell cell) const {
    const Column upper = sums(cell(0, 0), cell(1, 0), upper_[0]);
    if constexpr (Side == 3) {
      return upper + sums(cell(2, 0), cell(2, 0), third_first_);
    }
    return upper;
  }

  /// Leaves the last column in place of the first, for a window that starts there.
  template <class Cell>
  QNPU_INLINE Bytes<Tier> finish(Cell cell, Column& first) const {
    constexpr Tier tag;
    Column total = first;
    QNPU_UNROLL
    for (int column = 1; column < Side; ++column) {
      first = sums(cell(0, column), cell(1, column), upper_[column]);
      total = total + first;
    }
    if constexpr (Side == 3) {
      total = total + sums(cell(2, 2), cell(2, 1), third_others_);
      first = first + sums(cell(2, 2), cell(2, 1), third_first_);
    }
    const auto codes = pack_bytes<Code>(tag, multiply_q15(tag, total.low, reciprocal_),
                                        multiply_q15(tag, total.high, reciprocal_));
    return clamp_(&codes);
  }

 private:
  static QNPU_INLINE Column sums(const std::uint8_t* first, const std::uint8_t* second,
                                 Int16s<Tier> weights) {
    constexpr Tier tag;
    Bytes<Tier> low = load_once(tag, first);
    Bytes<Tier> high = load_once(tag, second);
    zip(tag, low, high);
    return {weigh_pairs<Code>(tag, low, weights), weigh_pairs<Code>(tag, high, weights)};
  }

  ClampedCode<Tier, Code> clamp_;
  Int16s<Tier> upper_[Side];
  Int16s<Tier> third_first_;
  Int16s<Tier> third_others_;
  Int16s<Tier> reciprocal_;
};

}  // namespace qnpu::simd
