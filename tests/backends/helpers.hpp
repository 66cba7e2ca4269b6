// What the tests of all backends share.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "qnpu/backends/errors.hpp"
#include "qnpu/core/tensor.hpp"

namespace qnpu::backends {

constexpr TensorInfo codes(const Shape& shape, float scale = 0.5F, std::int32_t zero_point = 0,
                           DType dtype = DType::int8) {
  return {dtype, shape, {scale, zero_point}};
}

constexpr TensorInfo laid_out(TensorInfo tensor, Layout layout) {
  tensor.layout = layout;
  return tensor;
}

inline testing::AssertionResult mentions(const std::string& message, const std::string& cause) {
  if (message.find(cause) == std::string::npos) {
    return testing::AssertionFailure() << "'" << message << "' does not say '" << cause << "'";
  }
  return testing::AssertionSuccess();
}

template <class T>
testing::AssertionResult refused(const Result<T>& result, const std::string& cause) {
  return mentions(result.status().message(), cause);
}

template <class T>
testing::AssertionResult refused(const Converted<T>& converted, const std::string& cause) {
  return mentions(converted.errors().message(), cause);
}

template <class T>
std::vector<T> elements_of(const std::vector<std::uint8_t>& bytes) {
  std::vector<T> elements(bytes.size() / sizeof(T));
  if (!bytes.empty()) {
    std::memcpy(elements.data(), bytes.data(), bytes.size());
  }
  return elements;
}

/// Seeded choices for property tests.
class Dice {
 public:
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution<std::int64_t>(low, high)(engine_);
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }

  template <class T = std::int64_t>
  T among(std::initializer_list<std::common_type_t<T>> choices) {
    return choices.begin()[between(0, static_cast<std::int64_t>(choices.size()) - 1)];
  }

  float scale() { return static_cast<float>(between(100, 9999)) / 65536; }

  template <class T>
  std::vector<T> values(std::int64_t count, std::int64_t low = detail::lowest<T>,
                        std::int64_t high = detail::highest<T>) {
    std::vector<T> drawn(static_cast<std::size_t>(count));
    for (T& value : drawn) {
      value = static_cast<T>(between(low, high));
    }
    return drawn;
  }

 private:
  std::mt19937 engine_{20250301};
};

}  // namespace qnpu::backends
