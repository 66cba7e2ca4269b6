// The peers that come only as Python packages run in a child process, python/worker.py. It gets
// one JSON request a line and times its own calls, so its passes take turns with the others.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "harness/contender.hpp"
#include "harness/process.hpp"

namespace bench {

class PythonPeers {
 public:
  explicit PythonPeers(const Settings& settings) : settings_(settings) {}

  // Empty where they are not installed or not wanted. They then add nothing.
  std::string versions();

  void add(const Workload& workload, const Tensor& expected, Contenders& contenders);

  // `reference` holds the expected tensors. Returns the model's multiply-adds, or 0.
  double add_model(const Workload& workload, const std::filesystem::path& reference,
                   Contenders& contenders);

 private:
  bool enabled() const;
  std::string exchange(const std::string& request);
  double enter(const std::string& request, std::int64_t fewest_calls, Contenders& contenders);

  const Settings& settings_;
  std::optional<Process> worker_;
};

}  // namespace bench
