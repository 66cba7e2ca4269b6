// Polygraphy's JSON files of inputs and outputs, in which each array is a .npy file in base64.
#pragma once

#include <map>
#include <string>

#include "qnpu/io/stored.hpp"

namespace qnpu::io {

using PolygraphyArrays = std::map<std::string, Stored>;

bool is_polygraphy(std::string_view text);

/// By tensor name, and empty for any other file. The latest file is parsed only once.
const PolygraphyArrays& polygraphy_arrays(const Path& file);

/// `member` may be empty if there is only one.
Stored polygraphy_array(const Path& file, const std::string& member);

}  // namespace qnpu::io
