// The checks that every tensor passes. `subject` names the operator and `role` the tensor.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/core/tensor.hpp"

namespace qnpu {

namespace detail {

constexpr Status bad_scale(const char* subject, const char* role, float scale) {
  return invalid(subject, "{} has the scale {}, which must be positive, finite and not subnormal",
                 role, scale);
}

/// Whether an integer type has the code.
constexpr bool holds(DType dtype, std::int32_t code) {
  const TypeRow& row = row_of(dtype);
  const int sign_bits = row.kind == TypeKind::signed_integer ? 1 : 0;
  const std::int32_t above = code >> smaller(row.bits - sign_bits, 31);
  return above == 0 || above == -sign_bits;
}

}  // namespace detail

constexpr Status check_scale(const char* subject, const char* role, float scale) {
  return detail::is_positive_normal(scale) ? Status{} : detail::bad_scale(subject, role, scale);
}

/// The axis that per-channel parameters follow, counted from the front.
constexpr int channel_axis(const TensorInfo& tensor) {
  const int axis = tensor.quant.axis();
  return axis < 0 ? axis + tensor.shape.rank() : axis;
}

namespace detail {

constexpr Status check_channel_counts(const char* subject, const char* role,
                                      const TensorInfo& tensor) {
  std::int64_t channels = 0;
  if (tensor.quant.block() != 0) {
    return unsupported(subject, "{} has scales by blocks, which this operator does not take", role);
  }
  if (tensor.layout == Layout::hwim) {
    channels = tensor.shape.product(2, 4);
  } else if (const int axis = channel_axis(tensor); axis >= 0 && axis < tensor.shape.rank()) {
    channels = tensor.shape[axis];
  } else {
    return invalid(subject, "{} has the channel axis {}, outside its rank {}", role,
                   tensor.quant.axis(), tensor.shape.rank());
  }
  const std::int64_t scales = tensor.quant.scale_count();
  const bool scales_fit = scales == 1 || scales == channels;
  const std::int64_t count = scales_fit ? tensor.quant.zero_point_count() : scales;
  if (count != 1 && count != channels) {
    return invalid(
        subject,
        scales_fit ? "{} has {} zero points for {} channels" : "{} has {} scales for {} channels",
        role, count, channels);
  }
  return {};
}

constexpr Status check_quant_values(const char* subject, const char* role,
                                    const TensorInfo& tensor) {
  const QuantParams& quant = tensor.quant;
  for (std::int64_t i = 0; i < quant.scale_count(); ++i) {
    if (const float scale = quant.scale_data()[i]; !is_positive_normal(scale)) {
      return bad_scale(subject, role, scale);
    }
  }
  for (std::int64_t i = 0; i < quant.zero_point_count(); ++i) {
    const std::int32_t zero_point = quant.zero_point_data()[i];
    if (is_integer(tensor.dtype) && !holds(tensor.dtype, zero_point)) {
      return invalid(subject, "{} has the zero point {}, outside the range of {}", role, zero_point,
                     name(tensor.dtype));
    }
  }
  return {};
}

}  // namespace detail

/// The shape, the layout's rank and, where there are any, the scales and zero points.
constexpr Status check_info(const char* subject, const char* role, const TensorInfo& tensor) {
  QNPU_TRY(check_shape(subject, role, tensor.shape));
  if (tensor.layout != Layout::any && rank_of(tensor.layout) != tensor.shape.rank()) {
    return invalid(subject, "{} has rank {}, and its layout {} has {} axes", role,
                   tensor.shape.rank(), name(tensor.layout), rank_of(tensor.layout));
  }
  const QuantParams& quant = tensor.quant;
  if (quant.is_list() && (quant.scale_count() != 1 || quant.zero_point_count() != 1)) {
    QNPU_TRY(detail::check_channel_counts(subject, role, tensor));
  }
  return detail::check_quant_values(subject, role, tensor);
}

constexpr Status check_has_scale(const char* subject, const char* role, const TensorInfo& tensor) {
  return tensor.quant.empty() ? invalid(subject, "{} needs a scale", role) : Status{};
}

constexpr Status check_per_tensor(const char* subject, const char* role, const TensorInfo& tensor) {
  if (tensor.quant.is_per_channel()) {
    return invalid(subject, "{} must have one scale and zero point, not one a channel", role);
  }
  return {};
}

constexpr Status check_dtype(const char* subject, const char* role, DType actual, DType expected) {
  if (actual != expected) {
    return invalid(subject, "{} is {}, and must be {}", role, name(actual), name(expected));
  }
  return {};
}

constexpr Status check_whole_bytes(const char* subject, DType dtype) {
  if (is_packed(dtype)) {
    return unsupported(subject, "elements of {} share bytes, which a strided copy cannot move",
                       name(dtype));
  }
  return {};
}

/// The element offsets [first, stop) that a view touches, relative to its pointer.
struct Reach {
  std::int64_t first = 0;
  std::int64_t stop = 0;
};

constexpr Reach reach_of(const ViewInfo& view) {
  Reach reach{0, 1};
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] == 0) {
      return {};
    }
    const std::int64_t span = detail::saturating_multiply(view.shape[axis] - 1, view.strides[axis]);
    std::int64_t& end = span < 0 ? reach.first : reach.stop;
    end = detail::saturating_add(end, span);
  }
  return reach;
}

namespace detail {

constexpr Status check_reach(const char* subject, const char* role, const ViewInfo& view,
                             const void* data, Reach reach) {
  if (view.strides.given_rank() != view.shape.given_rank()) {
    return invalid(subject, "{} has {} strides for {} axes", role, view.strides.given_rank(),
                   view.shape.given_rank());
  }
  const std::int64_t limit =
      smaller<std::int64_t>(max_elements, highest<std::ptrdiff_t> / larger(size_of(view.dtype), 1));
  if (reach.stop > limit || reach.first < -limit) {
    return overflowed(subject, "{} reaches beyond the address space", role);
  }
  if (reach.stop > view.capacity) {
    return {Code::buffer_too_small,
            subject,
            "{} needs {} elements, and its buffer holds {}",
            role,
            reach.stop,
            view.capacity};
  }
  if (reach.stop > 0 && data == nullptr) {
    return invalid(subject, "{} has a null pointer", role);
  }
  return {};
}

constexpr Status check_buffer(const char* subject, const char* role, const ViewInfo& view,
                              const void* data) {
  if (is_packed(view.dtype) && view.strides.given_rank() == view.shape.given_rank() &&
      !view.is_dense()) {
    return invalid(subject, "{} is {}, and must be dense", role, name(view.dtype));
  }
  return check_reach(subject, role, view, data, reach_of(view));
}

/// The same for a view that must be dense.
QNPU_NOINLINE constexpr Status check_dense_buffer(const char* subject, const char* role,
                                                  const ViewInfo& view, const void* data) {
  if (view.strides.given_rank() == view.shape.given_rank() && !view.is_dense()) {
    return invalid(subject, "{} has gaps or permuted strides; make it dense with convert", role);
  }
  return check_reach(subject, role, view, data, {0, view.elements()});
}

}  // namespace detail

/// A view's pointer, strides and capacity. Its shape must have passed `check_shape`.
template <class View>
constexpr Status check_view(const char* subject, const char* role, const View& view) {
  using Element = std::remove_pointer_t<decltype(View::data)>;
  if constexpr (!std::is_void_v<Element>) {
    QNPU_TRY(check_dtype(subject, role, view.dtype, dtype_of<Element>));
  }
  return detail::check_buffer(subject, role, view, view.data);
}

namespace detail {

/// The usual case of `check_dense_view` in one loop: the planned shape with its own strides, and
/// not empty. Returns its elements, and 0 for any other view.
constexpr std::int64_t plain_elements(const ViewInfo& view, const void* data,
                                      const Shape& planned) {
  const int rank = planned.given_rank();
  if (rank > max_rank || view.shape.given_rank() != rank || view.strides.given_rank() != rank) {
    return 0;
  }
  std::int64_t elements = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const std::int64_t extent = planned[axis];
    if (view.shape[axis] != extent || view.strides[axis] != elements || extent <= 0) {
      return 0;
    }
    elements = saturating_multiply(elements, extent);
  }
  constexpr auto most = smaller<std::int64_t>(max_elements, highest<std::ptrdiff_t> / 8);
  return elements <= view.capacity && elements <= most && data != nullptr ? elements : 0;
}

QNPU_COLD QNPU_NOINLINE constexpr Status explain_dense_view(const char* subject, const char* role,
                                                            const ViewInfo& view, const void* data,
                                                            DType expected, const Shape& planned) {
  QNPU_TRY(check_same_shape(subject, role, view.shape, planned));
  QNPU_TRY(check_dtype(subject, role, view.dtype, expected));
  return check_dense_buffer(subject, role, view, data);
}

/// The type that a view's pointer has.
template <class View>
constexpr DType pointed_dtype(const View& view) {
  using Element = std::remove_pointer_t<decltype(View::data)>;
  if constexpr (std::is_void_v<Element>) {
    return view.dtype;
  } else {
    return dtype_of<Element>;
  }
}

template <class View>
constexpr std::int64_t plain_elements(const View& view, const Shape& planned) {
  return view.dtype == pointed_dtype(view) ? plain_elements(view, view.data, planned) : 0;
}

template <class View>
constexpr bool is_plainly_dense(const View& view, const Shape& planned) {
  return plain_elements(view, planned) != 0;
}

/// One valid scale and zero point, or none.
constexpr bool has_plain_parameters(const TensorInfo& tensor) {
  const QuantParams& quant = tensor.quant;
  if (quant.is_list() || !is_positive_normal(quant.scale())) {
    return false;
  }
  const std::int32_t zero_point = quant.zero_point();
  return zero_point == 0 || (is_integer(tensor.dtype) && holds(tensor.dtype, zero_point));
}

/// Whether two arrays have no byte in common.
template <class First, class Second>
bool are_apart(const First* first, std::int64_t first_count, const Second* second,
               std::int64_t second_count) {
  const auto one = reinterpret_cast<std::uintptr_t>(first);
  const auto other = reinterpret_cast<std::uintptr_t>(second);
  return one + static_cast<std::uintptr_t>(first_count) * sizeof(First) <= other ||
         other + static_cast<std::uintptr_t>(second_count) * sizeof(Second) <= one;
}

}  // namespace detail

/// A view that a plan for `planned` may run on: that shape, dense, and within its buffer.
template <class View>
constexpr Status check_dense_view(const char* subject, const char* role, const View& view,
                                  const Shape& planned) {
  if (detail::is_plainly_dense(view, planned)) {
    return {};
  }
  return detail::explain_dense_view(subject, role, view, view.data, detail::pointed_dtype(view),
                                    planned);
}

namespace detail {

/// The addresses [first, stop) that a checked view touches.
struct Addresses {
  std::uintptr_t first = 0;
  std::uintptr_t stop = 0;

  constexpr bool meets(Addresses other) const { return first < other.stop && other.first < stop; }
};

QNPU_NOINLINE inline Addresses addresses_of(const ViewInfo& view, const void* data) {
  const Reach reach = reach_of(view);
  const auto base = reinterpret_cast<std::uintptr_t>(data);
  if (reach.stop == 0) {
    return {};
  }
  return {base + static_cast<std::uintptr_t>(reach.first * size_of(view.dtype)),
          base + static_cast<std::uintptr_t>(bytes_of(view.dtype, reach.stop))};
}

constexpr Status overlapping(const char* subject, const char* role, bool runs_in_place) {
  return invalid(subject,
                 runs_in_place ? "the output overlaps {} without being the same elements"
                               : "the output overlaps {}, and this operator does not run in place",
                 role);
}

}  // namespace detail

/// Whether the address ranges of two checked views meet.
template <class First, class Second>
bool overlap(const First& first, const Second& second) {
  return detail::addresses_of(first, first.data).meets(detail::addresses_of(second, second.data));
}

template <class Input, class Output>
Status check_apart(const char* subject, const char* role, const Input& input,
                   const Output& output) {
  return overlap(input, output) ? detail::overlapping(subject, role, false) : Status{};
}

/// For elementwise operators on dense views: the output may be the input itself, element for
/// element, but may not overlap it in any other way.
template <class Input, class Output>
Status check_apart_or_in_place(const char* subject, const char* role, const Input& input,
                               const Output& output) {
  const bool in_place = static_cast<const void*>(input.data) == output.data &&
                        bits_of(input.dtype) == bits_of(output.dtype) &&
                        input.elements() == output.elements();
  return !in_place && overlap(input, output) ? detail::overlapping(subject, role, true) : Status{};
}

}  // namespace qnpu
