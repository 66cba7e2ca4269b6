// The command line: parses the arguments, runs one command, and turns a refusal into exit code 2.
#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>
#include <new>
#include <set>
#include <sstream>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "common.hpp"
#include "qnpu/io/engine_file.hpp"
#include "qnpu/io/names.hpp"
#include "qnpu/io/thread_pool.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/version.hpp"

namespace qnpu::tool {
namespace {

constexpr std::int64_t max_threads = 256;

struct SharedArguments {
  bool json = false;
  std::string isa;
  std::string engine;
  std::string rounding;
  std::int64_t threads = 1;
  bool force = false;

  std::vector<Parameter> parameters() {
    return {{"--json", &json, "", "Print one JSON object a line"},
            {"--isa", &isa, "TIER", "Run this tier, not the fastest; `qnpu info` lists them"},
            {"--engine", &engine, "NAME",
             "Whose arithmetic to use: a name or a JSON file (the case's own, or tflite)"},
            {"--rounding", &rounding, "NAME", "A rounding scheme in place of the engine's own"},
            {"--threads", &threads, "N", "Threads to compute with (1)"},
            {"--force", &force, "", "Also replace files that qnpu did not write"}};
  }

  Settings settings(bool is_about_formats) const {
    Settings chosen;
    chosen.json = json;
    chosen.replace = force ? Replace::any : Replace::own;
    if (!isa.empty()) {
      const std::optional<Isa> tier = parse_isa(isa);
      if (!tier) {
        refuse("--isa: unknown tier ", excerpt(isa), "; the tiers are ", names_of(all_isas));
      }
      chosen.isa = require(resolve_isa("--isa", *tier));
    }
    if (is_about_formats && !rounding.empty()) {
      refuse("--rounding is for integer operators; a number format's ties follow its --engine");
    }
    if (is_about_formats) {
      chosen.library = engine;
    } else if (!engine.empty()) {
      chosen.engine = load_engine(engine);
    }
    if (!rounding.empty()) {
      chosen.rounding = rounding_named(rounding);
    }
    if (threads < 1 || threads > max_threads) {
      refuse("--threads is ", threads, ", and must be from 1 to ", max_threads);
    }
    return chosen;
  }
};

void declare(CLI::App& app, const std::vector<Parameter>& parameters, const std::string& group) {
  for (const Parameter& parameter : parameters) {
    CLI::Option* option = std::visit(
        [&](auto* target) {
          if constexpr (std::is_same_v<decltype(target), bool*>) {
            return app.add_flag(parameter.name, *target, parameter.help);
          } else {
            return app.add_option(parameter.name, *target, parameter.help)
                ->type_name(parameter.value_name);
          }
        },
        parameter.target);
    option->required(parameter.is_required)->group(group);
    // A repeatable option takes one value each time, and leaves a file after it alone.
    if (!option->get_positional()) {
      option->allow_extra_args(false);
    }
  }
}

/// A report's name that was left out makes the next word, a case file perhaps, its name.
bool is_report_over_data(const Parameter& parameter, const Path& path) {
  const std::set<std::string> data = {".json", ".jsonl", ".ndjson", ".tflite", ".onnx",
                                      ".npy",  ".npz",   ".bin",    ".raw"};
  std::error_code ignored;
  return parameter.name != "--export" && data.count(extension_of(path)) > 0 &&
         std::filesystem::exists(path, ignored);
}

void check_output_options(const std::vector<Parameter>& parameters, Replace replace) {
  std::map<Path, std::string> options;
  for (const Parameter& parameter : parameters) {
    const Path path = parameter.is_output ? *std::get<std::string*>(parameter.target) : "";
    if (path.empty()) {
      continue;
    }
    const Path place = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
    if (const auto [earlier, is_new] = options.emplace(place, parameter.name); !is_new) {
      refuse(earlier->second, " and ", parameter.name, " name the same file, ", path.string());
    }
    if (replace == Replace::own && is_report_over_data(parameter, path)) {
      refuse(path.string(), ": it follows ", parameter.name, ", and so would be replaced by the",
             " report; name the report's file there, or say --force");
    }
    check_may_write(path, replace);
  }
}

/// An empty value, as an unset shell variable gives, would read as an option that was left out.
void refuse_empty_values(const CLI::App& app) {
  for (const CLI::Option* option : app.get_options()) {
    const std::vector<std::string>& values = option->results();
    if (std::find(values.begin(), values.end(), "") != values.end()) {
      refuse(option->get_name(), " is given an empty value");
    }
  }
}

Exit carry_out(const Command& command, const SharedArguments& shared) {
  const InputRecord inputs;
  Settings settings = shared.settings(command.is_about_formats());
  if (!command.takes_engine && (settings.engine || settings.rounding)) {
    refuse("qnpu ", command.name, " computes nothing, so it has no use for ",
           settings.engine ? "--engine" : "--rounding");
  }
  check_output_options(command.parameters, settings.replace);
  ThreadPool pool(static_cast<int>(shared.threads));
  settings.executor = shared.threads > 1 ? &pool : nullptr;
  const ProgressLine progress(command.name);
  return command.run(settings);
}

void refuse_unknown_command(const std::string& word, const std::vector<Command>& commands) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (word == command.name) {
      return;
    }
    names.emplace_back(command.name);
  }
  if (word == "record") {
    refuse("record needs Python, so only the qnpu command that pip installs has it");
  }
  refuse("unknown command ", excerpt(word), "; the commands are ", comma_list(names));
}

Exit run_tool(const std::vector<std::string>& words, const std::vector<Command>& commands) {
  if (!words.empty() && words[0].rfind('-', 0) != 0) {
    refuse_unknown_command(words[0], commands);
  }
  CLI::App app("Bit-exact quantized operators: run them, and find why a kernel's output differs",
               "qnpu");
  app.set_version_flag("--version", version);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit codes: 0 all is well, 1 a mismatch or an unsupported operator, 2 bad input.\n"
      "`qnpu COMMAND --help` shows a command's options and examples.");
  SharedArguments shared;
  declare(app, shared.parameters(), "Shared options");
  for (const Command& command : commands) {
    CLI::App& subcommand = *app.add_subcommand(command.name, command.summary);
    declare(subcommand, command.parameters, "Options");
    declare(subcommand, shared.parameters(), "Shared options");
    std::string examples = "Examples:";
    for (const std::string& example : command.examples) {
      examples += "\n  " + example;
    }
    subcommand.footer(examples);
  }
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    std::ostringstream complaint;
    if (app.exit(error, std::cout, complaint) == 0) {
      return Exit::ok;
    }
    std::string text = complaint.str();
    std::replace(text.begin(), text.end(), '\n', ' ');
    refuse(trimmed(text));
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) {
      refuse_empty_values(app);
      refuse_empty_values(*app.get_subcommand(command.name));
      return carry_out(command, shared);
    }
  }
  std::fputs(app.help().c_str(), stderr);
  return Exit::bad_input;
}

}  // namespace

Exit run_command_line(const std::vector<std::string>& words, const std::vector<Command>& commands) {
  try {
    return run_tool(words, commands);
  } catch (const std::bad_alloc&) {
    print_warning("out of memory");
  } catch (const std::exception& error) {
    print_warning(error.what());
  }
  return Exit::bad_input;
}

int run_program(const std::vector<std::string>& words, const std::vector<Command>& commands) {
#ifdef __GLIBC__
  // Each layer and hypothesis frees tensors that the next one takes again. Returning them to the
  // system in between costs a page fault for every 4 KiB.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
  Exit outcome = run_command_line(words, commands);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    print_warning("cannot write to the standard output");
    outcome = Exit::bad_input;
  }
  return static_cast<int>(outcome);
}

}  // namespace qnpu::tool
