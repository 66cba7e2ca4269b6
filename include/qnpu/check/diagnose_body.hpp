// Tries hypotheses against a mismatch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/check/diagnose.hpp"
#include "qnpu/check/faults.hpp"
#include "qnpu/check/report.hpp"
#include "qnpu/check/roundings.hpp"
#include "qnpu/check/simulate.hpp"

namespace qnpu {

inline namespace QNPU_BUILD {

QNPU_CHECKER_API const Hypotheses& known_hypotheses() {
  static const Hypotheses table{detail::known_roundings(), detail::known_faults(),
                                detail::known_multipliers(), detail::known_partial_faults()};
  return table;
}

}  // namespace QNPU_BUILD

namespace detail {
inline namespace QNPU_BUILD {

class Diagnoser {
 public:
  Diagnoser(const Case& call, const std::vector<Tensor>& expected, const RunOptions& options)
      : call_(call), options_(options) {
    for (std::size_t output = 0; output < expected.size(); ++output) {
      probes_.push_back(probes_of(expected[output], call.outputs[output]));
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

  /// Each of `table` together with each of `roundings`. The cause is the former's.
  void try_pairs(const std::vector<Hypothesis>& table, const std::vector<Hypothesis>& roundings) {
    for (const Hypothesis& fault : table) {
      Trial faulty{call_};
      if (!fault.apply(faulty)) {
        continue;
      }
      for (const Hypothesis& rounding : roundings) {
        if (Trial trial = faulty; rounding.apply(trial) && fits(trial)) {
          diagnosis_.add(fault.cause, fault.name + " + " + rounding.name,
                         fault.advice + " " + rounding.advice);
        }
      }
    }
  }

  const Diagnosis& diagnosis() const { return diagnosis_; }

 private:
  /// The elements that a hypothesis must get right before it is run whole: differing ones from all
  /// over the tensor, then others.
  static std::vector<std::int64_t> probes_of(const Tensor& expected, const Tensor& actual) {
    constexpr std::size_t most = 64;
    std::vector<std::int64_t> probes;
    std::int64_t seen = 0;
    std::int64_t gap = 1;
    for_each_difference(expected.view(), actual.view(), [&](std::int64_t position, auto...) {
      if (seen++ % gap == 0) {
        probes.push_back(position);
      }
      if (probes.size() == 2 * most) {
        for (std::size_t i = 0; i < most; ++i) {
          probes[i] = probes[2 * i];
        }
        probes.resize(most);
        gap *= 2;
      }
    });
    // An odd step visits every channel in turn.
    const std::int64_t step = (actual.elements() / 256) | 1;
    for (std::int64_t position = 0; position < actual.elements(); position += step) {
      probes.push_back(position);
    }
    return probes;
  }

  bool fits(const Trial& trial) {
    Result<Simulation> simulation = Simulation::create(trial, options_);
    bool same = simulation.ok() && trial.call.outputs.size() == call_.outputs.size();
    for (std::size_t output = 0; same && output < call_.outputs.size(); ++output) {
      same = trial.call.outputs[output].info().shape == call_.outputs[output].info().shape &&
             output_fits(*simulation, output, trial.quirks.tail_block);
    }
    return same;
  }

  bool output_fits(Simulation& simulation, std::size_t output, std::int64_t tail_block) {
    const Tensor& actual = call_.outputs[output];
    const Grid grid(output_info(call_, output));
    const std::int64_t tail_start = tail_block == 0 ? grid.channels : grid.tail_start(tail_block);
    if (tail_block != 0 && tail_start == grid.channels) {
      return false;
    }
    const auto agrees = [&](std::int64_t position) {
      return same_value(simulation.at(output, position), actual.get(position));
    };
    const auto in_tail = [&](std::int64_t position) {
      return tail_block != 0 && grid.channel(position) >= tail_start;
    };
    for (const std::int64_t position : probes_[output]) {
      if (!in_tail(position) && !agrees(position)) {
        return false;
      }
    }
    if (!simulation.run_plans()) {
      return false;
    }
    // An element that refutes one hypothesis usually refutes its neighbours in the table too.
    std::int64_t refuting = -1;
    std::int64_t wrong_in_tail = 0;
    const auto note_difference = [&](std::int64_t position, auto...) {
      wrong_in_tail += in_tail(position) ? 1 : 0;
      refuting = refuting < 0 && !in_tail(position) ? position : refuting;
    };
    if (const Tensor* whole = simulation.whole(output);
        whole != nullptr && whole->info().dtype == actual.info().dtype) {
      for_each_difference(whole->view(), actual.view(), note_difference);
    } else {
      for (std::int64_t position = 0; refuting < 0 && position < actual.elements(); ++position) {
        if (!agrees(position)) {
          note_difference(position);
        }
      }
    }
    if (refuting >= 0) {
      probes_[output].insert(probes_[output].begin(), refuting);
      return false;
    }
    return tail_block == 0 ||
           2 * wrong_in_tail > actual.elements() / grid.channels * (grid.channels - tail_start);
  }

  const Case& call_;
  RunOptions options_;
  std::vector<std::vector<std::int64_t>> probes_;
  Diagnosis diagnosis_;
};

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

QNPU_CHECKER_API Diagnosis diagnose(const Case& call, const std::vector<Tensor>& expected,
                                    const Hypotheses& table, const RunOptions& options) {
  detail::Diagnoser diagnoser(call, expected, options);
  const auto open = [&] { return !diagnoser.diagnosis().found(); };
  diagnoser.try_each(table.roundings);
  diagnoser.try_each(table.faults);
  if (open()) {
    diagnoser.try_pairs(table.faults, table.roundings);
  }
  for (const std::vector<Hypothesis>* rows : {&table.multipliers, &table.partial_faults}) {
    if (open()) {
      diagnoser.try_each(*rows);
    }
    if (open()) {
      diagnoser.try_pairs(*rows, table.roundings);
    }
  }
  return diagnoser.diagnosis();
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
