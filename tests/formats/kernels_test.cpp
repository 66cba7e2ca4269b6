#include "formats/support.hpp"
#include "support/serial_pool.hpp"

namespace qnpu {
namespace {

/// Each stretch of 512 has a character of its own, so that most tiles stay with the kernels.
Tensor awkward_reals(test::Dice& dice, const Shape& shape, bool has_non_finite) {
  std::vector<float> values(static_cast<std::size_t>(shape.elements()));
  std::normal_distribution<float> normal;
  int kind = 0;
  float scale = 1;
  for (std::size_t i = 0; i < values.size(); ++i) {
    kind = i % 512 == 0 ? dice.between(0, 9) : kind;
    if (i % 32 == 0) {
      scale = kind == 0   ? dice.scale(-149, 120)
              : kind == 1 ? dice.scale(-40, 25)
                          : dice.scale(-8, 6);
      scale = kind == 2 && dice.one_in(2) ? 0 : scale;
    }
    float unit = normal(dice);
    if (kind >= 7) {
      unit = static_cast<float>(dice.between(-32, 32)) / 4;
    } else if (kind == 3) {
      unit = dice.one_in(2) ? std::abs(unit) : (dice.one_in(2) ? 0.0F : -0.0F);
    } else if (kind == 4) {
      unit = unit / 1024 - 1;
    }
    values[i] = unit * scale;
    if (kind == 9 && dice.one_in(2)) {
      values[i] = std::nextafter(values[i], dice.one_in(2) ? INFINITY : -INFINITY);
    } else if (kind == 5 && has_non_finite && dice.one_in(300)) {
      values[i] = dice.among({INFINITY, -INFINITY, NAN, -NAN});
    }
  }
  return test::reals_of(values, shape);
}

std::vector<Format> every_way_to_make(const Format& format) {
  std::vector<Format> ways;
  for (const Library& library : all_libraries) {
    if (library.makes(format.name)) {
      ways.push_back(*find_format(format.name, library.engine));
      if (ways.back().takes_scales && is_float(format.element)) {
        ways.push_back(ways.back().with_given_scales());
      }
    }
  }
  return ways;
}

void expect_tiers_agree(const Format& format, const Tensor& reals) {
  const auto expected = quantize_arrays(format, reals.view(), {}, test::on_tier(Isa::reference));
  ASSERT_TRUE(test::succeeds(expected));
  for (const Isa isa : test::vector_tiers()) {
    const auto actual = quantize_arrays(format, reals.view(), {}, test::on_tier(isa));
    ASSERT_TRUE(test::succeeds(actual));
    for (const auto& [key, array] : *expected) {
      EXPECT_TRUE(test::same_array(actual->at(key), array)) << key << " on " << name(isa);
    }
  }
}

TEST(EveryFormat, QuantizesAlikeOnEveryTier) {
  test::Dice dice(1);
  for (const Format& listed : all_formats) {
    for (Format format : every_way_to_make(listed)) {
      Shape shape = {dice.between(1, 3), 256 * dice.between(5, 13)};
      if (format.takes_short_blocks()) {
        format.block = dice.among({16, 32, 128, 256, format.scaling == Scaling::given ? 24 : 64});
        shape[1] -= dice.one_in(3) ? dice.between(1, 40) : 0;
        format.axis = format.scaling == Scaling::given && dice.one_in(4) ? 0 : -1;
      }
      SCOPED_TRACE(std::string(format.name) + " by " + format.engine);
      expect_tiers_agree(format, awkward_reals(dice, shape, detail::takes_element(format, NAN)));
    }
  }
}

TEST(EveryFormat, ReadsAnyBytesAlikeOnEveryTier) {
  test::Dice dice(2);
  for (const Format& listed : all_formats) {
    for (const Format& format : every_way_to_make(listed)) {
      SCOPED_TRACE(std::string(format.name) + " by " + format.engine);
      FormatArrays arrays = *quantize_arrays(format, test::normal_reals(dice, {3, 768}).view());
      for (auto& [key, array] : arrays) {
        // The last tiles keep their usual codes.
        for (std::int64_t i = 0; !is_float(array.info().dtype) && i < array.elements() / 2; ++i) {
          array.set(i, dice.bits());
        }
      }
      if (format.packs() && dice.one_in(2)) {
        arrays.erase("codes");
      }
      const DType real =
          dice.among({DType::float32, DType::float32, DType::float16, DType::bfloat16});
      const auto expected = dequantize_arrays(format, arrays, real, test::on_tier(Isa::reference));
      ASSERT_TRUE(test::succeeds(expected));
      for (const Isa isa : test::vector_tiers()) {
        EXPECT_TRUE(test::same_array(*dequantize_arrays(format, arrays, real, test::on_tier(isa)),
                                     *expected))
            << name(isa);
      }
    }
  }
}

TEST(EveryFormat, HasKernelsForUsualNumbers) {
  test::Dice dice(3);
  Tensor reals = test::normal_reals(dice, {4096});
  for (std::int64_t i = 0; i < 4096; ++i) {
    reals.set(i, std::abs(reals.get(i)));
  }
  std::vector<std::uint8_t> codes(8192);
  std::vector<float> scales(256, 1.0F);
  std::vector<std::uint8_t> zero_points(256);
  std::vector<float> back(4096);
  auto* scale_bytes = reinterpret_cast<std::uint8_t*>(scales.data());
  for (const Format& listed : all_formats) {
    for (const Format& format : every_way_to_make(listed)) {
      if (detail::is_cast_to_halves(format)) {
        continue;
      }
      const simd::FormatJob job(format);
      EXPECT_TRUE(job.encodes && job.decodes) << format.name << " by " << format.engine;
      for (const Isa isa : test::vector_tiers()) {
        std::fill(scales.begin(), scales.end(), 1.0F);
        with_tier(isa, [&](auto tier) {
          using Tier = decltype(tier);
          EXPECT_EQ(simd::encode_tiles<Tier>(job, static_cast<const float*>(reals.data()), 4096,
                                             {codes.data(), scale_bytes, zero_points.data()}),
                    4096)
              << format.name << " by " << format.engine;
          EXPECT_EQ(simd::decode_tiles<Tier>(job, {codes.data(), scale_bytes, zero_points.data()},
                                             4096, back.data()),
                    4096)
              << format.name;
        });
      }
    }
  }
}

TEST(EveryFormat, TakesHalvesAsTheirValuesInAnyNumberOfThreads) {
  test::Dice dice(4);
  test::SerialPool pool;
  Options threaded;
  threaded.executor = &pool;
  for (const Format& listed : all_formats) {
    const Format format = *find_format(listed.name);
    const DType half = dice.one_in(2) ? DType::float16 : DType::bfloat16;
    const Format cast = *find_format(name(half));
    const Shape shape = {has_vector_kernels ? 67 : 1, 768};
    const FormatArrays narrow = *quantize_arrays(cast, test::normal_reals(dice, shape).view());
    const FormatArrays expected = *quantize_arrays(format, dequantize_arrays(cast, narrow)->view());
    const auto actual = quantize_arrays(
        format, narrow.at("codes").described_as({half, shape}).view(), {}, threaded);
    ASSERT_TRUE(test::succeeds(actual));
    for (const auto& [key, array] : expected) {
      EXPECT_TRUE(test::same_array(actual->at(key), array)) << format.name << " " << key;
    }
  }
}

TEST(Halves, HaveTheirCodesAtEveryLengthAndAlignment) {
  constexpr std::uint16_t untouched = 0x1234;
  test::Dice dice(5);
  for (int round = 0; round < 400; ++round) {
    const Format format = *find_format(dice.among({"float16", "bfloat16"}),
                                       dice.among({"ml-dtypes", "pytorch", "ggml"}));
    const auto count =
        dice.between(std::size_t{1}, std::size_t{200}) + (round % 50 == 0 ? 16384 : 0);
    const auto offset = static_cast<std::size_t>(dice.between(0, 32));
    std::vector<float> reals(count);
    std::vector<std::uint16_t> expected(offset + count + 32, untouched);
    for (std::size_t i = 0; i < count; ++i) {
      reals[i] = detail::bit_cast<float>(static_cast<std::uint32_t>(dice.bits()));
      expected[offset + i] =
          static_cast<std::uint16_t>(cast_code(format.element, format.rules, reals[i]));
    }
    const Shape shape = {static_cast<std::int64_t>(count)};
    for (const Isa isa : test::vector_tiers()) {
      std::vector<std::uint16_t> codes(expected.size(), untouched);
      FormatBuffers buffers{{codes.data() + offset, 2 * shape[0]}};
      ASSERT_TRUE(quantize(format, TensorView(reals, shape), buffers, test::on_tier(isa)).ok());
      ASSERT_EQ(codes, expected) << format.name << " by " << format.engine << " on " << name(isa);

      std::vector<float> back(expected.size(), 1.0F);
      const TensorView target(back.data() + offset, shape);
      ASSERT_TRUE(dequantize(format, buffers, target, test::on_tier(isa)).ok());
      for (std::size_t i = 0; i < back.size(); ++i) {
        const float value = i - offset < count ? cast_value(format.element, codes[i]) : 1.0F;
        ASSERT_TRUE(back[i] == value || (std::isnan(back[i]) && std::isnan(value))) << i;
      }
    }
  }
}

TEST(Formats, ChooseIntegerScalesFromEachBlocksFiniteNumbers) {
  const Tensor reals = test::reals_of({7, -14, 3.5F, INFINITY, 0, 0, -28, NAN, 0}, {3, 3});
  const auto scales_along = [&](int axis, const Tensor& input) {
    Format format = *find_format("int4");
    format.block = 2;
    format.axis = axis;
    return quantize_arrays(format, input.view())->at("scales");
  };
  for (const DType real : {DType::float32, DType::float16, DType::bfloat16}) {
    const Format cast = *find_format("bfloat16");
    const Tensor input = *dequantize_arrays(cast, *quantize_arrays(cast, reals.view()), real);
    EXPECT_TRUE(
        test::same_array(scales_along(1, input), test::reals_of({2, 0.5F, 1, 1, 4, 1}, {3, 2})));
    EXPECT_TRUE(
        test::same_array(scales_along(0, input), test::reals_of({1, 2, 0.5F, 4, 1, 1}, {2, 3})));
  }
}

TEST(Formats, RefuseWhatTheyHaveNoResultFor) {
  using test::refuses;
  std::vector<float> values(1024, 1.0F);
  const auto quantized = [&](const char* format, const Shape& shape, const char* engine = "") {
    return quantize_arrays(*find_format(format, engine), TensorView(values, shape));
  };
  EXPECT_TRUE(
      refuses(quantized("mxfp4", {2, 48}), "48 elements, which is no multiple of the block of 32"));
  EXPECT_TRUE(refuses(quantized("gguf_q4_k", {4, 128}), "block of 256"));
  values[700] = NAN;
  for (const char* format : {"nvfp4", "gguf_q4_0", "gguf_q6_k", "gguf_mxfp4"}) {
    EXPECT_TRUE(refuses(quantized(format, {4, 256}), "element 700 is nan"));
  }
  EXPECT_TRUE(refuses(quantized("uint4", {4, 256}, "onnxruntime-nbits"), "element 700"));
  EXPECT_EQ(quantized("mxfp4", {4, 256})->at("scales").get(700 / 32), 255);
  EXPECT_TRUE(refuses(find_format("mxfp4", "ggml"), "does not make mxfp4"));

  const FormatArrays transposed = {{"scales", test::reals_of(std::vector<float>(32, 1), {8, 4})}};
  EXPECT_TRUE(
      refuses(quantize_arrays(*find_format("int4"), TensorView(values, {4, 256}), transposed),
              "`scales` is 8x4, and must be its transpose"));

  std::vector<std::uint8_t> codes(1023);
  std::vector<std::uint8_t> scales(32);
  FormatBuffers buffers{codes, scales};
  EXPECT_TRUE(refuses(quantize(*find_format("mxfp4"), TensorView(values, {1024}), buffers),
                      "the codes need 1024 bytes"));
  codes.resize(1055);
  buffers = {codes, {codes.data() + 1023, 32}};
  EXPECT_TRUE(refuses(quantize(*find_format("mxfp4"), TensorView(values, {1024}), buffers),
                      "the scales overlap the codes"));
}

TEST(Formats, WrapAScaleOnlyUnderTheNameOfALibraryThatDoes) {
  const std::vector<float> tiny(32, 0x1p-130F);
  const auto first_byte = [&](const char* format, const char* engine, const char* key) {
    return quantize_arrays(*find_format(format, engine), TensorView(tiny, {32}))->at(key).get(0);
  };
  EXPECT_EQ(first_byte("gguf_mxfp4", "", "bytes"), 0);
  EXPECT_EQ(first_byte("gguf_mxfp4", "ggml", "bytes"), 251);
  EXPECT_EQ(first_byte("mxfp4", "", "scales"), 0);
  EXPECT_EQ(first_byte("mxfp4", "mlx", "scales"), 251);
}

static_assert(cast_code(DType::float8_e4m3fn, {}, 1000) == 0x7e);
static_assert(SmallFloat(DType::float4_e2m1fn).largest() == 6);
static_assert(find_format("nvfp4")->bits_per_element() == 4.5);

}  // namespace
}  // namespace qnpu
