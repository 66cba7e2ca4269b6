// The builtins of sequence models: matrix products, recurrent layers and variables.
#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

void translate_matmul(const Node& node) {
  const auto* options = node.options<schema::MatMul>();
  const MatMul op{options != nullptr && options->transposes_left(),
                  options != nullptr && options->transposes_right()};
  node.graph.add_shaped_layer(op, {node.input(0), node.input(1)}, node.outputs);
}

void translate_handle(const Node& node) {
  const auto& options = node.required_options<schema::VarHandle>();
  const std::string container = flatbuffers::GetString(options.container());
  const std::string text =
      container + (container.empty() ? "" : "/") + flatbuffers::GetString(options.name());
  node.graph.charge(text.size());
  node.variables.name(node.output(), text);
}

/// The engine copies the codes, whatever the two tensors' scales.
void translate_read(const Node& node) {
  const std::size_t value = node.variables.read(node.input(0), node.output());
  node.graph.add_shaped_layer(Reshape{node.graph.info(value).shape}, {value}, node.outputs);
}

void translate_assign(const Node& node) {
  node.variables.assign(node.input(0), node.input(1));
}

constexpr BuiltinRow sequence_rows[] = {
    {schema::Builtin::BATCH_MATMUL, translate_matmul},
    {schema::Builtin::VAR_HANDLE, translate_handle},
    {schema::Builtin::READ_VARIABLE, translate_read},
    {schema::Builtin::ASSIGN_VARIABLE, translate_assign},
};

}  // namespace

Span<const BuiltinRow> sequence_builtins() {
  return sequence_rows;
}

}  // namespace qnpu::io
