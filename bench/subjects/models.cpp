#include "subjects/models.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "harness/process.hpp"

namespace bench {
namespace {

// Returns the best run's seconds.
double run_tool(std::vector<std::string> command, const std::vector<std::string>& more) {
  command.insert(command.end(), more.begin(), more.end());
  const std::string line = Process(command).read_line();
  const nlohmann::json report = nlohmann::json::parse(line);
  if (!report.contains("best_us")) {
    throw std::runtime_error("qnpu run: " + line);
  }
  return report["best_us"].get<double>() / 1e6;
}

std::string contents_of(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

Agreement compare_folders(const std::filesystem::path& actual,
                          const std::filesystem::path& expected) {
  double files = 0;
  double differing = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(expected)) {
    ++files;
    differing += contents_of(file) == contents_of(actual / file.filename()) ? 0 : 1;
  }
  if (files == 0) {
    throw std::runtime_error("qnpu run wrote no tensor");
  }
  return {differing / files};
}

}  // namespace

void add_model_subject(const Workload& workload, const Settings& settings,
                       const std::filesystem::path& reference, Contenders& contenders) {
  const std::string onnx = workload.model_folder + "/model.onnx";
  const std::vector<std::string> run = {
      settings.tool,
      "run",
      std::filesystem::exists(onnx) ? onnx : workload.model_folder + "/model.tflite",
      "--input",
      workload.model_folder + "/input.npy",
      "--json"};
  run_tool(run, {"--isa", "reference", "--out", reference.string()});

  const auto add = [&](const char* name, Role role, int threads) {
    std::vector<std::string> command = run;
    command.insert(command.end(), {"--isa", settings.isa, "--threads", std::to_string(threads)});
    const TemporaryFolder tensors;
    run_tool(command, {"--out", tensors.path().string()});
    Contender contender{name, {}, role};
    contender.agreement = compare_folders(tensors.path(), reference);
    contender.time_remotely = [command](std::int64_t calls) {
      return run_tool(command, {"--repeat", std::to_string(std::max(calls, fewest_model_runs))});
    };
    contenders.push_back(contender);
  };
  add("qnpu", Role::qnpu, 1);
  if (settings.threads > 1) {
    add("qnpu threads", Role::qnpu_threads, settings.threads);
  }
}

}  // namespace bench
