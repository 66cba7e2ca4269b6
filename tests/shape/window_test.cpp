#include "qnpu/shape/window.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

#include "support/status.hpp"

namespace qnpu {
namespace {

using test::refuses;

static_assert(*padding_from({3}) == Padding{3, 3, 3, 3});
static_assert(*padding_from({1, 2}) == Padding{1, 2, 1, 2});
static_assert(*padding_from({1, 2, 3, 4}) == Padding{1, 2, 3, 4});
static_assert(*padding_from({1, 3, 2, 4}, PadOrder::pairs) == Padding{1, 2, 3, 4});
static_assert(*padding_from({2, 4, 1, 3}, PadOrder::reversed_pairs) == Padding{1, 2, 3, 4});
static_assert(*size2_from({1, 1, 2, 3}, Layout::nchw) == Size2{2, 3});
static_assert(*size2_from({2}) == Size2{2, 2});
static_assert(*output_size({224, 224}, {{3, 3}, {2, 2}}, PaddingMode::same) == Size2{112, 112});

TEST(Padding, PairsComeInAnyType) {
  const Padding expected{1, 2, 3, 4};
  const std::vector<std::vector<int>> nested = {{0, 0}, {1, 3}, {2, 4}, {0, 0}};
  const std::vector<std::pair<long, long>> nchw = {{0, 0}, {0, 0}, {1, 3}, {2, 4}};
  const std::array<std::tuple<int, int>, 2> spatial = {{{1, 3}, {2, 4}}};
  const std::vector<std::int64_t> flat = {0, 0, 1, 2, 0, 0, 3, 4};
  EXPECT_EQ(*image_padding(*pads_from_pairs(nested)), expected);
  EXPECT_EQ(*image_padding(*pads_from_pairs(nchw), Layout::nchw), expected);
  EXPECT_EQ(*image_padding(*pads_from_pairs(spatial)), expected);
  EXPECT_EQ(*image_padding(*pads_from(flat, PadOrder::begins_then_ends), Layout::nchw), expected);
  static_assert(*image_padding(*pads_from({0, 0, 1, 3, 2, 4, 0, 0}, PadOrder::pairs)) ==
                Padding{1, 2, 3, 4});
  EXPECT_TRUE(refuses(image_padding(*pads_from_pairs(nchw)), "not batch or channels"));
}

TEST(Padding, BadListsAreRefused) {
  EXPECT_TRUE(refuses(padding_from({1, 2, 3}), "1, 2 or 4"));
  EXPECT_TRUE(refuses(padding_from({1, -2}), "-2"));
  EXPECT_TRUE(refuses(pads_from(std::vector<int>(14), PadOrder::pairs), "14 numbers"));
  EXPECT_TRUE(refuses(pads_from_pairs(std::vector<std::vector<int>>{{1}}), "must have 2"));
  EXPECT_TRUE(refuses(padded_shape({2, 2}, {{1}, {1}}), "1 pairs of pads for 2 axes"));
  EXPECT_TRUE(refuses(size2_from({0, 1}), "0x1"));
  EXPECT_TRUE(refuses(size2_from({2, 1, 1, 1}), "the batch has 2"));
  EXPECT_TRUE(refuses(size2_from({1, 1, 1}), "1, 2 or 4"));
  EXPECT_TRUE(refuses(output_size({2, 9}, {{3, 3}}), "spans 3 cells"));
  EXPECT_TRUE(refuses(transposed_output_size({1, 1}, {}, Padding{1, 0, 1, 0}), "-1x1"));
}

/// Slides the window one step at a time.
std::int64_t count_windows(std::int64_t extent, std::int64_t before, std::int64_t after,
                           std::int64_t reach, std::int64_t stride, bool ceil_mode) {
  std::int64_t count = 0;
  std::int64_t start = -before;
  for (; start + reach <= extent + after; start += stride) {
    ++count;
  }
  const bool leaves_cells = start - stride + reach < extent + after;
  count += ceil_mode && leaves_cells ? 1 : 0;
  return ceil_mode && (count - 1) * stride - before >= extent ? count - 1 : count;
}

TEST(Window, OutputSizeEqualsCountingTheWindows) {
  std::mt19937 random(2);
  const auto draw = [&](std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution<std::int64_t>(low, high)(random);
  };
  for (int i = 0; i < 5000; ++i) {
    const Size2 image{draw(1, 20), draw(1, 20)};
    const Window window{
        {draw(1, 5), draw(1, 5)}, {draw(1, 6), draw(1, 6)}, {draw(1, 3), draw(1, 3)}};
    const Padding cells{draw(0, 3), draw(0, 3), draw(0, 3), draw(0, 3)};
    const bool ceil_mode = i % 2 == 0;
    const Size2 counted{count_windows(image.height, cells.top, cells.bottom, window.reach().height,
                                      window.stride.height, ceil_mode),
                        count_windows(image.width, cells.left, cells.right, window.reach().width,
                                      window.stride.width, ceil_mode)};
    const Result<Size2> size = output_size(image, window, cells, ceil_mode);
    ASSERT_EQ(size.ok(), counted.area() > 0) << i;
    ASSERT_TRUE(!size.ok() || *size == counted) << i;
  }
}

TEST(Window, SameIsTheLeastPaddingThatGivesAnOutputForEachStride) {
  for (std::int64_t extent = 1; extent < 14; ++extent) {
    for (std::int64_t choice = 0; choice < 75; ++choice) {
      const Window window{{1 + choice % 5, 1}, {1 + choice / 5 % 5, 1}, {1 + choice / 25, 1}};
      const std::int64_t wanted = (extent + window.stride.height - 1) / window.stride.height;
      std::int64_t least = 0;
      while (count_windows(extent, 0, least, window.reach().height, window.stride.height, false) <
             wanted) {
        ++least;
      }
      ASSERT_EQ(*resolve_padding(PaddingMode::same, {extent, 1}, window),
                (Padding{least / 2, 0, least - least / 2, 0}));
      ASSERT_EQ(*resolve_padding(PaddingMode::same_lower, {extent, 1}, window),
                (Padding{least - least / 2, 0, least / 2, 0}));
      ASSERT_EQ(output_size({extent, 1}, window, PaddingMode::same)->height, wanted);
      for (const PaddingMode mode : {PaddingMode::same, PaddingMode::valid}) {
        ASSERT_EQ(
            output_size(*transposed_output_size({extent, 1}, window, mode), window, mode)->height,
            extent);
      }
    }
  }
}

}  // namespace
}  // namespace qnpu
