// Tensors that own their elements, and the value that a conversion must give for one of them.
#pragma once

#include <gtest/gtest.h>

#include <utility>

#include "layout/arrangement.hpp"
#include "qnpu/engines/options.hpp"
#include "support/serial_pool.hpp"

namespace qnpu::layout_test {

using test::SerialPool;

inline Memory random_elements(Dice& dice, DType dtype, std::int64_t count) {
  Memory bytes = random_bytes(dice, count * size_of(dtype));
  for (std::size_t i = 0; dtype == DType::float32 && i < bytes.size(); i += 4) {
    // Eighths fall on ties. One in 64 keeps its random bits, and may be huge or NaN.
    const float real = static_cast<float>(dice.between(-1500, 1500)) / 8;
    if (bytes[i] % 64 != 0) {
      std::memcpy(&bytes[i], &real, 4);
    }
  }
  return bytes;
}

/// A pair of types, with random parameters on each side that holds codes.
class Values {
 public:
  DType from = DType::int8;
  DType to = DType::int8;
  Engine engine;

  /// `axis` is that of the channels, or -1 for one scale.
  Values(Dice& dice, const Shape& shape, int axis) : axis_(axis) {
    const DType codes[] = {DType::int8, DType::uint8, DType::int8, DType::int16, DType::int32};
    const DType plain[] = {DType::int8, DType::uint8, DType::float16, DType::int32, DType::int64};
    const auto kind = dice.between(0, 7);
    from = kind < 3 ? plain[dice.between(0, 4)] : kind < 7 ? DType::float32 : DType::int8;
    to = kind < 3 ? from : kind < 7 ? codes[dice.between(0, 4)] : DType::uint8;
    if (dice.between(0, 1) == 0) {
      std::swap(from, to);
    }
    engine = all_engines[dice() % std::size(all_engines)];
    // Its rule is its `quantize` setting, which is all that `convert_one` knows.
    engine = engine.rules->converts ? Engine::xnnpack() : engine;
    const bool has_zero_points = dice.between(0, 3) != 0;
    for (std::int64_t i = 0; i < (axis < 0 ? 1 : shape[axis]); ++i) {
      scales_.push_back(static_cast<float>(dice.between(1, 40)) / 12);
      zero_points_.push_back(has_zero_points ? static_cast<std::int32_t>(dice.between(0, 99)) : 0);
      flipped_zero_points_.push_back(zero_points_.back() + 128);
    }
  }

  /// For the side of type `dtype`, where the channels lie on `axis`.
  QuantParams quant(DType dtype, int axis) const {
    if (is_float(dtype)) {
      return {};
    }
    const bool is_flipped = from != to && is_8_bit(from) && is_8_bit(to) && dtype == DType::uint8;
    const std::vector<std::int32_t>& zero_points = is_flipped ? flipped_zero_points_ : zero_points_;
    return axis_ < 0 ? QuantParams(scales_[0], zero_points[0])
                     : QuantParams::per_channel(axis, scales_, zero_points);
  }

  void convert_one(const Dims& index, const std::uint8_t* source, std::uint8_t* target) const {
    const auto channel = static_cast<std::size_t>(axis_ < 0 ? 0 : index[axis_]);
    const auto size = static_cast<std::size_t>(size_of(to));
    if (from == to) {
      std::memcpy(target, source, size);
    } else if (from == DType::float32) {
      float real = 0;
      std::memcpy(&real, source, 4);
      const std::int32_t code = quantize_code(real, scales_[channel], zero_points_[channel],
                                              bounds_of(to), engine.quantize);
      std::memcpy(target, &code, size);
    } else if (to == DType::float32) {
      std::int64_t code = 0;
      std::memcpy(&code, source, static_cast<std::size_t>(size_of(from)));
      code += code > highest_code(from) ? 2 * lowest_code(from) : 0;
      const float real = dequantize_value(code, scales_[channel], zero_points_[channel]);
      std::memcpy(target, &real, 4);
    } else {
      *target = static_cast<std::uint8_t>(*source + 128);
    }
  }

  std::string text() const {
    return std::string(name(from)) + " to " + name(to) + ", axis " + std::to_string(axis_);
  }

 private:
  int axis_;
  std::vector<float> scales_;
  std::vector<std::int32_t> zero_points_;
  std::vector<std::int32_t> flipped_zero_points_;
};

inline AnyView view_of(Memory& memory, const TensorInfo& info, const Arrangement& place) {
  AnyView view(memory.data() + place.first * size_of(info.dtype), info, place.size - place.first);
  view.strides = place.strides;
  return view;
}

}  // namespace qnpu::layout_test
