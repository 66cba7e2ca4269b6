// What a fuzzer can afford to run.
#pragma once

#include "qnpu/io/limits.hpp"

namespace qnpu::io {

inline bool is_small(const Tensor& tensor) {
  std::int64_t room = 1;
  for (const std::int64_t extent : tensor.info().shape) {
    room *= detail::larger<std::int64_t>(extent, 1);
  }
  return room <= 1 << 14;
}

inline bool is_small(const Case& call) {
  bool small = work_of(call) <= 1 << 18;
  for (const std::vector<Tensor>* tensors : {&call.inputs, &call.outputs}) {
    for (const Tensor& tensor : *tensors) {
      small = small && is_small(tensor);
    }
  }
  return small;
}

}  // namespace qnpu::io
