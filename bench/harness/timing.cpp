#include "harness/timing.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace bench {
namespace {

class SecondsPerCall : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    seconds = runs.front().real_accumulated_time / static_cast<double>(runs.front().iterations);
  }
  double seconds = 0;
};

double time_pass(const Contender& contender, std::int64_t calls) {
  if (contender.time_remotely) {
    return contender.time_remotely(calls);
  }
  if (calls > 1) {
    contender.run();  // brings its data back into the cache
  }
  const auto loop = [&contender](benchmark::State& state) {
    for ([[maybe_unused]] const auto iteration : state) {
      contender.run();
      benchmark::ClobberMemory();
    }
  };
  benchmark::RegisterBenchmark(contender.name.c_str(), loop)->Iterations(calls);
  SecondsPerCall reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::ClearRegisteredBenchmarks();
  return reporter.seconds;
}

}  // namespace

std::vector<double> time_in_turns(const Contenders& contenders, const Settings& settings) {
  // Two passes are enough for a very slow call, and for a slow one that is far behind a peer.
  constexpr double slow_seconds = 0.025;
  constexpr double very_slow_seconds = 0.2;
  constexpr double far_behind = 4;
  constexpr double shortest_call = 1e-9;

  const double pass_seconds = settings.pass_ms / 1e3;
  std::vector<double> best(contenders.size());
  double fastest_peer = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    best[i] = time_pass(contenders[i], 1);
    if (contenders[i].role == Role::peer) {
      fastest_peer = std::min(fastest_peer, best[i]);
    }
  }
  // The single calls only size the first pass: they may be shorter than the clock resolves.
  for (int pass = 0; pass < settings.passes; ++pass) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const bool minor = contenders[i].role == Role::qnpu_plan ||
                         (contenders[i].role == Role::peer && best[i] > far_behind * fastest_peer);
      if (pass >= 2 && best[i] > (minor ? slow_seconds : very_slow_seconds)) {
        continue;
      }
      const double calls = std::ceil(pass_seconds / std::max(best[i], shortest_call));
      const double seconds = time_pass(contenders[i], static_cast<std::int64_t>(calls));
      best[i] = pass == 0 ? seconds : std::min(best[i], seconds);
    }
  }
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    best[i] *= 1e6 * contenders[i].repeats;
  }
  return best;
}

}  // namespace bench
