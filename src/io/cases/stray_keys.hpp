// A case may carry keys of the user's own, but none that was meant for qnpu.
#pragma once

#include <vector>

#include "json_reader.hpp"
#include "qnpu/spec/attributes.hpp"

namespace qnpu::io {

/// Refuses a top-level key that is an attribute of the operator, or nearly one or nearly a known
/// key.
void refuse_stray_keys(const Json& call, const std::vector<Attribute>& attributes);

}  // namespace qnpu::io
