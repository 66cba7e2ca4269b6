#include <gtest/gtest.h>

#include <optional>

#include "layout/sample.hpp"
#include "qnpu/layout.hpp"
#include "support/status.hpp"

namespace qnpu::layout_test {
namespace {

using test::refuses;
using test::succeeds;

/// The vendors' own formulas, for an NHWC index.
std::int64_t blocked_offset(BlockedLayout layout, DType dtype, const Shape& shape, const Dims& at) {
  const std::int64_t height = shape[1];
  const std::int64_t width = shape[2];
  const std::int64_t block = layout.channels_per_block(dtype);
  const std::int64_t blocks = (shape[3] + block - 1) / block;
  const std::int64_t row = at[1];
  const std::int64_t column = at[2];
  const std::int64_t channel = at[3];
  if (layout == BlockedLayout::nhwcb()) {
    const std::int64_t group_row = at[0] * ((height + 7) / 8) + row / 8;
    return 1024 * ((group_row * ((width + 7) / 8) + column / 8) * blocks + channel / 16) +
           512 * (column / 4 % 2) + 256 * (row / 4 % 2) + 16 * (channel % 16) + 4 * (row % 4) +
           column % 4;
  }
  if (layout == BlockedLayout::nhcwb16()) {
    return (((at[0] * height + row) * blocks + channel / 16) * width + column) * 16 + channel % 16;
  }
  return (((at[0] * blocks + channel / block) * height + row) * width + column) * block +
         channel % block;
}

/// One side of a conversion of an NHWC shape: blocked, or plain in either order.
struct End {
  std::optional<BlockedLayout> blocks;
  Shape nhwc;
  TensorInfo info;
  Arrangement place;

  End(Dice& dice, bool is_blocked, const TensorInfo& tensor)
      : nhwc(tensor.shape),
        info(*converted_info(tensor, dice.between(0, 1) == 0 ? Layout::nhwc : Layout::nchw)),
        place(info.shape, dense_strides(info.shape)) {
    const BlockedLayout layouts[] = {
        BlockedLayout::nhwcb(),
        BlockedLayout::nhwcb(),
        BlockedLayout::nhcwb16(),
        BlockedLayout::nc1hwc0(),
        BlockedLayout::nc4hw4(),
        BlockedLayout::channel_blocks(static_cast<int>(dice.between(1, 12))),
        BlockedLayout::channel_blocks(static_cast<int>(dice.between(1, 70)))};
    if (is_blocked) {
      blocks = layouts[dice() % std::size(layouts)];
      place.size = *blocked_elements(info, *blocks);
    } else if (dice.between(0, 3) == 0) {
      place = random_arrangement(dice, info.shape, Oddities::gaps_and_reversals);
    }
  }

  std::size_t byte_at(const Dims& at) const {
    const Dims own = info.layout == Layout::nhwc ? at : Dims{at[0], at[3], at[1], at[2]};
    const std::size_t element =
        blocks ? static_cast<std::size_t>(blocked_offset(*blocks, info.dtype, nhwc, at))
               : place.index(own);
    return element * static_cast<std::size_t>(size_of(info.dtype));
  }

  std::string text() const { return blocks ? name(*blocks) : "strides" + text_of(place.strides); }
};

Status convert_ends(const End& from, Memory& source, const End& to, Memory& target, double fill,
                    const Options& options) {
  const AnyView input = view_of(source, from.info, from.place);
  const AnyView output = view_of(target, to.info, to.place);
  if (!to.blocks) {
    return convert(blocked(input, *from.blocks), output, options);
  }
  const auto written = blocked(output, *to.blocks, fill);
  return from.blocks ? convert(blocked(input, *from.blocks), written, options)
                     : convert(input, written, options);
}

TEST(Blocked, EqualsTheVendorsFormulasBothWaysAndFillsThePadding) {
  Dice dice(5);
  SerialPool pool;
  for (int i = 0; i < 420; ++i) {
    const std::int64_t channels = i % 2 == 0 ? dice.between(1, 9) : dice.between(1, 70);
    const std::int64_t side = i % 2 == 0 ? 48 : 22;
    Shape shape = {1 + i % 5 / 4, dice.between(1, side), dice.between(1, side), channels};
    if (i % 6 == 5) {
      // One long axis, so that partly filled bricks outgrow their buffer along it.
      shape = {shape[0], dice.between(1, 9), dice.between(1, 9), dice.between(9, 20)};
      shape[1 + i / 6 % 3] = dice.between(100, 600);
    }
    const int axis = dice.between(0, 1) == 0
                         ? -1
                         : static_cast<int>(std::min<std::int64_t>(dice.between(0, 6), 3));
    const Values values(dice, shape, axis);
    const End from(dice, i % 7 >= 3,
                   {values.from, shape, values.quant(values.from, axis), Layout::nhwc});
    const End to(dice, i % 7 <= 3, {values.to, shape, values.quant(values.to, axis), Layout::nhwc});
    Memory source = random_elements(dice, values.from, from.place.size);
    const Memory before = random_bytes(dice, to.place.size * size_of(values.to));
    Memory expected = to.blocks ? Memory(before.size()) : before;
    const std::uint8_t fill = to.blocks && is_integer(values.to) ? 77 : 0;
    for (std::size_t j = 0; fill != 0 && j < expected.size();
         j += static_cast<std::size_t>(size_of(values.to))) {
      expected[j] = fill;
    }
    Dims at = {0, 0, 0, 0};
    do {
      values.convert_one(at, &source[from.byte_at(at)], &expected[to.byte_at(at)]);
    } while (next_coordinates(at, shape));

    for (const Isa isa : available_tiers()) {
      Memory actual = before;
      ASSERT_TRUE(
          succeeds(convert_ends(from, source, to, actual, fill, {values.engine, isa, &pool})));
      ASSERT_TRUE(actual == expected)
          << name(isa) << ": " << values.text() << ", shape" << text_of(shape) << ", "
          << from.text() << " to " << to.text();
    }
  }
}

TEST(Blocked, ParsesAndPrintsItsNames) {
  for (const char* text : {"NHWCB", "NHCWB16", "NC1HWC0", "NC4HW4", "NC1HW1", "NC24HW24"}) {
    EXPECT_EQ(name(parse_blocked_layout(text).value_or(BlockedLayout::channel_blocks(0))), text);
  }
  static_assert(parse_blocked_layout("NC4HW4") == BlockedLayout::nc4hw4());
  static_assert(parse_blocked_layout("nChw16c") == BlockedLayout::channel_blocks(16));
  for (const char* text : {"", "NHWC", "NCxHWx", "NC4HW8", "NC0HW0", "NC4HW4x", "nChw8", "NCHW",
                           "NC99999999999HW99999999999"}) {
    EXPECT_FALSE(parse_blocked_layout(text).has_value()) << text;
  }
}

TEST(Blocked, ReportsItsSizeAndShape) {
  constexpr TensorInfo bytes{DType::int8, {2, 35, 9, 5}, {}, Layout::nchw};
  constexpr TensorInfo reals{DType::float32, {2, 9, 5, 35}};
  static_assert(*blocked_shape(bytes, BlockedLayout::nc1hwc0()) == Shape{2, 2, 9, 5, 32});
  static_assert(*blocked_shape(reals, BlockedLayout::nc1hwc0()) == Shape{2, 3, 9, 5, 16});
  static_assert(*blocked_shape(bytes, BlockedLayout::nhcwb16()) == Shape{2, 9, 3, 5, 16});
  static_assert(*blocked_shape(bytes, BlockedLayout::nhwcb()) == Shape{2, 2, 1, 3, 1024});
  static_assert(*blocked_elements(bytes, BlockedLayout::nhwcb()) == 12288);
  static_assert(*blocked_bytes(reals, BlockedLayout::nc4hw4()) == 12960);
  EXPECT_TRUE(refuses(blocked_bytes(bytes, BlockedLayout::channel_blocks(0)), "blocks of 0"));
  EXPECT_TRUE(refuses(blocked_bytes({DType::int8, {4, 4, 4}}, {}), "has rank 3"));
  EXPECT_TRUE(refuses(blocked_bytes({DType::int8, {1, 1, 1, 1}, {}, Layout::hwio}, {}), "HWIO"));
  EXPECT_TRUE(refuses(blocked_bytes({DType::int8, {max_elements, 1, 1, 1}}, {}), "2^56"));
}

TEST(Blocked, RefusesAShortBufferOrAnImpossibleFill) {
  std::vector<std::int8_t> image(12, 1);
  std::vector<std::int8_t> buffer(16, 7);
  const TensorView from(image, {1, 2, 2, 3});
  const TensorView to(buffer, from.shape);
  const BlockedLayout layout = BlockedLayout::nc4hw4();
  EXPECT_TRUE(refuses(convert(from, blocked(to, BlockedLayout::nhwcb())), "needs 1024 elements"));
  EXPECT_TRUE(refuses(convert(from, blocked(to, layout, 128)), "fill value 128"));
  EXPECT_TRUE(refuses(convert(from, blocked(to, layout, 0.5)), "fill value 0.5"));
  EXPECT_TRUE(refuses(convert(from, blocked(to.with_strides({16, 8, 4, 1}), layout)), "strides"));
  EXPECT_TRUE(
      refuses(convert(from, blocked(TensorView(buffer, {1, 2, 2, 4}), layout)), "extent 4"));
  EXPECT_TRUE(refuses(convert(to, blocked(to, layout)), "overlaps"));
  EXPECT_EQ(buffer, std::vector<std::int8_t>(16, 7));
  EXPECT_TRUE(succeeds(convert(from, blocked(to, layout, -128))));
  EXPECT_EQ(buffer[15], -128);
}

}  // namespace
}  // namespace qnpu::layout_test
