// An executor that needs no threads.
#pragma once

#include "qnpu/core/executor.hpp"

namespace qnpu::test {

/// Runs the parts one after another, last first.
class SerialPool final : public Executor {
 public:
  int threads() const override { return 3; }
  void run(int count, Task task, void* context) override {
    while (count > 0) {
      task(context, --count);
    }
  }
};

}  // namespace qnpu::test
