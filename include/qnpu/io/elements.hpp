// Elements from one type to another, with no silent cast.
#pragma once

#include <cstdint>
#include <optional>

#include "qnpu/model/tensor.hpp"

namespace qnpu::io {

/// The element at a row-major position, of any type that a dump can have.
double element_at(const Tensor& values, std::int64_t position);

/// The first element that `dtype` cannot hold: a fraction, or a value beyond its range.
std::optional<std::int64_t> first_misfit(const Tensor& values, DType dtype);

/// The same values as `dtype`, which must hold them all. Only a float32 is rounded.
Tensor cast_elements(const Tensor& values, DType dtype);

}  // namespace qnpu::io
