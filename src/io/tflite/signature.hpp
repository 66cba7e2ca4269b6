// A .tflite file's signatures, each of which names a subgraph as an entry point.
#pragma once

#include <optional>
#include <string>

#include "qnpu/io/files.hpp"

namespace qnpu::io {

/// "model.tflite:decode", as "dumps.npz:9" names a member of an archive.
struct SignaturePath {
  Path file;
  std::optional<std::string> key;

  static SignaturePath of(const Path& path) {
    constexpr std::string_view mark = ".tflite:";
    const std::string text = path.string();
    const std::size_t found = text.rfind(mark);
    std::error_code ignored;
    if (found == std::string::npos || std::filesystem::exists(path, ignored)) {
      return {path, std::nullopt};
    }
    return {text.substr(0, found + mark.size() - 1), text.substr(found + mark.size())};
  }
};

}  // namespace qnpu::io
