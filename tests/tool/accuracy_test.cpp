// `qnpu accuracy` and `qnpu probe`, as a user calls them.
#include "report/plot.hpp"
#include "report/records.hpp"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

ToolRun study_model_file(const std::string& model, std::vector<Path> options = {}) {
  options.insert(options.begin(), {"accuracy", test_data / "models" / (model + ".tflite")});
  return run_qnpu(options);
}

}  // namespace

TEST(AccuracyCommand, GivesALineForEachScheme) {
  const std::vector<Json> lines = run_qnpu({"accuracy", "--scale", "0.25", "--json"}).lines();
  ASSERT_EQ(lines.size(), 9U);
  const Json& twice = lines[2];
  EXPECT_EQ(twice.at("rounding"), "double_round");
  // From -512 to 508, of which the positive ones that leave 1/4 go up.
  EXPECT_EQ(twice.at("accumulators"), 1021);
  EXPECT_EQ(twice.at("misrounded"), 127);
  EXPECT_EQ(twice.at("max_error"), 0.75);
  EXPECT_DOUBLE_EQ(twice.at("mean_error").get<double>(), 126.5 / 1021);
  EXPECT_EQ(twice.at("tie_rule"), "away");
}

TEST(AccuracyCommand, ListsTheSmallestDisagreements) {
  const Json line = run_qnpu({"accuracy", "--scale", "0.25", "--engine", "tflite", "--against",
                              "single_round:16", "--dtype", "uint8", "--zero-point", "9", "--json"})
                        .lines()
                        .at(0);
  EXPECT_EQ(line.at("disagreements"), 255);
  EXPECT_EQ(line.at("examples").at(0), (Json{{"accumulator", 1}, {"code", 10}, {"against", 9}}));
  EXPECT_EQ(line.at("examples").at(1).at("accumulator"), -2);
}

TEST(AccuracyCommand, AnEngineCanBeTheRival) {
  const auto disagreements = [](const char* rival) {
    return run_qnpu(
               {"accuracy", "--scale", "0.25", "--engine", "tflite", "--against", rival, "--json"})
        .lines()
        .at(0)
        .at("disagreements");
  };
  EXPECT_EQ(disagreements("cmsis-nn"), 0);
  EXPECT_EQ(disagreements("xnnpack"), disagreements("fp32_even"));
  EXPECT_GT(disagreements("xnnpack"), 0);
}

TEST(AccuracyCommand, ExplainsAScaleFullOfNearTies) {
  EXPECT_TRUE(mentions(run_qnpu({"accuracy", "--scale", "0.3"}).out, "add --spread 0.01"));
  EXPECT_FALSE(mentions(run_qnpu({"accuracy", "--scale", "0.31415926"}).out, "add --spread"));
}

TEST(AccuracyCommand, WritesASweepAsATableACsvFileAndAPlot) {
  const Scratch scratch;
  const ToolRun run = run_qnpu({"accuracy", "--sweep", "0.001:0.1:3", "--bits", "8:9", "--csv",
                                scratch / "all.csv", "--svg", scratch / "all.svg"});
  EXPECT_EQ(run.exit, 0);
  EXPECT_TRUE(mentions(run.out, "\n 0.01     9 "));
  const std::string csv = content_of(scratch / "all.csv");
  EXPECT_EQ(occurrences(csv, "\n"), 1U + 3 * 2 * 9);
  EXPECT_TRUE(mentions(csv, "\ntruncate,0.1,0.0,int8,0,9-bit,9,"));
  const std::string svg = content_of(scratch / "all.svg");
  EXPECT_EQ(occurrences(svg, "<use "), 2U * 9);
  EXPECT_FALSE(mentions(svg, "nan"));
}

TEST(AccuracyCommand, NamesWhatIsWrongAndWritesNothing) {
  const Scratch scratch;
  const std::vector<std::pair<std::vector<Path>, const char*>> refused = {
      {{}, "give one of"},
      {{"0.003"}, "--scale 0.003"},
      {{"--scale", "0,3"}, "is not a number"},
      {{"--scale", "-0.3"}, "must be positive"},
      {{"--scale", "nan"}, "must be positive"},
      {{"--sweep", "0.1"}, "LOW:HIGH"},
      {{"--sweep", "0:1"}, "must be positive"},
      {{"--scale", "0.1", "--bits", "32"}, "from 8 to 31"},
      {{"--scale", "0.1", "--rule", "q32"}, "q31_flush"},
      {{"--scale", "0.1", "--zero-point", "128"}, "outside int8"},
      {{"--scale", "0.1", "--spread", "2"}, "spread 2"},
      {{"--scale", "0.1", "--metric", "alone"}, "rms-error"},
      {{"--sweep", "0.1:1:10000", "--dtype", "int16"}, "limit"},
      {{test_data / "models/convolutions.tflite", "--bits", "16"}, "does not go with a model"}};
  for (auto [arguments, reason] : refused) {
    arguments.insert(arguments.begin(), {"accuracy", "--csv", scratch / "out.csv"});
    const ToolRun run = run_qnpu(arguments);
    EXPECT_EQ(run.exit, 2) << reason;
    EXPECT_TRUE(mentions(run.errors, reason));
  }
  EXPECT_FALSE(std::filesystem::exists(scratch / "out.csv"));
}

TEST(AccuracyCommand, ShowsAModelUnderEachScheme) {
  const ToolRun run = study_model_file(
      "convolutions", {"--input", test_data / "models/convolutions.npz:0", "--json"});
  EXPECT_EQ(run.exit, 0);
  int truncated_layers = 0;
  for (const Json& line : run.lines()) {
    if (line.at("rounding") == "double_round") {
      EXPECT_EQ(line.at("differing"), 0);
    } else if (line.at("rounding") == "truncate" && line.at("op") == "conv2d") {
      EXPECT_GT(line.at("differing"), 0);
      EXPECT_NEAR(line.at("misrounded_share").get<double>(), 0.5, 0.01);
      ++truncated_layers;
    }
  }
  EXPECT_GT(truncated_layers, 1);
}

TEST(AccuracyCommand, SaysWhereAModelStops) {
  const ToolRun run = study_model_file("unsupported");
  EXPECT_EQ(run.exit, 1);
  EXPECT_TRUE(mentions(run.errors, "did not run"));
  EXPECT_TRUE(mentions(run.out, "seeded noise"));
}

TEST(AccuracyReports, KeepAUsersTextAsText) {
  EXPECT_EQ(csv_of({Record().add("name", "=1,\"2\"").add_real("error", -0.5)}),
            "name,error\n\"'=1,\"\"2\"\"\",-0.5\n");
  EXPECT_FALSE(mentions(svg_of({"<script>", "", {}, {}}), "<script"));
}

TEST(ProbeCommand, WritesACaseAndAModelThatNameEachRealEngine) {
  const Scratch scratch;
  const Path folder = scratch / "probe";
  ASSERT_EQ(run_qnpu({"probe", "--out", folder}).exit, 0);
  const std::vector<Path> check = {"check", folder / "probe.json"};
  const ToolRun early = run_qnpu(check);
  EXPECT_EQ(early.exit, 2);
  EXPECT_TRUE(mentions(early.out + early.errors, "output.bin"));

  const std::string from_tflite = content_of(test_data / "probe/tflite.bin");
  scratch.write("probe/output.bin", from_tflite);
  const ToolRun same = run_qnpu(check);
  EXPECT_EQ(same.exit, 0);
  EXPECT_TRUE(mentions(same.out, "double_round"));

  scratch.write("probe/output.bin", content_of(test_data / "probe/onnxruntime.bin"));
  const Json other = run_qnpu({"check", folder / "probe.json", "--json"}).lines().at(0);
  EXPECT_EQ(other.at("cause"), "rounding");
  EXPECT_EQ(other.at("fits").at(0), "fp32_even");
  ASSERT_EQ(run_qnpu({"probe", "--identify", folder / "probe.json"}).exit, 0);
  EXPECT_EQ(run_qnpu({"check", folder / "probe.json", "--engine", folder / "engine.json"}).exit, 0);

  run_qnpu({"run", folder / "probe.tflite", "--input", folder / "input.bin", "--out", folder});
  EXPECT_NE(content_of(folder / "3.npy").find(from_tflite), std::string::npos);
  EXPECT_TRUE(
      mentions(content_of(folder / "probe.h"), "probe_multipliers[64] = {\n    1073741824"));
}

}  // namespace qnpu::tool::test
