// A small int8 convolution whose output shows which arithmetic a device has.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "qnpu/accuracy/layer_probe.hpp"
#include "qnpu/accuracy/staircase.hpp"
#include "qnpu/check/identify.hpp"

namespace qnpu {
namespace detail {

/// Odd, so that adding it before rounding changes which neighbour is even.
inline constexpr std::int32_t probe_zero_point = 3;
inline constexpr Size2 probe_image = {4, 8};
inline constexpr std::int64_t probe_pixels = probe_image.area();

/// The pixels add -16 to 15 to a channel's bias. The code steps up somewhere in that window, and
/// where it does depends on the arithmetic.
struct ProbeChannel {
  float weight_scale = 1;
  std::int32_t bias = 0;

  double scale() const {
    return effective_scale(probe_input_scale, weight_scale, probe_output_scale);
  }
};

constexpr std::int64_t probe_offset(std::int64_t pixel) {
  return pixel - probe_pixels / 2;
}

/// Adds channels until no two of `known_arithmetics` give the same output. It draws the same
/// channels on every platform.
class ProbeSearch {
 public:
  std::vector<ProbeChannel> run() {
    // Scales of 1/2 to 1/16, which show the tie rules.
    for (int halvings = 0; halvings < 4; ++halvings) {
      add({0x7ff001p-25F / static_cast<float>(1 << halvings), 0});
    }
    while (!groups_.empty()) {
      split_last_group();
    }
    // A whole number of an NPU's channel blocks. The extra channels are one more test of the fit.
    while (channels_.size() % 16 != 0) {
      const Arithmetic plain{Rounding::single_round};
      const float weight_scale = draw_weight_scale();
      channels_.push_back({weight_scale, Coder(plain, {weight_scale}).first_giving(draw_code())});
    }
    return channels_;
  }

 private:
  /// Arithmetics that the channels so far do not tell apart.
  using Group = std::vector<Arithmetic>;

  class Coder {
   public:
    Coder(const Arithmetic& arithmetic, const ProbeChannel& channel)
        : stage_{arithmetic.rounding, probe_zero_point, {-128, 127}, arithmetic.formula},
          multiplier_(arithmetic.multiplier(channel.scale())) {}

    std::int32_t operator()(std::int64_t accumulator) const {
      return stage_(accumulator, multiplier_);
    }

    std::int32_t first_giving(std::int32_t code) const {
      const double guess = over(code - probe_zero_point - 0.5, multiplier_.value());
      return static_cast<std::int32_t>(first_failing(
          lowest<std::int32_t>, highest<std::int32_t>, round_real(guess, Direction::floor),
          [&](std::int64_t accumulator) { return (*this)(accumulator) < code; }));
    }

   private:
    OutputStage stage_;
    Multiplier multiplier_;
  };

  /// Whether narrowing the scale in two steps, by way of 31 bits or of a float32, gives what one
  /// step does. Devices do either, and the probe must not take that for another width.
  static bool narrows_one_way(double scale) {
    const auto keeps = [scale](double between, int most_bits) {
      for (int bits = Arithmetic::least_bits; bits <= most_bits; ++bits) {
        for (const Direction cut : {Direction::nearest_away, Direction::toward_zero}) {
          if (rounded_fraction(between, bits, cut) != rounded_fraction(scale, bits, cut)) {
            return false;
          }
        }
      }
      return true;
    };
    const double fixed = multiplier_with_bits(scale, 31).value();
    const double single = widen(to_float(scale));
    return keeps(fixed, 31) && keeps(single, 22) && widen(to_float(fixed)) == single;
  }

  /// For an effective scale from 2^-14 to 1/2, as real layers have.
  float draw_weight_scale() {
    while (true) {
      const std::int64_t significand = power_of_two(23) + dice_.below(power_of_two(23) * 15 / 16);
      const int exponent = -26 - static_cast<int>(dice_.below(13));
      const float drawn = to_float(times(static_cast<double>(significand), two_to_the(exponent)));
      if (narrows_one_way(ProbeChannel{drawn}.scale())) {
        return drawn;
      }
    }
  }

  /// Clear of both ends, so that a device that leaves out -128 is no different.
  std::int32_t draw_code() { return static_cast<std::int32_t>(dice_.below(225)) - 112; }

  /// A channel whose bias is an accumulator on which the two differ.
  ProbeChannel separating(const Arithmetic& one, const Arithmetic& other) {
    while (true) {
      ProbeChannel channel{draw_weight_scale()};
      const Coder first(one, channel);
      const Coder second(other, channel);
      for (int attempt = 0; attempt < 16; ++attempt) {
        const std::int32_t code = draw_code();
        channel.bias = first.first_giving(code);
        if (second(channel.bias) < code || second(channel.bias - 1) >= code) {
          return channel;
        }
      }
    }
  }

  /// The groups that the channel would leave.
  std::vector<Group> groups_after(const ProbeChannel& channel) const {
    std::vector<Group> remaining;
    for (const Group& group : groups_) {
      std::map<std::array<std::int32_t, probe_pixels>, Group> by_output;
      for (const Arithmetic& arithmetic : group) {
        const Coder coder(arithmetic, channel);
        std::array<std::int32_t, probe_pixels> output{};
        std::int64_t pixel = 0;
        for (std::int32_t& code : output) {
          code = coder(channel.bias + probe_offset(pixel++));
        }
        by_output[output].push_back(arithmetic);
      }
      for (auto& entry : by_output) {
        if (entry.second.size() > 1) {
          remaining.push_back(std::move(entry.second));
        }
      }
    }
    return remaining;
  }

  void add(const ProbeChannel& channel) {
    channels_.push_back(channel);
    groups_ = groups_after(channel);
  }

  /// Of a few channels that split the last group, adds the one that leaves least in doubt.
  void split_last_group() {
    const Group& group = groups_.back();
    ProbeChannel best;
    std::size_t least = highest<std::size_t>;
    for (int attempt = 0; attempt < 4; ++attempt) {
      const std::int64_t other = 1 + dice_.below(static_cast<std::int64_t>(group.size()) - 1);
      const ProbeChannel channel = separating(group[0], group[static_cast<std::size_t>(other)]);
      std::size_t doubt = 0;
      for (const Group& left : groups_after(channel)) {
        doubt += left.size() - 1;
      }
      best = doubt < least ? channel : best;
      least = smaller(least, doubt);
    }
    add(best);
  }

  SplitMix dice_;
  std::vector<Group> groups_ = {known_arithmetics()};
  std::vector<ProbeChannel> channels_;
};

}  // namespace detail

/// A 1x1 `Conv2d` with a weight scale for each channel. Its output is only described: put the
/// device's there, and `check_case` or `identify_arithmetic` names the arithmetic.
inline Result<Case> make_probe() {
  using namespace detail;
  constexpr std::int64_t depth = 4;
  const std::vector<ProbeChannel> channels = ProbeSearch().run();
  const auto count = static_cast<std::int64_t>(channels.size());
  std::vector<float> scales;
  std::vector<std::int32_t> biases;
  std::vector<std::int8_t> weights;
  for (const ProbeChannel& channel : channels) {
    scales.push_back(channel.weight_scale);
    biases.push_back(channel.bias);
    // The 127 meets only zeros. It keeps the scale if a compiler quantizes the weights afresh.
    weights.insert(weights.end(), {1, 0, 127, 0});
  }
  std::vector<std::int8_t> pixels;
  for (std::int64_t pixel = 0; pixel < probe_pixels; ++pixel) {
    pixels.insert(pixels.end(), {static_cast<std::int8_t>(probe_offset(pixel)), 0, 0, 0});
  }
  const auto [height, width] = probe_image;
  const auto tensor_of = [](const auto& values, const TensorInfo& info) {
    return Tensor::copy_of({values.data(), info, info.shape.elements()});
  };
  const std::int32_t zero_points[] = {0};
  const QuantParams per_channel = QuantParams::per_channel(0, scales, zero_points);
  QNPU_LET(input,
           tensor_of(pixels, {DType::int8, {1, height, width, depth}, {probe_input_scale, 0}}));
  QNPU_LET(filter, tensor_of(weights, {DType::int8, {count, 1, 1, depth}, per_channel}));
  QNPU_LET(bias, tensor_of(biases, {DType::int32, {count}}));
  const Tensor output(
      {DType::int8, {1, height, width, count}, {probe_output_scale, probe_zero_point}});
  return Case{Conv2d{}, {input, filter, bias}, {output}};
}

}  // namespace qnpu
