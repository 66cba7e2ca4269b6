// How a call computes: with which engine, on how many threads, and whether it keeps the GIL.
#pragma once

#include <optional>
#include <string>

#include "qnpu/core/executor.hpp"
#include "qnpu/engines/engine.hpp"
#include "tensor.hpp"

namespace qnpu::python {

/// Numbers, strings, and lists, arrays and dictionaries of them, as a case file spells them.
void append_json(std::string& text, nb::handle value, const char* key, int depth = 0);

// A plan is looked up by a key: the bytes of all that it depends on.

template <class T>
void append_bytes(std::string& key, const T* values, std::int64_t count) {
  key.append(reinterpret_cast<const char*>(values), sizeof(T) * static_cast<std::size_t>(count));
}

void append_key(std::string& key, const TensorInfo& tensor);

/// The keywords `engine` and `rounding`.
class EngineChoice {
 public:
  EngineChoice(nb::handle engine, nb::handle rounding);

  Engine engine_or(const Engine& fallback = Engine::tflite()) const;
  /// Equal keys mean equal engines, unless `is_file`.
  void append_key(std::string& key) const;
  bool is_file() const;

 private:
  std::string engine_;
  std::string rounding_;
  bool is_given_ = false;
  bool is_json_ = false;
};

/// The keyword `threads`. Each Python thread has workers of its own, which it keeps between calls.
class Threads final : public Executor {
 public:
  explicit Threads(nb::handle count);

  Executor* executor() { return count_ > 1 ? this : nullptr; }
  int threads() const override { return count_; }
  void run(int count, Task task, void* context) override;

 private:
  int count_ = 1;
};

/// Lets other Python threads run during a job of that cost, as `parts_for` counts it. After a short
/// one, waiting to get the GIL back could take a thousand times as long as the job.
class LongCall {
 public:
  explicit LongCall(std::int64_t cost) {
    constexpr std::int64_t a_few_microseconds = 65536;
    if (cost >= a_few_microseconds) {
      released_.emplace();
    }
  }

 private:
  std::optional<nb::gil_scoped_release> released_;
};

}  // namespace qnpu::python
