#include "qnpu/io/thread_pool.hpp"

#include <gtest/gtest.h>

#include <chrono>

namespace qnpu::io {

TEST(ThreadPool, RunsEveryPartOnceWhetherWorkersSpinOrSleep) {
  constexpr int rounds = 2000;
  ThreadPool pool(3);
  std::vector<int> runs(3);
  for (int round = 0; round < rounds; ++round) {
    if (round % 500 == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    for_each_part(&pool, 2 + round % 2,
                  [&](Part part) { ++runs[static_cast<std::size_t>(part.index)]; });
    ASSERT_EQ(runs, (std::vector{round + 1, round + 1, (round + 1) / 2}));
  }
}

TEST(ThreadPool, WakesASleepingWorker) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<bool> second_ran{false};
  bool ran_beside_first = false;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  for_each_part(&pool, 2, [&](Part part) {
    if (part.index == 1) {
      second_ran = true;
      return;
    }
    while (!second_ran && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    ran_beside_first = second_ran;
  });
  EXPECT_TRUE(ran_beside_first);
}

}  // namespace qnpu::io
