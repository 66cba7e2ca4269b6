// softmax along the last axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/kernels/softmax/plan.hpp"
#include "qnpu/ops/elementwise_plan.hpp"
#include "qnpu/spec/softmax.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

template <class In, class Out = In>
class SoftmaxPlan : public detail::ElementwisePlan {
 public:
  static Result<SoftmaxPlan> create(const Softmax& op, const TensorInfo& input,
                                    const TensorInfo& output, const Options& options = {},
                                    const Memory& memory = Memory::heap()) {
    return made_by<SoftmaxPlan>([&](SoftmaxPlan& plan) -> Status {
      QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
      QNPU_LET(params, derive(op, input, output, options.engine));
      return plan.prepare(op.name(), params, input.shape, options, memory);
    });
  }

  Status prepare(const char* subject, const SoftmaxParams& params, const Shape& shape,
                 const Options& options, const Memory& memory) {
    QNPU_TRY(start(subject, resolve_isa(subject, options.isa), 16 * shape.elements()));
    params_ = params;
    set_shape(shape);
    return make_tables(memory);
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_views(input, output, scratch, part));
    const Interval rows = part.of(params_.rows);
    const auto in_vectors = [&](auto tier) {
      if constexpr (sizeof(In) == 1) {
        if (params_.has_float_table()) {
          const simd::FloatSoftmax job = {params_.depth,
                                          bounds_of(dtype_of<Out>),
                                          params_.zero_point,
                                          float_powers_,
                                          params_.steps_per_unit,
                                          params_.output_scale,
                                          params_.divides_in_double};
          return simd::softmax_in_floats<decltype(tier)>(job, input.data,
                                                         simd::as_stored(output.data), rows);
        }
      }
      simd::softmax<decltype(tier)>(packed_, input.data, simd::as_stored(output.data), rows);
    };
    const auto store = [&](std::int64_t position, std::int32_t code) {
      output.data[position] = static_cast<Out>(code);
    };
    if (rows.size() == 0 || with_tier(isa_, in_vectors)) {
      return {};
    }
    if (params_.has_float_table()) {
      reference::softmax_by_floats(params_, float_powers_, input.data, dtype_of<Out>, rows, store);
    } else {
      reference::softmax(params_, sizeof(In) == 2 ? tables_ : nullptr, input.data, dtype_of<Out>,
                         rows, store);
    }
    return {};
  }

 private:
  Status make_tables(const Memory& memory) {
    if (params_.has_float_table()) {
      QNPU_TRY(carve(memory, [&](Carver& carver) { float_powers_ = carver.take<float>(256); }));
      reference::fill_float_powers(params_, float_powers_);
      return {};
    }
    const bool in_vectors = has_kernels(isa_);
    std::int32_t* powers = nullptr;
    QNPU_TRY(carve(memory, [&](Carver& carver) {
      tables_ = carver.take<reference::SoftmaxTables>(sizeof(In) == 2 ? 1 : 0);
      powers = carver.take<std::int32_t>(sizeof(In) == 1 && in_vectors ? 512 : 0);
    }));
    if constexpr (sizeof(In) == 2) {
      tables_->fill(params_.table_precision);
    }
    if (!in_vectors) {
      return {};
    }
    packed_.depth = params_.depth;
    packed_.bounds = bounds_of(dtype_of<Out>);
    packed_.reciprocal = reciprocal;
    if constexpr (sizeof(In) == 1) {
      fill_powers(powers);
      packed_.powers = powers;
    } else {
      packed_.stage = simd::PackedStage({params_.rounding, 0, {-65536, 0}}, 65536);
      packed_.multiplier = packed_.stage.pack(params_.multiplier);
      packed_.knots = tables_->exp.knots;
      packed_.context = tables_;
      isa_ = packed_.stage.form() == simd::StageForm::none ? Isa::reference : isa_;
    }
    return {};
  }

  void fill_powers(std::int32_t* powers) const {
    const std::int32_t first = 255 - detail::smaller<std::int32_t>(params_.radius, 255);
    // With a shift of 31 the radius is 0.
    const Multiplier multiplier{params_.multiplier.mantissa,
                                detail::smaller<std::int32_t>(params_.multiplier.shift, 30)};
    const auto scheme = simd::LinearScheme::of(multiplier, Rounding::double_round, Formula::scheme);
    for (std::int32_t i = 0; i < 256; ++i) {
      const std::int64_t scaled =
          ((i - 255) * scheme.mantissa + scheme.negative_bias) >> scheme.bits;
      powers[i] = i < first ? 0 : static_cast<std::int32_t>(scaled);
    }
    with_tier(isa_, [&](auto tier) { simd::exponentiate<decltype(tier)>(powers); });
    std::memset(powers, 0, static_cast<std::size_t>(first) * sizeof(std::int32_t));
    std::memset(powers + 256, 0, 256 * sizeof(std::int32_t));
  }

  static simd::PackedMultiplier reciprocal(std::int64_t sum, [[maybe_unused]] const void* tables) {
    if constexpr (sizeof(In) == 1) {
      const reference::SoftmaxScale scale = reference::softmax_scale(sum, 8 * sizeof(Out));
      return simd::PackedStage({Rounding::double_round, 0, {0, 65535}})
          .pack({scale.inverse, -scale.shift});
    } else {
      const int length = detail::bit_length(static_cast<std::uint64_t>(sum));
      const std::int64_t inverse = reference::softmax_inverse(
          *static_cast<const reference::SoftmaxTables*>(tables), sum, length);
      // The powers are raised by 16 bits and the inverse by 15, which makes a Q0.31 product.
      simd::PackedMultiplier packed = simd::PackedStage({Rounding::single_round, 0, {0, 65535}})
                                          .pack({inverse << 15, 1 - length});
      packed.lift = 16;
      return packed;
    }
  }

  SoftmaxParams params_;
  reference::SoftmaxTables* tables_ = nullptr;
  float* float_powers_ = nullptr;
  simd::PackedSoftmax packed_;
};

template <class In, class Out>
Status softmax(const TensorView<In>& input, const TensorView<Out>& output, const Softmax& op = {},
               Options options = {}) {
  using Plan = SoftmaxPlan<detail::Plain<In>, Out>;
  // The reference is done with a few codes before the table of all powers would be.
  if (options.isa == Isa::best && input.elements() < (sizeof(In) == 1 ? 32 : 128)) {
    options.isa = Isa::reference;
  }
  return detail::run_elementwise(Plan::create(op, input, output, options), options, input, output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
