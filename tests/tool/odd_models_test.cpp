// Models that break TFLite's specification, and that its engines run all the same.
#include "qnpu/check/check_case.hpp"
#include "support.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu::tool::test {
namespace {

ToolRun check_odd_model(const char* model, const char* words = "") {
  const Path folder = test_data / "odd-models" / model;
  std::vector<Path> arguments = {"check", folder / "model.tflite", "--dumps", folder / "tensors"};
  for (const char* input : {"input0.npy", "input1.npy"}) {
    if (std::filesystem::exists(folder / input)) {
      arguments.insert(arguments.end(), {"--input", folder / input});
    }
  }
  return run_qnpu(arguments, std::string("--json ") + words);
}

TEST(OddModels, GetTheEnginesBytes) {
  EXPECT_EQ(count_verdict(check_odd_model("concat_otherq_int16").lines(), "match"), 1U);
  EXPECT_EQ(count_verdict(check_odd_model("pad_otherq_int8").lines(), "match"), 1U);
  EXPECT_EQ(count_verdict(check_odd_model("micro_s2b", "--engine tflite-micro").lines(), "match"),
            1U);
  EXPECT_EQ(count_verdict(check_odd_model("micro_s2b", "--engine litert").lines(), "mismatch"), 1U);
}

TEST(ModelInputs, GoByTheirFilesNamesWhereAllHaveOne) {
  const Path folder = test_data / "odd-models" / "concat_otherq_int16";
  const Scratch scratch;
  const auto check_in_reverse = [&](const char* first, const char* second) {
    std::filesystem::copy(folder / "input0.npy", scratch / first);
    std::filesystem::copy(folder / "input1.npy", scratch / second);
    return run_qnpu({"check", folder / "model.tflite", "--dumps", folder / "tensors", "--input",
                     scratch / second, "--input", scratch / first})
        .exit;
  };
  EXPECT_EQ(check_in_reverse("t0.npy", "t1.npy"), 0);
  EXPECT_EQ(check_in_reverse("a.npy", "b.npy"), 1);
}

TEST(Float16Models, GiveAPadItsValueThroughADequantize) {
  const ToolRun run = check_odd_model("pad_value_float16");
  EXPECT_EQ(run.exit, 0) << run.errors;
  EXPECT_EQ(run.lines().back().at("verdict"), "match");
}

TEST(OddModels, AreRefusedWithTheRuleThatTheyBreak) {
  const std::pair<const char*, const char*> refusals[] = {
      {"dw_weight_zp", "specification requires 0"},
      {"tc_weight_zp", "specification requires 0"},
      {"fc_pc_weight_zp", "specification requires 0"},
      {"max_pool_2d_otherq", "specification needs them equal"},
      {"reshape_runtime", "known only at run time"}};
  for (const auto& [model, rule] : refusals) {
    EXPECT_TRUE(mentions(check_odd_model(model).lines().at(0).dump(), rule)) << model;
  }
}

TEST(OddModels, ABiasWithAnotherScaleIsRefusedWithBoth) {
  using qnpu::test::tensor_of;
  const auto with_bias_scale = [](float scale) {
    return run_case({FullyConnected{},
                     {tensor_of({DType::int8, {1, 1}, {0.5F, 0}}, {2}),
                      tensor_of({DType::int8, {1, 1}, {0.25F, 0}}, {4}),
                      tensor_of({DType::int32, {1}, {scale, 0}}, {8})},
                     {Tensor({DType::int8, {1, 1}, {1.0F, 0}})}});
  };
  EXPECT_EQ(with_bias_scale(0.125F).value().at(0).get(0), 2);
  EXPECT_TRUE(qnpu::test::refuses(
      with_bias_scale(0.5F),
      "scale 0.5 in channel 0, and must have the input's times the weights', 0.125"));
}

TEST(NarrowWeights, AreDiagnosedInTheirOwnWidth) {
  const Tensor weights =
      qnpu::test::tensor_of({DType::int4, {2, 1, 2, 2}, {1.0F, 0}}, {1, 2, 3, 4, 5, 6, 7, -8});
  const Tensor input =
      qnpu::test::tensor_of({DType::int8, {1, 1, 3, 2}, {1.0F, 0}}, {1, 2, 3, 5, 7, -4});
  Case call{Conv2d{}, {input, weights}, {Tensor({DType::int8, {1, 1, 2, 2}, {1.0F, 0}})}};
  call.inputs[1] = qnpu::test::tensor_of(weights.info(), {3, 4, 1, 2, 7, -8, 5, 6});
  call.outputs = *run_case(call);
  call.inputs[1] = weights;
  EXPECT_TRUE(mentions(check_case(call).message, "turned by 180 degrees"));
}

TEST(Hybrid, TheDelegateQuantizesEachPixelOfAPointwiseConvolution) {
  const Tensor input = qnpu::test::tensor_of({DType::float32, {1, 1, 2, 1}}, {1000.0, 0.5});
  const Tensor weights = qnpu::test::tensor_of({DType::int8, {2, 1, 1, 1}, {1.0F, 0}}, {1, 1});
  const auto second_pixel = [&](const Engine& engine) {
    return run_case({Hybrid<Conv2d>{},
                     {input, weights},
                     {Tensor({DType::float32, {1, 1, 2, 2}})},
                     engine})
        .value()
        .at(0)
        .get(2);
  };
  EXPECT_EQ(second_pixel(Engine::litert_optimized()), 0);
  EXPECT_NEAR(second_pixel(Engine::litert_default()), 0.5, 1e-6);
}

}  // namespace
}  // namespace qnpu::tool::test
