// How a call computes: with which engine, on how many threads, and whether it keeps the GIL.
#pragma once

#include <array>
#include <cstring>
#include <string>

#include "qnpu/core/executor.hpp"
#include "qnpu/engines/engine.hpp"
#include "tensor.hpp"

namespace qnpu::python {

/// Numbers, strings, and lists, arrays and dictionaries of them, as a case file spells them.
void append_json(std::string& text, nb::handle value, const char* key, int depth = 0);

/// The bytes of all that a plan depends on, by which it is looked up.
class PlanKey {
 public:
  template <class T>
  void add(const T* values, std::size_t count = 1) {
    const std::size_t bytes = sizeof(T) * count;
    if (size_ + bytes <= bytes_.size() && bytes > 0) {
      std::memcpy(bytes_.data() + size_, values, bytes);
    }
    size_ += bytes;
  }
  void add(std::string_view text) {
    const std::size_t length = text.size();
    add(&length);
    add(text.data(), length);
  }
  void add(const TensorInfo& tensor);

  /// Empty, and so no key, if there was too much.
  std::string_view text() const { return {bytes_.data(), size_ <= bytes_.size() ? size_ : 0}; }

 private:
  std::array<char, 8192> bytes_;
  std::size_t size_ = 0;
};

/// The keywords `engine` and `rounding`.
class EngineChoice {
 public:
  EngineChoice(nb::handle engine, nb::handle rounding);

  Engine engine_or(const Engine& fallback = Engine::tflite()) const;
  /// Equal keys mean equal engines, unless `is_file`.
  void add_to(PlanKey& key) const;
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
  static constexpr std::int64_t a_few_microseconds = 65536;

  explicit LongCall(std::int64_t cost = a_few_microseconds)
      : saved_(cost >= a_few_microseconds ? PyEval_SaveThread() : nullptr) {}
  LongCall(const LongCall&) = delete;
  LongCall& operator=(const LongCall&) = delete;
  ~LongCall();

 private:
  PyThreadState* saved_;
};

}  // namespace qnpu::python
