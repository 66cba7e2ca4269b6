#include "commands/command.hpp"
#include "io/case_file.hpp"
#include "io/error.hpp"

namespace qnpu::tool {

Command run_command() {
  const auto paths = std::make_shared<std::pair<std::string, std::string>>();
  return {
      "run",
      "Compute the outputs of a case",
      {"qnpu run case.json --out expected"},
      {{"file", &paths->first, "FILE", "A case file", true},
       {"--out", &paths->second, "DIR", "Where the outputs go", true}},
      [paths](const Settings& settings) {
        const CaseReading reading{CaseData::inputs, settings.engine, settings.rounding};
        OutputFiles files;
        for_each_case(paths->first, reading, [&](const CaseEntry& entry) {
          if (!entry.call) {
            refuse(entry.place, ": ", entry.error);
          }
          const auto outputs = require(run_case(*entry.call, {settings.isa, settings.executor}));
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            add_npy(files, Path(paths->second) / joined(i, ".npy"), outputs[i]);
          }
        });
        files.commit();
        return Exit::ok;
      }};
}

}  // namespace qnpu::tool
