// The linear algebra of the estimators, and the checker's only use of Eigen.
#pragma once

#include <vector>

#include "qnpu/core/linkage.hpp"

namespace qnpu::detail::estimate {

/// Each row, times the unknowns, must lie from its `low` to its `high`. An open end is beyond 1e30.
struct Inequalities {
  /// Row after row.
  std::vector<double> rows;
  std::vector<double> low;
  std::vector<double> high;
  /// The true sums lie near either end of their rows, as under a stuck bit, and not evenly between.
  bool favours_ends = false;
};

enum class Wanted : unsigned char { fit, integers, integers_or_reals };

struct Solution {
  std::vector<double> unknowns;
  /// Least squares came as near as rounding errors allow.
  bool is_near = false;
  /// They are whole numbers, and satisfy every row.
  bool is_exact = false;
  /// They are not whole, but satisfy every row to within less than a half.
  bool is_feasible = false;
};

/// Least squares through the middles of the closed rows. Where that fit is near enough, it goes on
/// to look for what is wanted.
QNPU_CHECKER_API Solution solve_inequalities(const Inequalities& system, Wanted wanted);

}  // namespace qnpu::detail::estimate

#ifndef QNPU_LINKED_CHECKER
#include "qnpu/check/estimate/least_squares_body.hpp"
#endif
