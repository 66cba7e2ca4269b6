// Elements from one type to another, with no silent cast.
#pragma once

#include <cstdint>
#include <optional>

#include "qnpu/model/tensor.hpp"

namespace qnpu::io {

/// The first element that `dtype` cannot hold: a fraction, or a value beyond its range.
std::optional<std::int64_t> first_misfit(const Tensor& values, DType dtype);

/// The same values as `dtype`, which must hold them all. Only a float type rounds.
Tensor cast_elements(const Tensor& values, DType dtype);

/// Whole numbers as the bits of `dtype`, in two's complement or IEEE 754. Each must fit those bits,
/// or be their sign extension to 16, 32 or 64, as printf's %x gives for a negative number.
std::optional<Tensor> as_bit_patterns(const Tensor& numbers, DType dtype);

}  // namespace qnpu::io
