// `qnpu convert`, as a user calls it.
#include <array>

#include "support.hpp"

namespace qnpu::tool::test {
namespace {

/// Converts `input` with the options in `words`, and keeps the file that it wrote.
struct ConvertRun {
  ConvertRun(const Path& input, const std::string& words, const std::string& output = "out.bin")
      : file(scratch / output), run(run_qnpu({"convert", input, "--out", file}, words)) {}

  std::string written() const { return run.exit == 0 ? content_of(file) : run.errors; }

  Scratch scratch;
  Path file;
  ToolRun run;
};

Path sample(const char* file) {
  return test_data / "dumps" / file;
}

std::string from_hex(const std::string& digits) {
  std::string bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

}  // namespace

TEST(ConvertCommand, MatchesArmsOwnNhwcbConverterBothWays) {
  const Scratch scratch;
  const std::string recorded =
      content_of(test_data / "nhwcb.jsonl") + content_of(shared_data / "backends/nhwcb.jsonl");
  const std::vector<Json> vectors = json_lines(recorded);
  ASSERT_GE(vectors.size(), 9U);
  for (const Json& vector : vectors) {
    const std::string plain = from_hex(vector.at("nhwc"));
    const std::string bricks = from_hex(vector.at("nhwcb"));
    const std::string tensor = "--type uint8 --shape " + vector.at("shape").dump();
    EXPECT_EQ(ConvertRun(scratch.write("a.bin", plain), tensor + " --layout NHWC --to-layout NHWCB")
                  .written(),
              bricks);
    EXPECT_EQ(ConvertRun(scratch.write("b.bin", bricks), tensor + " --layout NHWCB").written(),
              plain);
  }
}

TEST(ConvertCommand, GivesEachSavedFormFromAnother) {
  const std::string quant = " --scale 0.05 --zero-point=-3";
  const std::vector<std::array<std::string, 3>> conversions = {
      {"float32_nchw.npy", "--layout NCHW --to-layout NHWC --to-type int8" + quant, "int8.bin"},
      {"float32.raw", "--type int8 --real --shape 1x4x5x3" + quant, "int8.bin"},
      {"int8_hex.h", "--type int8 --to-type float32" + quant, "float32.raw"},
      {"int8_v1.npy", "--to-type uint8" + quant, "int8_as_uint8_plus_128.raw"},
      {"int8_v1.npy", "--layout NHWC --to-layout NCHW", "int8_nchw.npy"},
      {"int8_v1.npy", "--to-type int32", "int8_as_int32.npy"},
      {"int8_squeezed.npy", "--layout nhwc --to-layout NHWC16", "int8_channels_padded_16.bin"},
      {"int8_channels_padded_16.bin", "--type int8 --shape 1x3x4x5 --layout NC16HW16",
       "int8_nchw.npy"}};
  for (const auto& [input, words, expected] : conversions) {
    EXPECT_EQ(ConvertRun(sample(input.c_str()), words, expected).written(),
              content_of(sample(expected.c_str())))
        << input << " " << words;
  }
}

TEST(ConvertCommand, WritesTextThatReadsBackExactly) {
  for (const char* output : {"out.txt", "out.csv"}) {
    const ConvertRun text(sample("float32_v1.npy"), "", output);
    EXPECT_EQ(ConvertRun(text.file, "--type float32").written(), content_of(sample("float32.raw")));
  }
}

TEST(ConvertCommand, WarnsOfASkippedRowAndOfAnIdleRounding) {
  const Scratch scratch;
  const Path text = scratch.write("rows.txt", "n/a 2\n3 4\n");
  EXPECT_TRUE(mentions(ConvertRun(text, "--type int8").run.errors, "line 1 starts with no number"));
  const std::string words = "--type int8 --shape 2 --scale 1 --rounding truncate";
  EXPECT_TRUE(mentions(ConvertRun(text, words).run.errors, "has no effect"));
  EXPECT_EQ(ConvertRun(text, words + " --to-scale 2").run.errors, "");
}

TEST(ConvertCommand, RequantizesAndReportsWhereTheChannelsWent) {
  const Scratch scratch;
  const Path weights = scratch.write("weights.txt", "10 20 30\n40 50 60\n");
  const ConvertRun moved(weights,
                         "--type int8 --shape 2x3 --layout OI --scale 1,2 --to-layout IO "
                         "--to-type int16 --to-scale 0.5,0.25 --to-zero-point 1 --json",
                         "out.csv");
  EXPECT_EQ(moved.written(), "21,321\n41,401\n61,481\n");
  const Json summary = moved.run.lines().at(0);
  EXPECT_EQ(summary.at("shape"), Json({3, 2}));
  EXPECT_EQ(summary.at("axis"), 1);
}

TEST(ConvertCommand, NamesWhatIsMissingAndWritesNothing) {
  const std::vector<std::array<const char*, 3>> refusals = {
      {"int8.bin", "", "give --type"},
      {"int8.bin", "--type int8 --layout NHWC", "give --shape"},
      {"int8.bin", "--type int8 --layout NC4HW4", "NCHW extents without padding"},
      {"int8.bin", "--type int8 --shape 1x4x5x4", "it has 60 bytes"},
      {"int8_v1.npy", "--to-layout NCHW", "needs --layout"},
      {"int8_v1.npy", "--layout NHCW", "is none of"},
      {"int8_v1.npy", "--layout NHWC --to-layout HWIO", "do not name the same axes"},
      {"int8_v1.npy", "--to-type float32", "give --scale"},
      {"int8_v1.npy", "--to-scale 2", "the file's own --scale"},
      {"int8_v1.npy", "--scale 1,2,3", "needs --axis"},
      {"int8_v1.npy", "--layout NHWC --to-layout NHWCB --fill 300", "fill value 300"},
      {"float32_v1.npy", "--to-type int8", "give --to-scale"}};
  for (const auto& [input, words, message] : refusals) {
    const ConvertRun refused(sample(input), words);
    EXPECT_EQ(refused.run.exit, 2) << words;
    EXPECT_TRUE(mentions(refused.run.errors, message));
    EXPECT_FALSE(std::filesystem::exists(refused.file));
  }
  EXPECT_TRUE(mentions(ConvertRun(sample("int8_v1.npy"), "", "out.png").written(), "must end in"));
}

}  // namespace qnpu::tool::test
