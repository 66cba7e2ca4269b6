// An ONNX file as plain structs, so that only file.cpp compiles protobuf's headers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/graph.hpp"
#include "qnpu/io/files.hpp"

namespace qnpu::io::onnx {

/// A single number is a list of one.
struct NodeAttribute {
  Integers integers;
  std::vector<float> reals;
  std::string text;
  /// Without data if qnpu lacks its type.
  Tensor tensor;
};

struct FileNode {
  /// Such as "Conv". A domain other than ONNX's own and com.microsoft stands before it.
  std::string kind;
  /// An empty name is an optional tensor that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, NodeAttribute> attributes;
};

struct Declared {
  struct Extent {
    /// Negative where it is open.
    std::int64_t size = -1;
    std::string symbol;
  };

  std::string name;
  std::optional<DType> dtype;
  /// Empty where even the rank is open.
  std::optional<std::vector<Extent>> shape;
};

struct File {
  std::int64_t opset = 0;
  std::vector<FileNode> nodes;
  /// Without data where qnpu lacks the type.
  std::vector<std::pair<std::string, Tensor>> initializers;
  std::vector<Declared> inputs;
  std::vector<Declared> outputs;
  std::vector<Declared> intermediates;
};

/// By the format's number for it.
std::optional<DType> element_type(std::int64_t number);

/// External data is read only from under the folder of `path`.
File parse_file(const Bytes& content, const Path& path);

}  // namespace qnpu::io::onnx
