// The recorded cases that ship with the tests.
#pragma once

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <vector>

#include "qnpu/io/case_file.hpp"
#include "qnpu/io/error.hpp"

namespace qnpu::test {

struct Recorded {
  std::string name;
  Case call;
};

inline const std::vector<Recorded>& recorded_cases() {
  static const std::vector<Recorded> all = [] {
    std::vector<io::Path> files;
    for (const auto& file : std::filesystem::directory_iterator(QNPU_TEST_DATA "/cases")) {
      // The run on every tier reads no others.
      if (file.path().extension() == ".jsonl") {
        files.push_back(file.path());
      }
    }
    std::sort(files.begin(), files.end());
    std::vector<Recorded> cases;
    for (const io::Path& file : files) {
      io::for_each_case(file, {}, [&](const io::CaseEntry& entry) {
        if (!entry.call) {
          io::refuse(entry.place, ": ", entry.error);
        }
        cases.push_back({entry.name, *entry.call});
      });
    }
    return cases;
  }();
  return all;
}

/// Whether these are the very bytes of the case's outputs.
inline bool gives_outputs(const Result<std::vector<Tensor>>& outputs, const Case& call) {
  bool same = outputs.ok() && outputs->size() == call.outputs.size();
  for (std::size_t i = 0; same && i < call.outputs.size(); ++i) {
    same = std::memcmp((*outputs)[i].data(), call.outputs[i].data(),
                       static_cast<std::size_t>(call.outputs[i].bytes())) == 0;
  }
  return same;
}

}  // namespace qnpu::test
