// What the tool says of a model as a whole, and the probe for a user's own layer.
#include <fstream>

#include "support.hpp"

namespace qnpu::tool::test {
namespace {

/// Rewrites the last `count` bytes of a .npy file, which are its elements.
void flip_last_bytes(const Path& file, std::size_t count, char bits) {
  std::string content = content_of(file);
  for (std::size_t i = content.size() - count; i < content.size(); ++i) {
    content[i] = static_cast<char>(content[i] ^ bits);
  }
  std::ofstream(file, std::ios::binary) << content;
}

std::size_t elements_in(const Json& line) {
  std::size_t count = 1;
  for (const Json& extent : line.at("shape")) {
    count *= extent.get<std::size_t>();
  }
  return count;
}

TEST(DiagnosisInTool, AWrongDumpTypeIsNamedAsTheOption) {
  const DumpedModel dumped;
  for (const Json& line : dumped.check({"--json"}).lines()) {
    const Path file = dumped.folder / (line.at("tensor").dump() + ".npy");
    if (content_of(file).find("'|i1'") == std::string::npos) {
      continue;
    }
    flip_last_bytes(file, elements_in(line), '\x80');
    const std::string content = content_of(file);
    std::filesystem::remove(file);
    std::ofstream(Path(file).replace_extension(".bin"), std::ios::binary)
        << content.substr(content.size() - elements_in(line));
  }
  const ToolRun run = dumped.check();
  EXPECT_EQ(run.exit, 1);
  EXPECT_TRUE(mentions(run.out, "pass --dump-type uint8"));
  EXPECT_EQ(run.out.find("First bad layer"), std::string::npos);
  EXPECT_EQ(dumped.check({"--dump-type", "uint8"}).exit, 0);
}

TEST(DiagnosisInTool, ADamagedDumpIsNamedByItsFile) {
  const DumpedModel dumped;
  const Path file = dumped.files().at(0);
  flip_last_bytes(file, 40, '\x55');
  const Path page = dumped.scratch / "page.html";
  const std::vector<Json> lines = dumped.check({"--json", "--html", page}).lines();
  EXPECT_EQ(lines.at(0).at("causes"), Json::array({"dump"}));
  EXPECT_TRUE(mentions(lines.at(0).at("message").get<std::string>(), file.string()));
  EXPECT_EQ(lines.at(1).at("verdict"), "match");
  EXPECT_TRUE(mentions(content_of(page), "Checked against tflite"));
}

TEST(DiagnosisInTool, AProbeForALayerPassesOnlyWithTheDevicesOutput) {
  const DumpedModel dumped({"--rounding", "truncate"});
  const Path bug = dumped.scratch / "bug.json";
  const Path page = dumped.scratch / "page.html";
  EXPECT_EQ(dumped.check({"--export", bug, "--html", page}).exit, 1);
  EXPECT_TRUE(mentions(content_of(page), "Expected against actual"));
  const Path folder = dumped.scratch / "probe";
  ASSERT_EQ(run_qnpu({"probe", "--for", bug, "--out", folder}).exit, 0);
  EXPECT_TRUE(std::filesystem::exists(folder / "input0.bin"));
  EXPECT_EQ(run_qnpu({"check", folder / "probe.json"}).exit, 2);
  ASSERT_EQ(
      run_qnpu({"run", folder / "probe.json", "--rounding", "truncate", "--out", folder / "device"})
          .exit,
      0);
  std::filesystem::rename(folder / "device" / "0.npy", folder / "output.bin");
  EXPECT_EQ(run_qnpu({"check", folder / "probe.json", "--json"}).lines().at(0).at("cause"),
            "rounding");
}

}  // namespace
}  // namespace qnpu::tool::test
