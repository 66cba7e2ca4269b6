// How well a requantizer rounds, over every int32 accumulator whose true result is in range.
// It needs only the standard library.
//
//     measure_accuracy({0.3}, Rounding::double_round)->misrounded
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/accuracy/exact_scale.hpp"
#include "qnpu/accuracy/staircase.hpp"
#include "qnpu/check/requantizer.hpp"

namespace qnpu {

/// Where the exact ties went. One that reaches neither neighbour counts in `total` alone.
struct TieCounts {
  std::int64_t total = 0;
  std::int64_t up = 0;
  std::int64_t down = 0;
  std::int64_t away = 0;
  /// To an even number of steps from the zero point.
  std::int64_t even = 0;

  /// Every rule that all the ties follow, such as "up" or "up or away"; else "mixed" or "none".
  std::string rule() const {
    const std::int64_t neighbours = up + down;
    std::string text;
    for (const auto& [count, word] :
         {std::pair(up, "up"), std::pair(down, "down"), std::pair(away, "away"),
          std::pair(neighbours - away, "toward zero"), std::pair(even, "even"),
          std::pair(neighbours - even, "odd")}) {
      text += count != total ? "" : std::string(text.empty() ? "" : " or ") + word;
    }
    return total == 0 ? "none" : (text.empty() ? "mixed" : text);
  }
};

/// An error is the code less the true result, in output steps.
struct Accuracy {
  Evidence evidence;
  std::int64_t accumulators = 0;
  /// Those with an error above 1/2. At an exact tie, either neighbour is right.
  std::int64_t misrounded = 0;
  double misrounded_share = 0;
  double max_error = 0;
  double mean_error = 0;
  double rms_error = 0;
  /// The mean error away from zero: above 0, magnitudes grow.
  double drift = 0;
  TieCounts ties;
};

/// An accumulator, and the codes of two requantizers for it.
struct Dispute {
  std::int32_t accumulator = 0;
  std::int32_t left = 0;
  std::int32_t right = 0;
};

struct Disagreement {
  Evidence evidence;
  std::int64_t accumulators = 0;
  std::int64_t differing = 0;
  std::int32_t max_difference = 0;
  /// Those nearest to 0, in that order; of two equally near, the positive one first.
  std::vector<Dispute> smallest;
};

struct StudyOptions {
  /// Only calling a callable for every accumulator proves anything of it. Up to this many, that is
  /// done; 2^32 always does, in some tens of seconds.
  std::int64_t scan_limit = detail::power_of_two(26);
  /// How many accumulators `Disagreement::smallest` lists.
  std::size_t examples = 8;
};

/// The int32 accumulators whose true result lies from the lowest code to the highest.
inline Result<Interval> accumulators_in_range(const Requantization& task) {
  using namespace detail;
  QNPU_TRY(check_requantization(task));
  const Bounds codes = task.codes();
  const Interval all = ExactScale(task.scale)
                           .between(2 * (std::int64_t{codes.low} - task.zero_point),
                                    2 * (std::int64_t{codes.high} - task.zero_point));
  const Interval range{larger(all.begin, -power_of_two(31)), smaller(all.end, power_of_two(31))};
  if (range.size() <= 0) {
    return invalid("accuracy", "at the scale {}, no accumulator gives a result from {} to {}",
                   task.scale, codes.low, codes.high);
  }
  return range;
}

namespace detail {

/// A count among `seen` accumulators, as one among `all`.
inline std::int64_t extrapolated(std::int64_t count, std::int64_t seen, std::int64_t all) {
  const double share = static_cast<double>(count) / static_cast<double>(seen);
  return seen == all ? count : std::llround(share * static_cast<double>(all));
}

/// Sums the errors a stair at a time: along one, they fall in a straight line.
class ErrorTally {
 public:
  explicit ErrorTally(double scale) : scale_(scale) {}

  /// All of `run` gives the code that is `steps` above the zero point.
  void add(Interval run, std::int64_t steps) {
    const double first = scale_.error(steps, run.begin);
    const double last = run.size() == 1 ? first : scale_.error(steps, run.end - 1);
    const double largest = larger(std::fabs(first), std::fabs(last));
    max_error_ = larger(max_error_, largest);
    const auto size = static_cast<double>(run.size());
    const double span = first - last;
    squares_ += size * (first + last) * (first + last) / 4;
    squares_ += run.size() == 1 ? 0 : span * span * size * (size + 1) / (12 * (size - 1));
    below_zero_.add({run.begin, smaller<std::int64_t>(run.end, 0)}, steps);
    above_zero_.add({larger<std::int64_t>(run.begin, 1), run.end}, steps);
    all_steps_ += steps * run.size();
    seen_ += run.size();
    // The margin is far above the rounding of `error`; within it, integers decide.
    if (largest > 0.499999) {
      count_exactly(run, steps);
    }
  }

  Accuracy result(Interval range, const Evidence& evidence) const {
    const auto seen = static_cast<double>(seen_);
    Accuracy accuracy;
    accuracy.evidence = evidence;
    accuracy.accumulators = range.size();
    accuracy.misrounded = extrapolated(misrounded_, seen_, range.size());
    accuracy.misrounded_share = static_cast<double>(misrounded_) / seen;
    accuracy.max_error = max_error_;
    accuracy.mean_error =
        scale_.error(all_steps_, above_zero_.accumulators + below_zero_.accumulators) / seen;
    accuracy.rms_error = std::sqrt(squares_ / seen);
    accuracy.drift = scale_.error(above_zero_.steps - below_zero_.steps,
                                  above_zero_.accumulators - below_zero_.accumulators) /
                     seen;
    accuracy.ties = ties_;
    return accuracy;
  }

 private:
  /// Over accumulators of one sign, so that neither sum passes 2^62.
  struct Sums {
    std::int64_t steps = 0;
    std::int64_t accumulators = 0;

    void add(Interval run, std::int64_t run_steps) {
      if (run.size() > 0) {
        steps += run_steps * run.size();
        accumulators += (run.begin + run.end - 1) * run.size() / 2;
      }
    }
  };

  void count_exactly(Interval run, std::int64_t steps) {
    const Interval right = scale_.between(2 * steps - 1, 2 * steps + 1);
    const Interval both{larger(run.begin, right.begin), smaller(run.end, right.end)};
    misrounded_ += run.size() - larger<std::int64_t>(both.size(), 0);
    ties_.total += scale_.ties_in(run);
    // Only the two ends of the correctly rounded accumulators can be ties.
    if (both.size() > 0) {
      count_tie(both.begin, steps);
    }
    if (both.size() > 1) {
      count_tie(both.end - 1, steps);
    }
  }

  void count_tie(std::int64_t accumulator, std::int64_t steps) {
    if (scale_.is_tie(accumulator)) {
      const bool went_up = scale_.error(steps, accumulator) > 0;
      ++(went_up ? ties_.up : ties_.down);
      ties_.away += went_up == (accumulator > 0) ? 1 : 0;
      ties_.even += steps % 2 == 0 ? 1 : 0;
    }
  }

  ExactScale scale_;
  std::int64_t seen_ = 0;
  std::int64_t misrounded_ = 0;
  std::int64_t all_steps_ = 0;
  Sums below_zero_;
  Sums above_zero_;
  double max_error_ = 0;
  double squares_ = 0;
  TieCounts ties_;
};

/// Merges a stair's accumulators into the `most` that are nearest to 0.
inline void keep_smallest(std::vector<Dispute>& kept, const Stair& stair, std::size_t most) {
  const auto rank = [](std::int64_t accumulator) {
    return 2 * magnitude(accumulator) + (accumulator < 0 ? 1 : 0);
  };
  const auto keep = [&](std::int64_t accumulator) {
    const auto place = std::partition_point(kept.begin(), kept.end(), [&](const Dispute& known) {
      return rank(known.accumulator) < rank(accumulator);
    });
    if (static_cast<std::size_t>(place - kept.begin()) >= most) {
      return false;
    }
    kept.insert(place,
                {static_cast<std::int32_t>(accumulator), stair.codes.left, stair.codes.right});
    kept.resize(smaller(kept.size(), most));
    return true;
  };
  const auto [begin, end] = stair.accumulators;
  for (std::int64_t next = larger<std::int64_t>(begin, 0); next < end && keep(next);) {
    ++next;
  }
  for (std::int64_t next = smaller<std::int64_t>(end, 0) - 1; next >= begin && keep(next);) {
    --next;
  }
}

}  // namespace detail

/// `requantizer` is a `Rounding`, an `Arithmetic`, `{multiplier, rounding}` or a callable. For a
/// callable, `evidence` says how far the figures can be trusted; all others are exact.
inline Result<Accuracy> measure_accuracy(const Requantization& task, const Requantizer& requantizer,
                                         const StudyOptions& options = {}) {
  QNPU_LET(range, accumulators_in_range(task));
  QNPU_LET(code_of, requantizer.bind(task));
  detail::ErrorTally tally(task.scale);
  const Evidence evidence = detail::walk_stairs(
      range, requantizer.is_known_monotone(), options.scan_limit,
      [&](std::int64_t accumulator) { return detail::CodePair{code_of(accumulator)}; },
      [&](const detail::Stair& stair) {
        tally.add(stair.accumulators, stair.codes.left - task.zero_point);
      });
  return tally.result(range, evidence);
}

/// On how many of the accumulators in range two requantizers give different codes.
inline Result<Disagreement> find_disagreement(const Requantization& task, const Requantizer& left,
                                              const Requantizer& right,
                                              const StudyOptions& options = {}) {
  using namespace detail;
  QNPU_LET(range, accumulators_in_range(task));
  QNPU_LET(left_code, left.bind(task));
  QNPU_LET(right_code, right.bind(task));
  Disagreement found;
  std::int64_t seen = 0;
  found.evidence = walk_stairs(
      range, left.is_known_monotone() && right.is_known_monotone(), options.scan_limit,
      [&](std::int64_t accumulator) {
        return CodePair{left_code(accumulator), right_code(accumulator)};
      },
      [&](const Stair& stair) {
        seen += stair.accumulators.size();
        if (const std::int32_t gap = stair.codes.left - stair.codes.right; gap != 0) {
          found.differing += stair.accumulators.size();
          found.max_difference = larger(found.max_difference, gap < 0 ? -gap : gap);
          keep_smallest(found.smallest, stair, options.examples);
        }
      });
  found.accumulators = range.size();
  found.differing = extrapolated(found.differing, seen, range.size());
  return found;
}

/// Several scales as one. Counts add up; in the share and the means, each scale weighs the same.
inline Accuracy average_of(const std::vector<Accuracy>& parts) {
  const auto count = static_cast<double>(parts.size());
  Accuracy whole;
  double squares = 0;
  for (const Accuracy& part : parts) {
    whole.evidence = part.evidence.basis > whole.evidence.basis ? part.evidence : whole.evidence;
    whole.accumulators += part.accumulators;
    whole.misrounded += part.misrounded;
    whole.misrounded_share += part.misrounded_share / count;
    whole.max_error = detail::larger(whole.max_error, part.max_error);
    whole.mean_error += part.mean_error / count;
    squares += part.rms_error * part.rms_error / count;
    whole.drift += part.drift / count;
    for (const auto member : {&TieCounts::total, &TieCounts::up, &TieCounts::down, &TieCounts::away,
                              &TieCounts::even}) {
      whole.ties.*member += part.ties.*member;
    }
  }
  whole.rms_error = std::sqrt(squares);
  return whole;
}

/// `count` scales spread evenly within the share `spread` of `scale`. One scale can be a freak: 0.3
/// puts a tenth of all products a hair from a tie. None of these is such a short fraction.
inline std::vector<double> scales_near(double scale, double spread, int count) {
  using namespace detail;
  constexpr double golden_ratio = 0.6180339887498949;
  std::vector<double> scales;
  for (int i = 1; i <= count; ++i) {
    const double place = std::fmod(times(2 * golden_ratio, static_cast<double>(i)), 2.0);
    scales.push_back(times(scale, plus(1.0, times(spread, minus(place, 1.0)))));
  }
  return scales;
}

/// The average over `count` scales within `spread` of the task's.
inline Result<Accuracy> measure_accuracy_near(Requantization task, const Arithmetic& arithmetic,
                                              double spread = 0.01, int count = 200) {
  if (detail::is_nan(spread) || spread < 0 || spread >= 1 || count < 1) {
    return invalid("accuracy", "the spread {} must be from 0 to below 1, and its {} scales above 0",
                   spread, count);
  }
  std::vector<Accuracy> parts;
  for (const double scale : scales_near(task.scale, spread, count)) {
    task.scale = scale;
    QNPU_LET(part, measure_accuracy(task, arithmetic));
    parts.push_back(part);
  }
  return average_of(parts);
}

}  // namespace qnpu
