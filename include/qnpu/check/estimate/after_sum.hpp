// After the sum: given the sums, finds the accumulator width, bias, scale, zero point and clamp
// under which they give the kernel's codes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "qnpu/check/estimate/stage_solver.hpp"

namespace qnpu::detail::estimate {

class AfterSum {
 public:
  struct Limits {
    /// A change of rounding does not count among them.
    int faults = 0;
    double bits = 0;
    /// The codes lie on a line in each channel. If not, only a sum that wraps can explain them.
    bool is_linear = true;
    /// The least and the greatest code of the whole output.
    Bounds seen = {};
    /// Any one explanation is enough.
    bool stops_at_first = false;
  };

  AfterSum(Points& points, const StagePatterns& patterns, const Limits& limits)
      : points_(points),
        patterns_(patterns),
        limits_(limits),
        solver_(points),
        stage_(points.stage()) {}

  std::vector<Faults> run() {
    if (try_setting({}) || points_.all().empty() || is_float(stage_.dtype)) {
      return found_;
    }
    list_clamps();
    list_patterns();
    try_patterns({}, limits_.faults);
    if (limits_.is_linear) {
      try_numbers({}, limits_.faults);
      // Rounding otherwise is so common that it is tried beside any fault.
      for (const StageChange& rounding : patterns_.roundings) {
        try_patterns({&rounding}, smaller(limits_.faults, 1));
      }
      for (const StageChange& rounding : patterns_.roundings) {
        if (is_unsettled()) {
          try_numbers({&rounding}, smaller(limits_.faults, 1));
        }
      }
    }
    if (is_unsettled() && limits_.faults > 1) {
      try_numbers_in_pairs();
    }
    return found_;
  }

 private:
  using Unknown = StageSolver::Unknown;
  enum Kind : std::uint8_t { widths, scales, biases, kind_count };

  /// Other bounds that hold every code of the output.
  void list_clamps() {
    const Bounds given = stage_.channels[0].output.bounds;
    const Bounds seen = limits_.seen;
    const Bounds type = bounds_of(stage_.dtype);
    const auto add_clamp = [&](Bounds bounds) {
      const auto price = [&](std::int32_t own, std::int32_t right, std::int32_t limit) {
        return own == right
                   ? 0
                   : (own == limit || own == 0 || own == stage_.channels[0].output.zero_point ? 2
                                                                                              : 8);
      };
      const auto text = [](Bounds codes) {
        return "[" + std::to_string(codes.low) + ", " + std::to_string(codes.high) + "]";
      };
      clamps_.push_back(
          {{"activation", "bounds",
            "The kernel clamps to " + text(bounds) + ": the bounds should be " + text(given) + ".",
            1.0 + price(bounds.low, given.low, type.low) +
                price(bounds.high, given.high, type.high)},
           [bounds](Index, Channel& own) { own.output.bounds = bounds; }});
    };
    List<Index> lows = {given.low, seen.low < given.low ? type.low : given.low, seen.low};
    List<Index> highs = {given.high, seen.high > given.high ? type.high : given.high, seen.high};
    // Under a stuck bit a bound may lie on either side of the extreme that shows.
    const Index slack = points_.all()[0].reading.uncertainty();
    for (Index distance = -slack; distance <= slack; ++distance) {
      lows.push_back(type.clamp(seen.low + distance));
      highs.push_back(type.clamp(seen.high + distance));
    }
    std::set<std::pair<Index, Index>> known = {{given.low, given.high}};
    for (const Index low : lows) {
      for (const Index high : highs) {
        if (seen.low < seen.high && low - slack <= seen.low && high + slack >= seen.high &&
            low <= high && known.emplace(low, high).second) {
          add_clamp({static_cast<std::int32_t>(low), static_cast<std::int32_t>(high)});
        }
      }
    }
  }

  /// Finds the pivot, and lists the patterns that could matter to sums of this size.
  void list_patterns() {
    const double middle = (real(limits_.seen.low) + limits_.seen.high) / 2;
    Index largest = 0;
    for (const Point& point : points_.all()) {
      const Index accumulator = stage_.channels[point.channel].accumulator(point.sum);
      largest = larger(largest, larger(std::abs(point.sum), std::abs(accumulator)));
      if (pivot_ == nullptr ||
          std::abs(point.reading.code - middle) < std::abs(pivot_->reading.code - middle)) {
        pivot_ = &point;
      }
    }
    for (const StageChange& width : patterns_.widths) {
      if (power_of_two(points_.channel({&width}, 0).width - 1) <= 2 * largest) {
        kinds_[widths].push_back(&width);
      }
    }
    for (const StageChange& scale : patterns_.scales) {
      kinds_[scales].push_back(&scale);
    }
    for (const StageChange& bias : patterns_.biases) {
      kinds_[biases].push_back(&bias);
    }
  }

  static double cost(const Setting& setting) {
    double bits = 0;
    for (const StageChange* change : setting) {
      bits += step_bits + change->fault.bits;
    }
    return bits;
  }

  bool is_worth(const Setting& setting, double more = 0) const {
    return cost(setting) + more < limits_.bits && !(limits_.stops_at_first && !found_.empty());
  }

  /// An explanation with many numbers may hide a simpler one with two faults.
  bool is_unsettled() const { return found_.empty() || limits_.bits > 100; }

  bool try_setting(const Setting& setting) {
    if (!is_worth(setting) || !points_.fits(setting)) {
      return false;
    }
    found_.emplace_back();
    for (const StageChange* change : setting) {
      found_.back().push_back(change->fault);
    }
    // A rounding is told last.
    std::stable_partition(found_.back().begin(), found_.back().end(),
                          [](const Fault& fault) { return fault.cause != "rounding"; });
    limits_.bits = smaller(limits_.bits, cost(setting) + rival_margin);
    return true;
  }

  /// With `moves_bounds`, those bounds that are not the type's own limits move along.
  StageChange zero_point_moved(Index distance, bool moves_bounds) const {
    const Index given = stage_.channels[0].output.zero_point;
    const Bounds type = bounds_of(stage_.dtype);
    return {
        {"zero-point", "output",
         "The kernel adds the output zero point " + std::to_string(given + distance) +
             ": it should be " + std::to_string(given) + ".",
         (distance == -given || distance == -2 * given ? 2 : 2 + choice_bits(std::abs(distance))) +
             (moves_bounds ? 1 : 0)},
        [=](Index, Channel& own) {
          OutputStage& output = own.output;
          if (moves_bounds) {
            const bool is_relu = output.bounds.low == output.zero_point;
            output.bounds = {output.bounds.low == type.low && !is_relu
                                 ? type.low
                                 : type.clamp(output.bounds.low + distance),
                             output.bounds.high == type.high
                                 ? type.high
                                 : type.clamp(output.bounds.high + distance)};
          }
          output.zero_point = saturate<std::int32_t>(output.zero_point + distance);
        }};
  }

  /// One element tells the zero point that the other changes need, and the next rules most out.
  void try_zero_point(const Setting& setting) {
    if (!is_worth(setting, step_bits)) {
      return;
    }
    const Index unclamped = points_.channel(setting, pivot_->channel).unclamped(pivot_->sum);
    const Reading& reading = pivot_->reading;
    for (const std::int32_t code : {reading.code, reading.with_hidden_flipped()}) {
      const Index distance = code - unclamped;
      const StageChange quick{{}, [distance](Index, Channel& own) {
                                own.output.zero_point =
                                    saturate<std::int32_t>(own.output.zero_point + distance);
                                own.output.bounds = {};
                              }};
      if (distance != 0 && std::abs(distance) < 1 << 16 && fits_inside(setting + quick) &&
          !try_setting(setting + zero_point_moved(distance, false))) {
        try_setting(setting + zero_point_moved(distance, true));
      }
      if (reading.hidden == 0) {
        break;
      }
    }
  }

  /// A few points from all over, without the clamp.
  bool fits_inside(const Setting& setting) const {
    const List<Point>& all = points_.all();
    for (Index i = 0; i < 8; ++i) {
      const Point& point = all[scattered(i, 8, all.count())];
      if (point.reading.lies_inside(limits_.seen) && point.reading.hidden == 0 &&
          points_.channel(setting, point.channel).code(point.sum) != point.reading.code) {
        return false;
      }
    }
    return true;
  }

  /// Adds up to `room` more changes, of the kinds from `first_kind` on, then a clamp and a zero
  /// point.
  void try_patterns(const Setting& setting, int room, std::size_t first_kind = 0) {
    if (!is_worth(setting) || (!setting.empty() && try_setting(setting)) || room == 0) {
      return;
    }
    try_zero_point(setting);
    for (const StageChange& clamp : clamps_) {
      if (!try_setting(setting + clamp) && room > 1) {
        try_zero_point(setting + clamp);
      }
    }
    for (std::size_t kind = first_kind;
         kind < (limits_.is_linear || !setting.empty() ? kind_count : scales); ++kind) {
      Setting more = setting;
      more.emplace_back();
      for (const StageChange* change : kinds_[kind]) {
        more.back() = change;
        try_patterns(more, room - 1, kind + 1);
      }
    }
  }

  void try_solved(const Setting& setting, const std::optional<StageChange>& solved) {
    if (solved) {
      try_setting(setting + *solved);
    }
  }

  void try_number(const Setting& setting, Unknown unknown) {
    if (!is_worth(setting, step_bits + 6) || (unknown == Unknown::bias && !stage_.has_bias)) {
      return;
    }
    const std::size_t before = found_.size();
    if (unknown != Unknown::zero_point) {
      try_solved(setting, solver_.solve_shared(setting, unknown));
    }
    if (found_.size() == before) {
      try_solved(setting, solver_.solve_each(setting, unknown));
    }
  }

  void try_numbers(const Setting& setting, int room) {
    if (room == 0) {
      return;
    }
    for (const Unknown unknown : {Unknown::factor, Unknown::bias, Unknown::zero_point}) {
      try_number(setting, unknown);
    }
    if (is_worth(setting, step_bits + 12)) {
      try_solved(setting, solver_.solve_bounds(setting));
    }
  }

  /// How far from the given zero point the lines of most channels start.
  Index zero_point_distance() const {
    const double given = stage_.channels[0].output.zero_point;
    List<double> distances;
    for (const Index channel : sample_of(points_.channels(), 16)) {
      if (const Line own = points_.line(channel); own.has_slope()) {
        distances.push_back(clamped(own.at(given) - given, -0x1p16, 0x1p16));
      }
    }
    std::sort(distances.begin(), distances.end());
    return distances.empty() ? 0 : std::llround(distances[distances.count() / 2]);
  }

  /// Numbers beside another fault. The cheapest other fault that works is taken.
  void try_numbers_in_pairs() {
    StageChanges zero_points;
    for (Index distance = zero_point_distance() - 1, last = distance + 2; distance <= last;
         ++distance) {
      if (distance != 0) {
        zero_points.push_back(zero_point_moved(distance, false));
      }
    }
    std::vector<std::pair<const StageChange*, Unknown>> pairs;
    const auto add = [&](const StageChange* other, bool with_factor, bool with_bias) {
      if (with_factor) {
        pairs.emplace_back(other, Unknown::factor);
      }
      if (with_bias) {
        pairs.emplace_back(other, Unknown::bias);
      }
    };
    for (std::size_t kind = 0; kind < (limits_.is_linear ? kind_count : scales); ++kind) {
      for (const StageChange* other : kinds_[kind]) {
        add(other, kind != scales, kind != biases);
      }
    }
    for (const StageChanges* list : {&clamps_, &zero_points}) {
      for (const StageChange& other : *list) {
        add(&other, limits_.is_linear, limits_.is_linear);
      }
    }
    std::stable_sort(pairs.begin(), pairs.end(), [](const auto& one, const auto& other) {
      return one.first->fault.bits < other.first->fault.bits;
    });
    for (const auto& [other, unknown] : pairs) {
      if (found_.size() < 3) {
        try_number({other}, unknown);
      }
    }
    if (found_.empty() && limits_.is_linear && stage_.has_bias) {
      if (const auto both = solver_.solve_both()) {
        try_setting({&both->first, &both->second});
      }
    }
  }

  Points& points_;
  const StagePatterns& patterns_;
  Limits limits_;
  StageSolver solver_;
  const Stage& stage_;
  Setting kinds_[kind_count];
  StageChanges clamps_;
  /// The point that is furthest from any clamp.
  const Point* pivot_ = nullptr;
  std::vector<Faults> found_;
};

}  // namespace qnpu::detail::estimate
