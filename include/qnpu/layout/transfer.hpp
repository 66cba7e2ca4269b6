// One box of a checked conversion: its loops, its change of values and its padding.
#pragma once

#include <cstdint>

#include "qnpu/layout/copy.hpp"
#include "qnpu/layout/values.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

struct Transfer {
  const void* from = nullptr;
  void* to = nullptr;
  ValueRule values = {};
  Isa isa = Isa::reference;
  Executor* executor = nullptr;

  void run(const LoopNest& nest) const {
    if (values.change != ValueChange::none) {
      change_by_index(nest, values, from, to);
      return;
    }
    const int size = size_of(values.to);
    for_each_offset(nest, [&](std::int64_t source, std::int64_t target, std::int64_t) {
      std::memcpy(static_cast<std::byte*>(to) + target * size,
                  static_cast<const std::byte*>(from) + source * size,
                  static_cast<std::size_t>(size));
    });
  }
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
