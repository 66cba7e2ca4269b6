// Places a model's tensors in one block of memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/core/memory.hpp"

namespace qnpu::detail {

/// Offsets in one arena, given to tensors in the order of their first use. A place is handed out
/// again as soon as its tensor is dead, so that a layer writes to memory that is still in cache.
class ArenaLayout {
 public:
  std::int64_t place(std::int64_t bytes, std::size_t first_step, std::size_t last_step) {
    live_.erase(std::remove_if(live_.begin(), live_.end(),
                               [&](const Place& used) { return used.last_step < first_step; }),
                live_.end());
    const std::int64_t size = round_up(bytes, memory_alignment);
    std::int64_t offset = 0;
    auto next = live_.begin();
    for (; next != live_.end() && next->offset - offset < size; ++next) {
      offset = next->end;
    }
    live_.insert(next, {offset, saturating_add(offset, size), last_step});
    bytes_ = larger(bytes_, saturating_add(offset, size));
    return offset;
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  struct Place {
    std::int64_t offset;
    std::int64_t end;
    std::size_t last_step;
  };

  std::vector<Place> live_;
  std::int64_t bytes_ = 0;
};

}  // namespace qnpu::detail
