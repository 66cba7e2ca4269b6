// Which of an engine's rules a call takes.
#pragma once

#include <string>
#include <vector>

#include "qnpu/model/case.hpp"

namespace qnpu::test {

inline std::vector<const Rule*> rules_in(const Engine& engine) {
  std::vector<const Rule*> all;
  find_rule(engine, [&](const Rule& rule) {
    all.push_back(&rule);
    return false;
  });
  return all;
}

/// The rule that decides a call is the first whose form cannot be spoilt unnoticed.
inline const Rule* deciding_rule(Case call) {
  for (const Rule* rule : rules_in(call.engine)) {
    Rule spoilt = *rule;
    spoilt.form = "spoilt";
    call.engine.own_rules = {&spoilt, 1};
    if (rule->op == std::string(name(call.op)) && !define_case(call)) {
      return rule;
    }
  }
  return nullptr;
}

}  // namespace qnpu::test
