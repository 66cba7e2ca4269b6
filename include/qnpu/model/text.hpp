// Numbers and coordinates as the checker prints them.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

#include "qnpu/core/shape.hpp"

namespace qnpu {

/// Whole numbers in full, and others to `digits` significant digits.
inline std::string number_text(double value, int digits = 9) {
  char buffer[40];
  const bool is_whole = value > -1e18 && value < 1e18 &&
                        value == static_cast<double>(static_cast<std::int64_t>(value));
  std::snprintf(buffer, sizeof(buffer), "%.*g", is_whole ? 19 : digits, value);
  return buffer;
}

/// "[1, 2, 3]"
inline std::string list_text(const Dims& values) {
  std::string text;
  for (const std::int64_t value : values) {
    text += (text.empty() ? "" : ", ") + std::to_string(value);
  }
  return "[" + text + "]";
}

}  // namespace qnpu
