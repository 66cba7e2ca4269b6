// How the tool refuses: one exception, whose text is the whole message.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "qnpu/core/shape.hpp"
#include "qnpu/core/status.hpp"

namespace qnpu::io {

class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The parts as a stream prints them.
template <class... Parts>
std::string joined(Parts... parts) {
  std::ostringstream text;
  text.precision(9);
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void refuse(Parts... parts) {
  throw BadInput(joined(parts...));
}

inline void require(const Status& status) {
  if (!status.ok()) {
    throw BadInput(status.message());
  }
}

template <class T>
T require(Result<T> result) {
  require(result.status());
  return std::move(result).value();
}

/// Runs `action`, and puts `place` before the message of its refusal.
template <class Action>
auto within(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const BadInput& error) {
    throw BadInput(place + ": " + error.what());
  }
}

/// Such as "1x4x5x3".
std::string shape_text(const Shape& shape);

/// Text from a file as valid UTF-8, with whatever a terminal would obey written as escapes.
std::string printable(std::string_view text);

/// The same in quotes, and cut short, for a message.
std::string excerpt(std::string_view text);

/// "a, b, c".
std::string comma_list(const std::vector<std::string>& items);

/// The same from the `name` of each.
template <class Range>
std::string names_of(const Range& values) {
  std::vector<std::string> names;
  names.reserve(std::size(values));
  for (const auto& value : values) {
    names.emplace_back(name(value));
  }
  return comma_list(names);
}

}  // namespace qnpu::io
