// Questions about an engine's rules.
#pragma once

#include <string_view>

#include "qnpu/engines/choose.hpp"

namespace qnpu::test {

/// With any form, or with one of these.
inline bool has_rule(const Engine& engine, std::string_view op, Words forms = "") {
  return find_rule(engine, [&](const Rule& rule) {
           return rule.op == op && (forms.empty() || forms.find(rule.form) >= 0);
         }) != nullptr;
}

}  // namespace qnpu::test
