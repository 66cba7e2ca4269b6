#include "qnpu/shape/rearrange.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <vector>

#include "support/status.hpp"

namespace qnpu {
namespace {

using test::refuses;
using Sizes = std::vector<std::int64_t>;

static_assert(*resolve_reshape({2, 3, 4}, {-1, 6}) == Shape{4, 6});
static_assert(*resolve_reshape({0, 3}, {3, 0}) == Shape{3, 0});
static_assert(resolve_slice({3, 4}, {1, -2}, {-1, -1})->size == Shape{2, 2});
static_assert(*broadcast_shapes({2, 1, 3}, {4, 1}) == Shape{2, 4, 3});

TEST(Reshape, WhatHasNoAnswerIsRefused) {
  EXPECT_TRUE(refuses(resolve_reshape({6}, {-1, -1}), "both -1"));
  EXPECT_TRUE(refuses(resolve_reshape({6}, {-1, 4}), "do not divide"));
  EXPECT_TRUE(refuses(resolve_reshape({0}, {-1, 0}), "-1 has no value"));
  EXPECT_TRUE(refuses(resolve_reshape({6}, {-2, -3}), "negative"));
  EXPECT_TRUE(refuses(resolve_reshape({6}, {0, 6}), "has 0 elements"));
}

TEST(Slice, IsValidExactlyWhenItsIndicesExist) {
  for (std::int64_t extent = 0; extent < 5; ++extent) {
    for (std::int64_t begin = -7; begin < 7; ++begin) {
      for (std::int64_t size = -3; size < 7; ++size) {
        const std::int64_t first = begin < 0 ? extent + begin : begin;
        const std::int64_t stop = size == -1 ? extent : first + size;
        const Result<Box> box = resolve_slice({extent}, {begin}, {size});
        ASSERT_EQ(box.ok(), 0 <= first && first <= stop && stop <= extent);
        ASSERT_TRUE(!box.ok() || (box->begin[0] == first && box->size[0] == stop - first));
      }
    }
  }
  EXPECT_TRUE(refuses(resolve_slice({4}, {1}, {INT64_MAX}), "does not fit"));
  EXPECT_TRUE(refuses(resolve_slice({4, 4}, {1}, {1}), "1 begins"));
}

TEST(Split, SizesAndTheirCutPointsGiveTheSamePieces) {
  std::mt19937 random(3);
  for (int i = 0; i < 300; ++i) {
    Sizes sizes(1 + random() % 9);
    std::vector<int> indices;
    int extent = 0;
    for (std::int64_t& size : sizes) {
      size = static_cast<std::int64_t>(random() % 4);
      indices.push_back(extent += static_cast<int>(size));
    }
    indices.pop_back();
    Sizes with_rest = sizes;
    with_rest[random() % sizes.size()] = -1;
    Sizes by_sizes;
    Sizes by_indices;
    ASSERT_TRUE(split_by_sizes(extent, with_rest, [&](Interval piece) {
                  by_sizes.push_back(piece.size());
                }).ok());
    ASSERT_TRUE(split_by_indices(extent, indices, [&](Interval piece) {
                  by_indices.push_back(piece.size());
                }).ok());
    ASSERT_EQ(by_sizes, sizes);
    ASSERT_EQ(by_indices, sizes);
  }
}

TEST(Split, NoPieceIsVisitedWhenOneIsWrong) {
  const auto never = [](Interval) { ADD_FAILURE(); };
  EXPECT_TRUE(refuses(split_by_sections(7, 2, never), "7 does not divide into 2"));
  EXPECT_TRUE(refuses(split_by_sections(7, 0, never), "0 sections"));
  EXPECT_TRUE(refuses(split_by_sizes(7, Sizes{3, 3}, never), "add up to 6"));
  EXPECT_TRUE(refuses(split_by_sizes(7, Sizes{-1, -1}, never), "only one"));
  EXPECT_TRUE(refuses(split_by_indices(7, Sizes{4, 2}, never), "index 2"));
  EXPECT_TRUE(refuses(split_by_indices(7, Sizes{8}, never), "index 8"));
}

TEST(Broadcast, EqualsStretchingEachAxisFromTheEnd) {
  std::mt19937 random(4);
  for (int i = 0; i < 2000; ++i) {
    Sizes left(random() % 5);
    Sizes right(random() % 5);
    for (Sizes* sizes : {&left, &right}) {
      for (std::int64_t& size : *sizes) {
        size = static_cast<std::int64_t>(random() % 3);
      }
    }
    Sizes expected;
    bool valid = true;
    for (std::size_t back = detail::larger(left.size(), right.size()); back > 0; --back) {
      const std::int64_t one = back > left.size() ? 1 : left[left.size() - back];
      const std::int64_t other = back > right.size() ? 1 : right[right.size() - back];
      valid = valid && (one == other || one == 1 || other == 1);
      expected.push_back(one == other ? one : one * other);
    }
    const Result<Shape> shape = broadcast_shapes(left, right);
    ASSERT_EQ(shape.ok(), valid);
    ASSERT_TRUE(!valid || *shape == Dims::from(expected));
  }
}

}  // namespace
}  // namespace qnpu
