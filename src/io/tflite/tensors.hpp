// One tensor of a .tflite file: its type, its quantization and its elements.
#pragma once

#include <memory>
#include <string>

#include "tflite/external.hpp"
#include "tflite/node.hpp"

namespace qnpu::io {

/// What the subgraphs of one file share.
struct StoredModel {
  const Bytes& content;
  const schema::Model& tables;
  ExternalBuffers external;
  /// Subgraphs may call each other over and over, so all count against one limit.
  std::shared_ptr<Budget> budget = std::make_shared<Budget>();
  std::size_t calls = 0;
};

struct StoredTensor {
  /// A constant has its elements, and so has a variable, for the first run.
  Tensor tensor;
  /// Why no operator can use it. It is usually empty.
  std::string problem;
};

/// `stored` is a tensor of `subgraph`. Its lists count against the limits of `graph`.
StoredTensor read_tensor(StoredModel& file, const schema::Graph& subgraph, Graph& graph,
                         const schema::Tensor& stored);

}  // namespace qnpu::io
