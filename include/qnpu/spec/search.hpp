// The operators that look for elements: top_k, unique and nonzero.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/spec/lines.hpp"
#include "qnpu/spec/mover.hpp"
#include "qnpu/spec/values.hpp"

namespace qnpu {
namespace detail {

/// An integer that orders elements as their values do, with NaN above all.
inline std::int64_t sort_key(const Elements& elements, std::int64_t position) {
  if (!is_float(elements.info().dtype)) {
    return elements[position];
  }
  const double value = elements.value(position);
  const auto size = static_cast<std::int64_t>(magnitude_bits(value));
  return has_sign(value) && !is_nan(value) ? -size : size;
}

struct KeyedIndex {
  std::int64_t key;
  std::int64_t index;

  bool operator<(const KeyedIndex& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

constexpr std::size_t keyed_scratch_bytes(std::int64_t count) {
  return static_cast<std::size_t>(count) * sizeof(KeyedIndex) + memory_alignment;
}

/// The output's type must hold every index into `count` elements.
constexpr Status check_index_type(const char* subject, std::int64_t count, DType dtype) {
  return count - 1 <= highest_code(dtype)
             ? Status{}
             : invalid(subject, "its indices reach {}, which {} cannot hold", count - 1,
                       name(dtype));
}

inline constexpr Port searched_input[] = {{"the input", ports::numbers, Scales::at_most_one}};
inline constexpr Port values_and_indices[] = {ports::data("the values"),
                                              ports::positions("the indices")};

}  // namespace detail

struct TopKParams : Lines {
  std::int64_t k = 0;
  bool largest = true;

  std::size_t scratch_bytes() const { return detail::keyed_scratch_bytes(count); }
  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    auto* order = Carver(scratch).take<detail::KeyedIndex>(count);
    const Elements input = in[0];
    const Interval lines = part.of(total());
    for (std::int64_t line = lines.begin; line < lines.end; ++line) {
      const std::int64_t first = start_of(line);
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t key = detail::sort_key(input, first + i * inner);
        order[i] = {largest ? ~key : key, i};
      }
      std::partial_sort(order, order + k, order + count);
      for (std::int64_t i = 0, to = Lines{outer, k, inner}.start_of(line); i < k;
           ++i, to += inner) {
        copy_element(input, first + order[i].index * inner, out[0], to);
        write_code(out[1].dtype, out[1].data, to, order[i].index);
      }
    }
  }
  static constexpr Exact real = {};
};

/// The `k` largest elements of each line and their indices, in order. Of equal ones the first wins.
struct TopK {
  std::int64_t k = 1;
  std::int64_t axis = -1;
  bool largest = true;

  static constexpr const char* name() { return "top_k"; }
  static constexpr Signature signature = {detail::searched_input, detail::values_and_indices,
                                          ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.required("k", k);
    list.optional("axis", axis);
    list.optional("largest", largest);
  }
  constexpr std::int64_t terms(Inputs inputs) const {
    return 1 + Lines::of(name(), inputs[0].shape, axis)->count / detail::larger<std::int64_t>(k, 1);
  }

  Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(lines, Lines::of(name(), input.shape, axis));
    if (k < 0 || k > lines.count) {
      return invalid(name(), "k is {}, and must be from 0 to {}", k, lines.count);
    }
    Shape shape = input.shape;
    shape[*normalize_axis(axis, shape.rank())] = k;
    return shape;
  }

  Result<TopKParams> derive(const TensorInfo& input, const TensorInfo& values,
                            const TensorInfo& indices, const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), output_shape(input), {&input}, values));
    QNPU_TRY(check_same_shape(name(), "the indices", indices.shape, values.shape));
    const Lines lines = *Lines::of(name(), input.shape, axis);
    QNPU_TRY(detail::check_index_type(name(), lines.count, indices.dtype));
    return TopKParams{lines, k, largest};
  }
};

struct UniqueParams {
  std::int64_t length = 0;

  std::size_t scratch_bytes() const { return detail::keyed_scratch_bytes(length); }
  /// The first part does it all.
  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    if (part.index != 0) {
      return;
    }
    auto* order = Carver(scratch).take<detail::KeyedIndex>(length);
    for (std::int64_t i = 0; i < length; ++i) {
      order[i] = {detail::sort_key(in[0], i), i};
    }
    std::sort(order, order + length);
    const AnyView& places = out[1];
    std::int64_t found = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t first =
          std::lower_bound(order, order + length, detail::KeyedIndex{detail::sort_key(in[0], i), 0})
              ->index;
      if (first == i && found < out[0].elements()) {
        copy_element(in[0], i, out[0], found);
      }
      write_code(places.dtype, places.data, i,
                 first == i ? found++ : read_code(places.dtype, places.data, first));
    }
    for (; found < out[0].elements(); ++found) {
      write_code(out[0].dtype, out[0].data, found, 0);
    }
  }
  static constexpr Exact real = {};
};

/// A list's different values in the order of their first use, and each element's index among them.
struct Unique {
  /// Shapes are fixed before a run, so this is the room for values. What is left of it holds 0.
  std::int64_t count = 0;

  static constexpr const char* name() { return "unique"; }
  static constexpr Signature signature = TopK::signature;
  template <class List>
  void attributes(List& list) {
    list.required("count", count);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<std::vector<Shape>> output_shapes(Inputs inputs) const {
    QNPU_TRY(check_same_shape(name(), "the input", inputs[0].shape, {inputs[0].elements()}));
    QNPU_LET(values, detail::checked_output(name(), {count}));
    return std::vector<Shape>{values, inputs[0].shape};
  }

  Result<UniqueParams> derive(Inputs inputs, Outputs outputs, const Engine& /*engine*/) const {
    QNPU_LET(shapes, output_shapes(inputs));
    QNPU_TRY(detail::check_moved(name(), shapes[0], {&inputs[0]}, outputs[0]));
    QNPU_TRY(check_same_shape(name(), "the indices", outputs[1].shape, shapes[1]));
    QNPU_TRY(detail::check_index_type(name(), inputs[0].elements(), outputs[1].dtype));
    return UniqueParams{inputs[0].elements()};
  }
};

struct NonZeroParams {
  static constexpr std::size_t scratch_bytes() { return 0; }
  /// The first part does it all.
  static void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) {
    const Shape& shape = in[0].info().shape;
    const std::int64_t room = part.index == 0 ? out[0].elements() : 0;
    std::int64_t written = 0;
    for (std::int64_t i = 0, count = shape.elements(); i < count && written < room; ++i) {
      if (!detail::is_zero(in[0].value(i))) {
        for (const std::int64_t coordinate : coordinates_of(i, shape)) {
          write_code(out[0].dtype, out[0].data, written++, coordinate);
        }
      }
    }
    for (; written < room; ++written) {
      write_code(out[0].dtype, out[0].data, written, -1);
    }
  }
  static constexpr Exact real = {};
};

/// A row of coordinates for each stored value that is not 0.
struct NonZero {
  /// Shapes are fixed before a run, so this is the room for rows. What is left of it holds -1.
  std::int64_t count = 0;

  static constexpr const char* name() { return "nonzero"; }
  static constexpr Port outputs[] = {ports::positions("the output")};
  static constexpr Signature signature = {ports::any_input, outputs, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.required("count", count);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  Result<Shape> output_shape(const TensorInfo& input) const {
    return detail::checked_output(name(), {count, input.shape.rank()});
  }

  Result<NonZeroParams> derive(const TensorInfo& input, const TensorInfo& output,
                               const Engine& /*engine*/) const {
    QNPU_TRY(detail::check_moved(name(), output_shape(input), {}, output));
    for (const std::int64_t extent : input.shape) {
      QNPU_TRY(detail::check_index_type(name(), extent, output.dtype));
    }
    return NonZeroParams{};
  }
};

}  // namespace qnpu
