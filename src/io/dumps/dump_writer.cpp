#include "qnpu/io/dump_writer.hpp"

#include <sstream>

#include "qnpu/io/error.hpp"
#include "qnpu/io/stored.hpp"

namespace qnpu::io {
namespace {

/// A line for each row of the last axis. Nine digits read back as the same float32.
template <char Separator>
void add_text(OutputFiles& files, const Path& path, const Tensor& tensor) {
  std::ostringstream text;
  text.precision(9);
  const std::int64_t row = tensor.info().shape.last();
  const DType dtype = tensor.info().dtype;
  for (std::int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    is_float(dtype) ? text << tensor.get(i) : text << read_code(dtype, tensor.data(), i);
    text << ((i + 1) % row == 0 ? '\n' : Separator);
  }
  files.add(path, text.str());
}

}  // namespace

void add_npy(OutputFiles& files, const Path& path, const Tensor& tensor) {
  files.add(path, npy_header(tensor.info()), raw_bytes(tensor));
}

void add_raw(OutputFiles& files, const Path& path, const Tensor& tensor) {
  files.add(path, raw_bytes(tensor));
}

DumpWriter dump_writer(const Path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".npy") {
    return &add_npy;
  }
  if (extension == ".bin" || extension == ".raw") {
    return &add_raw;
  }
  if (extension != ".txt" && extension != ".csv") {
    refuse("--out: ", excerpt(path.string()), " must end in .npy, .bin, .raw, .txt or .csv");
  }
  return extension == ".txt" ? &add_text<' '> : &add_text<','>;
}

}  // namespace qnpu::io
