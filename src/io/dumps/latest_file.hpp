// The members of one archive are read in turn, so the latest is kept until its file changes.
#pragma once

#include <optional>
#include <tuple>
#include <utility>

#include "qnpu/io/files.hpp"

namespace qnpu::io {

/// What `read()` makes of the file. Each thread keeps one of each `Content`.
template <class Content, class Read>
const Content& latest_file(const Path& file, Read read) {
  namespace fs = std::filesystem;
  using Version = std::tuple<Path, fs::file_time_type, std::uintmax_t>;
  static thread_local std::optional<std::pair<Version, Content>> latest;
  std::error_code ignored;
  const Version version = {file, fs::last_write_time(file, ignored), fs::file_size(file, ignored)};
  if (!latest || latest->first != version) {
    latest = {version, read()};
  }
  protect_file(file);
  return latest->second;
}

}  // namespace qnpu::io
