// What the tool writes: over which files, and in which characters.
#include "qnpu/io/dump.hpp"
#include "qnpu/io/npz.hpp"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

const std::string passing_case = R"({"op": "relu",
    "inputs": [{"dtype": "int8", "shape": [2], "scale": 1, "data": [-1, 2]}],
    "outputs": [{"dtype": "int8", "shape": [2], "scale": 1, "data": [0, 2]}]})";

}  // namespace

TEST(Outputs, RunReplacesItsOwnFilesButNotADevicesDumps) {
  const DumpedModel dumped;
  const std::vector<Path> again = {"run",        dumped.model, "--input",
                                   dumped.input, "--out",      dumped.folder};
  EXPECT_EQ(run_qnpu(again).exit, 0);
  const std::vector<Json> lines = dumped.check({"--json"}).lines();
  const Path first = dumped.folder / (lines.front().at("tensor").dump() + ".npy");
  const Path last = dumped.folder / (lines.back().at("tensor").dump() + ".npy");
  const std::string own = content_of(last);
  std::string devices = own;
  devices.back() ^= 1;
  const auto written = std::filesystem::last_write_time(last);
  std::ofstream(last, std::ios::binary) << devices;
  std::filesystem::last_write_time(last, written);
  std::filesystem::remove(first);

  const ToolRun refused = run_qnpu(again);
  EXPECT_EQ(refused.exit, 2);
  EXPECT_TRUE(mentions(refused.errors, "--force"));
  EXPECT_EQ(content_of(last), devices);
  EXPECT_FALSE(std::filesystem::exists(first));
  EXPECT_EQ(run_qnpu(again, "--force").exit, 0);
  EXPECT_EQ(content_of(last), own);

  std::filesystem::permissions(last, std::filesystem::perms::owner_read);
  EXPECT_TRUE(mentions(run_qnpu(again).errors, "read-only"));
}

TEST(Outputs, NoCommandReplacesAForeignFileUnlessForced) {
  const Scratch scratch;
  const Path file = scratch.write("case.json", passing_case);
  const Path array = test_data / "dumps/int8_v1.npy";
  for (std::vector<Path> command :
       std::vector<std::vector<Path>>{{"check", file, "--html"},
                                      {"compare", array, array, "--html"},
                                      {"convert", array, "--out"},
                                      {"accuracy", "--scale", "0.3", "--csv"},
                                      {"accuracy", "--scale", "0.3", "--svg"}}) {
    command.push_back(scratch.write("notes.txt", "mine"));
    EXPECT_EQ(run_qnpu(command).exit, 2) << command[0];
    EXPECT_EQ(content_of(command.back()), "mine");
    EXPECT_EQ(run_qnpu(command, "--force").exit, 0) << command[0];
    EXPECT_NE(content_of(command.back()), "mine");
    EXPECT_EQ(run_qnpu(command).exit, 0) << command[0];
  }
}

TEST(Outputs, AReportWithoutItsNameDoesNotTakeTheFirstCaseFile) {
  const DumpedModel dumped({"--rounding", "truncate"});
  const Path exported = dumped.scratch / "a.json";
  ASSERT_EQ(dumped.check({"--export", exported}).exit, 1);
  const Path typed = dumped.scratch.write("b.json", passing_case);
  for (const auto& [first, second] : {std::pair(exported, typed), std::pair(typed, exported)}) {
    const std::string before = content_of(first);
    EXPECT_EQ(run_qnpu({"check", "--html", first, second}).exit, 2);
    EXPECT_EQ(content_of(first), before);
  }
}

TEST(Outputs, TwoOptionsCannotNameOneFile) {
  const DumpedModel dumped({"--rounding", "truncate"});
  const ToolRun run = dumped.check(
      {"--html", dumped.scratch / "out", "--export", dumped.scratch / "dumps/../out", "--force"});
  EXPECT_EQ(run.exit, 2);
  EXPECT_TRUE(mentions(run.errors, "--export and --html name the same file"));
}

TEST(Outputs, ASecondProbeKeepsTheUsersEdit) {
  const Scratch scratch;
  const std::vector<Path> probe = {"probe", "--out", scratch / "probe"};
  ASSERT_EQ(run_qnpu(probe).exit, 0);
  EXPECT_EQ(run_qnpu(probe).exit, 0);
  const std::string edited = content_of(scratch / "probe/probe.json") + "// edited\n";
  scratch.write("probe/probe.json", edited);
  EXPECT_EQ(run_qnpu(probe).exit, 2);
  EXPECT_EQ(content_of(scratch / "probe/probe.json"), edited);
}

TEST(Outputs, AnArchiveReadsBackAndIsReadAnewOnceItChanges) {
  const Scratch scratch;
  const Tensor bytes = read_stored(test_data / "dumps/int8_v1.npy").values;
  const Tensor floats = read_stored(test_data / "dumps/float32_v1.npy").values;
  const std::string content = npz_content({{"a/b:0", bytes}, {"reals", floats}});
  const std::vector<std::string> names = {"a/b:0", "reals"};
  EXPECT_EQ(NpzArchive(Bytes::copy_of(content)).members(), names);
  scratch.write("x.npz", content);
  EXPECT_EQ(bytes_of(read_stored(scratch / "x.npz:reals").values), bytes_of(floats));
  scratch.write("x.npz", npz_content({{"reals", bytes}}));
  EXPECT_EQ(bytes_of(read_stored(scratch / "x.npz:reals").values), bytes_of(bytes));
  EXPECT_TRUE(mentions(refusal_of([&] { npz_content({{"a", bytes}, {"a", bytes}}); }), "\"a\""));
}

TEST(Outputs, OnlyPlainUtf8ReachesATerminalOrAPlot) {
  EXPECT_EQ(printable("Gr\xC3\xB6\xC3\x9F \xF0\x9F\x99\x82"),
            "Gr\xC3\xB6\xC3\x9F \xF0\x9F\x99\x82");
  EXPECT_EQ(printable("\xE9 \xC0\xAF \xED\xA0\x80 \xE2\x80"),
            R"(\xe9 \xc0\xaf \xed\xa0\x80 \xe2\x80)");
  const Scratch scratch;
  const Path file = scratch.write("case.json", R"({"name": "a\u009bb\u202ec", "op": "x"})");
  for (const char* options : {"", "--json", "--\xC2\x9B"}) {
    const ToolRun run = run_qnpu({"check", file}, options);
    EXPECT_EQ((run.out + run.errors).find_first_of("\x9B\xAE"), std::string::npos) << options;
  }
  const Path model = scratch.write("caf\xE9.tflite", content_of(models / "convolutions.tflite"));
  ASSERT_EQ(run_qnpu({"accuracy", model, "--svg", scratch / "plot.svg"}).exit, 0);
  EXPECT_TRUE(mentions(content_of(scratch / "plot.svg"), "caf\\xe9.tflite"));
}

}  // namespace qnpu::tool::test
