#include "qnpu/io/elements.hpp"

#include <cmath>
#include <limits>

#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

template <class Visitor>
void visit_elements(const Tensor& values, const Visitor& visit) {
  using std::int16_t, std::int32_t, std::int64_t, std::int8_t;
  using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
  require(visit_dtype<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t,
                      float, double>("dump", values.info().dtype, [&](auto type) {
    visit(static_cast<const decltype(type)*>(values.data()));
    return Status{};
  }));
}

template <class T>
bool type_holds(DType dtype, T value) {
  if constexpr (std::is_integral_v<T>) {
    const auto whole = static_cast<std::int64_t>(value);
    return is_float(dtype) || (detail::fits<std::int64_t>(value) && whole >= lowest_code(dtype) &&
                               whole <= highest_code(dtype));
  } else {
    const auto real = static_cast<double>(value);
    if (is_float(dtype)) {
      // From here on, rounding to float32 gives infinity.
      constexpr double first_overflow = 0x1.ffffffp127;
      return !std::isfinite(real) || std::fabs(real) < first_overflow;
    }
    // Beyond 2^53 a double no longer tells which whole number was meant.
    return real == std::trunc(real) && std::fabs(real) <= 0x1p53 &&
           type_holds(dtype, static_cast<std::int64_t>(real));
  }
}

}  // namespace

double element_at(const Tensor& values, std::int64_t position) {
  double value = 0;
  visit_elements(values, [&](const auto* first) { value = static_cast<double>(first[position]); });
  return value;
}

std::optional<std::int64_t> first_misfit(const Tensor& values, DType dtype) {
  const std::int64_t count = values.elements();
  std::int64_t position = 0;
  visit_elements(values, [&](const auto* first) {
    while (position < count && type_holds(dtype, first[position])) {
      ++position;
    }
  });
  return position < count ? std::optional(position) : std::nullopt;
}

Tensor cast_elements(const Tensor& values, DType dtype) {
  if (values.info().dtype == dtype) {
    return values;
  }
  if (const std::optional<std::int64_t> misfit = first_misfit(values, dtype)) {
    refuse("element ", *misfit, " is ", element_at(values, *misfit), ", which ", name(dtype),
           " cannot hold");
  }
  Tensor cast = require(Tensor::allocate({dtype, values.info().shape}));
  const std::int64_t count = values.elements();
  visit_elements(values, [&](const auto* from) {
    require(visit_any_dtype("dump", dtype, [&](auto type) {
      auto* to = static_cast<decltype(type)*>(cast.data());
      for (std::int64_t i = 0; i < count; ++i) {
        to[i] = static_cast<decltype(type)>(from[i]);
      }
      return Status{};
    }));
  });
  return cast;
}

}  // namespace qnpu::io
