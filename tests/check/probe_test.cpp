#include "qnpu/accuracy/probe.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "qnpu/check/check_case.hpp"

namespace qnpu {
namespace {

const Case& the_probe() {
  static const Case probe = make_probe().value();
  return probe;
}

/// The probe as a device would return it whose codes are `code_of(accumulator, real scale)`.
template <class Device>
Case probe_through(const Device& code_of) {
  Case call = the_probe();
  Tensor& output = call.outputs[0] = Tensor::allocate(call.outputs[0].info()).value();
  const QuantParams& weights = call.inputs[1].info().quant;
  for (std::int64_t i = 0; i < output.elements(); ++i) {
    const std::int64_t channel = i % weights.scale_count();
    const double sum =
        call.inputs[0].get(i / weights.scale_count() * 4) + call.inputs[2].get(channel);
    const double scale = effective_scale(call.inputs[0].info().quant.scale(),
                                         weights.scale(channel), output.info().quant.scale());
    output.set(i, Bounds{-128, 127}.clamp(code_of(static_cast<std::int32_t>(sum), scale)));
  }
  return call;
}

Case probe_under(const Engine& engine) {
  Case call = the_probe();
  call.engine = engine;
  call.outputs = run_case(call).value();
  call.engine = Engine::tflite();
  return call;
}

std::string only_fit(const Case& call) {
  const Identification found = identify_arithmetic(call).value();
  return found.fits.size() == 1 ? hypothesis_name(found.fits[0])
                                : std::to_string(found.fits.size()) + " fit";
}

TEST(ProbedEngine, HasTheArithmeticThatItWasMadeFrom) {
  Case probe = *make_probe();
  for (const Arithmetic& arithmetic : known_arithmetics()) {
    if (arithmetic.bits % 7 != 2 && arithmetic.bits != 0) {
      continue;
    }
    probe.engine = arithmetic.in_engine(Engine::tflite());
    probe.outputs = *run_case(probe);
    const Identification found = *identify_arithmetic(probe);
    ASSERT_EQ(found.fits.size(), 1U) << hypothesis_name(arithmetic);
    EXPECT_EQ(hypothesis_name(found.fits[0]), hypothesis_name(arithmetic));
  }
}

TEST(Probe, IsASmallLayerWithOrdinaryNumbers) {
  const Case& probe = the_probe();
  EXPECT_LE(probe.outputs[0].bytes(), 4096);
  EXPECT_FALSE(probe.outputs[0].has_data());
  const ConvDerivation layer = detail::derive_from_scales(probe).value();
  for (std::int64_t i = 0; i < probe.inputs[2].elements(); ++i) {
    EXPECT_GE(layer.real_scale(i), 0x1p-14);
    EXPECT_LT(layer.real_scale(i), 0.51);
    EXPECT_LT(std::abs(probe.inputs[2].get(i)), 0x1p21);
  }
  const Case result = probe_under(Engine::tflite());
  for (std::int64_t i = 0; i < result.outputs[0].elements(); ++i) {
    ASSERT_LT(std::abs(result.outputs[0].get(i)), 127);
  }
}

TEST(Probe, NamesEachOfTheNineSchemesWhateverTheVerdict) {
  for (const Rounding rounding : all_roundings) {
    const CaseReport report = check_case(probe_under(Engine::tflite().with_rounding(rounding)));
    const bool is_default = rounding == Rounding::double_round;
    EXPECT_EQ(report.verdict, is_default ? Verdict::match : Verdict::mismatch);
    EXPECT_EQ(report.diagnosis.cause, is_default ? "" : "rounding");
    for (const Rounding other : all_roundings) {
      const std::vector<std::string>& fits = report.diagnosis.fits;
      EXPECT_EQ(std::count(fits.begin(), fits.end(), name(other)), other == rounding ? 1 : 0);
    }
    const std::string sentence = std::string("arithmetic is ") + name(rounding) + " with";
    EXPECT_NE(report.message.find(sentence), std::string::npos) << report.message;
  }
}

TEST(Probe, NamesEveryEngine) {
  for (const Engine& engine : all_engines) {
    const std::vector<std::string> fits = check_case(probe_under(engine)).diagnosis.fits;
    EXPECT_EQ(std::count(fits.begin(), fits.end(), engine.name), 1) << engine.name;
  }
}

TEST(Probe, NamesTheSchemeOfRealEngines) {
  for (const auto& [engine, scheme] :
       {std::pair("tflite", "double_round"), std::pair("tflite-optimized", "double_round_up"),
        std::pair("xnnpack", "fp32_even"), std::pair("onnxruntime", "fp32_even")}) {
    Case call = the_probe();
    Tensor& output = call.outputs[0] = Tensor::allocate(call.outputs[0].info()).value();
    std::ifstream file(std::string(QNPU_TEST_DATA "/probe/") + engine + ".bin", std::ios::binary);
    ASSERT_TRUE(
        file.read(static_cast<char*>(output.data()), static_cast<std::streamsize>(output.bytes())));
    EXPECT_EQ(only_fit(call), scheme) << engine << "; record it again if the probe has changed";
  }
}

TEST(Probe, GivesEveryKnownArithmeticAnOutputOfItsOwn) {
  std::set<std::string> outputs;
  const std::vector<Arithmetic> known = known_arithmetics();
  for (const Arithmetic& arithmetic : known) {
    const OutputStage stage{arithmetic.rounding, 3, {}, arithmetic.formula};
    const Tensor output = probe_through([&](std::int32_t sum, double scale) {
                            return stage(sum, arithmetic.multiplier(scale));
                          }).outputs[0];
    outputs.emplace(static_cast<const char*>(output.data()), output.bytes());
  }
  EXPECT_EQ(outputs.size(), known.size());
}

TEST(Probe, NamesTheWidthOfAMultiplierCutFromThirtyOneBits) {
  for (int bits = 8; bits <= 30; ++bits) {
    const Rounding rounding = bits % 2 == 0 ? Rounding::single_round : Rounding::double_round;
    const Case call = probe_through([&](std::int32_t sum, double scale) {
      const Multiplier narrow = multiplier_with_bits(quantize_multiplier(scale).value(), bits);
      return requantize(sum, narrow, rounding, 3);
    });
    EXPECT_EQ(only_fit(call), std::to_string(bits) + "-bit multiplier + " + name(rounding));
  }
}

TEST(Probe, NamesTheWidthOfEachMultiplierRule) {
  const auto fit_of = [](MultiplierRule rule, bool from_float) {
    return only_fit(probe_through([&](std::int32_t sum, double scale) {
      const double held = from_float ? detail::widen(detail::to_float(scale)) : scale;
      return requantize(sum, quantize_multiplier(held, rule), Rounding::single_round, 3);
    }));
  };
  EXPECT_EQ(fit_of(MultiplierRule::vela, false), "single_round");
  EXPECT_EQ(fit_of(MultiplierRule::q31, true), "24-bit multiplier + single_round");
  EXPECT_EQ(fit_of(MultiplierRule::reduce15, false), "15-bit multiplier + single_round");
  EXPECT_EQ(fit_of(MultiplierRule::u16_round, true), "16-bit multiplier + single_round");
  EXPECT_EQ(fit_of(MultiplierRule::u16_trunc, true), "16-bit truncated multiplier + single_round");
}

TEST(Probe, SaysWhenTheArithmeticIsNoneOfTheKnownOnes) {
  const auto ties_to_even = [](int bits) {
    return [bits](std::int32_t sum, double scale) {
      const Multiplier multiplier = multiplier_with_bits(scale, bits);
      return 3 + shift_product(sum, multiplier.mantissa, 31 - multiplier.shift,
                               Direction::nearest_even);
    };
  };
  for (const int bits : {31, 24, 16}) {
    const CaseReport report = check_case(probe_through(ties_to_even(bits)));
    EXPECT_FALSE(report.diagnosis.found()) << report.message;
    EXPECT_NE(report.message.find("none of the known ones. The nearest"), std::string::npos);
  }
  const CaseReport noise = check_case(
      probe_through([](std::int32_t sum, double) { return std::int64_t{sum} * sum % 101; }));
  EXPECT_EQ(noise.arithmetic, "The device's arithmetic is none of the known ones.");
}

TEST(Probe, LeavesAFaultToTheDiagnoser) {
  const CaseReport report = check_case(probe_through([](std::int32_t sum, double scale) {
    return requantize(sum, quantize_multiplier(scale), Rounding::single_round);
  }));
  EXPECT_EQ(report.diagnosis.cause, "zero-point");
  EXPECT_NE(report.message.find("single_round"), std::string::npos);
}

TEST(Probe, IsNotSeenInAnotherLayer) {
  Case call = the_probe();
  TensorInfo input = call.inputs[0].info();
  input.quant = {0.03F, 0};
  call.inputs[0] = call.inputs[0].described_as(input);
  call.outputs = run_case(call).value();
  const CaseReport report = check_case(call);
  EXPECT_EQ(report.verdict, Verdict::match);
  EXPECT_EQ(report.arithmetic, "");
  EXPECT_FALSE(report.diagnosis.found());
}

}  // namespace
}  // namespace qnpu
