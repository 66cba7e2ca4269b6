// Files that could be misread: each is read as it was meant, or refused with the cause.
#include "qnpu/io/dump.hpp"
#include "qnpu/io/pairing.hpp"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

ToolRun compare_texts(const std::string& first, const std::string& second,
                      const std::string& options = {}) {
  const Scratch scratch;
  return run_qnpu({"compare", scratch.write("a.txt", first), scratch.write("b.txt", second)},
                  options);
}

/// A reshape of four int8 codes, whose output lies in a file.
ToolRun check_copy(const std::string& data, const std::string& file, const std::string& content,
                   const std::string& options = {}, const std::string& keys = {}) {
  const Scratch scratch;
  scratch.write(file, content);
  const std::string tensor = R"({"dtype": "int8", "shape": [4], "scale": 0.5, )";
  const std::string text =
      joined(R"({"op": "reshape", "attrs": {"shape": [4]}, )", keys, R"("inputs": [)", tensor,
             R"("data": [)", data, R"(]}], "outputs": [)", tensor, R"("file": ")", file, R"("}]})");
  return run_qnpu({"check", scratch.write("case.json", text)}, options);
}

ToolRun run_convolution(const std::string& attrs, const std::string& weights,
                        const std::string& output) {
  const Scratch scratch;
  return run_qnpu(
      {"run",
       scratch.write(
           "case.json",
           joined(
               R"({"op": "conv2d", "attrs": {)", attrs,
               R"(}, "inputs": [{"dtype": "int8", "shape": [1, 1, 1, 2], "scale": 1, "data": [1, 2]},
      {"dtype": "int8", "scale": 1, "data": [1, 2, 3, 4, 5, 6], "shape": )",
               weights, R"(}], "outputs": [{"dtype": "int8", "scale": 1)", output, "}]}"))});
}

template <class T>
Path write_array(const Scratch& scratch, const std::string& file, const std::vector<T>& values) {
  const TensorInfo info{dtype_of<T>, {static_cast<std::int64_t>(values.size())}};
  return scratch.write(
      file, npy_header(info) + bytes_of(require(Tensor::copy_of({values.data(), info}))));
}

}  // namespace

TEST(Readings, NumbersAfterALabelAreCompared) {
  for (const std::string label : {"output: ", "layer 7 ", "y = array("}) {
    const ToolRun run = compare_texts(label + "[[1 2]\n [3 4]]", label + "[[1 9]\n [3 4]]");
    EXPECT_TRUE(mentions(run.out, "1 of 4 elements differ")) << run.errors;
  }
  EXPECT_TRUE(mentions(compare_texts("output: 1 2 3", "1 2 4").out, "1 of 3"));
  EXPECT_TRUE(mentions(compare_texts("shape: [2]\n1 2", "shape: [2]\n1 2").out, "All 2"));
}

TEST(Readings, ARowThatMayBeATitleIsNotDroppedUnseen) {
  EXPECT_TRUE(mentions(compare_texts("row: 1 2\n3 4", "row: 1 9\n3 4").errors, "as a title"));
  EXPECT_TRUE(mentions(compare_texts("ff fe\n03 04", "ff fd\n03 04").errors, "as a title"));
  EXPECT_TRUE(mentions(compare_texts("01 02", "1f 02").errors, "write 0x"));
  EXPECT_EQ(compare_texts("run 1\n3 4", "run 2\n3 4", "--shape 2").exit, 0);
}

TEST(Readings, FloatsAreComparedWithAllTheirDigits) {
  const Scratch scratch;
  const Path first = write_array<double>(scratch, "a.npy", {100000001});
  EXPECT_EQ(run_qnpu({"compare", first, write_array<double>(scratch, "b.npy", {100000003})}).exit,
            1);
  const Path narrow = write_array<float>(scratch, "c.npy", {1e8F});
  EXPECT_EQ(run_qnpu({"compare", narrow, first}).exit, 1);
  EXPECT_EQ(run_qnpu({"compare", narrow, scratch.write("d.txt", "100000001")}).exit, 1);
  EXPECT_EQ(compare_texts("0.1000000001", "0.1000000002").exit, 1);
  EXPECT_EQ(compare_texts("0.1", "1.000000014901161194e-01").exit, 0);
  const Path tenth = write_array<double>(scratch, "e.npy", {0.1});
  EXPECT_EQ(run_qnpu({"compare", tenth, scratch.write("f.txt", "0.1")}).exit, 0);
}

TEST(Readings, AToleranceForFloatsNeedsTheSizeOfAStep) {
  EXPECT_TRUE(mentions(compare_texts("0.99", "0.0", "--tolerance 1").errors, "give --scale"));
  EXPECT_EQ(compare_texts("0.99", "0.0", "--tolerance 1 --scale 0.5").exit, 1);
  EXPECT_EQ(compare_texts("0.99", "0.0", "--tolerance 2 --scale 0.5").exit, 0);
  const Scratch scratch;
  const Path file = scratch.write("case.json", R"({"op": "reshape", "attrs": {"shape": [1]},
      "inputs": [{"dtype": "float32", "shape": [1], "data": [0.99]}],
      "outputs": [{"dtype": "float32", "shape": [1], "data": [0]}]})");
  EXPECT_EQ(run_qnpu({"check", file, "--tolerance", "1"}).exit, 1);
}

TEST(Readings, ARealThatHasNoCodeIsRefused) {
  EXPECT_EQ(check_copy("0, 0, 2, 127", "y.txt", "0 0.1 1.0 99", "--dump-real").exit, 0);
  for (const char* text : {"nan nan 1.0 99", "0 0 1.0 inf"}) {
    EXPECT_TRUE(
        mentions(check_copy("0, 0, 2, 127", "y.txt", text, "--dump-real").errors, "has no code"));
  }
}

TEST(Readings, BitPatternsAreReadInHexAndOfferedInDecimal) {
  const std::string data = "-128, -1, 0, 127";
  for (const char* text :
       {"0xffffff80 0xffffffff 0x0 0x7f", "0xff80 0xffffffffffffffff 0x0 0x7f"}) {
    EXPECT_EQ(check_copy(data, "y.txt", text).exit, 0) << text;
  }
  EXPECT_EQ(check_copy(data, "y.txt", "0xffffff80 0xffffffff 0x0 0xffffff7f").exit, 2);
  EXPECT_TRUE(mentions(check_copy(data, "y.txt", "128 255 0 127").errors, "--dump-bits"));
  EXPECT_EQ(check_copy(data, "y.txt", "128 255 0 127", "--dump-bits").exit, 0);
  EXPECT_EQ(check_copy(data, "y.txt", "128 255 256 127", "--dump-bits").exit, 2);
}

TEST(Readings, OctalIsNamedWhereItGivesAMismatch) {
  EXPECT_EQ(check_copy("8, 21, 1, 2", "y.h", "{0010, 0025, 0001, 0002}").out, "1 case: 1 match.\n");
  EXPECT_TRUE(mentions(check_copy("10, 25, 1, 2", "y.h", "{0010, 0025, 0001, 0002}").out, "octal"));
  EXPECT_EQ(check_copy("10, 25, 1, 89", "y.h", "{0010, 0025, 0001, 0089}").exit, 0);
  EXPECT_TRUE(mentions(compare_texts("10", "{0010}").out, "octal"));
}

TEST(Readings, Float16Zip64AndAlignedBuffersAreRead) {
  const Path folder = test_data / "dumps";
  const TensorInfo info{DType::int8, {1, 4, 5, 3}, {0.05F, -3}};
  const std::string raw = content_of(folder / "int8.bin");
  const Scratch scratch;
  for (const Path& file : {folder / "int8_as_float16.npy", folder / "int8_zip64.npz:second",
                           scratch.write("64.bin", raw + "junk"),
                           scratch.write("256.bin", raw + std::string(196, '\0'))}) {
    EXPECT_EQ(bytes_of(read_dump(file, info).tensor), raw) << file;
  }
  EXPECT_THROW(read_dump(scratch.write("61.bin", raw + '\0'), info), BadInput);
  // 48 bytes are padded to 64 by a fourth channel too.
  EXPECT_TRUE(mentions(refusal_of([&] {
                         read_dump(scratch / "64.bin", {DType::int8, {1, 4, 4, 3}});
                       }),
                       "NHWC4"));
}

TEST(Readings, ACompressedOrEmptyFileIsCalledSo) {
  for (const char* file : {"y.bin", "y.npy.gz", "y.txt"}) {
    EXPECT_TRUE(
        mentions(check_copy("1, 2, 3, 4", file, "\x1F\x8B\x08 and more").errors, "gzip -d"));
  }
  const Scratch scratch;
  for (const char* text : {"", "\n", "# nothing\n"}) {
    const ToolRun run = run_qnpu(
        {"convert", scratch.write("a.txt", text), "--type", "int8", "--out", scratch / "a.npy"});
    EXPECT_TRUE(mentions(run.errors, "no elements"));
  }
}

TEST(Readings, AMapMayComeFromASpreadsheet) {
  Model model;
  model.tensors = {{"a", {}}, {"b", {}}};
  model.inputs = {0, 1};
  const Scratch scratch;
  const std::vector<Path> files = {scratch.write("d/x.bin", ""), scratch.write("d/y.bin", "")};
  for (const char* map : {"Dumps\nof the board\n0.0,x.bin,was checked\n1E+00,y.bin,no",
                          "// Dumps\n{\"a\": \"x.bin\", \"b\": \"y.bin\"}"}) {
    const DumpPairing pairing = pair_dumps(model, scratch / "d", scratch.write("map.csv", map));
    EXPECT_EQ(pairing.files, files) << map;
    EXPECT_TRUE(pairing.unpaired.empty()) << map;
  }
}

TEST(Readings, AKeyThatWasMeantForQnpuIsNotIgnored) {
  const auto exit_with = [](const std::string& key) {
    return check_copy("1, 2, 3, 4", "y.txt", "1 2 3 4", "", '"' + key + "\": 1, ").exit;
  };
  for (const char* key : {"activation", "shape", "attributes", "attr", "Engine", "engnie",
                          "roundng", "rounding-mode", "Strides", "output"}) {
    EXPECT_EQ(exit_with(key), 2) << key;
  }
  for (const char* key : {"note", "url", "date", "game", "model", "seed", "device", "running"}) {
    EXPECT_EQ(exit_with(key), 0) << key;
  }
}

TEST(Readings, ARefusedConvolutionNamesTheAttributeOrTheAssumption) {
  EXPECT_EQ(run_convolution("", "[3, 1, 1, 2]", "").exit, 0);
  EXPECT_TRUE(
      mentions(run_convolution(R"("stride": 0)", "[3, 1, 1, 2]", "").errors, "the stride is"));
  EXPECT_TRUE(
      mentions(run_convolution(R"("dilation": 0)", "[3, 1, 1, 2]", "").errors, "the dilation is"));
  for (const char* output : {"", R"(, "shape": [1, 1, 1, 3])"}) {
    EXPECT_TRUE(mentions(run_convolution("", "[1, 1, 2, 3]", output).errors, "OHWI was assumed"));
  }
}

}  // namespace qnpu::tool::test
