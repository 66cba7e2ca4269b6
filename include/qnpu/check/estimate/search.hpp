// Puts the estimators together. Each proposes a fault in its own step. One that explains only part
// of the differences is undone, and the others look again.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "qnpu/check/estimate/after_sum.hpp"
#include "qnpu/check/estimate/constant_channels.hpp"
#include "qnpu/check/estimate/descriptions.hpp"
#include "qnpu/check/estimate/inputs.hpp"
#include "qnpu/check/estimate/parts.hpp"
#include "qnpu/check/estimate/placement.hpp"
#include "qnpu/check/estimate/pools.hpp"
#include "qnpu/check/estimate/regions.hpp"
#include "qnpu/check/estimate/stuck_bits.hpp"
#include "qnpu/check/estimate/weight_patterns.hpp"
#include "qnpu/check/estimate/weights.hpp"
#include "qnpu/check/estimate/windows.hpp"

namespace qnpu::detail::estimate {

/// Faults that together reproduce the output.
struct Answer {
  Faults faults;
  /// The sums that it rests on, unless they are the given ones.
  std::optional<Sums> sums = std::nullopt;
};

inline namespace QNPU_BUILD {

class Search {
 public:
  /// Nothing that costs `most_bits` or more is an answer. Without `sums`, only the store is
  /// searched.
  Search(const TensorInfo& output, const Codes& expected, const Sums* sums,
         const std::vector<Neighbour>& neighbours, const Hypotheses& listed,
         const RunOptions& options, double most_bits)
      : output_(output),
        expected_(expected),
        sums_(sums),
        neighbours_(neighbours),
        listed_(listed),
        options_(options),
        most_bits_(most_bits) {}

  /// The cheapest first, and then its rivals.
  std::vector<Answer> run(const Observed& observed) {
    const double most_bits = most_bits_;
    search(observed);
    try_tail(observed);
    try_part(observed, most_bits);
    return std::move(answers_);
  }

 private:
  static constexpr int most_faults = 2;
  static constexpr double budget = 2.5e9;

  struct Ranked {
    Sums sums;
    Misfit misfit;
  };

  void search(const Observed& observed) {
    const std::vector<Observed> partly_undone = undo_store(observed, expected_);
    // These come first, since what they have undone would mislead a search of the sums for long.
    for (const Observed& back : partly_undone) {
      if (back.faults.size() < most_faults && is_worth(back.faults, step_bits)) {
        undo_store(back, expected_);
        work_ = budget / real(static_cast<Index>(partly_undone.size()));
        search_given_sums(back);
      }
    }
    work_ = budget;
    search_given_sums(observed);
    std::stable_sort(answers_.begin(), answers_.end(), [](const Answer& one, const Answer& other) {
      return cost_of(one.faults) < cost_of(other.faults);
    });
    while (!answers_.empty() && !is_worth(answers_.back().faults)) {
      answers_.pop_back();
    }
  }

  bool is_worth(const Faults& faults, double more = 0) const {
    return cost_of(faults) + more < most_bits_;
  }

  /// `earlier` are the faults before the store, and `observed` has those of the store.
  void record(const Faults& earlier, const Observed& observed, const Sums* sums) {
    const Faults faults = earlier + observed.faults;
    const Faults told = with_remark_merged(
        sums_ != nullptr ? with_constant_channels_unnamed(faults, *sums_, observed) : faults);
    if (!told.empty() && !told[0].cause.empty() && is_worth(faults)) {
      answers_.push_back(
          {told, sums != nullptr && !sums->faults.empty() ? std::optional(*sums) : std::nullopt});
      most_bits_ = smaller(most_bits_, cost_of(faults) + rival_margin);
    }
  }

  /// A tail does not reproduce what it holds, so it comes last. It is the better name for channels
  /// that were left unwritten, though.
  void try_tail(const Observed& observed) {
    constexpr double least_evidence = 12;
    const List<Index> differing = observed.differing(expected_);
    const std::optional<WrongTail> tail = wrong_tail({output_, expected_, observed, differing});
    if (!tail || (answers_.empty() && tail->evidence < least_evidence)) {
      return;
    }
    if (!tail->without.differing(expected_).empty()) {
      if (answers_.empty()) {
        search_given_sums(tail->without);
      }
    } else if (answers_.empty() || answers_[0].faults[0].cause == "unwritten") {
      answers_.insert(answers_.begin(), {tail->without.faults});
    }
  }

  /// A fault that shows in one part only may be far simpler than any that covers the whole.
  void try_part(const Observed& observed, double most_bits) {
    constexpr double simple = 64;
    const bool is_settled = !answers_.empty() && cost_of(answers_[0].faults) < simple;
    const auto part = is_settled ? std::nullopt : faulty_part(output_, expected_, observed);
    if (!part) {
      return;
    }
    std::vector<Answer> whole = std::exchange(answers_, {});
    most_bits_ = smaller(most_bits_ - (whole.empty() ? 0 : rival_margin),
                         most_bits - part->spent_evidence / evidence_per_bit);
    search(part->alone);
    if (answers_.empty()) {
      answers_ = std::move(whole);
    }
  }

  /// Records the faults of the store that leave nothing wrong, and returns the others. `codes` are
  /// those of `sums`, or without them the right ones.
  std::vector<Observed> undo_store(const Observed& observed, const Codes& codes,
                                   const Sums* sums = nullptr) {
    const List<Index> differing = observed.differing(codes);
    const Stored stored{output_, codes, observed, differing};
    std::vector<Observed> partly_undone;
    const auto sort_out = [&](std::vector<Observed> list) {
      for (Observed& back : list) {
        if (back.differing(codes).empty()) {
          record(sums != nullptr ? sums->faults : Faults{}, back, sums);
        } else if (is_worth(back.faults, step_bits)) {
          partly_undone.push_back(std::move(back));
        }
      }
    };
    std::vector<Observed> regions = RegionEstimator(stored, neighbours_).run();
    for (Observed& back : regions) {
      if (sums_ != nullptr) {
        name_empty_filters(*sums_, observed, back);
      }
    }
    sort_out(std::move(regions));
    sort_out(BitsEstimator(stored).run());
    sort_out(PlacementEstimator(stored).run());
    return partly_undone;
  }

  void search_given_sums(const Observed& observed) {
    if (sums_ == nullptr || !is_worth(observed.faults, step_bits + 1)) {
      return;
    }
    if (given_terms_.empty()) {
      given_terms_ = terms_of(*sums_);
    }
    search_sums(*sums_, given_terms_, observed);
  }

  List<Term> terms_of(const Sums& sums) {
    work_ -=
        real(expected_.count()) * (20 + (sums.products ? real(sums.products->depth()) / 2 : 100));
    return sums.all_terms();
  }

  static int room_after(const Sums& sums, const Observed& observed) {
    return most_faults - static_cast<int>(sums.faults.size() + observed.faults.size());
  }

  /// The faults of a stage that takes these sums to the kernel's codes. With `terms` of the whole
  /// output it finds the cheapest, and with those of the sample it stops at any.
  std::vector<Faults> after_sum(const Sums& sums, const List<Term>& terms, const Observed& observed,
                                const Sample& sample, const Misfit& misfit, bool is_of_sample) {
    AfterSum::Limits limits;
    limits.faults = room_after(sums, observed);
    limits.bits = most_bits_ - cost_of(sums.faults) - cost_of(observed.faults);
    limits.is_linear = misfit.off_line == 0;
    limits.seen = sample.seen();
    limits.stops_at_first = is_of_sample;
    Points points(*sums.stage, terms, observed,
                  [&](Index i) { return is_of_sample ? sample.positions()[i] : i; });
    if (limits.faults == 0) {
      return AfterSum(points, StagePatterns(sums, /*only_rounds=*/true), limits).run();
    }
    if (sums.stage != sums_->stage || sums.has_other_weights()) {
      return AfterSum(points, StagePatterns(sums), limits).run();
    }
    if (!given_patterns_) {
      given_patterns_.emplace(*sums_);
    }
    return AfterSum(points, *given_patterns_, limits).run();
  }

  /// Whether some stage takes these sums to the sample's codes.
  bool passes_sample(const Sums& sums, const Sample& sample, const Misfit& misfit,
                     const Observed& observed) {
    return misfit.direct == 0 ||
           !after_sum(sums, sample.terms(sums), observed, sample, misfit, /*is_of_sample=*/true)
                .empty();
  }

  /// Finishes these sums with a stage, and while there is room tries to change them further.
  void search_sums(const Sums& sums, const List<Term>& terms, const Observed& observed) {
    const Sample sample(sums, terms, observed);
    if (sample.wrong_channels().empty()) {
      record(sums.faults, observed, &sums);
      return;
    }
    if (passes_sample(sums, sample, sample.base(), observed)) {
      for (const Faults& faults :
           after_sum(sums, terms, observed, sample, sample.base(), /*is_of_sample=*/false)) {
        record(sums.faults + faults, observed, &sums);
      }
    }
    const Faults so_far = sums.faults + observed.faults;
    if (room_after(sums, observed) == 0 || !is_worth(so_far, step_bits + 2)) {
      return;
    }
    // Beside a fault that changes every element, one in the store shows only now.
    if (answers_.empty() && !sums.faults.empty()) {
      Codes codes;
      for (const Term& term : terms) {
        codes.push_back(sums.stage->code(term));
      }
      undo_store(observed, codes, &sums);
    }
    follow(ranked_candidates(sums, sample, observed), sample, observed);
    if (sums.faults.empty() && is_worth(so_far, step_bits + 4)) {
      try_inputs(sums, sample, observed);
    }
    if (sums.products && !sums.products->pool && is_worth(so_far, step_bits + 8)) {
      solve_weights(sums, terms, sample, observed);
    }
  }

  std::vector<Ranked> ranked_candidates(const Sums& sums, const Sample& sample,
                                        const Observed& observed) const {
    std::vector<Ranked> ranked;
    const Propose propose = [&](const Sums& other) {
      if (const auto misfit =
              is_worth(other.faults + observed.faults) ? sample.misfit(other) : std::nullopt) {
        ranked.push_back({other, *misfit});
      }
    };
    if (!sums.is_beyond_trial) {
      DescriptionCandidates(sums, sample, observed, options_, propose).run(listed_);
    }
    if (sums.products) {
      WindowCandidates(sums, sample, propose).run();
    }
    if (sums.products && sums.products->pool) {
      PoolCandidates(sums, propose).run();
    } else if (sums.products) {
      WeightPatterns(sums, sample, propose).run();
    }
    // The order in which they are followed: by what they leave unexplained, then by their price.
    std::stable_sort(ranked.begin(), ranked.end(), [](const Ranked& one, const Ranked& other) {
      return std::pair(one.misfit.direct, cost_of(one.sums.faults)) <
             std::pair(other.misfit.direct, cost_of(other.sums.faults));
    });
    return ranked;
  }

  /// Runs whole those that a stage can finish on the sample, and then the best few that help.
  void follow(const std::vector<Ranked>& ranked, const Sample& sample, const Observed& observed) {
    constexpr int most_finished = 6;
    const Misfit base = sample.base();
    std::vector<const Ranked*> helpful;
    int finished = 0;
    int asked = 0;
    for (const Ranked& one : ranked) {
      const bool is_near =
          one.misfit.direct < 0.8 * base.direct || one.misfit.off_line < 0.7 * base.off_line;
      if (!is_near || !is_worth(one.sums.faults + observed.faults)) {
        continue;
      }
      if (finished < most_finished &&
          (one.misfit.off_line == 0 || one.misfit.direct == 0 || asked < 3) && asked++ < 24 &&
          passes_sample(one.sums, sample, one.misfit, observed)) {
        ++finished;
        search_other_sums(one.sums, observed);
      } else if (room_after(one.sums, observed) > 0) {
        helpful.push_back(&one);
      }
    }
    const auto most_linear = std::min_element(
        helpful.begin(), helpful.end(), [](const Ranked* one, const Ranked* other) {
          return one->misfit.off_line < other->misfit.off_line;
        });
    for (auto one = helpful.begin(); one != helpful.end() && answers_.empty(); ++one) {
      if (one < helpful.begin() + 2 || one == most_linear) {
        search_other_sums((*one)->sums, observed);
      }
    }
  }

  void try_inputs(const Sums& sums, const Sample& sample, const Observed& observed) {
    const Propose propose = [&](const Sums& other) { search_other_sums(other, observed); };
    // The second input of a product is its weights, which have estimators of their own.
    const std::size_t count = sums.products ? 1 : sums.trial->call.inputs.size();
    for (std::size_t input = 0; input < smaller<std::size_t>(count, 2); ++input) {
      InputCandidates(sums, input, sample, observed, options_, propose).run();
    }
  }

  void search_other_sums(const Sums& sums, const Observed& observed) {
    if (work_ > 0 && is_worth(sums.faults + observed.faults)) {
      search_sums(sums, terms_of(sums), observed);
    }
  }

  void solve_weights(const Sums& sums, const List<Term>& terms, const Sample& sample,
                     const Observed& observed) {
    const bool has_room = room_after(sums, observed) > 1;
    const bool has_padding =
        !sums.products->geometry.is_transposed && sums.products->geometry.filter.size.area() > 1;
    const std::size_t before = answers_.size();
    WeightEstimator estimator(sums, terms, observed, work_);
    for (const Leeway leeway : {Leeway{false, false}, Leeway{true, false}, Leeway{false, true}}) {
      const bool is_alone = !leeway.in_stage && !leeway.in_padding;
      if (is_alone || (has_room && answers_.empty() && (leeway.in_stage || has_padding))) {
        estimator.run(sample.wrong_channels(), leeway, [&](const Sums& other, bool is_guess) {
          if (!is_guess || sample.misfit(other)) {
            search_other_sums(other, observed);
          }
          return answers_.size() > before;
        });
      }
    }
  }

  const TensorInfo& output_;
  const Codes& expected_;
  const Sums* sums_;
  const std::vector<Neighbour>& neighbours_;
  const Hypotheses& listed_;
  const RunOptions& options_;
  double most_bits_;
  /// Multiplications that may still be spent. A count, and no clock, so that results repeat.
  double work_ = budget;
  List<Term> given_terms_;
  std::optional<StagePatterns> given_patterns_;
  std::vector<Answer> answers_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail::estimate
