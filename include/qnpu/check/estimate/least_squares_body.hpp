// Least squares leaves a weight uncertain by a few tenths of a code, so rounding it is not enough.
// Rounding errors are uniform, and for those a higher power than the square is the better estimate.
// Its result is rounded one unknown at a time, and then single steps mend what is still violated.
#pragma once

#include <cmath>
#include <vector>

#include "qnpu/check/estimate/least_squares.hpp"

#include "qnpu/core/hide_min_max.inc"

#include <Eigen/Cholesky>
#include <Eigen/Core>

namespace qnpu::detail::estimate {

class InequalitySolver {
 public:
  using Matrix = Eigen::MatrixXd;
  using Vector = Eigen::VectorXd;

  explicit InequalitySolver(const Inequalities& system) : favours_ends_(system.favours_ends) {
    const auto count = static_cast<Eigen::Index>(system.low.size());
    const auto unknowns = static_cast<Eigen::Index>(system.rows.size()) / count;
    columns_ = Eigen::Map<const Matrix>(system.rows.data(), unknowns, count).transpose();
    low_ = Eigen::Map<const Vector>(system.low.data(), count);
    high_ = Eigen::Map<const Vector>(system.high.data(), count);
    std::vector<Eigen::Index> rows;
    for (Eigen::Index i = 0; i < count; ++i) {
      if (high_[i] - low_[i] < 1e30) {
        rows.push_back(i);
      }
    }
    closed_.resize(static_cast<Eigen::Index>(rows.size()), unknowns);
    middle_.resize(closed_.rows());
    for (Eigen::Index i = 0; i < closed_.rows(); ++i) {
      const Eigen::Index row = rows[static_cast<std::size_t>(i)];
      closed_.row(i) = columns_.row(row);
      middle_[i] = (low_[row] + high_[row]) / 2;
      half_width_ += (high_[row] - low_[row] + 1) / 2 / static_cast<double>(closed_.rows());
    }
    // The ridge holds an unknown that the rows leave open at 0, which is the given weight.
    Matrix gram = Matrix::Identity(unknowns, unknowns) * (1e-3 + half_width_ * half_width_ * 1e-4);
    gram.selfadjointView<Eigen::Lower>().rankUpdate(closed_.transpose());
    factors_.compute(gram);
    gram_ = gram;
  }

  Solution run(Wanted wanted) const {
    Vector unknowns = step_toward(middle_);
    const double squares = (middle_ - closed_ * unknowns).squaredNorm();
    bool is_exact = false;
    bool is_feasible = false;
    // Uniform errors have a mean square of a third of their reach's.
    const bool is_near = squares <= (favours_ends_ ? 1.1 : 0.6) * half_width_ * half_width_ *
                                        static_cast<double>(closed_.rows());
    if (wanted != Wanted::fit && is_near) {
      sharpen(unknowns);
      Vector whole = rounded(unknowns);
      is_exact = mend(whole);
      unknowns = is_exact ? whole : unknowns;
      is_feasible = !is_exact && wanted == Wanted::integers_or_reals && satisfy(unknowns);
    }
    return {{unknowns.data(), unknowns.data() + unknowns.size()}, is_near, is_exact, is_feasible};
  }

 private:
  Vector step_toward(const Vector& residuals) const {
    const Vector gradient = closed_.transpose() * residuals;
    return factors_.solve(gradient);
  }

  /// Descends on the 8th powers. For uniform errors their Hessian is near 8 times that of squares.
  void sharpen(Vector& unknowns) const {
    const auto loss = [](const Vector& errors) {
      return errors.array().square().square().square().sum();
    };
    Vector errors = (middle_ - closed_ * unknowns) / half_width_;
    for (int round = 0; round < 24; ++round) {
      const Vector step = step_toward(errors.array().cube().square() * errors.array());
      const Vector change = closed_ * step;
      double length = 2;
      while (length > 1e-3 &&
             loss(errors - length * change) >= loss(errors - length / 2 * change)) {
        length /= 2;
      }
      errors -= length * change;
      unknowns += length * half_width_ * step;
    }
  }

  /// Babai's rounding: each unknown makes up for what rounding the later ones has cost.
  Vector rounded(const Vector& unknowns) const {
    const Matrix& lower = factors_.matrixLLT();
    Vector whole = unknowns;
    for (Eigen::Index i = unknowns.size(); i-- > 0;) {
      double owed = 0;
      for (Eigen::Index j = i + 1; j < unknowns.size(); ++j) {
        owed += lower(j, i) * (unknowns[j] - whole[j]);
      }
      whole[i] = std::round(unknowns[i] + owed / lower(i, i));
    }
    return whole;
  }

  Vector violations(const Vector& sums) const {
    return (low_ - sums).cwiseMax(0.0) + (high_ - sums).cwiseMin(0.0);
  }

  /// Takes the best step of one along any unknown, for as long as that helps.
  bool mend(Vector& whole) const {
    Vector sums = columns_ * whole;
    const Vector lengths = columns_.colwise().norm().transpose().cwiseMax(1e-9);
    for (int round = 0; round < 200; ++round) {
      const Vector violated = violations(sums);
      double best = violated.squaredNorm();
      if (best < 1e-6) {
        return true;
      }
      Vector pull = columns_.transpose() * violated;
      pull = pull.cwiseQuotient(lengths);
      Eigen::Index chosen = -1;
      double way = 0;
      for (int tries = 0; tries < 12; ++tries) {
        Eigen::Index i = 0;
        pull.cwiseAbs().maxCoeff(&i);
        const double sign = pull[i] > 0 ? 1 : -1;
        if (const double loss = violations(sums + sign * columns_.col(i)).squaredNorm();
            loss < best) {
          best = loss;
          chosen = i;
          way = sign;
        }
        pull[i] = 0;
      }
      if (chosen < 0) {
        return false;
      }
      whole[chosen] += way;
      sums += way * columns_.col(chosen);
    }
    return false;
  }

  /// Newton's method on the squares of the violations. Smooth or small inputs leave the weights too
  /// uncertain to round, and real ones then still show that other weights give the output.
  bool satisfy(Vector& unknowns) const {
    Vector sums = columns_ * unknowns;
    for (int round = 0; round < 80; ++round) {
      const Vector violated = violations(sums);
      if (violated.cwiseAbs().maxCoeff() < 0.4) {
        return true;
      }
      Matrix active((violated.array() != 0).count(), columns_.cols());
      for (Eigen::Index i = 0, row = 0; i < violated.size(); ++i) {
        if (violated[i] != 0) {
          active.row(row++) = columns_.row(i);
        }
      }
      Matrix hessian = gram_ * 1e-5;
      hessian.selfadjointView<Eigen::Lower>().rankUpdate(active.transpose());
      const Vector pull = columns_.transpose() * violated;
      const Vector step = Eigen::LLT<Matrix>(hessian).solve(pull);
      const Vector change = columns_ * step;
      const auto loss = [&](double length) {
        return violations(sums + length * change).squaredNorm();
      };
      double length = 2;
      while (length > 1e-4 && loss(length) >= loss(length / 2)) {
        length /= 2;
      }
      if (loss(length) > 0.9999 * violated.squaredNorm()) {
        return false;
      }
      unknowns += length * step;
      sums += length * change;
    }
    return false;
  }

  bool favours_ends_;
  Matrix columns_;
  Vector low_;
  Vector high_;
  /// The rows with both ends.
  Matrix closed_;
  Vector middle_;
  double half_width_ = 0;
  Matrix gram_;
  Eigen::LLT<Matrix> factors_;
};

QNPU_CHECKER_API Solution solve_inequalities(const Inequalities& system, Wanted wanted) {
  return InequalitySolver(system).run(wanted);
}

}  // namespace qnpu::detail::estimate

#include "qnpu/core/restore_min_max.inc"
