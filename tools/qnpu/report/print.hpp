// Lines for the user.
#pragma once

#include <string>

namespace qnpu::tool {

/// Writes a line to the standard output.
void print_line(const std::string& line);
/// Writes "qnpu: message" to the standard error.
void print_warning(const std::string& message);

}  // namespace qnpu::tool
