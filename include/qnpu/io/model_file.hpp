// Model files, of any format.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/io/files.hpp"
#include "qnpu/model/model.hpp"

namespace qnpu::io {

/// One for each input of a model, or fewer. A shape counts only where the model leaves extents
/// open, such as the batch.
struct InputShapes : std::vector<std::optional<Shape>> {
  using vector::vector;

  /// The inputs themselves, or fewer. One counts only where the model takes a parameter from it,
  /// such as a scale. The model that is read then holds for that value alone.
  std::vector<Tensor> values;
};

/// Whether to read the model again with `InputShapes::values`: a layer that was left out may take a
/// parameter from an input.
inline bool may_need_input_values(const Model& model) {
  const auto is_left_out = [](const Layer& layer) { return !layer.op; };
  return model.in_double > UsesDouble::for_floats &&
         std::any_of(model.layers.begin(), model.layers.end(), is_left_out);
}

struct ModelFormat {
  /// Its files' extension, with the dot.
  const char* extension;
  /// From up to `recognised_bytes` of a file's start.
  bool (*recognises)(std::string_view start);
  /// `path` is empty for a model that lies in memory. The model comes with the format's engine.
  Model (*parse)(const Bytes& content, const Path& path, const InputShapes& shapes);
  /// Its own names of the operators that qnpu reads.
  std::vector<std::string> (*operators)();

  static constexpr std::size_t recognised_bytes = 64;
};

Span<const ModelFormat> model_formats();

/// By the file's start, or else by its name's extension.
bool is_model_file(const Path& path);

/// The tensors of a .tflite file have its own indices. Those of an .onnx file are its inputs and
/// then its nodes' outputs. An operator that qnpu cannot compute exactly becomes a
/// layer without `op`. Refusals name the file. "model.tflite:KEY" reads the subgraph of a
/// signature.
Model read_model(const Path& path, const InputShapes& shapes = {});
Model parse_model(const Bytes& content, const InputShapes& shapes = {}, const Path& path = {});

}  // namespace qnpu::io
