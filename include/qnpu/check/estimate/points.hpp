// Sums beside the codes that a kernel made of them, and the test of a changed stage against those.
#pragma once

#include <algorithm>
#include <vector>

#include "qnpu/check/estimate/stage_patterns.hpp"

namespace qnpu::detail::estimate {

struct Point {
  Index sum = 0;
  Reading reading;
  Index channel = 0;
};

/// Changes to a stage, applied in order.
using Setting = std::vector<const StageChange*>;

inline Setting operator+(Setting setting, const StageChange& change) {
  setting.push_back(&change);
  return setting;
}

class Points {
 public:
  /// `position(i)` is the element of term `i`.
  template <class Position>
  Points(const Stage& stage, const List<Term>& terms, const Observed& observed, Position position)
      : stage_(stage), starts_(List<Index>::filled(stage.channels.count() + 2)) {
    for (Index i = 0; i < terms.count(); ++i) {
      starts_[terms[i].channel + 2] += observed.elements[position(i)].is_lost() ? 0 : 1;
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    points_ = List<Point>::filled(starts_.back());
    for (Index i = 0; i < terms.count(); ++i) {
      if (const Reading& reading = observed.elements[position(i)]; !reading.is_lost()) {
        points_[starts_[terms[i].channel + 1]++] = {terms[i].sum, reading, terms[i].channel};
      }
    }
    for (Index channel = 0; channel < stage.channels.count(); ++channel) {
      if (!of(channel).empty()) {
        channels_.push_back(channel);
      }
    }
  }

  const Stage& stage() const { return stage_; }
  /// Grouped by channel.
  const List<Point>& all() const { return points_; }
  /// Those that have any points.
  const List<Index>& channels() const { return channels_; }
  Span<const Point> of(Index channel) const {
    return {points_.data() + starts_[channel],
            static_cast<std::size_t>(starts_[channel + 1] - starts_[channel])};
  }

  Channel channel(const Setting& setting, Index index) const {
    Channel own = stage_.channels[index];
    for (const StageChange* change : setting) {
      change->apply(index, own);
    }
    return own;
  }

  /// A point that refutes one setting usually refutes the next too, so those are asked first.
  bool fits(const Setting& setting) {
    for (auto point = counterexamples_.rbegin(); point != counterexamples_.rend(); ++point) {
      if (!point->reading.agrees(channel(setting, point->channel).code(point->sum))) {
        return false;
      }
    }
    return std::all_of(channels_.begin(), channels_.end(), [&](Index index) {
      const Point* wrong = first_wrong(channel(setting, index), index);
      if (wrong != nullptr) {
        counterexamples_.push_back(*wrong);
      }
      return wrong == nullptr;
    });
  }

  const Point* first_wrong(const Channel& own, Index index) const {
    for (const Point& point : of(index)) {
      if (!point.reading.agrees(own.code(point.sum))) {
        return &point;
      }
    }
    return nullptr;
  }

  /// The least and the greatest code of a channel.
  Bounds extremes(Index index) const {
    Bounds seen = no_extremes;
    for (const Point& point : of(index)) {
      seen = including(seen, point.reading.code);
    }
    return seen;
  }

  /// Codes against the right stage's steps, for the points that no clamp can have touched.
  Line line(Index index) const {
    const Bounds seen = extremes(index);
    Line line;
    for (const Point& point : of(index)) {
      if (point.reading.lies_inside(seen)) {
        line.add(stage_.channels[index].steps(point.sum), point.reading.code);
      }
    }
    return line;
  }

 private:
  const Stage& stage_;
  List<Index> starts_;
  List<Point> points_;
  List<Index> channels_;
  List<Point> counterexamples_;
};

}  // namespace qnpu::detail::estimate
