// TensorFlow Lite's model files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "qnpu/io/files.hpp"
#include "qnpu/model/model.hpp"

namespace qnpu::io {

/// By the name's extension, or else by the file's identifier.
bool is_model_file(const Path& path);

/// One for each input of a model, or fewer. A shape counts only where the model leaves extents
/// open, such as the batch.
using InputShapes = std::vector<std::optional<Shape>>;

/// The first subgraph, with the file's tensor indices. An operator that qnpu cannot compute exactly
/// becomes a layer without `op`. Refusals name the file.
Model read_tflite(const Path& path, const InputShapes& shapes = {});
Model parse_tflite(const Bytes& content, const InputShapes& shapes = {});

/// Some operators take two of qnpu's, such as a slice that also drops an axis. The tensors between
/// them come after the file's own, and are not for users to see.
inline constexpr const char* internal_tensor_name = "(within an operator)";

inline bool is_internal(const Model& model, std::size_t tensor) {
  return model.tensors[tensor].name == internal_tensor_name;
}

/// Such as "tensor 9 (CONV_2D)", by its first output.
std::string layer_title(const Layer& layer);

}  // namespace qnpu::io
