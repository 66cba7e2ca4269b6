// NumPy's broadcasting, reduced to runs of equal length for the vector kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/memory.hpp"
#include "qnpu/shape/rearrange.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// Cuts the output into blocks of a few kilobytes. An operand that repeats within a block is
/// written out on the stack, and kept for as long as the following blocks need the same.
class Broadcast {
 public:
  Broadcast() = default;

  Broadcast(const Shape& left, const Shape& right, const Shape& output) {
    if (left == right) {
      return;
    }
    const Strides strides[] = {broadcast_strides(left, output.rank()),
                               broadcast_strides(right, output.rank())};
    std::int64_t step = 1;
    for (int axis = output.rank() - 1; axis >= 0; step *= output[axis], --axis) {
      if (output[axis] != 1) {
        add({output[axis], step, {strides[0][axis], strides[1][axis]}});
      }
    }
  }

  /// Calls `apply(left, right, position, count)` until the output's `range` is covered.
  template <class T, class Apply>
  void for_each_run(const T* left, const T* right, Interval range, Apply apply) const {
    if (rank_ == 0) {
      apply(left + range.begin, right + range.begin, range.begin, range.size());
    } else if (range.size() != 0) {
      for_each_block(left, right, range, apply);
    }
  }

 private:
  template <class T, class Apply>
  void for_each_block(const T* left, const T* right, Interval range, Apply apply) const {
    Stretched<T> operands[] = {{*this, 0, left}, {*this, 1, right}};
    const Cut cut = cut_for(Stretched<T>::capacity);
    const Axis& axis = axes_[cut.axis];
    std::int64_t row = range.begin / axis.step % axis.extent;
    std::int64_t skipped = range.begin % axis.step;
    for (std::int64_t position = range.begin; position < range.end; skipped = 0) {
      const std::int64_t rows = smaller(cut.rows, axis.extent - row);
      const std::int64_t start = position - skipped;
      const std::int64_t count = smaller(start + rows * axis.step, range.end) - position;
      apply(operands[0].block(start, cut.axis, rows) + skipped,
            operands[1].block(start, cut.axis, rows) + skipped, position, count);
      position += count;
      row = row + rows == axis.extent ? 0 : row + rows;
    }
  }

  struct Axis {
    std::int64_t extent = 1;
    /// Through the output, and through each operand: 0 where it repeats.
    std::int64_t step = 1;
    std::int64_t strides[2] = {};
  };

  /// A block is up to `rows` steps along one axis, with all the axes inside it.
  struct Cut {
    int axis = 0;
    std::int64_t rows = 0;
  };

  template <class T>
  class Stretched {
   public:
    static constexpr std::int64_t capacity = tuning::elementwise::broadcast_bytes / sizeof(T);

    Stretched(const Broadcast& whole, int side, const T* data)
        : axes_(whole.axes_), rank_(whole.rank_), side_(side), data_(data) {
      for (int i = 0; i < rank_; ++i) {
        is_whole_ = is_whole_ && axes_[i].strides[side_] != 0;
      }
    }

    const T* block(std::int64_t start, int axis, std::int64_t rows) {
      if (is_whole_) {
        return data_ + start;
      }
      const T* source = data_;
      bool repeats = false;
      for (int i = 0; i < rank_; ++i) {
        const std::int64_t stride = axes_[i].strides[side_];
        repeats = repeats || (i <= axis && stride == 0);
        source += i >= axis && stride != 0 ? start / axes_[i].step % axes_[i].extent * stride : 0;
      }
      if (!repeats) {
        return source;
      }
      if (source != held_ || rows > held_rows_) {
        write_out(buffer_, source, axis, rows);
        held_ = source;
        held_rows_ = rows;
      }
      return buffer_;
    }

   private:
    /// A short fill is one store of this many, and so may run over by almost as many.
    static constexpr std::int64_t burst = 16 / sizeof(T);

    static void fill(T* target, T value, std::int64_t count) {
      if (count > burst) {
        for (std::int64_t i = 0; i < count; ++i) {
          target[i] = value;
        }
        return;
      }
      using Bits = std::make_unsigned_t<T>;
      const std::uint64_t repeated =
          highest<std::uint64_t> / highest<Bits> * static_cast<Bits>(value);
      std::memcpy(target, &repeated, sizeof(repeated));
      std::memcpy(target + burst / 2, &repeated, sizeof(repeated));
    }

    /// For rows so short that a call for each would cost more than their elements.
    void gather(T* target, const T* source, int axis, std::int64_t rows) const {
      const std::int64_t stride = axes_[axis].strides[side_];
      const std::int64_t step = axes_[axis].step;
      for (std::int64_t column = 0; column < step; ++column) {
        const T* first = source;
        for (int i = 0; i < axis; ++i) {
          first += column / axes_[i].step % axes_[i].extent * axes_[i].strides[side_];
        }
        for (std::int64_t row = 0; row < rows; ++row) {
          target[row * step + column] = first[row * stride];
        }
      }
    }

    static void copy(T* target, const T* source, std::int64_t count) {
      std::memcpy(target, source, static_cast<std::size_t>(count) * sizeof(T));
    }

    void write_out(T* target, const T* source, int axis, std::int64_t rows) const {
      const std::int64_t stride = axes_[axis].strides[side_];
      const std::int64_t step = axes_[axis].step;
      if (axis == 0) {
        stride == 0 ? fill(target, *source, rows) : copy(target, source, rows);
      } else if (stride == 0) {
        write_out(target, source, axis - 1, axes_[axis - 1].extent);
        for (std::int64_t done = step; done < rows * step; done *= 2) {
          copy(target + done, target, smaller(done, rows * step - done));
        }
      } else if (axis == 1 && axes_[0].strides[side_] == 0) {
        for (std::int64_t row = 0; row < rows; ++row) {
          fill(target + row * step, source[row], step);
        }
      } else if (step <= tuning::elementwise::longest_gathered_row &&
                 rows >= tuning::elementwise::least_gathered_rows) {
        gather(target, source, axis, rows);
      } else {
        for (std::int64_t row = 0; row < rows; ++row) {
          write_out(target + row * step, source + row * stride, axis - 1, axes_[axis - 1].extent);
        }
      }
    }

    alignas(memory_alignment) T buffer_[capacity + burst];
    const Axis* axes_;
    int rank_;
    int side_;
    const T* data_;
    /// It has the shape of the output.
    bool is_whole_ = true;
    const T* held_ = nullptr;
    std::int64_t held_rows_ = 0;
  };

  /// Merges an axis into the one inside it where the same operands repeat along both.
  void add(const Axis& axis) {
    const auto agrees = [&](int side) {
      return (axis.strides[side] == 0) == (axes_[rank_ - 1].strides[side] == 0);
    };
    if (rank_ > 0 && agrees(0) && agrees(1)) {
      axes_[rank_ - 1].extent *= axis.extent;
    } else {
      axes_[rank_++] = axis;
    }
  }

  Cut cut_for(std::int64_t capacity) const {
    int axis = 0;
    while (axis + 1 < rank_ && axes_[axis + 1].step <= capacity) {
      ++axis;
    }
    // A multiple of 64 rows leaves the kernels no tail.
    const std::int64_t rows = capacity / axes_[axis].step;
    return {axis, rows >= 64 ? rows - rows % 64 : rows};
  }

  /// Innermost first. There are none for operands of one shape.
  Axis axes_[max_rank];
  int rank_ = 0;
};

}  // namespace qnpu::detail
