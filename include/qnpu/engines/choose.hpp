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

/// A rule with all that it leaves unstated filled in. Take the engine's settings from here, since
/// a delegate's rules have their own.
struct Chosen : RescaleRule {
  MultiplierRule multiplier = MultiplierRule::q31_flush;
  QuantizeRule quantize = {};
  QuantizeRule activation = {};
  /// The form's position in the vocabulary.
  int form = 0;
  int parameter = 0;

  template <class Form>
  constexpr Form as() const {
    return static_cast<Form>(form);
  }
};

/// The engine's first rule for which `test` holds, or null. `settings` receives those of its table,
/// which are usually null.
template <class Test>
constexpr const Rule* find_rule(const Engine& engine, const Test& test,
                                const RuleSettings** settings = nullptr) {
  const RuleTable own{engine.own_rules, engine.rules, nullptr, /*converts=*/true};
  for (const RuleTable* table = &own; detail::is_set(table); table = table->shared) {
    for (const Rule& rule : table->rows) {
      if (test(rule)) {
        if (settings != nullptr) {
          *settings = table->settings;
        }
        return &rule;
      }
    }
  }
  return nullptr;
}

/// `rule` with what `stated` states in place of its own.
constexpr RescaleRule restated(RescaleRule rule, const RescaleRule& stated) {
  if (stated.precision != unstated<ScalePrecision>) {
    rule.precision = stated.precision;
  }
  if (stated.rounding != unstated<Rounding>) {
    rule.rounding = stated.rounding;
    rule.formula = stated.formula;
  }
  return rule;
}

/// The engine's forced values in place of those that are stated.
constexpr RescaleRule as_forced(const RescaleRule& stated, const Engine& engine) {
  const RescaleRule forced = restated(stated, engine.forced);
  return {stated.precision == unstated<ScalePrecision> ? stated.precision : forced.precision,
          stated.rounding == unstated<Rounding> ? stated.rounding : forced.rounding,
          stated.rounding == unstated<Rounding> ? stated.formula : forced.formula};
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
QNPU_NOINLINE constexpr Result<Chosen> choose_rule(const Engine& engine, const char* op,
                                                   const Vocabulary& words, DType dtype,
                                                   std::initializer_list<bool> holds = {}) {
  bool has_operator = false;
  const auto decides = [&](const Rule& rule) {
    if (!Words(rule.op).starts_as(op)) {
      return false;
    }
    has_operator = true;
    bool fits = contains(rule.when.types, dtype) && !(engine.is_in_tail && rule.tail.block != 0);
    for (Words left = rule.when.conditions; fits && !left.empty(); left = left.rest()) {
      const auto index = static_cast<std::size_t>(detail::condition_index(words, left));
      // An unknown condition must not pass for one that fails.
      if (index >= holds.size()) {
        return true;
      }
      fits = holds.begin()[index] != (*left.text() == '!');
    }
    return fits;
  };
  const RuleSettings* own = nullptr;
  const Rule* found = find_rule(engine, decides, &own);
  if (!detail::is_set(found)) {
    return has_operator
               ? unsupported(op, "the engine {} has no arithmetic for such {} input", engine.name,
                             name(dtype))
               : unsupported(op, "the engine {} has no arithmetic for this operator", engine.name);
  }
  QNPU_TRY(check_rule(*found, words));
  if (detail::is_set(engine.deciding_rule)) {
    *engine.deciding_rule = found;
  }
  const RuleSettings settings = detail::is_set(own) ? *own : engine.settings();
  const RescaleRule stated = {found->precision, found->rounding, found->formula};
  // `forced` is in the engine's `product` already, where the caller may have changed it since.
  const RescaleRule product =
      detail::is_set(own) ? restated(own->product, engine.forced) : engine.product;
  const RescaleRule rescale = restated(product, as_forced(stated, engine));
  return Chosen{rescale,
                rescale.formula == Formula::fp64_away ? MultiplierRule::f64 : settings.multiplier,
                found->has_quantize ? found->quantize : settings.quantize,
                settings.activation,
                words.forms.find(found->form),
                found->parameter};
}

}  // namespace qnpu
