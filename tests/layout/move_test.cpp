// The operators that stand on the copy, against their definitions index by index.
#include "qnpu/ops/move.hpp"

#include <gtest/gtest.h>

#include "layout/sample.hpp"
#include "qnpu/ops/join.hpp"
#include "support/status.hpp"

namespace qnpu::layout_test {
namespace {

using test::refuses;
using test::succeeds;

constexpr DType moved_types[] = {DType::int8, DType::int16, DType::float32, DType::int64};

/// `source_of` turns an output index into the input's, and returns false for padding, which is 0.
template <class Op, class SourceOf>
void expect_moves(Dice& dice, const Op& op, const TensorInfo& input, SourceOf source_of) {
  const TensorInfo output{input.dtype, *output_shape(op, input), {}, input.layout};
  const auto place = [&](const Shape& shape) {
    return dice.between(0, 3) == 0 ? random_arrangement(dice, shape, Oddities::gaps_and_reversals)
                                   : Arrangement(shape, dense_strides(shape));
  };
  const Arrangement from = place(input.shape);
  const Arrangement to = place(output.shape);
  const auto size = static_cast<std::size_t>(size_of(input.dtype));
  Memory source = random_bytes(dice, from.size * size_of(input.dtype));
  const Memory before = random_bytes(dice, to.size * size_of(input.dtype));
  Memory expected = before;
  const std::uint8_t zeros[8] = {};
  Dims index = Dims::filled(output.shape.rank(), 0);
  do {
    Dims at = index;
    std::memcpy(&expected[to.index(index) * size],
                source_of(at) ? &source[from.index(at) * size] : zeros, size);
  } while (next_coordinates(index, output.shape));

  for (const Isa isa : available_tiers()) {
    Memory actual = before;
    const AnyView source_view = view_of(source, input, from);
    const AnyView target_view = view_of(actual, output, to);
    const auto plan = MovePlan::create(op, source_view, target_view, {all_engines[0], isa});
    ASSERT_TRUE(succeeds(plan));
    const auto parts = static_cast<int>(dice.between(1, 3));
    for (int part = 0; part < parts; ++part) {
      ASSERT_TRUE(succeeds(plan->run(source_view, target_view, {}, {part, parts})));
    }
    ASSERT_TRUE(actual == expected)
        << op.name() << " on " << name(isa) << ", shape" << text_of(input.shape);
  }
}

TEST(Move, PadsAndSlicesAnyAxes) {
  Dice dice(6);
  for (int i = 0; i < 200; ++i) {
    Shape shape = random_shape(dice, static_cast<int>(dice.between(1, 4)), 1500);
    if (i % 2 == 0) {
      shape = {dice.between(10, 30), dice.between(20, 40), dice.between(1, 5)};
    }
    Pad padding;
    Slice part;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      padding.pads.before.push_back(std::max<std::int64_t>(dice.between(-3, 2), 0));
      padding.pads.after.push_back(dice.between(0, 3));
      part.begin.push_back(dice.between(0, shape[axis] / 3));
      part.size.push_back(dice.between(1, shape[axis] - part.begin[axis]));
    }
    const TensorInfo input{moved_types[i / 2 % 4], shape};
    expect_moves(dice, padding, input, [&](Dims& at) {
      bool is_inside = true;
      for (int axis = 0; axis < at.rank(); ++axis) {
        at[axis] -= padding.pads.before[axis];
        is_inside = is_inside && at[axis] >= 0 && at[axis] < shape[axis];
      }
      return is_inside;
    });
    expect_moves(dice, part, input, [&](Dims& at) {
      std::transform(at.begin(), at.end(), part.begin.begin(), at.begin(), std::plus<>());
      return true;
    });
  }
}

TEST(Move, UnfoldsAndFoldsBlocksInEitherOrder) {
  Dice dice(7);
  for (int i = 0; i < 64; ++i) {
    const std::int64_t block = dice.between(2, 3);
    const std::int64_t depth = dice.between(1, 5);
    const BlockOrder order = i / 4 % 2 == 0 ? BlockOrder::dcr : BlockOrder::crd;
    const Shape deep = {1, dice.between(1, 4), dice.between(1, 80), depth * block * block};
    const Shape wide = {1, deep[1] * block, deep[2] * block, depth};
    expect_moves(dice, DepthToSpace{block, order}, {moved_types[i % 4], deep}, [&](Dims& at) {
      const std::int64_t cell = at[1] % block * block + at[2] % block;
      at = {0, at[1] / block, at[2] / block,
            order == BlockOrder::dcr ? cell * depth + at[3] : at[3] * block * block + cell};
      return true;
    });
    expect_moves(dice, SpaceToDepth{block, order}, {moved_types[i % 4], wide}, [&](Dims& at) {
      const std::int64_t cell = order == BlockOrder::dcr ? at[3] / depth : at[3] % (block * block);
      at = {0, at[1] * block + cell / block, at[2] * block + cell % block,
            order == BlockOrder::dcr ? at[3] % depth : at[3] / (block * block)};
      return true;
    });
  }
}

TEST(Move, ConcatInterleavesRowsOfAnyWidthAndSplitUndoesIt) {
  Dice dice(8);
  for (int i = 0; i < 120; ++i) {
    const std::int64_t rows = dice.between(1, 400);
    const std::int64_t widths[] = {dice.between(1, 1 + i), dice.between(1, 1 + i / 8)};
    const Memory first = random_bytes(dice, rows * widths[0]);
    const Memory second = random_bytes(dice, rows * widths[1]);
    Memory expected;
    for (std::int64_t row = 0; row < rows; ++row) {
      std::copy_n(first.data() + row * widths[0], widths[0], std::back_inserter(expected));
      std::copy_n(second.data() + row * widths[1], widths[1], std::back_inserter(expected));
    }
    for (const Isa isa : available_tiers()) {
      Memory joined(expected.size());
      Memory left(first.size());
      Memory right(second.size());
      const TensorView whole(joined, {rows, widths[0] + widths[1]});
      const AnyConstView inputs[] = {TensorView(first, {rows, widths[0]}),
                                     TensorView(second, {rows, widths[1]})};
      const AnyView outputs[] = {TensorView(left, inputs[0].shape),
                                 TensorView(right, inputs[1].shape)};
      ASSERT_TRUE(succeeds(concat(inputs, whole, {1}, {all_engines[0], isa})));
      ASSERT_TRUE(
          succeeds(split(whole, outputs, {1, SplitBy::sizes, 1, widths}, {all_engines[0], isa})));
      ASSERT_TRUE(joined == expected && left == first && right == second) << name(isa) << " " << i;
    }
  }
}

TEST(Move, RefusesStridesThatCollideOrOverflow) {
  std::int8_t source[6] = {1, 2, 3, 4, 5, 6};
  std::int8_t target[6] = {};
  const TensorView from(source, {2, 3});
  const TensorView to(target, {3, 2});
  const Transpose swap{{1, 0}};
  EXPECT_TRUE(refuses(transpose(from, to.with_strides({1, 1}), swap), "may coincide"));
  EXPECT_TRUE(refuses(transpose(from.with_strides({detail::highest<std::int64_t>, 1}), to, swap),
                      "address space"));
  EXPECT_TRUE(succeeds(transpose(from, to, swap)));
  EXPECT_EQ(target[1], 4);
}

}  // namespace
}  // namespace qnpu::layout_test
