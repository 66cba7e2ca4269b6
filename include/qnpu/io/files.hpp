// Reading whole files, and their text.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "qnpu/io/limits.hpp"
#include "qnpu/model/tensor.hpp"

namespace qnpu::io {

using Path = std::filesystem::path;

/// A file's content, or a part of it. Tensors may point into it and keep it alive.
class Bytes {
 public:
  Bytes() = default;
  /// Not yet set.
  explicit Bytes(std::size_t size);
  static Bytes copy_of(std::string_view text);

  char* data() const { return first_.get(); }
  std::size_t size() const { return size_; }
  std::string_view text() const { return {data(), size_}; }

  /// Refuses a range that passes the end; `what` names it.
  Bytes part(std::uint64_t offset, std::uint64_t size, const char* what) const;

  /// These bytes as a tensor of exactly their size. They are copied only if misaligned.
  Tensor as_tensor(const TensorInfo& info) const;

 private:
  std::shared_ptr<char> first_;
  std::size_t size_ = 0;
};

/// Its refusals do not name the file: the caller does, for its own refusals too.
Bytes read_file(const Path& path, std::int64_t limit = max_file_bytes);

/// While one lives, the files that its thread reads are inputs, which no output may replace.
class InputRecord {
 public:
  InputRecord();
  InputRecord(const InputRecord&) = delete;
  InputRecord& operator=(const InputRecord&) = delete;
  ~InputRecord();

  /// Under any of the file's names.
  static bool holds(const Path& path);
};

/// Counts a file as an input without reading it.
void protect_file(const Path& path);

/// A path that a file in `folder` names. Windows' backslashes separate folders too.
Path relative_path(const Path& folder, std::string text);

/// The extension with its dot, in lower case.
std::string extension_of(const Path& path);

/// Text without its byte order mark. UTF-16 is refused.
std::string_view utf8_text(std::string_view bytes);

/// Removes the first line from `text` and returns it without its end: LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

std::string_view trimmed(std::string_view text);

inline bool ends_with(std::string_view text, std::string_view end) {
  return text.size() > end.size() && text.substr(text.size() - end.size()) == end;
}

}  // namespace qnpu::io
