// The tensors of a .npy, .npz or .safetensors file, read a piece at a time.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "qnpu/io/stored.hpp"

namespace qnpu::io {

struct StreamedTensor {
  std::string name;
  TensorInfo info;
  /// Each call starts again at its first element. They come in row-major order.
  std::function<ByteStream()> open;
};

struct WeightFile {
  std::vector<StreamedTensor> tensors;
  /// The names of those whose type qnpu does not have.
  std::vector<std::string> unreadable = {};
};

/// It reads only the headers, so the file may be larger than memory. Its refusals do not name it.
WeightFile open_weight_file(const Path& path);

}  // namespace qnpu::io
