// The archives that were recorded from real libraries.
#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "qnpu/formats.hpp"
#include "qnpu/io/files.hpp"
#include "qnpu/io/npz.hpp"
#include "support/paths.hpp"

namespace qnpu::test {

struct Recording {
  std::string file;
  std::string format;
  std::string engine;
  FormatArrays arrays;
};

inline std::vector<Recording> recordings_in(const std::string& folder) {
  std::vector<Recording> all;
  for (const std::filesystem::path index : recorded_files(folder + "/index.json")) {
    for (const nlohmann::json& entry : nlohmann::json::parse(std::ifstream(index))) {
      Recording recording{entry["file"], entry["format"], entry.value("engine", ""), {}};
      const io::NpzArchive archive(io::read_file(index.parent_path() / recording.file));
      for (const std::string& member : archive.members()) {
        recording.arrays[member] = archive.read(member).values;
      }
      all.push_back(recording);
    }
  }
  return all;
}

}  // namespace qnpu::test
