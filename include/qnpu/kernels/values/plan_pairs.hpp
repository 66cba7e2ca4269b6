// The kernels of the pairwise operators, and of float arithmetic.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "qnpu/kernels/common/broadcast.hpp"
#include "qnpu/kernels/values/job.hpp"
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

template <class Runs = OperandRuns>
class PairwiseKernel {
 public:
  using Params = PairwiseParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    const DType dtype = inputs[0].dtype;
    isa_ = isa;
    runs_ = {inputs[0], inputs[1], outputs[0]};
    job_.kind = params.kind;
    job_.input = dtype;
    job_.output = outputs[0].dtype;
    if (inputs[1].dtype != dtype) {
      // The int8 slopes of an int16 prelu are widened in the scratch.
      widened_ = inputs[1].elements();
      return dtype == DType::int16 && inputs[1].dtype == DType::int8 && pack(params, inputs);
    }
    if (!is_activation_type(dtype) && dtype != DType::int32) {
      return false;
    }
    is_extreme_ = dtype != DType::int32 &&
                  (params.kind == PairwiseKind::maximum || params.kind == PairwiseKind::minimum);
    if (is_extreme_ || !pack(params, inputs)) {
      return is_extreme_ || tabulate(params);
    }
    find_rows(params, inputs);
    return true;
  }

  std::size_t scratch_bytes() const {
    return widened_ > 0 ? static_cast<std::size_t>(2 * widened_) + memory_alignment : 0;
  }
  std::int64_t cost() const { return (is_extreme_ ? 2 : 12) * runs_.elements(); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    const void* right = in[1].data();
    if (row_length_ > 0) {
      run_rows(in[0].data(), right, out[0].data, part);
      return;
    }
    if (widened_ > 0) {
      auto* wide = Carver(scratch).take<std::int16_t>(widened_);
      std::copy_n(static_cast<const std::int8_t*>(right), widened_, wide);
      right = wide;
    }
    runs_.for_each(in[0].data(), right, out[0].data, part,
                   [this](const void* one, const void* other, void* to, std::int64_t count) {
                     apply(one, other, to, count);
                   });
  }

 private:
  void apply(const void* left, const void* right, void* output, std::int64_t count) const {
    if (!table_.empty()) {
      const auto* rows = static_cast<const std::uint8_t*>(left);
      const auto* columns = static_cast<const std::uint8_t*>(right);
      const std::uint8_t* table = table_.data();
      for (std::int64_t i = 0; i < count; ++i) {
        static_cast<std::uint8_t*>(output)[i] = table[256 * rows[i] + columns[i]];
      }
      return;
    }
    with_tier(isa_, [&](auto tier) {
      using Tier = decltype(tier);
      if (is_extreme_) {
        simd::extremes_of_pairs<Tier>(job_.input, job_.kind == PairwiseKind::minimum, left, right,
                                      output, count);
      } else {
        simd::combine_pairs<Tier>(job_, left, right, output, count);
      }
    });
  }

  /// A layer normalization squares each row's distances from its mean, whose scale is the finer.
  /// The mean's term is then looked up once a row, and all the rest is one pass.
  void find_rows(const Params& params, Inputs inputs) {
    Shape own_codes = params.output.shape;
    const std::int64_t length = own_codes.last();
    if (params.kind != PairwiseKind::squared_difference || !is_8_bit(job_.input) || length < 64 ||
        job_.sides[0].rescales || job_.last.stage.form() != simd::StageForm::one_bias) {
      return;
    }
    own_codes[own_codes.rank() - 1] = 1;
    if (inputs[0].shape == params.output.shape && inputs[1].shape == own_codes &&
        larger(most_steps(inputs[0]), most_steps(inputs[1])) < 256) {
      row_length_ = length;
      for (std::uint64_t byte = 0; byte < 256; ++byte) {
        row_terms_.push_back(
            static_cast<std::int16_t>(params.term(1, wrapped_to(job_.input, byte))));
      }
    }
  }

  void run_rows(const void* left, const void* right, void* output, Part part) const {
    const Interval rows = part.of(runs_.elements() / row_length_);
    const std::int64_t first = rows.begin * row_length_;
    with_tier(isa_, [&](auto tier) {
      simd::square_rows<decltype(tier)>(
          job_, row_terms_.data(), static_cast<const std::byte*>(left) + first,
          static_cast<const std::uint8_t*>(right) + rows.begin,
          static_cast<std::uint8_t*>(output) + first, rows.size(), row_length_);
    });
  }

  /// Whether `combine_pairs` is exact.
  bool pack(const Params& params, Inputs inputs) {
    using Kind = PairwiseKind;
    const Kind kind = params.kind;
    const bool is_comparison = kind >= Kind::equal;
    job_.bounds = params.stage.bounds;
    if (!params.is_fixed_point) {
      // Narrower results would wrap, and the passes saturate.
      const bool wraps_alike = kind <= Kind::integer_mul || kind == Kind::squared_difference ||
                               kind == Kind::maximum || kind == Kind::minimum;
      return widened_ == 0 && (is_comparison || (wraps_alike && job_.input == DType::int32));
    }
    std::int64_t most_terms[2] = {};
    for (std::size_t i = 0; i < 2; ++i) {
      most_terms[i] = pack_side(params, i, most_steps(inputs[i]));
    }
    const std::int64_t gap = saturating_add(most_terms[0], most_terms[1]);
    const std::int64_t bound = kind == Kind::prelu
                                   ? saturating_multiply(most_terms[0], most_terms[1])
                               : kind == Kind::squared_difference ? saturating_multiply(gap, gap)
                                                                  : gap;
    if (kind == Kind::div || bound > highest<std::int32_t>) {
      return false;
    }
    job_.rescales = params.has_last_rescale || kind == Kind::prelu;
    // A square is never negative, so the stage need not round such values rightly.
    OutputStage last = params.stage;
    if (kind == Kind::squared_difference) {
      last.bounds.low = last.bounds.clamp(last.zero_point);
    }
    job_.last = {last, params.multiplier, bound};
    job_.second = {params.stage, params.second_multiplier, bound};
    job_.zero_point = job_.rescales ? job_.last.stage.late_zero_point() : params.stage.zero_point;
    // On the way to bytes, steps are narrowed to int16 before the zero point is added.
    return job_.last.is_exact() && job_.second.is_exact() && magnitude(job_.zero_point) <= 16384;
  }

  /// Returns a bound on the term, which is huge where the vector code would not be exact.
  std::int64_t pack_side(const Params& params, std::size_t input, std::int64_t most) {
    simd::PairJob::Side& side = job_.sides[input];
    const Multiplier multiplier = params.lifted[input];
    const std::int64_t bound = most << params.lift;
    side.zero_point = params.zero_points[input];
    side.lift = params.lift;
    if (params.kind == PairwiseKind::prelu) {
      return most;
    }
    // A power of two that the lift covers is only a shorter lift.
    const int lift = params.lift + multiplier.shift - 1;
    if (multiplier.mantissa == power_of_two(30) && lift >= 0 && lift <= params.lift &&
        !is_float(params.inner_rounding) && params.inner_rounding != Rounding::preshift16) {
      side.lift = lift;
      return most << lift;
    }
    side.rescales = true;
    side.rescale = {{params.inner_rounding}, multiplier, bound};
    return side.rescale.is_exact() && bound <= highest<std::int32_t>
               ? round_once(bound, multiplier, Direction::floor) + 2
               : highest<std::int64_t>;
  }

  /// Any function of two bytes, where the tensor is large enough to repay all its values.
  bool tabulate(const Params& params) {
    constexpr std::int64_t entries = 65536;
    if (!is_8_bit(job_.input) || runs_.elements() < entries / 4) {
      return false;
    }
    table_.resize(entries);
    for (std::size_t i = 0; i < table_.size(); ++i) {
      table_[i] = static_cast<std::uint8_t>(
          params.of_codes(wrapped_to(job_.input, i >> 8), wrapped_to(job_.input, i)).code());
    }
    return true;
  }

  Runs runs_;
  simd::PairJob job_;
  Isa isa_ = Isa::reference;
  bool is_extreme_ = false;
  std::int64_t widened_ = 0;
  std::vector<std::uint8_t> table_;
  std::int64_t row_length_ = 0;
  std::vector<std::int16_t> row_terms_;
};

/// A float32 sum, product, quotient or root is the double one, rounded.
template <class Runs = OperandRuns>
class FloatKernel {
 public:
  using Params = DoubleParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    const auto is_plain = [](const TensorInfo& tensor) {
      return tensor.dtype == DType::float32 && tensor.quant.empty();
    };
    if (params.operation == FloatOperation::other || !is_plain(outputs[0]) ||
        !std::all_of(inputs.begin(), inputs.end(), is_plain)) {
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
