// Tries listed hypotheses against a mismatch: on a few elements first, and then on all.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "qnpu/check/hypothesis.hpp"
#include "qnpu/check/report.hpp"
#include "qnpu/check/simulate.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

class HypothesisTester {
 public:
  HypothesisTester(const Case& call, const std::vector<Tensor>& expected, const RunOptions& options)
      : call_(call), options_(options) {
    for (std::size_t output = 0; output < expected.size(); ++output) {
      samples_.push_back(sample_positions(expected[output], call.outputs[output]));
      is_own_.push_back(expected[output].data() == call.outputs[output].data());
    }
  }

  /// Each hypothesis on its own.
  void try_each(const std::vector<Hypothesis>& table) {
    for (const Hypothesis& hypothesis : table) {
      if (Trial trial{call_}; hypothesis.apply(trial) && fits(trial)) {
        diagnosis_.add(hypothesis.cause, hypothesis.name, hypothesis.advice);
      }
    }
  }

  /// Each of `table` that comes near, together with each of `roundings`. The cause is the former's.
  void try_with_roundings(const std::vector<Hypothesis>& table,
                          const std::vector<Hypothesis>& roundings) {
    for (const Hypothesis& fault : table) {
      if (Trial faulty{call_}; fault.apply(faulty) && is_near(faulty)) {
        for (const Hypothesis& rounding : roundings) {
          try_second(fault, faulty, rounding);
        }
      }
    }
  }

  /// Each fault in a kernel that also wraps its result, which hides the fault from the estimators.
  void try_with_wraparound(const std::vector<Hypothesis>& table) {
    for (const Hypothesis& fault : table) {
      Trial faulty{call_};
      if (!fault.apply(faulty)) {
        continue;
      }
      for (const Hypothesis& other : table) {
        if (other.cause == "wraparound" && fault.cause != other.cause) {
          try_second(fault, faulty, other);
        }
      }
    }
  }

  /// Whether another rounding or multiplier could close the gap at most of the samples.
  bool is_near(const Trial& trial) const {
    const Result<Simulation> simulation = Simulation::create(trial, options_);
    if (!simulation || !has_same_shapes(trial)) {
      return false;
    }
    const Tensor& actual = call_.outputs[0];
    const std::size_t count = smaller<std::size_t>(samples_[0].size(), 16);
    std::size_t distant = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const double got = actual.get(samples_[0][i]);
      distant +=
          std::abs(simulation->at(0, samples_[0][i]) - got) > 3 + std::abs(got) / 64 ? 1U : 0U;
    }
    return 2 * distant <= count;
  }

  const Diagnosis& diagnosis() const { return diagnosis_; }

 private:
  /// The elements that a hypothesis must get right before it is run whole: differing ones from all
  /// over the tensor, then others.
  static std::vector<std::int64_t> sample_positions(const Tensor& expected, const Tensor& actual) {
    constexpr std::size_t most = 64;
    std::vector<std::int64_t> samples;
    std::int64_t seen = 0;
    std::int64_t gap = 1;
    for_each_difference(expected.view(), actual.view(), [&](std::int64_t position, auto...) {
      if (seen++ % gap == 0) {
        samples.push_back(position);
      }
      if (samples.size() == 2 * most) {
        for (std::size_t i = 0; i < most; ++i) {
          samples[i] = samples[2 * i];
        }
        samples.resize(most);
        gap *= 2;
      }
    });
    // An odd step visits every channel in turn.
    const std::int64_t step = (actual.elements() / 256) | 1;
    for (std::int64_t position = 0; position < actual.elements(); position += step) {
      samples.push_back(position);
    }
    return samples;
  }

  void try_second(const Hypothesis& first, Trial trial, const Hypothesis& second) {
    if (second.apply(trial) && fits(trial)) {
      const bool is_first = !diagnosis_.found();
      diagnosis_.add(first.cause, first.name + " + " + second.name,
                     first.advice + " " + second.advice);
      if (is_first && second.cause != first.cause) {
        diagnosis_.causes.push_back(second.cause);
      }
    }
  }

  bool has_same_shapes(const Trial& trial) const {
    bool same = trial.call.outputs.size() == call_.outputs.size();
    for (std::size_t output = 0; same && output < call_.outputs.size(); ++output) {
      same = trial.call.outputs[output].info().shape == call_.outputs[output].info().shape;
    }
    return same;
  }

  bool fits(const Trial& trial) {
    Result<Simulation> simulation = Simulation::create(trial, options_);
    bool same = simulation.ok() && has_same_shapes(trial);
    for (std::size_t output = 0; same && output < call_.outputs.size(); ++output) {
      same = is_own_[output] || output_fits(*simulation, output);
    }
    return same;
  }

  bool output_fits(Simulation& simulation, std::size_t output) {
    const Tensor& actual = call_.outputs[output];
    const auto agrees = [&](std::int64_t position) {
      return same_value(simulation.at(output, position), actual.get(position));
    };
    if (!std::all_of(samples_[output].begin(), samples_[output].end(), agrees) ||
        !simulation.run_plans()) {
      return false;
    }
    std::int64_t refuting = -1;
    if (const Tensor* whole = simulation.whole(output);
        whole != nullptr && whole->info().dtype == actual.info().dtype) {
      for_each_difference(whole->view(), actual.view(),
                          [&](std::int64_t position, auto...) { refuting = position; });
    } else {
      for (std::int64_t position = 0; refuting < 0 && position < actual.elements(); ++position) {
        refuting = agrees(position) ? -1 : position;
      }
    }
    // An element that refutes one hypothesis usually refutes its neighbours in the table too.
    if (refuting >= 0) {
      samples_[output].insert(samples_[output].begin(), refuting);
    }
    return refuting < 0;
  }

  const Case& call_;
  RunOptions options_;
  std::vector<std::vector<std::int64_t>> samples_;
  /// The output has no dump, and holds qnpu's own result.
  std::vector<bool> is_own_;
  Diagnosis diagnosis_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
