// A tensor to a file: .npy, raw bytes or text.
#pragma once

#include "qnpu/io/output_files.hpp"

namespace qnpu::io {

void add_npy(OutputFiles& files, const Path& path, const Tensor& tensor);
void add_raw(OutputFiles& files, const Path& path, const Tensor& tensor);

using DumpWriter = void (*)(OutputFiles& files, const Path& path, const Tensor& tensor);

/// By the extension of the name.
DumpWriter dump_writer(const Path& path);

}  // namespace qnpu::io
