#include "qnpu/simd/output_stage.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace qnpu::simd {
namespace {

constexpr std::int64_t slots = 64;

std::vector<OutputStage> every_scheme(std::int32_t zero_point, Bounds bounds) {
  std::vector<OutputStage> stages;
  for (const Rounding rounding : all_roundings) {
    stages.push_back({rounding, zero_point, bounds});
  }
  stages.push_back({Rounding::double_round, zero_point, bounds, Formula::floor});
  stages.push_back({Rounding::fp32_even, zero_point, bounds, Formula::fp64_even_biased});
  stages.push_back({Rounding::fp32_away, zero_point, bounds, Formula::fp64_away});
  return stages;
}

/// Full mantissas, and those with few digits, which make ties.
Multiplier draw_multiplier(std::mt19937& random, int kind) {
  const auto full = static_cast<std::int64_t>(random() % (1U << 30) + (1U << 30));
  const auto up_to = [&](unsigned count) { return static_cast<std::int32_t>(random() % count); };
  switch (kind) {
    case 0:
      return {full, -1 - up_to(36)};
    case 1:
      return {full >> 27 << 27, -1 - up_to(10)};
    case 2:
      return {up_to(4) == 0 ? detail::power_of_two(31) : full >> up_to(33), 12 - up_to(50)};
    default:
      return {full >> 28 << 28, 28 - up_to(34)};
  }
}

/// Mostly near a rounding boundary of an unclamped code, sometimes extreme.
std::int32_t draw_accumulator(std::mt19937& random, Multiplier multiplier) {
  const auto bits = static_cast<std::int32_t>(random());
  if (bits % 16 == 0) {
    return bits < 0 ? detail::lowest<std::int32_t> : detail::highest<std::int32_t>;
  }
  if (bits % 4 == 0 || multiplier.mantissa == 0) {
    return bits >> random() % 32;
  }
  const double boundary = (bits % 600) * 0.5 / multiplier.value();
  return detail::saturate<std::int32_t>(round_real(boundary, Direction::floor) +
                                        static_cast<int>(random() % 5) - 2);
}

template <class Tier, StageForm Form>
void expect_scalar_codes(const PackedStage& packed, const MultiplierTable& table,
                         const Multiplier* multipliers, std::mt19937& random) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const VectorStage<Tier, Form> stage(packed);
  const OutputStage& scalar = packed.stage();
  std::int32_t accumulators[slots];
  for (std::int64_t i = 0; i < slots; ++i) {
    accumulators[i] = draw_accumulator(random, multipliers[i]);
  }
  Int32s<Tier> steps[slots / lanes];
  std::int32_t codes[slots];
  std::uint8_t bytes[slots];
  for (std::int64_t i = 0; i < slots; i += lanes) {
    steps[i / lanes] = stage.steps(load(Tier{}, accumulators + i), Multipliers<Tier>(table, i));
    stage.codes(steps[i / lanes]).store_unaligned(codes + i);
  }
  for (std::int64_t i = 0; i < slots / lanes; i += 4) {
    stage.bytes(steps[i], steps[i + 1], steps[i + 2], steps[i + 3])
        .store_unaligned(bytes + i * lanes);
  }
  for (std::int64_t i = 0; i < slots; ++i) {
    const std::int32_t expected = scalar(accumulators[i], multipliers[i]);
    ASSERT_EQ(codes[i], expected) << name(scalar.rounding) << " of " << accumulators[i] << " x "
                                  << multipliers[i].mantissa << ", " << multipliers[i].shift;
    if (std::int64_t{scalar.bounds.high} - scalar.bounds.low < 256) {
      ASSERT_EQ(bytes[i], static_cast<std::uint8_t>(expected));
    }
  }
}

template <class Tier>
void expect_every_scheme_exact() {
  std::mt19937 random(1);
  std::vector<unsigned char> memory(4096);
  Carver carver(memory.data());
  const MultiplierTable table = MultiplierTable::carve(carver, slots);
  const std::pair<std::int32_t, Bounds> outputs[] = {
      {-3, {-128, 127}}, {-128, {-128, 127}}, {131, {20, 240}}, {0, {-32768, 32767}}, {5, {}}};
  for (const auto& [zero_point, bounds] : outputs) {
    for (const OutputStage& stage : every_scheme(zero_point, bounds)) {
      for (int trial = 0; trial < 24; ++trial) {
        Multiplier multipliers[slots];
        for (Multiplier& multiplier : multipliers) {
          multiplier = draw_multiplier(random, trial % 4);
        }
        PackedStage packed(stage);
        packed.pack(table, slots, [&](std::int64_t slot) { return multipliers[slot]; });
        if (packed.form() == StageForm::none) {
          ASSERT_TRUE(bounds.high > 32767 || stage.rounding == Rounding::preshift16);
          continue;
        }
        expect_scalar_codes<Tier, StageForm::general>(packed, table, multipliers, random);
        with_form<StageForm::one_bias, StageForm::mirrored, StageForm::floats>(
            packed.form(), [&](auto form) {
              expect_scalar_codes<Tier, form.value>(packed, table, multipliers, random);
            });
      }
    }
  }
}

TEST(VectorStage, GivesTheScalarCodesOnTheNativeTier) {
  expect_every_scheme_exact<tier::Native>();
}

TEST(VectorStage, GivesTheScalarCodesWithTheGenericPrimitives) {
  expect_every_scheme_exact<tier::Generic>();
}

StageForm form_of(OutputStage stage, double scale) {
  PackedStage packed(stage);
  packed.pack(quantize_multiplier(scale));
  return packed.form();
}

TEST(PackedStage, PicksTheCheapestExactForm) {
  const Bounds int8{-128, 127};
  EXPECT_EQ(form_of({Rounding::double_round, -128, int8}, 0.0123), StageForm::one_bias);
  EXPECT_EQ(form_of({Rounding::single_round, 3, int8}, 0.0123), StageForm::one_bias);
  EXPECT_EQ(form_of({Rounding::double_round, 3, int8}, 0.0123), StageForm::mirrored);
  EXPECT_EQ(form_of({Rounding::double_round, 3, int8}, 0.25), StageForm::general);
  EXPECT_EQ(form_of({Rounding::fp32_even, 3, int8}, 7.0), StageForm::floats);
  EXPECT_EQ(form_of({Rounding::double_round, 3, int8}, -0.0123), StageForm::none);
  EXPECT_EQ(form_of({Rounding::double_round, 3, {}}, 7.0), StageForm::none);
}

}  // namespace
}  // namespace qnpu::simd
