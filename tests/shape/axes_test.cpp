#include "qnpu/shape/axes.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <list>
#include <vector>

#include "support/status.hpp"

namespace qnpu {
namespace {

using test::refuses;

static_assert(*normalize_axis(-1, 4) == 3);
static_assert(*move_axis(-1, Layout::nhwc, Layout::nchw) == 1);
static_assert(*move_list({1, 3, 224, 200}, Layout::nchw, Layout::nhwc) == Shape{1, 224, 200, 3});
static_assert(*pad_to_rank({5, 7}) == Shape{1, 1, 5, 7});
static_assert(*pad_to_rank({5, 7}, 4, Side::back, 0) == Shape{5, 7, 0, 0});

TEST(Axes, AnAxisFollowsItsExtentBetweenLayouts) {
  const std::list<unsigned> extents = {2, 3, 5, 7};
  const std::array<Layout, 4> layouts = {Layout::ohwi, Layout::hwio, Layout::oihw, Layout::iohw};
  for (const Layout from : layouts) {
    for (const Layout to : layouts) {
      const Dims moved = *move_list(extents, from, to);
      for (int axis = 0; axis < 4; ++axis) {
        const int target = *move_axis(axis, from, to);
        EXPECT_EQ(name(to)[target], name(from)[axis]);
        EXPECT_EQ(moved[target], Dims::from(extents)[axis]);
      }
    }
  }
}

TEST(Axes, BadListsAreRefused) {
  EXPECT_TRUE(refuses(normalize_axis(4, 4), "axis 4"));
  EXPECT_TRUE(refuses(normalize_axis(-5, 4), "axis -5"));
  EXPECT_TRUE(refuses(pad_to_rank({1, 2, 3, 4, 5}), "5 axes"));
  EXPECT_TRUE(refuses(permute({2, 3}, {1, -1}), "twice"));
  EXPECT_TRUE(refuses(permute({2, 3}, {0}), "1 entries for 2 axes"));
  EXPECT_TRUE(refuses(move_list({1, 2, 3, 4}, Layout::nhwc, Layout::ohwi), "same axes"));
  EXPECT_TRUE(refuses(to_shape({1, 1, 1, 1, 1, 1, 1}), "7 axes"));
}

TEST(Axes, NarrowingChecksTheRange) {
  EXPECT_EQ((*narrow_extents<std::uint16_t, 2>({65535, 0})),
            (std::array<std::uint16_t, 2>{65535, 0}));
  EXPECT_TRUE(refuses(narrow_extents<std::uint16_t, 1>({65536}), "65536 is outside"));
  EXPECT_TRUE(refuses(narrow_extents<std::uint32_t, 1>({-1}), "-1 is outside"));
  EXPECT_TRUE(
      refuses(narrow_extents<std::int64_t, 1>(std::vector<std::uint64_t>{UINT64_MAX}), "outside"));
  EXPECT_TRUE(refuses(narrow_extents<int, 2>({1, 2, 3}), "3 extents"));
}

}  // namespace
}  // namespace qnpu
