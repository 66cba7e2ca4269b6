// Typed reading of a JSON object's members.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "json_reader.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu::io {

/// A refusal names the key. It remembers the keys asked for, so that it can refuse any other.
class JsonFields {
 public:
  JsonFields(const Json& object, ListStore& lists);

  /// Null if the key is missing or its value is null.
  const Json* find(const char* key);

  template <class T>
  bool optional(const char* key, T& target) {
    const Json* value = find(key);
    if (value != nullptr) {
      within(key, [&] { read(*value, target); });
    }
    return value != nullptr;
  }

  template <class T>
  void required(const char* key, T& target) {
    if (!optional(key, target) && missing_ == nullptr) {
      missing_ = key;
    }
  }

  /// Reads an operator's attributes, and then calls `finish`.
  void attributes(const std::vector<Attribute>& listed);

  /// Refuses an unknown key, and then a missing one, which may be the unknown one spelt right.
  void finish() const;

  static void read(const Json& value, bool& target);
  static void read(const Json& value, std::int64_t& target);
  static void read(const Json& value, std::int32_t& target);
  static void read(const Json& value, double& target);
  static void read(const Json& value, float& target);
  static void read(const Json& value, std::string& target);

 private:
  static void read(const Json& value, std::optional<double>& target);
  static void read(const Json& value, Dims& target);
  static void read(const Json& value, Size2& target);
  static void read(const Json& value, PaddingSpec& target);
  static void read(const Json& value, Pads& target);
  static void read(const Json& value, FusedActivation& target);
  static void read(const Json& value, const Choice& target);
  /// A single number is a list of one.
  static void read(const Json& value, std::vector<float>& target);
  static void read(const Json& value, std::vector<std::int32_t>& target);
  static void read(const Json& value, std::vector<std::int64_t>& target);

  template <class T>
  void read(const Json& value, Span<const T>& target) {
    std::vector<T> values;
    read(value, values);
    target = lists_.keep(std::move(values));
  }

  const Json& object_;
  ListStore& lists_;
  std::vector<const char*> known_;
  const char* missing_ = nullptr;
};

}  // namespace qnpu::io
