// Turns the harness's tensors and settings into qnpu's.
#pragma once

#include <stdexcept>

#include "harness/contender.hpp"
#include "qnpu/core/tensor.hpp"
#include "qnpu/engines/options.hpp"

namespace bench {

// The view points at the tensor's scales and data.
qnpu::AnyView view_of(const Tensor& tensor, qnpu::Layout layout = qnpu::Layout::any);

qnpu::Layout image_layout(const Workload& workload);

// TFLite's arithmetic on the chosen tier, on the reference tier, and with the thread pool.
struct Variants {
  qnpu::Options tier;
  qnpu::Options reference;
  qnpu::Options threaded;
};
Variants variants_of(const Settings& settings);

inline void require(const qnpu::Status& status) {
  if (!status.ok()) {
    throw std::runtime_error(status.message());
  }
}

// Makes the compiler compute a value that nothing reads.
template <class Value>
void keep(const Value& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

// For an operator that has no plan. `call` takes the options and returns a status.
template <class OneCall>
Subject one_call_subject(const Settings& settings, OneCall call) {
  const Variants options = variants_of(settings);
  Subject subject;
  subject.reference = [=] { require(call(options.reference)); };
  subject.run = [=] { require(call(options.tier)); };
  if (settings.threads > 1) {
    subject.threaded = [=] { require(call(options.threaded)); };
  }
  return subject;
}

}  // namespace bench
