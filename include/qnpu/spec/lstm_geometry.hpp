// What the integer and the float LSTM share: their tensors, in TFLite's order, and their shapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/spec/contract.hpp"

namespace qnpu {

/// The positions of an LSTM's inputs. Where a name stands for several, add the `Gate`.
namespace lstm {

enum Gate : std::size_t { input_gate, forget_gate, cell_gate, output_gate, gate_count };

inline constexpr std::size_t input = 0;
inline constexpr std::size_t input_weights = 1;
inline constexpr std::size_t recurrent_weights = 5;
inline constexpr std::size_t peepholes = 9;
inline constexpr std::size_t biases = 12;
inline constexpr std::size_t projection = 16;
inline constexpr std::size_t projection_bias = 17;
inline constexpr std::size_t hidden_state = 18;
inline constexpr std::size_t cell_state = 19;
inline constexpr std::size_t norms = 20;
inline constexpr std::size_t input_count = 24;

/// The cell gate has none.
constexpr std::size_t peephole_of(std::size_t gate) {
  return peepholes + detail::smaller<std::size_t>(gate, 2);
}

/// The types and the quantization of each kind of tensor.
struct PortKinds {
  Port activation;
  Port weights;
  Port vector;
  Port bias;
  Port cell;
};

struct PortLists {
  Port inputs[input_count];
  Port outputs[3];
};

constexpr PortLists ports_of(const PortKinds& kinds) {
  const auto port = [](const char* role, const Port& kind, int flags) {
    return Port{role, kind.types, kind.scales, flags};
  };
  constexpr int fixed = Port::constant;
  constexpr int spare = Port::constant | Port::optional;
  return {{port("the input", kinds.activation, 0),
           port("the input gate's matrix", kinds.weights, spare),
           port("the forget gate's matrix", kinds.weights, fixed),
           port("the cell gate's matrix", kinds.weights, fixed),
           port("the output gate's matrix", kinds.weights, fixed),
           port("the input gate's recurrent matrix", kinds.weights, spare),
           port("the forget gate's recurrent matrix", kinds.weights, fixed),
           port("the cell gate's recurrent matrix", kinds.weights, fixed),
           port("the output gate's recurrent matrix", kinds.weights, fixed),
           port("the input gate's peephole", kinds.vector, spare),
           port("the forget gate's peephole", kinds.vector, spare),
           port("the output gate's peephole", kinds.vector, spare),
           port("the input gate's bias", kinds.bias, spare),
           port("the forget gate's bias", kinds.bias, fixed),
           port("the cell gate's bias", kinds.bias, fixed),
           port("the output gate's bias", kinds.bias, fixed),
           port("the projection", kinds.weights, spare),
           port("the projection's bias", kinds.bias, spare),
           port("the hidden state", kinds.activation, Port::state),
           port("the cell state", kinds.cell, Port::state),
           port("the input gate's norm", kinds.vector, spare),
           port("the forget gate's norm", kinds.vector, spare),
           port("the cell gate's norm", kinds.vector, spare),
           port("the output gate's norm", kinds.vector, spare)},
          {port("the output", kinds.activation, 0),
           port("the next hidden state", kinds.activation, Port::state | Port::optional),
           port("the next cell state", kinds.cell, Port::state | Port::optional)}};
}

}  // namespace lstm

/// An output that holds the state for the next call must be like the input that held it for this.
inline Status check_next_state(const char* subject, const char* role, const TensorInfo& next,
                               const TensorInfo& state) {
  QNPU_TRY(check_dtype(subject, role, next.dtype, state.dtype));
  QNPU_TRY(check_same_shape(subject, role, next.shape, state.shape));
  return next.quant == state.quant
             ? Status{}
             : invalid(subject, "{} must have the scale and zero point of the one before", role);
}

struct LstmGeometry {
  std::int64_t batch = 0;
  std::int64_t steps = 1;
  std::int64_t depth = 0;
  std::int64_t cells = 0;
  /// Of the output and the hidden state: `cells`, unless there is a projection.
  std::int64_t width = 0;
  /// It also holds for a single step.
  bool is_time_major = false;
  /// There is no input gate, and one less the forget gate stands in.
  bool is_coupled = false;
  bool has_peepholes = false;
  bool has_projection = false;
  bool has_norms = false;
  Shape output;

  /// What follows from the input and a recurrent matrix alone.
  static Result<LstmGeometry> of_input(const char* subject, const Shape& shape, const Shape& matrix,
                                       bool time_major) {
    QNPU_TRY(check_shape(subject, "the input", shape));
    if (shape.rank() < 2 || shape.rank() > 3 || matrix.given_rank() != 2) {
      return invalid(subject, "the input has {} axes and a matrix {}; they must have 2 or 3, and 2",
                     shape.rank(), matrix.given_rank());
    }
    LstmGeometry found;
    found.is_time_major = time_major || shape.rank() == 2;
    found.batch = shape[found.is_time_major ? shape.rank() - 2 : 0];
    found.steps = shape.rank() == 2 ? 1 : shape[time_major ? 0 : 1];
    found.depth = shape.last();
    found.cells = matrix[0];
    found.width = matrix[1];
    found.output = shape;
    found.output[shape.rank() - 1] = found.width;
    QNPU_TRY(check_shape(subject, "the output", found.output));
    return found;
  }

  static Result<LstmGeometry> of(const char* subject, Ports ports, Inputs inputs, bool time_major) {
    const Shape& matrix = inputs[lstm::recurrent_weights + lstm::output_gate].shape;
    QNPU_LET(found, of_input(subject, inputs[lstm::input].shape, matrix, time_major));
    const auto has = [&](std::size_t position) { return !is_absent(input_at(inputs, position)); };
    found.is_coupled = !has(lstm::input_weights);
    found.has_peepholes = has(lstm::peephole_of(lstm::output_gate));
    found.has_projection = has(lstm::projection);
    found.has_norms = has(lstm::norms + lstm::forget_gate);
    if (found.cells < 1 || found.width < 1 ||
        (!found.has_projection && found.cells != found.width)) {
      return invalid(subject, "{} cells cannot give a hidden state of {} without a projection",
                     found.cells, found.width);
    }
    QNPU_TRY(found.check_inputs(subject, ports, inputs));
    return found;
  }

  /// Of the input and the output, whose last axis is a row.
  constexpr std::int64_t row(std::int64_t item, std::int64_t time) const {
    return is_time_major ? time * batch + item : item * steps + time;
  }
  constexpr bool is_plain() const {
    return !(is_coupled || has_peepholes || has_projection || has_norms);
  }
  constexpr std::size_t first_gate() const { return is_coupled ? 1 : 0; }
  constexpr bool has_peephole(std::size_t gate) const {
    return has_peepholes && gate != lstm::cell_gate;
  }

  std::vector<Shape> shapes(Inputs inputs) const {
    return {output, inputs[lstm::hidden_state].shape, inputs[lstm::cell_state].shape};
  }

  Status check_outputs(const char* subject, Ports ports, Inputs inputs, Outputs outputs) const {
    QNPU_TRY(check_same_shape(subject, "the output", outputs[0].shape, output));
    for (std::size_t i = 1; i < outputs.size(); ++i) {
      QNPU_TRY(
          check_next_state(subject, ports[i].role, outputs[i], inputs[lstm::hidden_state + i - 1]));
    }
    return {};
  }

  static std::int64_t terms(Inputs inputs) {
    using namespace lstm;
    return 4 * (inputs[input].shape.last() + inputs[recurrent_weights + output_gate].shape[0] + 64);
  }

 private:
  Status check_inputs(const char* subject, Ports ports, Inputs inputs) const {
    using namespace lstm;
    const auto check = [&](std::size_t position, bool is_wanted, const Shape& shape) {
      const AnyConstView given = input_at(inputs, position);
      if (is_absent(given) == is_wanted) {
        return invalid(subject, is_wanted ? "{} is missing" : "{} is given, and has no use here",
                       ports[position].role);
      }
      return is_wanted ? check_same_shape(subject, ports[position].role, given.shape, shape)
                       : Status{};
    };
    for (std::size_t gate = 0; gate < gate_count; ++gate) {
      const bool exists = gate >= first_gate();
      QNPU_TRY(check(input_weights + gate, exists, {cells, depth}));
      QNPU_TRY(check(recurrent_weights + gate, exists, {cells, width}));
      QNPU_TRY(check(peephole_of(gate), exists && has_peepholes, {cells}));
      QNPU_TRY(check(biases + gate, exists, {cells}));
      QNPU_TRY(check(norms + gate, exists && has_norms, {cells}));
    }
    QNPU_TRY(check(projection, has_projection, {width, cells}));
    QNPU_TRY(
        check(projection_bias, has_projection && !is_absent(inputs[projection_bias]), {width}));
    for (const std::size_t state : {hidden_state, cell_state}) {
      const std::int64_t count = state == cell_state ? cells : width;
      if (inputs[state].shape.elements() != detail::saturating_multiply(batch, count)) {
        return invalid(subject, "{} has {} elements, and must have {} rows of {}",
                       ports[state].role, inputs[state].shape.elements(), batch, count);
      }
    }
    return {};
  }
};

}  // namespace qnpu
