#include "qnpu/io/thread_pool.hpp"

#include <chrono>

namespace qnpu::io {
namespace {

/// Whether `is_ready` came true within a few microseconds. If not, it lets other threads run, so
/// that a pool with more threads than processors still gets on.
template <class Condition>
bool spin_briefly(const Condition& is_ready) {
  constexpr int polls = 8192;
  for (int i = 0; i < polls; ++i) {
    if (is_ready()) {
      return true;
    }
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : slots_(static_cast<std::size_t>(threads)) {
  try {
    for (int index = 1; index < threads; ++index) {
      workers_.emplace_back([this, index] {
        while (wait_for_post(slots_[static_cast<std::size_t>(index)]) != State::stop) {
          run_if_posted(index);
        }
      });
    }
  } catch (...) {
    stop_workers();
    throw;
  }
}

ThreadPool::~ThreadPool() {
  stop_workers();
}

void ThreadPool::stop_workers() {
  for (Slot& slot : slots_) {
    post(slot, State::stop);
  }
  for (std::thread& worker : workers_) {
    worker.join();
  }
}

void ThreadPool::post(Slot& slot, State state) {
  slot.state = state;
  if (slot.is_asleep) {
    const std::lock_guard<std::mutex> lock(mutex_);
    wake_up_.notify_all();
  }
}

void ThreadPool::run_if_posted(int index) {
  Slot& slot = slots_[static_cast<std::size_t>(index)];
  State expected = State::posted;
  if (slot.state.compare_exchange_strong(expected, State::taken)) {
    slot.task(slot.context, index);
    slot.state.store(State::idle, std::memory_order_release);
  }
}

ThreadPool::State ThreadPool::wait_for_post(Slot& slot) {
  State seen = State::idle;
  const auto has_news = [&] {
    seen = slot.state;
    return seen == State::posted || seen == State::stop;
  };
  const auto bedtime = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  while (!spin_briefly(has_news)) {
    if (std::chrono::steady_clock::now() > bedtime) {
      std::unique_lock<std::mutex> lock(mutex_);
      slot.is_asleep = true;
      wake_up_.wait(lock, has_news);
      slot.is_asleep = false;
      break;
    }
  }
  return seen;
}

void ThreadPool::run(int count, Task task, void* context) {
  for (int index = 1; index < count; ++index) {
    Slot& slot = slots_[static_cast<std::size_t>(index)];
    slot.task = task;
    slot.context = context;
    post(slot, State::posted);
  }
  if (count > 0) {
    task(context, 0);
  }
  // A worker that is asleep, or has no processor, is not waited for.
  for (int index = 1; index < count; ++index) {
    run_if_posted(index);
  }
  for (int index = 1; index < count; ++index) {
    const Slot& slot = slots_[static_cast<std::size_t>(index)];
    while (!spin_briefly([&] { return slot.state == State::idle; })) {
    }
  }
}

}  // namespace qnpu::io
