// Number formats by the names that users type, and their arrays in .npz archives.
#pragma once

#include <string>
#include <vector>

#include "qnpu/io/files.hpp"
#include "qnpu/model/packed_weights.hpp"
#include "qnpu/model/quantize_arrays.hpp"

namespace qnpu::io {

std::vector<std::string> format_names();
/// Those that make the format, its default first.
std::vector<std::string> engines_of_format(const std::string& format);

/// `find_format`, whose refusal lists the right names.
Format format_named(const std::string& format, const std::string& engine = {},
                    bool has_scales = false);
PackedLayout packed_layout_named(const std::string& layout);

/// Every array of a .npz, or a .npy as `input`. Real numbers in float64 are rounded to float32. Its
/// refusals do not name the file.
FormatArrays read_format_archive(const Path& path);
/// Any array of a format may be absent, so one with nearly its name would not be missed.
void refuse_misspelt_arrays(const FormatArrays& arrays);
std::string format_archive_content(const FormatArrays& arrays);

}  // namespace qnpu::io
