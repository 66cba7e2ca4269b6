// The kernels that pick whole runs of elements: the gathers, tile, mirror_pad and update_slice.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/spec/gather.hpp"
#include "qnpu/spec/repeat.hpp"
#include "qnpu/spec/scatter.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Runs of a single element are common, and a call would cost more than their move.
inline void copy_run(std::byte* to, const std::byte* from, std::int64_t bytes) {
  if (bytes == 1) {
    *to = *from;
  } else if (bytes == 2) {
    std::memcpy(to, from, 2);
  } else if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else {
    std::memcpy(to, from, static_cast<std::size_t>(bytes));
  }
}

/// Each tuple of indices is resolved once, for all the blocks of its batch item.
template <class Deferred = void>
class GatherKernel {
 public:
  using Params = GatherParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa /*isa*/) {
    params_ = params;
    run_bytes_ = params.inner * size_of(inputs[0].dtype);
    runs_ = outputs[0].elements() / params.inner;
    return !is_packed(inputs[0].dtype);
  }

  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(params_.tuples) * sizeof(std::int64_t) + memory_alignment;
  }
  std::int64_t cost() const { return runs_ * (run_bytes_ + 16); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    auto* places = Carver(scratch).take<std::int64_t>(params_.tuples);
    const Elements indices = in[1];
    const std::int64_t tuples = params_.tuples;
    const std::int64_t bytes = run_bytes_;
    const std::int64_t block_bytes = params_.indexed.elements() * bytes;
    const Interval runs = part.of(runs_);
    std::int64_t resolved = -1;
    for (std::int64_t run = runs.begin; run < runs.end;) {
      const std::int64_t block = run / tuples;
      if (const std::int64_t item = block / params_.outer; item != resolved) {
        for (std::int64_t i = 0; i < tuples; ++i) {
          places[i] = place_of_tuple(indices, item * tuples + i, params_.indexed);
        }
        resolved = item;
      }
      const auto* from = static_cast<const std::byte*>(in[0].data()) + block * block_bytes;
      auto* to = static_cast<std::byte*>(out[0].data) + run * bytes;
      for (std::int64_t i = run % tuples; i < tuples && run < runs.end; ++i, ++run, to += bytes) {
        if (places[i] < 0) {
          std::memset(to, 0, static_cast<std::size_t>(bytes));
        } else {
          copy_run(to, from + places[i] * bytes, bytes);
        }
      }
    }
  }

 private:
  Params params_;
  std::int64_t run_bytes_ = 0;
  std::int64_t runs_ = 0;
};

/// The innermost axis that changes is a short list of runs, the same for every row.
template <class Deferred = void>
class RepeatKernel {
 public:
  using Params = RepeatParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa /*isa*/) {
    // The lists below have an entry for each index of an axis.
    constexpr std::int64_t longest_axis = 1 << 22;
    if (is_packed(inputs[0].dtype) || params.input.empty() ||
        *std::max_element(params.output.begin(), params.output.end()) > longest_axis) {
      return false;
    }
    int axis = params.input.rank() - 1;
    while (axis > 0 && params.input[axis] == params.output[axis]) {
      --axis;
    }
    const Strides strides = dense_strides(params.input);
    const std::int64_t size = size_of(inputs[0].dtype);
    const std::int64_t cell = strides[axis] * size;
    for (std::int64_t i = 0; i < params.output[axis]; ++i) {
      const std::int64_t from = params.source_index(axis, i) * cell;
      if (runs_.empty() || runs_.back().end != from) {
        runs_.push_back({from, from});
      }
      runs_.back().end += cell;
    }
    row_bytes_ = params.output[axis] * cell;
    for (int outer = 0; outer < axis; ++outer) {
      rows_.push_back(params.output[outer]);
      offsets_.emplace_back();
      for (std::int64_t i = 0; i < params.output[outer]; ++i) {
        offsets_.back().push_back(params.source_index(outer, i) * strides[outer] * size);
      }
    }
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return rows_.elements() * row_bytes_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval rows = part.of(rows_.elements());
    auto* to = static_cast<std::byte*>(out[0].data) + rows.begin * row_bytes_;
    Dims at = coordinates_of(rows.begin, rows_);
    for (std::int64_t row = rows.begin; row < rows.end; ++row, next_coordinates(at, rows_)) {
      const auto* from = static_cast<const std::byte*>(in[0].data());
      for (int axis = 0; axis < at.rank(); ++axis) {
        from += offsets_[static_cast<std::size_t>(axis)][static_cast<std::size_t>(at[axis])];
      }
      for (const Interval run : runs_) {
        copy_run(to, from + run.begin, run.size());
        to += run.size();
      }
    }
  }

 private:
  /// The output's extents before that axis, and for each of their indices the input's bytes.
  Shape rows_;
  std::vector<std::vector<std::int64_t>> offsets_;
  std::vector<Interval> runs_;
  std::int64_t row_bytes_ = 0;
};

/// The whole input, and then the update over it.
template <class Plan = CopyPlan>
class UpdateSliceKernel {
 public:
  using Params = UpdateSliceParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    if (is_packed(inputs[0].dtype) || params.update.elements() == 0) {
      return false;
    }
    params_ = params;
    size_ = size_of(inputs[0].dtype);
    update_ = Plan::make(params.update, dense_strides(params.update), dense_strides(params.whole),
                         size_, isa);
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  /// The first part does it all, so there should be no other.
  static constexpr std::int64_t cost() { return 1; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    if (part.index != 0) {
      return;
    }
    Dims first = params_.whole;
    for (int axis = 0; axis < first.rank(); ++axis) {
      first[axis] = params_.start(in[2], axis);
    }
    auto* whole = static_cast<std::byte*>(out[0].data);
    copy_run(whole, static_cast<const std::byte*>(in[0].data()), params_.whole.elements() * size_);
    update_.run(in[1].data(), whole + offset_of(first, dense_strides(params_.whole)) * size_);
  }

 private:
  Params params_;
  int size_ = 1;
  Plan update_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
