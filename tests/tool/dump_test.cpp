#include "qnpu/io/dump.hpp"

#include "qnpu/io/npz.hpp"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

const Path dumps = test_data / "dumps";
const TensorInfo codes_info{DType::int8, {1, 4, 5, 3}, {0.05F, -3}};
const TensorInfo reals_info{DType::float32, {1, 4, 5, 3}};
const std::string codes = content_of(dumps / "int8.bin");
const std::string reals = content_of(dumps / "float32.raw");

std::string dump_bytes(const Path& file, const TensorInfo& info, const DumpFormat& format = {}) {
  return bytes_of(read_dump(dumps / file, info, format).tensor);
}

std::string dump_refusal(const Path& file, const TensorInfo& info) {
  DumpFormat format;
  format.option = "--dump";
  return refusal_of([&] { read_dump(dumps / file, info, format); });
}

DumpFormat in_layout(const char* layout) {
  DumpFormat format;
  format.set_layout(layout);
  return format;
}

std::string text_bytes(const std::string& text, const TensorInfo& info) {
  return bytes_of(conform(parse_text_dump(text), info).tensor);
}

}  // namespace

TEST(Dumps, EveryOrdinaryFormReadsAsTheSameTensor) {
  for (const std::string form :
       {"v1.npy", "v2.npy", "v3.npy", "fortran.npy", "squeezed.npy", "as_float64.npy",
        "savetxt.txt", "lines.txt", "crlf.csv", "hex.h", "decimal.h"}) {
    EXPECT_EQ(dump_bytes("int8_" + form, codes_info), codes) << form;
    EXPECT_EQ(dump_bytes("float32_" + form, reals_info), reals) << form;
  }
  for (const char* file :
       {"int8.bin", "int8_as_int32.npy", "int8_as_int64.npy", "int8_as_float32.npy",
        "both.npz:c_outputs_1", "both_compressed.npz:c_outputs_1"}) {
    EXPECT_EQ(dump_bytes(file, codes_info), codes) << file;
  }
  for (const char* file : {"float32.raw", "float32_big_endian.npy", "both.npz:m_outputs_1",
                           "both_compressed.npz:m_outputs_1"}) {
    EXPECT_EQ(dump_bytes(file, reals_info), reals) << file;
  }
  EXPECT_EQ(dump_bytes("int8_0d.npy", {DType::int8, {}}), codes.substr(0, 1));
  EXPECT_EQ(dump_bytes("float32_0d.npy", {DType::float32, {1}}), reals.substr(0, 4));
  EXPECT_EQ(dump_bytes("int8_empty.npy", {DType::int8, {0, 4, 5, 3}}), "");
}

TEST(Dumps, DequantizedOnesAreQuantizedAgainAndSaySo) {
  for (const char* file : {"float32.raw", "float32_labelled.txt"}) {
    const Dump dump = read_dump(dumps / file, codes_info);
    EXPECT_EQ(bytes_of(dump.tensor), codes) << file;
    EXPECT_TRUE(mentions(dump.note, "quantized again"));
  }
  TensorInfo other_scale = codes_info;
  other_scale.quant = {0.07F, -3};
  EXPECT_TRUE(mentions(dump_refusal("float32.raw", other_scale), "--dump-real"));
}

TEST(Dumps, ADeclarationSettlesWhatTheFileCannotSay) {
  EXPECT_EQ(dump_bytes("int8_nchw.npy", codes_info, in_layout("NCHW")), codes);
  EXPECT_EQ(dump_bytes("float32_nchw.npy", reals_info, in_layout("nchw")), reals);
  for (const char* layout : {"NHWC16", "NC16HW16", "NHCWB16"}) {
    EXPECT_EQ(dump_bytes("int8_channels_padded_16.bin", codes_info, in_layout(layout)), codes);
  }
  DumpFormat format;
  format.dtype = DType::uint8;
  EXPECT_EQ(dump_bytes("int8_as_uint8_plus_128.raw", codes_info, format), codes);
  format = in_layout("NCHW");
  format.is_real = true;
  EXPECT_EQ(dump_bytes("float32_nchw.npy", codes_info, format), codes);
}

TEST(Dumps, WhatCouldBeMisreadIsRefusedWithWhatWasSeen) {
  EXPECT_TRUE(mentions(dump_refusal("int8_nchw.npy", codes_info), "--dump-layout NCHW"));
  EXPECT_TRUE(mentions(dump_refusal("int8_empty.npy", codes_info), "shape 0x4x5x3"));
  EXPECT_TRUE(mentions(dump_refusal("float32_v1.npy", codes_info), "-6.25, which int8 cannot"));
  EXPECT_TRUE(mentions(dump_refusal("int8_v1.npy", reals_info), "holds int8 codes"));
  EXPECT_TRUE(mentions(dump_refusal("int8_v1.npy", {DType::uint8, {1, 4, 5, 3}}), "-type int8"));
  EXPECT_TRUE(mentions(dump_refusal("int8_v1.npy", {DType::int8, {1, 5, 4, 3}}), "another order"));
  EXPECT_TRUE(mentions(dump_refusal("int8_channels_padded_16.bin", codes_info), "NHWC16"));
  EXPECT_TRUE(mentions(dump_refusal("both.npz", codes_info), "\"c_outputs_1\""));
  EXPECT_TRUE(mentions(dump_refusal("missing.npy", codes_info), "missing.npy: cannot read"));
}

TEST(Dumps, EveryTruncationOfABinaryFileIsRefused) {
  for (const char* file : {"int8_v1.npy", "int8_v2.npy", "int8.bin"}) {
    const std::string whole = content_of(dumps / file);
    for (std::size_t size = 0; size < whole.size(); ++size) {
      const Bytes cut = Bytes::copy_of(whole.substr(0, size));
      EXPECT_THROW(conform(parse_stored(cut, file, "", 60), codes_info), BadInput) << size;
    }
  }
}

TEST(Dumps, ACorruptMemberAndAHugeClaimAreRefused) {
  std::string archive = content_of(dumps / "both.npz");
  archive[archive.find(codes)] ^= 1;
  EXPECT_TRUE(mentions(refusal_of([&] { NpzArchive(Bytes::copy_of(archive)).read("c_outputs_1"); }),
                       "CRC"));
  const Bytes claim = Bytes::copy_of(npy_header({DType::int32, {100000, 100000}}));
  EXPECT_TRUE(mentions(refusal_of([&] { parse_npy(claim); }), "limit of 1024 MiB"));
}

TEST(Dumps, ACompressedMemberIsRightOrRefused) {
  const std::string archive = content_of(dumps / "both_compressed.npz");
  for (std::size_t i = 0; i < archive.size(); ++i) {
    std::string changed = archive;
    changed[i] ^= 4;
    std::string read = codes;
    refusal_of(
        [&] { read = bytes_of(NpzArchive(Bytes::copy_of(changed)).read("c_outputs_1").values); });
    EXPECT_EQ(read, codes) << i;
  }
  EXPECT_TRUE(
      mentions(refusal_of([&] { NpzArchive(Bytes::copy_of(archive)).read("c_outputs_1", 100); }),
               "unpacked, its 188 bytes exceed the limit"));
}

TEST(Dumps, TextReadsAsPeopleTypeAndSaveIt) {
  const TensorInfo four{DType::int8, {2, 2}};
  for (const char* text : {"1 -2\r3 4", "\xEF\xBB\xBF+1;-2\r\n3;4\r\n", "[[1, -2],\n [3, 4]]",
                           "layer 7\nc0,c1\n\"1\",\"-2\"\n\n+3,4.0", "# 2 x 2\n1\t-2\n3\t4 // end",
                           "array([[1, -2],\n [3, 4]], dtype=int8)", "tensor([[1, -2],\n [3, 4]])",
                           "0x01 0xFE 0x03 0x04", "out:0, QAsymmS8 : 1 -2 3 4",
                           "int8_t x[2][2] = {{1, -2}, {03, 4U}};"}) {
    EXPECT_EQ(text_bytes(text, four), "\1\xFE\3\4") << text;
  }
  const auto refusal = [&](const char* text) {
    return refusal_of([&] { text_bytes(text, four); });
  };
  EXPECT_TRUE(mentions(refusal("1,5;2,5"), "commas inside its cells"));
  EXPECT_TRUE(mentions(refusal("1 2\n3 four"), "line 2: \"four\" is not a number"));
  EXPECT_TRUE(mentions(refusal("[1 2 ... 4]"), "np.save"));
  EXPECT_TRUE(mentions(refusal("1,(2),3,4"), "minus sign"));
  EXPECT_TRUE(mentions(refusal("n/a 2\n3 4"), "line 1 starts with no number"));
  EXPECT_TRUE(mentions(refusal("c0,c1\n1,2\n,4"), "line 3 has an empty cell"));
  EXPECT_TRUE(mentions(refusal("1,#N/A\n3,4"), "\"#N/A\" is not a number"));
  EXPECT_TRUE(mentions(refusal("1 2 3"), "3 values"));
  EXPECT_TRUE(mentions(refusal("1 2 3 200"), "200, which int8 cannot hold"));
  EXPECT_TRUE(mentions(refusal("x[] = {1, 2, 3, 4"), "closing brace"));
  EXPECT_TRUE(mentions(refusal("a[] = {1, 2}; b[] = {3, 4};"), "more than one C array"));
}

TEST(Dumps, AWrittenFileIsTheOneThatNumPyWrites) {
  EXPECT_EQ(npy_header(codes_info) + codes, content_of(dumps / "int8_v1.npy"));
  EXPECT_EQ(npy_header({DType::float32, {}}) + reals.substr(0, 4),
            content_of(dumps / "float32_0d.npy"));
}

}  // namespace qnpu::tool::test
