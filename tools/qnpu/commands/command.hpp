// What a command is. To add one, write commands/NAME.cpp, and list it in all_commands below.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/isa.hpp"
#include "qnpu/engines/engine.hpp"
#include "qnpu/io/output_files.hpp"
#include "report/print.hpp"

namespace qnpu::tool {

/// A greater one outweighs a lesser. A command may also `refuse`, which exits with `bad_input`.
enum class Exit { ok = 0, mismatch = 1, bad_input = 2 };

/// From the options that every command takes.
struct Settings {
  bool json = false;
  Isa isa = Isa::best;
  std::optional<Engine> engine;
  /// In its place for a number format, whose engines are libraries; empty for the default.
  std::string library;
  std::optional<Rounding> rounding;
  /// Null for one thread.
  Executor* executor = nullptr;
  /// For every file that the command writes.
  io::Replace replace = io::Replace::own;

  /// `--engine` or else `fallback`, with `--rounding` applied.
  Engine engine_or(const Engine& fallback = Engine::tflite()) const {
    const Engine chosen = engine.value_or(fallback);
    return rounding ? chosen.with_rounding(*rounding) : chosen;
  }
};

/// An option ("--out"), a flag (with a bool target) or a positional argument ("files").
struct Parameter {
  using Target =
      std::variant<bool*, std::int64_t*, double*, std::string*, std::vector<std::string>*>;

  std::string name;
  Target target;
  /// The word for its value in the help, such as "DIR".
  std::string value_name;
  std::string help;
  bool is_required = false;
  /// It names one file to write, which is refused before the work if it may not be.
  bool is_output = false;
};

inline Parameter output_option(const std::string& name, std::string* path,
                               const std::string& help) {
  Parameter parameter{name, path, "FILE", help};
  parameter.is_output = true;
  return parameter;
}

/// Declared without CLI11, which only command_line.cpp includes because it is slow to compile.
struct Command {
  std::string name;
  std::string summary;
  /// Command lines for the end of its help.
  std::vector<std::string> examples;
  /// Their targets lie in something that `run` keeps alive.
  std::vector<Parameter> parameters;
  std::function<Exit(const Settings&)> run;
  /// Otherwise it computes nothing, and `--engine` and `--rounding` are refused.
  bool takes_engine = true;
  /// Whether, with the arguments given, `--engine` names the library of a number format.
  std::function<bool()> is_about_formats = [] { return false; };
};

Command check_command();
Command compare_command();
Command run_command();
Command support_command();
Command accuracy_command();
Command probe_command();
Command convert_command();
Command quantize_command();
Command repack_command();
Command info_command();

/// In the order of the help.
inline std::vector<Command> all_commands() {
  return {
      check_command(), compare_command(), run_command(),      support_command(), accuracy_command(),
      probe_command(), convert_command(), quantize_command(), repack_command(),  info_command(),
  };
}

}  // namespace qnpu::tool
