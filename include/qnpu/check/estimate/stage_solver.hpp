// Solves for a stage's numbers: one for the whole tensor, or one for each channel. A code never
// falls as its bias or its zero point rises, and it moves one way with its factor, so each is found
// by bisection, and is exact.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "qnpu/check/estimate/bisect.hpp"
#include "qnpu/check/estimate/points.hpp"

namespace qnpu::detail::estimate {

class StageSolver {
 public:
  enum class Unknown : std::uint8_t { bias, factor, zero_point };

  explicit StageSolver(const Points& points) : points_(points), stage_(points.stage()) {}

  /// One value for all channels.
  std::optional<StageChange> solve_shared(const Setting& setting, Unknown unknown) const {
    const List<Point>& all = points_.all();
    Channel own;
    std::pair<Index, Index> made = {0, -1};
    const auto value =
        bisect(-reach(unknown), reach(unknown), all.count(), [&](Index guess, Index i) {
          if (made != std::pair(guess, all[i].channel)) {
            made = {guess, all[i].channel};
            own = changed(points_.channel(setting, all[i].channel), unknown, guess);
          }
          return side(own, unknown, all[i]);
        });
    if (!value || *value == 0) {
      return std::nullopt;
    }
    Values values;
    for (const Index channel : points_.channels()) {
      values[channel] = *value;
    }
    return change_of(unknown, values, /*is_shared=*/true);
  }

  /// A value for each channel that is wrong without one.
  std::optional<StageChange> solve_each(const Setting& setting, Unknown unknown) {
    Values values;
    const bool solved = for_each_wrong(setting, [&](Index channel, const Channel& own) {
      const auto value = solve(own, channel, unknown);
      values[channel] = value.value_or(0);
      return value.has_value();
    });
    // In a short channel, any bias that is near a whole step passes for a zero point.
    const double seen = real(static_cast<Index>(values.size())) * choice_bits(points_per_channel());
    if (!solved || !is_informative(values) ||
        (unknown == Unknown::zero_point && stage_.has_bias && seen < 20)) {
      return std::nullopt;
    }
    return change_of(unknown, values, /*is_shared=*/false);
  }

  /// A factor and a bias for each channel. Where no bias suits a factor, the two points that pull
  /// it apart tell which way the factor must go.
  std::optional<std::pair<StageChange, StageChange>> solve_both() {
    Values factors;
    Values biases;
    const bool solved = for_each_wrong({}, [&](Index channel, const Channel& own) {
      for (const Unknown alone : {Unknown::factor, Unknown::bias}) {
        if (const auto value = solve(own, channel, alone)) {
          (alone == Unknown::factor ? factors : biases)[channel] = *value;
          return true;
        }
      }
      const auto factor = bisect(-factor_reach, factor_reach, 1, [&](Index guess, Index) {
        Index pulls[2] = {};
        const auto bias =
            solve(changed(own, Unknown::factor, guess), channel, Unknown::bias, pulls);
        biases[channel] = bias.value_or(0);
        return bias ? 0 : (pulls[1] > pulls[0] ? sure_direction : -sure_direction);
      });
      factors[channel] = factor.value_or(0);
      return factor.has_value();
    });
    if (!solved || !is_informative(factors) || !is_informative(biases)) {
      return std::nullopt;
    }
    return std::pair(change_of(Unknown::factor, factors, false),
                     change_of(Unknown::bias, biases, false));
  }

  /// Each wrong channel's own extremes as its bounds.
  std::optional<StageChange> solve_bounds(const Setting& setting) {
    const auto bounds = std::make_shared<std::map<Index, Bounds>>();
    List<Index> channels;
    const bool solved = for_each_wrong(setting, [&](Index channel, Channel own) {
      own.output.bounds = (*bounds)[channel] = points_.extremes(channel);
      return points_.line(channel).has_slope() && points_.first_wrong(own, channel) == nullptr;
    });
    if (!solved || bounds->empty()) {
      return std::nullopt;
    }
    for (const auto& entry : *bounds) {
      channels.push_back(entry.first);
    }
    const Bounds first = bounds->begin()->second;
    return StageChange{
        {"activation", "by-channel",
         "The kernel clamps " + stage_.channels_text(channels) +
             " to bounds of its own, such as [" + std::to_string(first.low) + ", " +
             std::to_string(first.high) + "] in channel " + std::to_string(channels[0]) +
             ": all channels have the same activation.",
         subset_bits(channels.count(), stage_.channels.count()) + 12 * real(channels.count())},
        [bounds](Index channel, Channel& own) {
          const auto found = bounds->find(channel);
          own.output.bounds = found != bounds->end() ? found->second : own.output.bounds;
        }};
  }

 private:
  using Values = std::map<Index, Index>;

  static Index reach(Unknown unknown) {
    return unknown == Unknown::factor ? factor_reach
                                      : power_of_two(unknown == Unknown::bias ? 40 : 16);
  }

  static Channel changed(Channel own, Unknown unknown, Index value) {
    if (unknown == Unknown::factor) {
      own.params.multiplier = scaled_by(own.params.multiplier, factor_of(value));
    } else if (unknown == Unknown::bias) {
      own.params.bias = saturating_add(own.params.bias, value);
    } else {
      own.output.zero_point = saturate<std::int32_t>(own.output.zero_point + value);
    }
    return own;
  }

  static int side(const Channel& own, Unknown unknown, const Point& point) {
    const int direction = direction_to(point.reading, own.code(point.sum));
    return direction != 0 && unknown == Unknown::factor &&
                   own.steps(point.sum) < own.output.zero_point
               ? -direction
               : direction;
  }

  /// `pulls` gets the sums that last asked for less and for more.
  std::optional<Index> solve(const Channel& own, Index channel, Unknown unknown,
                             Index* pulls = nullptr) const {
    const Span<const Point> points = points_.of(channel);
    Channel tried;
    std::optional<Index> made;
    return bisect(-reach(unknown), reach(unknown), static_cast<Index>(points.size()),
                  [&](Index guess, Index i) {
                    if (made != guess) {
                      made = guess;
                      tried = changed(own, unknown, guess);
                    }
                    const int direction = side(tried, unknown, points.data()[i]);
                    if (pulls != nullptr && direction != 0) {
                      pulls[direction > 0 ? 1 : 0] = points.data()[i].sum;
                    }
                    return direction;
                  });
  }

  /// It starts at the channel where the last attempt failed, and stops where `mend` does.
  template <class Mend>
  bool for_each_wrong(const Setting& setting, Mend mend) {
    const List<Index>& channels = points_.channels();
    for (Index i = 0; i < channels.count(); ++i) {
      const Index at = (hardest_ + i) % channels.count();
      const Channel own = points_.channel(setting, channels[at]);
      if (points_.first_wrong(own, channels[at]) != nullptr && !mend(channels[at], own)) {
        hardest_ = at;
        return false;
      }
    }
    return true;
  }

  Index points_per_channel() const {
    return points_.all().count() / larger<Index>(points_.channels().count(), 1);
  }

  /// Any number explains a channel that holds one value, so most must hold several: three, or two
  /// in a long channel.
  bool is_informative(const Values& values) const {
    std::size_t varied = 0;
    for (const auto& entry : values) {
      const Bounds seen = points_.extremes(entry.first);
      const bool is_long = points_.of(entry.first).size() >= 64;
      varied +=
          points_.line(entry.first).count() > 0 || (is_long && seen.high == seen.low + 1) ? 1U : 0U;
    }
    return varied > 0 && 3 * varied >= values.size();
  }

  /// How far a value moves a channel's codes.
  double steps_of(Unknown unknown, Index channel, Index value) const {
    const double unit =
        unknown == Unknown::bias ? stage_.channels[channel].params.multiplier.value() : 1;
    return unknown == Unknown::factor ? 64 * std::log2(factor_of(value)) : real(value) * unit;
  }

  std::string value_text(Unknown unknown, Index channel, Index value) const {
    const Channel& given = stage_.channels[channel];
    const Index right = unknown == Unknown::bias ? given.params.bias : given.output.zero_point;
    return unknown == Unknown::factor
               ? number_text(factor_of(value), 4)
               : (unknown == Unknown::bias ? "about " : "") + std::to_string(right + value) +
                     " for " + std::to_string(right);
  }

  StageChange change_of(Unknown unknown, const Values& values, bool is_shared) const {
    List<Index> channels;
    std::string listed;
    double bits =
        is_shared ? 0 : 2 + subset_bits(static_cast<Index>(values.size()), stage_.channels.count());
    const double precision =
        unknown == Unknown::zero_point
            ? 2
            : 3 + choice_bits(is_shared ? points_.all().count() : points_per_channel());
    bool is_half_step = unknown == Unknown::bias &&
                        4 * static_cast<Index>(values.size()) >= 3 * points_.channels().count();
    bool is_last_bits = unknown == Unknown::factor;
    for (const auto& [channel, value] : values) {
      is_last_bits = is_last_bits && std::abs(factor_of(value) - 1) < 0x1p-13;
      const double steps = std::abs(steps_of(unknown, channel, value));
      is_half_step = is_half_step && std::abs(steps - 0.5) < 0.1;
      bits += is_shared && !channels.empty() ? 0 : precision + std::log2(1 + steps);
      if (channels.count() < 4) {
        listed += (channels.empty() ? "" : ", ") + value_text(unknown, channel, value);
      }
      channels.push_back(channel);
    }
    listed += channels.count() > 4 ? ", ..." : "";
    const std::string place = stage_.channels_text(channels);
    const Index first = values.begin()->second;
    Fault fault{"", is_shared ? "shared" : "by-channel", "", bits};
    if (is_half_step) {
      fault = {"rounding", "offset",
               "The kernel is off by half a step before it rounds: check its rounding constant.",
               bits};
    } else if (is_last_bits) {
      fault = {"rounding", "multiplier",
               "The kernel's multipliers differ from the engine's in their last bits.", bits};
    } else if (unknown == Unknown::factor) {
      fault.cause = "scale";
      fault.advice = "The kernel rescales " + place + " by " +
                     (is_shared ? number_text(factor_of(first), 5) : listed) +
                     " times the right factor: check its multipliers and shifts.";
    } else if (unknown == Unknown::bias) {
      fault.cause = "bias";
      fault.advice = is_shared ? "The kernel adds about " + std::to_string(first) +
                                     " to every sum: check its bias."
                               : "The kernel adds another bias in " + place + " (" + listed +
                                     "): check how the bias is prepared and read.";
    } else {
      fault.cause = "zero-point";
      fault.advice = "The kernel adds another output zero point in " + place + " (" + listed + ").";
    }
    return {fault,
            [unknown, kept = std::make_shared<const Values>(values)](Index channel, Channel& own) {
              if (const auto found = kept->find(channel); found != kept->end()) {
                own = changed(own, unknown, found->second);
              }
            }};
  }

  const Points& points_;
  const Stage& stage_;
  Index hardest_ = 0;
};

}  // namespace qnpu::detail::estimate
