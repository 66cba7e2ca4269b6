// The hybrid, or dynamic-range, operators: float input and output, and integer weights. The input
// is quantized as the kernel runs, each image of a convolution and each row of a matrix by itself.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "qnpu/spec/contract.hpp"
#include "qnpu/spec/conv.hpp"
#include "qnpu/spec/dynamic_range.hpp"
#include "qnpu/spec/matmul.hpp"
#include "qnpu/spec/spread.hpp"

namespace qnpu {

struct HybridParams {
  /// One of the two describes the call.
  ConvGeometry conv;
  MatMulGeometry matmul;
  bool is_matmul = false;
  /// The input as the lines that are each quantized by their own range.
  MatrixSide lines;
  QuantParams weights;
  RealRange range;
  bool is_asymmetric = false;
  /// What the engine rounds the scales of blocks to.
  DType block_scale_type = DType::float32;

  /// Where an output element comes from.
  struct Origin {
    std::int64_t line;
    std::int64_t channel;
  };

  /// Makes a pointwise convolution a fully connected layer, unless it has one channel in and one
  /// out.
  void take_pixels_as_rows() {
    if (!detail::is_pointwise(conv) || conv.groups > 1 || conv.input.is_nchw ||
        conv.output.is_nchw || conv.input.channels + conv.output.channels <= 2) {
      return;
    }
    const std::int64_t pixels = conv.input.batch * conv.input.size().area();
    conv.input = {1, 1, pixels, conv.input.channels};
    conv.output = {1, 1, pixels, conv.output.channels};
    conv.is_matrix = true;
    lines = MatrixSide::of({pixels, conv.input.channels}, true);
  }

  std::int64_t line_count() const { return lines.batches.elements() * lines.lines; }
  std::int64_t line_start(std::int64_t line) const {
    return lines.start(lines.batches, line / lines.lines, line % lines.lines);
  }

  Origin origin_of(std::int64_t position) const {
    if (is_matmul) {
      const MatMulGeometry::Lines at = matmul.lines_at(position);
      const std::int64_t size = detail::larger<std::int64_t>(lines.lines * lines.depth, 1);
      return {at.left / size * lines.lines + at.row, at.column};
    }
    const Cell cell = cell_at(conv.output, position);
    return {conv.is_matrix ? cell.column : cell.item, cell.channel};
  }

  /// The sum of `term(input position, weight position)` over an output element's products.
  template <class Term>
  auto sum_over(std::int64_t position, Term term) const {
    decltype(term(0, 0)) sum = 0;
    if (is_matmul) {
      const MatMulGeometry::Lines at = matmul.lines_at(position);
      for (std::int64_t i = 0; i < lines.depth; ++i) {
        sum += term(at.left + i * lines.depth_stride, at.right + i * matmul.right.depth_stride);
      }
      return sum;
    }
    const std::int64_t stride = conv.input.channel_stride();
    reference::for_each_tap(conv, cell_at(conv.output, position),
                            [&](std::int64_t pixel, std::int64_t tap) {
                              for (std::int64_t i = 0; pixel >= 0 && i < conv.filter.inputs; ++i) {
                                sum += term(pixel + i * stride, tap + i * conv.filter.input_stride);
                              }
                            });
    return sum;
  }

  struct Quantized {
    std::int8_t* codes;
    DynamicRange* ranges;
  };

  Quantized carve(Carver& carver) const {
    return {carver.take<std::int8_t>(line_count() * lines.depth),
            carver.take<DynamicRange>(line_count())};
  }

  std::size_t scratch_bytes() const { return carved_bytes(*this); }

  Quantized quantize(const Operands& in, void* scratch) const {
    Carver carver(scratch);
    const Quantized result = carve(carver);
    const auto* values = static_cast<const float*>(in[0].data());
    for (std::int64_t line = 0; line < line_count(); ++line) {
      const std::int64_t start = line_start(line);
      result.ranges[line] =
          DynamicRange::of(values + start, lines.depth, lines.depth_stride, is_asymmetric);
      for (std::int64_t i = 0, at = start; i < lines.depth; ++i, at += lines.depth_stride) {
        result.codes[at] = result.ranges[line].code(values[at]);
      }
    }
    return result;
  }

  static float bias_of(const Operands& in, std::int64_t channel) {
    return in.has(2) ? static_cast<const float*>(in[2].data())[channel] : 0;
  }

  float held(float sum) const { return detail::clamped(sum, range.low, range.high); }

  /// The real number for a sum of 1.
  float unit(const Quantized& input, Origin origin) const {
    return detail::times(input.ranges[origin.line].scale, weights.scale(origin.channel));
  }

  float product(const Operands& in, const Quantized& input, Origin origin,
                std::int64_t position) const {
    const std::int64_t zero_point = input.ranges[origin.line].zero_point;
    const Elements taps = in[1];
    if (weights.block() != 0) {
      return product_of_blocks(taps, input, origin);
    }
    const auto* plain = taps.plain<std::int8_t>();
    const std::int64_t sum = sum_over(position, [&](std::int64_t at, std::int64_t tap) {
      return (input.codes[at] - zero_point) * (plain != nullptr ? plain[tap] : taps[tap]);
    });
    return detail::times(detail::to_float(sum), unit(input, origin));
  }

  /// For a matrix whose rows have a scale for each block.
  float product_of_blocks(const Elements& taps, const Quantized& input, Origin origin) const {
    const DynamicRange& own = input.ranges[origin.line];
    const std::int8_t* codes = input.codes + line_start(origin.line);
    const std::int64_t block = weights.block();
    std::int64_t scale = origin.channel * detail::divide_up(lines.depth, block);
    double total = 0;
    for (std::int64_t first = 0; first < lines.depth; first += block, ++scale) {
      std::int64_t sum = 0;
      for (std::int64_t i = first; i < detail::smaller(first + block, lines.depth); ++i) {
        sum += (codes[i] - own.zero_point) * taps[origin.channel * lines.depth + i];
      }
      total += static_cast<double>(sum) * block_scale(scale);
    }
    return detail::times(detail::to_float(total), own.scale);
  }

  double block_scale(std::int64_t index) const {
    std::uint32_t element = 0;
    write_value(block_scale_type, &element, 0, detail::widen(weights.scale(index)));
    return read_value(block_scale_type, &element, 0);
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    const Quantized input = quantize(in, scratch);
    const Interval positions = part.of(out[0].elements(), memory_alignment);
    for (std::int64_t i = positions.begin; i < positions.end; ++i) {
      const Origin origin = origin_of(i);
      const float sum = detail::plus(product(in, input, origin, i), bias_of(in, origin.channel));
      static_cast<float*>(out[0].data)[i] = held(sum);
    }
  }

  /// With the input as it is, not quantized.
  double real(const Operands& in, std::int64_t position) const {
    const double sum = sum_over(position, [&](std::int64_t at, std::int64_t tap) {
      return in[0].value(at) * in[1].real(tap);
    });
    return within(range, sum + detail::widen(bias_of(in, origin_of(position).channel)));
  }
  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit /*visit*/) const {}

  /// The integer sum is exact, but engines add a transposed convolution's terms, and blocks, in
  /// float. They apply the two scales and the bias in several orders, and one
  /// with a fused multiply-add may give an input within 2^-15 steps of a tie the other code.
  bool spread(const Operands& in, Span<Spread> elements) const {
    using detail::widen;
    std::vector<char> scratch(scratch_bytes());
    const Quantized input = quantize(in, scratch.data());
    std::vector<char> is_near_tie(static_cast<std::size_t>(line_count() * lines.depth));
    const auto* values = static_cast<const float*>(in[0].data());
    for (std::int64_t line = 0; line < line_count(); ++line) {
      for (std::int64_t i = 0, at = line_start(line); i < lines.depth;
           ++i, at += lines.depth_stride) {
        is_near_tie[static_cast<std::size_t>(at)] =
            input.ranges[line].is_near_tie(values[at], 0x1p-15) ? 1 : 0;
      }
    }
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const auto position = static_cast<std::int64_t>(i);
      const Origin origin = origin_of(position);
      const double sum = widen(product(in, input, origin, position));
      const double bias = widen(bias_of(in, origin.channel));
      const DynamicRange& own = input.ranges[origin.line];
      const auto size_of_weight = [&](std::int64_t tap) { return std::abs(in[1].real(tap)); };
      const double doubt = sum_over(position, [&](std::int64_t at, std::int64_t tap) {
        return is_near_tie[static_cast<std::size_t>(at)] != 0 ? size_of_weight(tap) : 0.0;
      });
      // With blocks, the zero point's share is summed apart.
      const auto size_of_term = [&](std::int64_t at, std::int64_t tap) {
        const int apart = weights.block() != 0 ? std::abs(own.zero_point) : 0;
        return (std::abs(input.codes[at] - own.zero_point) + apart) * size_of_weight(tap);
      };
      const double step = widen(own.scale);
      const double size = conv.is_transposed || weights.block() != 0
                              ? sum_over(position, size_of_term) * step
                              : std::abs(sum);
      const double margin = (size + std::abs(bias)) * 0x1p-21 + doubt * step;
      elements[i] = {within(range, sum + bias - margin), within(range, sum + bias + margin)};
    }
    return true;
  }
};

/// `Op` is a convolution, `FullyConnected` or `MatMul`, and gives the shapes and the activation.
template <class Op>
struct Hybrid {
  Op layer = {};
  /// Whether the input's range has a zero point.
  bool asymmetric = false;

  static constexpr bool is_matmul = std::is_same_v<Op, MatMul>;
  static constexpr const char* name() {
    return std::is_same_v<Op, Conv2d>            ? "hybrid_conv2d"
           : std::is_same_v<Op, DepthwiseConv2d> ? "hybrid_depthwise_conv2d"
           : std::is_same_v<Op, TransposeConv2d> ? "hybrid_transpose_conv2d"
           : is_matmul                           ? "hybrid_matmul"
                                                 : "hybrid_fully_connected";
  }
  static constexpr Port inputs[] = {
      {"the input", ports::float32, Scales::unread},
      {"the weight tensor",
       {type_set<DType::int8, DType::int4, DType::int2>, "int8, int4 or int2"},
       std::is_same_v<Op, FullyConnected> ? Scales::blocks : Scales::one_or_channels,
       Port::constant},
      {"the bias", ports::float32, Scales::unread, Port::optional | Port::constant}};
  /// The form `asymmetric` gives the range a zero point, whatever the attribute says, and
  /// quantizes each pixel of a pointwise convolution by itself. It keeps the scales of blocks as
  /// bfloat16.
  static constexpr Signature signature = {{inputs, is_matmul ? 2U : 3U},
                                          ports::float_output,
                                          {"by_range asymmetric", "narrow ragged blocks"}};
  template <class List>
  void attributes(List& list) {
    layer.attributes(list);
    list.optional("asymmetric", asymmetric);
  }
  std::int64_t terms(Inputs given) const { return layer.terms(given); }

  Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& weights) const {
    return layer.output_shape(input, weights);
  }

  Result<HybridParams> derive(Inputs given, Outputs results, const Engine& engine) const {
    HybridParams params;
    params.weights = given[1].quant;
    params.range = range_of(Activation::none);
    QNPU_TRY(check_real_weights(name(), inputs[1].role, given[1]));
    QNPU_TRY(describe(params, given, results[0]));
    if (!layer.multipliers.empty()) {
      return invalid(name(), "it finds its scales as it runs, and takes no multiplier");
    }
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, DType::float32,
                               {is_packed(given[1].dtype), detail::is_ragged(given[1]),
                                given[1].quant.block() != 0}));
    const bool has_own_range = rule.form == signature.words.forms.find("asymmetric");
    params.is_asymmetric = asymmetric || has_own_range || params.weights.block() != 0;
    params.block_scale_type = has_own_range ? DType::bfloat16 : DType::float32;
    if (has_own_range && std::is_same_v<Op, Conv2d>) {
      params.take_pixels_as_rows();
    }
    return params;
  }

 private:
  Status describe(HybridParams& params, Inputs given, const TensorInfo& output) const {
    if constexpr (is_matmul) {
      QNPU_LET(found, layer.geometry(given[0], given[1]));
      params.is_matmul = true;
      params.matmul = found;
      params.lines = found.left;
      QNPU_TRY(MatMul::check_lines(name(), inputs[1].role, "columns", given[1], found.right));
      return check_same_shape(name(), "the output", output.shape, found.output());
    } else {
      QNPU_LET(found, geometry_for(layer, given[0], given[1], output));
      QNPU_LET(range, real_range(name(), layer.activation));
      const Image& image = found.input;
      params.conv = found;
      params.range = range;
      params.lines =
          MatrixSide::of(found.is_matrix ? Shape{image.width, image.channels}
                                         : Shape{image.batch, image.size().area() * image.channels},
                         true);
      const AnyConstView bias = input_at(given, 2);
      if (!is_absent(bias)) {
        QNPU_TRY(check_same_shape(name(), "the bias", bias.shape, {found.filter.outputs}));
      }
      if (layer.accumulator != Accumulator::unnamed) {
        return invalid(name(), "it has no choice of accumulator");
      }
      if (given[1].quant.block() == 0) {
        return detail::check_weights(name(), given[1], found.filter);
      }
      return found.filter.input_stride == 1 && channel_axis(given[1]) == 1
                 ? Status{}
                 : invalid(name(), "the weights must be [outputs, inputs], with blocks of inputs");
    }
  }
};

}  // namespace qnpu
