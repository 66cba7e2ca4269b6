#include "qnpu/accuracy/accuracy.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <random>

namespace qnpu {
namespace {

using CodeOf = std::function<std::int32_t(std::int32_t)>;

/// numerator / 2^bits. With the accumulators in range, every product fits int64.
struct Fraction {
  std::int64_t numerator;
  int bits;

  double value() const { return std::ldexp(static_cast<double>(numerator), -bits); }
};

/// Calls `visit(accumulator, product x 2^bits)` for those in range, from 0 outward.
template <class Visitor>
void for_each_in_range(Fraction scale, const Requantization& task, const Visitor& visit) {
  const std::int64_t unit = std::int64_t{1} << scale.bits;
  const std::int64_t low = (task.codes().low - task.zero_point) * unit;
  const std::int64_t high = (task.codes().high - task.zero_point) * unit;
  for (std::int32_t next = 0; std::abs(next) * scale.numerator <= std::max(high, -low);
       next = next > 0 ? -next : 1 - next) {
    if (const std::int64_t product = next * scale.numerator; product >= low && product <= high) {
      visit(next, product);
    }
  }
}

Accuracy brute_force(Fraction scale, const Requantization& task, const CodeOf& code_of) {
  const std::int64_t unit = std::int64_t{1} << scale.bits;
  Accuracy found;
  for_each_in_range(scale, task, [&](std::int32_t accumulator, std::int64_t product) {
    const std::int64_t steps = task.codes().clamp(code_of(accumulator)) - task.zero_point;
    const std::int64_t gap = steps * unit - product;
    const double error = std::ldexp(static_cast<double>(gap), -scale.bits);
    ++found.accumulators;
    found.misrounded += 2 * std::abs(gap) > unit ? 1 : 0;
    found.max_error = std::max(found.max_error, std::abs(error));
    found.mean_error += error;
    found.rms_error += error * error;
    found.drift += accumulator == 0 ? 0 : (accumulator > 0 ? error : -error);
    found.ties.total += 2 * (std::abs(product) % unit) == unit ? 1 : 0;
    if (2 * std::abs(gap) == unit) {
      ++(gap > 0 ? found.ties.up : found.ties.down);
      found.ties.away += (gap > 0) == (accumulator > 0) ? 1 : 0;
      found.ties.even += steps % 2 == 0 ? 1 : 0;
    }
  });
  const auto count = static_cast<double>(found.accumulators);
  found.mean_error /= count;
  found.drift /= count;
  found.rms_error = std::sqrt(found.rms_error / count);
  return found;
}

void expect_same_figures(const Accuracy& found, const Accuracy& expected) {
  EXPECT_EQ(found.accumulators, expected.accumulators);
  EXPECT_EQ(found.misrounded, expected.misrounded);
  for (const auto figure :
       {&Accuracy::max_error, &Accuracy::mean_error, &Accuracy::rms_error, &Accuracy::drift}) {
    EXPECT_NEAR(found.*figure, expected.*figure, 1e-11 * (1 + expected.max_error));
  }
  for (const auto count :
       {&TieCounts::total, &TieCounts::up, &TieCounts::down, &TieCounts::away, &TieCounts::even}) {
    EXPECT_EQ(found.ties.*count, expected.ties.*count);
  }
}

CodeOf scheme_of(const Requantization& task, const Arithmetic& arithmetic) {
  return [task, arithmetic, multiplier = arithmetic.multiplier(task.scale)](std::int32_t sum) {
    return requantize(sum, multiplier, arithmetic.rounding, task.zero_point);
  };
}

class SeededStudies {
 public:
  int between(int low, int high) {
    return low + static_cast<int>(dice_() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// Short fractions have exact ties, and long ones outdo every multiplier.
  Fraction scale(int least_exponent) {
    const int length = between(0, 1) == 0 ? between(1, 4) : between(25, 36);
    const auto low_bits = static_cast<std::int64_t>(dice_() >> 1) >> (64 - length);
    const int bits = length - between(least_exponent, 4);
    return {(std::int64_t{1} << (length - 1) | low_bits) << std::max(-bits, 0), std::max(bits, 0)};
  }

  Requantization task(Fraction scale, DType dtype) {
    const auto low = static_cast<int>(lowest_code(dtype));
    const auto high = static_cast<int>(highest_code(dtype));
    const int zero_points[] = {low, high, 0, between(low, high), between(low, high)};
    return {scale.value(), dtype, zero_points[between(0, 4)]};
  }

  Arithmetic arithmetic() {
    return {all_roundings[between(0, 8)], static_cast<MultiplierRule>(between(0, 10)),
            between(0, 1) * between(8, 31), between(0, 1) == 1};
  }

 private:
  std::mt19937_64 dice_{7};
};

TEST(Accuracy, EqualsBruteForce) {
  SeededStudies seeded;
  for (int i = 0; i < 400; ++i) {
    const DType dtype = i % 40 == 0 ? DType::int16 : (i % 2 == 0 ? DType::int8 : DType::uint8);
    const Fraction scale = seeded.scale(dtype == DType::int16 ? 0 : -6);
    const Requantization task = seeded.task(scale, dtype);
    const Arithmetic arithmetic = seeded.arithmetic();
    SCOPED_TRACE(i);
    const Result<Accuracy> found = measure_accuracy(task, arithmetic);
    ASSERT_TRUE(found.ok()) << found.status().message();
    EXPECT_TRUE(found->evidence.is_exact());
    expect_same_figures(*found, brute_force(scale, task, scheme_of(task, arithmetic)));
  }
}

TEST(Accuracy, EqualsBruteForceWithinAnActivationsBounds) {
  const Fraction scale{0x1234567, 40};
  const Requantization task{scale.value(), DType::int8, -3, {-1, 2}};
  for (const Rounding rounding : all_roundings) {
    expect_same_figures(*measure_accuracy(task, rounding),
                        brute_force(scale, task, scheme_of(task, {rounding})));
  }
}

TEST(Accuracy, CoversAllAccumulatorsAtATinyScale) {
  // 2^-25 gives the steps -64 to 64, with a tie in the middle of each of the 128 gaps.
  const Accuracy rounded = *measure_accuracy({0x1p-25}, Rounding::single_round);
  EXPECT_EQ(rounded.accumulators, std::int64_t{1} << 32);
  EXPECT_EQ(rounded.misrounded, 0);
  EXPECT_EQ(rounded.ties.total, 128);
  EXPECT_EQ(rounded.mean_error, 0x1p-26);
  EXPECT_NEAR(rounded.rms_error, std::sqrt(1.0 / 12), 1e-12);
  // The first of two roundings makes a tie of one more accumulator in each gap above zero.
  EXPECT_EQ(measure_accuracy({0x1p-25}, Rounding::double_round)->misrounded, 64);
  EXPECT_EQ(measure_accuracy({0x1p-25}, Rounding::truncate)->misrounded, 128 * ((1 << 24) - 1));

  const Accuracy nothing = *measure_accuracy({0x1p-100}, Rounding::double_round);
  EXPECT_EQ(nothing.accumulators, std::int64_t{1} << 32);
  EXPECT_EQ(nothing.max_error, 0x1p-69);
  EXPECT_EQ(nothing.mean_error, 0x1p-101);
}

TEST(Accuracy, HasOnlyZeroInRangeAtAHugeScale) {
  for (const Rounding rounding : all_roundings) {
    const Accuracy found = *measure_accuracy({1e100}, rounding);
    EXPECT_EQ(found.accumulators, 1);
    EXPECT_EQ(found.max_error, 0);
  }
}

TEST(Accuracy, TakesTheScaleAsTheBinary64ThatItIs) {
  // 5 x 0.3 is a hair below 1.5, and the 31-bit multiplier puts it a hair above.
  const Accuracy found = *measure_accuracy({0.3}, Rounding::single_round);
  EXPECT_EQ(found.accumulators, 850);
  EXPECT_EQ(found.misrounded, 85);
  EXPECT_EQ(found.ties.rule(), "none");
}

TEST(Accuracy, ReportsTheTieRuleApart) {
  const auto rule_of = [](Rounding rounding, std::int32_t zero_point) {
    const Accuracy found = *measure_accuracy({0.5, DType::int8, zero_point}, rounding);
    EXPECT_EQ(found.misrounded, 0);
    return found.ties.rule();
  };
  EXPECT_EQ(rule_of(Rounding::single_round, 0), "up");
  EXPECT_EQ(rule_of(Rounding::single_round, -128), "up or away");
  EXPECT_EQ(rule_of(Rounding::fp32_away, 0), "away");
  EXPECT_EQ(rule_of(Rounding::truncate, 0), "toward zero");
  EXPECT_EQ(rule_of(Rounding::fp32_even, 1), "even");
  EXPECT_EQ(rule_of(Rounding::fp32_even_biased, 1), "odd");
}

TEST(Accuracy, AgreesWithSampledFigures) {
  struct Sampled {
    Arithmetic arithmetic;
    double scale;
    double share;
  };
  // Each share is of 100,000 random products and their negatives, by a separate model in Python.
  for (const auto& [arithmetic, scale, share] :
       {Sampled{{Rounding::double_round}, 0.3, 0.25065},
        Sampled{{Rounding::double_round}, 0.003, 0.00208},
        Sampled{{Rounding::double_round_up}, 0.003, 0.002005},
        Sampled{{Rounding::preshift16}, 0.003, 0.19298},
        Sampled{{Rounding::truncate}, 0.00003, 0.50157},
        Sampled{{Rounding::single_round, MultiplierRule::reduce15}, 0.3, 0.000855},
        Sampled{{Rounding::single_round, MultiplierRule::u16_round}, 0.003, 0.00027}}) {
    const double three_sigma = 3 * std::sqrt(share * (1 - share) / 1e5);
    EXPECT_NEAR(measure_accuracy_near({scale}, arithmetic)->misrounded_share, share, three_sigma)
        << name(arithmetic.rounding) << " at " << scale;
  }
}

TEST(Accuracy, RefusesWhatItCannotStudy) {
  const auto message_of = [](const Requantization& task, const Requantizer& requantizer) {
    return measure_accuracy(task, requantizer).status().message();
  };
  const Rounding any = Rounding::single_round;
  for (const double scale : {0.0, -0.5, std::nan(""), HUGE_VAL}) {
    EXPECT_NE(message_of({scale}, any).find("must be positive"), std::string::npos);
  }
  EXPECT_NE(message_of({0.1, DType::int32}, any).find("int32"), std::string::npos);
  EXPECT_NE(message_of({0.1, DType::uint8, -1}, any).find("zero point -1"), std::string::npos);
  EXPECT_NE(message_of({0.1, DType::int8, 0, {200, 300}}, any).find("no code"), std::string::npos);
  EXPECT_NE(message_of({9, DType::int8, 0, {1, 5}}, any).find("no accumulator"), std::string::npos);
  EXPECT_NE(message_of({0.1}, Arithmetic{any, {}, 7}).find("7 bits"), std::string::npos);
  EXPECT_NE(message_of({300}, Arithmetic{any, MultiplierRule::q24}).find("q24"), std::string::npos);
  EXPECT_NE(message_of({0.1}, CodeOf()).find("empty"), std::string::npos);
}

TEST(Disagreement, EqualsBruteForce) {
  SeededStudies seeded;
  for (int i = 0; i < 150; ++i) {
    const Fraction scale = seeded.scale(-6);
    const Requantization task = seeded.task(scale, DType::int8);
    const Arithmetic left = seeded.arithmetic();
    const Arithmetic right = seeded.arithmetic();
    const CodeOf left_code = scheme_of(task, left);
    const CodeOf right_code = scheme_of(task, right);
    std::vector<Dispute> disputes;
    for_each_in_range(scale, task, [&](std::int32_t accumulator, std::int64_t) {
      const Dispute codes{accumulator, task.codes().clamp(left_code(accumulator)),
                          task.codes().clamp(right_code(accumulator))};
      disputes.insert(disputes.end(), codes.left != codes.right ? 1 : 0, codes);
    });
    const Disagreement found = *find_disagreement(task, left, right);
    ASSERT_EQ(found.differing, static_cast<std::int64_t>(disputes.size())) << i;
    ASSERT_EQ(found.smallest.size(), std::min<std::size_t>(disputes.size(), 8));
    for (std::size_t j = 0; j < found.smallest.size(); ++j) {
      for (const auto member : {&Dispute::accumulator, &Dispute::left, &Dispute::right}) {
        EXPECT_EQ(found.smallest[j].*member, disputes[j].*member) << i;
      }
    }
  }
}

TEST(OwnRequantizer, IsExactWhereEveryAccumulatorWasCalled) {
  const Fraction scale{77, 12};
  const Requantization task{scale.value(), DType::uint8, 100};
  const auto shift_only = [](std::int32_t sum) { return ((sum * 77) >> 12) + 100; };
  const Accuracy found = *measure_accuracy(task, shift_only);
  EXPECT_TRUE(found.evidence.is_exact());
  expect_same_figures(found, brute_force(scale, task, shift_only));
  EXPECT_EQ(find_disagreement(task, shift_only, Rounding::truncate)->smallest[0].accumulator, -1);
}

TEST(OwnRequantizer, IsNotExactAfterASingleFall) {
  const Fraction scale{1, 10};
  const auto glitch = [](std::int32_t sum) { return ((sum + 512) >> 10) - (sum == 77777 ? 1 : 0); };
  const Accuracy found = *measure_accuracy({scale.value()}, glitch);
  EXPECT_EQ(found.evidence.basis, Basis::not_monotone);
  EXPECT_EQ(found.evidence.fall, std::pair(77776, 77777));
  expect_same_figures(found, brute_force(scale, {scale.value()}, glitch));
  EXPECT_FALSE(find_disagreement({scale.value()}, Rounding::truncate, glitch)->evidence.is_exact());
  EXPECT_FALSE(average_of({Accuracy{}, found}).evidence.is_exact());
}

TEST(OwnRequantizer, IsNeverExactWhereItWasOnlySampled) {
  const auto rounds = [](std::int32_t sum) { return (std::int64_t{sum} + (1 << 24)) >> 25; };
  const Accuracy found = *measure_accuracy({0x1p-25}, rounds);
  EXPECT_EQ(found.evidence.basis, Basis::assumed_monotone);
  expect_same_figures(found, *measure_accuracy({0x1p-25}, Rounding::single_round));
}

TEST(OwnRequantizer, ShowsAFallAndGetsEstimatesInALongRange) {
  const auto dithers = [](std::int32_t sum) {
    return (std::int64_t{sum} + (static_cast<std::uint32_t>(sum) * 2654435761U >> 7)) >> 25;
  };
  const auto wraps = [](std::int32_t sum) { return static_cast<std::int8_t>(sum >> 23); };
  const Accuracy found = *measure_accuracy({0x1p-25}, dithers);
  ASSERT_EQ(found.evidence.basis, Basis::not_monotone);
  const auto [earlier, later] = found.evidence.fall.value();
  EXPECT_LT(earlier, later);
  EXPECT_GT(dithers(earlier), dithers(later));
  // Stochastic rounding takes the farther neighbour a quarter of the time.
  EXPECT_NEAR(static_cast<double>(found.misrounded) / 0x1p32, 0.25, 0.005);
  EXPECT_EQ(measure_accuracy({0x1p-25}, wraps)->evidence.basis, Basis::not_monotone);
}

}  // namespace
}  // namespace qnpu
