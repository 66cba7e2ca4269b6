// Enumerations to text and back, from one table each.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace qnpu::detail {

/// The enumerator at the position of `text` in `names`. Its callers are templates too: an
/// instance of std::optional takes 4 ms to compile, which files that parse nothing are spared.
template <class Enum, std::size_t Count>
constexpr std::optional<Enum> find_name(const char* const (&names)[Count], std::string_view text) {
  for (std::size_t i = 0; i < Count; ++i) {
    if (text == names[i]) {
      return static_cast<Enum>(i);
    }
  }
  return std::nullopt;
}

template <class Enum, std::size_t Count>
constexpr const char* name_at(const char* const (&names)[Count], Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < Count ? names[index] : "unknown";
}

}  // namespace qnpu::detail
