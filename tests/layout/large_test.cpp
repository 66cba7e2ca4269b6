// Tensors that outgrow the cache, where the destination is written past it.
#include <gtest/gtest.h>

#include "layout/arrangement.hpp"
#include "qnpu/layout.hpp"
#include "support/status.hpp"

namespace qnpu::layout_test {
namespace {

/// Every value depends on both coordinates, and on their high bits too.
std::uint8_t value_at(std::int64_t row, std::int64_t column) {
  return static_cast<std::uint8_t>(row * 7 + (row >> 8) + (row >> 19) + column * 13 +
                                   (column >> 8) + (column >> 19));
}

template <class T>
void expect_transposes(std::int64_t rows, std::int64_t columns, const std::vector<Isa>& tiers) {
  std::vector<T> source(static_cast<std::size_t>(rows * columns));
  T* next = source.data();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      *next++ = value_at(row, column);
    }
  }
  for (const Isa isa : tiers) {
    // One element in, so that no row starts on a cache line.
    std::vector<T> target(source.size() + 1);
    ASSERT_TRUE(test::succeeds(convert(
        TensorView(source, {rows, columns}, {}, Layout::oi),
        TensorView(target.data() + 1, {columns, rows}, {}, Layout::io), {all_engines[0], isa})));
    std::int64_t wrong = target[0];
    next = target.data() + 1;
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t row = 0; row < rows; ++row) {
        wrong += *next++ != value_at(row, column) ? 1 : 0;
      }
    }
    EXPECT_EQ(wrong, 0) << name(isa) << ": " << rows << " x " << columns;
  }
}

TEST(LargeConvert, StreamsChannelsAndTiles) {
  std::vector<Isa> tiers = available_tiers();
  tiers.erase(tiers.begin());
  expect_transposes<std::int32_t>(3, 1048601, tiers);
  expect_transposes<std::int32_t>(1048601, 3, tiers);
  expect_transposes<std::int32_t>(37, 85103, tiers);
  expect_transposes<std::int32_t>(3001, 3203, tiers);
}

// It takes 4.3 GB, so it runs only with --gtest_also_run_disabled_tests.
TEST(LargeConvert, DISABLED_ReachesPast2To31Elements) {
  expect_transposes<std::uint8_t>(3, (std::int64_t{1} << 31) / 3 + 1001, {best_isa()});
  expect_transposes<std::uint8_t>((std::int64_t{1} << 31) / 100 + 1001, 100, {best_isa()});
}

}  // namespace
}  // namespace qnpu::layout_test
