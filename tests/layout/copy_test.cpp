#include "qnpu/kernels/copy/plan.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <type_traits>

#include "layout/arrangement.hpp"

namespace qnpu::layout_test {
namespace {

static_assert(std::is_trivially_copyable_v<CopyPlan>);

/// Compares the whole destination, gaps included, with a copy made index by index.
testing::AssertionResult copies(const Shape& shape, const Arrangement& from, const Arrangement& to,
                                int size, int parts = 1) {
  Dice dice(static_cast<std::uint64_t>(shape.elements()));
  const Memory source = random_bytes(dice, from.size * size);
  const Memory before = random_bytes(dice, to.size * size);
  Memory expected = before;
  const auto width = static_cast<std::size_t>(size);
  Dims index = Dims::filled(shape.rank(), 0);
  do {
    std::memcpy(&expected[to.index(index) * width], &source[from.index(index) * width], width);
  } while (next_coordinates(index, shape));

  for (const Isa isa : available_tiers()) {
    Memory actual = before;
    const CopyPlan plan = CopyPlan::make(shape, from.strides, to.strides, size, isa);
    for (int part = parts - 1; part >= 0; --part) {
      plan.run(source.data() + from.first * size, actual.data() + to.first * size, {part, parts});
    }
    if (actual != expected || plan.bytes() != shape.elements() * size) {
      return testing::AssertionFailure()
             << name(isa) << ": size " << size << ", shape" << text_of(shape) << ", from"
             << text_of(from.strides) << ", to" << text_of(to.strides) << ", parts " << parts;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult transposes(std::int64_t rows, std::int64_t columns, int size,
                                    std::int64_t from_gap = 0, std::int64_t to_gap = 0) {
  const Shape shape = {rows, columns};
  return copies(shape, {shape, {columns + from_gap, 1}}, {shape, {1, rows + to_gap}}, size);
}

TEST(CopyPlan, EqualsTheOracleOnRandomPermutations) {
  Dice dice(1);
  for (int i = 0; i < 800; ++i) {
    const Shape shape = random_shape(dice, static_cast<int>(dice.between(0, 6)), 20000);
    const Arrangement from = random_arrangement(dice, shape, Oddities::none);
    const Arrangement to = random_arrangement(dice, shape, Oddities::none);
    ASSERT_TRUE(copies(shape, from, to, 1 << i % 4));
  }
}

TEST(CopyPlan, EqualsTheOracleOnGapsReversalsAndBroadcasts) {
  Dice dice(2);
  for (int i = 0; i < 1600; ++i) {
    const Shape shape = random_shape(dice, static_cast<int>(dice.between(1, 6)), 8000);
    const Arrangement from = random_arrangement(dice, shape, Oddities::repeats_too);
    const Arrangement to = random_arrangement(dice, shape, Oddities::gaps_and_reversals);
    ASSERT_TRUE(copies(shape, from, to, 1 << i % 4, i % 3 == 0 ? 2 + i % 7 : 1));
  }
}

TEST(CopyPlan, InterleavesEveryChannelCountAtEveryTail) {
  for (const int size : {1, 2, 4, 8}) {
    for (int channels = 2; channels <= 9; ++channels) {
      for (int pixels = 1; pixels <= 140 / size; ++pixels) {
        ASSERT_TRUE(transposes(channels, pixels, size));
        ASSERT_TRUE(transposes(pixels, channels, size));
        ASSERT_TRUE(transposes(pixels, channels - 1, size, 1));
      }
    }
  }
}

TEST(CopyPlan, TransposesAroundTheEdgesOfTilesAndBlocks) {
  for (const int size : {1, 2, 4, 8}) {
    for (const int rows : {5, 15, 16, 17, 31, 33, 64, 65, 129, 257}) {
      for (const int columns : {5, 15, 16, 17, 31, 33, 64, 65, 129, 257}) {
        ASSERT_TRUE(transposes(rows, columns, size, columns % 3, rows % 3));
      }
    }
  }
}

TEST(CopyPlan, TransposesAtStridesThatShareACacheSet) {
  for (const int size : {1, 2, 4, 8}) {
    const std::int64_t page = 4096 / size;
    ASSERT_TRUE(transposes(70, 300, size, 2 * page - 300));
    ASSERT_TRUE(transposes(300, 70, size, 0, 2 * page - 300));
    ASSERT_TRUE(transposes(140, 130, size, page - 130, page - 140));
  }
}

// The long axis is in turn the rows, the columns and a loop around both. It is longer than a table,
// and leaves a rest after whole blocks and strips.
TEST(CopyPlan, GathersShortAxesAroundALongOneInEveryOrder) {
  for (const int size : {1, 2, 4, 8}) {
    for (const Shape& shape : {Shape{3, 5, 301, 2}, Shape{7, 2, 3, 47}, Shape{259, 3, 3, 4}}) {
      const Strides dense = dense_strides(shape);
      int order[] = {0, 1, 2, 3};
      while (std::next_permutation(std::begin(order), std::end(order))) {
        Shape turned;
        Strides from;
        for (const int axis : order) {
          turned.push_back(shape[axis]);
          from.push_back(dense[axis]);
        }
        ASSERT_TRUE(copies(turned, {turned, from}, {turned, dense_strides(turned)}, size));
      }
    }
  }
}

TEST(CopyPlan, JoinsPlanesThatLieOnManyPages) {
  const Shape shape = {2, 1100, 8, 11};
  ASSERT_TRUE(copies(shape, {shape, {8 * 11 * 1100, 1, 1100, 8 * 1100}},
                     {shape, {1100 * 88, 88, 11, 1}}, 4));
  ASSERT_TRUE(transposes(70, 1100, 4));
}

TEST(CopyPlan, MovesAndFillsRunsOfEveryLength) {
  for (std::int64_t length = 1; length <= 2100; length += length < 300 ? 1 : 150) {
    const Shape shape = {35, length};
    const Arrangement padded(shape, {length + 3, 1});
    ASSERT_TRUE(copies(shape, {shape, {length + 1, 1}}, padded, 1));
    ASSERT_TRUE(copies(shape, {shape, {1, 0}}, padded, 1 << length % 4));
  }
}

TEST(CopyPlan, EqualsTheOracleOnTensorsThatOutgrowTheCache) {
  // Small matrices that change places, and short units of which some are reversed.
  const Shape matrices = {131, 347, 5, 7};
  ASSERT_TRUE(
      copies(matrices, {matrices, {347 * 35, 35, 7, 1}}, {matrices, {35, 131 * 35, 1, 5}}, 8));
  const Shape units = {1047, 1001, 3};
  ASSERT_TRUE(copies(units, {units, {-3010, -3, 1}}, {units, {3, 3144, 1}}, 4));
  // Bytes whose columns are several axes, and runs long enough to bypass the cache.
  const Shape planes = {64, 1901, 13, 8};
  ASSERT_TRUE(copies(planes, {planes, {1901 * 104, 104, 8, 1}}, {planes, {1, 6656, 64, 832}}, 1));
  // Short planes to pixels and back, and a broadcast.
  const Shape pixels = {27001, 3, 41};
  ASSERT_TRUE(copies(pixels, {pixels, {123, 41, 1}}, {pixels, {123, 1, 3}}, 4));
  ASSERT_TRUE(copies(pixels, {pixels, {123, 1, 3}}, {pixels, {123, 41, 1}}, 4));
  ASSERT_TRUE(copies(pixels, {pixels, {1, 0, 27001}}, {pixels, {123, 41, 1}}, 4));
  const Shape small = {150001, 4, 6};
  ASSERT_TRUE(copies(small, {small, {24, 6, 1}}, {small, {24, 1, 4}}, 4));
  const Shape short_axes = {70001, 3, 5, 3};
  ASSERT_TRUE(
      copies(short_axes, {short_axes, {15, 1, 3, 15 * 70001}}, {short_axes, {45, 15, 3, 1}}, 4));
  const Shape runs = {37, 41, 1051};
  ASSERT_TRUE(copies(runs, {runs, {41 * 1051, 1051, 1}}, {runs, {1052, 37 * 1052, 1}}, 8));
}

TEST(CopyPlan, WritesNothingForAnEmptyShapeOrByDefault) {
  const std::uint8_t source = 1;
  std::uint8_t target = 0;
  const CopyPlan empty = CopyPlan::make({3, 0, 2}, {1, 1, 1}, {2, 2, 1}, 1, best_isa());
  for (const CopyPlan& plan : {CopyPlan(), empty}) {
    plan.run(&source, &target);
    plan.run(&source, &target, {0, 2});
    EXPECT_EQ(plan.bytes(), 0);
  }
  EXPECT_EQ(target, 0);
}

}  // namespace
}  // namespace qnpu::layout_test
