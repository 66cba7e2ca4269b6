#include "qnpu/layout/convert.hpp"

#include <gtest/gtest.h>

#include <array>

#include "layout/sample.hpp"
#include "support/status.hpp"

namespace qnpu::layout_test {
namespace {

using test::refuses;
using test::succeeds;

void expect_oracle(Dice& dice, const Shape& shape, int axis, bool is_odd) {
  const Values values(dice, shape, axis);
  const Arrangement from =
      random_arrangement(dice, shape, is_odd ? Oddities::repeats_too : Oddities::none);
  const Arrangement to =
      random_arrangement(dice, shape, is_odd ? Oddities::gaps_and_reversals : Oddities::none);
  Memory source = random_elements(dice, values.from, from.size);
  const Memory before = random_bytes(dice, to.size * size_of(values.to));
  Memory expected = before;
  Dims index = Dims::filled(shape.rank(), 0);
  do {
    values.convert_one(index,
                       &source[from.index(index) * static_cast<std::size_t>(size_of(values.from))],
                       &expected[to.index(index) * static_cast<std::size_t>(size_of(values.to))]);
  } while (next_coordinates(index, shape));

  SerialPool pool;
  for (const Isa isa : available_tiers()) {
    Memory actual = before;
    ASSERT_TRUE(succeeds(
        convert(view_of(source, {values.from, shape, values.quant(values.from, axis)}, from),
                view_of(actual, {values.to, shape, values.quant(values.to, axis)}, to),
                {values.engine, isa, &pool})));
    ASSERT_TRUE(actual == expected)
        << name(isa) << ": " << values.text() << ", shape" << text_of(shape) << ", from"
        << text_of(from.strides) << ", to" << text_of(to.strides);
  }
}

TEST(Convert, EqualsTheOracleForAnyStridesTypesAndChannelAxis) {
  Dice dice(3);
  for (int i = 0; i < 900 && !HasFailure(); ++i) {
    const auto rank = static_cast<int>(dice.between(0, 6));
    const Shape shape = random_shape(dice, rank, i % 8 == 0 ? 70000 : 4000);
    expect_oracle(dice, shape, static_cast<int>(dice.between(-1, rank - 1)), i % 3 == 0);
  }
}

TEST(Convert, EqualsTheOracleWithMoreChannelsThanOneBlockHolds) {
  Dice dice(4);
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    expect_oracle(dice, {2, dice.between(250, 700), 1 + i * i / 30}, 1, i % 4 == 0);
  }
}

TEST(Convert, EqualsTheOracleWhereABlockHoldsOnlyAFewWholePlanes) {
  Dice dice(6);
  for (int i = 0; i < 12 && !HasFailure(); ++i) {
    expect_oracle(dice, {dice.between(64, 80), dice.between(900, 2400)}, i % 2 - 1, false);
  }
}

TEST(Convert, EqualsTheOracleWhereABlockHoldsPartsOfManyPlanes) {
  Dice dice(7);
  for (int i = 0; i < 40 && !HasFailure(); ++i) {
    expect_oracle(dice, {dice.between(20, 70), dice.between(300, 1300)}, i % 2 - 1, i % 5 == 0);
  }
}

TEST(Convert, RoundsTiesInPlanesAsTheReferenceDoes) {
  const Shape planes = {1, 40, 23, 29};
  std::vector<float> reals(static_cast<std::size_t>(planes.elements()));
  for (const std::size_t gap : {1U, 501U}) {
    for (std::size_t i = 0; i < reals.size(); ++i) {
      reals[i] = static_cast<float>(i % 301) - (i % gap == 0 ? 150.5F : 150.25F);
    }
    const auto codes_on = [&](Isa isa) {
      std::vector<std::uint8_t> codes(reals.size());
      EXPECT_TRUE(succeeds(convert(TensorView(reals, planes, {}, Layout::nchw),
                                   TensorView(codes, {1, 23, 29, 40}, {1, 120}, Layout::nhwc),
                                   {Engine::tflite(), isa})));
      return codes;
    };
    for (const Isa isa : available_tiers()) {
      EXPECT_EQ(codes_on(isa), codes_on(Isa::reference)) << name(isa) << ", gap " << gap;
    }
  }
}

/// Converts a tensor of distinct values, and back again.
std::vector<std::int16_t> there_and_back(const TensorInfo& info, Layout layout,
                                         std::int64_t multiplier = 1) {
  std::vector<std::int16_t> original(static_cast<std::size_t>(info.shape.elements()));
  std::iota(original.begin(), original.end(), std::int16_t{0});
  std::vector<std::int16_t> moved(original.size());
  std::vector<std::int16_t> returned(original.size());
  const Result<TensorInfo> other = converted_info(info, layout, multiplier);
  EXPECT_TRUE(succeeds(other));
  const TensorView middle(moved, other->shape, other->quant, layout);
  EXPECT_TRUE(succeeds(convert(TensorView(original, info.shape, info.quant, info.layout), middle)));
  EXPECT_TRUE(succeeds(convert(middle, TensorView(returned, info.shape, info.quant, info.layout))));
  EXPECT_EQ(returned, original);
  return moved;
}

TEST(Convert, PairsAxesByTheirLetters) {
  using Family = std::vector<Layout>;
  for (const Family& family : {Family{Layout::nchw, Layout::nhwc},
                               Family{Layout::ncdhw, Layout::ndhwc}, Family{Layout::oi, Layout::io},
                               Family{Layout::hwio, Layout::ohwi, Layout::oihw, Layout::iohw}}) {
    for (const Layout from : family) {
      for (const Layout to : family) {
        Shape shape;
        for (int axis = 0; axis < rank_of(from); ++axis) {
          shape.push_back(2 + axis);
        }
        const std::vector<std::int16_t> moved = there_and_back({DType::int16, shape, {}, from}, to);
        const Shape moved_shape = converted_info({DType::int16, shape, {}, from}, to)->shape;
        for (std::int64_t i = 0; i < shape.elements(); ++i) {
          const Dims here = coordinates_of(i, moved_shape);
          const Dims there = coordinates_of(moved[static_cast<std::size_t>(i)], shape);
          for (int axis = 0; axis < shape.rank(); ++axis) {
            ASSERT_EQ(here[axis], there[axis_of(from, name(to)[axis])]);
          }
        }
      }
    }
  }
}

TEST(Convert, MovesDepthwiseWeightsWithTheirMultiplierAndScales) {
  const float scales[] = {1, 2, 3, 4, 5, 6};
  const TensorInfo hwim{
      DType::int16, {1, 2, 2, 3}, QuantParams::per_channel(3, scales), Layout::hwim};
  const TensorInfo sorted = *converted_info(hwim, Layout::oihw);
  EXPECT_EQ(sorted.shape, Shape({6, 1, 1, 2}));
  EXPECT_EQ(sorted.quant.axis(), 0);
  EXPECT_EQ(converted_info(sorted, Layout::one_hwo)->shape, Shape({1, 1, 2, 6}));
  EXPECT_EQ(converted_info(sorted, Layout::one_hwo)->quant.axis(), 3);
  EXPECT_EQ(converted_info(sorted, Layout::hwim, 3)->shape, hwim.shape);

  using Codes = std::vector<std::int16_t>;
  EXPECT_EQ(there_and_back(hwim, Layout::oihw), Codes({0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11}));
  EXPECT_EQ(there_and_back(hwim, Layout::one_hwo), Codes({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
  EXPECT_EQ(there_and_back(sorted, Layout::hwim, 2), Codes({0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11}));

  const std::vector<float> reals(12, 60.0F);
  Codes codes(12);
  ASSERT_TRUE(succeeds(convert(TensorView(reals, sorted.shape, {}, Layout::oihw),
                               TensorView(codes, hwim.shape, hwim.quant, Layout::hwim))));
  EXPECT_EQ(codes, Codes({60, 30, 20, 15, 12, 10, 60, 30, 20, 15, 12, 10}));

  EXPECT_TRUE(refuses(converted_info(sorted, Layout::hwim, 4), "multiplier 4 does not divide 6"));
  const TensorInfo dense{DType::int8, {6, 2, 3, 3}, {}, Layout::oihw};
  EXPECT_TRUE(refuses(converted_info(dense, Layout::one_hwo), "2 input channels a group"));
  EXPECT_TRUE(refuses(converted_info(dense, Layout::hwim), "2 input channels a group"));
}

TEST(Convert, ChangesSignOnlyWhereTheRealsStayTheSame) {
  const std::array<std::int8_t, 3> codes = {-128, 0, 127};
  std::array<std::uint8_t, 3> shifted = {};
  const TensorView from(codes, {3}, QuantParams(0.5F, -3));
  EXPECT_TRUE(refuses(convert(from, TensorView(shifted, {3}, QuantParams(0.5F, 3))), "plus 128"));
  EXPECT_TRUE(refuses(convert(from, TensorView(shifted, {3}, QuantParams(0.4F, 125))), "scales"));
  EXPECT_TRUE(succeeds(convert(from, TensorView(shifted, {3}, QuantParams(0.5F, 125)))));
  EXPECT_EQ(shifted, (std::array<std::uint8_t, 3>{0, 128, 255}));
}

TEST(Convert, ChangesSignPerChannelAndLeavesTheGapsAlone) {
  const float scales[] = {1, 2};
  const QuantParams quant = QuantParams::per_channel(0, scales);
  const std::vector<std::int8_t> codes(500, 5);
  std::vector<std::uint8_t> expected(500, 133);
  std::fill_n(expected.begin() + 200, 100, std::uint8_t{7});
  for (const Isa isa : available_tiers()) {
    std::vector<std::uint8_t> shifted(500, 7);
    EXPECT_TRUE(succeeds(
        convert(TensorView(codes, {2, 200}, quant).with_strides({300, 1}),
                TensorView(shifted, {2, 200}, quant.with_zero_point(128)).with_strides({300, 1}),
                {Engine::tflite(), isa})));
    EXPECT_EQ(shifted, expected) << name(isa);
  }
}

TEST(Convert, RefusesBadViewsAndLeavesTheDestinationAlone) {
  std::vector<std::int8_t> source(24, 1);
  std::vector<std::int8_t> target(24, 7);
  std::vector<std::int16_t> wider(24);
  std::vector<float> reals(24);
  const TensorView from(source, {1, 2, 3, 4}, {}, Layout::nchw);
  const auto to = [&](const Shape& shape, Layout layout, const QuantParams& quant = {}) {
    return TensorView(target, shape, quant, layout);
  };
  const auto good = to({1, 3, 4, 2}, Layout::nhwc);
  EXPECT_TRUE(refuses(convert(from, to({1, 2, 3, 4}, Layout::nhwc)), "extent 2 on axis 1"));
  EXPECT_TRUE(refuses(convert(from, to({1, 3, 4, 2}, Layout::any)), "extent 3 on axis 1"));
  EXPECT_TRUE(refuses(convert(from, to({1, 3, 4, 2}, Layout::ohwi)), "not name the same axes"));
  EXPECT_TRUE(refuses(convert(from, to({3, 4, 2}, Layout::nhwc)), "has rank 3"));
  EXPECT_TRUE(refuses(convert(from, good.with_strides({24, 9, 2, 1})), "buffer holds 24"));
  EXPECT_TRUE(refuses(convert(from, good.with_strides({24, 8, 1, 1})), "may coincide"));
  EXPECT_TRUE(refuses(convert(from, good.with_strides({24, 0, 2, 1})), "may coincide"));
  EXPECT_TRUE(refuses(convert(good, to({1, 2, 3, 4}, Layout::nchw)), "overlaps"));
  EXPECT_TRUE(refuses(convert(from, TensorView(wider, from.shape)), "requantize"));
  EXPECT_TRUE(refuses(convert(from, TensorView(reals, from.shape)), "source needs a scale"));
  EXPECT_TRUE(refuses(convert(TensorView(reals, good.shape), good), "destination needs a scale"));

  const float scales[] = {1, 2};
  const TensorView square(source, {2, 2}, QuantParams::per_channel(0, scales), Layout::oi);
  EXPECT_TRUE(refuses(convert(square, to({2, 2}, Layout::io, square.quant)), "scales"));
  EXPECT_EQ(target, std::vector<std::int8_t>(24, 7));
  EXPECT_TRUE(succeeds(convert(square, to({2, 2}, Layout::io, square.quant.with_axis(1)))));
}

TEST(Convert, AcceptsAnEmptyTensorWithNoBuffer) {
  const TensorView<const float> from(nullptr, {1, 0, 3, 4}, {}, Layout::nchw);
  const TensorView<std::int8_t> to(nullptr, {1, 3, 4, 0}, QuantParams(1, 0), Layout::nhwc);
  EXPECT_TRUE(succeeds(convert(from, to)));
}

template <class T, bool HasKernels>
void expect_few_as_planned(Dice& dice) {
  Shape shape;
  for (int axes = dice.one_in(2) ? 4 : dice.between(0, 4); axes > 0; --axes) {
    shape.push_back(dice.between(HasKernels ? 1 : 2, 3));
  }
  if (!HasKernels && shape.rank() > 0) {
    shape[dice.between(0, shape.rank() - 1)] = dice.between(2, 30);
  }
  const bool is_image = shape.rank() == 4;
  const Layout layout = is_image ? dice.among({Layout::nchw, Layout::nhwc}) : Layout::any;
  const QuantParams quant = dice.one_in(2) ? QuantParams{} : QuantParams{0.5F, 0};
  const std::vector<T> codes = dice.codes<T>(1200);
  TensorView from(codes, shape, quant, layout);
  for (std::int64_t& stride : from.strides) {
    stride = dice.one_in(3) ? 1 : dice.between(0, 30);
  }
  const TensorInfo info =
      is_image ? *converted_info(from, dice.among({Layout::nchw, Layout::nhwc})) : from.info();
  std::vector<T> at_once(2000);
  std::vector<T> planned(2000);
  ASSERT_TRUE(detail::converts_at_once<HasKernels>(
      from, TensorView(at_once, info.shape, quant, info.layout)));
  ASSERT_TRUE(succeeds(convert(from, TensorView(planned, info.shape, quant, info.layout),
                               {Engine::tflite(), Isa::reference})));
  ASSERT_EQ(at_once, planned);
}

TEST(Convert, WithoutKernelsALongerCopyNeedsNoPlan) {
  Dice dice(32);
  for (int i = 0; i < 200; ++i) {
    expect_few_as_planned<std::int8_t, false>(dice);
    expect_few_as_planned<std::int16_t, false>(dice);
  }
  const std::vector<std::int8_t> codes(2000);
  std::vector<std::int8_t> copied(2000);
  const auto needs_plan = [&](const Shape& shape) {
    return !detail::converts_at_once<false>(TensorView(codes, shape), TensorView(copied, shape));
  };
  EXPECT_FALSE(needs_plan({20, 100}));
  // A plan would merge all these runs.
  EXPECT_TRUE(needs_plan({100, 20}));
}

TEST(Convert, AMatrixRepaysAPlanSoonerThanMoreAxes) {
  const std::vector<std::int8_t> codes(900);
  std::vector<std::int8_t> copied(900);
  const auto needs_plan = [&](const Strides& strides) {
    TensorView from(codes, {5, 6, 30});
    from.strides = strides;
    return !detail::converts_at_once<true>(from, TensorView(copied, from.shape));
  };
  EXPECT_TRUE(needs_plan({6, 1, 30}));
  EXPECT_FALSE(needs_plan({1, 5, 30}));
}

TEST(Convert, AFewElementsNeedNoPlan) {
  Dice dice(31);
  for (int i = 0; i < 200; ++i) {
    expect_few_as_planned<std::int8_t, true>(dice);
    expect_few_as_planned<std::int32_t, true>(dice);
  }
}

}  // namespace
}  // namespace qnpu::layout_test
