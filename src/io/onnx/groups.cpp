// Folds DequantizeLinear into the operator after it, and QuantizeLinear into the one before.
#include <algorithm>
#include <cmath>
#include <limits>

#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

/// The readers of a name, unless the model's caller is one.
std::vector<const FileNode*> only_readers(const Scope& scope, const std::string& label) {
  const auto found = scope.readers.find(label);
  return found == scope.readers.end() || scope.outputs.count(label) > 0
             ? std::vector<const FileNode*>()
             : found->second;
}

/// A later node that reads `label` first and otherwise constants, ready for its parameters.
std::optional<Node> look_ahead(Scope& scope, const FileNode& stored, const std::string& label) {
  if (stored.inputs[0] != label || stored.outputs.size() != 1 || stored.outputs[0].empty()) {
    return std::nullopt;
  }
  Node node(scope, stored);
  node.inputs.resize(stored.inputs.size());
  for (std::size_t i = 1; i < stored.inputs.size(); ++i) {
    if (stored.inputs[i].empty()) {
      continue;
    }
    const auto found = scope.values.find(stored.inputs[i]);
    if (found == scope.values.end() || !scope.graph.is_known(found->second.tensor) ||
        scope.graph.known(found->second.tensor).elements() != 1) {
      return std::nullopt;
    }
    node.inputs[i] = found->second;
  }
  return node;
}

/// The codes that every reader of `label` quantizes it to, if they agree.
std::optional<TensorInfo> common_codes(Scope& scope, const std::string& label) {
  std::optional<TensorInfo> common;
  for (const FileNode* reader : only_readers(scope, label)) {
    const std::optional<Node> node =
        reader->kind == "QuantizeLinear" ? look_ahead(scope, *reader, label) : std::nullopt;
    if (!node || !node->has_input(1) || node->dtype(1) != DType::float32) {
      return std::nullopt;
    }
    const TensorInfo own = quantized_by(*node, {}).info();
    if (!is_integer(own.dtype) || (bits_of(own.dtype) != 8 && bits_of(own.dtype) != 16) ||
        (common && (common->dtype != own.dtype || common->quant != own.quant))) {
      return std::nullopt;
    }
    common = own;
  }
  return common;
}

/// ONNX Runtime takes a QuantizeLinear back across these, and a DequantizeLinear forward.
bool passes_quantizers(const FileNode& node) {
  const Words moves = "MaxPool Reshape Transpose Squeeze Unsqueeze Slice";
  return moves.find(node.kind.c_str()) >= 0;
}

/// The name that `label` has after those operators.
std::string after_moves(const Scope& scope, std::string label) {
  constexpr int most_moves = 16;
  for (int i = 0; i < most_moves; ++i) {
    const std::vector<const FileNode*> readers = only_readers(scope, label);
    if (readers.size() != 1 || !passes_quantizers(*readers[0]) || readers[0]->inputs[0] != label ||
        readers[0]->outputs.size() != 1) {
      break;
    }
    label = readers[0]->outputs[0];
  }
  return label;
}

/// None where the codes' own range clamps as much, as ONNX Runtime judges that.
FusedActivation activation_for(RealRange range, const TensorInfo& codes, bool is_kept) {
  const float scale = codes.quant.scale();
  const std::int32_t zero_point = codes.quant.zero_point();
  const float lowest = dequantize_value(lowest_code(codes.dtype), scale, zero_point);
  const float highest = dequantize_value(highest_code(codes.dtype), scale, zero_point);
  constexpr float slack = std::numeric_limits<float>::epsilon();
  if (!is_kept && range.low - lowest <= slack && highest - range.high <= slack) {
    return Activation::none;
  }
  return activation_bounds(range, codes.dtype, scale, zero_point, rules::divide_even);
}

}  // namespace

Tensor Node::quantization(std::size_t scale, std::size_t zero_point, DType otherwise,
                          const Shape& of, std::int64_t axis, std::int64_t block) const {
  const Tensor stored_scales = constant(scale);
  const Tensor offsets = has_input(zero_point) ? constant(zero_point) : Tensor();
  const DType type = offsets.has_data() ? offsets.info().dtype : otherwise;
  if (!is_float(stored_scales.info().dtype) || stored_scales.elements() == 0 ||
      (offsets.has_data() && (offsets.elements() == 0 || bits_of(type) > 32))) {
    refuse("its scale must hold floats, and its zero point codes");
  }
  graph.charge(static_cast<std::size_t>(stored_scales.elements() + offsets.elements()) * 4);
  std::vector<float> scales;
  for (std::int64_t i = 0; i < stored_scales.elements(); ++i) {
    const auto own = static_cast<float>(stored_scales.get(i));
    // A dead channel's scale can be 0, and the least normal one gives the same codes.
    const bool is_dead =
        stored_scales.elements() > 1 && std::abs(own) < std::numeric_limits<float>::min();
    scales.push_back(is_dead ? std::numeric_limits<float>::min() : own);
  }
  std::vector<std::int32_t> zero_points;
  for (std::int64_t i = 0; offsets.has_data() && i < offsets.elements(); ++i) {
    if (is_float(type) && offsets.get(i) != 0) {
      throw Unsupported(joined("its ", name(type), " zero point is not 0"));
    }
    zero_points.push_back(detail::saturate<std::int32_t>(std::llround(offsets.get(i))));
  }
  if (zero_points.empty() ||
      std::equal(zero_points.begin() + 1, zero_points.end(), zero_points.begin())) {
    zero_points.resize(1);
  }
  if (scales.size() == 1 && zero_points.size() == 1) {
    return Tensor({type, of, {scales[0], zero_points[0]}});
  }
  // Quantizers give a bias the axis 0 or the default one, whatever its shape.
  const bool is_row = !of.empty() && of.last() == of.elements() &&
                      (of.rank() == 1 || (block == 0 && stored_scales.elements() == of.last()));
  const int along = is_row ? of.rank() - 1 : checked_axis(axis, of.rank());
  if (block == 0 && scales.size() == 1) {
    scales.resize(zero_points.size(), scales[0]);
  }
  const QuantParams lists = QuantParams::per_channel(along, scales, zero_points);
  const TensorInfo listed{type, of, lists.in_blocks(detail::saturate<std::int32_t>(block))};
  Shape blocks = of;
  blocks[along] = block > 0 ? detail::divide_up(of[along], std::int64_t{listed.quant.block()}) : 0;
  const std::int64_t count = block != 0 ? blocks.elements() : of[along];
  if (lists.scale_count() != count ||
      (zero_points.size() > 1 && zero_points.size() != scales.size())) {
    refuse("it has ", scales.size(), " scales and ", zero_points.size(), " zero points for ", count,
           block != 0 ? " blocks" : " channels", " along axis ", along);
  }
  return Tensor(listed);
}

Value Node::dequantized(std::size_t position, std::int64_t axis, std::int64_t block) const {
  const TensorInfo own = info(position);
  const Tensor scaled = quantization(position + 1, position + 2, own.dtype, own.shape, axis, block);
  if (scaled.info().dtype != own.dtype || input(position).dequantized) {
    refuse("its zero point is ", name(scaled.info().dtype), ", and its codes are ",
           name(dtype(position)));
  }
  return {
      described(input(position).tensor, {own.dtype, own.shape, scaled.info().quant, own.layout}),
      DType::float32};
}

const std::string& Node::output_name(std::size_t position) const {
  if (position >= stored.outputs.size() || stored.outputs[position].empty()) {
    refuse("its output ", position, " is missing");
  }
  return stored.outputs[position];
}

void Node::bind(const Value& value, std::size_t position) {
  if (scope.outputs.count(output_name(position)) == 0) {
    results.emplace_back(output_name(position), value);
    return;
  }
  // The model's caller gets the values themselves.
  TensorInfo own = graph.info(value.tensor);
  if (value.dequantized) {
    write(Dequantize{}, {value.tensor}, {output({*value.dequantized}, position)});
    // Later operators still read the codes.
    results.back().second = value;
  } else {
    write(Reshape{own.shape}, {value.tensor}, {output(own, position)});
  }
}

std::size_t Node::output(const TensorInfo& like, std::size_t position) {
  const std::size_t tensor = scope.places.at(output_name(position));
  graph.describe(tensor, Tensor({like.dtype, {}, like.quant}));
  results.emplace_back(output_name(position), Value{tensor});
  return tensor;
}

std::optional<Target> Node::folded_output(const TensorInfo* required, bool takes_activation,
                                          std::size_t position) {
  std::vector<std::string> names = {output_name(position)};
  const std::vector<const FileNode*> readers = only_readers(scope, names[0]);
  RealRange range = range_of(Activation::none);
  // ONNX Runtime keeps a Clip whose bound it has to dequantize, and so the group stays float.
  bool is_clip_kept = false;
  if (readers.size() == 1 && (readers[0]->kind == "Relu" || readers[0]->kind == "Clip")) {
    if (const std::optional<Node> clip = look_ahead(scope, *readers[0], names[0])) {
      range = clip_range(*clip);
      is_clip_kept = std::any_of(clip->inputs.begin(), clip->inputs.end(),
                                 [](const auto& bound) { return bound && bound->dequantized; });
      names.push_back(readers[0]->outputs[0]);
    }
  }
  const std::string last = required == nullptr ? after_moves(scope, names.back()) : names.back();
  const std::optional<TensorInfo> codes = common_codes(scope, last);
  if (!codes || !(range.low <= range.high) ||
      (required != nullptr &&
       (required->dtype != codes->dtype || required->quant != codes->quant))) {
    return std::nullopt;
  }
  const bool is_quantized_here = last == names.back();
  const std::string& label =
      is_quantized_here ? scope.readers.at(last)[0]->outputs[0] : names.back();
  const Target target{scope.places.at(label), activation_for(range, *codes, is_clip_kept)};
  if (target.activation != Activation::none && !takes_activation) {
    return std::nullopt;
  }
  graph.describe(target.tensor, Tensor(*codes));
  // ONNX Runtime merges equal QuantizeLinear nodes, unless they are outputs of its session.
  const std::vector<const FileNode*>& quantizers = scope.readers.at(last);
  for (std::size_t i = 1; required == nullptr && i < quantizers.size(); ++i) {
    graph.model().unfused_groups[scope.places.at(quantizers[i]->outputs[0])] = target.tensor;
  }
  const auto is_cut_off = [&](const std::string& read) {
    return !read.empty() && scope.values.at(read).is_cut_off;
  };
  if (required == nullptr && std::any_of(stored.inputs.begin(), stored.inputs.end(), is_cut_off)) {
    graph.model().unfused_groups[target.tensor] = target.tensor;
  }
  for (const std::string& folded : names) {
    results.emplace_back(folded,
                         Value{target.tensor, DType::float32, {}, target.activation.codes()});
  }
  if (is_quantized_here) {
    results.emplace_back(label, Value{target.tensor});
  }
  return target;
}

Target Node::real_output(bool takes_activation) {
  if (quantized_output) {
    return {output(quantized_output->info())};
  }
  const std::optional<Target> folded =
      dtype() == DType::float32 ? folded_output(nullptr, takes_activation, 0) : std::nullopt;
  return folded ? *folded : Target{output({dtype()})};
}

std::optional<std::size_t> Node::quantized_place(std::size_t position) {
  const std::string& label = output_name(position);
  const std::optional<TensorInfo> codes = common_codes(scope, label);
  const std::optional<Target> folded =
      codes ? folded_output(&*codes, false, position) : std::nullopt;
  return folded ? std::optional(folded->tensor) : std::nullopt;
}

std::size_t Node::moved() const {
  if (!input(0).dequantized) {
    return info().quant.is_per_channel() ? plain(0) : input(0).tensor;
  }
  const auto is_output = [&](const std::string& label) { return scope.outputs.count(label) > 0; };
  return std::any_of(stored.outputs.begin(), stored.outputs.end(), is_output) ? plain(0)
                                                                              : operand(0);
}

std::size_t Node::moved_output(std::size_t source, std::size_t position) {
  const TensorInfo like = graph.info(source);
  const bool is_dequantized = input(0).dequantized && !like.quant.empty();
  if (is_dequantized) {
    if (const std::optional<Target> folded = folded_output(&like, false, position)) {
      return folded->tensor;
    }
  }
  const std::size_t tensor = output(like, position);
  if (is_dequantized) {
    results.back().second = {tensor,
                             input(0).dequantized,
                             {},
                             input(0).unrounded,
                             input(0).is_cut_off || !passes_quantizers(stored)};
  }
  return tensor;
}

}  // namespace qnpu::io::onnx
