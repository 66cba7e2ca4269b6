// The kernels of the pairwise operators, and of float arithmetic.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "qnpu/kernels/common/broadcast.hpp"
#include "qnpu/kernels/values/plan_pair_job.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/pairwise.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Two dense operands with elements of one, two or four bytes, cut into runs that meet.
class OperandRuns {
 public:
  OperandRuns() = default;
  OperandRuns(const TensorInfo& left, const TensorInfo& right, const TensorInfo& output)
      : broadcast_(left.shape, right.shape, output.shape),
        elements_(output.shape.elements()),
        size_(size_of(left.dtype)),
        output_size_(size_of(output.dtype)) {}

  std::int64_t elements() const { return elements_; }

  /// Calls `apply(left, right, output, count)`.
  void for_each(
      const void* left, const void* right, void* output, Part part,
      const std::function<void(const void*, const void*, void*, std::int64_t)>& apply) const {
    const auto as = [&](auto bits) {
      using Bits = decltype(bits);
      broadcast_.for_each_run(
          static_cast<const Bits*>(left), static_cast<const Bits*>(right),
          part.of(elements_, memory_alignment),
          [&](const Bits* one, const Bits* other, std::int64_t position, std::int64_t count) {
            apply(one, other, static_cast<std::byte*>(output) + position * output_size_, count);
          });
    };
    size_ == 1 ? as(std::uint8_t{}) : (size_ == 2 ? as(std::uint16_t{}) : as(std::uint32_t{}));
  }

 private:
  Broadcast broadcast_;
  std::int64_t elements_ = 0;
  int size_ = 1;
  int output_size_ = 1;
};

/// The maximum or the minimum of two codes.
template <class Runs = OperandRuns>
class PairExtremeKernel {
 public:
  using Params = PairwiseParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    isa_ = isa;
    dtype_ = inputs[0].dtype;
    is_minimum_ = params.kind == PairwiseKind::minimum;
    if (!(is_minimum_ || params.kind == PairwiseKind::maximum) || !is_activation_type(dtype_) ||
        inputs[1].dtype != dtype_) {
      return false;
    }
    runs_ = {inputs[0], inputs[1], outputs[0]};
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 2 * runs_.elements(); }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    runs_.for_each(in[0].data(), in[1].data(), out[0].data, part,
                   [this](const void* left, const void* right, void* output, std::int64_t count) {
                     with_tier(isa_, [&](auto tier) {
                       simd::extremes_of_pairs<decltype(tier)>(dtype_, is_minimum_, left, right,
                                                               output, count);
                     });
                   });
  }

 private:
  Runs runs_;
  Isa isa_ = Isa::reference;
  DType dtype_ = DType::int8;
  bool is_minimum_ = false;
};

/// A layer normalization squares each row's distances from its mean, whose scale is the finer.
/// The mean's term is then looked up once a row, and all the rest is one pass.
template <class Deferred = void>
class SquaredRowsKernel {
 public:
  using Params = PairwiseParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    if (params.kind != PairwiseKind::squared_difference || !has_a_byte_for_each_row(inputs) ||
        !pack_pairs(params, inputs, outputs[0].dtype, job_) || job_.sides[0].rescales ||
        job_.last.stage.form() != simd::StageForm::one_bias) {
      return false;
    }
    isa_ = isa;
    rows_ = inputs[1].elements();
    length_ = inputs[0].shape.last();
    for (std::size_t byte = 0; byte < std::size(terms_); ++byte) {
      terms_[byte] = static_cast<std::int16_t>(params.term(1, wrapped_to(job_.input, byte)));
    }
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 12 * rows_ * length_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval rows = part.of(rows_);
    const std::int64_t first = rows.begin * length_;
    with_tier(isa_, [&](auto tier) {
      simd::square_rows<decltype(tier)>(
          job_, terms_, static_cast<const std::byte*>(in[0].data()) + first,
          static_cast<const std::uint8_t*>(in[1].data()) + rows.begin,
          static_cast<std::uint8_t*>(out[0].data) + first, rows.size(), length_);
    });
  }

 private:
  static bool has_a_byte_for_each_row(Inputs inputs) {
    Shape rows = inputs[0].shape;
    if (rows.last() < 64 || !is_8_bit(inputs[0].dtype) || inputs[1].dtype != inputs[0].dtype) {
      return false;
    }
    rows[rows.rank() - 1] = 1;
    return inputs[1].shape == rows && larger(most_steps(inputs[0]), most_steps(inputs[1])) < 256;
  }

  simd::PairJob job_;
  Isa isa_ = Isa::reference;
  std::int64_t rows_ = 0;
  std::int64_t length_ = 0;
  std::int16_t terms_[256] = {};
};

/// Any pairwise operator whose steps fit 32-bit lanes.
template <class Runs = OperandRuns>
class PairwiseKernel {
 public:
  using Params = PairwiseParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    const DType dtype = inputs[0].dtype;
    const bool widens = dtype == DType::int16 && inputs[1].dtype == DType::int8;
    const bool is_alike =
        inputs[1].dtype == dtype && (is_activation_type(dtype) || dtype == DType::int32);
    if (!(widens || is_alike) || !pack_pairs(params, inputs, outputs[0].dtype, job_)) {
      return false;
    }
    isa_ = isa;
    runs_ = {inputs[0], inputs[1], outputs[0]};
    widened_ = widens ? inputs[1].elements() : 0;
    return true;
  }

  std::size_t scratch_bytes() const {
    return widened_ > 0 ? static_cast<std::size_t>(2 * widened_) + memory_alignment : 0;
  }
  std::int64_t cost() const { return 12 * runs_.elements(); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    const void* second = in[1].data();
    if (widened_ > 0) {
      auto* wide = Carver(scratch).take<std::int16_t>(widened_);
      std::copy_n(static_cast<const std::int8_t*>(second), widened_, wide);
      second = wide;
    }
    runs_.for_each(in[0].data(), second, out[0].data, part,
                   [this](const void* left, const void* right, void* output, std::int64_t count) {
                     with_tier(isa_, [&](auto tier) {
                       simd::combine_pairs<decltype(tier)>(job_, left, right, output, count);
                     });
                   });
  }

 private:
  Runs runs_;
  simd::PairJob job_;
  Isa isa_ = Isa::reference;
  /// How many int8 slopes an int16 prelu has. They are widened in the scratch.
  std::int64_t widened_ = 0;
};

/// Any function of two bytes, where the tensor is large enough to repay all its values.
template <class Runs = OperandRuns>
class PairTableKernel {
 public:
  using Params = PairwiseParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa /*isa*/) {
    constexpr std::int64_t entries = 65536;
    const DType dtype = inputs[0].dtype;
    if (!is_8_bit(dtype) || inputs[1].dtype != dtype || outputs[0].elements() < entries / 4) {
      return false;
    }
    runs_ = {inputs[0], inputs[1], outputs[0]};
    table_.resize(entries);
    for (std::size_t i = 0; i < table_.size(); ++i) {
      table_[i] = static_cast<std::uint8_t>(
          params.of_codes(wrapped_to(dtype, i >> 8), wrapped_to(dtype, i)).code());
    }
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 12 * runs_.elements(); }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    runs_.for_each(in[0].data(), in[1].data(), out[0].data, part,
                   [this](const void* left, const void* right, void* output, std::int64_t count) {
                     const auto* rows = static_cast<const std::uint8_t*>(left);
                     const auto* columns = static_cast<const std::uint8_t*>(right);
                     const std::uint8_t* table = table_.data();
                     for (std::int64_t i = 0; i < count; ++i) {
                       static_cast<std::uint8_t*>(output)[i] = table[256 * rows[i] + columns[i]];
                     }
                   });
  }

 private:
  Runs runs_;
  std::vector<std::uint8_t> table_;
};

/// A float32 sum, product, quotient or root is the double one, rounded.
template <class Runs = OperandRuns>
class FloatKernel {
 public:
  using Params = DoubleParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    if (!params.is_in_float32) {
      return false;
    }
    isa_ = isa;
    operation_ = params.operation;
    range_ = params.output.range;
    runs_ = {inputs[0], inputs[inputs.size() - 1], outputs[0]};
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 8 * runs_.elements(); }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    runs_.for_each(in[0].data(), in[in.size() - 1].data(), out[0].data, part,
                   [this](const void* left, const void* right, void* output, std::int64_t count) {
                     with_tier(isa_, [&](auto tier) {
                       simd::combine_floats<decltype(tier)>(
                           operation_, range_, static_cast<const float*>(left),
                           static_cast<const float*>(right), static_cast<float*>(output), count);
                     });
                   });
  }

 private:
  Runs runs_;
  Isa isa_ = Isa::reference;
  FloatOperation operation_ = FloatOperation::other;
  RealRange range_ = {};
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
