// A dump may lack or add axes of extent 1, so shapes are compared without them.
#pragma once

#include <cstdint>

#include "qnpu/model/tensor.hpp"

namespace qnpu::io {

inline Shape squeezed(const Shape& shape) {
  Shape kept;
  for (const std::int64_t extent : shape) {
    if (extent != 1) {
      kept.push_back(extent);
    }
  }
  return kept;
}

}  // namespace qnpu::io
