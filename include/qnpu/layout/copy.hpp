// The unchecked copy between any two strided arrangements. All that moves data stands on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/shape.hpp"
#include "qnpu/simd/loop_nest.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// Copies `from[offset_of(i, from_strides)]` to `to[offset_of(i, to_strides)]` for every index of
/// a shape. Strides count elements and may be negative, or 0 in the source for a fill or a
/// broadcast. No element may be written twice, or both read and written. `convert` is the checked
/// form.
class CopyPlan {
 public:
  /// Copies nothing.
  CopyPlan() = default;

  /// `element_size` is in bytes, and `isa` comes from `resolve_isa`.
  static CopyPlan make(const Shape& shape, const Strides& from, const Strides& to, int element_size,
                       Isa /*isa*/) {
    CopyPlan plan;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      plan.nest_.add({shape[axis], from[axis], to[axis], 0});
    }
    plan.size_ = shape.elements() == 0 ? 0 : element_size;
    return plan;
  }

  /// The bytes written, which is the cost for `parts_for`.
  std::int64_t bytes() const { return nest_.elements() * size_; }

  void run(const void* from, void* to, Part part = {}) const {
    if (size_ == 0 || part.index != 0) {
      return;
    }
    detail::for_each_offset(nest_, [&](std::int64_t source, std::int64_t target, std::int64_t) {
      std::memcpy(static_cast<std::byte*>(to) + target * size_,
                  static_cast<const std::byte*>(from) + source * size_,
                  static_cast<std::size_t>(size_));
    });
  }

 private:
  detail::LoopNest nest_{};
  int size_ = 0;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu
