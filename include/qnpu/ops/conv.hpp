// conv2d, depthwise_conv2d, transpose_conv2d and fully_connected.
#pragma once

#include <cstdint>
#include <new>
#include <type_traits>

#include "qnpu/kernels/conv/plan.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/spec/conv.hpp"

namespace qnpu {
namespace detail {
inline namespace QNPU_BUILD {

/// All of a `ConvPlan` that does not depend on its types.
class UntypedConvPlan : public PlanBase {
 public:
  Status prepare(const char* subject, const ConvDerivation& derivation, const TensorInfo& input,
                 const AnyConstView& weights, const AnyConstView& bias, const TensorInfo& output,
                 const Options& options, const Memory& memory) {
    QNPU_TRY(check_dense_view(subject, "the weight tensor", weights, weights.shape));
    QNPU_TRY(check_bias_values(subject, bias));
    input_ = input.shape;
    output_ = output.shape;
    params_ = derivation.params;
    const Filter& filter = params_.geometry.filter;
    QNPU_TRY(start(subject, resolve_isa(subject, options.isa), 0));
    const bool borrows = options.borrow_weights && !is_packed(weights.dtype);
    const bool has_kernel =
        kernel_.choose(derivation, weights, bias, input.dtype, output.dtype, isa_, borrows);
    isa_ = has_kernel ? isa_ : Isa::reference;
    cost_ =
        detail::saturating_multiply(output_.elements(), 3 + filter.depth() / (has_kernel ? 3 : 1));
    std::uint8_t* own_weights = nullptr;
    const std::int64_t copied =
        is_packed(weights.dtype) || !(borrows || has_kernel) ? weights.elements() : 0;
    QNPU_TRY(carve(memory, [&](Carver& carver) {
      channels_ = carver.take<ChannelParams>(filter.outputs);
      own_weights = carver.take<std::uint8_t>(copied);
      if (has_kernel) {
        kernel_.lay_out(carver);
      }
    }));
    for (std::int64_t channel = 0; channel < filter.outputs; ++channel) {
      // In place, since a copy would wait for the narrow stores before it.
      new (channels_ + channel) ChannelParams(derivation.channel(channel, bias));
    }
    unpack_to_bytes(weights.dtype, weights.data, own_weights, static_cast<std::size_t>(copied));
    weights_ = copied > 0 ? own_weights : weights.data;
    if (has_kernel) {
      kernel_.pack(channels_, weights_);
      scratch_bytes_ = kernel_.scratch_bytes();
    }
    return {};
  }

 protected:
  ConvKernel kernel_;
  ConvParams params_;
  ChannelParams* channels_ = nullptr;
  const void* weights_ = nullptr;
  /// In place of `scalar::conv`, unless it is null.
  scalar::MatrixLoop matrix_loop_ = nullptr;
  Shape input_;
  Shape output_;
};

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

template <class In, class Out = In>
class ConvPlan : public detail::UntypedConvPlan {
 public:
  /// `Op` is `Conv2d`, `DepthwiseConv2d`, `TransposeConv2d` or `FullyConnected`. For no bias, pass
  /// `{}`.
  template <class Op>
  static Result<ConvPlan> create(const Op& op, const TensorInfo& input, const AnyConstView& weights,
                                 const AnyConstView& bias, const TensorInfo& output,
                                 const Options& options = {},
                                 const Memory& memory = Memory::heap()) {
    return made_by<ConvPlan>([&](ConvPlan& plan) -> Status {
      QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
      QNPU_LET(derivation, derive(op, input, weights, bias, output, options.engine));
      return plan.template prepare<std::is_same_v<Op, FullyConnected>>(
          op.name(), derivation, input, weights, bias, output, options, memory);
    });
  }

  /// Only a program with a layer that `MayBeMatrix` links the loop for one.
  template <bool MayBeMatrix = true, class... Arguments>
  QNPU_INLINE Status prepare(const char* subject, const ConvDerivation& derivation,
                             const TensorInfo& input, const Arguments&... arguments) {
    const Status status = UntypedConvPlan::prepare(subject, derivation, input, arguments...);
    if constexpr (MayBeMatrix) {
      if (status.ok() && isa_ == Isa::reference &&
          scalar::suits_matrix(params_, input.dtype, channels_)) {
        matrix_loop_ = scalar::multiply_matrix<In, Out>;
      }
    }
    return status;
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(input, input_, output, output_, scratch, part));
    if (detail::ConvKernel::exists && isa_ != Isa::reference) {
      kernel_.run(input.data, output.data, scratch.data, part);
      return {};
    }
    const Image& image = params_.geometry.output;
    const Interval pixels = part.of(image.channels == 0 ? 0 : image.batch * image.size().area());
    const auto* weights = static_cast<const std::uint8_t*>(weights_);
    if (matrix_loop_ != nullptr) {
      matrix_loop_(params_, channels_, input.data, weights, output.data, pixels);
    } else {
      scalar::conv(params_, channels_, input.data, weights, output.data, pixels);
    }
    return {};
  }
};

/// The one-call form of any operator with weights.
template <class Op, class In, class Out>
Status convolve(const TensorView<In>& input, const AnyConstView& weights, const AnyConstView& bias,
                const TensorView<Out>& output, const Op& op, Options options = {}) {
  options.borrow_weights = true;
  QNPU_LET(plan,
           ConvPlan<detail::Plain<In>, Out>::create(op, input, weights, bias, output, options));
  QNPU_TRY(check_view(op.name(), "the output", output));
  QNPU_TRY(check_apart(op.name(), "the weights", weights, output));
  return run_plan(plan, options.executor, input, output);
}

template <class In, class Out>
Status conv2d(const TensorView<In>& input, const AnyConstView& weights, const AnyConstView& bias,
              const TensorView<Out>& output, const Conv2d& op = {}, const Options& options = {}) {
  return convolve(input, weights, bias, output, op, options);
}

template <class In, class Out>
Status depthwise_conv2d(const TensorView<In>& input, const AnyConstView& weights,
                        const AnyConstView& bias, const TensorView<Out>& output,
                        const DepthwiseConv2d& op = {}, const Options& options = {}) {
  return convolve(input, weights, bias, output, op, options);
}

template <class In, class Out>
Status transpose_conv2d(const TensorView<In>& input, const AnyConstView& weights,
                        const AnyConstView& bias, const TensorView<Out>& output,
                        const TransposeConv2d& op = {}, const Options& options = {}) {
  return convolve(input, weights, bias, output, op, options);
}

template <class In, class Out>
Status fully_connected(const TensorView<In>& input, const AnyConstView& weights,
                       const AnyConstView& bias, const TensorView<Out>& output,
                       const FullyConnected& op = {}, const Options& options = {}) {
  return convolve(input, weights, bias, output, op, options);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
