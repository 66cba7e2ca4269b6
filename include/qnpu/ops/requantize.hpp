// requantize of whole tensors, and of plain arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/quantize/plan.hpp"
#include "qnpu/ops/elementwise_plan.hpp"
#include "qnpu/spec/quantize.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// Between any two of int8, uint8, int16 and int32.
template <class In, class Out>
class RequantizePlan : public detail::ElementwisePlan {
 public:
  static Result<RequantizePlan> create(const Requantize& op, const TensorInfo& input,
                                       const TensorInfo& output, const Options& options = {},
                                       const Memory& memory = Memory::heap()) {
    QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    return make(params, input.shape, options.isa, memory, false);
  }

  /// The one-call form, which searches for a cheaper formula only where one run repays it.
  static Status run_once(const Requantize& op, const TensorView<const In>& input,
                         const TensorView<Out>& output, const Options& options) {
    using namespace detail;
    QNPU_TRY(check_plan_types<In, Out>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    // The plain loop of one channel needs nothing that a plan holds.
    const std::int64_t count = has_vector_kernels ? 0 : plain_elements(input, input.shape);
    if (count != 0 && params.channels.count == 1 && options.isa == Isa::best &&
        options.executor == nullptr && is_plainly_dense(output, input.shape) &&
        are_apart_or_in_place(input.data, output.data, count)) {
      const Multiplier multiplier = params.multiplier(0);
      scalar::requantize(params, &multiplier, input.data, output.data, {0, count});
      return {};
    }
    return run_elementwise(make(params, input.shape, options.isa, Memory::heap(), true), options,
                           input, output);
  }

  /// From checked parameters, with `multiplier_of(channel)` in place of their own multipliers.
  template <class MultiplierOf>
  static Result<RequantizePlan> from_params(const RequantizeParams& params, const Shape& shape,
                                            Isa isa, const Memory& memory,
                                            MultiplierOf multiplier_of, bool runs_once = true) {
    return made_by<RequantizePlan>([&](RequantizePlan& plan) -> Status {
      const char* subject = Requantize::name();
      QNPU_TRY(plan.start(subject, resolve_isa(subject, isa), 4 * shape.elements()));
      const bool in_vectors = has_kernels(plan.isa_);
      const std::int64_t channels = params.channels.count;
      detail::OwnedQuant input_lists;
      detail::OwnedQuant output_lists;
      const auto lay_out = [&](Carver& carver) {
        input_lists.lay_out(carver, params.input);
        output_lists.lay_out(carver, params.output);
        plan.multipliers_ = carver.take<Multiplier>(channels > 1 ? channels : 0);
        if (in_vectors) {
          plan.packed_.channels.lay_out(carver, params.channels);
          plan.packed_.channels.lay_out_multipliers(carver);
        }
      };
      if (channels > 1 || params.input.is_per_channel() || params.output.is_per_channel()) {
        QNPU_TRY(plan.carve(memory, lay_out));
      } else {
        plan.packed_.channels.take_one(params.channels);
      }
      plan.set_shape(shape);
      Multiplier* multipliers = channels > 1 ? plan.multipliers_ : &plan.multiplier_;
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        multipliers[channel] = multiplier_of(channel);
      }
      plan.params_ = params;
      input_lists.adopt(plan.params_.input);
      output_lists.adopt(plan.params_.output);
      plan.params_.given = {};
      if (in_vectors && plan.packed_.fill(params, multipliers, dtype_of<In>)) {
        plan.tabulate(!runs_once || plan.elements_ >= 131072);
      } else {
        plan.isa_ = Isa::reference;
      }
      return {};
    });
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_views(input, output, scratch, part));
    const Interval range = share_of(part);
    const auto in_vectors = [&](auto tier) {
      using Tier = decltype(tier);
      auto* stored = simd::as_stored(output.data);
      if constexpr (maps_bytes) {
        if (has_map()) {
          return simd::map_bytes<Tier>(map_, simd::as_stored(input.data) + range.begin,
                                       stored + range.begin, range.size());
        }
      }
      simd::requantize<Tier>(packed_, input.data, stored, range);
    };
    if (!with_tier(isa_, in_vectors)) {
      scalar::requantize(params_, params_.channels.count > 1 ? multipliers_ : &multiplier_,
                         input.data, output.data, range);
    }
    return {};
  }

 private:
  static constexpr bool maps_bytes = sizeof(In) == 1 && sizeof(Out) == 1;
  struct NoMap {};

  static Result<RequantizePlan> make(const RequantizeParams& params, const Shape& shape, Isa isa,
                                     const Memory& memory, bool runs_once) {
    const auto multiplier_of = [&](std::int64_t channel) { return params.multiplier(channel); };
    return from_params(params, shape, isa, memory, multiplier_of, runs_once);
  }

  /// A smaller tensor is done before its table would be.
  bool has_map() const {
    return params_.channels.count == 1 && params_.channels.elements() >= 1024;
  }

  void tabulate([[maybe_unused]] bool is_thorough) {
    if constexpr (maps_bytes) {
      if (!has_map()) {
        return;
      }
      const simd::ChannelValues& values = packed_.channels[0];
      const simd::AffineHint hint{simd::RealAffine::of(packed_.stage, values.multiplier),
                                  std::is_signed_v<In>,
                                  values.zero_point,
                                  values.output_zero_point,
                                  packed_.output_bounds,
                                  is_thorough};
      with_tier(isa_, [&](auto tier) {
        const auto* codes = reinterpret_cast<const In*>(simd::every_byte.bytes);
        simd::requantize<decltype(tier)>(packed_, codes, map_.table, {0, 256});
        simd::simplify<decltype(tier)>(map_, &hint);
      });
    }
  }

  RequantizeParams params_;
  /// One multiplier is held here, and several in the plan's memory.
  Multiplier multiplier_;
  Multiplier* multipliers_ = nullptr;
  simd::PackedRequantize packed_;
  std::conditional_t<maps_bytes, simd::ByteMap, NoMap> map_ = {};
};

template <class In, class Out>
Status requantize(const TensorView<In>& input, const TensorView<Out>& output,
                  const Requantize& op = {}, const Options& options = {}) {
  return RequantizePlan<detail::Plain<In>, Out>::run_once(op, input, output, options);
}

// The same on `count` elements of plain arrays. They check as much, and never allocate.

/// `stage(input[i], multiplier)`, with the stage's bounds held within `Out`. The engine of the
/// options plays no part.
template <class In, class Out>
Status requantize(const In* input, Out* output, std::size_t count, Multiplier multiplier,
                  const OutputStage& stage = {}, const Options& options = {}) {
  const char* subject = Requantize::name();
  const Shape shape = detail::shape_of_array(count);
  const TensorView from(input, shape);
  const TensorView to(output, shape, {1, stage.zero_point});
  QNPU_TRY(detail::check_each_port(subject, Requantize::signature, {&from}, to));
  if (stage.bounds.low > stage.bounds.high) {
    return invalid(subject, "the bounds {} and {} are not a range", stage.bounds.low,
                   stage.bounds.high);
  }
  RequantizeParams params{{1, 1, shape[0]}, from.quant, to.quant, {}, {}, {}, stage};
  const Bounds whole = bounds_of(to.dtype);
  params.stage.bounds = {whole.clamp(stage.bounds.low), whole.clamp(stage.bounds.high)};
  const auto plan = RequantizePlan<In, Out>::from_params(params, shape, options.isa, {nullptr, 0},
                                                         [&](std::int64_t) { return multiplier; });
  return detail::run_elementwise(plan, options, from, to);
}

/// int8 codes as uint8, or the reverse: the same real numbers, around a zero point that is 128
/// higher or lower. It runs in place too.
template <class In, class Out>
Status change_signedness(const In* input, Out* output, std::size_t count,
                         const Options& options = {}) {
  static_assert(sizeof(In) == 1 && sizeof(Out) == 1 &&
                std::is_signed_v<In> != std::is_signed_v<Out>);
  const char* subject = "change_signedness";
  const Shape shape = detail::shape_of_array(count);
  const TensorView from(input, shape);
  const TensorView to(output, shape);
  QNPU_TRY(check_shape(subject, "the input", shape));
  QNPU_TRY(check_view(subject, "the input", from));
  QNPU_TRY(check_view(subject, "the output", to));
  QNPU_TRY(check_apart_or_in_place(subject, "the input", from, to));
  QNPU_LET(isa, resolve_isa(subject, options.isa));
  const auto in_vectors = [&](auto tier) {
    simd::flip_bits<decltype(tier)>(128, simd::as_stored(input), simd::as_stored(output), shape[0]);
  };
  if (!with_tier(isa, in_vectors)) {
    for (std::size_t i = 0; i < count; ++i) {
      output[i] = static_cast<Out>(input[i] ^ 128);
    }
  }
  return {};
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
