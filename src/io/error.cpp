#include "qnpu/io/error.hpp"

#include <algorithm>
#include <cstdio>

namespace qnpu::io {
namespace {

/// Controls, marks that reorder or break a line, surrogates, and what XML forbids.
constexpr std::pair<char32_t, char32_t> unprintable_ranges[] = {
    {0, 0x1F},        {0x7F, 0x9F},     {0x61C, 0x61C},   {0x200E, 0x200F},      {0x2028, 0x202E},
    {0x2066, 0x2069}, {0xD800, 0xDFFF}, {0xFFFE, 0xFFFF}, {0x110000, 0xFFFFFFFF}};

/// The bytes of the first character, or 0 if it is not UTF-8 or not fit to be shown.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = lead < 0x80   ? 1
                             : lead < 0xC0 ? 0
                             : lead < 0xE0 ? 2
                             : lead < 0xF0 ? 3
                                           : 4;
  if (length == 0 || length > text.size()) {
    return 0;
  }
  char32_t code = length == 1 ? lead : lead & (0xFFU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) {
      return 0;
    }
    code = code << 6 | static_cast<char32_t>(next & 0x3F);
  }
  constexpr char32_t lowest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto holds_it = [&](const auto& range) {
    return code >= range.first && code <= range.second;
  };
  const bool is_fit =
      code >= lowest_of_length[length] &&
      std::none_of(std::begin(unprintable_ranges), std::end(unprintable_ranges), holds_it);
  return is_fit ? length : 0;
}

}  // namespace

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape) {
    text += (text.empty() ? "" : "x") + std::to_string(extent);
  }
  return text.empty() ? "scalar" : text;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      shown += text.substr(0, length);
    } else {
      char escape[5];
      std::snprintf(escape, sizeof escape, "\\x%02x", static_cast<unsigned char>(text[0]));
      shown += escape;
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

std::string comma_list(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    text += (text.empty() ? "" : ", ") + item;
  }
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return '"' + printable(text.substr(0, longest)) + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace qnpu::io
