// Names that users type. A refusal lists the right ones.
#pragma once

#include <string>

#include "qnpu/core/dtype.hpp"
#include "qnpu/quant/engine.hpp"

namespace qnpu::tool {

Engine engine_named(const std::string& text);
Rounding rounding_named(const std::string& text);
/// One of the six types that qnpu computes on.
DType dtype_named(const std::string& text);

}  // namespace qnpu::tool
