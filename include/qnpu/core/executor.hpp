// How work is divided. qnpu starts no thread: the caller owns them.
#pragma once

#include <cstdint>

#include "qnpu/core/integer.hpp"
#include "qnpu/core/status.hpp"

namespace qnpu {

/// The indices [begin, end).
struct Interval {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  constexpr std::int64_t size() const { return end - begin; }
};

/// One of `count` disjoint shares of an output. Running them all, in any order or at once, writes
/// the same bytes as one whole run.
struct Part {
  int index = 0;
  int count = 1;

  /// This part's share of `total` units, cut at multiples of `grain`.
  constexpr Interval of(std::int64_t total, std::int64_t grain = 1) const {
    if (count == 1) {
      return {0, total};
    }
    const std::int64_t grains = detail::divide_up(total, grain);
    const auto edge = [&](std::int64_t part) {
      const std::int64_t before = grains / count * part + detail::smaller(part, grains % count);
      return detail::smaller(before * grain, total);
    };
    return {edge(index), edge(index + 1)};
  }
};

constexpr Status check_part(const char* subject, Part part) {
  if (part.index < 0 || part.index >= part.count) {
    return invalid(subject, "there is no part {} of {}", part.index, part.count);
  }
  return {};
}

/// A thread pool, as qnpu sees it.
class Executor {
 public:
  using Task = void (*)(void* context, int index);

  virtual int threads() const = 0;
  /// Calls `task(context, i)` for each i below `count`, which is at most `threads()`, and returns
  /// when all have finished.
  virtual void run(int count, Task task, void* context) = 0;

 protected:
  Executor() = default;
  Executor(const Executor&) = default;
  Executor& operator=(const Executor&) = default;
  ~Executor() = default;
};

/// How many parts a job is worth. `cost` is roughly the bytes that a copy moves in the same time;
/// below a few microseconds a thread, waking the pool costs more than it gains.
inline int parts_for(const Executor* executor, std::int64_t cost) {
  constexpr std::int64_t least_cost_per_part = 65536;
  if (executor == nullptr) {
    return 1;
  }
  const std::int64_t parts =
      detail::smaller<std::int64_t>(cost / least_cost_per_part, executor->threads());
  return static_cast<int>(detail::larger<std::int64_t>(parts, 1));
}

namespace detail {

/// Out of line, so that a task is compiled once and not also for a single part.
QNPU_NOINLINE inline void run_tasks(Executor* executor, int count, Executor::Task task,
                                    void* context) {
  count == 1 ? task(context, 0) : executor->run(count, task, context);
}

}  // namespace detail

/// Calls `run_part(Part)` for each of `count` parts, on the executor where there are several.
template <class RunPart>
void for_each_part(Executor* executor, int count, RunPart run_part) {
  auto by_index = [&](int index) { run_part(Part{index, count}); };
  const Executor::Task task = [](void* context, int index) {
    (*static_cast<decltype(by_index)*>(context))(index);
  };
  detail::run_tasks(executor, count, task, &by_index);
}

}  // namespace qnpu
