// Padding, from the lists in which frameworks keep it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>  // The lightest header with std::data and std::size.
#include <type_traits>

#include "qnpu/shape/axes.hpp"

namespace qnpu {

/// Cells around an image.
struct Padding {
  std::int64_t top = 0;
  std::int64_t left = 0;
  std::int64_t bottom = 0;
  std::int64_t right = 0;

  friend constexpr bool operator==(const Padding& one, const Padding& other) {
    return one.top == other.top && one.left == other.left && one.bottom == other.bottom &&
           one.right == other.right;
  }
  friend constexpr bool operator!=(const Padding& one, const Padding& other) {
    return !(one == other);
  }
};

/// Cells before and after each axis of a tensor.
struct Pads {
  Dims before;
  Dims after;
};

/// The most that a padding, window, stride or dilation may be, so that their products fit.
inline constexpr std::int64_t max_window_value = detail::highest<std::int32_t>;

template <class Range = Dims>
constexpr Status check_pad_counts(const Range& counts) {
  for (const std::int64_t cells : counts) {
    if (cells < 0 || cells > max_window_value) {
      return invalid("padding", "the padding {} must be from 0 to {}", cells, max_window_value);
    }
  }
  return {};
}

constexpr Result<Padding> checked(const Padding& padding) {
  QNPU_TRY(check_pad_counts({padding.top, padding.left, padding.bottom, padding.right}));
  return padding;
}

constexpr Result<Pads> checked(const Pads& pads) {
  QNPU_TRY(check_rank("padding", "the padding", pads.before));
  if (pads.before.given_rank() != pads.after.given_rank()) {
    return invalid("padding", "{} axes have padding before them, and {} after",
                   pads.before.given_rank(), pads.after.given_rank());
  }
  QNPU_TRY(check_pad_counts(pads.before));
  QNPU_TRY(check_pad_counts(pads.after));
  return pads;
}

/// The order of a flat list with two numbers an axis.
enum class PadOrder : std::uint8_t {
  begins_then_ends,  ///< top, left, bottom, right: ONNX, TVM
  pairs,             ///< top, bottom, left, right: TensorFlow, TOSA, Ethos-N, HiAI
  reversed_pairs,    ///< left, right, top, bottom: PyTorch's pad, Compute Library
};

template <class Range = std::initializer_list<std::int64_t>>
constexpr Result<Pads> pads_from(const Range& numbers, PadOrder order) {
  std::int64_t values[2 * max_rank] = {};
  int count = 0;
  for (const auto number : numbers) {
    QNPU_LET(value, narrow<std::int64_t>(number));
    values[count++ % (2 * max_rank)] = value;
  }
  if constexpr (std::is_same_v<Range, Dims>) {
    QNPU_TRY(check_rank("padding", "the list", numbers));
  }
  if (count % 2 != 0 || count > 2 * max_rank) {
    return invalid("padding", "{} numbers are not two for each of up to {} axes", count, max_rank);
  }
  const int rank = count / 2;
  Pads pads;
  for (int axis = 0; axis < rank; ++axis) {
    const int pair = 2 * (order == PadOrder::reversed_pairs ? rank - 1 - axis : axis);
    const bool split = order == PadOrder::begins_then_ends;
    pads.before.push_back(values[split ? axis : pair]);
    pads.after.push_back(values[split ? rank + axis : pair + 1]);
  }
  return checked(pads);
}

namespace detail {

template <class Pair>
constexpr auto pair_values(const Pair& pair, int /*preferred*/)
    -> decltype(static_cast<void>(std::begin(pair)), Dims{}) {
  return Dims::from(pair);
}

template <class Pair>
constexpr Dims pair_values(const Pair& pair, long /*otherwise*/) {
  const auto& [before, after] = pair;
  return {static_cast<std::int64_t>(before), static_cast<std::int64_t>(after)};
}

}  // namespace detail

/// From one (before, after) an axis, each a pair, a tuple or a range of two.
template <class Pairs>
constexpr Result<Pads> pads_from_pairs(const Pairs& pairs) {
  Pads pads;
  for (const auto& pair : pairs) {
    const Dims values = detail::pair_values(pair, 0);
    if (values.given_rank() != 2) {
      return invalid("padding", "an axis has {} numbers, and must have 2", values.given_rank());
    }
    pads.before.push_back(values[0]);
    pads.after.push_back(values[1]);
  }
  return checked(pads);
}

/// The image padding in the pads of height and width, or of all four axes of `layout`. Padding on
/// the batch or the channels is an error.
constexpr Result<Padding> image_padding(const Pads& pads, Layout layout = Layout::nhwc) {
  QNPU_TRY(checked(pads).status());
  if (pads.before.rank() == 2) {
    return Padding{pads.before[0], pads.before[1], pads.after[0], pads.after[1]};
  }
  QNPU_LET(before, move_list(pads.before, layout, Layout::nhwc));
  QNPU_LET(after, move_list(pads.after, layout, Layout::nhwc));
  if (before[0] != 0 || after[0] != 0 || before[3] != 0 || after[3] != 0) {
    return invalid("padding", "only the height and the width may be padded, not batch or channels");
  }
  return Padding{before[1], before[2], after[1], after[2]};
}

/// From one number for all sides, two for (height, width), or four in the given order.
template <class Range = Dims>
constexpr Result<Padding> padding_from(const Range& numbers,
                                       PadOrder order = PadOrder::begins_then_ends) {
  const Dims values = Dims::from(numbers);
  if (values.rank() == 1 || values.rank() == 2) {
    return checked(Padding{values[0], values.last(), values[0], values.last()});
  }
  if (values.rank() != 4) {
    return invalid("padding", "there are {} numbers, and there must be 1, 2 or 4",
                   values.given_rank());
  }
  QNPU_LET(pads, pads_from(values, order));
  return image_padding(pads);
}

template <class Range = Dims>
constexpr Result<Shape> padded_shape(const Range& extents, const Pads& pads) {
  QNPU_LET(shape, to_shape(extents));
  QNPU_TRY(checked(pads).status());
  if (pads.before.rank() != shape.rank()) {
    return invalid("padding", "there are {} pairs of pads for {} axes", pads.before.rank(),
                   shape.rank());
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] += pads.before[axis] + pads.after[axis];
  }
  return to_shape(shape);
}

}  // namespace qnpu
