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
};

struct Solution {
  std::vector<double> unknowns;
  /// They are whole numbers, and satisfy every row.
  bool is_exact = false;
};

/// Least squares through the middles of the closed rows. With `wants_integers` it goes on to look
/// for an exact solution, where the fit is near enough for one.
QNPU_CHECKER_API Solution solve_inequalities(const Inequalities& system, bool wants_integers);

}  // namespace qnpu::detail::estimate

#ifndef QNPU_LINKED_CHECKER
#include "qnpu/check/estimate/least_squares_body.hpp"
#endif
