// The peers that run in this process. Each adds its ways to run a workload, if it has any.
#pragma once

#include <string>

#include "harness/contender.hpp"

namespace bench {

struct NativePeer {
  std::string name;
  std::string version;
  void (*add)(const Workload&, const Settings&, Contenders&);
};

// Only the peers that are installed are compiled, and each registers itself.
bool register_peer(const NativePeer& peer);
void add_native_peers(const Workload& workload, const Settings& settings, Contenders& contenders);
std::string native_peer_versions();

// The time to move the workload's bytes, and to do its multiply-adds at the processor's peak.
void add_copy_limits(const Workload& workload, Contenders& contenders);
void add_arithmetic_limit(double multiply_adds, const Settings& settings, Contenders& contenders);

}  // namespace bench
