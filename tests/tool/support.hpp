// Scratch folders, refusals, and runs of the built tool.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "common.hpp"
#include "json_reader.hpp"
#include "qnpu/io/files.hpp"
#include "qnpu/io/json.hpp"

namespace qnpu::tool::test {

inline const Path test_data = QNPU_TEST_DATA;
inline const Path models = test_data / "models";
inline const Path shared_data = QNPU_SHARED_DIR;

inline std::string content_of(const Path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

inline std::string bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), static_cast<std::size_t>(tensor.bytes())};
}

class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(folder_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder_); }

  Path operator/(const std::string& file) const { return folder_ / file; }

  Path write(const std::string& file, const std::string& content) const {
    std::filesystem::create_directories((folder_ / file).parent_path());
    std::ofstream(folder_ / file, std::ios::binary) << content;
    return folder_ / file;
  }

 private:
  Path folder_ = Path(testing::TempDir()) / joined("qnpu-test-", std::random_device()());
};

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos)
         << '"' << text << "\" against \"" << part << '"';
}

inline std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

template <class Action>
std::string refusal_of(const Action& action) {
  try {
    action();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

inline std::vector<Json> json_lines(std::string_view text) {
  std::vector<Json> objects;
  while (!text.empty()) {
    objects.push_back(parse_json(take_line(text)));
  }
  return objects;
}

struct ToolRun {
  int exit = 0;
  std::string out;
  std::string errors;

  std::vector<Json> lines() const { return json_lines(out); }
};

/// `words` are further arguments, between spaces.
inline ToolRun run_qnpu(std::vector<Path> arguments, const std::string& words = {}) {
  std::istringstream stream(words);
  for (std::string word; stream >> word;) {
    arguments.emplace_back(word);
  }
  const Scratch streams;
  std::string command = QNPU_EMULATOR " '" QNPU_TOOL "'";
  for (const Path& argument : arguments) {
    command += " '" + argument.string() + "'";
  }
  command += joined(" >", streams / "out", " 2>", streams / "errors");
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, content_of(streams / "out"),
          content_of(streams / "errors")};
}

inline std::size_t count_verdict(const std::vector<Json>& lines, const char* verdict) {
  const auto has_it = [&](const Json& line) { return line.at("verdict") == verdict; };
  return static_cast<std::size_t>(std::count_if(lines.begin(), lines.end(), has_it));
}

inline Path recorded_input(const std::string& model) {
  return models / (model + ".npz:0");
}

inline void change_last_element(const Path& dump, char bit = 1) {
  std::string content = content_of(dump);
  content.back() = static_cast<char>(content.back() ^ bit);
  std::ofstream(dump, std::ios::binary) << content;
}

/// The small convolutional model, with a folder of dumps from `qnpu run`.
struct DumpedModel {
  explicit DumpedModel(std::vector<Path> options = {}) {
    options.insert(options.begin(), {"run", model, "--input", input, "--out", folder});
    EXPECT_EQ(run_qnpu(options).exit, 0);
  }

  ToolRun check(std::vector<Path> options = {}) const {
    options.insert(options.begin(), {"check", model, "--input", input, "--dumps", folder});
    return run_qnpu(options);
  }

  /// In execution order.
  std::vector<Path> files() const {
    std::vector<Path> paths;
    for (const Json& line : check({"--json"}).lines()) {
      paths.push_back(folder / (line.at("tensor").dump() + ".npy"));
    }
    return paths;
  }

  Scratch scratch;
  Path model = models / "convolutions.tflite";
  Path input = recorded_input("convolutions");
  Path folder = scratch / "dumps";
};

}  // namespace qnpu::tool::test
