#include "qnpu/io/format_archive.hpp"
#include "qnpu/io/stored.hpp"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

const Path format_recordings = test_data / "formats" / "recorded";

TEST(FormatCommands, WriteAndCheckARecordedArchive) {
  const Scratch scratch;
  const Path recorded = format_recordings / "nvfp4.torchao.npz";
  ASSERT_EQ(run_qnpu({"quantize", recorded, "--out", scratch / "own.npz"},
                     "--format nvfp4 --engine torchao")
                .exit,
            0);
  const FormatArrays own = read_format_archive(scratch / "own.npz");
  for (const auto& [key, array] : read_format_archive(recorded)) {
    EXPECT_EQ(bytes_of(own.at(key)), bytes_of(array)) << key;
  }
  EXPECT_EQ(run_qnpu({"check", recorded}, "--format nvfp4 --engine torchao").exit, 0);
  const ToolRun other =
      run_qnpu({"check", recorded}, "--format nvfp4 --engine compressed-tensors --json");
  EXPECT_EQ(other.exit, 1);
  EXPECT_EQ(other.lines().at(0).at("cause"), "tensor-scale");
  EXPECT_EQ(other.lines().at(0).at("fits").at(0), "torchao");
  EXPECT_TRUE(mentions(run_qnpu({"check", recorded}, "--format nvfp4 --engine ggml").errors,
                       "those that do are torchao"));
  EXPECT_TRUE(mentions(run_qnpu({"check", recorded}).errors, "with --format"));
}

TEST(FormatCommands, RefuseAnArrayWithNearlyTheRightName) {
  const Scratch scratch;
  FormatArrays arrays = read_format_archive(format_recordings / "int4.onnxruntime.npz");
  arrays["zero_point"] = arrays.at("zero_points");
  arrays.erase("zero_points");
  const Path file = scratch.write("slip.npz", format_archive_content(arrays));
  EXPECT_TRUE(mentions(run_qnpu({"check", file}, "--format int4").errors, "name it `zero_points`"));
  EXPECT_TRUE(
      mentions(run_qnpu({"quantize", file, "--out", scratch / "q.npz"}, "--format int4").errors,
               "name it `zero_points`"));
}

TEST(FormatCommands, RepackRefusesALoss) {
  const Scratch scratch;
  const Path layer = format_recordings / "layouts" / "awq.autoawq.npz";
  EXPECT_EQ(
      run_qnpu({"repack", layer, "--out", scratch / "v2.npz"}, "--from plain --to gptq_v2").exit,
      0);
  EXPECT_TRUE(mentions(run_qnpu({"repack", scratch / "v2.npz", "--out", scratch / "v1.npz"},
                                "--from gptq_v2 --to gptq")
                           .errors,
                       "cannot hold the zero point 0"));
  ASSERT_EQ(run_qnpu({"repack", scratch / "v2.npz", "--out", scratch / "awq.npz"},
                     "--from gptq_v2 --to awq")
                .exit,
            0);
  EXPECT_EQ(bytes_of(read_format_archive(scratch / "awq.npz").at("qweight")),
            bytes_of(read_format_archive(layer).at("qweight")));
}

TEST(FormatCommands, AccuracyReadsEachKindOfFileAlike) {
  const Scratch scratch;
  // 6 sets the scale, and 5 is a tie that goes to 4.
  Tensor weights = *Tensor::allocate({DType::float32, {3, 40000}});
  for (std::int64_t i = 0; i < weights.elements(); ++i) {
    weights.set(i, i % 2 == 0 ? 6 : 5);
  }
  const std::string header =
      joined(R"({"w":{"dtype":"F32","shape":[3,40000],"data_offsets":[0,)", weights.bytes(), "]}}");
  std::string length(8, '\0');
  length[0] = static_cast<char>(header.size());
  const std::string safetensors = length + header + bytes_of(weights);
  for (const Path& file : {scratch.write("w.npy", npy_header(weights.info()) + bytes_of(weights)),
                           scratch.write("w.npz", format_archive_content({{"w", weights}})),
                           scratch.write("w.safetensors", safetensors)}) {
    const std::vector<Json> lines =
        run_qnpu({"accuracy", "--formats", file}, "--format mxfp4 --format gguf_q4_k --json")
            .lines();
    ASSERT_EQ(lines.size(), 4U) << file;
    EXPECT_EQ(lines[0].at("tensor"), "w");
    EXPECT_EQ(lines[2].at("bits_per_weight"), 4.25);
    EXPECT_NEAR(lines[2].at("rms_error").get<double>(), std::sqrt(0.5), 1e-5);
    EXPECT_EQ(lines[3].at("covered_share"), 0);
  }
  EXPECT_TRUE(mentions(
      run_qnpu({"accuracy", "--formats", scratch.write("cut", safetensors.substr(0, 999))}).errors,
      "cut short"));
}

}  // namespace
}  // namespace qnpu::tool::test
