// Finds the rule by which an engine computes a call.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "qnpu/core/status.hpp"
#include "qnpu/core/words.hpp"
#include "qnpu/engines/engine.hpp"

namespace qnpu {

/// The words that rules may use for an operator.
struct Vocabulary {
  /// The formulas that engines have for it. With none, it is the same in all and needs no rule.
  Words forms;
  /// What a rule may ask of a call, beside its type.
  Words conditions;
};

/// A rule with all that it leaves unstated filled in.
struct Chosen : RescaleRule {
  /// The form's position in the vocabulary.
  int form = 0;
  int parameter = 0;

  template <class Form>
  constexpr Form as() const {
    return static_cast<Form>(form);
  }
};

/// The engine's first rule for which `test` holds, or null.
template <class Test>
constexpr const Rule* find_rule(const Engine& engine, Test test) {
  const RuleTable own{engine.own_rules, engine.rules};
  for (const RuleTable* table = &own; table != nullptr; table = table->shared) {
    for (const Rule& rule : table->rows) {
      if (test(rule)) {
        return &rule;
      }
    }
  }
  return nullptr;
}

/// The rule with the engine's forced values in place of those that it states.
constexpr Rule as_forced(Rule rule, const Engine& engine) {
  const RescaleRule& forced = engine.forced;
  if (rule.precision != unstated<ScalePrecision> && forced.precision != unstated<ScalePrecision>) {
    rule.precision = forced.precision;
  }
  if (rule.rounding != unstated<Rounding> && forced.rounding != unstated<Rounding>) {
    rule.rounding = forced.rounding;
    rule.formula = forced.formula;
  }
  return rule;
}

namespace detail {

/// The position of a rule's condition in the vocabulary, whether it is negated or not.
constexpr int condition_index(const Vocabulary& words, Words condition) {
  return words.conditions.find(condition.text() + (*condition.text() == '!' ? 1 : 0));
}

}  // namespace detail

/// Refuses a rule with a word that its operator does not know.
constexpr Status check_rule(const Rule& rule, const Vocabulary& words) {
  if (words.forms.find(rule.form) < 0) {
    return invalid(rule.op, "a rule has the form {}; the forms are: {}", rule.form,
                   words.forms.text());
  }
  for (Words left = rule.when.conditions; !left.empty(); left = left.rest()) {
    if (detail::condition_index(words, left) < 0) {
      return invalid(rule.op, "a rule asks for {}; the conditions are: {}", rule.when.conditions,
                     words.conditions.text());
    }
  }
  return {};
}

/// `holds` tells for each of the vocabulary's conditions whether this call meets it. qnpu never
/// borrows another engine's rule.
[[gnu::noinline]] constexpr Result<Chosen> choose_rule(const Engine& engine, const char* op,
                                                       const Vocabulary& words, DType dtype,
                                                       std::initializer_list<bool> holds = {}) {
  bool has_operator = false;
  const Rule* found = find_rule(engine, [&](const Rule& rule) {
    if (!Words(rule.op).starts_as(op)) {
      return false;
    }
    has_operator = true;
    bool fits = contains(rule.when.types, dtype);
    for (Words left = rule.when.conditions; fits && !left.empty(); left = left.rest()) {
      const auto index = static_cast<std::size_t>(detail::condition_index(words, left));
      // An unknown condition must not pass for one that fails.
      if (index >= holds.size()) {
        return true;
      }
      fits = holds.begin()[index] != (*left.text() == '!');
    }
    return fits;
  });
  if (found == nullptr) {
    return has_operator
               ? unsupported(op, "the engine {} has no arithmetic for such {} input", engine.name,
                             name(dtype))
               : unsupported(op, "the engine {} has no arithmetic for this operator", engine.name);
  }
  QNPU_TRY(check_rule(*found, words));
  const Rule rule = as_forced(*found, engine);
  Chosen chosen{engine.product, words.forms.find(rule.form), rule.parameter};
  if (rule.precision != unstated<ScalePrecision>) {
    chosen.precision = rule.precision;
  }
  if (rule.rounding != unstated<Rounding>) {
    chosen.rounding = rule.rounding;
    chosen.formula = rule.formula;
  }
  return chosen;
}

}  // namespace qnpu
