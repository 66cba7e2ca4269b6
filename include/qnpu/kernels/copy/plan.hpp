// The unchecked copy between any two strided arrangements. All that moves data stands on it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/shape.hpp"
#include "qnpu/kernels/copy/job.hpp"
#include "qnpu/kernels/copy/plan_loops.hpp"
#include "qnpu/kernels/copy/plan_scalar.hpp"
#include "qnpu/kernels/copy/run_scalar.hpp"
#include "qnpu/simd/tuning.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/copy/run.hpp"
#include "qnpu/kernels/copy/run_pad_pixels.hpp"
#endif

namespace qnpu {
namespace detail {

inline namespace QNPU_BUILD {

/// A template only so that a file which never copies does not compile the kernels. `Element` is as
/// for `choose_copy`.
template <class Job = simd::CopyJob, int Element = 0>
class BasicCopyPlan {
 public:
  /// Copies nothing.
  BasicCopyPlan() : job_{} {}

  /// From loops that count elements, and have no steps through channels.
  QNPU_NOINLINE BasicCopyPlan(const LoopNest& nest, std::int64_t element_size, Isa isa)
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
  template <bool Prefetches>
  static auto plain_loop_for(std::int64_t unit) {
    if constexpr (Element != 0) {
      return unit == Element ? &copy_by_index<Element, Prefetches> : &copy_by_index<0, false>;
    } else {
      return unit == 1   ? &copy_by_index<1, Prefetches>
             : unit == 2 ? &copy_by_index<2, Prefetches>
             : unit == 4 ? &copy_by_index<4, Prefetches>
             : unit == 8 ? &copy_by_index<8, Prefetches>
                         : &copy_by_index<0, false>;
    }
  }

  void choose() {
    const std::int64_t unit = job_.unit;
    const auto plain = plain_loop_for<false>(unit);
    const std::int64_t units = job_.nest.elements();
    // Up to here, the plain loop finishes before a kernel's tables are ready.
    const bool is_few =
        (unit < tuning::copy::few_units_length || job_.nest.depth == 0) &&
        units <= (plain == &copy_by_index<0, false> ? tuning::copy::few_units
                                                    : tuning::copy::few_fixed_units);
    if (!is_few || (job_.nest.depth == 2 && units >= tuning::copy::few_units)) {
      const bool is_chosen = with_tier(
          isa_, [&](auto tag) { simd::choose_copy<decltype(tag), Element>(job_, units * unit); });
      if (is_chosen && (!is_few || job_.is_direct)) {
        return;
      }
    }
    job_.run = plain;
    job_.strip = tuning::copy::plain_strip;
    job_.is_banded = false;
    if (tunes_plain_loops && !is_few && job_.nest.depth > 1) {
      order_plain_loops(job_, units * unit);
      // Elsewhere so large a copy has a kernel, or no cache.
      if constexpr (!has_vector_kernels && vectorizes_loops) {
        job_.run =
            units * unit < tuning::copy::beyond_l3_bytes ? plain : plain_loop_for<true>(unit);
      }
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
