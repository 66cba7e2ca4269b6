// A few hundred elements, on which hypotheses about the sums are ranked before any is run whole.
#pragma once

#include <algorithm>
#include <optional>

#include "qnpu/check/estimate/points.hpp"

namespace qnpu::detail::estimate {

/// The bits that a hypothesis leaves unexplained.
struct Misfit {
  double direct = 0;
  /// After each channel has been given its best line, which hides any fault after the sum.
  double off_line = 0;
};

class Sample {
 public:
  /// It favours the elements where `sums`, whose terms are `terms`, goes wrong.
  Sample(const Sums& sums, const List<Term>& terms, const Observed& observed)
      : observed_(observed) {
    const Index channels = sums.stage->channels.count();
    List<List<Index>> members = List<List<Index>>::filled(channels);
    List<List<Index>> wrong = members;
    for (Index i = 0; i < terms.count(); ++i) {
      if (const Reading& reading = observed.elements[i]; !reading.is_lost()) {
        members[terms[i].channel].push_back(i);
        seen_ = including(seen_, reading.code);
        if (!reading.agrees(sums.stage->code(terms[i]))) {
          wrong[terms[i].channel].push_back(i);
        }
      }
    }
    List<Index> good;
    for (Index i = 0; i < channels; ++i) {
      if (!members[i].empty()) {
        (wrong[i].empty() ? good : wrong_channels_).push_back(i);
      }
    }
    const Index depth = sums.products ? larger<Index>(sums.products->depth(), 1) : 1;
    const Index each = larger<Index>(16, 160 / channels);
    const Index size = clamped<Index>(terms.count() / channels, 1, 2 * each);
    List<Index> chosen =
        sample_of(wrong_channels_, larger<Index>(10, smaller(320 / size, 32768 / depth)));
    for (const Index channel : sample_of(good, 2)) {
      chosen.push_back(channel);
    }
    for (const Index channel : chosen) {
      List<Index> own = sample_of(wrong[channel], each);
      const List<Index> any = sample_of(members[channel], each);
      own.insert(own.end(), any.begin(), any.end());
      // Corners meet the padding on every side.
      own.insert(own.end(), {members[channel][0], members[channel].back()});
      own = distinct(own);
      positions_.insert(positions_.end(), own.begin(), own.end());
      ends_.push_back(positions_.count());
    }
    for (const Index position : positions_) {
      base_.push_back(sums.stage->steps(terms[position]));
      base_codes_.push_back(sums.stage->code(terms[position]));
    }
    for (Index group = 0; group < ends_.count(); ++group) {
      base_misfits_.push_back(
          misfit_through(group, base_, base_codes_, group > 0 ? base_misfits_.back() : Misfit{}));
    }
  }

  const List<Index>& positions() const { return positions_; }
  const List<Index>& wrong_channels() const { return wrong_channels_; }
  /// The least and the greatest code of the whole output.
  Bounds seen() const { return seen_; }
  Misfit base() const { return base_misfits_.empty() ? Misfit{} : base_misfits_.back(); }

  List<Term> terms(const Sums& sums) const {
    List<Term> list;
    TermReader read(sums);
    for (const Index position : positions_) {
      list.push_back(read(position));
    }
    return list;
  }

  /// Empty where the hypothesis changes nothing, or its first few channels only make things worse.
  std::optional<Misfit> misfit(const Sums& sums) const {
    TermReader read(sums);
    List<double> steps;
    Codes codes;
    Misfit total;
    bool differs = false;
    for (Index group = 0; group < ends_.count(); ++group) {
      for (Index i = steps.count(); i < ends_[group]; ++i) {
        const Term term = read(positions_[i]);
        steps.push_back(sums.stage->steps(term));
        codes.push_back(sums.stage->code(term));
        differs = differs || steps[i] != base_[i];
      }
      total = misfit_through(group, steps, codes, total);
      const Misfit& before = base_misfits_[group];
      if (differs && steps.count() >= 48 && total.direct > 0.9 * before.direct &&
          total.off_line >= 0.9 * before.off_line && (total.off_line > 0 || base().off_line == 0)) {
        return std::nullopt;
      }
    }
    return differs ? std::optional(total) : std::nullopt;
  }

  /// How many times the change from the base to `moved` is in the kernel's codes: by least squares
  /// as they are, and again with each channel's line removed.
  List<double> multiples_of(const Sums& moved) const {
    const List<Term> other = terms(moved);
    double sums[2][2] = {};
    for (Index group = 0, first = 0; group < ends_.count(); first = ends_[group++]) {
      Line got;
      Line change;
      const auto for_each = [&](auto visit) {
        for (Index i = first; i < ends_[group]; ++i) {
          if (reading(i).lies_inside(seen_)) {
            visit(base_[i], reading(i).code, moved.stage->steps(other[i]) - base_[i]);
          }
        }
      };
      for_each([&](double steps, double code, double effect) {
        got.add(steps, code);
        change.add(steps, effect);
      });
      for_each([&](double steps, double code, double effect) {
        sums[0][0] += effect * (code - steps);
        sums[0][1] += effect * effect;
        const double own = (effect - change.at(steps)) * got.slope();
        sums[1][0] += own * (code - got.at(steps));
        sums[1][1] += own * own;
      });
    }
    List<double> multiples;
    for (const auto& [product, square] : sums) {
      if (square > 1e-9 && std::abs(product / square) < 1e6) {
        multiples.push_back(product / square);
      }
    }
    return multiples;
  }

  List<Index> wrong_positions() const {
    List<Index> wrong;
    for (Index i = 0; i < positions_.count(); ++i) {
      if (!reading(i).agrees(base_codes_[i])) {
        wrong.push_back(positions_[i]);
      }
    }
    return wrong;
  }

  /// The first wrong code, which a padding's constant may be.
  std::int32_t first_wrong_code() const {
    const List<Index> wrong = wrong_positions();
    return wrong.empty() ? 0 : observed_.elements[wrong[0]].code;
  }

 private:
  const Reading& reading(Index i) const { return observed_.elements[positions_[i]]; }

  Misfit misfit_through(Index group, const List<double>& steps, const Codes& codes,
                        Misfit total) const {
    const Index first = group > 0 ? ends_[group - 1] : 0;
    Bounds own = no_extremes;
    double direct = 0;
    for (Index i = first; i < ends_[group]; ++i) {
      own = including(own, reading(i).code);
      direct += reading(i).agrees(codes[i]) ? 0 : difference_bits(real(codes[i]) - reading(i).code);
    }
    // A channel's extremes may have been clamped.
    const auto is_inside = [&](Index i) { return reading(i).lies_inside(own); };
    Line line;
    for (Index i = first; i < ends_[group]; ++i) {
      if (is_inside(i)) {
        line.add(steps[i], reading(i).code);
      }
    }
    for (Index i = first; i < ends_[group] && line.count() >= 3; ++i) {
      const double slack = 1.0 + smaller(reading(i).hidden, 255U);
      total.off_line +=
          is_inside(i)
              ? difference_bits(larger(std::abs(line.at(steps[i]) - reading(i).code) - slack, 0.0))
              : 0;
    }
    total.direct += direct;
    return total;
  }

  const Observed& observed_;
  /// Channel after channel.
  List<Index> positions_;
  List<Index> ends_;
  List<Index> wrong_channels_;
  Bounds seen_ = no_extremes;
  List<double> base_;
  Codes base_codes_;
  /// Up to and including each channel.
  List<Misfit> base_misfits_;
};

/// The whole numbers near `given + step x multiple`, and those in `likely`.
inline List<Index> values_near(Index given, Index step, const List<double>& multiples,
                               List<Index> likely) {
  for (const double multiple : multiples) {
    const auto nearest = static_cast<Index>(std::round(multiple * real(step)));
    likely.insert(likely.end(), {given + nearest, given + nearest - 1, given + nearest + 1});
  }
  likely = distinct(likely);
  likely.erase(
      std::remove_if(likely.begin(), likely.end(),
                     [&](Index value) { return value == given || std::abs(value) > 1 << 16; }),
      likely.end());
  return likely;
}

inline std::string input_role(const Case& call, std::size_t input) {
  const Port& port = port_at(info_of(call.op).signature.inputs, input);
  return port.is(Port::variadic) ? "input " + std::to_string(input) : port.role;
}

using Propose = std::function<void(const Sums&)>;

}  // namespace qnpu::detail::estimate
