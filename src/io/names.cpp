#include "qnpu/io/names.hpp"

#include <charconv>

#include "qnpu/io/error.hpp"

namespace qnpu::io {

std::vector<std::string> engine_names() {
  std::vector<std::string> names;
  for (const Engine& engine : all_engines) {
    names.emplace_back(engine.name);
  }
  return names;
}

Engine engine_named(const std::string& text) {
  const std::optional<Engine> engine = parse_engine(text);
  if (!engine) {
    std::vector<std::string> releases;
    for (const Engine& known : all_engines) {
      const std::string first(release_in(known.pinned_name));
      if (bare_name(known.name) == bare_name(text) && !first.empty()) {
        releases.push_back(first == known.last_release ? first
                                                       : first + " to " + known.last_release);
      }
    }
    if (!releases.empty()) {
      refuse("unknown release in ", excerpt(text), "; the known ones are ", comma_list(releases));
    }
    refuse("unknown engine ", excerpt(text), "; the engines are ", comma_list(engine_names()));
  }
  return *engine;
}

Rounding rounding_named(const std::string& text) {
  const std::optional<Rounding> rounding = parse_rounding(text);
  if (!rounding) {
    refuse("unknown rounding ", excerpt(text), "; the schemes are ", names_of(all_roundings));
  }
  return *rounding;
}

DType dtype_named(const std::string& text) {
  const std::optional<DType> dtype = parse_dtype(text);
  if (!dtype) {
    std::vector<std::string> known;
    for (const TypeRow& row : type_rows) {
      known.emplace_back(row.name);
    }
    refuse("unknown dtype ", excerpt(text), "; the types are ", comma_list(known));
  }
  return *dtype;
}

DType unpacked_dtype_named(const std::string& text) {
  const DType dtype = dtype_named(text);
  if (is_packed(dtype)) {
    refuse("elements of ", name(dtype), " share bytes; save one element a byte, as int8 or uint8");
  }
  return dtype;
}

Dims parse_dims(const std::string& text) {
  constexpr const char* separators = ",x []()";
  Dims dims;
  for (std::size_t at = text.find_first_not_of(separators); at != std::string::npos;) {
    std::int64_t value = 0;
    const auto parsed = std::from_chars(text.data() + at, text.data() + text.size(), value);
    if (parsed.ec != std::errc() || value < 0 || dims.rank() == max_rank) {
      refuse(excerpt(text), " is not a list of up to 6 whole numbers, such as 1,4,5,3");
    }
    dims.push_back(value);
    at = text.find_first_not_of(separators, static_cast<std::size_t>(parsed.ptr - text.data()));
  }
  return dims;
}

}  // namespace qnpu::io
