// quantize and dequantize of whole tensors, and of plain arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/quantize/plan.hpp"
#include "qnpu/ops/elementwise_plan.hpp"
#include "qnpu/spec/quantize.hpp"

namespace qnpu {
namespace detail {

inline namespace QNPU_BUILD {

/// A checked quantize or dequantize. It is all that a one-call form needs, which spares its callers
/// the time to compile a plan.
template <class Op, class In, class Out>
struct RealsJob {
  static constexpr bool quantizes = std::is_same_v<Op, Quantize>;

  Isa isa = Isa::reference;
  QuantizeParams params;
  simd::PackedQuantize packed;
  /// What a pass of its own adds to the reals, for `RealsForm::with_offset`.
  float offset = 0;

  Status describe(const TensorInfo& input, const TensorInfo& output, const Options& options) {
    QNPU_TRY(check_plan_types<In, Out>(Op::name(), input, output));
    // What `derive` does, less the checks that the types settle.
    constexpr DType code_type = dtype_of<std::conditional_t<quantizes, Out, In>>;
    static_assert(contains(ports::wide_codes.set, code_type), "not a type of codes");
    const TensorInfo& codes = quantizes ? output : input;
    const char* role = quantizes ? "the output" : "the input";
    QNPU_TRY(check_info(Op::name(), role, codes));
    QNPU_TRY(check_has_scale(Op::name(), role, codes));
    QNPU_TRY(params.describe(Op::name(), input, output, codes, code_type, options.engine));
    QNPU_LET(tier, resolve_isa(Op::name(), options.isa));
    const bool is_exact = !quantizes || sizeof(Out) < 4 || simd::PackedQuantize::is_exact(params);
    const bool has_kernel =
        params.form != RealsForm::in_double || (!quantizes && params.channels.count == 1);
    isa = is_exact && has_kernel ? tier : Isa::reference;
    if (!quantizes && params.form == RealsForm::with_offset && in_vectors()) {
      offset = dequantize_value(0, params.quant.scale(), params.quant.zero_point());
      params.quant = {params.quant.scale(), 0};
    }
    return {};
  }

  bool in_vectors() const { return has_vector_kernels && isa != Isa::reference; }
  std::int64_t cost() const { return params.channels.elements() * std::int64_t{sizeof(float)}; }

  // For a vector tier: the constants of each channel.
  void lay_out(Carver& carver) { packed.channels.lay_out(carver, params.channels); }
  void pack() { packed.fill<simd::quantize_may_estimate<Out>>(params); }

  void run(const In* input, Out* output, Interval range) const {
    if constexpr (quantizes) {
      const auto kernel = [&](auto tier) {
        simd::quantize<decltype(tier)>(packed, input, simd::as_stored(output), range);
      };
      if (!with_tier(isa, kernel)) {
        scalar::quantize(params, input, output, range);
      }
    } else {
      const auto kernel = [&](auto tier) {
        simd::dequantize<decltype(tier)>(packed.channels, input, output, range);
      };
      if (!with_tier(isa, kernel)) {
        scalar::dequantize(params, input, output, range);
      } else if (const float addend = offset; addend != 0) {
        for (std::int64_t i = range.begin; i < range.end; ++i) {
          output[i] += addend;
        }
      }
    }
  }
};

template <class Op, class In, class Out>
class RealsPlan : public ElementwisePlan {
 public:
  static Result<RealsPlan> create(Op op, const TensorInfo& input, const TensorInfo& output,
                                  const Options& options = {},
                                  const Memory& memory = Memory::heap()) {
    return made_by<RealsPlan>([&](RealsPlan& plan) -> Status {
      auto& job = plan.job_;
      QNPU_TRY(job.describe(input, output, options));
      QNPU_TRY(plan.start(op.name(), job.isa, job.cost()));
      plan.set_shape(input.shape);
      OwnedQuant lists;
      QNPU_TRY(plan.carve(memory, [&](Carver& carver) {
        job.in_vectors() ? job.lay_out(carver) : lists.lay_out(carver, job.params.quant);
      }));
      if (job.in_vectors()) {
        job.pack();
      } else {
        job.params.quant = lists.copy(job.params.quant);
      }
      return {};
    });
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_views(input, output, scratch, part));
    job_.run(input.data, output.data, share_of(part));
    return {};
  }

 private:
  RealsJob<Op, In, Out> job_;
};

template <class Op, class In, class Out>
Status convert_reals(const TensorView<In>& input, const TensorView<Out>& output,
                     const Options& options) {
  const char* subject = Op::name();
  RealsJob<Op, Plain<In>, Out> job;
  QNPU_TRY(job.describe(input, output, options));
  QNPU_TRY(check_dense_buffer(subject, "the input", input, input.data));
  QNPU_TRY(check_dense_buffer(subject, "the output", output, output.data));
  const std::int64_t count = job.params.channels.elements();
  QNPU_TRY(check_dense_apart(subject, input.data, output.data, count));
  Block block;
  if (job.in_vectors()) {
    QNPU_TRY(Memory::heap().carve(subject, block, [&](Carver& carver) { job.lay_out(carver); }));
    job.pack();
  }
  for_each_part(options.executor, parts_for(options.executor, job.cost()), [&](Part part) {
    job.run(input.data, output.data, part.of(count, memory_alignment));
  });
  return {};
}

/// Does a short call that is plainly right, which is over before a kernel would be ready for it.
template <class In>
bool dequantizes_at_once(const In* input, float* output, std::uint64_t count, float scale,
                         std::int32_t zero_point, const Options& options) {
  const auto elements = static_cast<std::ptrdiff_t>(count);
  const bool is_plain = count - 1 < tuning::elementwise::few_codes && options.isa == Isa::best &&
                        input != nullptr && output != nullptr && is_positive_normal(scale) &&
                        fits<In>(zero_point) && are_apart(input, elements, output, elements) &&
                        !QuantizeParams::may_have_rule(options.engine);
  if (is_plain) {
    scalar::dequantize_stretch(input, output, elements, scale, zero_point);
  }
  return is_plain;
}

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

/// float32 to int8, uint8, int16 or int32.
template <class Out>
using QuantizePlan = detail::RealsPlan<Quantize, float, Out>;

/// int8, uint8, int16 or int32 to float32.
template <class In>
using DequantizePlan = detail::RealsPlan<Dequantize, In, float>;

template <class Out>
Status quantize(const TensorView<const float>& input, const TensorView<Out>& output,
                const Options& options = {}) {
  return detail::convert_reals<Quantize>(input, output, options);
}

template <class In>
Status dequantize(const TensorView<In>& input, const TensorView<float>& output,
                  const Options& options = {}) {
  using namespace detail;
  const QuantParams& quant = input.quant;
  if (!quant.empty() && !quant.is_list() && input.layout == output.layout &&
      (input.layout == Layout::any || rank_of(input.layout) == input.shape.rank()) &&
      is_plainly_dense(output, input.shape) &&
      dequantizes_at_once(input.data, output.data,
                          static_cast<std::uint64_t>(plain_elements(input, input.shape)),
                          quant.scale(), quant.zero_point(), options)) {
    return {};
  }
  return convert_reals<Dequantize>(input, output, options);
}

// The same on `count` elements of plain arrays. They check as much, and never allocate.

template <class Out>
Status quantize(const float* input, Out* output, std::size_t count, float scale,
                std::int32_t zero_point, const Options& options = {}) {
  const Shape shape = detail::shape_of_array(count);
  return quantize(TensorView(input, shape), TensorView(output, shape, {scale, zero_point}),
                  options);
}

template <class In>
Status dequantize(const In* input, float* output, std::size_t count, float scale,
                  std::int32_t zero_point, const Options& options = {}) {
  if (detail::dequantizes_at_once(input, output, count, scale, zero_point, options)) {
    return {};
  }
  const Shape shape = detail::shape_of_array(count);
  return dequantize(TensorView(input, shape, {scale, zero_point}), TensorView(output, shape),
                    options);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
