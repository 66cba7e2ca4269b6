// TensorFlow Lite's model files: the first subgraph.
#pragma once

#include "qnpu/io/model_file.hpp"

namespace qnpu::io {

bool is_tflite(std::string_view start);
Model parse_tflite(const Bytes& content, const Path& path, const InputShapes& shapes);
std::vector<std::string> tflite_builtins();

inline constexpr ModelFormat tflite_format = {".tflite", is_tflite, parse_tflite, tflite_builtins};

}  // namespace qnpu::io
