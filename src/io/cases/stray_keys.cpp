#include "cases/stray_keys.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

constexpr std::string_view case_keys[] = {"op",     "attrs",    "inputs", "outputs",
                                          "engine", "rounding", "name"};

/// Other words for the keys that may be left out, and so would not be missed.
constexpr std::pair<std::string_view, std::string_view> key_synonyms[] = {
    {"attributes", "attrs"},        {"parameters", "attrs"}, {"params", "attrs"},
    {"options", "attrs"},           {"round", "rounding"},   {"rounding_mode", "rounding"},
    {"rounding_scheme", "rounding"}};

/// They are meant as attributes whichever operator they stand beside.
constexpr const char* common_attributes[] = {
    "activation",     "fused_activation", "fused_activation_function",
    "activation_min", "activation_max",   "relu",
    "relu6",          "stride",           "padding",
    "pads",           "dilation"};

std::string key_letters(std::string_view key) {
  std::string letters;
  for (const char letter : key) {
    if (letter != '_' && letter != '-' && letter != ' ') {
      letters += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  return letters;
}

void refuse_stray_key(const std::string& key, const std::vector<const char*>& attributes) {
  for (const std::string_view known : case_keys) {
    if (is_near_miss(key, known)) {
      refuse("unknown key ", excerpt(key), "; write \"", known, "\"");
    }
  }
  for (const auto& [synonym, known] : key_synonyms) {
    if (is_near_miss(key, synonym)) {
      refuse("unknown key ", excerpt(key), "; write \"", known, "\"");
    }
  }
  for (const char* attribute : attributes) {
    if (is_near_miss(key, attribute)) {
      refuse("the key ", excerpt(key), " has no effect here; an attribute belongs in \"attrs\"");
    }
  }
}

}  // namespace

bool is_near_miss(std::string_view key, std::string_view known) {
  const std::string typed = key_letters(key);
  const std::string meant = key_letters(known);
  if (typed == meant || typed == meant + 's' || meant.size() < 5) {
    return typed == meant || typed == meant + 's';
  }
  const auto [start, other_start] =
      std::mismatch(typed.begin(), typed.end(), meant.begin(), meant.end());
  const auto [end, other_end] =
      std::mismatch(typed.rbegin(), std::make_reverse_iterator(start), meant.rbegin(),
                    std::make_reverse_iterator(other_start));
  const std::string one(start, end.base());
  const std::string other(other_start, other_end.base());
  return (one.size() <= 1 && other.size() <= 1) ||
         (one.size() == 2 && other == std::string{one[1], one[0]});
}

void refuse_stray_keys(const Json& call, const std::vector<Attribute>& attributes) {
  std::vector<const char*> names(std::begin(common_attributes), std::end(common_attributes));
  for (const Attribute& attribute : attributes) {
    names.push_back(attribute.key);
  }
  for (auto member = call.begin(); member != call.end(); ++member) {
    if (!member->is_null() &&
        std::count(std::begin(case_keys), std::end(case_keys), member.key()) == 0) {
      refuse_stray_key(member.key(), names);
    }
  }
}

}  // namespace qnpu::io
