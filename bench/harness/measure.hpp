// Verifies and times everything that can run one workload.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/contender.hpp"

namespace bench {

class PythonPeers;

using Microseconds = std::optional<double>;

struct PeerTime {
  std::string name;
  double us;
  std::optional<Agreement> agreement;
};

struct Measurement {
  Workload workload{};  // without its data
  Microseconds qnpu{};
  Microseconds plan{};
  Microseconds one_call{};
  Microseconds threaded{};
  Microseconds limit{};
  std::vector<PeerTime> peers{};  // fastest first
  std::string fault{};            // why qnpu was not timed

  const PeerTime* fastest() const { return peers.empty() ? nullptr : &peers.front(); }
  const PeerTime* fastest_exact() const;
};

Measurement measure(const Workload& description, const Settings& settings, PythonPeers& python);

}  // namespace bench
