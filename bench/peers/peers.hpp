// The peers that run in this process. Each adds its ways to run a workload, if it has any.
#pragma once

#include <string>
#include <vector>

#include "harness/contender.hpp"

namespace bench {

struct NativePeer {
  std::string name;
  std::string version;
  void (*add)(const Workload&, const Settings&, Contenders&);
};

// Only the peers that are installed are compiled, and each registers itself.
inline std::vector<NativePeer>& native_peers() {
  static std::vector<NativePeer> peers;
  return peers;
}

inline bool register_peer(const NativePeer& peer) {
  native_peers().push_back(peer);
  return true;
}

// The time to move the workload's bytes, and to do its multiply-adds at the processor's peak.
void add_copy_limits(const Workload& workload, Contenders& contenders);
void add_arithmetic_limit(double multiply_adds, const Settings& settings, Contenders& contenders);

}  // namespace bench
