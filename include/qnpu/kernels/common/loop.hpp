// A loop over two arrangements of the same elements. Needs no xsimd.
#pragma once

#include <cstdint>

namespace qnpu::detail {

struct Loop {
  std::int64_t count;
  std::int64_t from;
  std::int64_t to;
  /// The step through per-channel parameters.
  std::int64_t channel;
};

}  // namespace qnpu::detail
