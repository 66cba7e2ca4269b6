// The engines that a model's dumps are held to.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "qnpu/engines/releases.hpp"

namespace qnpu::detail {

/// Each release of the engine. Where the user named none, TFLite under its later name counts too.
inline std::vector<Engine> accepted_engines(const Engine& engine, bool is_default) {
  std::vector<Engine> engines = releases_of(engine);
  if (is_default && engine.rules == Engine::tflite().rules) {
    for (const Engine& release : releases_of(Engine::litert())) {
      engines.push_back(
          engine.as_release(release.pinned_name, release.last_release, *release.rules));
      engines.back().name = release.name;
    }
  }
  return engines;
}

/// Whether `engine` takes some of its rules from `base`, as its builds and later releases do.
inline bool descends_from(const Engine& engine, const Engine& base) {
  const RuleTable* table = engine.rules;
  while (table != nullptr && table != base.rules) {
    table = table->shared;
  }
  return table != nullptr;
}

/// Every known engine, with the relatives of `base` first, since they are the likeliest to be
/// meant.
inline std::vector<Engine> engines_near(const Engine& base) {
  std::vector<Engine> engines(std::begin(all_engines), std::end(all_engines));
  std::stable_partition(engines.begin(), engines.end(),
                        [&](const Engine& engine) { return descends_from(engine, base); });
  return engines;
}

}  // namespace qnpu::detail
