// `qnpu support`, run as a user runs it.
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

/// `options` come after `--backend`.
ToolRun run_support(const std::string& options, const Path& file) {
  return run_qnpu({"support", file}, "--backend " + options);
}

ToolRun run_on_text(const std::string& options, const std::string& cases) {
  const Scratch scratch;
  return run_support(options, scratch.write("cases.jsonl", cases));
}

void expect_recorded_verdicts(const std::string& file, std::size_t count) {
  const ToolRun outcome = run_support("ethosn --json", file);
  const std::vector<Json> cases = json_lines(content_of(file));
  const std::vector<Json> answers = outcome.lines();
  EXPECT_EQ(outcome.exit, 1);
  ASSERT_EQ(cases.size(), count);
  ASSERT_EQ(answers.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    const Json& recorded = cases[i]["ethosn"];
    const Json& answer = answers[i];
    SCOPED_TRACE(answer.dump());
    EXPECT_EQ(answer["name"], cases[i]["name"]);
    EXPECT_EQ(answer["level"], recorded["level"]);
    EXPECT_EQ(answer["output_shape"], recorded.value("output_shape", Json()));
    if (recorded.contains("output_shapes")) {
      EXPECT_EQ(answer["output_shapes"], recorded["output_shapes"]);
    }
    EXPECT_EQ(answer["reasons"].empty(), recorded["level"] == "supported");
  }
}

const std::string deep_relu =
    R"({"name": "deep", "op": "relu", "inputs": [{"dtype": "int8", "shape": [1, 1, 2, 8000], )"
    R"("scale": 1}], "outputs": [{"dtype": "int8", "scale": 1}]})"
    "\n";

TEST(SupportCommand, GivesTheRecordedVerdicts) {
  expect_recorded_verdicts(QNPU_TEST_DATA "/ethosn-verdicts.jsonl", 224);
}

TEST(SupportCommand, GivesTheWholeSetOfRecordedVerdicts) {
  const std::string file = QNPU_SHARED_DIR "/backends/ethosn-verdicts.jsonl";
  if (!std::filesystem::exists(file)) {
    GTEST_SKIP() << "there is no " << file;
  }
  expect_recorded_verdicts(file, 620);
}

TEST(SupportCommand, TheVariantAndItsSramSetTheLevel) {
  const ToolRun usual = run_on_text("ethosn", deep_relu);
  EXPECT_EQ(usual.exit, 0);
  EXPECT_TRUE(mentions(usual.out, "deep -> 1x1x2x8000"));
  const ToolRun small = run_on_text("ethosn --variant 1tops-2ple", deep_relu);
  EXPECT_EQ(small.exit, 1);
  EXPECT_TRUE(mentions(small.out, "this SRAM takes 7168"));
  EXPECT_TRUE(mentions(small.out, "0 supported, 0 estimate-only, 1 unsupported"));
  EXPECT_EQ(run_on_text("ethosn --variant 1tops-2ple --sram-kib 512", deep_relu).exit, 0);
}

TEST(SupportCommand, BadArgumentsAreNamed) {
  const std::pair<const char*, const char*> mistakes[] = {{"hiai", "only ethosn"},
                                                          {"ethosn --variant n77", "8tops-2ple"},
                                                          {"ethosn --sram-kib 1000", "16 banks"},
                                                          {"ethosn --sram-kib -1", "--sram-kib"}};
  for (const auto& [options, cause] : mistakes) {
    const ToolRun outcome = run_on_text(options, deep_relu);
    EXPECT_EQ(outcome.exit, 2);
    EXPECT_TRUE(mentions(outcome.errors, cause));
  }
  EXPECT_EQ(run_support("ethosn", "no-such-model.tflite").exit, 2);
}

TEST(SupportCommand, AnUnreadableCaseDoesNotStopTheOthers) {
  const ToolRun outcome = run_on_text("ethosn --json", "{\"op\": \n" + deep_relu);
  const std::vector<Json> answers = outcome.lines();
  EXPECT_EQ(outcome.exit, 2);
  ASSERT_EQ(answers.size(), 2U);
  EXPECT_EQ(answers[0]["level"], "unsupported");
  EXPECT_EQ(answers[1]["level"], "supported");
}

TEST(SupportCommand, JudgesEachOperatorOfAModel) {
  const std::string file = QNPU_SHARED_DIR "/models/micro_speech/model.tflite";
  if (!std::filesystem::exists(file)) {
    GTEST_SKIP() << "there is no " << file;
  }
  const ToolRun outcome = run_support("ethosn --json", file);
  std::vector<std::string> levels;
  for (const Json& answer : outcome.lines()) {
    levels.push_back(answer["level"]);
  }
  // A reshape, a per-channel depthwise layer with a multiplier, fully connected and softmax.
  EXPECT_EQ(levels,
            (std::vector<std::string>{"supported", "unsupported", "supported", "unsupported"}));
  EXPECT_EQ(outcome.exit, 1);
}

}  // namespace
}  // namespace qnpu::tool::test
