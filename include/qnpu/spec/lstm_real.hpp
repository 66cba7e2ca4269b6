// An LSTM in double: the true result of an integer one, and the definition of a float or hybrid
// one.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "qnpu/spec/dynamic_range.hpp"
#include "qnpu/spec/lstm_geometry.hpp"

namespace qnpu {

/// An element of a recurrence depends on all before it, so the first question works them all out
/// and the rest are answered from here. It is for one thread, and for elements that do not change.
template <class Value>
class Remembered {
 public:
  /// `make` gets operands that nobody observes.
  template <class Make>
  const Value& get(const Operands& in, Make make) const {
    if (kept_ == nullptr) {
      kept_ = std::make_shared<Kept>();
    }
    bool is_same = kept_->inputs.size() == in.size();
    for (std::size_t i = 0; is_same && i < in.size(); ++i) {
      is_same = kept_->inputs[i].data == in[i].data();
    }
    if (!is_same) {
      kept_->inputs.clear();
      for (std::size_t i = 0; i < in.size(); ++i) {
        kept_->inputs.emplace_back(in[i].data(), in[i].info());
      }
      kept_->value = make(Operands(kept_->inputs));
    }
    return kept_->value;
  }

 private:
  struct Kept {
    std::vector<AnyConstView> inputs;
    Value value;
  };
  mutable std::shared_ptr<Kept> kept_;
};

/// A vector times matrices, as a float kernel or a hybrid one multiplies them.
struct RealProduct {
  enum class Kind : std::uint8_t { plain, symmetric, asymmetric };
  Kind kind = Kind::plain;

  static Kind kind_for(const TensorInfo& weights, bool is_asymmetric) {
    return is_float(weights.dtype) ? Kind::plain
                                   : (is_asymmetric ? Kind::asymmetric : Kind::symmetric);
  }

  /// Replaces the vector by what its codes stand for. Returns whether one lay near a tie.
  bool quantize(double* values, std::int64_t count, double window) const {
    if (kind == Kind::plain) {
      return false;
    }
    const DynamicRange range = DynamicRange::of(values, count, 1, kind == Kind::asymmetric);
    bool is_in_doubt = false;
    for (std::int64_t i = 0; i < count; ++i) {
      const float value = detail::to_float(values[i]);
      is_in_doubt = is_in_doubt || range.is_near_tie(value, window);
      values[i] = (range.code(value) - range.zero_point) * detail::widen(range.scale);
    }
    return is_in_doubt;
  }

  /// With one row of a matrix whose scales, if any, follow its rows and have no zero point.
  static double dot(const Elements& matrix, std::int64_t row, const double* values,
                    std::int64_t count) {
    const auto* floats = matrix.plain<float>();
    const auto* codes = matrix.plain<std::int8_t>();
    double sum = 0;
    for (std::int64_t i = 0, at = row * count; i < count; ++i, ++at) {
      sum += values[i] * (floats != nullptr  ? detail::widen(floats[at])
                          : codes != nullptr ? codes[at]
                                             : matrix.value(at));
    }
    return sum * detail::widen(matrix.info().quant.scale(row));
  }
};

/// Fills the spreads of one output from `compute(emit)`, which emits as `RealLstm::run_item` does.
/// Errors feed back, so the margin is 2^-16 of the output's largest value, and 2^-6 of it from
/// where a hybrid kernel could have quantized a value otherwise.
template <class Compute>
void spread_of_recurrence(Span<Spread> elements, std::size_t output, Compute compute) {
  double largest = 0;
  compute([&](std::size_t which, std::int64_t position, double value, bool is_in_doubt) {
    if (which == output) {
      elements[static_cast<std::size_t>(position)] = {value, is_in_doubt ? 0x1p-6 : 0x1p-16};
      largest = detail::is_finite(value) ? detail::larger(largest, std::abs(value)) : largest;
    }
  });
  for (Spread& element : elements) {
    const auto [value, share] = element;
    element = {value - share * largest, value + share * largest};
  }
}

/// The elements of the first output of such a `compute`.
template <class Compute>
std::vector<double> first_output(std::int64_t count, Compute compute) {
  std::vector<double> all(static_cast<std::size_t>(count));
  compute([&](std::size_t which, std::int64_t position, double value, bool /*is_in_doubt*/) {
    if (which == 0) {
      all[static_cast<std::size_t>(position)] = value;
    }
  });
  return all;
}

/// The `emit` that writes float32 outputs, of which the last may be left out.
struct StoreFloats {
  Outputs out;

  void operator()(std::size_t which, std::int64_t position, double value,
                  bool /*is_in_doubt*/) const {
    if (which < out.size()) {
      static_cast<float*>(out[which].data)[position] = detail::to_float(value);
    }
  }
};

struct RealLstm {
  LstmGeometry geometry;
  /// 0 for none.
  double cell_clip = 0;
  double projection_clip = 0;
  RealProduct product = {};
  /// The real number for a code of 1 in each gate's bias, and in the projection's.
  double bias_units[lstm::gate_count + 1] = {1, 1, 1, 1, 1};

  /// The state is off by up to about 2^-18 of its range, which is this many of 127 steps.
  static constexpr double state_window = 0x1p-11;

  struct Rows {
    double* gates;
    double* cell;
    double* hidden;
    double* vector;
  };

  Rows carve(Carver& carver) const {
    const std::int64_t longest =
        detail::larger(geometry.depth, detail::larger(geometry.cells, geometry.width));
    return {carver.take<double>(4 * geometry.cells), carver.take<double>(geometry.cells),
            carver.take<double>(geometry.width), carver.take<double>(longest)};
  }

  /// Calls `emit(output, position, value, is_in_doubt)` for every element of one item of the batch.
  /// It is in doubt once a hybrid kernel has met a value that it could have quantized otherwise.
  template <class Emit>
  void run_item(const Operands& in, std::int64_t item, const Rows& rows, Emit emit) const {
    const std::int64_t cells = geometry.cells;
    const std::int64_t width = geometry.width;
    read(in[lstm::hidden_state], item, width, rows.hidden);
    read(in[lstm::cell_state], item, cells, rows.cell);
    bool is_in_doubt = false;
    for (std::int64_t time = 0; time < geometry.steps; ++time) {
      const std::int64_t row = geometry.row(item, time);
      is_in_doubt = sum_gates(in, row, rows) || is_in_doubt;
      is_in_doubt = advance(in, rows) || is_in_doubt;
      for (std::int64_t i = 0; i < width; ++i) {
        emit(0U, row * width + i, rows.hidden[i], is_in_doubt);
      }
    }
    for (std::int64_t i = 0; i < width; ++i) {
      emit(1U, item * width + i, rows.hidden[i], is_in_doubt);
    }
    for (std::int64_t i = 0; i < cells; ++i) {
      emit(2U, item * cells + i, rows.cell[i], is_in_doubt);
    }
  }

  /// The same for all items, with memory of its own.
  template <class Emit>
  void run_all(const Operands& in, Emit emit) const {
    std::vector<char> memory(carved_bytes(*this));
    Carver carver(memory.data());
    const Rows rows = carve(carver);
    for (std::int64_t item = 0; item < geometry.batch; ++item) {
      run_item(in, item, rows, emit);
    }
  }

  double output(const Operands& in, std::int64_t position) const {
    return outputs.get(in, [&](const Operands& plain) {
      return first_output(geometry.output.elements(), [&](auto emit) { run_all(plain, emit); });
    })[static_cast<std::size_t>(position)];
  }

  static void read(const Elements& tensor, std::int64_t row, std::int64_t count, double* values) {
    for (std::int64_t i = 0; i < count; ++i) {
      values[i] = tensor.real(row * count + i);
    }
  }

  Remembered<std::vector<double>> outputs = {};

 private:
  static double clipped(double value, double clip) {
    return clip > 0 ? detail::clamped(value, -clip, clip) : value;
  }

  double* gate_row(const Rows& rows, std::size_t gate) const {
    return rows.gates + static_cast<std::int64_t>(gate) * geometry.cells;
  }

  bool sum_gates(const Operands& in, std::int64_t row, const Rows& rows) const {
    read(in[lstm::input], row, geometry.depth, rows.vector);
    const bool doubts_input = product.quantize(rows.vector, geometry.depth, 0x1p-15);
    const bool doubts_state = product.quantize(rows.hidden, geometry.width, state_window);
    for (std::size_t gate = geometry.first_gate(); gate < lstm::gate_count; ++gate) {
      for (std::int64_t i = 0; i < geometry.cells; ++i) {
        gate_row(rows, gate)[i] =
            RealProduct::dot(in[lstm::input_weights + gate], i, rows.vector, geometry.depth) +
            RealProduct::dot(in[lstm::recurrent_weights + gate], i, rows.hidden, geometry.width);
      }
    }
    return doubts_input || doubts_state;
  }

  /// From a gate's sums to its values.
  const double* finish_gate(const Operands& in, std::size_t gate, const Rows& rows) const {
    double* values = gate_row(rows, gate);
    const auto count = static_cast<double>(geometry.cells);
    double mean = 0;
    double squares = 0;
    for (std::int64_t i = 0; i < geometry.cells; ++i) {
      values[i] +=
          geometry.has_peephole(gate) ? in[lstm::peephole_of(gate)].real(i) * rows.cell[i] : 0;
      mean += values[i] / count;
    }
    for (std::int64_t i = 0; i < geometry.cells; ++i) {
      squares += (values[i] - mean) * (values[i] - mean);
    }
    const double deviation = std::sqrt(squares / count + 1e-8);
    for (std::int64_t i = 0; i < geometry.cells; ++i) {
      const double sum =
          in[lstm::biases + gate].value(i) * bias_units[gate] +
          (geometry.has_norms ? (values[i] - mean) / deviation * in[lstm::norms + gate].real(i)
                              : values[i]);
      values[i] = gate == lstm::cell_gate ? std::tanh(sum) : 1 / (1 + std::exp(-sum));
    }
    return values;
  }

  bool advance(const Operands& in, const Rows& rows) const {
    const double* admit = geometry.is_coupled ? nullptr : finish_gate(in, lstm::input_gate, rows);
    const double* keep = finish_gate(in, lstm::forget_gate, rows);
    const double* fresh = finish_gate(in, lstm::cell_gate, rows);
    for (std::int64_t i = 0; i < geometry.cells; ++i) {
      const double share = admit != nullptr ? admit[i] : 1 - keep[i];
      rows.cell[i] = clipped(keep[i] * rows.cell[i] + share * fresh[i], cell_clip);
    }
    const double* show = finish_gate(in, lstm::output_gate, rows);
    double* shown = geometry.has_projection ? rows.vector : rows.hidden;
    for (std::int64_t i = 0; i < geometry.cells; ++i) {
      shown[i] = show[i] * std::tanh(rows.cell[i]);
    }
    if (!geometry.has_projection) {
      return false;
    }
    const bool is_in_doubt = product.quantize(shown, geometry.cells, state_window);
    for (std::int64_t i = 0; i < geometry.width; ++i) {
      const double bias = in.has(lstm::projection_bias) ? in[lstm::projection_bias].value(i) : 0;
      rows.hidden[i] = clipped(RealProduct::dot(in[lstm::projection], i, shown, geometry.cells) +
                                   bias * bias_units[lstm::gate_count],
                               projection_clip);
    }
    return is_in_doubt;
  }
};

}  // namespace qnpu
