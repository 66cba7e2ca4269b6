// A model with state, on a folder of frames.
#include "qnpu/io/dump.hpp"
#include "schema_generated.h"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

/// Tensor 3 is the sum of all inputs so far, which a variable keeps, and tensor 2 the sum before.
std::string running_sum_model() {
  using List = std::vector<std::int32_t>;
  flatbuffers::FlatBufferBuilder file;
  const std::vector<float> scales = {1};
  const List shape = {1};
  const auto number = schema::CreateTensorDirect(file, &shape, schema::Element::int8, 0, "",
                                                 schema::CreateQuantizationDirect(file, &scales));
  const auto handle = schema::CreateTensorDirect(file, nullptr, schema::Element::resource);
  const std::vector tensors = {number, handle, number, number};
  std::vector<flatbuffers::Offset<schema::OperatorCode>> kinds;
  std::vector<flatbuffers::Offset<schema::Operator>> operators;
  const auto add = [&](schema::Builtin code, const List& inputs, const List& outputs,
                       schema::Options kind = {}, flatbuffers::Offset<void> options = {}) {
    operators.push_back(schema::CreateOperatorDirect(file, static_cast<std::uint32_t>(kinds.size()),
                                                     &inputs, &outputs, kind, options));
    kinds.push_back(schema::CreateOperatorCode(file, 0, 0, 1, code));
  };
  add(schema::Builtin::VAR_HANDLE, {}, {1}, schema::Options::VarHandle,
      schema::CreateVarHandleDirect(file, "", "sum").Union());
  add(schema::Builtin::READ_VARIABLE, {1}, {2});
  add(schema::Builtin::ADD, {0, 2}, {3}, schema::Options::Add, schema::CreateAdd(file).Union());
  add(schema::Builtin::ASSIGN_VARIABLE, {1, 3}, {});
  const List sources = {0};
  const List results = {3};
  const std::vector graphs = {
      schema::CreateGraphDirect(file, &tensors, &sources, &results, &operators)};
  schema::FinishModelBuffer(file, schema::CreateModelDirect(file, 3, &kinds, &graphs));
  return {reinterpret_cast<const char*>(file.GetBufferPointer()), file.GetSize()};
}

/// The frames 1, 2 and 10 hold the inputs 1, 2 and 4.
struct RunningSum {
  RunningSum() {
    scratch.write("in/f1.txt", "1");
    scratch.write("in/f2.txt", "2");
    scratch.write("in/f10.txt", "4");
  }

  ToolRun check(const std::string& first, const std::string& second,
                const std::string& third) const {
    scratch.write("sums/f1.txt", first);
    scratch.write("sums/f2.txt", second);
    scratch.write("sums/f10.txt", third);
    return run_qnpu({"check", model, "--input", scratch / "in", "--dumps", scratch / "sums"},
                    "--json --accumulated");
  }

  Scratch scratch;
  Path model = scratch.write("sum.tflite", running_sum_model());
};

}  // namespace

TEST(Frames, RunCarriesTheStateOnceAFrameHoweverOftenItIsTimed) {
  const RunningSum sums;
  const Path out = sums.scratch / "out";
  const ToolRun run = run_qnpu({"run", sums.model, "--input", sums.scratch / "in", "--out", out},
                               "--repeat 3 --profile");
  ASSERT_EQ(run.exit, 0) << run.errors;
  EXPECT_EQ(read_stored(out / "f2/3.npy").values.get(0), 3);
  EXPECT_EQ(read_stored(out / "f10/3.npy").values.get(0), 7);
  EXPECT_TRUE(mentions(run.out, "tensor 3: int8 1 [7]"));
}

TEST(Frames, EachStartsFromTheDevicesOwnState) {
  const RunningSum sums;
  EXPECT_EQ(sums.check("1", "3", "7").exit, 0);
  const Json line = sums.check("1", "4", "8").lines().back();
  EXPECT_EQ(line.at("failed_samples"), Json::array({"f2"}));
  // The engine alone gives 1, 3 and 7, so two frames are off by one.
  EXPECT_NEAR(line.at("accumulated").at("snr_db").get<double>(), 10 * std::log10(59 / 2.0), 1e-9);
}

}  // namespace qnpu::tool::test
