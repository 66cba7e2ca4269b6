// From the range of real data to a scale and a zero point, as each framework chooses them.
#pragma once

#include <cstdint>

#include "qnpu/core/span.hpp"
#include "qnpu/core/validate.hpp"
#include "qnpu/quant/activation.hpp"

namespace qnpu {

/// Whose arithmetic picks the parameters.
enum class Nudging : std::uint8_t {
  tflite,       ///< widens the range to hold 0; in double, ties away from zero
  fake_quant,   ///< TensorFlow's fake quantization: slides the range to hold 0; float32, ties away
  pytorch,      ///< widens; float32, ties to even; the scale is at least 2^-23
  onnxruntime,  ///< widens; in double, ties to even
};

struct RangeRule {
  Nudging nudging = Nudging::tflite;
  /// The zero point is the middle code, and the range is the larger side's on both.
  bool symmetric = false;
  /// Leaves out the lowest code, as in -127 to 127.
  bool narrow_range = false;
};

namespace detail {

inline constexpr const char* nudging_names[] = {"tflite", "fake_quant", "pytorch", "onnxruntime"};

constexpr double double_scale(RealRange range, Bounds codes) {
  return over(minus(widen(range.high), widen(range.low)), 1.0 * (codes.high - codes.low));
}

constexpr float range_scale(RealRange range, Bounds codes, Nudging nudging) {
  if (nudging == Nudging::tflite || nudging == Nudging::onnxruntime) {
    return to_float(double_scale(range, codes));
  }
  const float scale = over(minus(range.high, range.low), to_float(codes.high - codes.low));
  return nudging == Nudging::pytorch ? larger(scale, 0x1p-23F) : scale;
}

constexpr std::int64_t range_zero_point(RealRange range, Bounds codes, float scale,
                                        Nudging nudging) {
  if (nudging == Nudging::fake_quant) {
    // Its codes count from 0, or from 1 in a narrow range, whatever the type.
    const std::int32_t first = codes.low & 1;
    return round_real(minus(to_float(first), over(range.low, scale)), Direction::nearest_away) +
           codes.low - first;
  }
  if (nudging == Nudging::pytorch) {
    return codes.low - round_real(over(range.low, scale), Direction::nearest_even);
  }
  const double below = over(-widen(range.low), double_scale(range, codes));
  if (nudging == Nudging::onnxruntime) {
    return round_real(plus(1.0 * codes.low, below), Direction::nearest_even);
  }
  // From whichever end of the range has the smaller numbers, and so the smaller error.
  const double above = over(widen(range.high), double_scale(range, codes));
  const bool from_low =
      plus(static_cast<double>(magnitude(codes.low)), below) < plus(1.0 * codes.high, above);
  return round_real(from_low ? plus(1.0 * codes.low, below) : minus(1.0 * codes.high, above),
                    Direction::nearest_away);
}

}  // namespace detail

/// Real zero always gets a code of its own, and the scale is always usable: a range of nothing but
/// zero gets the scale 1, or PyTorch's 2^-23.
constexpr Result<QuantParams> choose_quant_params(RealRange range, DType dtype,
                                                  RangeRule rule = {}) {
  using namespace detail;
  const char* subject = "choose_quant_params";
  if (!is_activation_type(dtype) && dtype != DType::uint16) {
    return unsupported(subject, "the type {} is not an 8-bit or 16-bit integer", name(dtype));
  }
  if (!is_finite(widen(range.low)) || !is_finite(widen(range.high)) || range.low > range.high) {
    return invalid(subject, "{} to {} is not a finite range", range.low, range.high);
  }
  Bounds codes = bounds_of(dtype);
  const std::int32_t middle = codes.low + (codes.high - codes.low + 1) / 2;
  codes.low += rule.narrow_range ? 1 : 0;
  if (rule.symmetric) {
    const float reach = larger(-range.low, range.high);
    range = {-reach, reach};
  } else if (rule.nudging != Nudging::fake_quant || range.low == range.high) {
    range = {smaller(range.low, 0.0F), larger(range.high, 0.0F)};
  }
  const float scale = range_scale(range, codes, rule.nudging);
  if (!is_finite(widen(scale))) {
    return overflowed(subject, "the width of {} to {} is beyond float32", range.low, range.high);
  }
  if (!is_positive_normal(scale)) {
    return QuantParams(1, rule.symmetric ? middle : codes.clamp(0));
  }
  return QuantParams(scale, rule.symmetric
                                ? middle
                                : codes.clamp(range_zero_point(range, codes, scale, rule.nudging)));
}

/// The smallest and largest value of a tensor, which must hold no NaN or infinity. An empty tensor
/// has the range 0 to 0.
inline Result<RealRange> range_of(const TensorView<const float>& reals) {
  QNPU_TRY(check_shape("range_of", "the tensor", reals.shape));
  QNPU_TRY(check_view("range_of", "the tensor", reals));
  if (reals.elements() == 0) {
    return RealRange{};
  }
  // Finite floats order as these integers do, and integer loops vectorise under any flags.
  const auto ordered = [](std::int32_t bits) {
    return bits < 0 ? bits ^ detail::highest<std::int32_t> : bits;
  };
  std::int32_t low = detail::highest<std::int32_t>;
  std::int32_t high = detail::lowest<std::int32_t>;
  Shape rows = reals.shape;
  const std::int64_t step = reals.strides.last();
  if (!rows.empty()) {
    rows[rows.rank() - 1] = 1;
  }
  Dims at = Dims::filled(rows.rank(), 0);
  do {
    const float* row = &reals[at];
    for (std::int64_t i = 0, count = reals.shape.last(); i < count; ++i) {
      const std::int32_t key = ordered(detail::bit_cast<std::int32_t>(row[i * step]));
      low = detail::smaller(low, key);
      high = detail::larger(high, key);
    }
  } while (next_coordinates(at, rows));
  const RealRange range{detail::bit_cast<float>(ordered(low)),
                        detail::bit_cast<float>(ordered(high))};
  if (!detail::is_finite(detail::widen(range.low)) ||
      !detail::is_finite(detail::widen(range.high))) {
    return invalid("range_of", "the tensor holds a NaN or an infinity");
  }
  return range;
}

/// One scale and zero point for each channel along `axis` of a tensor, from its own values. The
/// result points to the two lists, which must have room for the channels.
inline Result<QuantParams> choose_channel_params(const TensorView<const float>& reals, int axis,
                                                 DType dtype, RangeRule rule, Span<float> scales,
                                                 Span<std::int32_t> zero_points) {
  const char* subject = "choose_channel_params";
  QNPU_TRY(range_of(reals).in(subject).status());
  const int rank = reals.shape.rank();
  if (axis < -rank || axis >= rank) {
    return invalid(subject, "the axis {} is outside a tensor of rank {}", axis, rank);
  }
  axis += axis < 0 ? rank : 0;
  const std::int64_t channels = reals.shape[axis];
  if (static_cast<std::int64_t>(detail::smaller(scales.size(), zero_points.size())) < channels) {
    return Status(Code::buffer_too_small, subject,
                  "there is room for {} scales and {} zero points, and there are {} channels",
                  scales.size(), zero_points.size(), channels);
  }
  TensorView<const float> channel = reals;
  channel.shape[axis] = 1;
  channel.capacity = unknown_capacity;
  for (std::int64_t i = 0; i < channels; ++i) {
    channel.data = reals.elements() == 0 ? reals.data : reals.data + i * reals.strides[axis];
    QNPU_LET(params, choose_quant_params(*range_of(channel), dtype, rule));
    scales.data()[i] = params.scale();
    zero_points.data()[i] = params.zero_point();
  }
  return QuantParams::per_channel(axis, scales.data(), channels, zero_points.data(), channels);
}

}  // namespace qnpu
