// Any operator in two halves: a sum for each element, and a stage for each channel that makes a
// code of it. An operator that has no accumulator gives its result as the sum, and a stage that
// only adds the zero point and clamps.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "qnpu/check/estimate/products.hpp"

namespace qnpu::detail::estimate {

struct Channel {
  ChannelParams params;
  OutputStage output;
  bool adds_real_bias = false;
  /// The accumulator's bits, or 0 where it is wide enough.
  int width = 0;
  bool wraps = false;
  bool narrows_before_bias = false;

  void narrow(int bits, bool wrapping, bool is_before_bias) {
    width = bits;
    wraps = wrapping;
    narrows_before_bias = is_before_bias;
  }

  Index accumulator(Index sum) const {
    if (width == 0) {
      return saturating_add(sum, params.bias);
    }
    return narrows_before_bias ? saturating_add(narrowed(sum, width, wraps), params.bias)
                               : narrowed(saturating_add(sum, params.bias), width, wraps);
  }

  Index unclamped(Index sum) const {
    return adds_real_bias ? reference::with_real_bias(output, params, accumulator(sum))
                          : output.unclamped(accumulator(sum), params.multiplier);
  }
  std::int32_t code(Index sum) const { return output.bounds.clamp(unclamped(sum)); }

  /// The code before it is rounded and clamped.
  double steps(Index sum) const {
    const double bias = widen(params.real_bias) * widen(params.real_bias_scale);
    return (real(accumulator(sum)) + bias) * params.multiplier.value() + output.zero_point;
  }
};

inline constexpr Multiplier times_one = {power_of_two(30), 1};

struct Term {
  Index sum = 0;
  Index channel = 0;
};

struct Stage {
  List<Channel> channels;
  DType dtype = DType::int8;
  /// False where the sum is already a result.
  bool rescales = false;
  bool has_bias = false;
  /// The two "channels" are the inputs from zero up, and the negative ones.
  bool has_branches = false;
  std::int32_t input_zero_point = 0;

  std::int32_t code(Term term) const { return channels[term.channel].code(term.sum); }
  double steps(Term term) const { return channels[term.channel].steps(term.sum); }

  std::string channels_text(const List<Index>& indices) const {
    if (indices.count() == channels.count()) {
      return has_branches ? "both branches" : "every channel";
    }
    return !has_branches ? indices_text("channel", indices)
                         : (indices[0] == 0 ? "the inputs from zero up" : "the negative inputs");
  }
};

/// A kernel up to its last stage, as some hypothesis has it.
struct Sums {
  std::shared_ptr<const Trial> trial;
  std::shared_ptr<const Stage> stage;
  /// One of these two gives the sums.
  std::optional<Products> products = std::nullopt;
  std::function<Term(Index)> term = {};
  Faults faults = {};
  /// The sums are no longer those of the trial.
  bool is_beyond_trial = false;

  Sums with(Products changed, const Fault& fault) const {
    return {trial, stage, std::move(changed), {}, faults + Faults{fault}, true};
  }

  bool has_other_weights() const {
    return std::any_of(faults.begin(), faults.end(), [](const Fault& fault) {
      return fault.cause == "weights" || fault.cause == "weight-layout";
    });
  }

  List<Term> all_terms() const {
    List<Term> terms = List<Term>::filled(trial->call.outputs[0].elements());
    const List<Index> sums = products ? products->all_sums() : List<Index>();
    for (Index pixel = 0; products && pixel < products->pixels(); ++pixel) {
      for (Cell at = products->cell(pixel, 0); at.channel < products->filters(); ++at.channel) {
        const Index position = products->position(at);
        terms[position] = {sums[position], at.channel};
      }
    }
    for (Index i = 0; !products && i < terms.count(); ++i) {
      terms[i] = term(i);
    }
    return terms;
  }
};

/// Single terms. It is quickest when those of a channel come together.
class TermReader {
 public:
  explicit TermReader(const Sums& sums) : sums_(sums) {}

  Term operator()(Index position) {
    if (!sums_.products) {
      return sums_.term(position);
    }
    const Products& products = *sums_.products;
    const Cell at = products.cell(position);
    if (at.channel != filter_) {
      filter_ = at.channel;
      weights_ = products.filter(filter_);
    }
    products.taps(at, sources_);
    products.window(sources_, products.group_of(filter_), values_);
    return {products.sum(sources_, values_, weights_) + products.fraction_of_sum(filter_, values_),
            filter_};
  }

 private:
  const Sums& sums_;
  Index filter_ = -1;
  Codes weights_;
  Codes values_;
  List<Index> sources_;
};

inline Stage plain_stage(const TensorInfo& output, Index channels, Bounds bounds) {
  const std::int32_t zero_point = is_float(output.dtype) ? 0 : output.quant.zero_point();
  const Channel channel{{0, times_one}, {Rounding::single_round, zero_point, bounds}};
  return {List<Channel>::filled(channels, channel), output.dtype};
}

inline Stage stage_of(const DefinedCase& defined, const Products& products,
                      const TensorInfo& output) {
  Stage stage = plain_stage(output, products.filters(),
                            products.pool ? products.pool->bounds : bounds_of(output.dtype));
  const auto* layer = defined.definition.params_if<ConvDerivation>();
  const auto* matmul = defined.definition.params_if<MatMulParams>();
  stage.has_bias = layer != nullptr;
  stage.rescales = layer != nullptr || (matmul != nullptr && !matmul->gives_sums);
  for (Index i = 0; stage.rescales && i < products.filters(); ++i) {
    stage.channels[i] =
        layer != nullptr
            ? Channel{layer->channel(i, defined.operands()), layer->params.stage,
                      layer->params.adds_real_bias}
            : Channel{{0, matmul->multiplier(0, i % matmul->geometry.right.lines)}, matmul->stage};
  }
  return stage;
}

/// Whether the two halves give what the steps give.
inline bool agrees_with(const Sums& sums, const Tracer& tracer) {
  TermReader read(sums);
  const Index count = sums.trial->call.outputs[0].elements();
  for (Index i = 0; i < 32; ++i) {
    const Index position = i == 31 ? count - 1 : scattered(i, 32, count);
    const Term term = read(position);
    if (sums.stage->channels[term.channel].unclamped(term.sum) != tracer(position).unclamped) {
      return false;
    }
  }
  return true;
}

/// By the operator's `step`, with a multiplier for each channel or for each sign of the sum.
inline Sums rescaling_sums(Sums sums, const Tracer& tracer, const Definition& definition) {
  const Case& call = sums.trial->call;
  const TensorInfo output = output_info(call, 0);
  const Grid grid(output);
  const auto* slopes = definition.params_if<UnaryParams>();
  Stage stage{{}, output.dtype, true, definition.params_if<ConvDerivation>() != nullptr};
  stage.has_branches = slopes != nullptr && slopes->second_multiplier != slopes->multiplier;
  stage.input_zero_point = call.inputs[0].info().quant.zero_point();
  for (Index i = 0; i < (stage.has_branches ? 2 : grid.channels); ++i) {
    const Step step =
        tracer(stage.has_branches ? 0 : i * (grid.channels_first ? grid.height * grid.width : 1));
    const Multiplier multiplier = !stage.has_branches
                                      ? step.multiplier
                                      : (i == 0 ? slopes->multiplier : slopes->second_multiplier);
    stage.channels.push_back({{step.bias, multiplier}, step.stage});
  }
  sums.term = [tracer, grid, by_sign = stage.has_branches](Index position) {
    const Index sum = tracer(position).sum;
    return Term{sum, by_sign ? (sum < 0 ? 1 : 0) : grid.channel(position)};
  };
  sums.stage = std::make_shared<const Stage>(std::move(stage));
  return sums;
}

/// For results that are given as codes, or as `ordered` floats.
inline Sums plain_sums(Sums sums, const std::function<Index(Index)>& result, Bounds bounds) {
  const TensorInfo output = output_info(sums.trial->call, 0);
  const Grid grid(output);
  sums.stage = std::make_shared<const Stage>(plain_stage(output, grid.channels, bounds));
  sums.term = [result, grid,
               zero_point = sums.stage->channels[0].output.zero_point](Index position) {
    return Term{result(position) - zero_point, grid.channel(position)};
  };
  return sums;
}

inline Sums plain_sums(const Sums& sums, const Tensor& output) {
  const DType dtype = output.info().dtype;
  return plain_sums(
      sums, [output, dtype](Index i) { return code_at(dtype, output.data(), i); },
      all_codes(dtype));
}

inline namespace QNPU_BUILD {

/// Of the first output, which must have elements.
inline Result<Sums> sums_of(Trial changed, const Faults& faults, const RunOptions& options) {
  Sums sums{std::make_shared<const Trial>(std::move(changed)), {}, std::nullopt, {}, faults};
  const Case& call = sums.trial->call;
  const TensorInfo output = output_info(call, 0);
  QNPU_LET(defined, define_case(call));
  QNPU_LET(tracer, make_tracer(*sums.trial));
  if (!tracer && !sums.trial->quirks.keeps_arithmetic()) {
    return unsupported(name(call.op), "this operator has no such arithmetic to change");
  }
  if (defined.definition.has_source()) {
    const auto copied = [defined, dtype = output.dtype](Index position) {
      const Source from = defined.definition.source(defined.operands(), position);
      return from.position >= 0 ? code_at(dtype, defined.inputs[from.input].data, from.position)
             : is_float(dtype)  ? ordered(from.fill)
                               : static_cast<std::int32_t>(clamped(from.fill, -0x1p31, 0x1p31 - 1));
    };
    return plain_sums(sums, copied, all_codes(output.dtype));
  }
  if (!tracer) {
    QNPU_LET(outputs, run_case(call, options));
    return plain_sums(sums, outputs[0]);
  }
  if (sums.trial->quirks.keeps_arithmetic() && call.inputs[0].elements() > 0) {
    Sums windowed = sums;
    if ((windowed.products = products_of(defined.definition, call))) {
      windowed.stage = std::make_shared<const Stage>(stage_of(defined, *windowed.products, output));
      if (agrees_with(windowed, tracer)) {
        return windowed;
      }
    }
  }
  const Step first = tracer(0);
  if (first.has_multiplier) {
    if (Sums split = rescaling_sums(sums, tracer, defined.definition); agrees_with(split, tracer)) {
      return split;
    }
  }
  return plain_sums(
      sums, [tracer](Index i) { return tracer(i).unclamped; }, first.stage.bounds);
}

}  // namespace QNPU_BUILD

}  // namespace qnpu::detail::estimate
