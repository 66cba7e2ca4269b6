#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "harness/report.hpp"
#include "harness/rows.hpp"
#include "peers/peers.hpp"
#include "peers/python_peers.hpp"

namespace bench {
namespace {

struct Options {
  Settings settings;
  std::vector<std::string> families;
  std::vector<std::string> filters;
  std::vector<std::string> models;
  std::string sweep;
  std::string json;
  int count = 200;
  unsigned seed = 1;
  bool alone = false;
  bool core = false;
  bool flatness = false;
  bool all_peers = false;
  bool list = false;
};

void declare(CLI::App& app, Options& options) {
  Settings& settings = options.settings;
  app.option_defaults()->always_capture_default()->delimiter(',');
  app.add_option("--family", options.families, "Only these families")
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"elementwise", "layout", "layers", "pools", "formats", "models"}));
  app.add_option("filter,--filter", options.filters, "Only rows whose name holds one of these");
  app.add_flag("--core", options.core, "Only the rows of each family's mean");
  app.add_flag("--list", options.list, "Name the rows and stop");
  app.add_option("--isa", settings.isa, "qnpu's tier, to which ./dev bench holds the peers");
  app.add_option("--threads", settings.threads, "Also time qnpu on this many threads")
      ->check(CLI::Range(1, 256));
  app.add_option("--peers", settings.peers, "Only these peers")
      ->allow_extra_args(false)
      ->check(
          CLI::IsMember({"onednn", "xnnpack", "gemmlowp", "eigen", "onnxruntime", "tflite",
                         "tflite-reference", "tflite-optimized", "tflite-xnnpack", "openvino",
                         "ggml", "ml-dtypes", "pytorch", "torchao", "loop", "loop-O2", "loop-O3"}));
  app.add_flag("--one-call", settings.one_call, "Time the one-call form in place of a plan's run");
  app.add_flag("--alone", options.alone, "No peers: qnpu and the limit");
  app.add_flag("--all-peers", options.all_peers, "Print every peer's time");
  auto* sweep = app.add_option("--sweep", options.sweep, "Random shapes in place of the table")
                    ->check(CLI::IsMember({"layers", "layout"}));
  app.add_option("--count", options.count, "Shapes in the sweep")->check(CLI::Range(1, 100000));
  app.add_option("--seed", options.seed, "The sweep's seed");
  app.add_flag("--flatness", options.flatness, "qnpu's time per element at ten times the size")
      ->excludes(sweep);
  app.add_option("--passes", settings.passes, "Passes of each contender")
      ->check(CLI::Range(1, 1000));
  app.add_option("--pass-ms", settings.pass_ms, "The length of a pass")->check(CLI::Range(0., 1e4));
  app.add_option("--models", options.models,
                 "Folders of NAME/model.tflite or NAME/model.onnx, with NAME/input.npy")
      ->allow_extra_args(false)
      ->check(CLI::ExistingDirectory)
      ->take_last();
  app.add_option("--tool", settings.tool, "The qnpu command, which runs the models");
  app.add_option("--ggml", settings.ggml, "A libggml-cpu, as a peer for the formats")
      ->envname("QNPU_BENCH_GGML")
      ->check(CLI::ExistingFile);
  app.add_option("--python", settings.python, "An interpreter with bench/requirements.txt");
  app.add_option("--json", options.json, "Write the rows to this file")->take_last();
}

bool selected(const Workload& row, const Options& options) {
  const auto is_family = [&](const std::string& family) { return row.family == family; };
  const auto in_name = [&](const std::string& text) {
    return row.name.find(text) != std::string::npos;
  };
  const auto passes = [](const std::vector<std::string>& texts, const auto& test) {
    return texts.empty() || std::any_of(texts.begin(), texts.end(), test);
  };
  return passes(options.families, is_family) && passes(options.filters, in_name) &&
         (row.core || !options.core) && (row.op == Op::model || subject_for(row.op) != nullptr);
}

Workloads choose_rows(const Options& options) {
  Workloads rows = standard_rows();
  const Workloads formats = format_rows();
  rows.insert(rows.end(), formats.begin(), formats.end());
  if (options.sweep == "layers") {
    rows = random_layers(options.count, options.seed);
  } else if (options.sweep == "layout") {
    rows = random_layouts(options.count, options.seed);
  } else {
    for (const std::string& folder : options.models) {
      const Workloads models = model_rows(folder);
      rows.insert(rows.end(), models.begin(), models.end());
    }
  }
  const auto unwanted = [&](const Workload& row) { return !selected(row, options); };
  rows.erase(std::remove_if(rows.begin(), rows.end(), unwanted), rows.end());
  if (options.sweep == "layers") {
    std::stable_partition(rows.begin(), rows.end(),
                          [](const Workload& row) { return row.has_weights(); });
  }
  if (rows.empty()) {
    throw std::runtime_error("no row matches; --list names them");
  }
  return rows;
}

Measurements measure_flatness(const Options& options, PythonPeers& python) {
  constexpr std::int64_t growth = 10;
  constexpr std::size_t largest_usual_count = 2'000'000;  // beyond it both sizes come from memory
  const Workloads usual = standard_rows();
  const Workloads large = standard_rows(growth);
  Measurements results;
  print_flatness_head(std::cout);
  for (std::size_t i = 0; i < usual.size(); ++i) {
    if (selected(usual[i], options) && usual[i].input().count() <= largest_usual_count) {
      results.push_back(measure(usual[i], options.settings, python));
      results.push_back(measure(large[i], options.settings, python));
      print_flatness(std::cout, results[results.size() - 2], results.back(), growth);
    }
  }
  return results;
}

void print_versions(const Settings& settings, PythonPeers& python) {
  std::string text = python.versions();
  for (const NativePeer& peer : native_peers()) {
    if (settings.wants(peer.name)) {
      text += (text.empty() ? "" : ", ") + peer.name + " " + peer.version;
    }
  }
  std::cout << "qnpu tier " << settings.isa << ". Peers: " << (text.empty() ? "none" : text)
            << ".\n";
}

Measurements measure_table(const Workloads& rows, const Options& options, PythonPeers& python) {
  const Settings& settings = options.settings;
  Measurements results;
  for (const Workload& row : rows) {
    if (results.empty() || results.back().workload.family != row.family) {
      print_table_head(std::cout, row.family, settings);
    }
    results.push_back(measure(row, settings, python));
    print_row(std::cout, results.back(), settings, options.all_peers);
  }
  print_summary(std::cout, results);
  return results;
}

int run(Options& options) {
  Settings& settings = options.settings;
  const Workloads rows = choose_rows(options);
  if (options.list) {
    for (const Workload& row : rows) {
      std::cout << row.family << ": " << row.name << '\n';
    }
    return 0;
  }
  settings.isa = resolve_isa(settings.isa);
  if (options.alone || options.flatness) {
    settings.peers = {"none"};
  } else if (options.sweep == "layout" && settings.peers.empty()) {
    settings.peers = {"onednn", "eigen"};
  }
  PythonPeers python(settings);
  print_versions(settings, python);
  const Measurements results =
      options.flatness ? measure_flatness(options, python) : measure_table(rows, options, python);
  if (!options.json.empty()) {
    std::ofstream file(options.json);
    write_json(file, results, settings);
    if (!file.flush()) {
      throw std::runtime_error("cannot write " + options.json);
    }
  }
  const auto failed = [](const Measurement& row) { return !row.fault.empty(); };
  return std::any_of(results.begin(), results.end(), failed) ? 1 : 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Options options;
  options.settings.python = QNPU_BENCH_PYTHON;
  options.settings.tool = (std::filesystem::path(argv[0]).parent_path() / "qnpu").string();
  CLI::App app("Times qnpu beside its peers, and prints Markdown.");
  bench::declare(app, options);
  try {
    app.parse(argc, argv);
    return bench::run(options);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << "qnpu_bench: " << error.what() << '\n';
    return 2;
  }
}
