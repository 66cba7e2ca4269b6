// Which operator calls a rounding scheme reaches.
#pragma once

#include "qnpu/model/case.hpp"

namespace qnpu {

/// Whether `Engine::with_rounding` changes how a valid case is computed. The other cases either
/// round by a rule of the engine's own, as `quantize` and the average pool do, or do not round.
inline bool takes_rounding(const Case& call) {
  const Result<DefinedCase> defined = define_case(call);
  return defined && !defined->definition.rescales(defined->operands()).empty();
}

}  // namespace qnpu
