// concat and split: one whole tensor and its pieces along an axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "qnpu/core/executor.hpp"
#include "qnpu/shape/rearrange.hpp"
#include "qnpu/spec/unary.hpp"

namespace qnpu {
namespace detail {

constexpr bool quantization_differs(const TensorInfo& input, const TensorInfo& output) {
  return is_integer(input.dtype) && !input.quant.empty() && !output.quant.empty() &&
         input.quant != output.quant;
}

}  // namespace detail

/// Whether concat must rescale this input, rather than copy its codes.
constexpr bool needs_rescale(const TensorInfo& input, const TensorInfo& output) {
  return detail::quantization_differs(input, output) && !input.quant.is_per_channel() &&
         !output.quant.is_per_channel();
}

namespace detail {

/// Whether each channel of `input`, placed at `offset` along `axis`, has the output's parameters.
constexpr bool keeps_channels(const TensorInfo& input, const TensorInfo& output, int axis,
                              std::int64_t offset) {
  const int along = channel_axis(output.quant.is_per_channel() ? output : input);
  bool same = input.layout != Layout::hwim && output.layout != Layout::hwim &&
              (!input.quant.is_per_channel() || channel_axis(input) == along);
  for (std::int64_t i = 0; same && i < input.shape[along]; ++i) {
    const std::int64_t channel = along == axis ? offset + i : i;
    same = input.quant.scale(i) == output.quant.scale(channel) &&
           input.quant.zero_point(i) == output.quant.zero_point(channel);
  }
  return same;
}

constexpr Status check_joinable(const TensorInfo& input, const TensorInfo& output, int axis,
                                std::int64_t offset) {
  if (needs_rescale(input, output)) {
    return is_activation_type(input.dtype)
               ? Status{}
               : unsupported(
                     "concat",
                     "an input's quantization is not the output's, and {} cannot be rescaled",
                     name(input.dtype));
  }
  if (quantization_differs(input, output) && !keeps_channels(input, output, axis, offset)) {
    return unsupported("concat",
                       "with per-channel quantization, each input's channels must have the "
                       "output's scales and zero points");
  }
  return {};
}

template <class Tensors>
constexpr Result<int> check_pieces(const char* subject, std::int64_t axis, const char* role,
                                   const Tensors& pieces, const TensorInfo& whole) {
  for (const TensorInfo& piece : pieces) {
    QNPU_TRY(check_info(subject, role, piece));
    QNPU_TRY(check_dtype(subject, role, piece.dtype, whole.dtype));
    QNPU_TRY(check_same_layout(subject, piece, whole));
  }
  return normalize_axis(axis, whole.shape.rank()).in(subject);
}

/// Calls `visit(position in the piece, position in the whole)` for the elements of a piece
/// that starts at `start` along the axis.
template <class Visit>
void for_each_of_piece(const Shape& piece, const Shape& whole, int axis, std::int64_t start,
                       Visit visit) {
  const std::int64_t width = piece.product(axis, piece.rank());
  const std::int64_t inner = whole.product(axis + 1, whole.rank());
  for (std::int64_t i = 0, count = piece.elements(); i < count; ++i) {
    visit(i, (i / width * whole[axis] + start) * inner + i % width);
  }
}

}  // namespace detail

/// What concat does to an input whose quantization is not the output's.
struct ConcatRescale {
  static constexpr const char* name() { return "concat"; }
  static constexpr Signature signature = {
      ports::scaled_input, ports::scaled_output, {"scale_and_offset reals copy rescale", ""}};

  QNPU_NOINLINE static constexpr Result<UnaryParams> derive(const TensorInfo& input,
                                                            const TensorInfo& output,
                                                            const Engine& engine) {
    QNPU_LET(params, detail::unary_params(name(), nullptr, input, output, engine));
    const Result<Chosen> rule = choose_rule(engine, name(), signature.words, input.dtype);
    if (rule.status().code() == Code::unsupported) {
      return unsupported(name(), "the engine {} cannot join tensors of different quantization",
                         engine.name);
    }
    QNPU_TRY(rule.status());
    params.form = rule->form == 0 ? UnaryForm::scale_and_offset : UnaryForm::real_identity;
    params.quantize = rule->quantize;
    if (rule->form == signature.words.forms.find("rescale")) {
      params.form = UnaryForm::rescale;
      params.multiplier = params.second_multiplier = derive_multiplier(
          params.input_scale, 1, params.output_scale, rule->precision, rule->multiplier);
      params.stage = {rule->rounding, params.stage.zero_point, params.stage.bounds, rule->formula};
    } else if (rule->form == signature.words.forms.find("copy")) {
      params.form = UnaryForm::rescale;
      params.multiplier = params.second_multiplier = quantize_multiplier(1);
      params.input_zero_point = 0;
      params.stage = {Rounding::single_round, 0, params.stage.bounds};
    }
    return params;
  }
};

struct ConcatParams {
  int axis = 0;
  /// For each input, and empty where its codes are copied.
  std::vector<std::optional<UnaryParams>> rescales;

  static constexpr std::size_t scratch_bytes() { return 0; }
  /// The first part does it all, since packed pieces can share a byte.
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const AnyView& whole = out[0];
    std::int64_t start = 0;
    for (std::size_t i = 0; part.index == 0 && i < in.size(); ++i) {
      const Elements piece = in[i];
      detail::for_each_of_piece(
          piece.info().shape, whole.shape, axis, start, [&](std::int64_t from, std::int64_t to) {
            if (rescales[i]) {
              write_code(
                  whole.dtype, whole.data, to,
                  reference::unary_code(*rescales[i], static_cast<std::int32_t>(piece[from])));
            } else {
              copy_element(piece, from, whole, to);
            }
          });
      start += piece.info().shape[axis];
    }
  }
  static constexpr Exact real = {};
};

/// Inputs whose quantization differs from the output's are rescaled by the engine's rule. With
/// per-channel parameters, each channel must keep its own.
struct Concat {
  std::int64_t axis = 0;

  static constexpr const char* name() { return "concat"; }
  static constexpr Port pieces[] = {{"an input", ports::any_type, Scales::any, Port::variadic}};
  static constexpr Signature signature = {pieces, ports::any_output,
                                          ConcatRescale::signature.words};
  template <class List>
  void attributes(List& list) {
    list.required("axis", axis);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  /// `inputs` is any range of `TensorInfo` or of views.
  template <class Tensors>
  constexpr Result<Shape> joined_shape(const Tensors& inputs) const {
    if (std::begin(inputs) == std::end(inputs)) {
      return invalid(name(), "there are no inputs");
    }
    Shape shape = std::begin(inputs)->shape;
    QNPU_LET(along, normalize_axis(axis, shape.rank()).in(name()));
    std::int64_t total = 0;
    for (const TensorInfo& input : inputs) {
      QNPU_TRY(check_shape(name(), "an input", input.shape));
      shape[along] = input.shape[along];
      QNPU_TRY(check_same_shape(name(), "an input", input.shape, shape));
      total = detail::saturating_add(total, input.shape[along]);
    }
    shape[along] = total;
    return to_shape(shape).in(name());
  }

  Result<std::vector<Shape>> output_shapes(Inputs inputs) const {
    QNPU_LET(shape, joined_shape(inputs));
    return std::vector<Shape>{shape};
  }

  /// Checks the operator and returns its axis, counted from the front.
  template <class Tensors>
  constexpr Result<int> checked_axis(const Tensors& inputs, const TensorInfo& output) const {
    QNPU_TRY(check_info(name(), "the output", output));
    QNPU_LET(shape, joined_shape(inputs));
    QNPU_TRY(check_same_shape(name(), "the output", output.shape, shape));
    QNPU_LET(along, detail::check_pieces(name(), axis, "an input", inputs, output));
    std::int64_t offset = 0;
    for (const TensorInfo& input : inputs) {
      QNPU_TRY(detail::check_joinable(input, output, along, offset));
      offset += input.shape[along];
    }
    return along;
  }

  Result<ConcatParams> derive(Inputs inputs, Outputs outputs, const Engine& engine) const {
    QNPU_LET(along, checked_axis(inputs, outputs[0]));
    ConcatParams params{along, {}};
    for (const TensorInfo& input : inputs) {
      params.rescales.emplace_back();
      if (TensorInfo place = outputs[0].info(); needs_rescale(input, place)) {
        place.shape = input.shape;
        QNPU_LET(rescale, qnpu::derive(ConcatRescale{}, input, place, engine));
        params.rescales.back() = rescale;
      }
    }
    return params;
  }
};

template <class Tensors>
constexpr Result<Shape> output_shape(const Concat& op, const Tensors& inputs) {
  return op.joined_shape(inputs);
}

struct SplitParams {
  int axis = 0;

  static constexpr std::size_t scratch_bytes() { return 0; }
  /// Each part takes whole outputs.
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    std::int64_t start = 0;
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (static_cast<int>(i) % part.count == part.index) {
        detail::for_each_of_piece(
            out[i].shape, in[0].info().shape, axis, start,
            [&](std::int64_t to, std::int64_t from) { copy_element(in[0], from, out[i], to); });
      }
      start += out[i].shape[axis];
    }
  }
  static constexpr Exact real = {};
};

enum class SplitBy : std::uint8_t { sections, sizes, indices };

struct Split {
  std::int64_t axis = 0;
  SplitBy by = SplitBy::sections;
  std::int64_t sections = 1;
  /// The sizes or the indices. The list belongs to the caller.
  Span<const std::int64_t> values = {};

  static constexpr const char* name() { return "split"; }
  static constexpr Port pieces[] = {{"an output", ports::any_type, Scales::any, Port::variadic}};
  static constexpr Signature signature = {ports::any_input, pieces, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.required("axis", axis);
    list.alternative("sections", sections, by, SplitBy::sections);
    list.alternative("sizes", values, by, SplitBy::sizes);
    list.alternative("indices", values, by, SplitBy::indices);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  /// Calls `visit(const Shape&)` for each output, and returns their number.
  template <class Visitor>
  constexpr Result<std::int64_t> for_each_shape(const TensorInfo& input, Visitor&& visit) const {
    // An empty axis divides into any number of sections, each of which would be visited.
    constexpr std::int64_t max_sections = std::int64_t{1} << 20;
    QNPU_TRY(check_shape(name(), "the input", input.shape));
    QNPU_LET(along, normalize_axis(axis, input.shape.rank()).in(name()));
    const auto visit_piece = [&](Interval piece) {
      Shape shape = input.shape;
      shape[along] = piece.size();
      visit(shape);
    };
    if (by == SplitBy::sizes) {
      return split_by_sizes(input.shape[along], values, visit_piece);
    }
    if (by == SplitBy::indices) {
      return split_by_indices(input.shape[along], values, visit_piece);
    }
    if (sections > max_sections) {
      return invalid(name(), "there are {} sections, and the limit is {}", sections, max_sections);
    }
    return split_by_sections(input.shape[along], sections, visit_piece);
  }

  Result<std::vector<Shape>> output_shapes(Inputs inputs) const {
    std::vector<Shape> all;
    QNPU_TRY(for_each_shape(inputs[0], [&](const Shape& shape) { all.push_back(shape); }).status());
    return all;
  }

  /// Checks the operator and returns its axis, counted from the front.
  template <class Tensors>
  constexpr Result<int> checked_axis(const TensorInfo& input, const Tensors& outputs) const {
    QNPU_TRY(check_info(name(), "the input", input));
    Status status;
    std::size_t index = 0;
    QNPU_LET(count, for_each_shape(input, [&](const Shape& shape) {
               if (status.ok() && index < std::size(outputs)) {
                 status = check_same_shape(name(), "an output", outputs[index++].shape, shape);
               }
             }));
    if (count != static_cast<std::int64_t>(std::size(outputs))) {
      return invalid(name(), "there are {} outputs for {} pieces", std::size(outputs), count);
    }
    QNPU_TRY(status);
    return detail::check_pieces(name(), axis, "an output", outputs, input);
  }

  Result<SplitParams> derive(Inputs inputs, Outputs outputs, const Engine& /*engine*/) const {
    QNPU_LET(along, checked_axis(inputs[0], outputs));
    return SplitParams{along};
  }
};

}  // namespace qnpu
