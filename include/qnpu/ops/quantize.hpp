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

/// Stands for `Options{}`. A call with it compiles and links no rules, no threads and, where the
/// compiler's flags promise a tier, no loop but the kernel.
struct NoOptions {};
static_assert(!QuantizeParams::may_have_rule(Options{}.engine));

inline namespace QNPU_BUILD {

// A file that compiles its own kernel can fit it to the call.
#ifdef QNPU_INLINE_KERNELS
template <class Given>
using PackedFor = std::conditional_t<std::is_same_v<Given, NoOptions>, simd::PackedUsualQuantize,
                                     simd::PackedQuantize>;
#else
template <class Given>
using PackedFor = simd::PackedQuantize;
#endif

/// A checked quantize or dequantize. It is all that a one-call form needs, which spares its callers
/// the time to compile a plan.
template <class Op, class In, class Out, class Packed = simd::PackedQuantize>
struct RealsJob {
  static constexpr bool quantizes = std::is_same_v<Op, Quantize>;
  static constexpr DType code_type = dtype_of<std::conditional_t<quantizes, Out, In>>;
  static_assert(contains(ports::wide_codes.set, code_type), "not a type of codes");

  Isa isa = Isa::reference;
  QuantizeParams params;
  Packed packed;
  /// What a pass of its own adds to the reals, for `RealsForm::with_offset`.
  float offset = 0;

  /// What `derive` does, less the checks that the types settle, for the default options.
  Status describe(const TensorInfo& input, const TensorInfo& output) {
    QNPU_TRY(check_plan_types<In, Out>(Op::name(), input, output));
    const TensorInfo& codes = quantizes ? output : input;
    const char* role = quantizes ? "the output" : "the input";
    QNPU_TRY(check_info(Op::name(), role, codes));
    QNPU_TRY(check_has_scale(Op::name(), role, codes));
    constexpr Bounds bounds = bounds_of(code_type);
    return params.describe(Op::name(), input, output, codes, bounds);
  }

  Status follow(const Options& options) {
    QNPU_TRY(params.follow(options.engine, Op::name(), code_type));
    QNPU_LET(tier, resolve_isa(Op::name(), options.isa));
    const bool has_kernel =
        params.form != RealsForm::in_double || (!quantizes && params.channels.count == 1);
    isa = is_exact() && has_kernel ? tier : Isa::reference;
    if (!quantizes && params.form == RealsForm::with_offset && in_vectors()) {
      offset = dequantize_value(0, params.quant.scale(), params.quant.zero_point());
      params.quant = {params.quant.scale(), 0};
    }
    return {};
  }

  Status follow(NoOptions) {
    isa = is_exact() ? best_isa() : Isa::reference;
    return {};
  }

  bool is_exact() const {
    return !quantizes || sizeof(Out) < 4 || simd::PackedQuantize::is_exact(params);
  }

  bool in_vectors() const { return has_vector_kernels && isa != Isa::reference; }
  std::int64_t cost() const { return params.channels.elements() * std::int64_t{sizeof(float)}; }

  // For a vector tier: the constants of each channel.
  void lay_out(Carver& carver) { packed.channels.lay_out(carver, params.channels); }
  void pack() { packed.template fill<simd::quantize_may_estimate<Out>>(params); }

  template <class Tier>
  void run_kernel(const In* input, Out* output, Interval range) const {
    if constexpr (quantizes) {
      simd::quantize<Tier>(packed, input, simd::as_stored(output), range);
    } else {
      simd::dequantize<Tier>(packed.channels, input, output, range);
    }
  }

  void run(const In* input, Out* output, Interval range) const {
    const bool has_run =
        with_tier(isa, [&](auto tier) { run_kernel<decltype(tier)>(input, output, range); });
    if constexpr (quantizes) {
      if (!has_run) {
        scalar::quantize(params, input, output, range);
      }
    } else if (!has_run) {
      scalar::dequantize(params, input, output, range);
    } else if (const float addend = offset; addend != 0) {
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        output[i] += addend;
      }
    }
  }

  void run_all(const In* input, Out* output, const Options& options) const {
    for_each_part(options.executor, parts_for(options.executor, cost()), [&](Part part) {
      run(input, output, part.of(params.channels.elements(), memory_alignment));
    });
  }

  void run_all(const In* input, Out* output, NoOptions) const {
    const Interval all = {0, params.channels.elements()};
    if constexpr (std::is_same_v<Packed, simd::PackedUsualQuantize> &&
                  (!quantizes || sizeof(Out) < 4)) {
      with_tier(isa, [&](auto tier) { run_kernel<decltype(tier)>(input, output, all); });
    } else {
      run(input, output, all);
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
      QNPU_TRY(job.describe(input, output));
      QNPU_TRY(job.follow(options));
      QNPU_TRY(plan.start(op.name(), job.isa, job.cost()));
      plan.set_shape(input.shape);
      OwnedQuant lists;
      QNPU_TRY(plan.carve(memory, [&](Carver& carver) {
        job.in_vectors() ? job.lay_out(carver) : lists.lay_out(carver, job.params.quant);
      }));
      if (job.in_vectors()) {
        job.pack();
      } else {
        lists.adopt(job.params.quant);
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

template <class Op, class In, class Out, class Given>
QNPU_NOINLINE Status convert_reals(const TensorView<In>& input, const TensorView<Out>& output,
                                   const Given& options) {
  const char* subject = Op::name();
  RealsJob<Op, Plain<In>, Out, PackedFor<Given>> job;
  QNPU_TRY(job.describe(input, output));
  QNPU_TRY(job.follow(options));
  QNPU_TRY(check_dense_buffer(subject, "the input", input, input.data));
  QNPU_TRY(check_dense_buffer(subject, "the output", output, output.data));
  const std::int64_t count = job.params.channels.elements();
  QNPU_TRY(check_dense_apart(subject, input.data, output.data, count));
  Block block;
  if (job.in_vectors()) {
    QNPU_TRY(Memory::heap().carve(subject, block, [&](Carver& carver) { job.lay_out(carver); }));
    job.pack();
  }
  job.run_all(input.data, output.data, options);
  return {};
}

constexpr bool dequantizes_as_usual(const Options& options) {
  return options.isa == Isa::best && !QuantizeParams::may_have_rule(options.engine);
}
constexpr bool dequantizes_as_usual(NoOptions) {
  return true;
}

/// Does a short call that is plainly right, which is over before a kernel would be ready for it.
template <class In>
bool dequantizes_at_once(const In* input, float* output, std::uint64_t count, float scale,
                         std::int32_t zero_point) {
  const auto elements = static_cast<std::ptrdiff_t>(count);
  const bool is_plain = count - 1 < tuning::elementwise::few_codes && input != nullptr &&
                        output != nullptr && is_positive_normal(scale) && fits<In>(zero_point) &&
                        are_apart(input, elements, output, elements);
  if (is_plain) {
    scalar::dequantize_stretch(input, output, elements, scale, zero_point);
  }
  return is_plain;
}

template <class In, class Given>
Status dequantize_view(const TensorView<In>& input, const TensorView<float>& output,
                       const Given& options) {
  const QuantParams& quant = input.quant;
  if (dequantizes_as_usual(options) && !quant.empty() && !quant.is_list() &&
      input.layout == output.layout &&
      (input.layout == Layout::any || rank_of(input.layout) == input.shape.rank()) &&
      is_plainly_dense(output, input.shape) &&
      dequantizes_at_once(input.data, output.data,
                          static_cast<std::uint64_t>(plain_elements(input, input.shape)),
                          quant.scale(), quant.zero_point())) {
    return {};
  }
  return convert_reals<Dequantize>(input, output, options);
}

template <class In, class Given>
Status dequantize_array(const In* input, float* output, std::size_t count, float scale,
                        std::int32_t zero_point, const Given& options) {
  if (dequantizes_as_usual(options) &&
      dequantizes_at_once(input, output, count, scale, zero_point)) {
    return {};
  }
  const Shape shape = shape_of_array(count);
  return convert_reals<Dequantize>(TensorView(input, shape, {scale, zero_point}),
                                   TensorView(output, shape), options);
}

template <class Out, class Given>
Status quantize_array(const float* input, Out* output, std::size_t count, float scale,
                      std::int32_t zero_point, const Given& options) {
  const Shape shape = shape_of_array(count);
  return convert_reals<Quantize>(TensorView(input, shape),
                                 TensorView(output, shape, {scale, zero_point}), options);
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
Status quantize(const TensorView<const float>& input, const TensorView<Out>& output) {
  return detail::convert_reals<Quantize>(input, output, detail::NoOptions{});
}
template <class Out>
Status quantize(const TensorView<const float>& input, const TensorView<Out>& output,
                const Options& options) {
  return detail::convert_reals<Quantize>(input, output, options);
}

template <class In>
Status dequantize(const TensorView<In>& input, const TensorView<float>& output) {
  return detail::dequantize_view(input, output, detail::NoOptions{});
}
template <class In>
Status dequantize(const TensorView<In>& input, const TensorView<float>& output,
                  const Options& options) {
  return detail::dequantize_view(input, output, options);
}

// The same on `count` elements of plain arrays. They check as much, and never allocate.

template <class Out>
Status quantize(const float* input, Out* output, std::size_t count, float scale,
                std::int32_t zero_point) {
  return detail::quantize_array(input, output, count, scale, zero_point, detail::NoOptions{});
}
template <class Out>
Status quantize(const float* input, Out* output, std::size_t count, float scale,
                std::int32_t zero_point, const Options& options) {
  return detail::quantize_array(input, output, count, scale, zero_point, options);
}

template <class In>
Status dequantize(const In* input, float* output, std::size_t count, float scale,
                  std::int32_t zero_point) {
  return detail::dequantize_array(input, output, count, scale, zero_point, detail::NoOptions{});
}
template <class In>
Status dequantize(const In* input, float* output, std::size_t count, float scale,
                  std::int32_t zero_point, const Options& options) {
  return detail::dequantize_array(input, output, count, scale, zero_point, options);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
