// Every step behind one output element.
#pragma once

#include <string>
#include <vector>

#include "qnpu/model/case.hpp"

namespace qnpu {

struct Explanation {
  struct Step {
    std::string label;
    std::string value;
  };

  Dims coordinates;
  /// In the order of the computation.
  std::vector<Step> steps;
  /// Why the engine's own result is undefined here, or empty.
  std::string corner;
};

inline namespace QNPU_BUILD {

/// Explains the element of the case's first output at these coordinates.
QNPU_CHECKER_API Result<Explanation> explain(const Case& call, const Dims& coordinates,
                                             const RunOptions& options = {});

}  // namespace QNPU_BUILD
}  // namespace qnpu

#ifndef QNPU_LINKED_CHECKER
#include "qnpu/check/explain_body.hpp"
#endif
