// Writing files: whole or not at all, and never over someone else's.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "qnpu/io/files.hpp"

namespace qnpu::io {

/// Which existing files a write may replace.
enum class Replace : std::uint8_t {
  own,  ///< those that qnpu wrote, and that were neither changed nor made read-only since
  any,  ///< every ordinary file but an input of the running command
};

/// Refuses a path that cannot be written under that rule, so that no work is done in vain.
void check_may_write(const Path& path, Replace replace);

/// Files that are written beside their places, and moved there together by `commit`.
class OutputFiles {
 public:
  explicit OutputFiles(Replace replace) : replace_(replace) {}
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  void add(const Path& path, std::string_view head, std::string_view rest = {});
  void commit();

 private:
  struct Pending {
    Path draft;
    Path place;
  };
  Replace replace_;
  std::vector<Pending> pending_;
};

void write_file(const Path& path, std::string_view content, Replace replace);

}  // namespace qnpu::io
