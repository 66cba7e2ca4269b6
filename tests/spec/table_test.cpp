// What holds for every operator. The recorded cases supply the calls, so a new operator is tested
// as soon as it has one, and fails until it does.
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <set>
#include <string>

#include "qnpu/check/corners.hpp"
#include "qnpu/check/takes_rounding.hpp"
#include "qnpu/check/truth.hpp"
#include "support/recorded.hpp"

namespace qnpu {
namespace {

using test::gives_outputs;
using test::recorded_cases;

Result<std::vector<Tensor>> run_definition(const Case& call, int parts) {
  QNPU_LET(defined, define_case(call));
  std::vector<Tensor> outputs;
  for (const Tensor& recorded : call.outputs) {
    QNPU_LET(output, recorded.clone());
    for (std::int64_t i = 0; i < output.elements(); ++i) {
      write_bits(output.info().dtype, output.data(), i,
                 ~read_bits(output.info().dtype, output.data(), i));
    }
    outputs.push_back(output);
  }
  const std::vector<AnyView> views = mutable_views_of(outputs);
  std::vector<char> scratch(defined.definition.scratch_bytes());
  for (int index = parts - 1; index >= 0; --index) {
    defined.definition.run(defined.operands(), views, {index, parts}, scratch.data());
  }
  return outputs;
}

TEST(EveryOperator, HasItsOwnNameAndARecording) {
  std::set<std::string> recorded;
  for (const auto& [label, call] : recorded_cases()) {
    recorded.insert(name(call.op));
  }
  std::set<std::string> seen;
  for (const Operator& op : all_operators()) {
    EXPECT_TRUE(seen.insert(name(op)).second) << name(op);
    EXPECT_EQ(recorded.count(name(op)), 1U)
        << name(op) << " needs a case in tests/data/cases/*.jsonl";
  }
}

TEST(EveryOperator, GivesTheRecordedBytesByItsDefinition) {
  for (const auto& [label, call] : recorded_cases()) {
    EXPECT_TRUE(gives_outputs(run_definition(call, 3), call)) << label;
  }
}

TEST(EveryOperator, InfersAsManyElementsAsWereRecorded) {
  for (const auto& [label, call] : recorded_cases()) {
    const std::vector<AnyConstView> inputs = views_of(call.inputs);
    const Result<std::vector<Shape>> shapes = infer_shapes(call.op, inputs);
    ASSERT_EQ(shapes->size(), call.outputs.size()) << label;
    // Its output's size is the caller's choice.
    for (std::size_t i = 0; i < shapes->size() && !std::holds_alternative<TransposeConv2d>(call.op);
         ++i) {
      EXPECT_EQ((*shapes)[i].elements(), call.outputs[i].elements()) << label;
    }
  }
}

TEST(EveryOperator, ComesBackFromJsonAsTheSameCall) {
  for (const auto& [label, call] : recorded_cases()) {
    const std::string text = io::case_text(label, call, std::nullopt, "");
    std::optional<Case> back;
    io::parse_cases(text, "case.json", {}, [&](const io::CaseEntry& entry) { back = entry.call; });
    ASSERT_TRUE(back) << label;
    EXPECT_EQ(io::case_text(label, *back, std::nullopt, ""), text);
    back->engine = call.engine;
    EXPECT_TRUE(gives_outputs(run_case(*back), call)) << label;
  }
}

// Engines stray from the real result on odd scales, so the median case of each operator counts.
TEST(EveryOperator, HasARealResultNearItsCodes) {
  std::map<std::string, std::vector<double>> errors;
  for (const auto& [label, call] : recorded_cases()) {
    const std::optional<TruthComparison> found = compare_with_truth(call, call.outputs[0]);
    if (found && bits_of(call.outputs[0].info().dtype) != 16) {
      errors[name(call.op)].push_back(found->actual.largest);
    } else if (found) {
      errors[name(call.op)].push_back(found->actual.largest / 64);
    }
  }
  for (const auto& [label, call] : recorded_cases()) {
    EXPECT_TRUE(errors.count(name(call.op)) != 0 || define_case(call)->definition.is_exact())
        << label;
  }
  for (auto& [op, largest] : errors) {
    std::sort(largest.begin(), largest.end());
    EXPECT_LE(largest[largest.size() / 2], 1.5) << op;
  }
}

TEST(EveryOperator, ChangesWithTheRoundingOnlyWhereItTakesOne) {
  std::map<std::string, bool> ever_changed;
  for (const auto& [label, recorded] : recorded_cases()) {
    for (const Rounding rounding : {Rounding::truncate, Rounding::single_round}) {
      Case call = recorded;
      call.engine = call.engine.with_rounding(rounding);
      const bool changed = !gives_outputs(run_case(call), call);
      EXPECT_TRUE(!changed || takes_rounding(recorded)) << label;
      const DefinedCase defined = *define_case(recorded);
      // An inner rescale has so many bits to spare that a few cases may not show it.
      for (const Rescale& rescale : defined.definition.rescales(defined.operands())) {
        if (!rescale.is_inner) {
          ever_changed[name(call.op)] |= changed;
        }
      }
    }
  }
  for (const auto& [op, changed] : ever_changed) {
    EXPECT_TRUE(changed) << op;
  }
}

TEST(EveryOperator, ThatRoundsIsRefusedByAnEngineWithoutItsRule) {
  for (auto [label, call] : recorded_cases()) {
    // The engine's own settings say how it quantizes, and plain integers round nowhere.
    const TensorInfo& first = call.inputs[0].info();
    const bool is_plain = first.quant.empty() && call.outputs[0].info().quant.empty() &&
                          !is_float(call.outputs[0].info().dtype);
    const bool needs_rule = !define_case(call)->definition.is_exact() &&
                            !std::holds_alternative<Quantize>(call.op) && !is_plain;
    call.engine = Engine{"bare"};
    const Status status = run_case(call).status();
    if (needs_rule) {
      EXPECT_EQ(status.code(), Code::unsupported) << label;
    } else if (info_of(call.op).signature.words.forms.empty()) {
      EXPECT_TRUE(status.ok()) << label;
    }
  }
}

}  // namespace
}  // namespace qnpu
