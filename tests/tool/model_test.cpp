#include "qnpu/io/model_file.hpp"
#include "qnpu/io/pairing.hpp"
#include "schema_generated.h"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

using schema::Builtin;
using schema::Element;

/// One operator from the first two of three like tensors to the third.
struct TinyModel {
  Builtin code = Builtin::ADD;
  Element element = Element::int8;
  std::vector<std::int32_t> shape = {2, 2};
  std::vector<float> scales = {0.5F};
  std::vector<std::int32_t> inputs = {0, 1};
  bool is_sparse = false;
  std::int8_t weight_order = 0;

  Model parse() const {
    flatbuffers::FlatBufferBuilder file;
    const auto quantization = schema::CreateQuantizationDirect(file, &scales);
    const auto sparsity = is_sparse ? schema::CreateSparsity(file) : 0;
    const std::vector tensors(3, schema::CreateTensorDirect(file, &shape, element, 0, "x",
                                                            quantization, false, sparsity));
    const bool is_dense = code == Builtin::FULLY_CONNECTED;
    const auto options = is_dense ? schema::CreateDense(file, {}, weight_order).Union()
                                  : schema::CreateAdd(file).Union();
    const std::vector<std::int32_t> sources = {0, 1};
    const std::vector<std::int32_t> results = {2};
    const std::vector operators = {schema::CreateOperatorDirect(
        file, 0, &inputs, &results, is_dense ? schema::Options::Dense : schema::Options::Add,
        options)};
    const std::vector graphs = {
        schema::CreateGraphDirect(file, &tensors, &sources, &results, &operators)};
    // The short code alone, as old files have it.
    const std::vector kinds = {schema::CreateOperatorCode(file, static_cast<std::int8_t>(code))};
    schema::FinishModelBuffer(file, schema::CreateModelDirect(file, 3, &kinds, &graphs));
    return parse_model(
        Bytes::copy_of({reinterpret_cast<const char*>(file.GetBufferPointer()), file.GetSize()}));
  }

  std::string reason() const { return parse().layers.at(0).unsupported_reason; }
};

Model named_tensors(const std::vector<std::string>& names) {
  Model model;
  for (const std::string& label : names) {
    model.layers.push_back({std::nullopt, {}, {model.tensors.size()}});
    model.tensors.push_back({label, {}});
  }
  return model;
}

}  // namespace

TEST(Tflite, ArithmeticThatQnpuLacksIsNamedAndNotComputed) {
  EXPECT_TRUE(TinyModel{}.parse().layers.at(0).op);
  EXPECT_TRUE((TinyModel{Builtin::ADD, Element::float32}.parse().layers.at(0).op));
  EXPECT_TRUE(mentions(TinyModel{Builtin::ADD, Element::int4}.reason(), "int4"));
  EXPECT_STREQ(name(*TinyModel{Builtin::ADD, Element::int16}.parse().layers.at(0).op),
               "shifted_add");
  EXPECT_TRUE((TinyModel{Builtin::ADD, Element::int16, {2}, {0.3F}}.parse().layers.at(0).op));
  EXPECT_EQ(TinyModel{Builtin::DIV}.parse().layers.at(0).label, "DIV");
  TinyModel dense{Builtin::FULLY_CONNECTED};
  dense.weight_order = 1;
  EXPECT_TRUE(mentions(dense.reason(), "shuffled"));
  dense.is_sparse = true;
  EXPECT_TRUE(mentions(dense.reason(), "sparse"));
}

TEST(Tflite, ABiasOfMinusOneIsLeftOut) {
  TinyModel dense{Builtin::FULLY_CONNECTED};
  dense.inputs = {0, 1, -1};
  EXPECT_EQ(dense.parse().layers.at(0).inputs.size(), 2U);
}

TEST(Tflite, WhatATinyFileClaimsIsLimited) {
  const auto refusal = [](const TinyModel& model) { return refusal_of([&] { model.parse(); }); };
  EXPECT_TRUE(mentions(refusal({Builtin::ADD, Element::int8, {1 << 20, 1 << 20}}), "1024 MiB"));
  EXPECT_TRUE(mentions(refusal({Builtin::ADD, Element::int8, {-1, 2}}), "negative"));
  EXPECT_TRUE(mentions(refusal({Builtin::FULLY_CONNECTED, Element::int8, {20000, 20000}}),
                       "multiply-adds"));
  EXPECT_TRUE(mentions(refusal({Builtin::ADD, Element::int8, {2}, {1}, {0, 3}}), "no tensor 3"));
  EXPECT_TRUE(mentions(refusal({Builtin::ADD, Element::int8, {2}, {1}, {0, 2}}), "written after"));
}

TEST(Tflite, ATruncatedFileIsRefused) {
  for (const char* file : {"convolutions.tflite", "convolutions_uint8.tflite"}) {
    const std::string whole = content_of(test_data / "models" / file);
    for (std::size_t size = 0; size < whole.size() * 9 / 10; size += 37) {
      EXPECT_THROW(parse_model(Bytes::copy_of(whole.substr(0, size))), BadInput) << size;
    }
  }
}

TEST(DumpPairing, DumpsPairByIndexOrNameAndTheRestAreReported) {
  const Model model =
      named_tensors({"a", "b", "net/conv;net/bias", "out:0", "x/y", "p/q", "p;q", "v"});
  const Scratch scratch;
  const std::vector<Path> files = {scratch.write("d/000.npy", ""),
                                   scratch.write("d/tensor_1.bin", ""),
                                   scratch.write("d/net_conv_net_bias.txt", ""),
                                   scratch.write("d/Result_0/out_0.raw", ""),
                                   scratch.write("d/Result_0/x/y.raw", ""),
                                   "",
                                   "",
                                   scratch.write("d/v/0.npy", "")};
  for (const char* stray : {"d/99.npy", "d/p_q.npy", "d/.hidden"}) {
    scratch.write(stray, "");
  }
  const DumpPairing pairing = pair_dumps(model, scratch / "d", "");
  EXPECT_EQ(pairing.files, files);
  ASSERT_EQ(pairing.unpaired.size(), 2U);
  EXPECT_TRUE(mentions(pairing.unpaired[0], "99.npy pairs with no"));
  EXPECT_TRUE(mentions(pairing.unpaired[1], "fits tensors 5 and 6"));
  scratch.write("d/a.bin", "");
  EXPECT_TRUE(mentions(refusal_of([&] { pair_dumps(model, scratch / "d", ""); }), "two dumps"));
}

TEST(DumpPairing, ALoneFileIsTheOnlyOutputUnlessItNamesATensor) {
  Model model = named_tensors({"a", "b"});
  model.outputs = {1};
  const Scratch scratch;
  EXPECT_EQ(pair_dumps(model, scratch.write("result.bin", ""), "").files[1],
            scratch / "result.bin");
  EXPECT_EQ(pair_dumps(model, scratch.write("a.bin", ""), "").files[0], scratch / "a.bin");
}

TEST(DumpPairing, AMapOutranksTheFilesNames) {
  const Model model = named_tensors({"a;b, c", "d"});
  const Scratch scratch;
  const std::vector<Path> files = {scratch.write("d/1.bin", ""),
                                   scratch.write("d/my file.bin", "")};
  for (const char* map : {"a;b, c 1.bin\n1 \"my file.bin\"",
                          "tensor,file\r\n\"a;b, c\",1.bin,\r\n# note\r\nd,\"my file.bin\"\r\n",
                          "1.bin 0\n\"my file.bin\" d", R"({"0": "1.bin", "d": "my file.bin"})"}) {
    const DumpPairing pairing = pair_dumps(model, scratch / "d", scratch.write("d/map.txt", map));
    EXPECT_EQ(pairing.files, files) << map;
    EXPECT_TRUE(pairing.unpaired.empty()) << map;
  }
  EXPECT_TRUE(mentions(refusal_of([] { parse_map("1 a.bin\nlonely"); }), "line 2"));
}

}  // namespace qnpu::tool::test
