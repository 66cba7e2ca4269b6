// ONNX's dynamic quantization, whose scales and zero points are tensors of the run:
// dynamic_quantize, and the int32 sums of conv_integer and matmul_integer. Each has one definition,
// and is the same in every engine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/spec/conv.hpp"
#include "qnpu/spec/matmul.hpp"

namespace qnpu {

/// Gives uint8 codes, their scale and their zero point, for the input's range with 0 in it.
struct DynamicQuantize {
  struct Params {
    static constexpr std::size_t scratch_bytes() { return 0; }
    static constexpr Exact real = {};

    static void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) {
      const auto* reals = static_cast<const float*>(in[0].data());
      const std::int64_t count = out[0].elements();
      RealRange ends{0, 0};
      for (std::int64_t i = 0; i < count; ++i) {
        ends = {detail::smaller(ends.low, reals[i]), detail::larger(ends.high, reals[i])};
      }
      const QuantParams quant = quantization_for(ends);
      const Interval range = part.of(count);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        static_cast<std::uint8_t*>(out[0].data)[i] = quantize_value<std::uint8_t>(
            reals[i], quant.scale(), quant.zero_point(), rules::divide_even);
      }
      write_quantization(quant, out, part);
    }

    static QuantParams quantization_for(RealRange ends) {
      const float scale =
          ends.high > ends.low ? detail::over(detail::minus(ends.high, ends.low), 255.0F) : 1.0F;
      return {scale,
              quantize_code(-ends.low, scale, 0, bounds_of(DType::uint8), rules::divide_even)};
    }

    static void write_quantization(const QuantParams& quant, Outputs out, Part part) {
      if (part.index == 0) {
        *static_cast<float*>(out[1].data) = quant.scale();
        *static_cast<std::uint8_t*>(out[2].data) = static_cast<std::uint8_t>(quant.zero_point());
      }
    }
  };

  static constexpr const char* name() { return "dynamic_quantize"; }
  static constexpr PortTypes uint8 = {type_set<DType::uint8>, "uint8"};
  static constexpr Port inputs[] = {{"the input", ports::float32, Scales::unread}};
  static constexpr Port outputs[] = {{"the codes", uint8, Scales::unread},
                                     {"the scale", ports::float32, Scales::unread},
                                     {"the zero point", uint8, Scales::unread}};
  static constexpr Signature signature = {inputs, outputs, ports::no_rules};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  static Result<std::vector<Shape>> output_shapes(Inputs tensors) {
    QNPU_LET(shape, same_shape(name(), tensors[0]));
    return std::vector<Shape>{shape, Shape{}, Shape{}};
  }

  static Result<Params> derive(Inputs from, Outputs to, const Engine& /*engine*/) {
    QNPU_TRY(check_same_shape(name(), "the codes", to[0].shape, from[0].shape));
    if (to[1].elements() != 1 || to[2].elements() != 1) {
      return invalid(name(), "the scale and the zero point must have one element each");
    }
    return Params{};
  }
};

namespace detail {

inline constexpr Port integer_product_inputs[] = {
    {"the input", ports::bytes, Scales::unread},
    {"the weight tensor", ports::bytes, Scales::unread},
    {"the input's zero point", ports::bytes, Scales::unread, Port::optional},
    {"the weights' zero point", ports::bytes, Scales::unread, Port::optional}};
inline constexpr Port integer_product_outputs[] = {
    {"the output", {type_set<DType::int32>, "int32"}, Scales::unread}};
inline constexpr Signature integer_product_signature = {integer_product_inputs,
                                                        integer_product_outputs, ports::no_rules};

constexpr Status check_zero_points(const char* subject, const char* role, const TensorInfo& given,
                                   const TensorInfo& codes, std::int64_t channels) {
  if (is_absent(given)) {
    return check_per_tensor(subject, "a tensor of codes", codes);
  }
  if (!codes.quant.empty()) {
    return invalid(subject, "{} is given twice: as a tensor, and with a scale", role);
  }
  if (given.shape.elements() != 1 && given.shape.elements() != channels) {
    return invalid(subject, "{} has {} elements, and must have 1 or {}", role,
                   given.shape.elements(), channels);
  }
  return check_dtype(subject, role, given.dtype, codes.dtype);
}

/// Of the input at `codes`: from the tensor two places on, or else its own.
inline std::int32_t zero_point_at(const Operands& in, std::size_t codes, std::int64_t channel) {
  if (!in.has(codes + 2)) {
    return in[codes].info().quant.zero_point();
  }
  const Elements given = in[codes + 2];
  return static_cast<std::int32_t>(given[given.info().shape.elements() > 1 ? channel : 0]);
}

/// Calls `visit(input, weights)` with the two typed arrays.
template <class Visit>
void with_byte_arrays(const Operands& in, Visit visit) {
  const auto typed = [&](std::size_t operand, auto next) {
    in[operand].info().dtype == DType::int8
        ? next(static_cast<const std::int8_t*>(in[operand].data()))
        : next(static_cast<const std::uint8_t*>(in[operand].data()));
  };
  typed(0, [&](auto* input_bytes) {
    typed(1, [&](auto* weight_bytes) { visit(input_bytes, weight_bytes); });
  });
}

}  // namespace detail

/// A convolution's sums of products, wrapped to int32. The weights may have a zero point a channel.
struct ConvInteger {
  Size2 stride = {};
  PaddingSpec padding = {};
  Size2 dilation = {};
  std::int64_t groups = 1;

  struct Params {
    ConvGeometry geometry;

    static constexpr std::size_t scratch_bytes() { return 0; }
    static constexpr Exact real = {};

    void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
      const ConvParams params{geometry, in[1].info().dtype, detail::zero_point_at(in, 0, 0), {}};
      const Interval range = part.of(out[0].elements());
      detail::with_byte_arrays(in, [&](auto* input, auto* weights) {
        for (std::int64_t i = range.begin; i < range.end; ++i) {
          const Cell cell = cell_at(geometry.output, i);
          const std::int32_t zero_point = detail::zero_point_at(in, 1, cell.channel);
          write_code(DType::int32, out[0].data, i,
                     reference::sum_of_products(params, zero_point, input, weights, cell));
        }
      });
    }
  };

  static constexpr const char* name() { return "conv_integer"; }
  static constexpr Signature signature = detail::integer_product_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("stride", stride);
    list.optional("padding", padding);
    list.optional("dilation", dilation);
    list.optional("groups", groups);
  }
  static constexpr std::int64_t terms(Inputs inputs) { return Conv2d::terms(inputs); }

  constexpr Conv2d as_conv() const { return {stride, padding, Activation::none, dilation, groups}; }

  constexpr Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& weights) const {
    return as_conv().output_shape(input, weights).in(name());
  }

  Result<Params> derive(const TensorInfo& input, const TensorInfo& weights,
                        const TensorInfo& input_zero, const TensorInfo& weight_zeros,
                        const TensorInfo& output, const Engine& /*engine*/) const {
    QNPU_LET(geometry, geometry_for(as_conv(), input, weights, output).in(name()));
    const Ports roles = signature.inputs;
    QNPU_TRY(detail::check_zero_points(name(), roles[2].role, input_zero, input, 1));
    QNPU_TRY(detail::check_zero_points(name(), roles[3].role, weight_zeros, weights,
                                       geometry.filter.outputs));
    return Params{geometry};
  }
};

/// The same for the shapes of `MatMul`. There may be a zero point for each row of the input, and
/// for each column of the weights.
struct MatMulInteger {
  struct Params {
    MatMulGeometry geometry;

    static constexpr std::size_t scratch_bytes() { return 0; }
    static constexpr Exact real = {};

    void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
      const std::int64_t columns = geometry.right.lines;
      const Interval rows = part.of(columns > 0 ? out[0].elements() / columns : 0);
      detail::with_byte_arrays(in, [&](auto* input, auto* weights) {
        for (std::int64_t row = rows.begin; row < rows.end; ++row) {
          const MatMulGeometry::Lines at = geometry.lines_at(row * columns);
          this->sum_row(in, input + at.left, detail::zero_point_at(in, 0, at.row),
                        weights + at.right,
                        static_cast<std::uint32_t*>(out[0].data) + row * columns);
        }
      });
    }

    /// Unsigned, so that the sums wrap.
    template <class Code, class Weight>
    void sum_row(const Operands& in, const Code* row, std::int32_t zero_point,
                 const Weight* weights, std::uint32_t* sums) const {
      const std::int64_t columns = geometry.right.lines;
      std::uint32_t total = 0;
      for (std::int64_t column = 0; column < columns; ++column) {
        sums[column] = 0;
      }
      for (std::int64_t k = 0; k < geometry.left.depth; ++k, weights += columns) {
        const std::int32_t steps = row[k] - zero_point;
        total += static_cast<std::uint32_t>(steps);
        for (std::int64_t column = 0; column < columns; ++column) {
          sums[column] += static_cast<std::uint32_t>(steps * weights[column]);
        }
      }
      for (std::int64_t column = 0; column < columns; ++column) {
        sums[column] -= total * static_cast<std::uint32_t>(detail::zero_point_at(in, 1, column));
      }
    }
  };

  static constexpr const char* name() { return "matmul_integer"; }
  static constexpr Signature signature = detail::integer_product_signature;
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs inputs) { return inputs[0].shape.last(); }

  static constexpr Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& weights) {
    return MatMul{}.output_shape(input, weights).in(name());
  }

  static Result<Params> derive(const TensorInfo& input, const TensorInfo& weights,
                               const TensorInfo& input_zeros, const TensorInfo& weight_zeros,
                               const TensorInfo& output, const Engine& /*engine*/) {
    QNPU_LET(geometry, MatMul{}.geometry(input, weights).in(name()));
    QNPU_TRY(check_same_shape(name(), "the output", output.shape, geometry.output()));
    const Ports roles = signature.inputs;
    QNPU_TRY(
        detail::check_zero_points(name(), roles[2].role, input_zeros, input, geometry.left.lines));
    QNPU_TRY(detail::check_zero_points(name(), roles[3].role, weight_zeros, weights,
                                       geometry.right.lines));
    return Params{geometry};
  }
};

}  // namespace qnpu
