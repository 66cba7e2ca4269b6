#include "qnpu/formats/element.hpp"

#include <gtest/gtest.h>

#include <Eigen/Core>
#include <cmath>
#include <random>

namespace qnpu {
namespace {

TEST(EveryType, KeepsItsExtremesAndLeavesItsNeighbours) {
  for (std::size_t row = 0; row < dtype_count; ++row) {
    const auto dtype = static_cast<DType>(row);
    EXPECT_EQ(parse_dtype(name(dtype)), dtype);
    const std::int64_t low = is_float(dtype) ? 1 : lowest_code(dtype);
    const std::int64_t high = is_float(dtype) ? 2 : highest_code(dtype);
    std::uint64_t buffer[5] = {};
    const std::int64_t codes[] = {high, low, high, high, low};
    for (const int i : {3, 1, 4, 0, 2}) {
      write_code(dtype, buffer, i, codes[i]);
    }
    for (int i = 0; i < 5; ++i) {
      EXPECT_EQ(read_value(dtype, buffer, i), static_cast<double>(codes[i])) << name(dtype);
    }
  }
}

template <class Theirs>
void expect_as_eigen(DType dtype) {
  const SmallFloat codec(dtype);
  std::mt19937 random(1);
  for (std::uint32_t bits = 0; bits < 65536; ++bits) {
    const auto value =
        static_cast<float>(Eigen::numext::bit_cast<Theirs>(static_cast<std::uint16_t>(bits)));
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(codec.decode(codec.encode(codec.decode(bits)))));
      continue;
    }
    ASSERT_EQ(codec.decode(bits), value);
    ASSERT_EQ(codec.encode(value), bits);
    const auto tie = static_cast<float>((codec.decode(bits) + codec.decode(bits ^ 1)) / 2);
    for (const float real : {tie, detail::bit_cast<float>(static_cast<std::uint32_t>(random()))}) {
      if (!std::isnan(real)) {
        ASSERT_EQ(codec.encode(real), Eigen::numext::bit_cast<std::uint16_t>(Theirs(real))) << real;
      }
    }
  }
}

TEST(SmallFloat, ConvertsAsEigenDoes) {
  expect_as_eigen<Eigen::half>(DType::float16);
  expect_as_eigen<Eigen::bfloat16>(DType::bfloat16);
}

}  // namespace
}  // namespace qnpu
