// An executor for jobs of tens of microseconds.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "qnpu/core/executor.hpp"

namespace qnpu::io {

/// Workers spin between jobs, since a wake-up by the system takes as long as a layer, and sleep
/// once none has come for a millisecond. One thread at a time may call `run`, and works too.
class ThreadPool final : public Executor {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const override { return static_cast<int>(slots_.size()); }
  void run(int count, Task task, void* context) override;

 private:
  enum class State { idle, posted, taken, stop };

  /// A cache line for each worker, so that a job reaches it in one transfer. The same part of each
  /// layer goes to the same worker, whose cache holds the layer before.
  struct alignas(128) Slot {
    std::atomic<State> state{State::idle};
    std::atomic<bool> is_asleep{false};
    Task task = nullptr;
    void* context = nullptr;
  };

  void post(Slot& slot, State state);
  void run_if_posted(int index);
  State wait_for_post(Slot& slot);
  void stop_workers();

  std::vector<Slot> slots_;
  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable wake_up_;
};

}  // namespace qnpu::io
