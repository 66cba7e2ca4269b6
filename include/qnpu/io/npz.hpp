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

  /// Without ".npy", in the archive's order.
  const std::vector<std::string>& members() const;
  /// `member` may be empty if there is only one. It may unpack to `limit` bytes.
  Stored read(const std::string& member, std::int64_t limit = max_file_bytes) const;

 private:
  struct Opened;
  std::shared_ptr<Opened> opened_;
};

struct NamedArray {
  std::string name;
  Tensor tensor;
};

/// The bytes of an archive of one array or more, uncompressed as `np.savez` writes it.
std::string npz_content(const std::vector<NamedArray>& arrays);

}  // namespace qnpu::io
