// The builtins that run other subgraphs.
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
};

}  // namespace

Span<const BuiltinRow> control_builtins() {
  return control_rows;
}

}  // namespace qnpu::io
