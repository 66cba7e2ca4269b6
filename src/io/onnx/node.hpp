// One node of an ONNX graph, and the rows that translate it.
//
// DequantizeLinear adds no layer: its result stays the codes, which the next operator reads with
// their scale. An operator looks ahead in the same way, and writes the codes of the QuantizeLinear
// that follows it. That folds each group into one layer. What has only constant inputs is computed
// at once.
#pragma once

#include <set>

#include "onnx/file.hpp"

namespace qnpu::io::onnx {

/// What a name of the file stands for.
struct Value {
  std::size_t tensor = 0;
  /// The tensor holds codes, and the name stands for their real numbers in this type.
  std::optional<DType> dequantized = std::nullopt;
  /// Why no operator can read it. Usually empty.
  std::string problem = {};
  /// Set where the file rounds the name's numbers only later: the codes that they may become.
  std::optional<Bounds> unrounded = std::nullopt;
  /// The codes were moved by an operator that ONNX Runtime takes no DequantizeLinear across, so
  /// that their reader is no group to it.
  bool is_cut_off = false;
};

/// The file's names, while its nodes are translated.
struct Scope {
  const File& file;
  Graph graph = {};
  std::map<std::string, Value> values = {};
  /// A tensor for each input and each node's output, in the file's order, so that indices do not
  /// depend on the inputs' shapes. Each is internal until a layer writes it.
  std::map<std::string, std::size_t> places = {};
  std::map<std::string, std::vector<const FileNode*>> readers = {};
  std::set<std::string> outputs = {};
  /// The values of those inputs that were given, for one that serves as a scale or a shape.
  std::map<std::size_t, Tensor> given = {};
  /// Tensors that no layer of qnpu's writes or reads yet, so that their first reader may scale
  /// them.
  std::set<std::size_t> unscaled = {};
};

/// Where an operator writes.
struct Target {
  std::size_t tensor = 0;
  FusedActivation activation = Activation::none;
};

class Node {
 public:
  Node(Scope& names, const FileNode& node) : scope(names), graph(names.graph), stored(node) {}

  /// Looks up the inputs, which must all have been written.
  void find_inputs();

  // Attributes.

  bool has(const char* key) const { return stored.attributes.count(key) > 0; }
  std::int64_t integer(const char* key, std::int64_t otherwise) const;
  float real(const char* key, float otherwise) const;
  std::string text(const char* key, const char* otherwise) const;
  /// An attribute in old opsets, and in later ones the input at `position`.
  Integers integers(const char* key, std::size_t position = max_entries) const;

  // Inputs.

  bool has_input(std::size_t position) const;
  const Value& input(std::size_t position) const;
  TensorInfo info(std::size_t position = 0) const { return graph.info(input(position).tensor); }
  Shape shape(std::size_t position = 0) const { return info(position).shape; }
  /// Its type in the file.
  DType dtype(std::size_t position = 0) const;
  /// Its values, which must be settled before the model runs.
  Tensor constant(std::size_t position) const;
  /// The same for an input of one element.
  double number(std::size_t position) const;
  /// A tensor whose elements are the input's values, with no scale.
  std::size_t plain(std::size_t position) const;
  std::size_t plain_or_absent(std::size_t position) const {
    return has_input(position) ? plain(position) : graph.absent();
  }
  /// The codes with their scale where an operator can read those, and otherwise `plain`.
  std::size_t operand(std::size_t position) const;

  /// A description with the type, scales and zero points of these inputs. `axis` is for a list.
  Tensor quantization(std::size_t scale, std::size_t zero_point, DType otherwise, const Shape& of,
                      std::int64_t axis = 1, std::int64_t block = 0) const;
  /// The input at `position` as real numbers, by the scale and the zero point that follow it.
  Value dequantized(std::size_t position, std::int64_t axis = 1, std::int64_t block = 0) const;

  // Outputs.

  /// An output that holds its own values.
  std::size_t output(const TensorInfo& like, std::size_t position = 0);
  /// For an operator on real numbers: the codes of the QuantizeLinear that follows, or else floats.
  Target real_output(bool takes_activation = false);
  /// For one that qnpu does not have: those codes alone, if there are any.
  std::optional<std::size_t> quantized_place(std::size_t position);
  /// For an operator that moves the elements of `source`, which it gets from `moved`.
  std::size_t moved_output(std::size_t source, std::size_t position = 0);
  /// The first input, as codes where moving those is the same as moving their real numbers.
  std::size_t moved() const;
  void bind(const Value& value, std::size_t position = 0);

  // Layers.

  /// Adds a layer, whose outputs get their shapes, or computes them if the inputs are constants.
  void write(const Operator& op, Indices from, const Indices& to,
             const std::optional<Shape>& output_shape = std::nullopt) const;
  /// The same into a new tensor with the type and the scale of `like`.
  std::size_t step(const Operator& op, const Indices& from, const TensorInfo& like) const;
  std::size_t step(const Operator& op, std::size_t from) const;
  /// An operator on real numbers, and one that moves the first input.
  void compute(const Operator& op, const Indices& from);
  void move(const Operator& op, const Indices& further = {});
  /// The same elements under another description.
  std::size_t described(std::size_t tensor, const TensorInfo& wanted) const;
  std::size_t add_reals(const Shape& extents, const std::vector<float>& values) const;

  Scope& scope;
  Graph& graph;
  const FileNode& stored;
  /// Empty for one that is left out. A QLinear operator puts those of its float twin here.
  std::vector<std::optional<Value>> inputs = {};
  /// The quantization of a QLinear operator's output.
  std::optional<Tensor> quantized_output = std::nullopt;
  /// The names that it has given values to, which count once the whole node is translated.
  std::vector<std::pair<std::string, Value>> results = {};

 private:
  std::optional<Target> folded_output(const TensorInfo* required, bool takes_activation,
                                      std::size_t position);
  const std::string& output_name(std::size_t position) const;
};

struct OperatorRow {
  const char* kind;
  void (*translate)(Node& node);
};

// A table for each family. reader.cpp lists them.
Span<const OperatorRow> quantizing_operators();
Span<const OperatorRow> window_operators();
Span<const OperatorRow> pool_operators();
Span<const OperatorRow> matrix_operators();
Span<const OperatorRow> computing_operators();
Span<const OperatorRow> composed_operators();
Span<const OperatorRow> fused_operators();
Span<const OperatorRow> moving_operators();
Span<const OperatorRow> indexing_operators();

// Those with a file of their own.
void resize(Node& node);
void einsum(Node& node);
void recurrent(Node& node);

/// Null for an operator that qnpu does not read.
const OperatorRow* find_operator(const std::string& kind);

/// The codes that a QuantizeLinear node writes, for an input of this shape.
Tensor quantized_by(const Node& node, const Shape& shape);
/// Of a Relu or a Clip node.
RealRange clip_range(const Node& node);
/// Of a node such as ReduceSum. Empty where it is to do nothing.
Dims reduced_axes(const Node& node);

/// The tensors of an operator with weights, in the order of its ports. `weights` gives the layout
/// and the shape that the second input is to have.
Indices weighted_operands(Node& node, const TensorInfo& weights, const Target& target);
/// Gemm's third input times its beta, as floats. That of QGemm counts in the unit of the sums.
std::size_t broadcast_bias(const Node& node, std::int64_t channels, bool may_fuse);
/// An operand of a quantized Add. After a MatMul of codes it is a bias, which ONNX Runtime rounds
/// if it makes one Gemm of the two.
std::size_t addend_to(const Node& node, std::size_t addend, std::size_t other);

}  // namespace qnpu::io::onnx
