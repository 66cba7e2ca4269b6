#include <nlohmann/json.hpp>

#include "json_reader.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/io/pairing.hpp"

namespace qnpu::io {
namespace {

constexpr const char* map_separators = " \t,;=";

std::string_view without_separators(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(map_separators), text.size()));
  return text.substr(0, text.find_last_not_of(map_separators) + 1);
}

std::string_view unquoted(std::string_view text) {
  const bool is_quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

std::vector<MapEntry> map_object(const Json& object) {
  std::vector<MapEntry> entries;
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (!member->is_string()) {
      refuse(excerpt(member.key()), ": ", json_excerpt(*member), " is not a file name");
    }
    entries.push_back({member.key(), member->get<std::string>()});
  }
  return entries;
}

}  // namespace

std::optional<MapEntry> map_line(std::string_view line) {
  // The file comes last, because the names of fused tensors hold commas and semicolons.
  const std::size_t before = line.size() > 1 && line.back() == '"'
                                 ? line.rfind('"', line.size() - 2) - 1
                                 : line.find_last_of(map_separators);
  if (before >= line.size()) {
    return std::nullopt;
  }
  return MapEntry{std::string(unquoted(without_separators(line.substr(0, before + 1)))),
                  std::string(unquoted(line.substr(before + 1)))};
}

std::vector<MapEntry> parse_map(std::string_view text) {
  text = utf8_text(text);
  if (text.find('\0') != std::string_view::npos) {
    refuse("it holds zero bytes, so it is not UTF-8 text");
  }
  std::vector<MapEntry> entries;
  const std::string_view whole = text;
  bool is_past_titles = false;
  for (std::size_t number = 1; !text.empty() && entries.size() <= max_entries; ++number) {
    const std::string_view line = without_separators(take_line(text));
    if (line.empty() || line[0] == '#' || line.substr(0, 2) == "//") {
      continue;
    }
    if (line[0] == '{' && entries.empty()) {
      entries = map_object(parse_json(whole));
      break;
    }
    is_past_titles = is_past_titles || line.find_first_of(".0123456789") != std::string_view::npos;
    if (const std::optional<MapEntry> entry = map_line(line)) {
      entries.push_back(*entry);
    } else if (is_past_titles) {
      refuse("line ", number, ": ", excerpt(line), " is not a tensor followed by a file");
    }
  }
  if (entries.size() > max_entries) {
    refuse("it exceeds the limit of ", max_entries, " entries");
  }
  return entries;
}

}  // namespace qnpu::io
