// A requantizer as a staircase: the runs of accumulators that share one code.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/names.hpp"

namespace qnpu {

/// What a set of figures rests on.
enum class Basis : std::uint8_t {
  exact,
  /// Too many accumulators to call each. No sample contradicts the stairs that bisection found.
  assumed_monotone,
  /// A code falls as the accumulator rises. The figures count one call for each accumulator or,
  /// where there are too many, are estimated from samples.
  not_monotone,
};

namespace detail {
inline constexpr const char* basis_names[] = {"exact", "assumed_monotone", "not_monotone"};
}  // namespace detail

constexpr const char* name(Basis basis) {
  return detail::name_at(detail::basis_names, basis);
}

struct Evidence {
  Basis basis = Basis::exact;
  /// For `not_monotone`: two accumulators, of which the second is larger and has the lower code.
  std::optional<std::pair<std::int32_t, std::int32_t>> fall = std::nullopt;

  bool is_exact() const { return basis == Basis::exact; }
};

namespace detail {

/// SplitMix64: the same numbers on every platform.
class SplitMix {
 public:
  std::int64_t below(std::int64_t limit) {
    state_ += 0x9e3779b97f4a7c15;
    std::uint64_t bits = (state_ ^ (state_ >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return static_cast<std::int64_t>((bits ^ (bits >> 31)) % static_cast<std::uint64_t>(limit));
  }

 private:
  std::uint64_t state_ = 0;
};

/// The codes of two requantizers that are walked together. For one alone, `right` stays 0.
struct CodePair {
  std::int32_t left = 0;
  std::int32_t right = 0;

  bool operator==(CodePair other) const { return left == other.left && right == other.right; }
  bool is_below(CodePair other) const { return left < other.left || right < other.right; }
};

struct Stair {
  Interval accumulators;
  CodePair codes;
};

/// The first accumulator above `holding` for which the monotone `holds` is false, or else `end`.
/// The search starts at `guess`, strides outward and then bisects.
template <class Predicate>
std::int64_t first_failing(std::int64_t holding, std::int64_t end, std::int64_t guess,
                           const Predicate& holds) {
  for (std::int64_t stride = 1; end - holding > 1;) {
    guess = clamped(guess, holding + 1, end - 1);
    const bool held = holds(guess);
    (held ? holding : end) = guess;
    stride = smaller(stride, (end - holding) / 2);
    guess += held ? stride : -stride;
    stride *= 2;
  }
  return end;
}

/// Visits the stairs of a monotone `codes_at`, in order, for as long as `visit` returns true.
template <class CodesAt, class Visitor>
void bisect_stairs(Interval range, const CodesAt& codes_at, const Visitor& visit) {
  Stair stair{{range.begin, range.begin}, codes_at(range.begin)};
  while (stair.accumulators.end < range.end) {
    const std::int64_t begin = stair.accumulators.end;
    CodePair next = stair.codes;
    // A stair is about as long as the one before it.
    const std::int64_t guess = begin + stair.accumulators.size();
    const std::int64_t end = first_failing(begin, range.end, guess, [&](std::int64_t accumulator) {
      const CodePair codes = codes_at(accumulator);
      next = codes == stair.codes ? next : codes;
      return codes == stair.codes;
    });
    stair.accumulators = {begin, end};
    if (!visit(stair)) {
      return;
    }
    stair.codes = next;
  }
}

inline Evidence fall_between(std::int64_t one, std::int64_t other) {
  return {Basis::not_monotone, std::pair(static_cast<std::int32_t>(smaller(one, other)),
                                         static_cast<std::int32_t>(larger(one, other)))};
}

/// Calls `codes_at` once for each accumulator.
template <class CodesAt, class Visitor>
Evidence scan_stairs(Interval range, const CodesAt& codes_at, const Visitor& visit) {
  Evidence evidence;
  Stair stair{range, codes_at(range.begin)};
  for (std::int64_t accumulator = range.begin + 1; accumulator < range.end; ++accumulator) {
    const CodePair codes = codes_at(accumulator);
    if (codes == stair.codes) {
      continue;
    }
    if (codes.is_below(stair.codes) && evidence.is_exact()) {
      evidence = fall_between(accumulator - 1, accumulator);
    }
    stair.accumulators.end = accumulator;
    visit(stair);
    stair = {{accumulator, range.end}, codes};
  }
  visit(stair);
  return evidence;
}

/// One accumulator from each of `count` equal shares of the range, or all where there are fewer.
template <class Visitor>
void for_each_sample(Interval range, std::int64_t count, const Visitor& visit) {
  SplitMix dice;
  const auto shares = static_cast<int>(smaller(count, range.size()));
  for (std::int64_t i = 0; i < shares; ++i) {
    const std::int64_t begin = range.size() * i / shares;
    visit(range.begin + begin + dice.below(range.size() * (i + 1) / shares - begin));
  }
}

/// Looks for a fall inside a stair, at both its edges and at samples between them.
template <class CodesAt>
std::optional<Evidence> find_fall(const Stair& stair, std::int64_t samples,
                                  const CodesAt& codes_at) {
  constexpr std::int64_t edge = 16;
  const std::int64_t begin = stair.accumulators.begin;
  const std::int64_t end = stair.accumulators.end;
  std::optional<Evidence> found;
  const auto test = [&](std::int64_t accumulator) {
    const CodePair codes = codes_at(accumulator);
    if (!found && !(codes == stair.codes)) {
      found = fall_between(accumulator, codes.is_below(stair.codes) ? begin : end - 1);
    }
  };
  for_each_sample({begin, smaller(begin + edge, end)}, edge, test);
  for_each_sample({larger(begin, end - edge), end}, edge, test);
  for_each_sample(stair.accumulators, samples, test);
  return found;
}

/// For a range that is too long to scan. After a fall, it visits samples in place of stairs.
template <class CodesAt, class Visitor>
Evidence sample_stairs(Interval range, const CodesAt& codes_at, const Visitor& visit) {
  constexpr std::int64_t samples = power_of_two(20);
  std::vector<Stair> stairs;
  std::optional<Evidence> fall;
  bisect_stairs(range, codes_at, [&](const Stair& stair) {
    const Interval& accumulators = stair.accumulators;
    if (!stairs.empty() && stair.codes.is_below(stairs.back().codes)) {
      fall = fall_between(accumulators.begin - 1, accumulators.begin);
    } else {
      fall = find_fall(stair, divide_up(samples * accumulators.size(), range.size()), codes_at);
    }
    stairs.push_back(stair);
    return !fall;
  });
  if (fall) {
    for_each_sample(range, samples, [&](std::int64_t accumulator) {
      visit(Stair{{accumulator, accumulator + 1}, codes_at(accumulator)});
    });
    return *fall;
  }
  for (const Stair& stair : stairs) {
    visit(stair);
  }
  return {Basis::assumed_monotone};
}

/// Visits the stairs of a range that is not empty, by the surest way that is affordable.
template <class CodesAt, class Visitor>
Evidence walk_stairs(Interval range, bool is_monotone, std::int64_t scan_limit,
                     const CodesAt& codes_at, const Visitor& visit) {
  if (!is_monotone) {
    return range.size() <= scan_limit ? scan_stairs(range, codes_at, visit)
                                      : sample_stairs(range, codes_at, visit);
  }
  bisect_stairs(range, codes_at, [&](const Stair& stair) {
    visit(stair);
    return true;
  });
  return {};
}

}  // namespace detail
}  // namespace qnpu
