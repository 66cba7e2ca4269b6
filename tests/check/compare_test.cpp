#include "qnpu/check/compare.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "qnpu/check/report.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

/// Compares a tensor of zeros with one that has `error(row, column, channel)` added.
Comparison with_errors(Layout layout, int (*error)(std::int64_t, std::int64_t, std::int64_t)) {
  const Image image{1, 12, 10, 19, layout == Layout::nchw};
  const Tensor expected = test::tensor_of({DType::int8, image.shape(), {}, layout}, {0});
  Tensor actual = *expected.clone();
  for (std::int64_t i = 0; i < actual.elements(); ++i) {
    const Cell cell = cell_at(image, i);
    actual.set(i, error(cell.row, cell.column, cell.channel));
  }
  return *compare(expected.view(), actual.view());
}

TEST(Compare, SaysWhereTheDifferencesSitInBothLayouts) {
  for (const Layout layout : {Layout::nhwc, Layout::nchw}) {
    const auto summary = [&](int (*error)(std::int64_t, std::int64_t, std::int64_t)) {
      return summary_of(with_errors(layout, error));
    };
    EXPECT_EQ(summary([](auto, auto, auto) { return 0; }), "All 2280 elements are equal.");
    EXPECT_EQ(summary([](auto, auto, auto) { return -2; }),
              "2280 of 2280 elements differ, by up to 2, all over the tensor.");
    EXPECT_EQ(summary([](auto row, auto, auto) { return row == 11 ? 1 : 0; }),
              "190 of 2280 elements differ, by up to 1, only on the border.");
    EXPECT_EQ(summary([](auto, auto, auto channel) { return channel == 5 ? 1 : 0; }),
              "120 of 2280 elements differ, by up to 1, only in channel 5.");
    EXPECT_EQ(summary([](auto, auto, auto channel) { return channel >= 16 ? 1 : 0; }),
              "360 of 2280 elements differ, by up to 1, only in the last channels 16, 17, 18.");
    EXPECT_EQ(summary([](auto row, auto column, auto channel) {
                return row + column + channel == 0 ? 1 : 0;
              }),
              "1 of 2280 elements differ, by up to 1, in no pattern.");
  }
}

TEST(Compare, CountsSignedDifferencesAndListsTheFirst) {
  const Tensor expected = test::tensor_of({DType::uint8, {2, 3}}, {0, 10, 10, 255, 7, 7});
  const Tensor actual = test::tensor_of({DType::uint8, {2, 3}}, {0, 11, 11, 0, 5, 7});
  const Comparison found = *compare(expected.view(), actual.view());
  EXPECT_EQ(found.max_abs_diff, 255);
  EXPECT_EQ(details_of(found)[0], "differences: 1 by -8 or less, 1 by -2, 2 by +1");
  EXPECT_EQ(details_of(found)[3], "at [1, 0]: expected 255, got 0");
  EXPECT_EQ(found.by_channel.counts, (std::vector<std::int64_t>{1, 2, 1}));
  EXPECT_FALSE(found.passes());
  EXPECT_FALSE(found.passes({254}));
  EXPECT_TRUE(found.passes({255}));
  EXPECT_FALSE(found.passes({255, 0.5}));
  EXPECT_TRUE(found.passes({std::nullopt, 0.7}));
}

TEST(Compare, NanEqualsOnlyNanAndLargeIntegersAreExact) {
  const auto nan = detail::bit_cast<float>(0x7fc00000U);
  const std::vector<float> expected = {nan, 1, 0.0F, 2};
  const std::vector<float> actual = {nan, nan, -0.0F, 2};
  const Comparison floats = *compare(TensorView(expected, {4}), TensorView(actual, {4}));
  EXPECT_EQ(floats.mismatches, 1);
  EXPECT_FALSE(floats.passes({1e300}));
  const std::vector<std::int64_t> large = {INT64_MAX, INT64_MAX - 1};
  EXPECT_EQ(compare(TensorView(&large[0], {1}), TensorView(&large[1], {1}))->max_abs_diff, 1);
  EXPECT_TRUE(
      test::refuses(compare(TensorView(expected, {4}), TensorView(actual, {2, 2})), "rank 2"));
  EXPECT_TRUE(
      test::refuses(compare(TensorView(expected, {2}), TensorView(large, {2})), "is int64"));
}

}  // namespace
}  // namespace qnpu
