// An engine within another JSON file.
#pragma once

#include "json_reader.hpp"
#include "qnpu/engines/engine.hpp"

namespace qnpu::io {

Engine engine_from_json(const Json& json);

}  // namespace qnpu::io
