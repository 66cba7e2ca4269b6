#include "qnpu/io/case_file.hpp"

#include "support.hpp"

namespace qnpu::tool::test {
namespace {

const std::string relu_case = R"({"op": "relu",
    "inputs": [{"dtype": "int8", "shape": [2], "scale": 0.5, "data": [-1, 2]}],
    "outputs": [{"dtype": "int8", "shape": [2], "scale": 0.5, "data": [0, 2]}]})";

std::vector<CaseEntry> entries_of(const std::string& text, const Path& path = "case.json",
                                  const CaseReading& reading = {}) {
  std::vector<CaseEntry> entries;
  parse_cases(text, path, reading, [&](const CaseEntry& entry) { entries.push_back(entry); });
  return entries;
}

std::string replaced(std::string text, const std::string& part, const std::string& by) {
  return text.replace(text.find(part), part.size(), by);
}

std::string error_with(const std::string& part, const std::string& by) {
  return entries_of(replaced(relu_case, part, by)).at(0).error;
}

}  // namespace

TEST(CaseFile, AMistakeIsNamedWithItsPlace) {
  EXPECT_EQ(entries_of(relu_case).at(0).error, "");
  EXPECT_TRUE(mentions(error_with("relu", "rleu"), "unknown op \"rleu\""));
  EXPECT_TRUE(mentions(error_with("scale", "scael"), "inputs[0]: unknown key \"scael\""));
  EXPECT_TRUE(mentions(error_with("{", R"({"attrs": {"stride": [1, 1]},)"), "key \"stride\""));
  EXPECT_TRUE(mentions(error_with("{", R"({"engine": "npu",)"), "unknown engine"));
  EXPECT_TRUE(mentions(error_with("{", R"({"op": "tanh",)"), "given twice"));
  EXPECT_TRUE(mentions(error_with("-1", "-129"), "element 0: -129 is outside the range of int8"));
  EXPECT_TRUE(mentions(error_with("-1", "1.5"), "not a whole number"));
  EXPECT_TRUE(mentions(error_with("-1, ", ""), "1 values"));
  EXPECT_TRUE(mentions(error_with("0.5", "1e39"), "within float32"));
  EXPECT_TRUE(mentions(error_with("}]}", "}]"), "not valid JSON"));
}

TEST(CaseFile, LimitsApplyBeforeAnyElementIsRead) {
  EXPECT_TRUE(mentions(error_with("[2]", "[100000, 100000]"), "limit of 1024 MiB"));
  EXPECT_TRUE(mentions(error_with("[2]", "[0, 4000000000]"), "limit of 1024 MiB"));
  EXPECT_TRUE(mentions(error_with("[2]", "[1, 1, 1, 1, 1, 1, 2]"), "7 axes"));
  EXPECT_TRUE(mentions(error_with("[-1, 2]", std::string(100000, '[')), "nested deeper"));
  const std::string slow = R"({"op": "fully_connected", "inputs": [
      {"dtype": "int8", "shape": [20000, 20000]}, {"dtype": "int8", "shape": [20000, 20000]}],
      "outputs": [{"dtype": "int8"}]})";
  EXPECT_TRUE(
      mentions(entries_of(slow, "a.json", {CaseData::inputs}).at(0).error, "multiply-adds"));
}

TEST(CaseFile, AScaleIsTheVeryFloatThatWasWritten) {
  // Read as a double and rounded again, this one becomes its neighbour.
  const Case call = *entries_of(replaced(relu_case, "0.5", "7.038531e-26")).at(0).call;
  EXPECT_EQ(call.inputs[0].info().quant.scale(), 7.038531e-26F);
}

TEST(CaseFile, ScalesOfWeightsFollowTheOutputChannelsUnlessAnAxisIsGiven) {
  const std::string text = R"({"op": "conv2d", "inputs": [
      {"dtype": "int8", "shape": [1, 1, 1, 2], "zero_point": 7},
      {"dtype": "int8", "shape": [1, 1, 2, 2], "layout": "HWIO", "scale": [1, 2]}]})";
  const Case call = *entries_of(text, "a.json", {CaseData::none}).at(0).call;
  EXPECT_EQ(call.inputs[1].info().quant.axis(), 3);
  EXPECT_EQ(call.inputs[0].info().quant, QuantParams().with_zero_point(7));
  EXPECT_TRUE(mentions(error_with(R"([2], "scale": 0.5)", R"([1, 2], "scale": [1, 2])"), "axis"));
}

TEST(CaseFile, ABadLineDoesNotStopTheOthers) {
  const std::string line = parse_json(relu_case).dump();
  const auto entries = entries_of("\xEF\xBB\xBF" + line + "\r\n{oops\r\n\r\n" + line, "many.jsonl");
  ASSERT_EQ(entries.size(), 3U);
  EXPECT_TRUE(entries[0].call && !entries[1].call && entries[2].call);
  EXPECT_EQ(entries[2].name, "many.jsonl:4");
  EXPECT_TRUE(mentions(refusal_of([] { entries_of(" \n"); }), "holds no case"));
}

TEST(CaseFile, FilesLieBesideTheCase) {
  const Scratch scratch;
  scratch.write("data/x.bin", "\5\6");
  const std::string text = replaced(relu_case, R"("data": [-1, 2])", R"("file": "data\\x.bin")");
  EXPECT_EQ(bytes_of(entries_of(text, scratch / "a.json").at(0).call->inputs[0]), "\5\6");
}

TEST(CaseFile, AnArraySuppliesTheTypeAndShapeThatAreLeftOut) {
  const auto entry = [](const std::string& input, const std::string& output) {
    return entries_of(joined(R"({"op": "relu", "inputs": [{"scale": 1, )", input,
                             R"(}], "outputs": [{"scale": 1, )", output, "}]}"),
                      test_data / "dumps/case.json")
        .at(0);
  };
  const std::string array = R"("file": "int8_v1.npy")";
  for (const char* output : {R"("file": "both.npz:c_outputs_1")", R"("file": "int8_squeezed.npy")",
                             R"("dtype": "int8", "file": "int8.bin")"}) {
    const CaseEntry read = entry(array, output);
    ASSERT_EQ(read.error, "");
    for (const Tensor& tensor : {read.call->inputs[0], read.call->outputs[0]}) {
      EXPECT_EQ(tensor.info().shape, Shape({1, 4, 5, 3}));
      EXPECT_EQ(bytes_of(tensor), content_of(test_data / "dumps/int8.bin"));
    }
  }
  EXPECT_TRUE(mentions(entry(R"("dtype": "int8", "file": "int8.bin")", array).error,
                       "\"shape\" is missing, and its file cannot supply it"));
  EXPECT_TRUE(mentions(entry(R"("file": "int8_as_float64.npy")", array).error, "\"dtype\" is"));
  EXPECT_TRUE(mentions(error_with(R"("shape": [2], )", ""), "the key \"shape\" is missing"));
}

TEST(CaseFile, AnInputsFileGetsNoHintAtOptionsThatDoNotReachIt) {
  for (const char* file : {"float32_v1.npy", "int8_nchw.npy", "int8_channels_padded_16.bin"}) {
    const std::string text = replaced(relu_case, R"([2], "scale": 0.5, "data": [-1, 2])",
                                      joined(R"([1, 4, 5, 3], "scale": 1, "file": ")", file, '"'));
    const std::string error = entries_of(text, test_data / "dumps/case.json").at(0).error;
    EXPECT_TRUE(mentions(error, "qnpu convert") || mentions(error, "the layout NCHW")) << error;
    EXPECT_FALSE(mentions(error, "--dump"));
  }
}

TEST(CaseFile, AWrittenCaseReadsBackAndStillMatches) {
  for (const char* file : {"tflite.jsonl", "onnx-evaluator.jsonl", "pytorch-fbgemm.jsonl"}) {
    for_each_case(test_data / "cases" / file, {}, [](const CaseEntry& entry) {
      const CaseEntry copy = entries_of(case_text("", *entry.call, entry.rounding, "")).at(0);
      ASSERT_EQ(copy.error, "") << entry.name;
      const std::vector<Tensor> outputs = require(run_case(*copy.call));
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_EQ(bytes_of(outputs[i]), bytes_of(entry.call->outputs[i])) << entry.name;
      }
    });
  }
}

}  // namespace qnpu::tool::test
