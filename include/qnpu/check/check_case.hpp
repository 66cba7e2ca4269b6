// The whole check of one operator call: run, compare, diagnose.
#pragma once

#include <vector>

#include "qnpu/check/diagnose.hpp"
#include "qnpu/engines/releases.hpp"

namespace qnpu {

struct CheckOptions {
  Tolerance tolerance = {};
  RunOptions run = {};
  /// Null stands for `known_hypotheses()`.
  const Hypotheses* hypotheses = nullptr;
  /// For a model whose user named no engine: `litert` then satisfies `tflite` too.
  bool is_default_engine = false;
  /// Without it a mismatch gets its comparison, and no cause is looked for.
  bool diagnoses = true;
  /// Without it the differences are only counted, which is enough to choose among engines.
  bool locates = true;
  /// Other tensors on the device, whose bytes a region that was not written may hold.
  const std::vector<Neighbour>* neighbours = nullptr;
};

namespace detail {
inline namespace QNPU_BUILD {

inline const Hypotheses& hypotheses_of(const CheckOptions& options) {
  return options.hypotheses != nullptr ? *options.hypotheses : known_hypotheses();
}

inline CheckOptions only_counting(CheckOptions options) {
  options.diagnoses = options.locates = false;
  return options;
}

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

/// Checks the case's outputs against `expected`, which `run_case` gave for it. That holds it to
/// one release of its engine.
QNPU_CHECKER_API CaseReport check_outputs(const Case& call, const std::vector<Tensor>& expected,
                                          const CheckOptions& options = {});

/// Any one of `releases_of(call.engine)` may satisfy it, and the report names the one that does.
/// Bad input gives the verdict `invalid`, with the reason as the message.
QNPU_CHECKER_API CaseReport check_case(const Case& call, const CheckOptions& options = {});

}  // namespace QNPU_BUILD
}  // namespace qnpu

#ifndef QNPU_LINKED_CHECKER
#include "qnpu/check/check_case_body.hpp"
#endif
