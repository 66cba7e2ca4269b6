// Which of an engine's rules a call takes.
#pragma once

#include <vector>

#include "qnpu/check/close.hpp"

namespace qnpu::test {

inline std::vector<const Rule*> rules_in(const Engine& engine) {
  std::vector<const Rule*> all;
  find_rule(engine, [&](const Rule& rule) {
    all.push_back(&rule);
    return false;
  });
  return all;
}

using detail::deciding_rule;

}  // namespace qnpu::test
