// Writing JSON, without the time that nlohmann/json takes to compile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace qnpu::io {

std::string json_string(std::string_view text);
/// The shortest text that reads back as the same value; null if it is not finite.
std::string json_number(double value);

/// A value that is already written as JSON.
struct JsonText {
  std::string text;
};

/// One line of `--json`, with its keys in the order added.
///
///     JsonObject().add("name", name).add("shape", shape).add("cause", std::nullopt).text()
class JsonObject {
 public:
  /// A bool, number, string, `JsonObject`, optional or range of these.
  template <class Value>
  JsonObject& add(std::string_view key, const Value& value) {
    members_ += (members_.empty() ? "" : ",") + json_string(key) + ':' + encode(value);
    return *this;
  }

  std::string text() const { return '{' + members_ + '}'; }

 private:
  template <class Value>
  static std::string encode(const std::optional<Value>& value) {
    return value ? encode(*value) : "null";
  }

  template <class Value>
  static std::string encode([[maybe_unused]] const Value& value) {
    if constexpr (std::is_same_v<Value, std::nullopt_t>) {
      return "null";
    } else if constexpr (std::is_same_v<Value, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_integral_v<Value>) {
      return std::to_string(value);
    } else if constexpr (std::is_floating_point_v<Value>) {
      return json_number(static_cast<double>(value));
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      return json_string(value);
    } else if constexpr (std::is_same_v<Value, JsonObject>) {
      return value.text();
    } else if constexpr (std::is_same_v<Value, JsonText>) {
      return value.text;
    } else {
      std::string items;
      for (const auto& item : value) {
        items += (items.empty() ? "" : ",") + encode(item);
      }
      return '[' + items + ']';
    }
  }

  std::string members_;
};

}  // namespace qnpu::io
