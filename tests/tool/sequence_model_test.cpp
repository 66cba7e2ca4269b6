#include "qnpu/io/model_file.hpp"
#include "qnpu/model/control.hpp"
#include "schema_generated.h"
#include "support.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu::tool::test {
namespace {

const Path sequence_data = test_data / "sequence";

ToolRun check_frames(const Path& folder, const Path& frames) {
  return run_qnpu({"check", folder / "model.tflite", "--dumps", frames}, "--require-all");
}

TEST(Variables, StartFromTheirFirstValuesAndCarryOverFromFrameToFrame) {
  const Path ring = sequence_data / "ring";
  EXPECT_TRUE(mentions(check_frames(ring, ring / "frames").out, "in 4 samples: 6 match."));
  EXPECT_EQ(check_frames(ring, ring / "frames/0.npz").exit, 0);
  EXPECT_EQ(check_frames(ring, ring / "frames/1.npz").exit, 1);
}

TEST(ControlFlow, TakesTheBranchAndTheTurnsThatTheInputAsksFor) {
  const ToolRun run = check_frames(sequence_data / "control", sequence_data / "control/frames");
  EXPECT_EQ(run.exit, 0) << run.out << run.errors;
}

TEST(ControlFlow, RefusesALoopThatNeverEnds) {
  Model same;
  same.tensors = {{"flag", Tensor({DType::boolean, {1}})}};
  same.inputs = same.outputs = {0};
  Case call;
  call.op = make_loop(same, same, call.lists);
  call.outputs = {same.tensors[0].tensor};
  call.inputs = {qnpu::test::tensor_of({DType::boolean, {1}}, {0})};
  EXPECT_TRUE(run_case(call).ok());
  call.inputs[0].set(0, 1);
  EXPECT_TRUE(qnpu::test::refuses(run_case(call), "has not ended after 1048576 turns"));
}

TEST(RareBuiltins, GiveTheDumpsOfEachKindOfKernel) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(test_data / "rare-builtins")) {
    if (const Path stem = file.path().stem(); file.path().extension() == ".npz") {
      const Path model = file.path().parent_path() / Path(stem).replace_extension(".tflite");
      const ToolRun run = run_qnpu({"check", model, "--dumps", file.path()},
                                   "--engine " + stem.extension().string().substr(1));
      EXPECT_EQ(run.exit, 0) << stem << run.out << run.errors;
      ++count;
    }
  }
  EXPECT_EQ(count, 14);
}

TEST(Signatures, AreChosenByAKeyAfterTheFilesName) {
  const std::string file = (sequence_data / "signatures.tflite").string();
  EXPECT_EQ(read_model(file).layers.at(0).label, "MUL");
  EXPECT_EQ(read_model(file + ":less").layers.at(0).label, "SUB");
  EXPECT_TRUE(is_model_file(file + ":less"));
  EXPECT_TRUE(mentions(refusal_of([&] { read_model(file + ":more"); }), "has \"half\", \"less\""));
}

/// The sum of its input and a tensor that is a variable, or else lies in that file.
std::string sum_with(const char* external) {
  flatbuffers::FlatBufferBuilder file;
  const std::vector<std::int32_t> shape = {2};
  const std::vector<float> scales = {1};
  const std::vector<std::int64_t> zero_points = {5};
  const auto quantization = schema::CreateQuantizationDirect(file, &scales, &zero_points);
  const auto tensor = [&](bool is_variable, std::uint32_t buffer) {
    return schema::CreateTensorDirect(file, &shape, schema::Element::int8, 0, "x", quantization,
                                      is_variable, 0, nullptr, buffer);
  };
  const std::vector tensors = {
      tensor(false, 0), tensor(external == nullptr, external != nullptr ? 7 : 0), tensor(false, 0)};
  const std::vector<std::int32_t> first = {0};
  const std::vector<std::int32_t> both = {0, 1};
  const std::vector<std::int32_t> last = {2};
  const std::vector operators = {schema::CreateOperatorDirect(file, 0, &both, &last)};
  const std::vector graphs = {schema::CreateGraphDirect(file, &tensors, &first, &last, &operators)};
  const std::vector operator_codes = {schema::CreateOperatorCode(file)};
  const std::vector files = {schema::CreateExternalFileDirect(file, external)};
  const std::vector buffers = {schema::CreateExternalBuffer(file, 7, 0, 1, 2)};
  schema::FinishModelBuffer(file, schema::CreateModelDirect(file, 3, &operator_codes, &graphs,
                                                            nullptr, nullptr, &files, &buffers));
  return {reinterpret_cast<const char*>(file.GetBufferPointer()), file.GetSize()};
}

double last_sum(const Path& model) {
  ModelPlan plan = ModelPlan::create(read_model(model)).value();
  std::memset(plan.mutable_view(0).data, 20, 2);
  require(plan.run());
  return plan.tensor(2).get(1);
}

TEST(Variables, ThatNothingWritesHoldTheirZeroPoint) {
  const Scratch scratch;
  EXPECT_EQ(last_sum(scratch.write("model.tflite", sum_with(nullptr))), 20);
}

TEST(ExternalBuffers, AreReadFromBesideTheModelAndNowhereElse) {
  const Scratch scratch;
  const Path model = scratch.write("inner/model.tflite", sum_with("weights.bin"));
  EXPECT_TRUE(
      mentions(refusal_of([&] { read_model(model); }), "stored in the file \"weights.bin\""));
  scratch.write("inner/weights.bin", "\x01\x02");
  EXPECT_TRUE(mentions(refusal_of([&] { read_model(model); }), "its buffer"));
  scratch.write("inner/weights.bin", "\x01\x02\x0f");
  EXPECT_EQ(last_sum(model), 30);
  scratch.write("weights.bin", "\x01\x02\x0f");
  scratch.write("inner/model.tflite", sum_with("../weights.bin"));
  EXPECT_TRUE(mentions(refusal_of([&] { read_model(model); }), "in the model's folder or below"));
}

TEST(ModelMatMul, GivesTheSameWithAConstantRightSideThatAModelPacksOnce) {
  const Tensor left = qnpu::test::tensor_of({DType::int8, {2, 1, 2}, {1, 1}}, {2, 3, 4, 5});
  const Tensor right = qnpu::test::tensor_of({DType::int8, {2, 2, 1}, {1, -1}}, {0, 1, 2, 3});
  Model model;
  model.tensors = {
      {"left", left}, {"right", right}, {"out", Tensor({DType::int8, {2, 1, 1}, {1, 0}})}};
  model.layers = {{MatMul{}, {0, 1}, {2}}};
  model.inputs = {0};
  model.outputs = {2};
  ModelPlan plan = ModelPlan::create(model).value();
  std::memcpy(plan.mutable_view(0).data, left.data(), 4);
  ASSERT_TRUE(plan.run().ok());
  EXPECT_EQ(plan.tensor(2).get(0), 5);
  EXPECT_EQ(plan.tensor(2).get(1), 25);
}

}  // namespace
}  // namespace qnpu::tool::test
