// The tool as a function, for its own `main` and for the Python package.
#pragma once

#include <string>
#include <vector>

#include "commands/command.hpp"

namespace qnpu::tool {

/// Runs the words that follow "qnpu". A refusal becomes a warning and `Exit::bad_input`.
Exit run_command_line(const std::vector<std::string>& words,
                      const std::vector<Command>& commands = all_commands());

/// The same as a process's only work. It gives the exit code.
int run_program(const std::vector<std::string>& words,
                const std::vector<Command>& commands = all_commands());

}  // namespace qnpu::tool
