// A window along one axis, for the windows that are composed of the operators on images.
#pragma once

#include "models/graph.hpp"

namespace qnpu::io {

struct Slide {
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  /// The padding. That of a transposed convolution is cut from its output.
  std::int64_t before = 0;
  std::int64_t after = 0;
  bool is_transposed = false;

  std::int64_t reach() const { return (taps - 1) * dilation + 1; }
  bool is_oversized() const { return reach() > before + inputs + after; }
  bool is_inside(std::int64_t cell) const { return cell >= 0 && cell < inputs; }

  /// The input cell that a tap meets, which may lie outside.
  std::int64_t cell(std::int64_t output, std::int64_t tap) const {
    const std::int64_t shift = tap * dilation - before;
    if (!is_transposed) {
      return output * stride + shift;
    }
    return (output - shift) % stride == 0 ? (output - shift) / stride : -1;
  }

  /// `[outputs, taps]`. A tap that meets nothing has the index just past the input.
  std::size_t add_cells(Graph& graph) const {
    graph.charge(static_cast<std::size_t>(checked_bytes({DType::int64, {outputs, taps}})));
    Integers cells;
    for (std::int64_t i = 0; i < outputs * taps; ++i) {
      const std::int64_t met = cell(i / taps, i % taps);
      cells.push_back(is_inside(met) ? met : inputs);
    }
    return graph.add_constant(DType::int64, {outputs, taps}, cells);
  }
};

}  // namespace qnpu::io
