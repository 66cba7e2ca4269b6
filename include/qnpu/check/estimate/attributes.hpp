// Other values of an operator's attributes, from its table.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "qnpu/check/estimate/sample.hpp"

namespace qnpu::detail::estimate {

inline namespace QNPU_BUILD {

class AttributeCandidates {
 public:
  AttributeCandidates(const Sums& sums, const Sample& sample, const RunOptions& options,
                      const Propose& propose)
      : sums_(sums),
        call_(sums.trial->call),
        sample_(sample),
        options_(options),
        propose_(propose) {}

  void run() const {
    Operator op = call_.op;
    const std::vector<Attribute> attributes = attributes_of(op);
    for (std::size_t i = 0; i < attributes.size(); ++i) {
      if (attributes[i].applies()) {
        std::visit([&](auto member) { this->vary(i, member); }, attributes[i].value);
      }
    }
  }

 private:
  void add(const Fault& fault, const Trial& trial) const {
    if (const Result<Sums> sums = sums_of(trial, sums_.faults + Faults{fault}, options_)) {
      propose_(*sums);
    }
  }

  template <class Member>
  static Member member_of(Trial& trial, std::size_t index) {
    return std::get<Member>(attributes_of(trial.call.op)[index].value);
  }

  Fault attribute_fault(std::size_t index, const std::string& used, const std::string& given,
                        double bits) const {
    Operator op = call_.op;
    const std::string key = attributes_of(op)[index].key;
    const bool is_fill = key == "value";
    return {is_fill ? "pad-value" : "attribute", key,
            "The kernel computes with " + key + " " + used + ": it should be " + given + ".", bits};
  }

  template <class T, class Text>
  void try_values(std::size_t index, const T& given, const std::vector<T>& values,
                  Text text) const {
    for (const T& value : values) {
      if (value != given) {
        Trial trial = *sums_.trial;
        *member_of<T*>(trial, index) = value;
        add(attribute_fault(index, text(value), text(given),
                            2 + choice_bits(static_cast<Index>(values.size()))),
            trial);
      }
    }
  }

  void vary(std::size_t index, const bool* given) const {
    try_values<bool>(index, *given, {!*given}, [](bool value) { return value ? "true" : "false"; });
    // Two modes that exclude each other are mistaken for each other.
    Operator op = call_.op;
    const std::vector<Attribute> all = attributes_of(op);
    for (std::size_t other = 0; other < all.size() && *given; ++other) {
      if (const auto* flag = std::get_if<bool*>(&all[other].value); flag != nullptr && !**flag) {
        Trial trial = *sums_.trial;
        std::swap(*member_of<bool*>(trial, index), *member_of<bool*>(trial, other));
        add(attribute_fault(other, std::string("in place of ") + all[index].key, "false", 4),
            trial);
      }
    }
  }

  void vary(std::size_t index, const Index* given) const {
    const List<Index> values = values_near(
        *given, 1, {}, {0, 1, 2, 3, 4, saturating_add(*given, -1), saturating_add(*given, 1)});
    try_values<Index>(index, *given, values, [](Index value) { return std::to_string(value); });
  }

  void vary(std::size_t index, const float* given) const {
    // A slope is a scale, and the stage finds it.
    if (!sums_.stage->rescales) {
      try_values<float>(index, *given, {0, 1},
                        [](float value) { return number_text(widen(value), 6); });
    }
  }

  void vary(std::size_t index, const std::optional<double>* given) const {
    try_values<std::optional<double>>(
        index, *given, {std::nullopt, 0, sample_.first_wrong_code()},
        [](std::optional<double> value) { return value ? number_text(*value) : "the default"; });
  }

  void vary(std::size_t index, const Dims* given) const {
    std::vector<Dims> values;
    for (int i = 0; i < given->rank(); ++i) {
      for (const Index value : values_near(
               (*given)[i], 1, {},
               {0, 1, 2, 3, saturating_add((*given)[i], -1), saturating_add((*given)[i], 1)})) {
        values.push_back(*given);
        values.back()[i] = value;
      }
      for (int j = 0; j < i; ++j) {
        values.push_back(*given);
        std::swap(values.back()[i], values.back()[j]);
      }
    }
    try_values<Dims>(index, *given, values, list_text);
  }

  void vary(std::size_t index, const Pads* given) const {
    const auto text = [](const Pads& pads) {
      return list_text(pads.before) + " before and " + list_text(pads.after) + " after";
    };
    Trial trial = *sums_.trial;
    const Pads swapped{given->after, given->before};
    *member_of<Pads*>(trial, index) = swapped;
    Fault fault = attribute_fault(index, text(swapped), text(*given), 3);
    fault.cause = "pad-side";
    add(fault, trial);
  }

  void vary(std::size_t index, Choice given) const {
    for (std::size_t i = 0; i < given.names.size(); ++i) {
      if (i != *given.value && !sums_.products) {
        Trial trial = *sums_.trial;
        *member_of<Choice>(trial, index).value = static_cast<std::uint8_t>(i);
        add(attribute_fault(index, given.names[i], given.names[*given.value], 3), trial);
      }
    }
  }

  /// Windows, activations and multipliers have estimators of their own.
  void vary(std::size_t /*index*/, const void* /*member*/) const {}

  const Sums& sums_;
  const Case& call_;
  const Sample& sample_;
  const RunOptions& options_;
  const Propose& propose_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail::estimate
