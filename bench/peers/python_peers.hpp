// The peers that come only as Python packages run in a child process, python/worker.py. It gets
// one JSON request a line and times its own calls, so its passes take turns with the others.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <filesystem>
#include <string>

#include "harness/contender.hpp"

namespace bench {

class PythonPeers {
 public:
  explicit PythonPeers(const std::string& interpreter);
  PythonPeers(const PythonPeers&) = delete;
  PythonPeers& operator=(const PythonPeers&) = delete;
  ~PythonPeers();

  static bool wanted(const Settings& settings);
  std::string versions();

  // For a model, also adds qnpu itself and returns the multiply-adds; otherwise returns 0.
  double add(const Workload& workload, const Tensor& expected, const Settings& settings,
             Contenders& contenders);

 private:
  std::string exchange(const std::string& request);

  pid_t child_ = 0;
  std::FILE* requests_ = nullptr;
  std::FILE* replies_ = nullptr;
  std::filesystem::path folder_;  // tensors travel through files here
};

}  // namespace bench
