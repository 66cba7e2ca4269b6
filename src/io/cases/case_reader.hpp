// From one JSON object to a case.
#pragma once

#include "json_reader.hpp"
#include "qnpu/io/case_file.hpp"

namespace qnpu::io {

/// One case, from the JSON that `source` gives or refuses. Its files lie beside `path`.
CaseEntry case_entry(const std::string& place, const Path& path, const CaseReading& reading,
                     const std::function<Json()>& source);

}  // namespace qnpu::io
