// Where recorded results lie.
#pragma once

#include <fstream>
#include <string>
#include <vector>

namespace qnpu::test {

/// The project's own copy of a recorded file, and the complete one too where that is at hand.
inline std::vector<std::string> recorded_files(const std::string& relative) {
  std::vector<std::string> paths = {std::string(QNPU_TEST_DATA) + "/" + relative};
  const std::string complete = std::string(QNPU_SHARED_DIR) + "/" + relative;
  if (std::ifstream(complete)) {
    paths.push_back(complete);
  }
  return paths;
}

}  // namespace qnpu::test
