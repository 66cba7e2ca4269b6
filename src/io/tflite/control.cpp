// The builtins that run other subgraphs, and the way in which loops write to a list.
#include "qnpu/model/control.hpp"

#include <algorithm>

#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

void require_supported(const Model& model, std::int32_t subgraph) {
  for (const Layer& layer : model.layers) {
    if (!layer.op) {
      throw Unsupported(joined("its subgraph ", subgraph, " has the operator ", layer.label,
                               layer.unsupported_reason.empty() ? "" : ", where ",
                               layer.unsupported_reason));
    }
  }
}

/// Its tensors `own` must be of the types and sizes of the operator's `passed`.
void require_alike(const Node& node, const Indices& passed, const Model& model, const Indices& own,
                   std::int32_t subgraph) {
  if (own.size() != passed.size()) {
    refuse("its subgraph ", subgraph, " has ", own.size(), " tensors for ", passed.size());
  }
  for (std::size_t i = 0; i < own.size(); ++i) {
    const TensorInfo& outer = node.graph.info(passed[i]);
    const TensorInfo& inner = model.tensors[own[i]].tensor.info();
    if (outer.dtype != inner.dtype || outer.shape.elements() != inner.shape.elements()) {
      throw Unsupported(joined("its subgraph ", subgraph, " turns ", name(outer.dtype), " ",
                               shape_text(outer.shape), " into ", name(inner.dtype), " ",
                               shape_text(inner.shape), ", and tensors must keep their size"));
    }
  }
}

Model callee_of(const Node& node, std::int32_t subgraph, const Indices& arguments) {
  InputShapes shapes;
  for (const std::size_t argument : arguments) {
    shapes.emplace_back(node.graph.info(argument).shape);
  }
  Subgraph callee = node.read_subgraph(subgraph, shapes);
  require_supported(callee.model, subgraph);
  if (!callee.model.states.empty() || !callee.assigned.empty()) {
    throw Unsupported(joined("its subgraph ", subgraph, " uses a variable"));
  }
  require_alike(node, arguments, callee.model, callee.model.inputs, subgraph);
  return std::move(callee.model);
}

/// Interpreters drop the results that nothing reads, so these need no dump.
void add_control_layer(const Node& node, const ControlFlow& op) {
  node.graph.add_shaped_layer(op, node.inputs, node.outputs);
}

void translate_while(const Node& node) {
  const auto& options = node.required_options<schema::While>();
  const Model condition = callee_of(node, options.condition_subgraph(), node.inputs);
  const Model body = callee_of(node, options.body_subgraph(), node.inputs);
  require_alike(node, node.inputs, body, body.outputs, options.body_subgraph());
  add_control_layer(node, make_loop(condition, body, node.graph.model().lists));
}

void translate_if(const Node& node) {
  const auto& options = node.required_options<schema::If>();
  node.input(0);
  const Indices arguments(node.inputs.begin() + 1, node.inputs.end());
  const Model if_true = callee_of(node, options.then_subgraph(), arguments);
  const Model if_false = callee_of(node, options.else_subgraph(), arguments);
  const ControlFlow op = make_branch(if_true, if_false, node.graph.model().lists);
  for (std::size_t i = 0; i < std::min(node.outputs.size(), if_false.outputs.size()); ++i) {
    node.graph.set_shape(node.outputs[i], op.subgraphs->output_shapes[i]);
  }
  require_alike(node, node.outputs, if_true, if_true.outputs, options.then_subgraph());
  add_control_layer(node, op);
}

/// The engine runs a composite's decomposition, unless a delegate knows it by name.
void translate_composite(const Node& node) {
  const schema::Composite* options = node.stored.later_options_as_Composite();
  if (options == nullptr) {
    refuse("its options are missing");
  }
  const Model callee = callee_of(node, options->subgraph(), node.inputs);
  add_control_layer(node, make_call(callee, node.graph.model().lists));
  require_alike(node, node.outputs, callee, callee.outputs, options->subgraph());
}

/// Whether the node is a slice whose input at `position` is a constant list of one value.
bool is_slice_with(const Node& node, std::size_t position, std::int64_t value) {
  if (node.code != schema::Builtin::SLICE || !node.graph.is_known(node.input(position))) {
    return false;
  }
  const Integers list = node.integers(position);
  return std::all_of(list.begin(), list.end(), [&](std::int64_t own) { return own == value; });
}

/// It gives variables their first values, so it runs now and leaves no layer.
void translate_call_once(const Node& node) {
  const std::int32_t subgraph = node.required_options<schema::CallOnce>().subgraph();
  Subgraph callee = node.read_subgraph(subgraph, {});
  require_supported(callee.model, subgraph);
  if (!callee.model.inputs.empty()) {
    refuse("its subgraph ", subgraph, " has inputs");
  }
  for (const auto& [variable, tensor] : callee.assigned) {
    callee.model.outputs.push_back(tensor);
  }
  ModelPlan plan = require(ModelPlan::create(callee.model));
  require(plan.run());
  for (const auto& [variable, tensor] : callee.assigned) {
    node.variables.preset(variable, plan.tensor(tensor));
  }
}

constexpr BuiltinRow control_rows[] = {
    {schema::Builtin::WHILE, translate_while},
    {schema::Builtin::IF, translate_if},
    {schema::Builtin::CALL_ONCE, translate_call_once},
    {schema::Builtin::STABLEHLO_COMPOSITE, translate_composite},
};

}  // namespace

bool translate_list_write(const Node& node, const std::map<std::size_t, Node>& unshaped) {
  const auto* options = node.options<schema::Concat>();
  if (node.code != schema::Builtin::CONCATENATION || node.inputs.size() != 3 ||
      (options != nullptr && options->axis() != 0) || unshaped.count(node.inputs[0]) == 0 ||
      unshaped.count(node.inputs[1]) != 0 || unshaped.count(node.inputs[2]) == 0) {
    return false;
  }
  Graph& graph = node.graph;
  const Node& head = unshaped.at(node.inputs[0]);
  const Node& tail = unshaped.at(node.inputs[2]);
  if (!is_slice_with(head, 1, 0) || !is_slice_with(tail, 2, -1) || head.input(0) != tail.input(0) ||
      unshaped.count(head.input(0)) != 0) {
    return false;
  }
  // The two slices leave room for just the entry if the list keeps its length.
  const TensorInfo list = graph.info(head.input(0));
  const TensorInfo result = graph.info(node.output());
  if (list.shape.empty() || node.input_shape(1).empty() || result.shape.empty() ||
      result.shape[0] != list.shape[0] || result.quant != list.quant ||
      graph.info(node.inputs[1]).quant != list.quant) {
    return false;
  }
  Integers length(static_cast<std::size_t>(list.shape.rank()));
  length[0] = node.input_shape(1)[0];
  const DType index = graph.info(tail.input(1)).dtype;
  const std::size_t starts = graph.add_step(
      Pairwise{PairwiseKind::integer_sub},
      {tail.input(1), graph.add_constant(index, {list.shape.rank()}, length)}, index);
  graph.add_shaped_layer(UpdateSlice{}, {head.input(0), node.inputs[1], starts}, node.outputs);
  return true;
}

Span<const BuiltinRow> control_builtins() {
  return control_rows;
}

}  // namespace qnpu::io
