// A model's variables while its file is read. Layers never write a tensor twice, so each change of
// a variable is a new tensor, and the last of them is carried into the next run.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "models/graph.hpp"

namespace qnpu::io {

class Variables {
 public:
  explicit Variables(Graph& graph) : graph_(graph) {}

  // Variable tensors, which operators such as an LSTM change in place.

  /// `tensor` holds the elements that the first run finds.
  void declare(std::size_t tensor) { versions_[tensor] = tensor; }
  /// What holds its value by now. Any other tensor is itself.
  std::size_t current(std::size_t tensor) const;
  bool is_variable(std::size_t tensor) const { return declared_as(tensor).has_value(); }
  /// A new tensor, for the value that follows that in `version`.
  std::size_t successor(std::size_t version);

  // Resource variables, which have a name, and operators that read and assign them.

  void name(std::size_t handle, const std::string& text) { names_[handle] = text; }
  void assign(std::size_t handle, std::size_t value) { resource(handle).value = value; }
  /// The tensor with its value, which before any assignment has the description of `like`.
  std::size_t read(std::size_t handle, std::size_t like);
  /// What the first run finds, by name.
  void preset(const std::string& text, const Tensor& value) { presets_[text] = value; }
  /// The tensor that each was last assigned, by name.
  std::map<std::string, std::size_t> assigned() const;

  /// Links each variable's last value to its first. A variable tensor's index in the file then
  /// stands for its value after the run, which is what a dump of it holds.
  void finish();

 private:
  struct Resource {
    /// The value from the run before, if this one reads that.
    std::optional<std::size_t> carried;
    std::optional<std::size_t> value;
  };

  std::optional<std::size_t> declared_as(std::size_t version) const;
  Resource& resource(std::size_t handle);

  Graph& graph_;
  /// By a variable tensor's index, its newest version; and by a later version, that index.
  std::map<std::size_t, std::size_t> versions_;
  std::map<std::size_t, std::size_t> origins_;
  std::map<std::size_t, std::string> names_;
  std::map<std::string, Resource> resources_;
  std::map<std::string, Tensor> presets_;
};

}  // namespace qnpu::io
