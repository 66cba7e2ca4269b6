#include "subjects/common.hpp"

#include <atomic>
#include <chrono>
#include <thread>

#include "qnpu/simd/tier.hpp"

namespace bench {
namespace {

// Workers spin while jobs follow one another, as an engine's do between layers, and doze while
// the peers are timed.
class SpinningPool final : public qnpu::Executor {
 public:
  explicit SpinningPool(int threads) {
    for (int index = 1; index < threads; ++index) {
      workers_.emplace_back([this, index] { work(index); });
    }
  }

  ~SpinningPool() {
    stopping_ = true;
    for (std::thread& worker : workers_) {
      worker.join();
    }
  }

  int threads() const override { return static_cast<int>(workers_.size()) + 1; }

  void run(int count, Task task, void* context) override {
    count_ = count;
    task_ = task;
    context_ = context;
    busy_ = threads() - 1;
    ++job_;
    task(context, 0);
    while (busy_ != 0) {
    }
  }

 private:
  void work(int index) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds patience(2);
    constexpr std::chrono::microseconds doze(200);
    unsigned finished = 0;
    Clock::time_point idle_since = Clock::now();
    while (!stopping_) {
      if (job_ != finished) {
        if (index < count_) {
          task_(context_, index);
        }
        ++finished;
        --busy_;
        idle_since = Clock::now();
      } else if (Clock::now() - idle_since > patience) {
        std::this_thread::sleep_for(doze);
      }
    }
  }

  int count_ = 0;
  Task task_ = nullptr;
  void* context_ = nullptr;
  std::atomic<unsigned> job_{0};
  std::atomic<int> busy_{0};
  std::atomic<bool> stopping_{false};
  std::vector<std::thread> workers_;
};

}  // namespace

std::string resolve_isa(const std::string& name) {
  const std::optional<qnpu::Isa> wanted = qnpu::parse_isa(name.empty() ? "best" : name);
  if (!wanted) {
    throw std::runtime_error("--isa: there is no tier " + name + "; `qnpu info` lists them");
  }
  const qnpu::Result<qnpu::Isa> isa = qnpu::resolve_isa("--isa", *wanted);
  require(isa.status());
  return qnpu::name(*isa);
}

qnpu::AnyView view_of(const Tensor& tensor, qnpu::Layout layout) {
  using qnpu::DType;
  constexpr DType types[] = {DType::int8,  DType::uint8, DType::int16,
                             DType::int32, DType::int64, DType::float32};
  qnpu::QuantParams quant;
  if (tensor.per_channel()) {
    quant = qnpu::QuantParams::per_channel(tensor.axis, tensor.scales, tensor.zero_point);
  } else if (!tensor.scales.empty()) {
    quant = {tensor.scale(), tensor.zero_point};
  }
  return {tensor.data(),
          {types[static_cast<int>(tensor.type)], qnpu::Shape::from(tensor.shape), quant, layout},
          product(tensor.shape)};
}

qnpu::Layout image_layout(const Workload& workload) {
  return workload.nchw ? qnpu::Layout::nchw : qnpu::Layout::nhwc;
}

Variants variants_of(const Settings& settings) {
  static SpinningPool pool(settings.threads);
  Variants variants;
  variants.tier.isa = *qnpu::parse_isa(settings.isa);
  variants.reference.isa = qnpu::Isa::reference;
  variants.threaded = variants.tier;
  variants.threaded.executor = &pool;
  return variants;
}

}  // namespace bench
