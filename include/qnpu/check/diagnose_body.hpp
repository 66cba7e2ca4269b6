// Finds the cause of a mismatch: among the listed hypotheses, which have nothing to solve for, and
// then by the estimators of estimate/.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/check/diagnose.hpp"
#include "qnpu/check/estimate/evidence.hpp"
#include "qnpu/check/estimate/search.hpp"
#include "qnpu/check/faults.hpp"
#include "qnpu/check/hypothesis_tester.hpp"
#include "qnpu/check/roundings.hpp"

namespace qnpu {

inline namespace QNPU_BUILD {

QNPU_CHECKER_API const Hypotheses& known_hypotheses() {
  static const Hypotheses table{detail::known_roundings(), detail::known_faults(),
                                detail::known_multipliers()};
  return table;
}

}  // namespace QNPU_BUILD

namespace detail::estimate {
inline namespace QNPU_BUILD {

class Diagnoser {
 public:
  Diagnoser(const Case& call, const std::vector<Tensor>& expected, const Hypotheses& table,
            const RunOptions& options, std::vector<Neighbour> neighbours)
      : call_(call),
        expected_(expected),
        table_(table),
        options_(options),
        neighbours_(std::move(neighbours)),
        tester_(call, expected, options) {
    for (std::size_t output = expected.size(); output-- > 0;) {
      Index count = 0;
      const bool is_real = is_float(expected[output].info().dtype);
      for_each_difference(
          expected[output].view(), call.outputs[output].view(),
          [&](Index, double, double, double gap) {
            // A whole step's size is enough here, and much quicker than a logarithm.
            evidence_ +=
                is_real ? 8 : bit_length(static_cast<std::uint64_t>(smaller(std::abs(gap), 128.0)));
            ++count;
          });
      evidence_ += count > 0 ? subset_bits(count, expected[output].elements()) : 0;
      output_ = count > 0 ? output : output_;
      wrong_outputs_ += count > 0 ? 1 : 0;
      differing_ += count;
    }
    for (std::size_t i = call.inputs.size(); i-- > 0;) {
      neighbours_.insert(neighbours_.begin(), {"its input " + std::to_string(i), call.inputs[i]});
    }
    right_ = codes_of(expected[output_]);
    got_ = codes_of(call.outputs[output_]);
  }

  Diagnosis run() {
    // With an input that is just as blank, many faults would give a blank output too.
    Diagnosis diagnosis =
        is_blank() ? estimated(most_bits(), /*looks_at_sums=*/false) : Diagnosis{};
    if (!diagnosis.found()) {
      diagnosis = listed();
    }
    if (diagnosis.found() && differing_ < few_differences) {
      add_rivals(diagnosis);
    }
    if (!diagnosis.found()) {
      diagnosis = estimated(most_bits(), /*looks_at_sums=*/true);
    }
    if (!diagnosis.found()) {
      tester_.try_with_wraparound(table_.faults);
      diagnosis = tester_.diagnosis();
    }
    if (diagnosis.found() && evidence_ < least_evidence) {
      diagnosis.unproven = std::exchange(diagnosis.fits, {});
      diagnosis.cause = diagnosis.advice = "";
      diagnosis.causes.clear();
    } else if (!diagnosis.found()) {
      diagnosis.ruled_out = ruled_out_;
    }
    diagnosis.evidence.channels =
        channel_evidence(output_info(call_, output_), expected_[output_], call_.outputs[output_]);
    return diagnosis;
  }

 private:
  /// Below this, one of the listed hypotheses often fits by chance.
  static constexpr double least_evidence = 8;

  double most_bits() const { return (evidence_ - 12) / evidence_per_bit; }

  /// One value throughout, which no clamp or zero point accounts for.
  bool is_blank() const {
    const TensorInfo& info = call_.outputs[output_].info();
    const Bounds type = all_codes(info.dtype);
    return got_.count() >= 8 && std::count(got_.begin(), got_.end(), got_[0]) == got_.count() &&
           (got_[0] == 0 ||
            (got_[0] != type.low && got_[0] != type.high && got_[0] != info.quant.zero_point()));
  }

  Diagnosis listed() {
    const auto is_open = [&] { return !tester_.diagnosis().found(); };
    tester_.try_each(table_.roundings);
    tester_.try_each(table_.faults);
    if (is_open()) {
      tester_.try_with_roundings(table_.faults, table_.roundings);
    }
    if (is_open() && tester_.is_near({call_})) {
      tester_.try_each(table_.multipliers);
      if (is_open()) {
        tester_.try_with_roundings(table_.multipliers, table_.roundings);
      }
    }
    return tester_.diagnosis();
  }

  /// A few differences often have more than one explanation, and the report should not hide that.
  void add_rivals(Diagnosis& diagnosis) {
    constexpr double simple = 14;
    const Diagnosis other = estimated(simple, /*looks_at_sums=*/true);
    for (const std::string& fit : other.fits) {
      if (fit.rfind(diagnosis.cause, 0) != 0) {
        add_once(diagnosis.fits, fit);
      }
    }
  }

  std::optional<Sums> given_sums() const {
    if (call_.outputs.size() != 1 || call_.inputs.empty()) {
      return std::nullopt;
    }
    const Result<Sums> sums = sums_of({call_}, {}, options_);
    return sums ? std::optional(*sums) : std::nullopt;
  }

  Diagnosis estimated(double bits, bool looks_at_sums) {
    const Observed observed = Observed::of(got_);
    // Values beyond 32 bits may differ where their codes do not.
    if (wrong_outputs_ != 1 || observed.differing(right_).count() != differing_) {
      return {};
    }
    const std::optional<Sums> sums = looks_at_sums ? given_sums() : std::nullopt;
    const TensorInfo output = output_info(call_, output_);
    const std::vector<Answer> answers =
        Search(output, right_, sums ? &*sums : nullptr, neighbours_, table_, options_, bits)
            .run(observed);
    ruled_out_ = steps_searched(sums, bits);
    Diagnosis diagnosis;
    std::set<std::set<std::string>> told;
    for (const Answer& answer : answers) {
      std::vector<std::string> causes;
      std::string names;
      std::string advice;
      for (const Fault& fault : answer.faults) {
        add_once(causes, fault.cause);
        names += (names.empty() ? "" : " + ") + fault.name();
        advice += (advice.empty() ? "" : " ") + fault.advice;
      }
      if (told.emplace(causes.begin(), causes.end()).second) {
        diagnosis.add(causes[0], names, advice);
        diagnosis.causes = told.size() == 1 ? causes : diagnosis.causes;
      }
    }
    if (!answers.empty() && answers[0].sums && sums) {
      diagnosis.evidence.weights = weight_evidence(*sums, *answers[0].sums);
    }
    return diagnosis;
  }

  static std::vector<std::string> steps_searched(const std::optional<Sums>& sums, double bits) {
    if (bits < 3 * step_bits) {
      return {};
    }
    std::vector<std::string> steps = {"misplaced values", "unwritten regions", "stuck bits"};
    if (!sums) {
      return steps;
    }
    steps.insert(steps.end(),
                 {"misread inputs", "other attributes", "scales", "zero points", "clamps"});
    if (sums->stage->has_bias) {
      steps.emplace_back("biases");
    }
    if (sums->stage->rescales || (sums->products && sums->products->pool)) {
      steps.emplace_back("narrow accumulators");
    }
    if (sums->products && !sums->products->geometry.is_matrix) {
      steps.emplace_back("paddings");
    }
    if (sums->products && !sums->products->pool) {
      const bool is_solvable = sums->products->pixels() >= 4 * sums->products->depth();
      steps.emplace_back(
          is_solvable
              ? "weights"
              : "regular changes of the weights (the output is too small to solve for them)");
    }
    return steps;
  }

  const Case& call_;
  const std::vector<Tensor>& expected_;
  const Hypotheses& table_;
  RunOptions options_;
  std::vector<Neighbour> neighbours_;
  HypothesisTester tester_;
  /// The first output that differs, as it should be and as it is.
  std::size_t output_ = 0;
  Codes right_;
  Codes got_;
  int wrong_outputs_ = 0;
  Index differing_ = 0;
  double evidence_ = 0;
  std::vector<std::string> ruled_out_;
};

}  // namespace QNPU_BUILD
}  // namespace detail::estimate

inline namespace QNPU_BUILD {

QNPU_CHECKER_API Diagnosis diagnose(const Case& call, const std::vector<Tensor>& expected,
                                    const Hypotheses& table, const RunOptions& options,
                                    const std::vector<Neighbour>& neighbours) {
  return detail::estimate::Diagnoser(call, expected, table, options, neighbours).run();
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
