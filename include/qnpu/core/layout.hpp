// The names of a tensor's axes, slowest first.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/core/names.hpp"

namespace qnpu {

enum class Layout : std::uint8_t {
  any,  ///< not stated: an operator takes its default (NHWC, OHWI, 1HWO or OI)
  nhwc,
  nchw,
  ndhwc,
  ncdhw,
  ohwi,
  hwio,
  oihw,
  iohw,
  hwim,     ///< depthwise: input channel i and multiplier m make output channel i x M + m
  one_hwo,  ///< depthwise, "1HWO"
  oi,
  io,
};

namespace detail {
inline constexpr const char* layout_names[] = {"",     "NHWC", "NCHW", "NDHWC", "NCDHW",
                                               "OHWI", "HWIO", "OIHW", "IOHW",  "HWIM",
                                               "1HWO", "OI",   "IO"};
}  // namespace detail

/// One letter an axis, and empty for `Layout::any`.
constexpr const char* name(Layout layout) {
  return detail::name_at(detail::layout_names, layout);
}

template <class Enum = Layout>
constexpr std::optional<Enum> parse_layout(std::string_view text) {
  return detail::find_name<Enum>(detail::layout_names, text);
}

constexpr int rank_of(Layout layout) {
  const char* letters = name(layout);
  int rank = 0;
  // The bound keeps compilers from making this a call of strlen.
  while (rank < 8 && letters[rank] != '\0') {
    ++rank;
  }
  return rank;
}

/// The position of an axis such as 'C', or -1 where the layout has none.
constexpr int axis_of(Layout layout, char letter) {
  const char* letters = name(layout);
  for (int axis = 0; letters[axis] != '\0'; ++axis) {
    if (letters[axis] == letter) {
      return axis;
    }
  }
  return -1;
}

constexpr Layout layout_or(Layout layout, Layout fallback) {
  return layout == Layout::any ? fallback : layout;
}

}  // namespace qnpu
