#include "formats/recordings.hpp"
#include "formats/support.hpp"

namespace qnpu {
namespace {

void expect_reproduced(const test::Recording& recording, Isa isa) {
  SCOPED_TRACE(recording.file + " on " + name(isa));
  const Result<Format> format = find_format(recording.format, recording.engine);
  ASSERT_TRUE(test::succeeds(format));
  FormatArrays given;
  for (const auto& [key, array] : recording.arrays) {
    if (format->takes_scales && (key == "scales" || key == "zero_points")) {
      given[key] = array;
    }
  }
  auto made =
      quantize_arrays(*format, recording.arrays.at("input").view(), given, test::on_tier(isa));
  ASSERT_TRUE(test::succeeds(made));
  auto back = dequantize_arrays(*format, *made, DType::float32, test::on_tier(isa));
  ASSERT_TRUE(test::succeeds(back));
  // MatMulNBits dequantizes by a product with the identity, which loses the sign of zero.
  for (std::int64_t i = 0; detail::is_matmul_nbits(*format) && i < back->elements(); ++i) {
    back->set(i, back->get(i) + 0.0);
  }
  (*made)["dequantized"] = *back;
  for (const auto& [key, array] : recording.arrays) {
    if (key != "input") {
      ASSERT_EQ(made->count(key), 1U) << key;
      EXPECT_TRUE(test::same_array(made->at(key), array)) << key;
    }
  }
}

TEST(EveryRecording, IsReproducedOnEveryTier) {
  const std::vector<test::Recording> recordings = test::recordings_in("formats/recorded");
  ASSERT_GE(recordings.size(), 27U);
  for (const test::Recording& recording : recordings) {
    expect_reproduced(recording, Isa::reference);
    for (const Isa isa : test::vector_tiers()) {
      expect_reproduced(recording, isa);
    }
  }
}

}  // namespace
}  // namespace qnpu
