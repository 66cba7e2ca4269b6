// A model while a file is read: the shared builder, held to the limits, and refusing by exception.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "qnpu/io/error.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/model/builder.hpp"

namespace qnpu::io {

using Integers = std::vector<std::int64_t>;
using Indices = TensorIndices;

/// Thrown for an operator that is well formed, but that qnpu cannot compute exactly.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The same, for an operator whose output has a shape that follows from the data.
class ShapeAtRunTime : public Unsupported {
 public:
  using Unsupported::Unsupported;
  ShapeAtRunTime() : Unsupported("its output's shape is known only at run time") {}
};

/// Counted from the front.
int checked_axis(std::int64_t axis, int rank);

class Graph {
 public:
  Graph() = default;
  /// For one of several graphs of a file, which share their limits.
  explicit Graph(std::shared_ptr<Budget> budget) : budget_(std::move(budget)) {}

  /// `problem` says why no operator can use the tensor, and is usually empty.
  std::size_t add_tensor(const std::string& name, const Tensor& tensor, std::string problem = {});
  /// A tensor between two layers, with the type and quantization of `like`.
  std::size_t add_internal(std::size_t like, const Shape& shape);
  std::size_t add_internal(const Tensor& tensor);
  /// An internal tensor whose elements, if it has any, are only those of the first run.
  std::size_t add_state(const Tensor& tensor);
  std::size_t add_constant(DType dtype, const Shape& shape, const Integers& values);
  /// It stands for an optional input that is left out.
  std::size_t absent() { return builder_.absent(); }

  Model& model() { return builder_.model; }
  const TensorInfo& info(std::size_t tensor) const { return builder_.info(tensor); }
  void set_shape(std::size_t tensor, const Shape& shape);
  /// For a tensor whose shape in the file is only an example.
  void mark_open_extent(std::size_t tensor) { open_.insert(tensor); }
  bool has_open_extent(std::size_t tensor) const { return open_.count(tensor) != 0; }

  /// Gives a tensor without elements its description, where a format tells that only as it goes.
  void describe(std::size_t tensor, const Tensor& description);
  /// Computes a call on constants at once, and makes constants of its outputs.
  void add_constants(const Case& call, const Indices& outputs);

  /// Whether its values are settled before the model runs: a constant, or shape arithmetic.
  bool is_known(std::size_t tensor) const { return builder_.known(tensor).has_data(); }
  const Tensor& known(std::size_t tensor) const;
  Integers integers(std::size_t tensor);

  /// One operator of the file, for which `translate` adds the layers. Where that throws
  /// `Unsupported`, one layer without an operator says why.
  void add_operator(const std::string& label, const Indices& inputs, const Indices& outputs,
                    const std::function<void()>& translate);

  /// Adds a layer whose outputs have their shapes already.
  void add_layer(const Operator& op, const Indices& inputs, const Indices& outputs);
  /// Derives the shapes, since the file's are stale where an extent is left open.
  void add_shaped_layer(const Operator& op, const Indices& inputs, const Indices& outputs);
  /// Adds a layer whose one result only the operator's next layer reads, and returns that.
  std::size_t add_step(const Operator& op, std::size_t input);
  /// The same for several inputs, and a result without a scale.
  std::size_t add_step(const Operator& op, const Indices& inputs, DType result);

  /// Counts lists and names, which many entries of a small file could share.
  void charge(std::size_t bytes);

 private:
  void count(const Tensor& tensor, std::size_t name_bytes);

  ModelBuilder builder_;
  std::map<std::size_t, std::string> problems_;
  std::set<std::size_t> open_;
  std::string label_;
  std::uint64_t charged_ = 0;
  std::shared_ptr<Budget> budget_ = std::make_shared<Budget>();
};

}  // namespace qnpu::io
