// What the tests of the number formats share.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "qnpu/formats.hpp"
#include "support/status.hpp"
#include "support/tiers.hpp"

namespace qnpu::test {

/// Bit for bit, but that any NaN among real numbers matches any other.
inline testing::AssertionResult same_array(const Tensor& actual, const Tensor& expected) {
  const DType dtype = expected.info().dtype;
  if (actual.info().dtype != dtype || actual.info().shape != expected.info().shape) {
    return testing::AssertionFailure() << "the type or the shape differs";
  }
  if (std::memcmp(actual.data(), expected.data(), static_cast<std::size_t>(actual.bytes())) == 0) {
    return testing::AssertionSuccess();
  }
  for (std::int64_t i = 0, count = actual.elements(); i < count; ++i) {
    if (read_bits(dtype, actual.data(), i) != read_bits(dtype, expected.data(), i) &&
        !(std::isnan(actual.get(i)) && std::isnan(expected.get(i)))) {
      return testing::AssertionFailure()
             << "element " << i << " is " << actual.get(i) << ", and should be " << expected.get(i);
    }
  }
  return testing::AssertionSuccess();
}

inline Options on_tier(Isa isa) {
  Options options;
  options.isa = isa;
  return options;
}

inline Tensor reals_of(const std::vector<float>& values, const Shape& shape) {
  return *Tensor::copy_of(TensorView(values, shape));
}

inline Tensor normal_reals(Dice& dice, const Shape& shape) {
  std::vector<float> values(static_cast<std::size_t>(shape.elements()));
  std::normal_distribution<float> normal;
  for (float& value : values) {
    value = normal(dice);
  }
  return reals_of(values, shape);
}

}  // namespace qnpu::test
