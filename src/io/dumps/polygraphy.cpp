#include "dumps/polygraphy.hpp"

#include <nlohmann/json.hpp>
#include <optional>
#include <tuple>

#include "json_reader.hpp"
#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

Bytes from_base64(std::string_view text) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  text = text.substr(0, text.find_last_not_of('=') + 1);
  Bytes bytes(text.size() * 6 / 8);
  char* next = bytes.data();
  std::size_t held = 0;
  int bits = 0;
  for (const char letter : text) {
    const std::size_t value = digits.find(letter);
    if (value == std::string_view::npos) {
      refuse("its array is not in base64");
    }
    held = held << 6 | value;
    if (bits += 6; bits >= 8) {
      bits -= 8;
      *next++ = static_cast<char>(held >> bits);
    }
  }
  return bytes;
}

/// An array has the name of the nearest key above it that is not one of Polygraphy's own.
void collect_arrays(const Json& value, const std::string& label, PolygraphyArrays& arrays) {
  const auto array = value.find("array");
  if (array != value.end() && array->is_string()) {
    within(excerpt(label), [&] {
      if (!arrays.emplace(label, parse_npy(from_base64(array->get_ref<const std::string&>())))
               .second) {
        refuse("it is there twice; save one iteration of one runner");
      }
    });
    return;
  }
  const bool is_wrapper = value.contains("polygraphy_class") && value.contains("values");
  for (auto member = value.begin(); value.is_structured() && member != value.end(); ++member) {
    collect_arrays(*member, value.is_object() && !is_wrapper ? member.key() : label, arrays);
  }
}

}  // namespace

bool is_polygraphy(std::string_view text) {
  return text.find("\"polygraphy_class\"") != std::string_view::npos;
}

const PolygraphyArrays& polygraphy_arrays(const Path& file) {
  namespace fs = std::filesystem;
  using Version = std::tuple<Path, fs::file_time_type, std::uintmax_t>;
  static thread_local std::pair<std::optional<Version>, PolygraphyArrays> latest;
  std::error_code ignored;
  const Version version = {file, fs::last_write_time(file, ignored), fs::file_size(file, ignored)};
  if (latest.first != version) {
    const Bytes content = read_file(file, max_text_bytes);
    PolygraphyArrays arrays;
    if (is_polygraphy(content.text())) {
      collect_arrays(parse_json(utf8_text(content.text())), "", arrays);
    }
    latest = {version, std::move(arrays)};
  }
  protect_file(file);
  return latest.second;
}

Stored polygraphy_array(const Path& file, const std::string& member) {
  const PolygraphyArrays& arrays = polygraphy_arrays(file);
  const auto found = member.empty() && arrays.size() == 1 ? arrays.begin() : arrays.find(member);
  if (found == arrays.end()) {
    refuse("it holds ", arrays.size(), " of Polygraphy's arrays",
           member.empty() ? "; name one as FILE.json:NAME" : ", and none is " + excerpt(member));
  }
  return found->second;
}

}  // namespace qnpu::io
