// Small owning tensors for tests.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "qnpu/model/case.hpp"

namespace qnpu::test {

inline Tensor tensor_of(const TensorInfo& info, const std::vector<double>& values) {
  Tensor tensor = *Tensor::allocate(info);
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    tensor.set(i, values[static_cast<std::size_t>(i) % values.size()]);
  }
  return tensor;
}

/// Elements from -128 to 127, cut to the type.
inline Tensor random_tensor(const TensorInfo& info, unsigned seed) {
  std::mt19937 random(seed);
  Tensor tensor = *Tensor::allocate(info);
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    tensor.set(i, static_cast<int>(random() % 256) - 128);
  }
  return tensor;
}

inline std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values;
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    values.push_back(tensor.get(i));
  }
  return values;
}

inline TensorInfo int8_info(const Shape& shape, float scale = 1, std::int32_t zero_point = 0,
                            Layout layout = Layout::any) {
  return {DType::int8, shape, {scale, zero_point}, layout};
}

}  // namespace qnpu::test
