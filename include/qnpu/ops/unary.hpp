// relu, clip, leaky_relu, sigmoid, tanh and hard_swish.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/unary/plan.hpp"
#include "qnpu/ops/elementwise_plan.hpp"
#include "qnpu/spec/curves.hpp"
#include "qnpu/spec/relu.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// From 8 bits to 8 bits, every operator is a table. It runs in place too.
template <class In, class Out = In>
class UnaryPlan : public detail::ElementwisePlan {
 public:
  template <class Op>
  static Result<UnaryPlan> create(const Op& op, const TensorInfo& input, const TensorInfo& output,
                                  const Options& options = {},
                                  const Memory& /*memory*/ = Memory::heap()) {
    return make(op, input, output, options, false);
  }

  /// The one-call forms, which prepare only what one run repays.
  template <class Op>
  static Status run_once(const Op& op, const TensorView<const In>& input,
                         const TensorView<Out>& output, const Options& options) {
    return detail::run_elementwise(make(op, input, output, options, true), options, input, output);
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_views(input, output, scratch, part));
    const Interval range = share_of(part);
    apply(input.data + range.begin, output.data + range.begin, range.size());
    return {};
  }

  /// The same on any `count` elements, unchecked.
  void apply(const In* input, Out* output, std::int64_t count) const {
    const auto in_vectors = [&](auto tier) {
      using Tier = decltype(tier);
      if constexpr (maps_bytes) {
        const std::uint8_t* from = simd::as_stored(input);
        std::uint8_t* to = simd::as_stored(output);
        if (mirrored_.quarters == 0 || !simd::map_mirrored<Tier>(mirrored_, from, to, count)) {
          simd::map_bytes<Tier>(table_, from, to, count);
        }
      } else if (params_.form == UnaryForm::rescale) {
        simd::rescale_by_sign<Tier>(slopes_, input, simd::as_stored(output), count);
      } else if constexpr (sizeof(In) == 2) {
        simd::follow_curve<Tier>(curve_, input, simd::as_stored(output), count);
      }
    };
    if (with_tier(isa_, in_vectors)) {
      return;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      if (sizeof(In) == 1 && has_table_) {
        output[i] = static_cast<Out>(table_.table[static_cast<std::uint8_t>(input[i])]);
      } else {
        output[i] = static_cast<Out>(reference::unary_code(params_, input[i]));
      }
    }
  }

  Status prepare(const char* subject, const UnaryParams& params, const Shape& shape,
                 const Options& options, bool runs_once = false) {
    QNPU_TRY(start(subject, resolve_isa(subject, options.isa), 2 * shape.elements()));
    params_ = params;
    set_shape(shape);
    if (runs_once && options.isa == Isa::best && elements_ <= few_codes()) {
      isa_ = Isa::reference;
    } else {
      choose_method(!runs_once || elements_ >= 131072);
    }
    return {};
  }

 private:
  static constexpr bool maps_bytes = sizeof(In) == 1 && sizeof(Out) == 1;
  struct WideTable {
    Out table[sizeof(In) == 1 ? 256 : 1];
  };

  /// The reference is done with so many codes before their table would be.
  std::int64_t few_codes() const {
    if (params_.form == UnaryForm::rescale || sizeof(In) == 2) {
      return 16;
    }
    return 240;
  }

  template <class Op>
  static Result<UnaryPlan> make(const Op& op, const TensorInfo& input, const TensorInfo& output,
                                const Options& options, bool runs_once) {
    return made_by<UnaryPlan>([&](UnaryPlan& plan) -> Status {
      QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
      QNPU_LET(params, derive(op, input, output, options.engine));
      return plan.prepare(op.name(), params, input.shape, options, runs_once);
    });
  }

  void choose_method([[maybe_unused]] bool is_thorough) {
    has_table_ = sizeof(In) == 1;
    bool rescales = params_.form == UnaryForm::rescale && has_kernels(isa_);
    if (rescales) {
      slopes_ = simd::PackedSlopes::of(params_);
      rescales = slopes_.is_exact();
    }
    if constexpr (sizeof(In) == 1) {
      if (!rescales) {
        detail::tabulate<In>(params_, table_.table);
      }
    }
    if constexpr (maps_bytes) {
      with_tier(isa_, [&](auto tier) { finish_map<decltype(tier)>(rescales, is_thorough); });
    } else if (!rescales) {
      const bool follows_curve =
          sizeof(In) == 2 && has_kernels(isa_) && curve_.pack(params_, reference::sigmoid_knots);
      isa_ = follows_curve ? isa_ : Isa::reference;
    }
  }

  template <class Tier>
  void finish_map(bool rescales, bool is_thorough) {
    simd::AffineHint hint{{},
                          std::is_signed_v<In>,
                          params_.input_zero_point,
                          params_.stage.zero_point,
                          params_.stage.bounds,
                          is_thorough};
    if (rescales) {
      const auto* codes = reinterpret_cast<const In*>(simd::every_byte.bytes);
      simd::rescale_by_sign<Tier>(slopes_, codes, table_.table, 256);
      hint.affine = simd::RealAffine::of(slopes_.positive.stage, slopes_.positive.multiplier);
    } else {
      hint.affine = {detail::widen(params_.input_scale) / detail::widen(params_.output_scale), 0.5,
                     0.5};
    }
    const bool is_straight = rescales ? !slopes_.has_two_slopes
                                      : params_.form == UnaryForm::real_identity ||
                                            params_.form == UnaryForm::scale_and_offset;
    simd::simplify<Tier>(table_, is_straight ? &hint : nullptr);
    if (!rescales && table_.method == simd::ByteMap::Method::table) {
      detail::find_mirror(table_.table, std::is_signed_v<In>, params_.input_zero_point, mirrored_);
    }
  }

  UnaryParams params_;
  bool has_table_ = false;
  simd::PackedSlopes slopes_;
  simd::PackedCurve curve_;
  simd::MirroredTable mirrored_;
  std::conditional_t<maps_bytes, simd::ByteMap, WideTable> table_ = {};
};

template <class In, class Out>
Status relu(const TensorView<In>& input, const TensorView<Out>& output, const Relu& op = {},
            const Options& options = {}) {
  return UnaryPlan<detail::Plain<In>, Out>::run_once(op, input, output, options);
}

template <class In, class Out>
Status clip(const TensorView<In>& input, const TensorView<Out>& output, const Clip& op,
            const Options& options = {}) {
  return UnaryPlan<detail::Plain<In>, Out>::run_once(op, input, output, options);
}

template <class In, class Out>
Status leaky_relu(const TensorView<In>& input, const TensorView<Out>& output, const LeakyRelu& op,
                  const Options& options = {}) {
  return UnaryPlan<detail::Plain<In>, Out>::run_once(op, input, output, options);
}

template <class In, class Out>
Status sigmoid(const TensorView<In>& input, const TensorView<Out>& output,
               const Options& options = {}) {
  return UnaryPlan<detail::Plain<In>, Out>::run_once(Sigmoid{}, input, output, options);
}

template <class In, class Out>
Status tanh(const TensorView<In>& input, const TensorView<Out>& output,
            const Options& options = {}) {
  return UnaryPlan<detail::Plain<In>, Out>::run_once(Tanh{}, input, output, options);
}

template <class In, class Out>
Status hard_swish(const TensorView<In>& input, const TensorView<Out>& output,
                  const Options& options = {}) {
  return UnaryPlan<detail::Plain<In>, Out>::run_once(HardSwish{}, input, output, options);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
