// An engine as a JSON file, as docs/engines.md describes it.
#pragma once

#include <string>
#include <string_view>

#include "qnpu/engines/engine.hpp"

namespace qnpu::io {

/// Its name and rules stay in memory until the program ends, since an `Engine` only points to them.
Engine parse_engine_text(std::string_view json);

/// A known engine's name, or the path of a file. Refusals name the file.
Engine load_engine(const std::string& name_or_path);

/// It reads back as an engine that gives the same bytes.
std::string engine_text(const Engine& engine, bool on_one_line = false);

}  // namespace qnpu::io
