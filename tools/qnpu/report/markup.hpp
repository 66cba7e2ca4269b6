// Users' text inside HTML or SVG.
#pragma once

#include <string>
#include <string_view>

#include "common.hpp"

namespace qnpu::tool {

inline std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? "&#" + std::to_string(int{letter}) + ';' : std::string(1, letter);
  }
  return safe;
}

}  // namespace qnpu::tool
