// The plain recurrent layer, which engines have in float and as a hybrid.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/spec/lstm_real.hpp"

namespace qnpu {

struct FloatRnnParams {
  enum Input : std::size_t { input, weights, recurrent_weights, bias, state };

  /// `cells` and `width` are the same here.
  LstmGeometry geometry;
  RealProduct product;
  RealRange range;
  bool has_tanh = false;
  Remembered<std::vector<double>> outputs = {};

  /// Room for an input row, the state and the next state.
  std::int64_t room() const { return geometry.depth + 2 * geometry.cells; }
  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(room()) * sizeof(double) + memory_alignment;
  }

  /// Emits as `RealLstm::run_item` does.
  template <class Emit>
  void compute(const Operands& in, Interval items, double* values, Emit emit) const {
    const std::int64_t cells = geometry.cells;
    double* hidden = values + geometry.depth;
    double* next = hidden + cells;
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      bool is_in_doubt = false;
      RealLstm::read(in[state], item, cells, next);
      for (std::int64_t time = 0; time < geometry.steps; ++time) {
        const std::int64_t row = geometry.row(item, time);
        RealLstm::read(in[input], row, geometry.depth, values);
        std::swap(hidden, next);
        is_in_doubt = product.quantize(values, geometry.depth, 0x1p-15) || is_in_doubt;
        is_in_doubt = product.quantize(hidden, cells, RealLstm::state_window) || is_in_doubt;
        for (std::int64_t i = 0; i < cells; ++i) {
          const double sum = in[bias].value(i) +
                             RealProduct::dot(in[weights], i, values, geometry.depth) +
                             RealProduct::dot(in[recurrent_weights], i, hidden, cells);
          next[i] = has_tanh ? std::tanh(sum) : within(range, sum);
          emit(0U, row * cells + i, next[i], is_in_doubt);
        }
      }
      for (std::int64_t i = 0; i < cells; ++i) {
        emit(1U, item * cells + i, next[i], is_in_doubt);
      }
    }
  }

  template <class Emit>
  void compute_all(const Operands& in, Emit emit) const {
    std::vector<double> values(static_cast<std::size_t>(room()));
    compute(in, {0, geometry.batch}, values.data(), emit);
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    compute(in, part.of(geometry.batch), Carver(scratch).take<double>(room()), StoreFloats{out});
  }

  double real(const Operands& in, std::int64_t position) const {
    return outputs.get(in, [&](const Operands& plain) {
      return first_output(geometry.output.elements(), [&](auto emit) { compute_all(plain, emit); });
    })[static_cast<std::size_t>(position)];
  }
  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit /*visit*/) const {}

  bool spread(const Operands& in, Span<Spread> elements, std::size_t output = 0) const {
    spread_of_recurrence(elements, output, [&](auto emit) { compute_all(in, emit); });
    return true;
  }
};

/// `state = activation(weights x input + recurrent weights x state + bias)` at each step. The input
/// is as an LSTM's. With integer weights it is hybrid.
struct FloatRnn {
  bool time_major = false;
  /// It stands in for `activation`.
  bool tanh = false;
  FusedActivation activation = Activation::none;
  bool asymmetric = false;

  static constexpr const char* name() { return "float_rnn"; }
  static constexpr Port inputs[] = {
      {"the input", ports::float32, Scales::any},
      {"the matrix", real_weight_types, Scales::at_most_one, Port::constant},
      {"the recurrent matrix", real_weight_types, Scales::at_most_one, Port::constant},
      {"the bias", ports::float32, Scales::unread, Port::constant},
      {"the state", ports::float32, Scales::any, Port::state}};
  static constexpr Port outputs[] = {
      {"the output", ports::float32, Scales::unread},
      {"the next state", ports::float32, Scales::unread, Port::state | Port::optional}};
  static constexpr Signature signature = {inputs, outputs, {"in_float", ""}};
  template <class List>
  void attributes(List& list) {
    list.optional("time_major", time_major);
    list.optional("tanh", tanh);
    list.optional("activation", activation);
    list.optional("asymmetric", asymmetric);
  }
  static std::int64_t terms(Inputs given) { return given[0].shape.last() + given[3].elements(); }

  Result<LstmGeometry> geometry(Inputs given) const {
    QNPU_LET(found, LstmGeometry::of_input(name(), given[0].shape, given[2].shape, time_major));
    const std::int64_t cells = found.cells;
    const Shape shapes[] = {{cells, found.depth}, {cells, cells}, {cells}, {found.batch, cells}};
    for (std::size_t i = 1; i < given.size(); ++i) {
      QNPU_TRY(check_same_shape(name(), inputs[i].role, given[i].shape, shapes[i - 1]));
    }
    return found;
  }

  Result<std::vector<Shape>> output_shapes(Inputs given) const {
    QNPU_LET(found, geometry(given));
    return std::vector<Shape>{found.output, given[FloatRnnParams::state].shape};
  }

  Result<FloatRnnParams> derive(Inputs given, Outputs results, const Engine& engine) const {
    QNPU_LET(found, geometry(given));
    QNPU_TRY(check_same_shape(name(), "the output", results[0].shape, found.output));
    if (results.size() > 1) {
      QNPU_TRY(check_next_state(name(), outputs[1].role, results[1], given[FloatRnnParams::state]));
    }
    QNPU_TRY(check_real_weights(name(), inputs[1].role, given[1]));
    QNPU_TRY(check_real_weights(name(), inputs[2].role, given[2]));
    if (tanh && activation != Activation::none) {
      return invalid(name(), "it takes tanh or another activation, and has both");
    }
    QNPU_LET(range, real_range(name(), activation));
    QNPU_TRY(choose_rule(engine, name(), signature.words, DType::float32).status());
    return FloatRnnParams{found, {RealProduct::kind_for(given[1], asymmetric)}, range, tanh};
  }
};

}  // namespace qnpu
