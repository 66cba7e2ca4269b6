// Runs the boxes of a checked conversion, each by the cheapest means and on the caller's threads.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/layout/buffered.hpp"
#include "qnpu/layout/halves.hpp"

namespace qnpu::detail {

/// The loops that copy a box into a buffer, and out of it.
struct PaddedBox {
  static constexpr std::int64_t most_bytes = simd::unbuffered_copy_bytes;

  LoopNest in;
  LoopNest out;
  /// Those of the buffer.
  std::int64_t elements = 1;

  /// As `LoopNest::borrow`.
  template <class Extend>
  void borrow(Extend extend) {
    const std::int64_t before = elements;
    in.borrow([&] { out.borrow(extend); });
    elements = before;
  }
};

inline namespace QNPU_BUILD {

/// A file that compiles its own kernels takes those for its elements alone. Of two sizes, it is the
/// narrower elements that are reordered.
template <class From, class To>
constexpr int own_kernels() {
#ifdef QNPU_INLINE_KERNELS
  if constexpr (!std::is_void_v<From> && !std::is_void_v<To>) {
    return static_cast<int>(smaller(sizeof(From), sizeof(To)));
  }
#endif
  return 0;
}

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
    if constexpr (may_change && (may_hold_half<From> || may_hold_half<To>)) {
      if (rule_.change != ValueChange::none && (is_half(rule_.from) || is_half(rule_.to))) {
        const HalfConversion<Transfer, From, To> halves(from_, to_, rule_, isa_);
        return in_shares(nest, [&](const LoopNest& share) { halves.run(share); });
      }
    }
    if constexpr (may_change) {
      if (call_.stretch != nullptr) {
        run_in_planes(nest, {});
        return;
      }
      if (rule_.change != ValueChange::none) {
        in_shares(nest, [&](const LoopNest& share) {
          change_by_index<From, To>(share, rule_, from_, to_);
        });
        return;
      }
    }
    copy(nest, from_);
  }

  /// Writes one element of the destination's type all over `nest`, whose source steps are 0.
  void fill(const LoopNest& nest, const void* element) const { copy(nest, element); }

  /// Whether `run_padded` may be called.
  bool copies_in_vectors() const { return rule_.change == ValueChange::none && has_vectors(); }

  /// Copies a box at each offset of `places`, by way of a buffer of `elements` that holds it with
  /// its padding. That is set to `fill`, unless it is null.
  void run_padded(const LoopNest& places, const PaddedBox& box, const void* fill) const {
    const int size = size_of(rule_.to);
    const int parts = parts_for(executor_, places.elements() * box.elements * size);
    for_each_part(executor_, parts, [&](Part part) {
      const LoopNest share = part.count == 1 ? places : share_of(places, part);
      if (share.elements() > 0) {
        copy_padded(share, box, fill);
      }
    });
  }

  /// Whether `run_in_planes` may be called.
  bool has_vectors() const {
    return rule_.change == ValueChange::none ? isa_ != Isa::reference : call_.stretch != nullptr;
  }

  void run_in_planes([[maybe_unused]] const LoopNest& nest,
                     [[maybe_unused]] const PlaneLoop& planes) const {
#if defined(QNPU_INLINE_KERNELS) || defined(QNPU_LINKED_KERNELS)
    in_shares(nest, [&](const LoopNest& share) {
      BufferedConversion<std::conditional_t<may_change, Copy, CopyPlan>>(share, planes, rule_,
                                                                         call_, isa_)
          .run(from_, to_);
    });
#endif
  }

 private:
  static constexpr bool may_change = std::is_void_v<From> || !std::is_same_v<From, To>;

  using Copy = BasicCopyPlan<simd::CopyJob, own_kernels<From, To>()>;

  void copy(const LoopNest& nest, const void* from) const {
    const Copy plan(nest, size_of(rule_.to), isa_);
    const int parts = executor_ == nullptr ? 1 : parts_for(executor_, plan.bytes());
    for_each_part(executor_, parts, [&](Part part) { plan.run(from, to_, part); });
  }

  QNPU_NOINLINE void copy_padded(const LoopNest& places, const PaddedBox& box,
                                 const void* fill) const {
    alignas(64) std::byte buffer[PaddedBox::most_bytes];
    const int size = size_of(rule_.to);
    if (fill != nullptr) {
      LoopNest all;
      all.add({box.elements, 0, 1, 0});
      CopyPlan(all, size, isa_).run(fill, buffer);
    }
    const CopyPlan copy_in(box.in, size, isa_);
    const CopyPlan copy_out(box.out, size, isa_);
    for_each_offset(places, [&](std::int64_t source, std::int64_t target, std::int64_t) {
      copy_in.run(static_cast<const std::byte*>(from_) + source * size, buffer);
      copy_out.run(buffer, static_cast<std::byte*>(to_) + target * size);
    });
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
  ValueCall call_;
};

}  // namespace QNPU_BUILD

}  // namespace qnpu::detail
