// Runs the boxes of a checked conversion, each by the cheapest means and on the caller's threads.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/layout/staging.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// `From` and `To` are the element types, or void for an erased view.
template <class From, class To>
class Transfer {
 public:
  Transfer(const void* from, void* to, const ValueRule& rule, Isa isa, Executor* executor)
      : from_(from), to_(to), rule_(rule), isa_(isa), executor_(executor) {
    if (may_change && rule.change != ValueChange::none) {
      with_tier(isa, [&](auto tag) { call_ = ValueCalls<decltype(tag), From, To>::choose(rule); });
    }
  }

  void run(const LoopNest& nest) const {
    if constexpr (may_change) {
      if (call_ != nullptr) {
        run_in_planes(nest, {});
        return;
      }
      if (rule_.change != ValueChange::none) {
        in_shares(nest, [&](const LoopNest& share) { change_by_index(share, rule_, from_, to_); });
        return;
      }
    }
    copy(nest, from_);
  }

  /// Writes one element of the destination's type all over `nest`, whose source steps are 0.
  void fill(const LoopNest& nest, const void* element) const { copy(nest, element); }

  /// Whether `run_in_planes` may be called.
  bool has_vectors() const {
    return rule_.change == ValueChange::none ? isa_ != Isa::reference : call_ != nullptr;
  }

  void run_in_planes([[maybe_unused]] const LoopNest& nest,
                     [[maybe_unused]] const PlaneLoop& planes) const {
#if defined(QNPU_INLINE_KERNELS) || defined(QNPU_LINKED_KERNELS)
    in_shares(nest, [&](const LoopNest& share) {
      Staging<>(share, planes, rule_, call_, isa_).run(from_, to_);
    });
#endif
  }

 private:
  static constexpr bool may_change = std::is_void_v<From> || !std::is_same_v<From, To>;

  void copy(const LoopNest& nest, const void* from) const {
    const CopyPlan plan(nest, size_of(rule_.to), isa_);
    const int parts = executor_ == nullptr ? 1 : parts_for(executor_, plan.bytes());
    for_each_part(executor_, parts, [&](Part part) { plan.run(from, to_, part); });
  }

  template <class Run>
  void in_shares(const LoopNest& nest, Run run_share) const {
    const int size = larger(size_of(rule_.from), size_of(rule_.to));
    for_each_part(executor_, parts_for(executor_, nest.elements() * size), [&](Part part) {
      const LoopNest share = part.count == 1 ? nest : share_of(nest, part);
      if (share.elements() > 0) {
        run_share(share);
      }
    });
  }

  const void* from_;
  void* to_;
  const ValueRule& rule_;
  Isa isa_;
  Executor* executor_;
  ValueCall call_ = nullptr;
};

}  // namespace QNPU_BUILD

template <class View>
using ElementOf = std::remove_const_t<std::remove_pointer_t<decltype(View::data)>>;

}  // namespace qnpu::detail
