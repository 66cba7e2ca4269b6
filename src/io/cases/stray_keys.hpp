// A case may carry keys of the user's own, but none that was meant for qnpu.
#pragma once

#include <string_view>
#include <vector>

#include "json_reader.hpp"
#include "qnpu/spec/attributes.hpp"

namespace qnpu::io {

/// The same but for case, separators and a plural, or in a longer word one slip of the fingers.
bool is_near_miss(std::string_view key, std::string_view known);

/// Refuses a top-level key that is an attribute of the operator, or nearly one or nearly a known
/// key.
void refuse_stray_keys(const Json& call, const std::vector<Attribute>& attributes);

}  // namespace qnpu::io
