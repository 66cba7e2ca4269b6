// What an engine author writes without qnpu: a plain loop for each operator, in TFLite's
// arithmetic, on int8 and NHWC. The file is compiled once for each level of optimisation.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "peers/peers.hpp"

namespace bench {
namespace {

using std::int32_t;
using std::int64_t;
using std::int8_t;

struct PlainMultiplier {
  explicit PlainMultiplier(double real) {
    mantissa = static_cast<int32_t>(std::llround(std::ldexp(std::frexp(real, &shift), 31)));
  }

  int32_t operator()(int32_t value) const {
    const int right = std::max(-shift, 0);
    const int64_t product = int64_t{value * (1 << std::max(shift, 0))} * mantissa;
    const auto high = static_cast<int32_t>((product + (1 << 30)) >> 31);
    const int32_t mask = (1 << right) - 1;
    return (high >> right) + ((high & mask) > (mask >> 1) + (high < 0 ? 1 : 0) ? 1 : 0);
  }

  int32_t mantissa = 0;
  int shift = 0;
};

int8_t clamp_to_byte(int32_t code) {
  return static_cast<int8_t>(std::clamp(code, -128, 127));
}

/// `compute(i)` for every element. The closure is copied, as arguments would be, so that a store
/// cannot change it.
template <class Out, class Compute>
Call each_element(const Tensor& output, Compute compute) {
  return [compute, first = output.data<Out>(), elements = output.count()] {
    const Compute own = compute;
    Out* const results = first;
    for (std::size_t i = 0, count = elements; i < count; ++i) {
      results[i] = own(i);
    }
  };
}

/// `compute(i, constant)` for every element of a matrix, with a constant for each column.
template <class Out, class Constant, class Compute>
Call each_column(const Tensor& output, std::vector<Constant> constants, Compute compute) {
  return [compute, list = std::move(constants), first = output.data<Out>(),
          elements = output.count()] {
    const Compute own = compute;
    const Constant* const columns = list.data();
    Out* const results = first;
    for (std::size_t row = 0, width = list.size(), count = elements; row < count; row += width) {
      for (std::size_t i = 0; i < width; ++i) {
        results[row + i] = own(row + i, columns[i]);
      }
    }
  };
}

/// With the channels on the last axis.
Call plain_per_channel(const Workload& workload) {
  const Tensor& input = workload.input();
  const Tensor& output = workload.output;
  const int32_t input_zero = input.zero_point;
  const int32_t zero = output.zero_point;
  if (workload.op == Op::quantize) {
    return each_column<int8_t>(
        output, output.scales, [=, reals = input.data<float>()](std::size_t i, float scale) {
          return clamp_to_byte(static_cast<int32_t>(std::round(reals[i] / scale)) + zero);
        });
  }
  if (workload.op == Op::dequantize) {
    return each_column<float>(output, input.scales,
                              [=, codes = input.data<int8_t>()](std::size_t i, float scale) {
                                return scale * static_cast<float>(codes[i] - input_zero);
                              });
  }
  if (input.type != Type::int32) {
    return {};
  }
  std::vector<PlainMultiplier> multipliers;
  for (const float scale : input.scales) {
    multipliers.emplace_back(double{scale} / output.scale());
  }
  return each_column<int8_t>(
      output, multipliers, [=, sums = input.data<int32_t>()](std::size_t i, PlainMultiplier scale) {
        return clamp_to_byte(scale(sums[i] - input_zero) + zero);
      });
}

Call plain_elementwise(const Workload& workload) {
  const Tensor& input = workload.input();
  const Tensor& other = workload.inputs.back();
  const Tensor& output = workload.output;
  if (other.shape != input.shape) {
    return {};
  }
  if (input.per_channel() || output.per_channel()) {
    return plain_per_channel(workload);
  }
  const int8_t* left = input.data<int8_t>();
  const int8_t* right = other.data<int8_t>();
  const int32_t left_zero = input.zero_point;
  const int32_t right_zero = other.zero_point;
  const int32_t zero = output.zero_point;
  if (workload.op == Op::quantize) {
    return each_element<int8_t>(
        output, [=, reals = input.data<float>(), scale = output.scale()](std::size_t i) {
          return clamp_to_byte(static_cast<int32_t>(std::round(reals[i] / scale)) + zero);
        });
  }
  if (workload.op == Op::dequantize) {
    return each_element<float>(output, [=, scale = input.scale()](std::size_t i) {
      return scale * static_cast<float>(left[i] - left_zero);
    });
  }
  const double ratio = double{input.scale()} / output.scale();
  if (workload.op == Op::requantize) {
    const auto rescale = [&](const auto* codes) {
      return each_element<int8_t>(output, [=, scale = PlainMultiplier(ratio)](std::size_t i) {
        return clamp_to_byte(scale(codes[i] - left_zero) + zero);
      });
    };
    return input.type == Type::int32 ? rescale(input.data<int32_t>()) : rescale(left);
  }
  if (workload.op == Op::mul) {
    const PlainMultiplier scale(input.scale() * other.scale() / output.scale());
    return each_element<int8_t>(output, [=](std::size_t i) {
      return clamp_to_byte(scale((left[i] - left_zero) * (right[i] - right_zero)) + zero);
    });
  }
  const double common = 2.0 * std::max(input.scale(), other.scale());
  const PlainMultiplier first(input.scale() / common);
  const PlainMultiplier second(other.scale() / common);
  const PlainMultiplier last(common / (0x1p20 * output.scale()));
  return each_element<int8_t>(output, [=](std::size_t i) {
    const int32_t sum =
        first((left[i] - left_zero) * (1 << 20)) + second((right[i] - right_zero) * (1 << 20));
    return clamp_to_byte(last(sum) + zero);
  });
}

template <class Element>
Call plain_transposition(const Workload& workload) {
  std::array<int64_t, 4> steps{};
  std::array<int64_t, 4> extents{};
  const Extents& source = workload.input().shape;
  for (std::size_t axis = 0; axis < 4; ++axis) {
    steps[axis] = product({source.begin() + workload.permutation[axis] + 1, source.end()});
    extents[axis] = workload.output.shape[axis];
  }
  return [=, input = workload.input().data<Element>(), output = workload.output.data<Element>()] {
    const auto [items, planes, rows, columns] = extents;
    const auto [item_step, plane_step, row_step, column_step] = steps;
    const Element* from = input;
    Element* to = output;
    for (int64_t item = 0; item < items; ++item) {
      for (int64_t plane = 0; plane < planes; ++plane) {
        for (int64_t row = 0; row < rows; ++row) {
          for (int64_t column = 0; column < columns; ++column) {
            *to++ =
                from[item * item_step + plane * plane_step + row * row_step + column * column_step];
          }
        }
      }
    }
  };
}

/// `finish(sum, cells, channel)` of `add(sum, pixel, tap, channel)` over each window.
template <class Add, class Finish>
Call each_window(const Workload& workload, int32_t start, Add add, Finish finish) {
  const bool is_matrix = workload.op == Op::fully_connected;
  const auto image = [&](const Tensor& tensor) {
    return is_matrix ? Image{tensor.shape[0], 1, tensor.shape[1]} : image_of(workload, tensor);
  };
  const Image in = image(workload.input());
  const Image out = image(workload.output);
  const auto run = [=, window = workload.window, stride = workload.stride,
                    top = margins(workload, in.height, out.height).before,
                    left = margins(workload, in.width, out.width).before,
                    input = workload.input().data<int8_t>(),
                    output = workload.output.data<int8_t>()] {
    int8_t* result = output;
    for (int64_t row = 0; row < out.height; ++row) {
      for (int64_t column = 0; column < out.width; ++column) {
        for (int64_t channel = 0; channel < out.channels; ++channel) {
          int32_t sum = start;
          int32_t cells = 0;
          for (int64_t tap_row = 0; tap_row < window; ++tap_row) {
            for (int64_t tap_column = 0; tap_column < window; ++tap_column) {
              const int64_t y = row * stride - top + tap_row;
              const int64_t x = column * stride - left + tap_column;
              if (y >= 0 && y < in.height && x >= 0 && x < in.width) {
                const int8_t* pixel = input + (y * in.width + x) * in.channels;
                sum = add(sum, pixel, tap_row * window + tap_column, channel);
                ++cells;
              }
            }
          }
          *result++ = finish(sum, cells, channel);
        }
      }
    }
  };
  return [run] { decltype(run){run}(); };
}

Call plain_pool(const Workload& workload) {
  if (workload.op == Op::max_pool2d) {
    return each_window(
        workload, -128,
        [](int32_t most, const int8_t* pixel, int64_t, int64_t channel) {
          return std::max<int32_t>(most, pixel[channel]);
        },
        [](int32_t most, int32_t, int64_t) { return clamp_to_byte(most); });
  }
  return each_window(
      workload, 0,
      [](int32_t sum, const int8_t* pixel, int64_t, int64_t channel) {
        return sum + pixel[channel];
      },
      [](int32_t sum, int32_t cells, int64_t) {
        return clamp_to_byte((sum > 0 ? sum + cells / 2 : sum - cells / 2) / cells);
      });
}

Call plain_layer(const Workload& workload) {
  const Tensor& filter = workload.inputs[1];
  std::vector<PlainMultiplier> list;
  for (const float scale : filter.scales) {
    list.emplace_back(double{workload.input().scale()} * scale / workload.output.scale());
  }
  const auto scales = std::make_shared<std::vector<PlainMultiplier>>(list);
  const auto finish = [first = scales->data(), bias = workload.inputs[2].data<int32_t>(),
                       zero = workload.output.zero_point](int32_t sum, int32_t, int64_t channel) {
    return clamp_to_byte(first[channel](sum + bias[channel]) + zero);
  };
  const int8_t* weights = filter.data<int8_t>();
  const int32_t zero = workload.input().zero_point;
  const int64_t depth = filter.shape.back();
  const int64_t taps = workload.window * workload.window;
  const auto depthwise = [=](int32_t sum, const int8_t* pixel, int64_t tap, int64_t channel) {
    return sum + (pixel[channel] - zero) * weights[tap * depth + channel];
  };
  const auto dense = [=](int32_t sum, const int8_t* pixel, int64_t tap, int64_t channel) {
    const int8_t* own = weights + (channel * taps + tap) * depth;
    for (int64_t i = 0; i < depth; ++i) {
      sum += (pixel[i] - zero) * own[i];
    }
    return sum;
  };
  const Call run = workload.op == Op::depthwise_conv2d ? each_window(workload, 0, depthwise, finish)
                                                       : each_window(workload, 0, dense, finish);
  return [run, scales] { run(); };
}

Call plain_loop(const Workload& workload) {
  const Type from = workload.input().type;
  const Type to = workload.output.type;
  if (workload.op == Op::transpose) {
    if (from != to || workload.permutation.size() != 4 || from == Type::int16) {
      return {};
    }
    return from == Type::int8 ? plain_transposition<int8_t>(workload)
                              : plain_transposition<float>(workload);
  }
  if ((workload.op == Op::dequantize ? from : to) != Type::int8 || from == Type::int16 ||
      workload.nchw || workload.groups != 1) {
    return {};
  }
  if (workload.op <= Op::mul) {
    return plain_elementwise(workload);
  }
  if (workload.op == Op::max_pool2d || workload.op == Op::avg_pool2d) {
    return plain_pool(workload);
  }
  const bool multiplies = workload.op == Op::depthwise_conv2d &&
                          workload.output.shape.back() != workload.input().shape.back();
  const bool is_plain = workload.has_weights() && workload.op != Op::transpose_conv2d;
  return is_plain && !multiplies ? plain_layer(workload) : Call{};
}

void add_plain_loop(const Workload& workload, const Settings& /*settings*/,
                    Contenders& contenders) {
  if (const Call run = plain_loop(workload)) {
    contenders.push_back({QNPU_BENCH_LOOP, run});
  }
}

const bool registered = register_peer({QNPU_BENCH_LOOP, "(" __VERSION__ ")", add_plain_loop});

}  // namespace
}  // namespace bench
