// The built tool, as a user calls it.
#include "qnpu/io/dump.hpp"
#include "support.hpp"
#include "support/paths.hpp"

namespace qnpu::tool::test {
namespace {

namespace fs = std::filesystem;

std::vector<Json> cases_in(const Path& file) {
  return json_lines(content_of(file));
}

/// A pool that copies an NCHW image of two channels, to an output that names no layout.
Path nchw_copy(const Scratch& scratch, int width, const std::string& output) {
  return scratch.write("case.json",
                       joined(R"({"op": "max_pool2d", "attrs": {"window": 1},
      "inputs": [{"dtype": "int8", "shape": [1, 2, 2, )",
                              width, R"(], "layout": "NCHW", "scale": 1, "file": "in.txt"}],
      "outputs": [{"dtype": "int8", "scale": 1, "file": "out.txt")",
                              output, "}]}"));
}

}  // namespace

TEST(Commands, InfoNamesTheTierAndEveryHelpHasAnExample) {
  const Json info = run_qnpu({"info", "--json"}).lines().at(0);
  EXPECT_EQ(info.at("available").front(), "reference");
  EXPECT_EQ(info.at("available").back(), info.at("isa"));
  for (const std::string command :
       {"check", "compare", "run", "support", "accuracy", "probe", "convert", "info"}) {
    EXPECT_TRUE(mentions(run_qnpu({command, "--help"}).out, "Examples:\n  qnpu " + command));
  }
}

TEST(Commands, AnUnknownCommandIsNamed) {
  EXPECT_TRUE(mentions(run_qnpu({"chekc", "model.tflite"}).errors, "the commands are check, "));
  EXPECT_TRUE(mentions(run_qnpu({"record", "model.tflite"}).errors, "pip installs"));
}

TEST(Commands, BadArgumentsExitWithTwo) {
  for (const std::vector<Path>& arguments :
       std::vector<std::vector<Path>>{{},
                                      {"frobnicate"},
                                      {"check"},
                                      {"check", "missing.json"},
                                      {"check", test_data / "cases/tflite.jsonl", "--input-real"},
                                      {"info", "--isa", "mmx"},
                                      {"info", "--threads", "0"},
                                      {"info", "--engine", "x"},
                                      {"run", models / "moves.tflite"}}) {
    const ToolRun run = run_qnpu(arguments);
    EXPECT_EQ(run.exit, 2) << run.errors;
    EXPECT_NE(run.errors, "");
  }
}

TEST(Commands, EveryRecordedCaseMatches) {
  for (const Path& folder : {test_data / "cases", shared_data / "cases"}) {
    std::error_code absent;
    for (const fs::directory_entry& file : fs::directory_iterator(folder, absent)) {
      const ToolRun run = run_qnpu({"check", file.path(), "--json"});
      EXPECT_EQ(run.exit, 0) << file;
      EXPECT_EQ(count_verdict(run.lines(), "match"), cases_in(file.path()).size()) << file;
    }
  }
}

TEST(Commands, ReportedFaultsMatchOrAreRefused) {
  for (const std::string& file : qnpu::test::recorded_files("reports/cases.jsonl")) {
    const std::vector<Json> cases = cases_in(file);
    const ToolRun run = run_qnpu({"check", file, "--json"});
    const std::vector<Json> lines = run.lines();
    EXPECT_EQ(run.exit, 2);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const bool is_bad = cases[i].value("note", "").rfind("refuse:", 0) == 0;
      EXPECT_EQ(lines.at(i).at("verdict"), is_bad ? "invalid" : "match") << lines[i];
    }
  }
}

TEST(Commands, PlantedFaultsGetTheirCause) {
  for (const std::string& file : qnpu::test::recorded_files("diagnosis/planted.jsonl")) {
    const std::vector<Json> cases = cases_in(file);
    const ToolRun run = run_qnpu({"check", file, "--json"});
    const std::vector<Json> lines = run.lines();
    EXPECT_EQ(run.exit, 1);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const Json& cause = lines.at(i).at("cause");
      const char* no_cause = lines[i].at("verdict") == "match" ? "none" : "unknown";
      EXPECT_TRUE(mentions(cases[i].at("note").get<std::string>(),
                           "cause=" + (cause.is_null() ? no_cause : cause.get<std::string>())));
    }
  }
  for (const std::string& file : qnpu::test::recorded_files("diagnosis/fbgemm-depthwise.jsonl")) {
    const std::vector<Json> lines = run_qnpu({"check", file, "--json"}).lines();
    for (std::size_t i = 0; i < cases_in(file).size(); ++i) {
      EXPECT_EQ(lines.at(i).at("cause"), "pair-saturation");
    }
  }
}

TEST(Commands, RunWritesACasesOutputButNeverOverItsDump) {
  const Scratch scratch;
  const Path file = scratch.write("case.json", R"({"op": "relu",
      "inputs": [{"dtype": "int8", "shape": [2], "scale": 1, "data": [-1, 2]}],
      "outputs": [{"dtype": "int8", "shape": [2], "scale": 1, "file": "npu/0.npy"}]})");
  ASSERT_EQ(run_qnpu({"run", file, "--out", scratch / "out"}).exit, 0);
  EXPECT_EQ(content_of(scratch / "out/0.npy"), npy_header({DType::int8, {2}}) + '\0' + '\2');
  const Path dump = scratch.write("npu/0.npy", "the vendor's");
  EXPECT_EQ(run_qnpu({"run", file, "--out", scratch / "npu"}).exit, 2);
  EXPECT_EQ(content_of(dump), "the vendor's");
}

TEST(Commands, AnOutputThatFitsBothLayoutsIsNamedAsTheDoubt) {
  const Scratch scratch;
  scratch.write("in.txt", "1 2 3 4 5 6 7 8");
  scratch.write("out.txt", "1 5 2 6 3 7 4 8");
  const Path open = nchw_copy(scratch, 2, "");
  EXPECT_TRUE(mentions(run_qnpu({"check", open}).out, "names no layout"));
  EXPECT_TRUE(mentions(run_qnpu({"run", open}).errors, "names no layout"));
  EXPECT_EQ(run_qnpu({"check", open, "--dump-layout", "NHWC"}).exit, 0);
  EXPECT_EQ(run_qnpu({"check", nchw_copy(scratch, 2, R"(, "layout": "NHWC")")}).exit, 0);
  scratch.write("out.txt", "1 2 3 4 5 6 7 8");
  EXPECT_EQ(run_qnpu({"check", nchw_copy(scratch, 2, "")}).out, "1 case: 1 match.\n");
}

TEST(Commands, AnOutputHasTheLayoutThatItsShapeOrItsNameGives) {
  const Scratch scratch;
  scratch.write("in.txt", "1 2 3 4 5 6 7 8 9 10 11 12");
  scratch.write("out.txt", "1 2 3 4 5 6 7 8 9 10 11 12");
  EXPECT_EQ(run_qnpu({"check", nchw_copy(scratch, 3, ""), "--dump-layout", "NCHW"}).exit, 0);
  for (const char* nhwc : {R"(, "shape": [1, 2, 3, 2])", R"(, "layout": "NHWC")"}) {
    const Json line = run_qnpu({"check", nchw_copy(scratch, 3, nhwc), "--json"}).lines().at(0);
    EXPECT_EQ(line.at("cause"), "output-layout") << nhwc;
    EXPECT_FALSE(mentions(line.at("message").get<std::string>(), "names no layout"));
  }
}

TEST(Commands, ARoundingThatChangesNothingIsSaidToOnce) {
  const Scratch scratch;
  const std::string quantize = R"({"op": "quantize",
      "inputs": [{"dtype": "float32", "shape": [1], "data": [0.5]}],
      "outputs": [{"dtype": "int8", "shape": [1], "scale": 1, "data": [1]}]})";
  const Path file = scratch.write("cases.json", joined('[', quantize, ',', quantize, ']'));
  for (const char* command : {"check", "run"}) {
    EXPECT_EQ(run_qnpu({command, file}).errors, "");
    EXPECT_EQ(run_qnpu({command, file, "--rounding", "fp32_even"}).errors,
              "qnpu: the rounding scheme has no effect on quantize in tflite; only the engine sets "
              "that arithmetic\n");
  }
  const ToolRun model = run_qnpu({"check", models / "activations.tflite", "--dumps",
                                  models / "activations.npz", "--rounding", "double_round"});
  EXPECT_TRUE(mentions(model.errors, "softmax in tflite"));
  EXPECT_FALSE(mentions(model.errors, "relu"));
}

TEST(Commands, EveryTensorOfTheConvertedModelsMatches) {
  for (const std::string model :
       {"convolutions", "convolutions_16x8", "convolutions_uint8", "activations",
        "activations_16x8", "moves", "open_batch", "open_batch_16x8"}) {
    const ToolRun run = run_qnpu(
        {"check", models / (model + ".tflite"), "--dumps", models / (model + ".npz"), "--json"});
    EXPECT_EQ(run.exit, 0) << model << run.errors;
    EXPECT_EQ(count_verdict(run.lines(), "match"), run.lines().size()) << model << run.out;
  }
}

TEST(Commands, AnUnsupportedOperatorIsNamedAndCheckingResumes) {
  const Path model = models / "unsupported.tflite";
  const ToolRun check = run_qnpu({"check", model, "--dumps", models / "unsupported.npz", "--json"});
  EXPECT_EQ(check.exit, 1);
  EXPECT_TRUE(mentions(check.lines().at(1).at("message").get<std::string>(), "VendorResize"));
  EXPECT_EQ(check.lines().at(2).at("verdict"), "match");
  const ToolRun run = run_qnpu({"run", model, "--input", recorded_input("unsupported")});
  EXPECT_EQ(run.exit, 1);
  EXPECT_TRUE(mentions(run.errors, "VendorResize"));
}

TEST(Commands, AFaultyLayerIsFoundExplainedAndExported) {
  const DumpedModel dumped({"--rounding", "truncate"});
  const Path bug = dumped.scratch / "bug.json";
  const Path page = dumped.scratch / "page.html";
  const ToolRun run = dumped.check({"--explain", "first", "--export", bug, "--html", page});
  EXPECT_EQ(run.exit, 1);
  EXPECT_EQ(run.out.find("First bad layer"), 0U);
  EXPECT_TRUE(mentions(run.out, "accumulator"));
  EXPECT_TRUE(mentions(content_of(page), "<svg"));
  EXPECT_EQ(run_qnpu({"check", bug, "--json"}).lines().at(0).at("cause"), "rounding");
  EXPECT_EQ(run_qnpu({"check", bug, "--rounding", "truncate"}).exit, 0);
  EXPECT_EQ(run_qnpu({"check", bug, "--tolerance", "1"}).exit, 0);
  EXPECT_EQ(dumped.check({"--rounding", "truncate", "--threads", "2"}).exit, 0);
}

TEST(Commands, MissingAndBrokenDumpsAreNeverAQuietPass) {
  const DumpedModel dumped;
  const std::vector<Json> whole = dumped.check({"--json"}).lines();
  const Path second = dumped.folder / (whole.at(1).at("tensor").dump() + ".npy");
  fs::resize_file(second, 130);
  const ToolRun broken = dumped.check({"--json"});
  EXPECT_EQ(broken.exit, 2);
  EXPECT_TRUE(mentions(broken.errors, second.string() + ": the file is cut short"));
  EXPECT_EQ(count_verdict(broken.lines(), "match"), whole.size() - 1);
  fs::remove(second);
  const ToolRun missing = dumped.check({"--json"});
  EXPECT_EQ(missing.exit, 0);
  EXPECT_EQ(missing.lines().at(1).at("verdict"), "skipped");
  fs::remove_all(dumped.folder);
  dumped.scratch.write("dumps/stray.bin", "");
  const ToolRun nothing = dumped.check();
  EXPECT_EQ(nothing.exit, 2);
  EXPECT_TRUE(mentions(nothing.errors, "stray.bin pairs with no"));
}

TEST(Commands, CompareReadsBothFormsAndHonoursATolerance) {
  const Path folder = test_data / "dumps";
  const Path array = folder / "int8_v1.npy";
  EXPECT_EQ(run_qnpu({"compare", folder / "int8_hex.h", array}).exit, 0);
  EXPECT_EQ(run_qnpu({"compare", array, folder / "int8_nchw.npy", "--dump-layout", "NCHW"}).exit,
            0);
  EXPECT_EQ(run_qnpu({"compare", array, folder / "int8_nchw.npy"}).exit, 2);
  const Scratch scratch;
  std::string bytes = content_of(folder / "int8.bin");
  bytes[2] = 2;
  const Path changed = scratch.write("changed.bin", bytes);
  const Json line = run_qnpu({"compare", array, changed, "--json"}).lines().at(0);
  EXPECT_EQ(line.at("mismatches"), 1);
  EXPECT_EQ(line.at("max_abs_diff"), 2);
  EXPECT_EQ(run_qnpu({"compare", array, changed, "--tolerance", "1"}).exit, 1);
  EXPECT_EQ(run_qnpu({"compare", array, changed, "--tolerance-share", "0.02"}).exit, 0);
  EXPECT_EQ(run_qnpu({"compare", array, changed, "--html", changed}).exit, 2);
}

TEST(Commands, NamesFromFilesStayText) {
  const Scratch scratch;
  const Path file = scratch.write("case.json", R"({"name": "<script>\u001b[2J", "op": "<b>"})");
  const ToolRun run = run_qnpu({"check", file, "--html", scratch / "page.html"});
  const std::string page = content_of(scratch / "page.html");
  EXPECT_TRUE(mentions(page, "&#60;script&#62;"));
  EXPECT_FALSE(mentions(page, "<script") || mentions(page, "<b>") || mentions(run.out, "\x1b"));
}

TEST(PublicModels, EveryTensorMatches) {
  if (!fs::exists(shared_data / "models")) {
    GTEST_SKIP() << "QNPU_SHARED_DIR has no models";
  }
  for (const char* label : {"person_detect", "micro_speech", "mobilenet_v2"}) {
    const Path folder = shared_data / "models" / label;
    const Scratch out;
    ASSERT_EQ(run_qnpu({"run", folder / "model.tflite", "--input", folder / "input.npy", "--out",
                        out / ""})
                  .exit,
              0);
    if (fs::exists(folder / "tensors")) {
      for (const fs::directory_entry& file : fs::directory_iterator(folder / "tensors")) {
        EXPECT_TRUE(content_of(file.path()) == content_of(out / file.path().filename())) << file;
      }
      continue;
    }
    // The large model has digests of the elements in place of its tensors.
    const Scratch raw;
    for (const fs::directory_entry& file : fs::directory_iterator(out / "")) {
      raw.write(file.path().stem(), bytes_of(read_stored(file.path()).values));
    }
    const std::string command = joined("cd ", raw / "", " && sha256sum --quiet -c ",
                                       fs::absolute(folder / "tensors.sha256"));
    EXPECT_EQ(std::system(command.c_str()), 0);
  }
}

TEST(PublicModels, TheOptimizedKernelsAreNamedAtTheirFirstLayer) {
  const Path folder = shared_data / "models/mobilenet_v2";
  if (!fs::exists(folder)) {
    GTEST_SKIP() << "QNPU_SHARED_DIR has no models";
  }
  const auto mismatches = [&](const char* rounding) {
    std::vector<Json> lines =
        run_qnpu({"check", folder / "model.tflite", "--input", folder / "input.npy", "--dumps",
                  folder / "tensors-optimized", "--json", "--rounding", rounding})
            .lines();
    const auto passes = [](const Json& line) { return line.at("verdict") != "mismatch"; };
    lines.erase(std::remove_if(lines.begin(), lines.end(), passes), lines.end());
    return lines;
  };
  const Json first = mismatches("double_round").at(0);
  EXPECT_EQ(first.at("tensor"), 9);
  EXPECT_TRUE(mentions(first.at("fits").dump(), "litert-optimized"));
  const std::vector<Json> remaining = mismatches("double_round_up");
  ASSERT_EQ(remaining.size(), 1U);
  EXPECT_EQ(remaining[0].at("tensor"), 63);
}

}  // namespace qnpu::tool::test
