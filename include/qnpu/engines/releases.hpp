// The releases that satisfy an engine's name in a check.
#pragma once

#include <string_view>
#include <vector>

#include "qnpu/engines/engine.hpp"

namespace qnpu {

/// The engine itself and, where it has a bare name and that name's rules, its other releases under
/// their pinned names. These keep what was changed in it, such as its rounding.
inline std::vector<Engine> releases_of(const Engine& engine) {
  std::vector<Engine> releases = {engine};
  const std::string_view name = engine.name;
  bool is_known = false;
  for (const Engine& known : all_engines) {
    if (name == known.name) {
      is_known = known.rules == engine.rules;
    } else if (is_known && name == bare_name(known.name)) {
      releases.push_back(engine.as_release(known.pinned_name, known.last_release, *known.rules));
    }
  }
  return releases;
}

}  // namespace qnpu
