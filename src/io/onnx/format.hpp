// ONNX's model files: QDQ, QOperator and dynamically quantized.
#pragma once

#include "qnpu/io/model_file.hpp"

namespace qnpu::io {

/// The format has no mark of its own, but every writer starts with the IR version and then a text,
/// the graph or the opsets.
inline bool is_onnx(std::string_view start) {
  return start.size() > 3 && start[0] == '\x08' && start[1] >= 3 && start[1] < 32 &&
         std::string_view("\x12\x1a\x22\x32\x3a\x42").find(start[2]) != std::string_view::npos;
}

Model parse_onnx(const Bytes& content, const Path& path, const InputShapes& shapes);
std::vector<std::string> onnx_operators();

}  // namespace qnpu::io
