// Each fault is written here in its own way, and not with the checker's table.
#include "formats/support.hpp"
#include "qnpu/check/check_format.hpp"
#include "qnpu/check/check_packing.hpp"

namespace qnpu {
namespace {

using Causes = std::vector<std::string>;

/// A right archive, whose arrays may be spoilt in place.
struct Archive {
  Format format;
  FormatArrays arrays;

  Archive(const char* named, const char* engine, const Tensor& input)
      : format(*find_format(named, engine)), arrays(*quantize_arrays(format, input.view())) {
    arrays["dequantized"] = *dequantize_arrays(format, arrays);
    arrays["input"] = input;
    EXPECT_EQ(report().verdict, Verdict::match);
  }

  Tensor& operator[](const char* key) { return arrays.at(key); }
  void keep(std::initializer_list<const char*> keys) {
    FormatArrays kept;
    for (const char* key : keys) {
      kept[key] = arrays.at(key);
    }
    arrays = kept;
  }
  template <class Value>
  void fill(const char* key, Value value_at) {
    Tensor changed = *arrays.at(key).clone();
    for (std::int64_t i = 0; i < changed.elements(); ++i) {
      changed.set(i, value_at(i));
    }
    arrays[key] = changed;
  }
  int byte(const char* key, std::int64_t i) const {
    return static_cast<int>(arrays.at(key).get(i));
  }
  float real(const char* key, std::int64_t i) const {
    return static_cast<float>(arrays.at(key).get(i));
  }
  float magnitude(std::int64_t block) const {
    return detail::extremes_of(static_cast<const float*>(arrays.at("input").data()) + 32 * block,
                               32)
        .magnitude();
  }
  CaseReport report() const {
    const Result<CaseReport> checked = check_format(format, arrays);
    EXPECT_TRUE(test::succeeds(checked));
    return *checked;
  }
  Causes causes() const { return report().diagnosis.causes; }
};

/// Normal values cut to bfloat16, which have many ties.
Tensor coarse_weights(const Shape& shape = {8, 256}) {
  test::Dice dice(7);
  Tensor reals = test::normal_reals(dice, shape);
  for (std::int64_t i = 0; i < reals.elements(); ++i) {
    write_bits(DType::float32, reals.data(), i,
               read_bits(DType::float32, reals.data(), i) & 0xffff0000);
  }
  return reals;
}

// https://github.com/jax-ml/ml_dtypes/issues/260
TEST(PublicReports, OverflowGivesNanWhereOnnxRuntimeSaturates) {
  Archive archive("float8_e4m3fn", "onnxruntime", test::reals_of({1, 500, -1000}, {3}));
  archive.keep({"input", "codes"});
  archive.fill("codes", [](std::int64_t i) {
    return std::array{0x38, 0x7f, 0xff}[static_cast<std::size_t>(i)];
  });
  EXPECT_EQ(archive.causes(), Causes{"overflow-rule"});
  EXPECT_EQ(archive.report().diagnosis.fits.at(0), "ml-dtypes");
}

// https://github.com/onnx/onnx/issues/6220
TEST(PublicReports, OnlyAnInfinityEscapesSaturation) {
  Archive archive("float8_e4m3fnuz", "onnx", test::reals_of({1000, INFINITY}, {2}));
  archive.keep({"input", "codes"});
  archive["codes"].set(1, 0x80);
  EXPECT_EQ(archive.causes(), Causes{"overflow-rule"});
  EXPECT_NE(archive.report().message.find("but for an infinity"), std::string::npos);
}

// https://github.com/ROCm/aiter/issues/974
TEST(PublicReports, Mxfp4TiesGoAwayFromZero) {
  Archive archive("mxfp4", "ocp", coarse_weights());
  archive.keep({"input", "codes", "scales"});
  archive.fill("codes", [&](std::int64_t i) {
    const float steps = std::ldexp(archive.real("input", i), 127 - archive.byte("scales", i / 32));
    int code = std::signbit(steps) ? 8 : 0;
    for (const float tie : {0.25F, 0.75F, 1.25F, 1.75F, 2.5F, 3.5F, 5.0F}) {
      code += std::abs(steps) >= tie ? 1 : 0;
    }
    return code;
  });
  EXPECT_EQ(archive.causes(), Causes{"tie-rule"});
}

// https://github.com/ml-explore/mlx/pull/4353
TEST(PublicReports, MxScalesGoToTheNearest) {
  Archive archive("mxfp8_e4m3", "mlx", coarse_weights());
  archive.keep({"input", "scales"});
  archive.fill("scales", [&](std::int64_t i) {
    return 127 + std::lround(std::log2(archive.magnitude(i) / 448));
  });
  EXPECT_EQ(archive.causes(), Causes{"scale-rule"});
}

// https://github.com/ROCm/FlyDSL/pull/590
TEST(PublicReports, TheScaleRuleIsBelowTheCheckpoints) {
  Archive archive("mxfp4", "torchao-rceil", coarse_weights());
  archive.keep({"input", "scales"});
  archive.fill("scales", [&](std::int64_t i) { return 125 + std::ilogb(archive.magnitude(i)); });
  EXPECT_EQ(archive.causes(), Causes{"scale-rule"});
  EXPECT_EQ(archive.report().diagnosis.fits.at(0), "ocp");
}

// https://github.com/modular/modular/issues/6600
TEST(PublicReports, TheTensorScaleMultipliesWhereItShouldDivide) {
  Archive archive("nvfp4", "compressed-tensors", coarse_weights());
  archive.arrays.erase("input");
  archive.fill("dequantized", [&](std::int64_t i) {
    const auto value = [&](DType type, const char* key, std::int64_t at) {
      return cast_value(type, static_cast<std::uint32_t>(archive.byte(key, at)));
    };
    return value(DType::float4_e2m1fn, "codes", i) *
           (value(DType::float8_e4m3fn, "scales", i / 16) * archive.real("tensor_scale", 0));
  });
  EXPECT_EQ(archive.causes(), Causes{"tensor-scale"});
}

// https://github.com/vllm-project/vllm/pull/38148
TEST(PublicReports, StalePaddingLiesAmongSwizzledScales) {
  Archive archive("nvfp4", "", coarse_weights());
  archive.arrays["swizzled"] = *swizzle_scales(archive["scales"]);
  EXPECT_EQ(archive.report().verdict, Verdict::match);
  archive["swizzled"].set(archive["swizzled"].elements() - 1, 0x7f);
  EXPECT_EQ(archive.causes(), Causes{"swizzle-padding"});
}

// https://github.com/vllm-project/vllm/pull/26092
TEST(PublicReports, GptqV2IsReadAsV1) {
  const Archive plain("uint4", "onnxruntime-nbits", coarse_weights());
  const PackedLayout v2 = *find_packed_layout("gptq_v2");
  FormatArrays arrays = *repack_weights(*find_packed_layout("plain"), v2, plain.arrays);
  arrays["dequantized"] = *detail::real_weights(
      *unpack_weights(*find_packed_layout("gptq"), arrays), 0, DType::float32);
  EXPECT_EQ(check_packed_weights(v2, arrays)->diagnosis.causes, Causes{"zero-point"});
}

// https://github.com/ROCm/hip-ep/pull/162
TEST(PublicReports, PackedZeroPointsAreReadAsHalves) {
  Archive archive("uint4", "onnxruntime-nbits", coarse_weights());
  const Tensor memory = *detail::resized_bytes(archive["packed_zero_points"], {1000});
  archive.fill("dequantized", [&](std::int64_t i) {
    const auto zero_point = static_cast<float>(read_value(DType::float16, memory.data(), i / 32));
    return (archive.real("codes", i) - zero_point) * archive.real("scales", i / 32);
  });
  EXPECT_EQ(archive.causes(), Causes{"zero-point-type"});
}

// https://github.com/microsoft/onnxruntime/pull/26506
TEST(PublicReports, ZeroPointsAreIndexedWithoutTheirPadding) {
  Archive archive("uint4", "onnxruntime-nbits", coarse_weights({8, 96}));
  archive.fill("dequantized", [&](std::int64_t i) {
    const int zero_point = archive.byte("packed_zero_points", i / 64) >> (i / 32 % 2 * 4) & 15;
    return static_cast<float>(archive.byte("codes", i) - zero_point) *
           archive.real("scales", i / 32);
  });
  EXPECT_EQ(archive.causes(), Causes{"zero-point-padding"});
}

// https://github.com/ggml-org/llama.cpp/pull/25353
TEST(PublicReports, FusedMultiplyAddsChangeTheCodes) {
  Archive archive("gguf_q4_0", "ggml", coarse_weights({128, 1024}));
  archive.keep({"input", "bytes"});
  const auto* reals = static_cast<const float*>(archive["input"].data());
  archive.fill("bytes", [&](std::int64_t i) {
    const float* block = reals + i / 18 * 32;
    const float factor = 1 / (detail::extremes_of(block, 32).extreme / -8);
    const auto code = [&](std::int64_t j) {
      return std::min(15, static_cast<int>(std::fma(block[j], factor, 8.5F)));
    };
    return i % 18 < 2 ? archive.byte("bytes", i) : code(i % 18 - 2) | code(i % 18 + 14) << 4;
  });
  EXPECT_EQ(archive.causes(), Causes{"fused-multiply-add"});
}

TEST(FormatCheck, NamesNibblesInTheWrongOrder) {
  for (const auto& [format, key] : {std::pair("mxfp4", "packed"), std::pair("int4", "packed"),
                                    std::pair("gguf_q4_0", "bytes")}) {
    Archive archive(format, "", coarse_weights());
    archive.fill(key, [&, key = key](std::int64_t i) {
      const int pair = archive.byte(key, i);
      return key == std::string("bytes") && i % 18 < 2 ? pair : (pair >> 4 | pair << 4) & 255;
    });
    EXPECT_EQ(archive.causes(), Causes{"nibble-order"}) << format;
  }
  Archive archive("mxfp4", "", coarse_weights());
  archive.fill("packed", [&](std::int64_t i) {
    return archive.byte("codes", i / 16 * 16 + i) | archive.byte("codes", i / 16 * 16 + i + 16)
                                                        << 4;
  });
  EXPECT_EQ(archive.causes(), Causes{"nibble-order"});
}

TEST(FormatCheck, NamesAZeroPointThatIsOffByOne) {
  Archive stored("uint4", "onnxruntime-nbits", coarse_weights());
  Archive read = stored;
  stored.arrays.erase("packed_zero_points");
  stored.fill("zero_points", [&](std::int64_t i) { return stored.byte("zero_points", i) - 1; });
  EXPECT_EQ(stored.causes(), Causes{"zero-point"});
  read.fill("dequantized", [&](std::int64_t i) {
    return (read.real("codes", i) - read.real("zero_points", i / 32) - 1) *
           read.real("scales", i / 32);
  });
  EXPECT_EQ(read.causes(), Causes{"zero-point"});
}

TEST(FormatCheck, NamesAnInvertedTensorScaleInALargeTensor) {
  Archive archive("nvfp4", "torchao", coarse_weights({96, 1024}));
  archive["tensor_scale"].set(0, 1 / archive["tensor_scale"].get(0));
  EXPECT_EQ(archive.causes(), Causes{"tensor-scale"});
}

TEST(FormatCheck, NamesAMissingOrNeedlessSwizzle) {
  Archive missing("mxfp4", "", coarse_weights({130, 160}));
  Archive needless = missing;
  missing.arrays["swizzled"] = missing["scales"];
  EXPECT_EQ(missing.causes(), Causes{"swizzle"});
  needless["scales"] = *swizzle_scales(needless["scales"]);
  EXPECT_EQ(needless.causes(), Causes{"swizzle"});
}

TEST(FormatCheck, NamesWhereTheScalesOfALargeTensorLie) {
  const Archive right("mxfp4", "", coarse_weights({256, 384}));
  Archive swizzled = right;
  swizzled["scales"] = *swizzle_scales(swizzled["scales"]);
  EXPECT_EQ(swizzled.causes(), Causes{"swizzle"});

  Archive stored = right;
  stored.fill("scales",
              [&](std::int64_t i) { return right.byte("scales", i % 256 * 12 + i / 256); });
  stored["scales"] = stored["scales"].described_as({DType::uint8, {12, 256}});
  EXPECT_EQ(stored.causes(), Causes{"scale-order"});

  Archive read = right;
  read.fill("scales", [&](std::int64_t i) { return right.byte("scales", i % 12 * 256 + i / 12); });
  read["dequantized"] = *dequantize_arrays(read.format, read.arrays);
  read["scales"] = right.arrays.at("scales");
  EXPECT_EQ(read.causes(), Causes{"scale-order"});
}

TEST(FormatCheck, NamesTwoFaultsAndInventsNone) {
  Archive archive("mxfp4", "torchao-ceil", coarse_weights());
  archive.format = *find_format("mxfp4");
  archive.fill("packed", [&](std::int64_t i) {
    return archive.byte("codes", 2 * i) << 4 | archive.byte("codes", 2 * i + 1);
  });
  EXPECT_EQ(archive.causes(), (Causes{"scale-rule", "nibble-order"}));
  archive["codes"].set(77, archive.byte("codes", 77) ^ 5);
  EXPECT_EQ(archive.report().verdict, Verdict::mismatch);
  EXPECT_EQ(archive.causes(), Causes{});
}

TEST(FormatCheck, RefusesAnArchiveWithNothingToCheck) {
  Archive archive("int4", "onnx", coarse_weights());
  archive.keep({"input", "scales", "zero_points"});
  EXPECT_TRUE(test::refuses(check_format(archive.format, archive.arrays), "nothing to check"));
  archive.keep({"input"});
  EXPECT_TRUE(test::refuses(check_format(archive.format, archive.arrays), "no array `scales`"));
}

}  // namespace
}  // namespace qnpu
