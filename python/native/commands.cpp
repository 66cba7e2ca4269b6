// The tool's commands in this process: as the `qnpu` program, or on arrays with their report kept.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.hpp"
#include "command_line.hpp"
#include "module.hpp"
#include "qnpu/io/held.hpp"

namespace qnpu::python {
namespace {

std::vector<std::string> words_from(const std::vector<nb::bytes>& given) {
  std::vector<std::string> words;
  words.reserve(given.size());
  for (const nb::bytes& word : given) {
    words.emplace_back(word.c_str(), word.size());
  }
  return words;
}

/// The exit code, the text, the warnings, the lines of `--json` and the page.
nb::tuple run_on_arrays(const std::vector<nb::bytes>& given, const nb::dict& arrays,
                        nb::handle call) {
  const std::vector<std::string> words = words_from(given);
  std::vector<Operand> operands;
  Held held;
  for (const auto& [path, array] : arrays) {
    const std::string label(text_from(path, "a tensor's name"));
    const Tensor tensor = operands.emplace_back(input_from(array)).as_tensor();
    held.arrays[label] = tensor.described_as({tensor.info().dtype, tensor.info().shape});
  }
  std::optional<Call> described;
  if (!call.is_none()) {
    const auto op = nb::cast<std::string>(call[0]);
    described.emplace(function_named(op), nb::cast<nb::tuple>(call[1]),
                      nb::cast<nb::dict>(call[2]));
    held.cases.emplace(op, described->as_case());
  }
  tool::Transcript kept;
  const tool::Exit outcome = [&] {
    const LongCall unlocked;
    return tool::run_command_line(words);
  }();
  return nb::make_tuple(static_cast<int>(outcome), kept.text, kept.warnings, kept.records,
                        kept.html);
}

/// `record` is Python's own command, and is here only for the help.
int run_as_program(const std::vector<nb::bytes>& given, const std::string& record_summary) {
  std::vector<tool::Command> commands = tool::all_commands();
  commands.push_back({"record", record_summary, {}, {}, [](const tool::Settings&) -> tool::Exit {
                        refuse("record must be the first word after qnpu");
                      }});
  return tool::run_program(words_from(given), commands);
}

}  // namespace

void bind_commands(nb::module_& module) {
  module.def("_run_command", run_on_arrays, nb::arg(), nb::arg(), nb::arg().none());
  module.def("_main", run_as_program);
}

}  // namespace qnpu::python
