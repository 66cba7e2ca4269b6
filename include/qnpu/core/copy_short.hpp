// A copy of a few bytes, which would be done before a call of memcpy had begun.
#pragma once

#include <cstddef>
#include <cstring>

#include "qnpu/core/compiler.hpp"

namespace qnpu::detail {

/// Copies up to twice `Most` bytes, a power of two, as two overlapping moves.
template <std::size_t Most>
QNPU_INLINE void copy_short(void* target, const void* source, std::size_t bytes) {
  if (bytes >= Most) {
    std::memcpy(target, source, Most);
    std::memcpy(static_cast<char*>(target) + bytes - Most,
                static_cast<const char*>(source) + bytes - Most, Most);
  } else if constexpr (Most > 1) {
    copy_short<Most / 2>(target, source, bytes);
  }
}

}  // namespace qnpu::detail
