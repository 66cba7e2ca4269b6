#include "qnpu/io/files.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <optional>
#include <set>

#include "qnpu/io/error.hpp"
#include "qnpu/io/limits.hpp"

namespace qnpu::io {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

/// Empty while there is no `InputRecord`.
std::optional<std::set<Path>>& input_files() {
  static thread_local std::optional<std::set<Path>> files;
  return files;
}

Bytes read_stream(std::FILE* stream) {
  std::string text;
  char block[1 << 16];
  while (const std::size_t count = std::fread(block, 1, sizeof block, stream)) {
    if (text.size() + count > max_text_bytes) {
      refuse("the stream exceeds the limit of ", max_text_bytes / mebibyte, " MiB");
    }
    text.append(block, count);
  }
  return Bytes::copy_of(text);
}

}  // namespace

Bytes::Bytes(std::size_t size)
    : first_(new char[size + 1], std::default_delete<char[]>()), size_(size) {}

Bytes Bytes::copy_of(std::string_view text) {
  Bytes bytes(text.size());
  text.copy(bytes.data(), text.size());
  return bytes;
}

Bytes Bytes::part(std::uint64_t offset, std::uint64_t size, const char* what) const {
  if (offset > size_ || size > size_ - offset) {
    refuse("the file is cut short or corrupt: ", what, " needs ", size, " bytes at offset ", offset,
           ", and there are ", size_, " in all");
  }
  Bytes bytes;
  bytes.first_ = {first_, data() + offset};
  bytes.size_ = static_cast<std::size_t>(size);
  return bytes;
}

Tensor Bytes::as_tensor(const TensorInfo& info) const {
  const auto alignment = static_cast<std::uintptr_t>(std::max(size_of(info.dtype), 1));
  const bool aligned = reinterpret_cast<std::uintptr_t>(data()) % alignment == 0;
  return Tensor::adopt(info, aligned && first_ ? first_ : copy_of(text()).first_);
}

InputRecord::InputRecord() {
  input_files().emplace();
}

InputRecord::~InputRecord() {
  input_files().reset();
}

bool InputRecord::holds(const Path& path) {
  std::error_code ignored;
  return input_files() && input_files()->count(fs::weakly_canonical(path, ignored)) > 0;
}

void protect_file(const Path& path) {
  std::error_code error;
  if (const Path place = input_files() ? fs::canonical(path, error) : Path(); !place.empty()) {
    input_files()->insert(place);
  }
}

Bytes read_file(const Path& path, std::int64_t limit) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) {
    refuse("cannot read it: ", error.message());
  }
  if (!fs::is_regular_file(status) && !fs::is_fifo(status)) {
    refuse(fs::is_directory(status) ? "it is a folder, not a file" : "it is not an ordinary file");
  }
  const OpenFile file(std::fopen(path.string().c_str(), "rb"));
  if (!file) {
    refuse("cannot read it: ", std::strerror(errno));
  }
  protect_file(path);
  if (fs::is_fifo(status)) {
    return read_stream(file.get());
  }
  const std::uintmax_t size = fs::file_size(path, error);
  if (size > static_cast<std::uintmax_t>(limit)) {
    refuse("its ", size, " bytes exceed the limit of ", detail::divide_up(limit, mebibyte),
           " MiB for this file");
  }
  Bytes bytes(static_cast<std::size_t>(size));
  if (std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) {
    refuse("cannot read all of its ", size, " bytes");
  }
  return bytes;
}

Path relative_path(const Path& folder, std::string text) {
  if (text.empty() || text.find('\0') != std::string::npos) {
    refuse(excerpt(text), " is no file name");
  }
  std::replace(text.begin(), text.end(), '\\', '/');
  return folder / text;
}

std::string extension_of(const Path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return extension;
}

std::string_view utf8_text(std::string_view bytes) {
  if (bytes.substr(0, 2) == "\xFF\xFE" || bytes.substr(0, 2) == "\xFE\xFF") {
    refuse("the text is UTF-16, as Windows PowerShell writes it; save it as UTF-8");
  }
  return bytes.substr(bytes.substr(0, 3) == "\xEF\xBB\xBF" ? 3 : 0);
}

std::string_view take_line(std::string_view& text) {
  const auto is_end = [](char letter) { return letter == '\n' || letter == '\r'; };
  const auto length =
      static_cast<std::size_t>(std::find_if(text.begin(), text.end(), is_end) - text.begin());
  const std::string_view line = text.substr(0, length);
  const std::size_t end_length = text.substr(length, 2) == "\r\n" ? 2 : 1;
  text.remove_prefix(std::min(text.size(), length + end_length));
  return line;
}

std::string_view trimmed(std::string_view text) {
  constexpr const char* blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace qnpu::io
