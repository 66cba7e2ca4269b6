// A model while it is read: what the translation of one operator may ask and add.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "qnpu/io/error.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/model/model.hpp"
#include "schema_generated.h"

namespace qnpu::io {

using Integers = std::vector<std::int64_t>;
using Indices = std::vector<std::size_t>;

/// Thrown for an operator that is well formed, but that qnpu cannot compute exactly.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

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

class Graph {
 public:
  /// `problem` says why no operator can use the tensor, and is usually empty.
  std::size_t add_tensor(const std::string& name, const Tensor& tensor, std::string problem = {});
  /// A tensor between two layers, with the type and quantization of `like`.
  std::size_t add_internal(std::size_t like, const Shape& shape);
  std::size_t add_constant(DType dtype, const Shape& shape, const Integers& values);

  const TensorInfo& info(std::size_t tensor) const { return model.tensors[tensor].tensor.info(); }
  const std::string& problem(std::size_t tensor) const { return problems_[tensor]; }
  void set_shape(std::size_t tensor, const Shape& shape);

  /// Whether its values are settled before the model runs: a constant, or shape arithmetic.
  bool is_known(std::size_t tensor) const { return known_[tensor].has_data(); }
  const Tensor& known(std::size_t tensor) const;
  Integers integers(std::size_t tensor);

  /// Adds a layer whose outputs have their shapes already.
  void add_layer(const Operator& op, const Indices& inputs, const Indices& outputs);
  /// Derives the shape, as TFLite does, since the file's is stale where an extent is left open.
  void add_shaped_layer(const Operator& op, const Indices& inputs, std::size_t output);

  /// Counts lists and names, which many entries of a small file could share.
  void charge(std::size_t bytes);

  Model model;
  /// Of the operator that is being translated.
  std::string label;

 private:
  Case described(const Operator& op, const Indices& inputs, const Indices& outputs) const;

  std::vector<Tensor> known_;
  std::vector<std::string> problems_;
  std::uint64_t charged_ = 0;
  Budget budget_;
};

/// One operator of the file.
struct Node {
  Graph& graph;
  const schema::Operator& stored;
  schema::Builtin code;
  /// Without the optional ones that are left out.
  Indices inputs;
  Indices outputs;

  std::size_t input(std::size_t position) const;
  /// The only one.
  std::size_t output() const;
  Shape input_shape(std::size_t position = 0) const { return graph.info(input(position)).shape; }
  Integers integers(std::size_t position) const { return graph.integers(input(position)); }
  /// An input of one known integer.
  std::int64_t integer(std::size_t position) const;
  Dims dims(std::size_t position) const;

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

  /// Adds the layer for an operator of the first input alone.
  void emit(const Operator& op) const { graph.add_shaped_layer(op, {input(0)}, output()); }
};

/// Counted from the front.
int checked_axis(std::int64_t axis, int rank);

// Each returns false for an operator that is not of its family.
bool translate_shape_arithmetic(const Node& node);
bool translate_movement(const Node& node);
bool translate_computation(const Node& node);

}  // namespace qnpu::io
