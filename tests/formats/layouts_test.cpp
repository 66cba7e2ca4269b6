#include "formats/recordings.hpp"
#include "formats/support.hpp"
#include "qnpu/check/check_packing.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

GroupedWeights random_weights(test::Dice& dice, const Shape& shape, std::int64_t group,
                              bool is_symmetric) {
  const Shape groups = {shape[0], detail::divide_up(shape[1], group)};
  GroupedWeights weights{*Tensor::allocate({DType::uint8, shape}),
                         *Tensor::allocate({DType::uint8, groups}),
                         *Tensor::allocate({DType::float16, groups}), group};
  for (std::int64_t i = 0; i < shape.elements(); ++i) {
    weights.codes.set(i, dice.between(0, 15));
  }
  for (std::int64_t i = 0; i < groups.elements(); ++i) {
    weights.zero_points.set(i, is_symmetric ? 8 : dice.between(1, 15));
    weights.scales.set(i, dice.scale(-8, 0));
  }
  return weights;
}

void expect_same_weights(const GroupedWeights& actual, const GroupedWeights& expected) {
  EXPECT_TRUE(test::same_array(actual.codes, expected.codes));
  EXPECT_TRUE(test::same_array(*detail::real_weights(actual, 0, DType::float32),
                               *detail::real_weights(expected, 0, DType::float32)));
}

TEST(PackedLayouts, GiveTheRecordedWords) {
  const auto recordings = test::recordings_in("formats/recorded/layouts");
  ASSERT_GE(recordings.size(), 7U);
  for (const test::Recording& recording : recordings) {
    const bool is_faulty = recording.format == "gptq_zero";
    Result<PackedLayout> layout = find_packed_layout(is_faulty ? "gptq" : recording.format);
    if (is_faulty) {
      EXPECT_EQ(check_packed_weights(*layout, recording.arrays)->diagnosis.cause,
                "zero-point-overflow");
      layout->spills = true;
    }
    const auto report =
        layout ? check_packed_weights(*layout, recording.arrays) : check_swizzle(recording.arrays);
    ASSERT_TRUE(test::succeeds(report)) << recording.file;
    EXPECT_EQ(report->verdict, Verdict::match) << recording.file << ": " << report->message;
  }
}

TEST(PackedLayouts, ConvertAmongEachOtherWithoutLoss) {
  test::Dice dice(1);
  for (const PackedLayout& from : all_packed_layouts) {
    for (const PackedLayout& to : all_packed_layouts) {
      SCOPED_TRACE(std::string(from.name) + " to " + to.name);
      const bool has_rows =
          from.kind == PackingKind::kleidiai_rows || to.kind == PackingKind::kleidiai_rows;
      const GroupedWeights weights =
          random_weights(dice, {24, has_rows ? 32 : 160}, 32,
                         from.scales_key == nullptr || to.scales_key == nullptr);
      const auto moved = repack_weights(from, to, *pack_weights(from, weights));
      ASSERT_TRUE(test::succeeds(moved));
      const auto back = unpack_weights(to, *moved);
      ASSERT_TRUE(test::succeeds(back));
      expect_same_weights(*back, weights);
    }
  }
}

TEST(PackedLayouts, KeepRowsThatEndInAShortGroup) {
  test::Dice dice(2);
  const GroupedWeights weights = random_weights(dice, {5, 75}, 32, false);
  for (const char* named : {"pack_quantized", "matmul_nbits"}) {
    const PackedLayout layout = *find_packed_layout(named);
    const auto back = unpack_weights(layout, *pack_weights(layout, weights));
    ASSERT_TRUE(test::succeeds(back));
    expect_same_weights(*back, weights);
  }
}

TEST(PackedLayouts, AgreeWithTheFormatsThatTheyShare) {
  test::Dice dice(3);
  const Tensor reals = test::normal_reals(dice, {8, 96});
  for (const auto& [format, layout] :
       {std::pair(*find_format("gguf_q4_0"), "q4_0"),
        std::pair(*find_format("uint4", "onnxruntime-nbits"), "matmul_nbits")}) {
    const FormatArrays arrays = *quantize_arrays(format, reals.view());
    const auto weights = unpack_weights(*find_packed_layout(layout), arrays);
    ASSERT_TRUE(test::succeeds(weights));
    EXPECT_TRUE(test::same_array(*detail::real_weights(*weights, 0, DType::float32),
                                 *dequantize_arrays(format, arrays)));
  }
}

TEST(PackedLayouts, RefuseWhatTheyCannotHold) {
  using test::refuses;
  test::Dice dice(4);
  GroupedWeights weights = random_weights(dice, {8, 64}, 32, true);
  const auto packed = [&](const char* layout) {
    return pack_weights(*find_packed_layout(layout), weights);
  };
  EXPECT_TRUE(refuses(packed("kleidiai_qsi4cxp"), "one scale for each output"));
  FormatArrays reordered = *packed("gptq");
  reordered["g_idx"] = *detail::filled_bytes({64}, 1);
  EXPECT_TRUE(refuses(unpack_weights(*find_packed_layout("gptq"), reordered), "reorders"));
  weights.scales = test::normal_reals(dice, {8, 2});
  EXPECT_TRUE(refuses(packed("q4_0"), "exactly in float16"));
  weights.zero_points.set(0, 0);
  EXPECT_TRUE(refuses(packed("gptq"), "zero point 0 of output 0"));
  EXPECT_TRUE(refuses(packed("q4_0"), "fixes them at 8"));
  EXPECT_TRUE(test::succeeds(packed("gptq_v2")));
}

TEST(PackedLayouts, RefuseAShapeThatTheirWordsDoNotHold) {
  const auto unpacked = [](const std::vector<double>& stated) {
    const FormatArrays arrays = {
        {"packed", *detail::filled_bytes({1, 1, 8}, 0)},
        {"scales", test::tensor_of({DType::float32, {static_cast<std::int64_t>(stated[0])}}, {1})},
        {"weight_shape", test::tensor_of({DType::int64, {2}}, stated)}};
    return unpack_weights(*find_packed_layout("matmul_nbits"), arrays);
  };
  EXPECT_TRUE(test::succeeds(unpacked({1, 13})));
  EXPECT_TRUE(test::refuses(unpacked({1, 20}), "1 outputs by 20 inputs"));
  EXPECT_TRUE(test::refuses(unpacked({16, 16}), "16 outputs by 16 inputs"));
}

}  // namespace
}  // namespace qnpu
