// The recorded cases tell an engine's rounding scheme from every other.
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "qnpu/check/compare.hpp"
#include "qnpu/check/takes_rounding.hpp"
#include "qnpu/io/case_file.hpp"

namespace qnpu {
namespace {

bool gives_recorded_output(const Case& call) {
  const Result<std::vector<Tensor>> outputs = run_case(call);
  EXPECT_TRUE(outputs.ok()) << outputs.status().message();
  return outputs.ok() && compare(outputs->front().view(), call.outputs[0].view())->passes();
}

std::set<Rounding> schemes_refuted_by(const Case& call, const std::string& label) {
  std::set<Rounding> refuted;
  for (const Rounding rounding : all_roundings) {
    Case changed = call;
    changed.engine = call.engine.with_rounding(rounding);
    if (!gives_recorded_output(changed)) {
      EXPECT_TRUE(takes_rounding(call)) << label;
      refuted.insert(rounding);
    }
  }
  return refuted;
}

/// For each engine's name, the schemes under which one of its cases fails.
std::map<std::string, std::set<Rounding>> refuted_schemes() {
  std::map<std::string, std::set<Rounding>> refuted;
  for (const auto& file : std::filesystem::directory_iterator(QNPU_TEST_DATA "/cases")) {
    io::for_each_case(file.path(), {}, [&](const io::CaseEntry& entry) {
      const Case recorded = entry.call.value_or(Case{});
      ASSERT_TRUE(gives_recorded_output(recorded)) << entry.name << entry.error;
      // Releases share most of their rows, so a recording counts for each one that reproduces it.
      for (const Engine& release : all_engines) {
        Case call = recorded;
        call.engine = release;
        if (bare_name(release.name) == bare_name(recorded.engine.name) && run_case(call).ok() &&
            gives_recorded_output(call)) {
          refuted[release.name].merge(schemes_refuted_by(call, entry.name));
        }
      }
    });
  }
  return refuted;
}

TEST(RecordedCases, EachWrongSchemeFailsInEachEngine) {
  auto refuted = refuted_schemes();
  for (const Engine& engine : all_engines) {
    if (engine.rules->rows[0].provenance == Provenance::read && engine.rules->shared != nullptr) {
      continue;  // It has no recordings yet.
    }
    if (engine.rules == &rules::litert_default) {
      continue;
    }
    // ONNX's evaluator has no scheme: it is the biased one in double, which rarely differs.
    const Rounding own = engine.product.formula == Formula::scheme ? engine.product.rounding
                                                                   : Rounding::fp32_even_biased;
    for (const Rounding rounding : all_roundings) {
      EXPECT_TRUE(rounding == own || refuted[engine.name].count(rounding) == 1)
          << "the cases of " << engine.name << " also pass with " << name(rounding);
    }
  }
}

}  // namespace
}  // namespace qnpu
