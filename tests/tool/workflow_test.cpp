// The work around a model: unsupported operators, folders of samples, and reports for CI.
#include "qnpu/check/accumulated.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/io/npz.hpp"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

Path write_npy(const Scratch& scratch, const std::string& file, const Tensor& tensor) {
  return scratch.write(file, npy_header(tensor.info()) + bytes_of(tensor));
}

/// Three different inputs of the convolutional model, and a folder of dumps for each.
struct SampledModel : DumpedModel {
  SampledModel() {
    Tensor tensor = require(read_stored(input).values.clone());
    for (const int number : {1, 2, 10}) {
      tensor.set(number, 100);
      write_npy(scratch, joined("inputs/frame", number, ".npy"), tensor);
    }
    first_dump = files().front().filename();
    last_dump = files().back().filename();
    input = scratch / "inputs";
    folder = scratch / "samples";
    EXPECT_EQ(run_qnpu({"run", model, "--input", input, "--out", folder}).exit, 0);
  }

  Path first_dump;
  Path last_dump;
};

}  // namespace

TEST(Workflow, AnUnsupportedOperatorsDumpIsPassedThrough) {
  const Path model = models / "unsupported.tflite";
  const Model graph = read_model(model);
  const NpzArchive archive(read_file(models / "unsupported.npz"));
  const Scratch scratch;
  const auto check_with = [&](const std::vector<std::size_t>& layers) {
    std::filesystem::remove_all(scratch / "d");
    for (const std::size_t layer : layers) {
      const std::string tensor = std::to_string(graph.layers.at(layer).outputs[0]);
      write_npy(scratch, "d/" + tensor + ".npy", archive.read(tensor).values);
    }
    return run_qnpu({"check", model, "--input", recorded_input("unsupported"), "--dumps",
                     scratch / "d", "--allow-unsupported"});
  };
  const ToolRun whole = check_with({0, 1, 2});
  EXPECT_EQ(whole.exit, 0);
  EXPECT_TRUE(mentions(whole.out, "passed through"));
  const ToolRun gap = check_with({0, 2});
  EXPECT_EQ(gap.exit, 2);
  EXPECT_TRUE(mentions(gap.errors, "could not be compared"));
  const ToolRun alone = check_with({1});
  EXPECT_EQ(alone.exit, 2);
  EXPECT_TRUE(mentions(alone.errors, "\"VendorResize\" is not supported"));
  EXPECT_FALSE(mentions(alone.errors, "Name a dump"));
}

TEST(Workflow, RunWritesTheTensorsBeforeAnUnsupportedOperator) {
  const Path model = models / "unsupported.tflite";
  const Scratch scratch;
  const std::vector<Path> run = {"run",   model,          "--input", recorded_input("unsupported"),
                                 "--out", scratch / "out"};
  EXPECT_EQ(run_qnpu(run).exit, 1);
  const std::string first = std::to_string(read_model(model).layers[0].outputs[0]);
  EXPECT_EQ(run_qnpu({"compare", models / ("unsupported.npz:" + first),
                      scratch / "out" / (first + ".npy")})
                .exit,
            0);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch / "out"), {}), 1);
  EXPECT_EQ(run_qnpu(run, "--allow-unsupported").exit, 0);
}

TEST(Workflow, AFolderOfSamplesIsSummedUpByLayer) {
  const SampledModel sampled;
  EXPECT_TRUE(mentions(sampled.check({"--require-all"}).out, "in 3 samples"));
  change_last_element(sampled.folder / "frame10" / sampled.last_dump);
  change_last_element(sampled.folder / "frame2" / sampled.last_dump);
  const ToolRun run = sampled.check({"--json"});
  EXPECT_EQ(run.exit, 1);
  const std::vector<Json> lines = run.lines();
  EXPECT_EQ(count_verdict(lines, "mismatch"), 1U);
  EXPECT_EQ(lines.back().at("samples"), 3);
  EXPECT_EQ(lines.back().at("mismatches"), 2);
  EXPECT_EQ(lines.back().at("failed_samples"), Json({"frame2", "frame10"}));
}

TEST(Workflow, EverySampleNeedsItsDumpsAndEveryDumpItsSample) {
  const SampledModel sampled;
  std::filesystem::rename(sampled.folder / "frame2", sampled.folder / "Result_002");
  EXPECT_EQ(sampled.check().exit, 0);
  std::filesystem::remove(sampled.folder / "frame1" / sampled.first_dump);
  EXPECT_EQ(sampled.check().exit, 0);
  EXPECT_EQ(sampled.check({"--require-all"}).exit, 2);
  std::filesystem::copy(sampled.folder / "frame1", sampled.folder / "frame7");
  EXPECT_TRUE(mentions(sampled.check().errors, "frame7: no input has its name"));
  std::filesystem::remove_all(sampled.folder / "frame1");
  EXPECT_TRUE(mentions(sampled.check().errors, "frame1.npy: nothing in"));
}

TEST(Workflow, SamplesMayHoldTheirOwnInputs) {
  const SampledModel sampled;
  for (const std::string sample : {"frame1", "frame2", "frame10"}) {
    std::filesystem::copy(sampled.input / (sample + ".npy"), sampled.folder / sample / "input.npy");
  }
  const std::vector<Path> check = {"check", sampled.model, "--dumps", sampled.folder, "--summary"};
  EXPECT_TRUE(mentions(run_qnpu(check).out, "Passed."));
  EXPECT_TRUE(mentions(run_qnpu(check, "--input " + sampled.folder.string()).out, "in 3 samples"));
  EXPECT_EQ(sampled.check().exit, 0);
}

TEST(Workflow, CompareTakesTwoFolders) {
  const DumpedModel expected;
  const DumpedModel actual;
  const std::vector<Path> files = actual.files();
  const std::vector<Path> compare = {"compare", expected.folder, actual.folder};
  EXPECT_EQ(run_qnpu(compare).out, joined(files.size(), " dumps: ", files.size(), " match.\n"));
  actual.scratch.write("dumps/" + files[1].stem().string() + ".bin",
                       bytes_of(read_stored(files[1]).values));
  std::filesystem::remove(files[1]);
  EXPECT_EQ(run_qnpu(compare).exit, 0);
  std::filesystem::remove(files[0]);
  EXPECT_EQ(run_qnpu(compare).exit, 2);
  EXPECT_EQ(run_qnpu(compare, "--allow-unpaired").exit, 0);
  EXPECT_EQ(run_qnpu(compare, "--allow-unpaired --require-all").exit, 2);
  change_last_element(files.back());
  const ToolRun run = run_qnpu(compare, "--allow-unpaired --json");
  EXPECT_EQ(run.exit, 1);
  EXPECT_EQ(count_verdict(run.lines(), "mismatch"), 1U);
}

TEST(Workflow, TheSummaryDoesNotBlameALayerAfterAGapAlone) {
  const DumpedModel dumped;
  const std::vector<Path> files = dumped.files();
  change_last_element(files.back());
  EXPECT_FALSE(mentions(dumped.check({"--summary"}).out, "earlier layer"));
  for (std::size_t i = 0; i + 1 < files.size(); ++i) {
    std::filesystem::remove(files[i]);
  }
  EXPECT_TRUE(mentions(dumped.check({"--summary"}).out, "earlier layer"));
}

TEST(Workflow, TheSummaryAndTheJUnitReportHaveTheVerdicts) {
  const DumpedModel dumped;
  const std::vector<Path> files = dumped.files();
  change_last_element(files.back());
  std::filesystem::remove(files.front());
  const Path report = dumped.scratch / "report.xml";
  const ToolRun run = dumped.check({"--summary", "--junit", report});
  EXPECT_EQ(run.exit, 1);
  EXPECT_EQ(occurrences(run.out, "\n"), 1U);
  EXPECT_TRUE(mentions(run.out, "The first to fail is tensor " + files.back().stem().string()));
  const std::string text = content_of(report);
  EXPECT_EQ(occurrences(text, "<testcase "), files.size());
  EXPECT_EQ(occurrences(text, "<failure ") + occurrences(text, "<skipped "), 2U);
  EXPECT_TRUE(mentions(text, R"(failures="1" errors="0" skipped="1")"));

  const std::vector<Json> lines = dumped.check({"--summary", "--json"}).lines();
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_EQ(lines[0].at("passed"), false);
  EXPECT_EQ(lines[0].at("match"), files.size() - 2);
  EXPECT_EQ(lines[0].at("first_bad").at("mismatches"), 1);

  EXPECT_EQ(run_qnpu({"check", dumped.model, "--junit", report}).exit, 2);
  EXPECT_TRUE(mentions(content_of(report), R"(tests="1" failures="0" errors="1")"));
}

TEST(Workflow, SimilarityIsMeasuredOnRealValues) {
  const float wanted[] = {3, 4};
  const std::int8_t got[] = {7, 10};
  Similarity sums;
  sums.add(require(Tensor::copy_of({wanted, {DType::float32, {2}}})),
           require(Tensor::copy_of({got, {DType::int8, {2}, {0.5F, 1}}})));
  EXPECT_DOUBLE_EQ(sums.snr_db(), 20);
  EXPECT_DOUBLE_EQ(sums.cosine(), 27 / (5 * std::sqrt(29.25)));
}

TEST(Workflow, AnErrorAccumulatesPastLayersThatMatch) {
  const DumpedModel dumped({"--rounding", "truncate"});
  const DumpedModel exact;
  const Path last = exact.files().back();
  const Model graph = read_model(exact.model);
  const TensorInfo& info = graph.tensors[std::stoul(last.stem())].tensor.info();
  const Tensor stored = read_stored(last).values;
  Tensor floats = require(Tensor::allocate({DType::float32, info.shape}));
  for (std::int64_t i = 0; i < floats.elements(); ++i) {
    floats.set(i, (stored.get(i) - info.quant.zero_point()) * double{info.quant.scale()});
  }
  write_npy(dumped.scratch, "floats/" + last.filename().string(), floats);
  const Path page = dumped.scratch / "page.html";
  const std::vector<Json> lines = dumped
                                      .check({"--accumulated", "--float-dumps",
                                              dumped.scratch / "floats", "--html", page, "--json"})
                                      .lines();
  const Json& figures = lines.back().at("accumulated");
  EXPECT_NEAR(figures.at("snr_db").get<double>(), figures.at("float_snr_db").get<double>(), 1e-3);
  EXPECT_LT(figures.at("cosine").get<double>(), 1);
  EXPECT_NEAR(figures.at("engine_float_cosine").get<double>(), 1, 1e-9);
  EXPECT_TRUE(mentions(content_of(page), "Signal-to-noise ratio, by layer"));
  EXPECT_EQ(occurrences(exact.check({"--accumulated"}).out, "equal  1.000000"), lines.size());
}

TEST(Workflow, TheProfileHasTheSharesOfTheLayers) {
  const std::vector<Path> run = {"run", models / "convolutions.tflite", "--input",
                                 recorded_input("convolutions"), "--profile"};
  double total = 0;
  for (const Json& line : run_qnpu(run, "--json --repeat 3").lines()) {
    total += line.value("share", 0.0);
  }
  EXPECT_NEAR(total, 1, 1e-9);
  EXPECT_TRUE(mentions(run_qnpu(run).out, "DEPTHWISE_CONV_2D"));
}

}  // namespace qnpu::tool::test
