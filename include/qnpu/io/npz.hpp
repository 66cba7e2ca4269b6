// NumPy's .npz: a zip archive of .npy files.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "qnpu/io/stored.hpp"

namespace qnpu::io {

bool is_npz(std::string_view content);

/// Its directory is read once. It is for one thread at a time.
class NpzArchive {
 public:
  explicit NpzArchive(const Bytes& content);
  /// It stays on the disk, and may be of any size.
  static NpzArchive in_file(const Path& path);

  /// Without ".npy", in the archive's order.
  const std::vector<std::string>& members() const;
  /// `member` may be empty if there is only one. It may unpack to `limit` bytes.
  Stored read(const std::string& member, std::int64_t limit = max_file_bytes) const;
  /// The .npy file of one of `members`, a piece at a time.
  ByteStream stream(const std::string& member) const;
  std::uint64_t unpacked_bytes(const std::string& member) const;

 private:
  struct Opened;
  explicit NpzArchive(std::shared_ptr<Opened> opened);

  std::shared_ptr<Opened> opened_;
};

struct NamedArray {
  std::string name;
  Tensor tensor;
};

/// The bytes of an archive of one array or more, uncompressed as `np.savez` writes it.
std::string npz_content(const std::vector<NamedArray>& arrays);

}  // namespace qnpu::io
