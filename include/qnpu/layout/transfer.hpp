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
    const CopyPlan copy(nest, size_of(values.to), isa);
    for_each_part(executor, parts_for(executor, copy.bytes()),
                  [&](Part part) { copy.run(from, to, part); });
  }
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
