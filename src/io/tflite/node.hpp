// One operator of a .tflite file, and the rows that translate it.
#pragma once

#include <cstring>
#include <map>
#include <vector>

#include "models/variables.hpp"
#include "qnpu/io/model_file.hpp"
#include "schema_generated.h"

namespace qnpu::io {

template <class Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

template <class Table>
flatbuffers::uoffset_t count_of(const Tables<Table>* tables, const char* what) {
  const flatbuffers::uoffset_t count = tables != nullptr ? tables->size() : 0;
  if (count > max_entries) {
    refuse("its ", count, " ", what, " exceed the limit of ", max_entries);
  }
  return count;
}

template <class Table>
const Table& entry_of(const Tables<Table>* tables, std::uint32_t index, const char* what) {
  if (tables == nullptr || index >= tables->size()) {
    refuse("there is no ", what, " ", index);
  }
  return *tables->Get(index);
}

/// A copy of a list that may be missing. The verifier does not align 8-byte elements.
template <class T>
std::vector<T> copy_list(const flatbuffers::Vector<T>* list) {
  std::vector<T> values(list != nullptr ? list->size() : 0);
  if (!values.empty()) {
    std::memcpy(values.data(), list->Data(), values.size() * sizeof(T));
  }
  return values;
}

/// At most `max_entries` of them.
Integers integers_of(const flatbuffers::Vector<std::int32_t>* list);

Activation activation_of(schema::Fused fused);

template <class Options>
Activation activation_of(const Options* options) {
  return options != nullptr ? activation_of(options->activation()) : Activation::none;
}

inline bool is_plain_integer(const TensorInfo& tensor) {
  return is_integer(tensor.dtype) && !holds_scaled_codes(tensor);
}

inline PaddingMode padding_of(schema::Edges edges) {
  if (edges != schema::Edges::same && edges != schema::Edges::valid) {
    refuse("it has the unknown padding ", static_cast<int>(edges));
  }
  return edges == schema::Edges::same ? PaddingMode::same : PaddingMode::valid;
}

/// The operator with the options' strides, padding and activation.
template <class Op, class Options>
Op with_window(Op op, const Options& options) {
  op.stride = {options.stride_height(), options.stride_width()};
  op.padding = padding_of(options.padding());
  op.activation = activation_of(options.activation());
  return op;
}

struct Subgraph {
  Model model;
  /// The tensor that each resource variable is left with, by its name.
  std::map<std::string, std::size_t> assigned;
};

/// One operator of the file.
struct Node {
  Graph& graph;
  const schema::Operator& stored;
  schema::Builtin code;
  /// One that is left out keeps its place, as `graph.absent()`.
  Indices inputs;
  Indices outputs;
  Variables& variables;
  /// Another subgraph of the file, with inputs of these shapes.
  std::function<Subgraph(std::int32_t, const InputShapes&)> read_subgraph;

  /// Whether an optional input is given.
  bool has_input(std::size_t position) const;
  std::size_t input(std::size_t position) const;
  /// Whether that input is float and the second, the weights, is not.
  bool is_hybrid(std::size_t data = 0) const {
    return is_float(graph.info(input(data)).dtype) && !is_float(graph.info(input(1)).dtype);
  }
  /// The only one.
  std::size_t output() const;
  Shape input_shape(std::size_t position = 0) const { return graph.info(input(position)).shape; }
  Integers integers(std::size_t position) const { return graph.integers(input(position)); }
  /// An input of one known integer.
  std::int64_t integer(std::size_t position) const;
  /// An input of one known float.
  float real(std::size_t position) const;
  Dims dims(std::size_t position) const;
  /// An input with the cells before and after each axis.
  Pads pads(std::size_t position) const;
  /// The axes and the options of a builtin that reduces.
  Mean reduction() const;

  /// The input at `position`, under another shape.
  std::size_t reshaped_input(std::size_t position, const Shape& shape) const {
    return graph.add_step(Reshape{shape}, input(position));
  }

  /// Null if the file has none.
  template <class Options>
  const Options* options() const {
    const bool is_of_type = stored.options_type() == schema::OptionsTraits<Options>::enum_value;
    return is_of_type ? static_cast<const Options*>(stored.options()) : nullptr;
  }

  template <class Options>
  const Options& required_options() const {
    if (options<Options>() == nullptr) {
      refuse("its options are missing");
    }
    return *options<Options>();
  }

  /// Adds the layer for an operator of the inputs at these positions.
  void emit(const Operator& op, std::initializer_list<std::size_t> positions = {0}) const;
};

struct BuiltinRow {
  schema::Builtin code;
  void (*translate)(const Node& node);
};

/// A slice of `shape` that runs backward along the axes.
StridedSlice reversal_of(const Shape& shape, const Integers& axes);

/// Loops write one entry of a list as the concatenation of a slice before it, the entry and a slice
/// after it. Those slices have no fixed shape, and the result has. `unshaped` has the operator that
/// writes each such tensor. False if the node is anything else.
bool translate_list_write(const Node& node, const std::map<std::size_t, Node>& unshaped);

// A table for each family. reader.cpp lists them.
Span<const BuiltinRow> computing_builtins();
Span<const BuiltinRow> elementwise_builtins();
Span<const BuiltinRow> moving_builtins();
Span<const BuiltinRow> indexing_builtins();
Span<const BuiltinRow> sequence_builtins();
Span<const BuiltinRow> control_builtins();
Span<const BuiltinRow> shape_builtins();
Span<const BuiltinRow> volume_builtins();
/// For an operator with a complex64 tensor, which is read as float32 with a last axis of 2.
Span<const BuiltinRow> complex_builtins();

}  // namespace qnpu::io
