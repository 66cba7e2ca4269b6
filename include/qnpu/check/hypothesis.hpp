// A guess at what a kernel does differently.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "qnpu/check/trial.hpp"

namespace qnpu {

struct Hypothesis {
  /// The fault's id, such as "zero-point".
  std::string cause;
  /// This form of it, such as "zero-point/input-negated". Rows may share a name.
  std::string name;
  /// A sentence that says what the kernel does and what to change.
  std::string advice;
  /// Changes the trial, or returns false where the guess does not apply. Tensors share their
  /// elements with the user's, so replace one rather than write to it.
  std::function<bool(Trial&)> apply;
};

/// A tensor whose bytes may have been left in the output's buffer.
struct Neighbour {
  std::string name;
  Tensor tensor;
};

/// The diagnoser tries each list alone, and then each fault under each rounding. Add your own rows.
struct Hypotheses {
  std::vector<Hypothesis> roundings;
  std::vector<Hypothesis> faults;
  /// Narrower multipliers, tried under each rounding when nothing simpler fits.
  std::vector<Hypothesis> multipliers;
};

}  // namespace qnpu
