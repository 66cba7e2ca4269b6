#include "cases/json_fields.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

namespace qnpu::io {
namespace {

void expect(bool holds, const Json& value, const char* kind) {
  if (!holds) {
    refuse(json_excerpt(value), " is not ", kind);
  }
}

template <class T>
std::vector<T> list_of(const Json& value) {
  const bool is_list = value.is_array();
  std::vector<T> values(is_list ? value.size() : 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    JsonFields::read(is_list ? value[i] : value, values[i]);
  }
  return values;
}

}  // namespace

JsonFields::JsonFields(const Json& object, ListStore& lists) : object_(object), lists_(lists) {
  expect(object.is_object(), object, "an object");
}

const Json* JsonFields::find(const char* key) {
  if (std::find(known_.begin(), known_.end(), std::string_view(key)) == known_.end()) {
    known_.push_back(key);
  }
  const auto found = object_.find(key);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

void JsonFields::attributes(const std::vector<Attribute>& listed) {
  std::vector<std::string> alternatives;
  int chosen = 0;
  for (const Attribute& attribute : listed) {
    const auto read_member = [&](auto member) {
      if constexpr (std::is_pointer_v<decltype(member)>) {
        return optional(attribute.key, *member);
      } else {
        return optional(attribute.key, member);
      }
    };
    const bool is_given = std::visit(read_member, attribute.value);
    if (attribute.is_required && !is_given && missing_ == nullptr) {
      missing_ = attribute.key;
    }
    if (attribute.selector != nullptr) {
      alternatives.emplace_back(attribute.key);
      *attribute.selector = is_given ? attribute.alternative : *attribute.selector;
      chosen += is_given ? 1 : 0;
    }
  }
  finish();
  if (!alternatives.empty() && chosen != 1) {
    refuse("it needs exactly one of ", comma_list(alternatives));
  }
}

void JsonFields::finish() const {
  for (auto member = object_.begin(); member != object_.end(); ++member) {
    if (std::find(known_.begin(), known_.end(), member.key()) != known_.end()) {
      continue;
    }
    refuse("unknown key ", excerpt(member.key()),
           known_.empty() ? "; there are none here" : "; the keys here are ",
           comma_list({known_.begin(), known_.end()}));
  }
  if (missing_ != nullptr) {
    refuse("the key \"", missing_, "\" is missing");
  }
}

void JsonFields::read(const Json& value, bool& target) {
  expect(value.is_boolean() || value == 0 || value == 1, value, "true or false");
  target = value.is_boolean() ? value.get<bool>() : value == 1;
}

void JsonFields::read(const Json& value, std::int64_t& target) {
  if (value.is_number_float()) {
    const auto real = value.get<double>();
    expect(real == std::trunc(real), value, "a whole number");
    expect(std::fabs(real) <= 0x1p53, value, "an exact int64");
  }
  expect(value.is_number(), value, "a whole number");
  expect(!value.is_number_unsigned() || detail::fits<std::int64_t>(value.get<std::uint64_t>()),
         value, "within int64");
  target = value.get<std::int64_t>();
}

void JsonFields::read(const Json& value, std::int32_t& target) {
  std::int64_t wide = 0;
  read(value, wide);
  expect(detail::fits<std::int32_t>(wide), value, "within int32");
  target = static_cast<std::int32_t>(wide);
}

void JsonFields::read(const Json& value, double& target) {
  using Limits = std::numeric_limits<double>;
  if (value.is_number()) {
    target = value.get<double>();
    return;
  }
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  expect(text == "nan" || text == "inf" || text == "-inf", value, "a number");
  target = text == "nan" ? Limits::quiet_NaN() : Limits::infinity() * (text == "inf" ? 1 : -1);
}

void JsonFields::read(const Json& value, float& target) {
  double wide = 0;
  read(value, wide);
  target = static_cast<float>(wide);
  expect(std::isinf(target) == std::isinf(wide), value, "within float32");
}

void JsonFields::read(const Json& value, std::string& target) {
  expect(value.is_string(), value, "a string");
  target = value.get<std::string>();
}

void JsonFields::read(const Json& value, std::optional<double>& target) {
  read(value, target.emplace());
}

void JsonFields::read(const Json& value, Dims& target) {
  target = Dims::from(list_of<std::int64_t>(value));
  if (target.given_rank() > max_rank) {
    refuse("it has ", target.given_rank(), " axes, and the limit is ", max_rank);
  }
}

void JsonFields::read(const Json& value, Size2& target) {
  expect(value.is_number() || (value.is_array() && value.size() == 2), value, "[height, width]");
  const std::vector<std::int64_t> pair = list_of<std::int64_t>(value);
  target = {pair.front(), pair.back()};
}

void JsonFields::read(const Json& value, PaddingSpec& target) {
  if (value.is_array() && value.size() == 4) {
    const std::vector<std::int64_t> cells = list_of<std::int64_t>(value);
    target = Padding{cells[0], cells[1], cells[2], cells[3]};
    return;
  }
  const auto mode = detail::find_name<PaddingMode>(
      detail::padding_mode_names, value.is_string() ? value.get<std::string>() : "");
  expect(mode.has_value(), value, R"("valid", "same", "same_lower" or [top, left, bottom, right])");
  target = *mode;
}

void JsonFields::read(const Json& value, Pads& target) {
  const char* kind = "one [before, after] for each of up to 6 axes";
  expect(value.is_array() && value.size() <= max_rank, value, kind);
  for (const Json& entry : value) {
    expect(entry.is_array() && entry.size() == 2, value, kind);
    const std::vector<std::int64_t> pair = list_of<std::int64_t>(entry);
    target.before.push_back(pair[0]);
    target.after.push_back(pair[1]);
  }
}

void JsonFields::read(const Json& value, FusedActivation& target) {
  if (value.is_array()) {
    expect(value.size() == 2, value, "[low, high]");
    const std::vector<std::int32_t> codes = list_of<std::int32_t>(value);
    target = {codes[0], codes[1]};
    return;
  }
  Activation named = Activation::none;
  read(value, choice_of(named, detail::activation_names));
  target = named;
}

void JsonFields::read(const Json& value, const Choice& target) {
  const auto* found = std::find(target.names.begin(), target.names.end(),
                                value.is_string() ? value.get<std::string>() : "");
  if (found == target.names.end()) {
    refuse(json_excerpt(value), " is not one of ",
           comma_list({target.names.begin(), target.names.end()}));
  }
  *target.value = static_cast<std::uint8_t>(found - target.names.begin());
}

void JsonFields::read(const Json& value, std::vector<float>& target) {
  target = list_of<float>(value);
}

void JsonFields::read(const Json& value, std::vector<std::int32_t>& target) {
  target = list_of<std::int32_t>(value);
}

void JsonFields::read(const Json& value, std::vector<std::int64_t>& target) {
  target = list_of<std::int64_t>(value);
}

}  // namespace qnpu::io
