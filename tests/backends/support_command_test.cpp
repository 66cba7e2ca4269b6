// `qnpu support`, run as a user runs it.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "backends/helpers.hpp"

namespace qnpu::backends {
namespace {

using Json = nlohmann::json;

struct Outcome {
  int exit_code = -1;
  /// The standard output and error together.
  std::string text;
};

/// `options` come after `--backend`.
Outcome run_support(const std::string& options, const std::string& file) {
  const std::string command =
      "'" QNPU_TOOL "' support --backend " + options + " '" + file + "' 2>&1";
  std::FILE* pipe = popen(command.c_str(), "r");
  Outcome outcome;
  for (int letter = std::fgetc(pipe); letter != EOF; letter = std::fgetc(pipe)) {
    outcome.text += static_cast<char>(letter);
  }
  const int status = pclose(pipe);
  outcome.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return outcome;
}

Outcome run_on_text(const std::string& options, const std::string& cases) {
  const std::string file =
      testing::TempDir() + "qnpu_support_" + std::to_string(getpid()) + ".jsonl";
  std::ofstream(file) << cases;
  Outcome outcome = run_support(options, file);
  std::filesystem::remove(file);
  return outcome;
}

std::vector<Json> json_lines(std::istream&& text) {
  std::vector<Json> lines;
  for (std::string line; std::getline(text, line);) {
    lines.push_back(Json::parse(line));
  }
  return lines;
}

void expect_recorded_verdicts(const std::string& file, std::size_t count) {
  const Outcome outcome = run_support("ethosn --json", file);
  const std::vector<Json> cases = json_lines(std::ifstream(file));
  const std::vector<Json> answers = json_lines(std::istringstream(outcome.text));
  EXPECT_EQ(outcome.exit_code, 1);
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
  const Outcome usual = run_on_text("ethosn", deep_relu);
  EXPECT_EQ(usual.exit_code, 0);
  EXPECT_TRUE(mentions(usual.text, "deep -> 1x1x2x8000"));
  const Outcome small = run_on_text("ethosn --variant 1tops-2ple", deep_relu);
  EXPECT_EQ(small.exit_code, 1);
  EXPECT_TRUE(mentions(small.text, "this SRAM takes 7168"));
  EXPECT_TRUE(mentions(small.text, "0 supported, 0 estimate-only, 1 unsupported"));
  EXPECT_EQ(run_on_text("ethosn --variant 1tops-2ple --sram-kib 512", deep_relu).exit_code, 0);
}

TEST(SupportCommand, BadArgumentsAreNamed) {
  const std::pair<const char*, const char*> mistakes[] = {{"hiai", "only ethosn"},
                                                          {"ethosn --variant n77", "8tops-2ple"},
                                                          {"ethosn --sram-kib 1000", "16 banks"},
                                                          {"ethosn --sram-kib -1", "--sram-kib"}};
  for (const auto& [options, cause] : mistakes) {
    const Outcome outcome = run_on_text(options, deep_relu);
    EXPECT_EQ(outcome.exit_code, 2);
    EXPECT_TRUE(mentions(outcome.text, cause));
  }
  EXPECT_EQ(run_support("ethosn", "no-such-model.tflite").exit_code, 2);
}

TEST(SupportCommand, AnUnreadableCaseDoesNotStopTheOthers) {
  const Outcome outcome = run_on_text("ethosn --json", "{\"op\": \n" + deep_relu);
  const std::vector<Json> answers = json_lines(std::istringstream(outcome.text));
  EXPECT_EQ(outcome.exit_code, 2);
  ASSERT_EQ(answers.size(), 2U);
  EXPECT_EQ(answers[0]["level"], "unsupported");
  EXPECT_EQ(answers[1]["level"], "supported");
}

TEST(SupportCommand, JudgesEachOperatorOfAModel) {
  const std::string file = QNPU_SHARED_DIR "/models/micro_speech/model.tflite";
  if (!std::filesystem::exists(file)) {
    GTEST_SKIP() << "there is no " << file;
  }
  const Outcome outcome = run_support("ethosn --json", file);
  std::vector<std::string> levels;
  for (const Json& answer : json_lines(std::istringstream(outcome.text))) {
    levels.push_back(answer["level"]);
  }
  // A reshape, a per-channel depthwise layer with a multiplier, fully connected and softmax.
  EXPECT_EQ(levels,
            (std::vector<std::string>{"supported", "unsupported", "supported", "unsupported"}));
  EXPECT_EQ(outcome.exit_code, 1);
}

}  // namespace
}  // namespace qnpu::backends
