// Exit code 0 means that everything which was handed over was compared, and agreed.
#include <fcntl.h>
#include <unistd.h>

#include "qnpu/check/check_model.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/io/npz.hpp"
#include "qnpu/io/pairing.hpp"
#include "support.hpp"

namespace qnpu::tool::test {

TEST(Completeness, ADumpThatPairsWithNothingFailsTheCheck) {
  const DumpedModel dumped;
  const std::vector<Path> files = dumped.files();
  for (std::size_t i = 1; i < files.size(); ++i) {
    std::filesystem::rename(files[i], dumped.folder / (files[i].stem().string() + "_out.npy"));
  }
  const ToolRun run = dumped.check();
  EXPECT_EQ(run.exit, 2);
  EXPECT_TRUE(mentions(run.errors, joined(files.size() - 1, " dumps were not checked")));
  EXPECT_TRUE(mentions(run.out, "The model's output went unchecked"));
  EXPECT_FALSE(mentions(run.out, "agree"));
  EXPECT_EQ(dumped.check({"--allow-unpaired"}).exit, 0);
  EXPECT_EQ(dumped.check({"--allow-unpaired", "--require-all"}).exit, 2);
}

TEST(Completeness, ACheckThatFailsForAMissingDumpClaimsNoAgreement) {
  const DumpedModel dumped;
  std::filesystem::remove(dumped.folder / joined(read_model(dumped.model).outputs.at(1), ".npy"));
  EXPECT_TRUE(mentions(dumped.check().out, "The dumps agree"));
  const ToolRun run = dumped.check({"--require-all"});
  EXPECT_EQ(run.exit, 2);
  EXPECT_FALSE(mentions(run.out, "agree"));
}

TEST(Completeness, WhatIsPlainlyNoDumpIsOnlyNamed) {
  const DumpedModel dumped;
  dumped.scratch.write("dumps/notes.txt", "Taken on the second board, with firmware 2.\n");
  dumped.scratch.write("dumps/run.json", R"({"board": 2})");
  dumped.scratch.write("dumps/input.png", "\x89PNG");
  const ToolRun run = dumped.check({"--require-all"});
  EXPECT_EQ(run.exit, 0);
  EXPECT_TRUE(mentions(run.errors, "notes.txt: it is taken for no dump"));
  for (const char* file : {"dumps/conv.txt", "dumps/conv.json", "dumps/conv.log", "dumps/conv"}) {
    const Path stray = dumped.scratch.write(file, "[1, 2]");
    EXPECT_EQ(dumped.check().exit, 2) << file;
    std::filesystem::remove(stray);
  }
}

TEST(Completeness, AReportMayLieAmongTheDumps) {
  const DumpedModel dumped;
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(
        dumped.check({"--html", dumped.folder / "page.html", "--junit", dumped.folder / "ci.xml"})
            .exit,
        0);
  }
}

TEST(Completeness, AnOutputMayBeNamedByItsPosition) {
  const DumpedModel dumped;
  const Path output = dumped.folder / joined(read_model(dumped.model).outputs.at(1), ".npy");
  change_last_element(output);
  std::filesystem::rename(output, dumped.folder / "output_1.npy");
  EXPECT_EQ(dumped.check({"--require-all"}).exit, 1);
}

TEST(Completeness, LinkedFoldersAreReadOnce) {
  const DumpedModel dumped;
  const Path last = dumped.files().back();
  change_last_element(last);
  std::filesystem::create_directory(dumped.scratch / "other");
  std::filesystem::rename(last, dumped.scratch / "other" / last.filename());
  std::filesystem::create_directory_symlink(dumped.scratch / "other", dumped.folder / "link");
  std::filesystem::create_directory_symlink(dumped.folder, dumped.scratch / "other/loop");
  EXPECT_EQ(dumped.check().exit, 1);
}

TEST(Completeness, AnInputAndAConstantAreHeldToTheirDumps) {
  const DumpedModel dumped;
  const Model model = read_model(dumped.model);
  const auto write = [&](std::size_t index, const Tensor& tensor) {
    return dumped.scratch.write(joined("dumps/", index, ".npy"),
                                npy_header(tensor.info()) + bytes_of(tensor));
  };
  const auto constant =
      std::find_if(model.tensors.begin(), model.tensors.end(),
                   [](const ModelTensor& entry) { return entry.tensor.has_data(); });
  const Path weights =
      write(static_cast<std::size_t>(constant - model.tensors.begin()), constant->tensor);
  const Path input = write(model.inputs[0], read_stored(dumped.input).values);
  EXPECT_EQ(dumped.check().exit, 0);
  change_last_element(weights);
  EXPECT_TRUE(mentions(dumped.check().errors, "differs from the model's constant"));
  change_last_element(input);
  const ToolRun run = dumped.check();
  EXPECT_EQ(run.exit, 2);
  EXPECT_TRUE(mentions(run.errors, "--input differs from " + input.string()));
  EXPECT_EQ(run.out, "");
}

TEST(Completeness, DumpsMayBeNumberedByOperator) {
  for (const auto& [prefix, first] :
       {std::pair("", 0U), std::pair("layer_", 1U), std::pair("op", 0U)}) {
    const DumpedModel dumped;
    const std::vector<Path> files = dumped.files();
    const Path folder = dumped.scratch / "numbered";
    std::filesystem::create_directory(folder);
    for (std::size_t i = 0; i < files.size(); ++i) {
      std::filesystem::copy(files[i], folder / joined(prefix, i + first, ".npy"));
    }
    const std::vector<Path> check = {"check",      dumped.model, "--input",
                                     dumped.input, "--dumps",    folder};
    const ToolRun run = run_qnpu(check, "--require-all");
    EXPECT_EQ(run.exit, 0) << run.errors;
    EXPECT_TRUE(mentions(run.errors, joined("counted from ", first)));
    EXPECT_EQ(run_qnpu(check, "--numbered-by tensor").exit, 2);
    change_last_element(folder / joined(prefix, first, ".npy"));
    EXPECT_EQ(
        run_qnpu(check, first == 0 ? "--numbered-by operator" : "--numbered-by operator-from-1")
            .exit,
        1);
  }
}

TEST(Completeness, AnEmptyCaseAloneChecksNothing) {
  const Scratch scratch;
  const auto relu = [](const char* shape, const char* data) {
    const std::string tensor =
        joined(R"([{"dtype": "int8", "scale": 1, "shape": )", shape, R"(, "data": )", data, "}]");
    return joined(R"({"op": "relu", "inputs": )", tensor, R"(, "outputs": )", tensor, "}\n");
  };
  EXPECT_EQ(run_qnpu({"check", scratch.write("a.jsonl", relu("[0]", "[]"))}).exit, 2);
  EXPECT_EQ(
      run_qnpu({"check", scratch.write("b.jsonl", relu("[0]", "[]") + relu("[1]", "[3]"))}).out,
      "2 cases: 2 match.\n");
}

TEST(Completeness, TheSummaryGivesTheLargestErrorThatWasLetThrough) {
  const DumpedModel dumped;
  change_last_element(dumped.files().front(), 64);
  const ToolRun run = dumped.check({"--tolerance-share", "1", "--summary"});
  EXPECT_EQ(run.exit, 0);
  EXPECT_TRUE(mentions(run.out, "the tolerance let through is 64."));
}

TEST(Completeness, AGivenOptionIsUsedOrRefused) {
  const DumpedModel dumped;
  for (const std::vector<Path>& options :
       std::vector<std::vector<Path>>{{"--tensor", "9"},
                                      {"--dump-type", "int64"},
                                      {"--input-type", "int64"},
                                      {"--html", ""},
                                      {"--float-dumps", dumped.folder},
                                      {"--summary", "--explain", "first"}}) {
    EXPECT_EQ(dumped.check(options).exit, 2) << options[0];
  }
  const Path array = test_data / "dumps/int8_v1.npy";
  for (const char* options : {"--engine tflite", "--zero-point 3", "--scale 0", "--dump-type uint8",
                              "--scale 1 --dump-real", "--allow-unpaired"}) {
    EXPECT_EQ(run_qnpu({"compare", array, array}, options).exit, 2) << options;
  }
  for (const char* options : {"--dump-layout NCHW", "--allow-unsupported", "--accumulated"}) {
    EXPECT_EQ(run_qnpu({"check", test_data / "cases/tflite.jsonl"}, options).exit, 2) << options;
  }
  EXPECT_EQ(run_qnpu({"convert", array, "--axis", "3", "--out", dumped.scratch / "a.npy"}).exit, 2);
}

// With work that grows as the square of the layers, this would take minutes and gigabytes.
TEST(Completeness, ALongChainIsCheckedFromOneArchiveOrOneDump) {
  constexpr std::size_t layers = 20000;
  const std::int8_t code = 5;
  const Tensor value = require(Tensor::copy_of({&code, {DType::int8, {1}, {1.0F, 0}}}));
  Model model;
  model.tensors.assign(layers + 1, {"", value.without_data()});
  model.inputs = {0};
  std::vector<NamedArray> arrays;
  for (std::size_t i = 0; i < layers; ++i) {
    model.layers.push_back({Reshape{{1}}, {i}, {i + 1}});
    arrays.push_back({std::to_string(i + 1), value});
  }
  const Scratch scratch;
  const DumpPairing pairing = pair_dumps(model, scratch.write("all.npz", npz_content(arrays)), "");
  std::vector<Tensor> values(layers + 1);
  for (std::size_t i = 1; i <= layers; ++i) {
    values.back() = read_dump(pairing.files[i], value.info()).tensor;
  }
  values.front() = value;
  EXPECT_EQ(require(check_model(model, values)).count(Verdict::match), 1U);
}

TEST(Completeness, LongWorkShowsProgressOnATerminal) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  ASSERT_TRUE(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
  // The command cannot end before its pipe does, which stays open until the line has been seen.
  const std::string command =
      joined(QNPU_EMULATOR " '" QNPU_TOOL "' check /dev/stdin >/dev/null 2>", ptsname(terminal));
  std::FILE* pipe = popen(command.c_str(), "w");
  std::string shown;
  for (int tries = 0; tries < 600 && shown.find(" s") == std::string::npos; ++tries) {
    char block[256];
    shown.append(
        block, static_cast<std::size_t>(std::max<ssize_t>(read(terminal, block, sizeof block), 0)));
    usleep(100'000);
  }
  pclose(pipe);
  close(terminal);
  EXPECT_TRUE(mentions(shown, "qnpu check, "));
}

}  // namespace qnpu::tool::test
