// Constants that a .tflite model keeps in other files.
#pragma once

#include <map>

#include "qnpu/io/files.hpp"
#include "schema_generated.h"

namespace qnpu::io {

class ExternalBuffers {
 public:
  /// `path` is the model's, or empty for one that lies in memory.
  ExternalBuffers(const schema::Model& file, Path path);

  /// Each file is read once, and must lie in the model's folder or below it.
  Bytes bytes(std::uint32_t id);

 private:
  const schema::Model& file_;
  Path path_;
  std::map<std::uint32_t, const schema::ExternalBuffer*> buffers_;
  std::map<Path, Bytes> contents_;
  std::int64_t total_bytes_ = 0;
};

}  // namespace qnpu::io
