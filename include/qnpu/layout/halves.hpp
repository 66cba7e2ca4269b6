// A conversion that changes values and has float16 or bfloat16 on one side. It goes by way of
// float32, in boxes that stay in the first-level cache.
#pragma once

#include <cstdint>
#include <utility>

#include "qnpu/core/subnormals.hpp"
#include "qnpu/kernels/halves/plan.hpp"
#include "qnpu/layout/values.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// `Mover` is `Transfer`.
template <template <class, class> class Mover, class From, class To>
class HalfConversion {
 public:
  HalfConversion(const void* from, void* to, const ValueRule& rule, Isa isa)
      : from_(from), to_(to), rule_(rule), isa_(isa), widens_(is_half(rule.from)) {
    (widens_ ? rule_.from : rule_.to) = DType::float32;
    rule_.change = rule_.from == rule_.to ? ValueChange::none : rule_.change;
    half_ = widens_ ? rule.from : rule.to;
  }

  void run(LoopNest nest) const {
    const KeepSubnormals guard;
    merge_neighbours(nest);
    // The buffers take the order of the halves.
    for (int i = 1; i < nest.depth; ++i) {
      for (int j = i; j > 0 && half_step(nest.loops[j - 1]) < half_step(nest.loops[j]); --j) {
        std::swap(nest.loops[j - 1], nest.loops[j]);
      }
    }
    cut(nest);
  }

 private:
  static constexpr std::int64_t most_elements = 4096;

  std::int64_t half_step(const Loop& loop) const { return widens_ ? loop.from : loop.to; }

  /// Halves the loop that keeps the box the squarest, but spares one that is dense on both sides.
  void cut(const LoopNest& nest) const {
    if (nest.elements() <= most_elements) {
      return run_box(nest);
    }
    const auto weight = [](const Loop& loop) {
      return loop.from == 1 && loop.to == 1 ? loop.count / most_elements : loop.count;
    };
    int longest = 0;
    for (int i = 1; i < nest.depth; ++i) {
      longest = weight(nest.loops[i]) > weight(nest.loops[longest]) && nest.loops[i].count > 1
                    ? i
                    : longest;
      longest = nest.loops[longest].count == 1 ? i : longest;
    }
    const Loop whole = nest.loops[longest];
    const std::int64_t first = whole.count > 128 ? round_up(whole.count / 2, 64) : whole.count / 2;
    LoopNest part = nest;
    part.loops[longest].count = first;
    cut(part);
    part.advance(whole, first);
    part.loops[longest].count = whole.count - first;
    cut(part);
  }

  QNPU_NOINLINE void run_box(const LoopNest& box) const {
    alignas(64) std::uint16_t halves[most_elements];
    alignas(64) float reals[most_elements];
    const std::int64_t count = box.elements();
    // Into a buffer and out of one.
    LoopNest in{{}, 0, box.from, 0, widens_ ? 0 : box.channel};
    LoopNest out{{}, 0, 0, box.to, widens_ ? box.channel : 0};
    bool is_from_dense = true;
    bool is_to_dense = true;
    std::int64_t step = count;
    for (int i = 0; i < box.depth; ++i) {
      const Loop& loop = box.loops[i];
      step /= loop.count;
      in.add({loop.count, loop.from, step, widens_ ? 0 : loop.channel});
      out.add({loop.count, step, loop.to, widens_ ? loop.channel : 0});
      is_from_dense = is_from_dense && (loop.count == 1 || loop.from == step);
      is_to_dense = is_to_dense && (loop.count == 1 || loop.to == step);
    }
    const ValueRule same{ValueChange::none, half_, half_};
    const bool is_cast = rule_.change == ValueChange::none;
    if constexpr (may_hold_half<From>) {
      if (widens_) {
        if (!is_from_dense) {
          Mover<Half, Half>(from_, halves, same, isa_, nullptr).run(in);
        }
        const bool is_direct = is_cast && is_to_dense;
        widen_halves(isa_, half_,
                     is_from_dense ? static_cast<const std::uint16_t*>(from_) + box.from : halves,
                     count, is_direct ? static_cast<float*>(to_) + box.to : reals);
        return is_direct ? void() : Mover<float, To>(reals, to_, rule_, isa_, nullptr).run(out);
      }
    }
    if constexpr (may_hold_half<To>) {
      const bool is_direct = is_cast && is_from_dense;
      if (!is_direct) {
        Mover<From, float>(from_, reals, rule_, isa_, nullptr).run(in);
      }
      narrow_to_halves(isa_, half_, is_direct ? static_cast<const float*>(from_) + box.from : reals,
                       count, is_to_dense ? static_cast<std::uint16_t*>(to_) + box.to : halves);
      if (!is_to_dense) {
        Mover<Half, Half>(halves, to_, same, isa_, nullptr).run(out);
      }
    }
  }

  const void* from_;
  void* to_;
  /// For the side that is not in halves.
  ValueRule rule_;
  Isa isa_;
  bool widens_;
  DType half_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
