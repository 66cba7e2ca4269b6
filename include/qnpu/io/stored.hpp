// The elements of a dump as its file holds them, and a reader for each form of file.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "qnpu/io/files.hpp"

namespace qnpu::io {

struct Stored {
  /// What the file says of its elements.
  enum class Form {
    array,    ///< their type and shape
    numbers,  ///< their values, as a flat list of int64 or float64
    reals,    ///< the same, labelled as floating point
    hex,      ///< their bit patterns, as a flat list of int64
    bytes,    ///< nothing: a flat list of uint8
  };

  Form form = Form::bytes;
  Tensor values;
  /// Names a line of text that was skipped as a title although it may hold elements. Usually empty.
  std::string skipped = {};
  /// All such lines.
  std::string skipped_text = {};
  /// Names the first line that has an empty cell, or nothing.
  std::string gap = {};
  /// As in `Dump`.
  std::string doubt = {};
};

/// Fills a buffer with the next bytes, or refuses.
using ByteStream = std::function<void(char* buffer, std::size_t count)>;

bool is_npy(std::string_view content);
Stored parse_npy(const Bytes& content);

struct NpyHeader {
  TensorInfo info;
  bool is_column_major = false;
  bool is_big_endian = false;
  /// Where the elements start.
  std::size_t bytes = 0;

  /// Refuses a file that its elements do not just fill.
  void check_file_size(std::uint64_t size) const;
};

/// From the start of a file.
NpyHeader parse_npy_header(const Bytes& content);

/// What goes before the row-major elements in a .npy file.
std::string npy_header(const TensorInfo& tensor);

inline std::string_view raw_bytes(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), static_cast<std::size_t>(tensor.bytes())};
}

/// A table or list of numbers, a C array, or Arm NN's labelled line.
Stored parse_text_dump(std::string_view content);

/// The double for a decimal number, moved by at most one step so that it rounds to the float32
/// nearest to `text`. Rounding twice can otherwise give that float's neighbour.
double keeping_float32(double value, const char* text);

}  // namespace qnpu::io
