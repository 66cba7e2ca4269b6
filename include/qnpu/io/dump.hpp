// A tensor from a file in any of the forms of docs/dumps.md.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "qnpu/io/files.hpp"
#include "qnpu/io/stored.hpp"
#include "qnpu/layout/blocked.hpp"

namespace qnpu::io {

/// Which of a format's declarations some dump has needed or confirmed.
struct FormatUse {
  bool order = false;
  bool dtype = false;
  bool real = false;
  bool bits = false;
};

/// What the user says of a dump that the file cannot say itself.
struct DumpFormat {
  /// The order of a four-axis tensor's elements, where it is not the tensor's own. At most one of
  /// these three is set.
  Layout layout = Layout::any;
  std::optional<BlockedLayout> blocked = std::nullopt;
  /// NHWC, with each pixel's channels padded to a multiple of this.
  int channel_multiple = 0;

  /// The elements of a raw file. uint8 for an int8 tensor, or the reverse, moves them by 128.
  std::optional<DType> dtype = std::nullopt;
  /// The values are real numbers, and are to be quantized.
  bool is_real = false;
  /// Whole numbers are the elements' bit patterns, so that 255 is an int8's -1.
  bool is_bits = false;
  /// The start of the options that set all this, for hints in messages. Null where there are none.
  const char* option = nullptr;
  /// Copies share it.
  std::shared_ptr<FormatUse> use = std::make_shared<FormatUse>();

  bool has_order() const { return layout != Layout::any || blocked || channel_multiple > 0; }

  bool declares_any() const { return has_order() || dtype || is_real || is_bits; }
  /// Refuses a declaration that applied to none of the dumps read so far.
  void require_used() const;

  /// How the user can declare something, from the option's end: "-real" gives "say --dump-real".
  std::string advice(const std::string& ending) const;

  /// NHWC, NCHW, NHWC16 (any number), or a blocked layout's name.
  void set_layout(const std::string& given);
};

/// A layout's name in the case of letters that the library reads.
std::string layout_spelling(std::string text);

struct Dump {
  Tensor tensor;
  /// Says what was done beyond reading, such as quantizing again. Usually empty.
  std::string note = {};
  /// A reading that may not be the one meant. It is worth telling where something mismatches.
  std::string doubt = {};
};

/// By the content, and where that does not tell, by the name's extension.
Stored parse_stored(const Bytes& content, const Path& file, const std::string& member,
                    std::int64_t expected_bytes, std::int64_t limit = max_file_bytes);

/// The stored elements as the tensor that `expected` describes.
Dump conform(const Stored& stored, const TensorInfo& expected, const DumpFormat& format = {});

/// The path may end in ":NAME" for a member of a .npz archive. Refusals name the file.
Stored read_stored(const Path& path, std::int64_t expected_bytes = -1,
                   std::int64_t limit = max_file_bytes);
Dump read_dump(const Path& path, const TensorInfo& expected, const DumpFormat& format = {});

/// The file of a path that may name a member.
Path file_of(const Path& path);

}  // namespace qnpu::io
