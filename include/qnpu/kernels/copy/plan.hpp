// The unchecked copy between any two strided arrangements. All that moves data stands on it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "qnpu/core/copy_short.hpp"
#include "qnpu/core/executor.hpp"
#include "qnpu/core/shape.hpp"
#include "qnpu/kernels/copy/job.hpp"
#include "qnpu/kernels/copy/plan_loops.hpp"
#include "qnpu/simd/tuning.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/copy/run.hpp"
#include "qnpu/kernels/copy/run_pad_pixels.hpp"
#endif

namespace qnpu {
namespace detail {

/// An innermost loop of fewer units costs more to start than to run.
inline constexpr std::int64_t short_run = 12;

/// A `Loop` in the pointer's own width.
struct NarrowLoop {
  std::ptrdiff_t count;
  std::ptrdiff_t from;
  std::ptrdiff_t to;

  explicit NarrowLoop(const Loop& loop)
      : count(static_cast<std::ptrdiff_t>(loop.count)),
        from(static_cast<std::ptrdiff_t>(loop.from)),
        to(static_cast<std::ptrdiff_t>(loop.to)) {}
};

/// At least one unit. `Size` is the unit where that is a constant, or 0.
template <std::size_t Size>
QNPU_INLINE void copy_run(const std::byte* source, std::byte* target, NarrowLoop run,
                          std::size_t unit) {
  // Two at a time where they are single moves, and no pointer steps past its last unit.
  for (; Size == 0; source += run.from, target += run.to) {
    if (vectorizes_loops && unit <= 32) {
      copy_short<16>(target, source, unit);
    } else {
      std::memcpy(target, source, unit);
    }
    if (--run.count == 0) {
      return;
    }
  }
  for (;; source += 2 * run.from, target += 2 * run.to) {
    std::memcpy(target, source, Size);
    if ((run.count -= 2) < 0) {
      return;
    }
    std::memcpy(target + run.to, source + run.from, Size);
    if (run.count == 0) {
      return;
    }
  }
}

/// The plain loop that defines a copy. It takes the last two loops in blocks that stay in the
/// cache, along the last one unless that is short.
template <std::size_t Size>
void copy_by_index(const simd::CopyJob& job, const std::byte* from, std::byte* to) {
  constexpr std::ptrdiff_t strip = 128;
  constexpr std::ptrdiff_t band = 512;
  const LoopNest& nest = job.nest;
  const auto unit = static_cast<std::size_t>(job.unit);
  const NarrowLoop inner(nest.depth < 1 ? Loop{1, 0, 0, 0} : nest.loops[nest.depth - 1]);
  const NarrowLoop outer(nest.depth < 2 ? Loop{1, 0, 0, 0} : nest.loops[nest.depth - 2]);
  const bool turns = inner.count < short_run && inner.count < outer.count;
  const NarrowLoop along = turns ? outer : inner;
  const NarrowLoop across = turns ? inner : outer;
  const auto copy_plane = [=](std::int64_t source, std::int64_t target, std::int64_t, const Loop&) {
    for (std::ptrdiff_t top = 0; top < across.count; top += band) {
      const std::ptrdiff_t bottom = smaller(top + band, across.count);
      for (std::ptrdiff_t first = 0; first < along.count; first += strip) {
        const std::byte* read = from + (static_cast<std::ptrdiff_t>(source) + first * along.from);
        std::byte* written = to + (static_cast<std::ptrdiff_t>(target) + first * along.to);
        NarrowLoop run = along;
        run.count = smaller(strip, along.count - first);
        for (std::ptrdiff_t row = top; row < bottom; ++row) {
          copy_run<Size>(read + row * across.from, written + row * across.to, run, unit);
        }
      }
    }
  };
  for_each_run(nest, copy_plane, /*skipped=*/1);
}

/// Brings next to the innermost loop the one that makes the best strips with it: a long one that
/// writes nearby if that is short, and otherwise the one that reads nearest.
QNPU_NOINLINE inline void pair_innermost(LoopNest& nest) {
  const int last = nest.depth - 2;
  int best = last;
  for (int i = last - 1; i >= 0; --i) {
    const Loop& loop = nest.loops[i];
    const bool is_better =
        nest.loops[last + 1].count < short_run
            ? loop.count > nest.loops[best].count && loop.to <= 4 * tuning::cache_line
            : magnitude(loop.from) < magnitude(nest.loops[best].from) && loop.count >= short_run;
    best = is_better ? i : best;
  }
  for (; best < last; ++best) {
    std::swap(nest.loops[best], nest.loops[best + 1]);
  }
}

inline namespace QNPU_BUILD {

/// A template only so that a file which never copies does not compile the kernels. `Element` is as
/// for `choose_copy`.
template <class Job = simd::CopyJob, int Element = 0>
class BasicCopyPlan {
 public:
  /// Copies nothing.
  BasicCopyPlan() : job_{} {}

  /// From loops that count elements, and have no steps through channels.
  BasicCopyPlan(const LoopNest& nest, std::int64_t element_size, Isa isa)
      : run_share_(&run_share), isa_(isa) {
    LoopNest& loops = job_.nest;
    job_.unit = element_size;
    job_.run = nullptr;
    if (nest.elements() == 0) {
      job_.unit = 0;
      return;
    }
    simplify(nest, &Loop::to, element_size, loops);
    if (loops.depth > 0) {
      const Loop& inner = loops.loops[loops.depth - 1];
      if (inner.from == element_size && inner.to == element_size) {
        job_.unit *= inner.count;
        --loops.depth;
      }
    }
    choose();
  }

  /// `element_size` is in bytes, and `isa` comes from `resolve_isa`.
  static BasicCopyPlan make(const Shape& shape, const Strides& from, const Strides& to,
                            int element_size, Isa isa) {
    return {nest_of(shape, from, to), element_size, isa};
  }

  /// The bytes written, which is the cost for `parts_for`.
  std::int64_t bytes() const { return job_.nest.elements() * job_.unit; }

  void run(const void* from, void* to, Part part = {}) const {
    if (job_.run == nullptr) {
      return;
    }
    if (part.count == 1) {
      job_.run(job_, static_cast<const std::byte*>(from), static_cast<std::byte*>(to));
    } else {
      run_share_(*this, from, to, part);
    }
  }

 private:
  static auto plain_loop_for(std::int64_t unit) {
    if constexpr (Element != 0) {
      return unit == Element ? &copy_by_index<Element> : &copy_by_index<0>;
    } else {
      return unit == 1   ? &copy_by_index<1>
             : unit == 2 ? &copy_by_index<2>
             : unit == 4 ? &copy_by_index<4>
             : unit == 8 ? &copy_by_index<8>
                         : &copy_by_index<0>;
    }
  }

  void choose() {
    const std::int64_t unit = job_.unit;
    const auto plain = plain_loop_for(unit);
    LoopNest& nest = job_.nest;
    std::int64_t units = 1;
    int longest = 0;
    for (int i = 0; i < nest.depth; ++i) {
      units *= nest.loops[i].count;
      longest = nest.loops[i].count >= nest.loops[longest].count ? i : longest;
    }
    // Up to here, the plain loop finishes before a kernel's tables are ready. It pays for each run.
    const std::int64_t few =
        plain == &copy_by_index<0> ? tuning::copy::few_units : tuning::copy::few_fixed_units;
    const bool is_few =
        nest.depth == 0 ||
        (units <= few && units * (nest.loops[longest].count + tuning::copy::run_cost_in_units) <=
                             few * nest.loops[longest].count);
    if (!is_few || (nest.depth == 2 && units >= tuning::copy::few_units)) {
      const bool is_chosen = with_tier(
          isa_, [&](auto tag) { simd::choose_copy<decltype(tag), Element>(job_, units * unit); });
      if (is_chosen && (!is_few || job_.is_direct)) {
        return;
      }
    }
    job_.run = plain;
    // So few fit the cache in any order, and the longest loop is cheapest inside.
    if (is_few && nest.depth > 1) {
      std::swap(nest.loops[longest], nest.loops[nest.depth - 1]);
    } else if (nest.depth > 2 && (units * unit <= tuning::l2_bytes ||
                                  nest.loops[nest.depth - 1].count >= short_run)) {
      // Beyond the cache, a long loop inside short ones would pass through memory for each of them.
      pair_innermost(nest);
    }
  }

  static void run_share(const BasicCopyPlan& plan, const void* from, void* to, Part part) {
    LoopNest bytes = plan.job_.nest;
    bytes.add({plan.job_.unit, 1, 1, 0});
    BasicCopyPlan(share_of(bytes, part), 1, plan.isa_).run(from, to);
  }

  Job job_;
  /// A share is planned anew. Through a pointer, `run` does not compile the kernels either.
  decltype(&run_share) run_share_ = nullptr;
  Isa isa_ = Isa::reference;
};

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

/// Copies `from[offset_of(i, from_strides)]` to `to[offset_of(i, to_strides)]` for every index of
/// a shape. Strides count elements and may be negative, or 0 in the source for a fill or a
/// broadcast. No element may be written twice, or both read and written. Bytes between the source's
/// elements may be read; no others are written. `convert` is the checked form.
using CopyPlan = detail::BasicCopyPlan<>;

}  // namespace QNPU_BUILD
}  // namespace qnpu
