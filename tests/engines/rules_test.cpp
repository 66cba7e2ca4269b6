#include <gtest/gtest.h>

#include <set>
#include <string>

#include "qnpu/check/check_case.hpp"
#include "qnpu/io/engine_file.hpp"
#include "support/recorded.hpp"
#include "support/rules.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

using test::deciding_rule;
using test::rules_in;

TEST(EveryRule, UsesTheWordsOfAnOperator) {
  for (const Engine& engine : all_engines) {
    for (const Rule* rule : rules_in(engine)) {
      const std::optional<Operator> op = parse_operator(rule->op);
      ASSERT_TRUE(op) << engine.name << ' ' << rule->op;
      EXPECT_EQ(check_rule(*rule, info_of(*op).signature.words).message(), "ok") << engine.name;
    }
  }
}

TEST(EveryRule, HasARecordingOrIsMarkedAsRead) {
  std::set<const Rule*> taken;
  for (const auto& [label, call] : test::recorded_cases()) {
    taken.insert(deciding_rule(call));
  }
  // These differ from qnpu in their tails, and so show the rule that the engine follows there.
  io::for_each_case(QNPU_TEST_DATA "/tails/engines.jsonl", {}, [&](const io::CaseEntry& entry) {
    ASSERT_TRUE(entry.call) << entry.error;
    Case call = *entry.call;
    EXPECT_EQ(check_case(call).verdict, Verdict::close) << entry.name;
    taken.insert(deciding_rule(call));
    call.engine.is_in_tail = true;
    taken.insert(deciding_rule(call));
  });
  for (const Engine& engine : all_engines) {
    for (const Rule* rule : rules_in(engine)) {
      EXPECT_EQ(rule->provenance == Provenance::recorded, taken.count(rule) == 1)
          << "Mark this rule " << (taken.count(rule) == 1 ? "`recorded`" : "`read`") << ": "
          << engine.name << ' ' << rule->op << ' ' << rule->form << ' ' << rule->when.conditions
          << ", for the types 0x" << std::hex << rule->when.types;
    }
  }
}

TEST(EngineFile, OfEveryEngineGivesItsRecordedBytes) {
  for (auto [label, call] : test::recorded_cases()) {
    const RuleTable* built_in = call.engine.rules;
    call.engine = io::parse_engine_text(io::engine_text(call.engine));
    ASSERT_NE(call.engine.rules, built_in);
    EXPECT_TRUE(test::gives_outputs(run_case(call), call)) << label;
  }
}

Case add_of_halves(const Engine& engine) {
  const Tensor input = test::tensor_of({DType::int8, {2}, {0.25F, 0}}, {1, -1});
  return {Add{}, {input, input}, {Tensor({DType::int8, {2}, {1.0F, 0}})}, engine};
}

TEST(EngineFile, PutsItsRulesBeforeThoseOfItsBase) {
  const Engine mine = io::parse_engine_text(R"({"name": "mine", "base": "tflite", "rules": [
      {"op": "add", "types": "int8", "when": "!broadcast", "form": "weighted", "parameter": 16,
       "rounding": "single_round"}]})");
  EXPECT_EQ(run_case(add_of_halves(Engine::tflite())).value().at(0).get(1), -1);
  EXPECT_EQ(run_case(add_of_halves(mine)).value().at(0).get(1), 0);
  Case difference = add_of_halves(mine);
  difference.op = Sub{};
  EXPECT_TRUE(run_case(difference).ok());
}

TEST(EngineFile, HasNoOperatorThatItDoesNotList) {
  const Engine mine = io::parse_engine_text(
      R"({"name": "mine", "rules": [{"op": "add", "types": ["uint8"], "form": "reals"}]})");
  Case call = add_of_halves(mine);
  EXPECT_TRUE(test::refuses(run_case(call), "the engine mine has no arithmetic for such int8"));
  call.op = Mul{};
  EXPECT_TRUE(test::refuses(run_case(call), "the engine mine has no arithmetic for this operator"));
}

TEST(EngineFile, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> faults[] = {
      {R"({"rules": [{"op": "ad", "form": "reals"}]})", "rules[0]: unknown op"},
      {R"({"rules": [{"op": "add", "form": "real"}]})", "the forms are: lifted lifted_once"},
      {R"({"rules": [{"op": "add", "form": "reals", "when": "wide"}]})",
       "conditions are: broadcast"},
      {R"({"rules": [{"op": "add", "form": "reals", "round": 1}]})", "unknown key"},
      {R"({"rules": [{"op": "reshape", "form": "x"}]})", "reshape takes no rule"},
      {R"({"base": "tflite", "rounding": "up"})", "is not one of single_round"},
      {R"({"name": "empty"})", "it has no rules"}};
  for (const auto& [text, words] : faults) {
    std::string message = "no refusal";
    try {
      io::parse_engine_text(text);
    } catch (const io::BadInput& error) {
      message = error.what();
    }
    EXPECT_NE(message.find(words), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace qnpu
