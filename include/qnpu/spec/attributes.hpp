// An operator's attributes by key, for readers, writers and bindings that know no operator.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "qnpu/core/quant_params.hpp"
#include "qnpu/core/span.hpp"
#include "qnpu/quant/activation.hpp"
#include "qnpu/shape/window.hpp"

namespace qnpu {

/// An enumeration of one byte, and the names of its values.
struct Choice {
  std::uint8_t* value = nullptr;
  Span<const char* const> names = {};
};

template <class Enum, class Names>
Choice choice_of(Enum& member, Names& names) {
  static_assert(std::is_same_v<std::underlying_type_t<Enum>, std::uint8_t>);
  return {reinterpret_cast<std::uint8_t*>(&member), names};
}

namespace detail {
/// `PaddingMode::cells` is written as its four numbers.
inline constexpr const char* padding_mode_names[] = {"valid", "same", "same_lower"};
}  // namespace detail

/// It points into an operator.
struct Attribute {
  using Value =
      std::variant<bool*, std::int64_t*, float*, std::optional<double>*, Dims*, Size2*,
                   PaddingSpec*, Pads*, FusedActivation*, Choice, Span<const std::int32_t>*,
                   Span<const std::int64_t>*, Span<const float>*>;

  const char* key = "";
  Value value;
  bool is_required = false;
  /// For alternatives, of which exactly one is given: where that is noted, and this one's number.
  std::uint8_t* selector = nullptr;
  std::uint8_t alternative = 0;

  /// False for an alternative that is not the chosen one.
  bool applies() const { return selector == nullptr || *selector == alternative; }
};

/// What an operator's `attributes` fills. An enumeration comes with its names, in its own order.
class Attributes {
 public:
  template <class... Member>
  void optional(const char* key, Member&... member) {
    list_.push_back({key, value_of(member...)});
  }

  template <class... Member>
  void required(const char* key, Member&... member) {
    list_.push_back({key, value_of(member...), true});
  }

  template <class T, class Enum>
  void alternative(const char* key, T& member, Enum& selector, Enum which) {
    static_assert(std::is_same_v<std::underlying_type_t<Enum>, std::uint8_t>);
    list_.push_back({key, &member, /*is_required=*/false,
                     reinterpret_cast<std::uint8_t*>(&selector), static_cast<std::uint8_t>(which)});
  }

  std::vector<Attribute> take() { return std::move(list_); }

 private:
  template <class T>
  static T* value_of(T& member) {
    return &member;
  }

  template <class Enum, class Names>
  static Choice value_of(Enum& member, Names& names) {
    return choice_of(member, names);
  }

  std::vector<Attribute> list_;
};

/// Keeps alive the lists that operators and tensors point to. Copies share them.
class ListStore {
 public:
  template <class T>
  Span<const T> keep(std::vector<T> values) {
    const auto kept = std::make_shared<const std::vector<T>>(std::move(values));
    lists_.push_back(kept);
    return *kept;
  }

  /// Points the operator's lists to copies that are kept here.
  void keep_lists(const std::vector<Attribute>& attributes) {
    for (const Attribute& attribute : attributes) {
      keep_list<std::int32_t>(attribute);
      keep_list<std::int64_t>(attribute);
      keep_list<float>(attribute);
    }
  }

  QuantParams keep_lists(const QuantParams& quant) {
    if (!quant.is_list()) {
      return quant;
    }
    std::vector<std::int32_t> zero_points;
    for (std::int64_t i = 0; i < quant.zero_point_count(); ++i) {
      zero_points.push_back(quant.zero_point(i));
    }
    const auto scales = keep<float>({quant.scales(), quant.scales() + quant.scale_count()});
    const auto offsets = keep(std::move(zero_points));
    return QuantParams::per_channel(quant.axis(), scales, offsets).in_blocks(quant.block());
  }

 private:
  template <class T>
  void keep_list(const Attribute& attribute) {
    if (const auto* list = std::get_if<Span<const T>*>(&attribute.value);
        list != nullptr && !(*list)->empty()) {
      **list = keep<T>({(*list)->begin(), (*list)->end()});
    }
  }

  std::vector<std::shared_ptr<const void>> lists_;
};

}  // namespace qnpu
