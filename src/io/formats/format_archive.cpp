#include "qnpu/io/format_archive.hpp"

#include <algorithm>

#include "cases/stray_keys.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/held.hpp"
#include "qnpu/io/npz.hpp"

namespace qnpu::io {
namespace {

Tensor narrowed_to_float32(const Tensor& array) {
  if (array.info().dtype != DType::float64) {
    return array;
  }
  Tensor narrow = require(Tensor::allocate({DType::float32, array.info().shape}));
  for (std::int64_t i = 0, count = array.elements(); i < count; ++i) {
    narrow.set(i, array.get(i));
  }
  return narrow;
}

}  // namespace

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format& format : all_formats) {
    names.emplace_back(format.name);
  }
  return names;
}

std::vector<std::string> engines_of_format(const std::string& format) {
  std::vector<std::string> names;
  for (const Library& library : all_libraries) {
    if (library.makes(format) &&
        std::find(names.begin(), names.end(), library.engine) == names.end()) {
      names.emplace_back(library.engine);
    }
  }
  return names;
}

Format format_named(const std::string& format, const std::string& engine, bool has_scales) {
  if (!find_format(format)) {
    const std::string prefixed = "gguf_" + extension_of("a." + format).substr(1);
    if (find_format(prefixed)) {
      refuse("unknown format ", excerpt(format), "; GGUF's is named ", prefixed);
    }
    refuse("unknown format ", excerpt(format), "; the formats are ", comma_list(format_names()));
  }
  if (!find_format(format, engine)) {
    refuse("the engine ", excerpt(engine), " does not make ", format, "; those that do are ",
           comma_list(engines_of_format(format)));
  }
  return require(find_format(format, engine, has_scales));
}

PackedLayout packed_layout_named(const std::string& layout) {
  std::vector<std::string> names;
  for (const PackedLayout& known : all_packed_layouts) {
    if (layout == known.name) {
      return known;
    }
    names.emplace_back(known.name);
  }
  refuse("unknown layout ", excerpt(layout), "; the layouts are ", comma_list(names));
}

FormatArrays read_format_archive(const Path& path) {
  FormatArrays arrays;
  for (const std::string& member : Held::members_of(path)) {
    arrays[member] = narrowed_to_float32(*Held::array_at(path.string() + ':' + member));
  }
  if (!arrays.empty()) {
    return arrays;
  }
  const Bytes content = read_file(path);
  if (is_npy(content.text())) {
    return {{"input", narrowed_to_float32(parse_npy(content).values)}};
  }
  if (!is_npz(content.text())) {
    refuse("it is neither a .npy file nor a .npz archive");
  }
  const NpzArchive archive(content);
  Budget budget;
  for (const std::string& member : archive.members()) {
    arrays[member] = narrowed_to_float32(archive.read(member).values);
    budget.add_tensor(arrays[member].info());
  }
  return arrays;
}

void refuse_misspelt_arrays(const FormatArrays& arrays) {
  std::vector<std::string_view> known = {"input", "dequantized", "swizzled"};
  known.insert(known.end(), std::begin(format_array_names), std::end(format_array_names));
  for (const auto& entry : arrays) {
    for (const std::string_view meant : known) {
      if (arrays.count(meant) == 0 && is_near_miss(entry.first, meant)) {
        refuse("it has an array ", excerpt(entry.first), "; name it `", meant, "` to have it read");
      }
    }
  }
}

std::string format_archive_content(const FormatArrays& arrays) {
  std::vector<NamedArray> named;
  for (const auto& [key, array] : arrays) {
    named.push_back({key, array});
  }
  return npz_content(named);
}

}  // namespace qnpu::io
