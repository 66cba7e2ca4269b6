#include "qnpu/io/elements.hpp"

#include <cmath>
#include <cstring>

#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

bool holds_integer(DType dtype, std::int64_t whole) {
  return whole >= lowest_code(dtype) && whole <= highest_code(dtype);
}

bool holds_real(DType dtype, double real) {
  if (is_float(dtype)) {
    std::uint64_t rounded = 0;
    write_value(dtype, &rounded, 0, real);
    return !std::isfinite(real) || std::isfinite(read_value(dtype, &rounded, 0));
  }
  // Beyond 2^53 a double no longer tells which whole number was meant.
  return real == std::trunc(real) && std::fabs(real) <= 0x1p53 &&
         holds_integer(dtype, static_cast<std::int64_t>(real));
}

bool holds_element(DType dtype, const Tensor& values, std::int64_t position) {
  const DType own = values.info().dtype;
  if (is_float(own) || is_float(dtype)) {
    return holds_real(dtype, values.get(position));
  }
  const std::int64_t whole = read_code(own, values.data(), position);
  return (is_signed(own) || whole >= 0) && holds_integer(dtype, whole);
}

bool is_pattern_of(std::uint64_t pattern, int bits) {
  const auto ones = [](int count) { return ~std::uint64_t{0} >> (64 - count); };
  bool fits = pattern <= ones(bits);
  for (int wider = 2 * bits; wider <= 64; wider *= 2) {
    fits = fits || (pattern | ones(bits - 1)) == ones(wider);
  }
  return fits;
}

}  // namespace

std::optional<std::int64_t> first_misfit(const Tensor& values, DType dtype) {
  for (std::int64_t i = 0, count = values.elements(); i < count; ++i) {
    if (!holds_element(dtype, values, i)) {
      return i;
    }
  }
  return std::nullopt;
}

Tensor cast_elements(const Tensor& values, DType dtype) {
  const DType own = values.info().dtype;
  if (own == dtype) {
    return values;
  }
  if (const std::optional<std::int64_t> misfit = first_misfit(values, dtype)) {
    refuse("element ", *misfit, " is ", values.get(*misfit), ", which ", name(dtype),
           " cannot hold");
  }
  Tensor cast = require(Tensor::allocate({dtype, values.info().shape}));
  for (std::int64_t i = 0, count = values.elements(); i < count; ++i) {
    if (is_float(own) || is_float(dtype)) {
      cast.set(i, values.get(i));
    } else {
      cast.set(i, read_code(own, values.data(), i));
    }
  }
  return cast;
}

std::optional<Tensor> as_bit_patterns(const Tensor& numbers, DType dtype) {
  if (first_misfit(numbers, DType::int64)) {
    return std::nullopt;
  }
  const Tensor wide = cast_elements(numbers, DType::int64);
  const auto* patterns = static_cast<const std::uint64_t*>(wide.data());
  const int width = size_of(dtype);
  Tensor values = require(Tensor::allocate({dtype, numbers.info().shape}));
  for (std::int64_t i = 0, count = values.elements(); i < count; ++i) {
    if (!is_pattern_of(patterns[i], 8 * width)) {
      return std::nullopt;
    }
    std::memcpy(static_cast<char*>(values.data()) + width * i, patterns + i,
                static_cast<std::size_t>(width));
  }
  return values;
}

}  // namespace qnpu::io
