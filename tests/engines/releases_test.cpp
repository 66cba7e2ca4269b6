#include <gtest/gtest.h>

#include <string>

#include "qnpu/check/check_case.hpp"
#include "qnpu/io/engine_file.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/names.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

std::string named(const char* text) {
  const std::optional<Engine> engine = parse_engine(text);
  return engine ? engine->name : "none";
}

TEST(Release, IsPinnedByAnyNumberThatHasItsRules) {
  static_assert(parse_engine("litert@2.1.4")->rules == &rules::litert_1_3);
  EXPECT_EQ(named("litert"), "litert");
  EXPECT_EQ(named("litert@1.3.0"), "litert@1.3");
  EXPECT_EQ(named("litert@2.3"), "litert@1.3");
  EXPECT_EQ(named("litert@2.4.1"), "litert@2.4");
  for (const char* text : {"litert@1.2", "litert@99.0", "litert@2", "litert@", "litert@2.4.",
                           "litert@2..4", "litert@2.4x", "@2.4", "cmsis-nn@1.0"}) {
    EXPECT_EQ(named(text), "none") << text;
  }
}

TEST(Release, ThatIsUnknownGetsTheKnownOnes) {
  try {
    io::engine_named("litert@1.0");
    FAIL();
  } catch (const io::BadInput& error) {
    EXPECT_NE(std::string(error.what()).find("2.4, 1.3 to 2.3"), std::string::npos);
  }
}

TEST(Release, DiffersFromItsBareNameInRulesAlone) {
  for (const Engine& engine : all_engines) {
    const Engine bare = *parse_engine(bare_name(engine.name));
    std::size_t count = 0;
    for (const Engine& release : releases_of(bare)) {
      count += release.rules == engine.rules ? 1 : 0;
    }
    EXPECT_EQ(count, 1U) << engine.name;
    Engine same = bare;
    same.name = engine.name;
    same.rules = engine.rules;
    EXPECT_EQ(io::engine_text(engine), io::engine_text(same));
  }
}

TEST(Release, OthersKeepTheRoundingAndAreNotTriedOncePinned) {
  const std::vector<Engine> both = releases_of(Engine::litert().with_rounding(Rounding::truncate));
  ASSERT_EQ(both.size(), 2U);
  EXPECT_STREQ(both[1].name, "litert@1.3");
  EXPECT_EQ(both[1].product.rounding, Rounding::truncate);
  EXPECT_EQ(releases_of(*parse_engine("litert@2.4")).size(), 1U);
  EXPECT_EQ(releases_of(*parse_engine("litert@1.3")).size(), 1U);
}

TEST(Release, AnyOneSatisfiesABareNameAndIsReported) {
  // Half a step and an odd zero point: 2 where that is added before rounding, and 1 after.
  Case call{FullyConnected{},
            {test::tensor_of({DType::int8, {1, 1}, {0.5F, 0}}, {1}),
             test::tensor_of({DType::int8, {1, 1}, {1.0F, 0}}, {1})},
            {test::tensor_of({DType::int8, {1, 1}, {1.0F, 1}}, {2})},
            Engine::onnx()};
  EXPECT_EQ(check_case(call).engine, "onnx");
  call.outputs[0].set(0, 1.0);
  const CaseReport report = check_case(call);
  EXPECT_EQ(report.verdict, Verdict::match);
  EXPECT_EQ(report.engine, "onnx@1.24");
  EXPECT_EQ(report.release, "1.24");
  call.engine = *parse_engine("onnx@1.22");
  EXPECT_EQ(check_case(call).verdict, Verdict::mismatch);
}

}  // namespace
}  // namespace qnpu
