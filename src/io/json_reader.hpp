// Parsing JSON within the limits.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace qnpu::io {

using Json = nlohmann::json;

/// Within the limits on size and nesting. A key given twice is refused, and comments are allowed.
Json parse_json(std::string_view text);

/// A value as a message shows it.
std::string json_excerpt(const Json& value);

}  // namespace qnpu::io
