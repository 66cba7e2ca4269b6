// Names the cause of a mismatch, and only one that reproduces the kernel's output.
#pragma once

#include <string>
#include <vector>

#include "qnpu/check/hypothesis.hpp"
#include "qnpu/check/report.hpp"

namespace qnpu {

inline namespace QNPU_BUILD {

/// The built-in table. Copy it to add rows.
QNPU_CHECKER_API const Hypotheses& known_hypotheses();

/// Why the case's outputs are not `expected`, which `run_case` gave and which they must differ
/// from. The simplest explanations win: the listed hypotheses, and then the cheapest that the
/// estimators find.
QNPU_CHECKER_API Diagnosis diagnose(const Case& call, const std::vector<Tensor>& expected,
                                    const Hypotheses& table = known_hypotheses(),
                                    const RunOptions& options = {},
                                    const std::vector<Neighbour>& neighbours = {});

}  // namespace QNPU_BUILD
}  // namespace qnpu

#ifndef QNPU_LINKED_CHECKER
#include "qnpu/check/diagnose_body.hpp"
#endif
