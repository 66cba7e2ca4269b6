// Names that users type. A refusal lists the right ones.
#pragma once

#include <string>
#include <vector>

#include "qnpu/core/dtype.hpp"
#include "qnpu/core/shape.hpp"
#include "qnpu/engines/engine.hpp"

namespace qnpu::io {

std::vector<std::string> engine_names();

Engine engine_named(const std::string& text);
Rounding rounding_named(const std::string& text);
DType dtype_named(const std::string& text);
/// The same for the elements of a raw file, which must fill whole bytes.
DType unpacked_dtype_named(const std::string& text);

/// "1,4,5,3", "1x4x5x3", or with brackets and spaces.
Dims parse_dims(const std::string& text);

}  // namespace qnpu::io
