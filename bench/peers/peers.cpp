#include "peers/peers.hpp"

namespace bench {
namespace {

std::vector<NativePeer>& native_peers() {
  static std::vector<NativePeer> peers;
  return peers;
}

}  // namespace

bool register_peer(const NativePeer& peer) {
  native_peers().push_back(peer);
  return true;
}

void add_native_peers(const Workload& workload, const Settings& settings, Contenders& contenders) {
  for (const NativePeer& peer : native_peers()) {
    if (settings.wants(peer.name)) {
      peer.add(workload, settings, contenders);
    }
  }
}

std::string native_peer_versions() {
  std::string text;
  for (const NativePeer& peer : native_peers()) {
    text += (text.empty() ? "" : ", ") + peer.name + " " + peer.version;
  }
  return text;
}

}  // namespace bench
