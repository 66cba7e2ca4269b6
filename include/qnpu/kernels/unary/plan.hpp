// Makes the table of a unary operator on 8-bit codes, and finds its symmetry.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/kernels/unary/job.hpp"
#include "qnpu/spec/unary.hpp"

namespace qnpu::detail {

constexpr bool is_real_curve(const UnaryParams& params) {
  return params.form == UnaryForm::real_sigmoid || params.form == UnaryForm::real_tanh;
}

/// A float32 sigmoid or tanh, whose powers are a geometric series. The reference is asked only
/// where its own roundings could decide a code.
template <class In>
void tabulate_real_curve(const UnaryParams& params, std::uint8_t* table) {
  constexpr double negligible = 0x1p-200;
  const bool is_tanh = params.form == UnaryForm::real_tanh;
  const double per_unit = 1 / widen(params.output_scale);
  // Twice the error of the float32 steps on the way, which are at most six.
  const double doubt = 0x1p-20 * per_unit + 0x1p-13;
  const auto set = [&](std::int32_t code, double steps) {
    // Raised above 0, where a conversion rounds down.
    constexpr std::int32_t raise = 1 << 20;
    const auto least = static_cast<std::int32_t>(steps + (raise + 0.5 - doubt));
    const auto most = static_cast<std::int32_t>(steps + (raise + 0.5 + doubt));
    table[static_cast<std::uint8_t>(code)] = static_cast<std::uint8_t>(
        least == most ? params.stage.bounds.clamp(least - raise + params.stage.zero_point)
                      : reference::unary_code(params, code));
  };
  const double ratio =
      larger(std::exp((is_tanh ? -2 : -1) * widen(params.input_scale)), negligible);
  const std::int32_t zero_point = params.input_zero_point;
  const std::int32_t below = zero_point - lowest<In>;
  double power = 1;
  for (std::int32_t distance = 0; distance <= larger<std::int32_t>(below, 255 - below);
       ++distance) {
    const double sigmoid = per_unit / (1 + power);
    const double steps = is_tanh ? 2 * sigmoid - per_unit : sigmoid;
    if (distance <= 255 - below) {
      set(zero_point + distance, steps);
    }
    if (distance <= below) {
      set(zero_point - distance, is_tanh ? -steps : per_unit - steps);
    }
    power = larger(power * ratio, negligible);
  }
}

/// The output of each input, by its byte.
template <class In, class Entry>
void tabulate(const UnaryParams& params, Entry* table) {
  if constexpr (sizeof(Entry) == 1) {
    if (is_real_curve(params) && params.output_scale >= 0x1p-16F) {
      return tabulate_real_curve<In>(params, table);
    }
  }
  for (int byte = 0; byte < 256; ++byte) {
    table[byte] = static_cast<Entry>(reference::unary_code(params, static_cast<In>(byte)));
  }
}

/// Leaves `mirrored.quarters` 0 unless the result gives all 256 entries.
inline void find_mirror(const std::uint8_t* table, bool is_signed, std::int32_t zero_point,
                        simd::MirroredTable& mirrored) {
  const int flip = is_signed ? 0 : 128;
  const auto output_of = [&](int code) -> int {
    return static_cast<std::int8_t>(table[static_cast<std::uint8_t>(code ^ flip)] ^ flip);
  };
  const int centre = static_cast<int>(zero_point) - flip;
  const int sum = 2 * output_of(centre);
  const auto opposite = [sum](int output) { return clamped(sum - output, -128, 127); };
  if (!fits<std::int8_t>(sum)) {
    return;
  }
  // Where the codes end below the centre, the outputs are worked out from those above it.
  const auto lower = [&](int distance) {
    return centre - distance >= -128 ? output_of(centre - distance)
                                     : opposite(output_of(centre + distance));
  };
  const int furthest = lower(127);
  int flat_from = 0;
  for (int distance = 0; distance <= larger(centre + 128, 127 - centre); ++distance) {
    const int output = distance < 128 ? lower(distance) : furthest;
    if ((centre - distance >= -128 && output_of(centre - distance) != output) ||
        (centre + distance < 128 && output_of(centre + distance) != opposite(output))) {
      return;
    }
    mirrored.lower[smaller(distance, 127)] = static_cast<std::uint8_t>(output);
    flat_from = output == furthest ? flat_from : distance + 1;
  }
  mirrored.quarters = flat_from < 64 ? 1 : 2;
  mirrored.flip = static_cast<std::uint8_t>(flip);
  mirrored.centre = static_cast<std::int8_t>(centre);
  mirrored.sum = static_cast<std::int8_t>(sum);
}

}  // namespace qnpu::detail
