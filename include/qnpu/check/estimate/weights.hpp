// The sum itself: recovers the weights that a kernel used, and says how they differ from the given.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "qnpu/check/estimate/filter_solver.hpp"

namespace qnpu::detail::estimate {

class WeightEstimator {
 public:
  WeightEstimator(const Sums& sums, const List<Term>& terms, const Observed& observed, double& work)
      : sums_(sums), given_(*sums.products), terms_(terms), observed_(observed), work_(work) {}

  /// Takes weights, and whether they were guessed from a few filters. It returns true to stop.
  using ProposeWeights = std::function<bool(const Sums&, bool is_guess)>;

  /// It gives up at the first filter that no weights explain. It looks past a few that clamp too
  /// often to tell, for a pattern that the others share.
  void run(const List<Index>& wrong_filters, Leeway leeway, const ProposeWeights& propose) {
    used_.clear();
    fractions_.clear();
    double factor = 1;
    int passed_over = 0;
    for (const Index filter : wrong_filters) {
      FilterSolver solver(sums_, terms_, observed_, filter, leeway, work_);
      const auto change = work_ > 0 ? solver.run(factor) : std::nullopt;
      if (!change && solver.is_too_clamped() && ++passed_over <= 4) {
        continue;
      }
      if (!change) {
        if (!used_.empty()) {
          propose_shared(propose);
        }
        return;
      }
      if (!solver.fractions().empty()) {
        fractions_[filter] = solver.fractions();
      } else if (std::count(change->begin(), change->end(), 0) == change->count()) {
        continue;
      }
      Codes& weights = used_[filter] = given_.filter(filter);
      std::transform(weights.begin(), weights.end(), change->begin(), weights.begin(),
                     std::plus<>());
      if (used_.size() == 4 && 2 * wrong_filters.count() > given_.filters() &&
          propose_shared(propose)) {
        return;
      }
    }
    if (!used_.empty() && passed_over > 0) {
      propose_shared(propose);
    } else if (!used_.empty()) {
      Products own = given_;
      own.weight = [used = std::make_shared<const Filters>(used_), weight = given_.weight](
                       Index filter, Index index) {
        const auto found = used->find(filter);
        return found != used->end() ? found->second[index] : weight(filter, index);
      };
      own.fractions = std::make_shared<const std::map<Index, List<double>>>(fractions_);
      propose(sums_.with(own, described()), false);
    }
  }

 private:
  using Filters = std::map<Index, Codes>;

  static Fault fault(const char* form, const std::string& text, double bits) {
    return {"weights", form, text + ". Check how the weights are packed and read.", bits};
  }

  /// Where the solved filters all take each weight from the same other place, or drop it, the
  /// remaining filters need not be solved.
  bool propose_shared(const ProposeWeights& propose) const {
    const Index depth = given_.depth();
    const auto sources = std::make_shared<List<Index>>();
    List<Index> moved;
    for (Index index = 0; index < depth; ++index) {
      const auto is_source = [&](Index from) {
        return std::all_of(used_.begin(), used_.end(), [&](const auto& entry) {
          return entry.second[index] == (from < 0 ? 0 : given_.weight(entry.first, from));
        });
      };
      Index from = is_source(index) ? index : -1;
      while (from < depth && !is_source(from)) {
        ++from;
      }
      if (from == depth) {
        return false;
      }
      sources->push_back(from);
      if (from != index) {
        moved.push_back(index);
      }
    }
    if (moved.empty()) {
      return false;
    }
    const bool is_zeroed = std::count(sources->begin(), sources->end(), -1) == moved.count();
    Products own = given_;
    own.weight = [sources, weight = given_.weight](Index filter, Index index) {
      return (*sources)[index] < 0 ? 0 : weight(filter, (*sources)[index]);
    };
    const std::string example = is_zeroed ? ""
                                          : " (weight " + std::to_string(moved[0]) +
                                                " is the given one's " +
                                                std::to_string((*sources)[moved[0]]) + ")";
    return propose(
        sums_.with(own, fault(is_zeroed ? "zeroed" : "reordered",
                              "In every filter, the kernel " +
                                  std::string(is_zeroed ? "leaves out" : "reorders") +
                                  " the weights" + place_text(moved) + example,
                              4 + subset_bits(moved.count(), depth) +
                                  (is_zeroed ? 0 : real(moved.count()) * choice_bits(depth)))),
        true);
  }

  /// The taps and input channels of some indices, unless that is all of them.
  std::string place_text(const List<Index>& indices) const {
    const Filter& filter = given_.geometry.filter;
    std::set<Index> taps;
    std::set<Index> inputs;
    for (const Index index : indices) {
      taps.insert(index / filter.inputs);
      inputs.insert(index % filter.inputs);
    }
    const auto text = [](const char* lead, const char* noun, const std::set<Index>& some,
                         Index all) {
      return static_cast<Index>(some.size()) == all
                 ? ""
                 : lead + indices_text(noun, {some.begin(), some.end()});
    };
    return text(" at ", "tap", taps, filter.size.area()) +
           text(" of ", "input channel", inputs, filter.inputs);
  }

  /// The given filter that these weights are, if any.
  Index twin_of(const Codes& weights) const {
    for (Index filter = 0; filter < given_.filters(); ++filter) {
      Index same = 0;
      while (same < weights.count() && weights[same] == given_.weight(filter, same)) {
        ++same;
      }
      if (same == weights.count()) {
        return filter;
      }
    }
    return -1;
  }

  Fault described() const {
    List<Index> filters;
    List<Index> indices;
    bool is_zeroed = true;
    bool is_negated = true;
    bool is_reordered = true;
    bool are_twins = true;
    bool is_whole = true;
    std::uint32_t flipped = 0;
    std::string example;
    for (const auto& [filter, weights] : used_) {
      filters.push_back(filter);
      const Codes given = given_.filter(filter);
      is_reordered =
          is_reordered && std::is_permutation(given.begin(), given.end(), weights.begin());
      are_twins = are_twins && twin_of(weights) >= 0;
      for (Index i = 0; i < given.count(); ++i) {
        is_whole = is_whole && (weights[i] != given[i] || given[i] == 0);
        if (weights[i] != given[i]) {
          indices.push_back(i);
          is_zeroed = is_zeroed && weights[i] == 0;
          is_negated = is_negated && weights[i] == -given[i];
          flipped |= static_cast<std::uint32_t>(weights[i] ^ given[i]) & 255U;
          example = example.empty()
                        ? std::to_string(weights[i]) + " for " + std::to_string(given[i])
                        : example;
        }
      }
    }
    const Index count = indices.count();
    const double which = subset_bits(filters.count(), given_.filters());
    if (!fractions_.empty()) {
      return fault("other",
                   "The kernel has other weights in " + indices_text("filter", filters) +
                       ". The input gives them only roughly, and qnpu probe --for writes one that "
                       "gives them exactly",
                   which + 9 * real(filters.count() * given_.depth()));
    }
    const double where =
        which + (is_whole ? 1 : subset_bits(count, filters.count() * given_.depth()));
    const std::string place =
        " " + std::to_string(count) + (count == 1 ? " weight" : " weights") + place_text(indices) +
        " in " +
        (filters.count() == given_.filters() ? "every filter" : indices_text("filter", filters));
    if (is_zeroed || is_negated) {
      return fault(is_zeroed ? "zeroed" : "negated",
                   (is_zeroed ? "The kernel leaves out" : "The kernel negates") + place, where + 3);
    }
    if (are_twins) {
      return fault("other-filter",
                   "The kernel computes " + indices_text("filter", filters) +
                       " with the weights of others, the first with those of filter " +
                       std::to_string(twin_of(used_.begin()->second)),
                   which + real(filters.count()) * choice_bits(given_.filters()) + 3);
    }
    if (flipped != 0 && (flipped & (flipped - 1)) == 0) {
      return fault("bits",
                   "Bit " + std::to_string(bit_length(flipped) - 1) + " is flipped in" + place +
                       " (" + example + ")",
                   where + 5);
    }
    return is_reordered
               ? fault("reordered", "The kernel reorders" + place, where + 6 * real(count))
               : fault("other", "The kernel has other values for" + place + ", such as " + example,
                       where + 7 * real(count));
  }

  const Sums& sums_;
  const Products& given_;
  const List<Term>& terms_;
  const Observed& observed_;
  double& work_;
  /// The filters that were solved and differ.
  Filters used_;
  std::map<Index, List<double>> fractions_;
};

}  // namespace qnpu::detail::estimate
