// qnpu knows its own files by a stamp: the fraction of a second in the modification time is a
// checksum of the content. So the bytes stay exactly what their format asks, no list of files is
// kept, and any edit undoes the stamp. A file system with coarse times has only foreign files.
#include "qnpu/io/output_files.hpp"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <fstream>
#include <random>

#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

namespace fs = std::filesystem;

/// The finest unit that NTFS keeps.
using StampTicks = std::chrono::duration<std::int64_t, std::ratio<1, 10'000'000>>;

/// Under a second, and never zero.
StampTicks stamp_of(const Path& path) {
  std::ifstream file(path, std::ios::binary);
  char block[1 << 16];
  std::size_t checksum = 0;
  while (file.read(block, sizeof block).gcount() > 0) {
    const std::string_view text(block, static_cast<std::size_t>(file.gcount()));
    checksum = checksum * 31 + std::hash<std::string_view>()(text);
  }
  return StampTicks(static_cast<std::int64_t>(checksum % (StampTicks::period::den - 1)) + 1);
}

/// The time moves back by less than a second, so that it never lies in the future.
void stamp_as_own(const Path& path) {
  std::error_code ignored;
  const fs::file_time_type written = fs::last_write_time(path, ignored);
  auto stamped = std::chrono::floor<std::chrono::seconds>(written) + stamp_of(path);
  stamped -= std::chrono::seconds(stamped > written ? 1 : 0);
  fs::last_write_time(path, std::chrono::floor<fs::file_time_type::duration>(stamped), ignored);
}

bool is_stamped_as_own(const Path& path) {
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(path, error);
  return !error && written - std::chrono::floor<std::chrono::seconds>(written) == stamp_of(path);
}

}  // namespace

void check_may_write(const Path& path, Replace replace) {
  within(path.string(), [&] {
    std::error_code error;
    const fs::file_status entry = fs::symlink_status(path, error);
    if (!fs::exists(entry)) {
      return;
    }
    const fs::file_status target = fs::status(path, error);
    if (fs::exists(target) && !fs::is_regular_file(target)) {
      refuse("it exists and is not an ordinary file");
    }
    if (InputRecord::holds(path)) {
      refuse("it is an input of this command, and is not replaced");
    }
    if (replace == Replace::any) {
      return;
    }
    constexpr const char* advice = "; write elsewhere, or say --force to replace it";
    if (fs::is_symlink(entry) || !is_stamped_as_own(path)) {
      refuse("it exists, and qnpu did not write it or it was changed since", advice);
    }
    if ((entry.permissions() & fs::perms::owner_write) == fs::perms::none) {
      refuse("it exists, and is read-only", advice);
    }
  });
}

OutputFiles::~OutputFiles() {
  for (const Pending& file : pending_) {
    std::error_code ignored;
    fs::remove(file.draft, ignored);
  }
}

void OutputFiles::add(const Path& path, std::string_view head, std::string_view rest) {
  // Folders come first: "new/../input" names the input only once "new" exists.
  std::error_code error;
  if (path.has_parent_path() && !fs::create_directories(path.parent_path(), error) && error) {
    refuse(path.string(), ": cannot make its folder: ", error.message());
  }
  check_may_write(path, replace_);
  std::random_device dice;
  const Path draft = path.parent_path() / joined(".qnpu-", dice(), dice(), ".part");
  pending_.push_back({draft, path});
  std::ofstream file(draft, std::ios::binary);
  file << head << rest;
  file.close();
  if (!file) {
    refuse(path.string(), ": cannot write it: ", std::strerror(errno));
  }
  stamp_as_own(draft);
}

void OutputFiles::commit() {
  for (const Pending& file : pending_) {
    std::error_code error;
    fs::rename(file.draft, file.place, error);
    if (error) {
      refuse(file.place.string(), ": cannot write it: ", error.message());
    }
  }
  pending_.clear();
}

void write_file(const Path& path, std::string_view content, Replace replace) {
  OutputFiles files(replace);
  files.add(path, content);
  files.commit();
}

}  // namespace qnpu::io
