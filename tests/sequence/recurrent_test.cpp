#include <cmath>
#include <numeric>

#include "ops/definition_support.hpp"
#include "qnpu/check/check_case.hpp"
#include "qnpu/check/explain.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/kernels/recurrent/plan.hpp"
#include "support/status.hpp"

namespace qnpu {
namespace {

class RandomLayers {
 public:
  std::int64_t among(std::vector<std::int64_t> values) { return values[random() % values.size()]; }
  bool one_in(unsigned count) { return random() % count == 0; }

  Tensor codes(DType dtype, const Shape& shape, float scale, std::int32_t zero_point = 0) {
    return test::tight_random_tensor({dtype, shape, {scale, zero_point}}, random);
  }

  Tensor numbers(DType dtype, const Shape& shape, double reach) {
    Tensor tensor = *Tensor::allocate({dtype, shape});
    for (std::int64_t i = 0; i < tensor.elements(); ++i) {
      const double value = std::uniform_real_distribution(-reach, reach)(random);
      tensor.set(i, is_float(dtype) ? value : std::round(value));
    }
    return tensor;
  }

  Case lstm(const Engine& engine, bool is_plain) {
    const auto maybe = [&] { return !is_plain && one_in(3); };
    const bool is_coupled = maybe();
    const bool has_peepholes = maybe();
    const bool has_norms = maybe();
    const std::int64_t cells = among({3, 16, 37});
    const std::int64_t width = maybe() ? cells - 1 : cells;
    const Shape shape = {among({1, 2}), among({1, 3, 26}), among({1, 5, 33})};
    Lstm op{one_in(2), one_in(2) ? 0.6F : 0.0F, 0.8F};
    const std::int64_t batch = shape[op.time_major ? 1 : 0];
    std::vector<Tensor> inputs(lstm::input_count, Tensor(no_tensor));
    inputs[lstm::input] = codes(DType::int8, shape, 0.02F, -7);
    for (std::size_t gate = is_coupled ? 1 : 0; gate < lstm::gate_count; ++gate) {
      const float scale = one_in(3) ? 0.05F : 0.004F;
      inputs[lstm::input_weights + gate] = codes(DType::int8, {cells, shape[2]}, scale);
      inputs[lstm::recurrent_weights + gate] = codes(DType::int8, {cells, width}, scale);
      inputs[lstm::biases + gate] = numbers(DType::int32, {cells}, 9999);
      if (has_peepholes) {
        inputs[lstm::peephole_of(gate)] = codes(DType::int16, {cells}, 1e-5F);
      }
      if (has_norms) {
        inputs[lstm::norms + gate] = codes(DType::int16, {cells}, 5e-5F);
        op.gate_scales = gate_scales_;
      }
    }
    if (width != cells) {
      inputs[lstm::projection] = codes(DType::int8, {width, cells}, 0.004F);
      inputs[lstm::projection_bias] = numbers(DType::int32, {width}, 999);
      op.hidden_scale = 0.009;
      op.hidden_zero_point = 5;
    }
    const int bits = 9 + static_cast<int>(random() % (is_coupled ? 7 : 9));
    const Tensor hidden = inputs[lstm::hidden_state] =
        codes(DType::int8, {batch, width}, 0.008F, 3);
    const Tensor cell = inputs[lstm::cell_state] =
        codes(DType::int16, {batch, cells}, std::ldexp(1.0F, -bits));
    const Tensor output({DType::int8, {shape[0], shape[1], width}, hidden.info().quant});
    return {op, inputs, {output, hidden.without_data(), cell.without_data()}, engine};
  }

  std::mt19937 random{11};

 private:
  const float gate_scales_[4] = {2e-4F, 3e-4F, 2.5e-4F, 2e-4F};
};

TEST(Lstm, KernelsFollowTheDefinition) {
  RandomLayers layers;
  const Engine engines[] = {Engine::tflite(), Engine::tflite_micro(), Engine::tflite(),
                            Engine::cmsis_nn_single()};
  for (int round = 0; round < 80; ++round) {
    const Case call = layers.lstm(engines[round % 4], round % 2 == 1);
    ASSERT_TRUE(test::kernels_follow_definition(call, layers.random)) << round;
  }
}

TEST(Lstm, KernelsHaveTheDefinitionsCurvesForEveryCode) {
  for (int bits = 9; bits <= 15; ++bits) {
    constexpr std::int64_t count = 65536;
    std::vector<std::int16_t> values(count);
    std::iota(values.begin(), values.end(), std::int16_t{-32768});
    for (const Isa isa : all_isas) {
      std::vector<std::int16_t> sigmoids = values;
      std::vector<std::int16_t> tanhs = values;
      const bool ran =
          is_available(isa) && with_tier(isa, [&](auto tier) {
            simd::gate_sigmoid<decltype(tier)>(sigmoids.data(), count);
            simd::gate_tanh<decltype(tier)>(values.data(), 15 - bits, tanhs.data(), count);
          });
      for (std::size_t i = 0; ran && i < values.size(); ++i) {
        ASSERT_EQ(tanhs[i], reference::fixed_point_tanh_16(values[i], 15 - bits)) << values[i];
        ASSERT_TRUE(bits > 9 || sigmoids[i] == reference::fixed_point_sigmoid_16(values[i]));
      }
    }
  }
}

TEST(Lstm, NamesATensorThatIsMissingOrOfNoUse) {
  RandomLayers layers;
  Case call = layers.lstm(Engine::tflite(), true);
  call.inputs[lstm::biases] = Tensor(no_tensor);
  EXPECT_TRUE(test::refuses(run_case(call), "the input gate's bias is missing"));
  call.inputs[lstm::input_weights] = Tensor(no_tensor);
  EXPECT_TRUE(test::refuses(run_case(call), "recurrent matrix is given, and has no use"));
}

TEST(Lstm, HasItsWrongRoundingNamedAndItsGatesExplained) {
  RandomLayers layers;
  Case call;
  do {
    call = layers.lstm(Engine::tflite().with_rounding(Rounding::truncate), true);
  } while (call.outputs[0].elements() < 200 ||
           call.inputs[lstm::cell_state].info().quant.scale() < 0x1p-15F);
  call.outputs = *run_case(call);
  call.engine = Engine::tflite();
  const CaseReport report = check_case(call);
  EXPECT_EQ(report.verdict, Verdict::mismatch);
  EXPECT_NE(report.message.find("truncate"), std::string::npos) << report.message;
  EXPECT_EQ(explain(call, {0, 0, 1})->steps.at(1).label, "forget gate, Q0.15");
}

TEST(Svdf, KernelsFollowTheDefinition) {
  RandomLayers layers;
  for (int round = 0; round < 80; ++round) {
    const Svdf op{layers.among({1, 2, 3})};
    const DType kept = round % 3 == 0 ? DType::int8 : DType::int16;
    const float step = kept == DType::int8 ? 0.03F : 0.0002F;
    const std::int64_t batch = layers.among({1, 3});
    const std::int64_t depth = layers.among({1, 9, 70});
    const std::int64_t units = layers.among({1, 5, 33});
    const std::int64_t memory = layers.among({1, 4, 19});
    const Tensor state = layers.codes(kept, {batch, units * op.rank * memory}, step, round % 2 * 9);
    const Case call{
        op,
        {layers.codes(DType::int8, {batch, depth}, 0.02F, 5),
         layers.codes(DType::int8, {units * op.rank, depth}, 0.004F),
         layers.codes(kept, {units * op.rank, memory}, step / 9),
         round % 4 == 0 ? Tensor(no_tensor) : layers.numbers(DType::int32, {units}, 9999), state},
        {Tensor({DType::int8, {batch, units}, {0.1F, -3}}), state.without_data()},
        Engine::tflite_micro()};
    ASSERT_TRUE(test::kernels_follow_definition(call, layers.random)) << round;
  }
}

TEST(AttentionMasks, OverflowAsInTheEngineAndTheCheckSaysSo) {
  int count = 0;
  io::for_each_case(
      QNPU_TEST_DATA "/sequence/overflows.jsonl", {}, [&](const io::CaseEntry& entry) {
        ASSERT_TRUE(entry.call) << entry.error;
        const CaseReport report = check_case(*entry.call);
        EXPECT_EQ(report.verdict, Verdict::match) << entry.name;
        EXPECT_NE(report.corner.find("the model overflows"), std::string::npos) << entry.name;
        ++count;
      });
  EXPECT_EQ(count, 6);
}

TEST(FloatSequenceOperators, AreCloseToTheirRecordingsAndNoFurther) {
  int count = 0;
  io::for_each_case(QNPU_TEST_DATA "/sequence/close.jsonl", {}, [&](const io::CaseEntry& entry) {
    ASSERT_TRUE(entry.call) << entry.error;
    EXPECT_EQ(check_case(*entry.call).verdict, Verdict::close) << entry.name;
    for (std::size_t output = 0; output < entry.call->outputs.size(); ++output) {
      Case wrong = *entry.call;
      Tensor& spoilt = wrong.outputs[output] = *wrong.outputs[output].clone();
      spoilt.set(0, spoilt.get(0) + 0.05);
      EXPECT_EQ(check_case(wrong).verdict, Verdict::mismatch) << entry.name << ' ' << output;
    }
    ++count;
  });
  EXPECT_GT(count, 10);
}

}  // namespace
}  // namespace qnpu
