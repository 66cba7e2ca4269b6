// The builtins that make a spectrogram. A complex tensor has a last axis for its two parts.
#include <cmath>

#include "models/axes.hpp"
#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

/// The transform is one product with a matrix, which grows as the square of the length.
constexpr std::int64_t most_matrix_elements = std::int64_t{1} << 25;

Shape without_last_axes(const Shape& shape, int count) {
  if (shape.rank() < count) {
    refuse("its input has ", shape.rank(), " axes, and needs at least ", count);
  }
  Shape front;
  detail::append_extents(front, shape, 0, shape.rank() - count);
  return front;
}

Reshape complex_reshape(Shape shape) {
  shape.push_back(2);
  return {shape};
}

/// From the elements of a frame, cropped or padded to `length`, to the parts of its spectrum.
Tensor fourier_matrix(Size2 frame, Size2 length) {
  const Size2 bins = {length.height, length.width / 2 + 1};
  if (detail::saturating_multiply(frame.area(), bins.area()) > most_matrix_elements / 2) {
    throw Unsupported(joined("its transform of ", length.area(), " points is too long"));
  }
  Tensor matrix = require(Tensor::allocate({DType::float32, {frame.area(), 2 * bins.area()}}));
  const auto turns = [](std::int64_t steps, std::int64_t period) {
    return static_cast<double>(steps % period) / static_cast<double>(period);
  };
  auto* next = static_cast<float*>(matrix.data());
  for (std::int64_t cell = 0; cell < frame.area(); ++cell) {
    const std::int64_t row = cell / frame.width;
    const std::int64_t column = cell % frame.width;
    const double size = row < length.height && column < length.width ? 1 : 0;
    for (std::int64_t bin = 0; bin < bins.area(); ++bin) {
      const double angle = -2 * std::acos(-1.0) *
                           (turns(row * (bin / bins.width), length.height) +
                            turns(column * (bin % bins.width), length.width));
      *next++ = detail::to_float(size * std::cos(angle));
      *next++ = detail::to_float(size * std::sin(angle));
    }
  }
  return matrix;
}

void translate_fourier(const Node& node) {
  const Shape input = node.input_shape();
  const Dims length = node.dims(1);
  Shape shape = without_last_axes(input, 2);
  const auto is_wild = [](std::int64_t count) { return count < 1 || count > most_matrix_elements; };
  if (length.rank() != 2 || is_wild(length[0]) || is_wild(length[1]) || input.elements() == 0) {
    refuse("it must have two positive lengths, and some input");
  }
  const Size2 frame = {input[input.rank() - 2], input.last()};
  const Indices sides = {node.reshaped_input(0, {shape.elements(), frame.area()}),
                         node.graph.add_internal(fourier_matrix(frame, {length[0], length[1]}))};
  shape.push_back(length[0]);
  shape.push_back(length[1] / 2 + 1);
  node.graph.add_shaped_layer(complex_reshape(shape),
                              {node.graph.add_step(MatMul{}, sides, DType::float32)}, node.outputs);
}

template <int Part>
void translate_part(const Node& node) {
  const std::size_t index = node.graph.add_constant(DType::int32, {}, {Part});
  node.graph.add_shaped_layer(Gather{-1}, {node.input(0), index}, node.outputs);
}

void translate_magnitude(const Node& node) {
  std::size_t tensor = node.graph.add_step(Function{FunctionKind::square}, node.input(0));
  tensor = node.graph.add_step(Reduce{ReduceKind::sum, {-1}}, tensor);
  node.graph.add_shaped_layer(Function{FunctionKind::sqrt}, {tensor}, node.outputs);
}

void translate_complex_squeeze(const Node& node) {
  const auto* options = node.options<schema::Squeeze>();
  const Integers axes = integers_of(options != nullptr ? options->axes() : nullptr);
  node.emit(complex_reshape(without_unit_axes(without_last_axes(node.input_shape(), 1), axes)));
}

constexpr BuiltinRow complex_rows[] = {
    {schema::Builtin::RFFT2D, translate_fourier},
    {schema::Builtin::REAL, translate_part<0>},
    {schema::Builtin::IMAG, translate_part<1>},
    {schema::Builtin::COMPLEX_ABS, translate_magnitude},
    {schema::Builtin::RESHAPE, [](const Node& node) { node.emit(complex_reshape(node.dims(1))); }},
    {schema::Builtin::SQUEEZE, translate_complex_squeeze},
};

}  // namespace

Span<const BuiltinRow> complex_builtins() {
  return complex_rows;
}

}  // namespace qnpu::io
