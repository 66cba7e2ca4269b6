// The definition of an integer LSTM. Gates are Q3.12 before their curve and Q0.15 after it, and the
// cell state is int16 with a scale that is a power of two.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/spec/fixed_functions.hpp"
#include "qnpu/spec/gate_curves.hpp"
#include "qnpu/spec/interpolated.hpp"
#include "qnpu/spec/lstm_real.hpp"

namespace qnpu {

enum class LstmForm : std::uint8_t {
  fixed_point,   ///< gemmlowp's curves, and products of gates that are only shifted
  interpolated,  ///< curves from a table, and products of gates by multipliers
  saturating,    ///< the same, and a gate's recurrent part saturates before it is added
};

namespace reference {

/// A row of int8 weights times codes less their zero point.
template <class Codes>
std::int64_t row_product(const Elements& matrix, std::int64_t row, const Codes& codes,
                         std::int64_t first, std::int64_t count, std::int32_t zero_point) {
  const auto* weights = matrix.plain<std::int8_t>();
  std::int64_t sum = 0;
  for (std::int64_t i = 0, at = row * count; i < count; ++i, ++at) {
    sum += (codes[first + i] - zero_point) * (weights != nullptr ? weights[at] : matrix[at]);
  }
  return sum;
}

}  // namespace reference

struct LstmParams {
  struct Gate {
    Multiplier input;
    Multiplier recurrent;
    Multiplier peephole;
    Multiplier norm;
    /// It stands in for a variance under 1.
    std::int32_t least_variance = 1;
  };

  LstmGeometry geometry;
  LstmForm form = LstmForm::fixed_point;
  Gate gates[lstm::gate_count] = {};
  /// Of the gates' sums, of the peepholes and norms, and of the two products that make a cell.
  OutputStage sum_stage;
  OutputStage inner_stage;
  OutputStage cell_stage;
  Multiplier kept;
  Multiplier admitted;
  Bounds cell_bounds;
  int cell_integer_bits = 3;
  /// From the output gate times the cell's tanh to the hidden state, or to the projection's input.
  Multiplier shown;
  OutputStage shown_stage;
  Multiplier projection;
  OutputStage projection_stage;
  std::int32_t input_zero_point = 0;
  std::int32_t state_zero_point = 0;
  RealLstm in_reals;

  /// One item of the batch, between and within its steps.
  struct Rows {
    std::int16_t* gates[lstm::gate_count];
    std::int16_t* cell;
    std::int16_t* hidden;
    std::int16_t* shown;
  };

  /// Each row has room for whole cache lines.
  Rows carve(Carver& carver) const {
    const auto row = [&](std::int64_t count) { return carver.take<std::int16_t>(count); };
    const std::int64_t cells = geometry.cells;
    return {{row(cells), row(cells), row(cells), row(cells)},
            row(cells),
            row(geometry.width),
            row(cells)};
  }

  std::size_t scratch_bytes() const { return carved_bytes(*this); }

  std::int16_t sigmoid(std::int32_t value) const {
    return static_cast<std::int16_t>(form == LstmForm::fixed_point
                                         ? reference::fixed_point_sigmoid_16(value)
                                         : reference::interpolated_sigmoid({3 << 29, 2}, value));
  }

  std::int16_t tanh(std::int32_t value, int integer_bits = 3) const {
    return static_cast<std::int16_t>(
        form == LstmForm::fixed_point
            ? reference::fixed_point_tanh_16(value, integer_bits)
            : reference::interpolated_tanh({3 << 29, integer_bits - 1}, value));
  }

  /// LiteRT has no tanh for a cell scale under 2^-15, and goes on with what its buffer holds: the
  /// input gate. The product that it adds to such a cell can wrap, too.
  constexpr bool skips_tanh() const {
    return form == LstmForm::fixed_point && cell_integer_bits < 0;
  }

  /// Applies the peephole and the norm, if there are any, to a gate's sums.
  void adjust_gate(const Operands& in, std::size_t gate, std::int64_t item,
                   const Rows& rows) const {
    std::int16_t* values = rows.gates[gate];
    if (geometry.has_peephole(gate)) {
      // The engine walks the cells of all items that it has at once as if they were rows of the
      // hidden state, so with a projection its weights slip and the last cells get none.
      const std::int64_t first = geometry.is_time_major ? item * geometry.cells : 0;
      const std::int64_t reached = (geometry.is_time_major ? geometry.batch : 1) * geometry.width;
      const Elements weights = in[lstm::peephole_of(gate)];
      for (std::int64_t i = 0; i < detail::smaller(geometry.cells, reached - first); ++i) {
        const std::int64_t product = weights[(first + i) % geometry.width] * rows.cell[i];
        values[i] = detail::saturate<std::int16_t>(
            values[i] + inner_stage.unclamped(product, gates[gate].peephole));
      }
    }
    if (geometry.has_norms) {
      normalize(in, gate, values);
    }
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Rows rows = carve(carver);
    const Interval items = part.of(geometry.batch);
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      run_item(in, item, rows, [&](std::int64_t position, const Step& step) {
        write_code(out[0].dtype, out[0].data, position, step.code());
      });
      store_states(rows, item, out);
    }
  }

  void load_states(const Operands& in, std::int64_t item, const Rows& rows) const {
    for (std::int64_t i = 0; i < geometry.width; ++i) {
      rows.hidden[i] = static_cast<std::int16_t>(in[lstm::hidden_state][item * geometry.width + i]);
    }
    std::copy_n(
        static_cast<const std::int16_t*>(in[lstm::cell_state].data()) + item * geometry.cells,
        geometry.cells, rows.cell);
  }

  void store_states(const Rows& rows, std::int64_t item, Outputs out) const {
    for (std::int64_t i = 0; out.size() > 1 && i < geometry.width; ++i) {
      write_code(out[1].dtype, out[1].data, item * geometry.width + i, rows.hidden[i]);
    }
    if (out.size() > 2) {
      std::copy_n(rows.cell, geometry.cells,
                  static_cast<std::int16_t*>(out[2].data) + item * geometry.cells);
    }
  }

  /// The last rescale of an output element, with its cell's gates as notes.
  Step step(const Operands& in, std::int64_t position) const {
    const Traced& traced = traces.get(in, [&](const Operands& plain) {
      return trace(plain);
    })[static_cast<std::size_t>(position)];
    constexpr const char* labels[] = {"input gate, Q0.15", "forget gate, Q0.15", "cell gate, Q0.15",
                                      "output gate, Q0.15"};
    if (!geometry.has_projection) {
      for (std::size_t gate = 0; gate < lstm::gate_count; ++gate) {
        in.note(labels[gate], traced.gates[gate]);
      }
      in.note("cell state", traced.cell);
      in.note(skips_tanh() ? "in place of its tanh" : "its tanh, Q0.15",
              skips_tanh() ? traced.gates[lstm::input_gate] : tanh(traced.cell, cell_integer_bits));
    }
    return traced.step;
  }

  double real(const Operands& in, std::int64_t position) const {
    return in_reals.output(in, position);
  }

  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit visit) const {
    for (std::size_t gate = geometry.first_gate(); gate < lstm::gate_count; ++gate) {
      visit(Rescale::inner(gates[gate].input, sum_stage.rounding));
      visit(Rescale::inner(gates[gate].recurrent, sum_stage.rounding));
    }
    Rescale last{shown, shown_stage, detail::power_of_two(30)};
    last.is_inner = geometry.has_projection;
    visit(last);
    if (geometry.has_projection) {
      visit(Rescale{projection, projection_stage, geometry.cells * 255 * 128});
    }
  }

  struct Traced {
    Step step;
    std::int16_t gates[lstm::gate_count];
    std::int16_t cell;
  };
  Remembered<std::vector<Traced>> traces;

 private:
  std::vector<Traced> trace(const Operands& in) const {
    std::vector<Traced> all(static_cast<std::size_t>(geometry.output.elements()));
    std::vector<char> memory(scratch_bytes());
    Carver carver(memory.data());
    const Rows rows = carve(carver);
    for (std::int64_t item = 0; item < geometry.batch; ++item) {
      run_item(in, item, rows, [&](std::int64_t position, const Step& step) {
        const std::int64_t i = position % geometry.width % geometry.cells;
        all[static_cast<std::size_t>(position)] = {
            step,
            {rows.gates[0][i], rows.gates[1][i], rows.gates[2][i], rows.gates[3][i]},
            rows.cell[i]};
      });
    }
    return all;
  }

  template <class Emit>
  void run_item(const Operands& in, std::int64_t item, const Rows& rows, Emit emit) const {
    load_states(in, item, rows);
    for (std::int64_t time = 0; time < geometry.steps; ++time) {
      const std::int64_t row = geometry.row(item, time);
      for (std::size_t gate = geometry.first_gate(); gate < lstm::output_gate; ++gate) {
        open_gate(in, gate, item, row, rows);
      }
      update_cells(rows);
      open_gate(in, lstm::output_gate, item, row, rows);
      const auto finish = [&](std::int64_t i, const Step& step) {
        rows.hidden[i] = static_cast<std::int16_t>(step.code());
        emit(row * geometry.width + i, step);
      };
      for (std::int64_t i = 0; i < geometry.cells; ++i) {
        const std::int32_t product = rows.gates[lstm::output_gate][i] *
                                     (skips_tanh() ? rows.gates[lstm::input_gate][i]
                                                   : tanh(rows.cell[i], cell_integer_bits));
        const Step step = Step::rescaled(product, shown, shown_stage);
        rows.shown[i] = static_cast<std::int16_t>(step.code());
        if (!geometry.has_projection) {
          finish(i, step);
        }
      }
      for (std::int64_t i = 0; geometry.has_projection && i < geometry.width; ++i) {
        const std::int64_t sum = reference::row_product(in[lstm::projection], i, rows.shown, 0,
                                                        geometry.cells, shown_stage.zero_point);
        finish(i, Step::rescaled(sum, projection, projection_stage,
                                 in.has(lstm::projection_bias) ? in[lstm::projection_bias][i] : 0));
      }
    }
  }

  void open_gate(const Operands& in, std::size_t gate, std::int64_t item, std::int64_t row,
                 const Rows& rows) const {
    using namespace detail;
    std::int16_t* values = rows.gates[gate];
    for (std::int64_t i = 0; i < geometry.cells; ++i) {
      const std::int64_t forward =
          reference::row_product(in[lstm::input_weights + gate], i, in[lstm::input],
                                 row * geometry.depth, geometry.depth, input_zero_point);
      const std::int64_t backward = reference::row_product(
          in[lstm::recurrent_weights + gate], i, rows.hidden, 0, geometry.width, state_zero_point);
      const std::int64_t bias = geometry.has_norms ? 0 : in[lstm::biases + gate][i];
      const std::int64_t first = sum_stage(saturating_add(forward, bias), gates[gate].input);
      const std::int64_t second = form == LstmForm::saturating
                                      ? sum_stage(backward, gates[gate].recurrent)
                                      : sum_stage.unclamped(backward, gates[gate].recurrent);
      values[i] = saturate<std::int16_t>(first + second);
    }
    adjust_gate(in, gate, item, rows);
    for (std::int64_t i = 0; i < geometry.cells; ++i) {
      values[i] = gate == lstm::cell_gate ? tanh(values[i]) : sigmoid(values[i]);
    }
  }

  void update_cells(const Rows& rows) const {
    for (std::int64_t i = 0; i < geometry.cells; ++i) {
      const std::int64_t keep = rows.gates[lstm::forget_gate][i];
      std::int16_t& admit = rows.gates[lstm::input_gate][i];
      admit = geometry.is_coupled ? static_cast<std::int16_t>(reference::q15_one - keep) : admit;
      const std::int64_t fresh = rows.gates[lstm::cell_gate][i];
      std::int64_t added = cell_stage.unclamped(admit * fresh, admitted);
      if (form != LstmForm::interpolated) {
        added = form == LstmForm::saturating ? cell_stage.bounds.clamp(added)
                                             : static_cast<std::int16_t>(added);
      }
      rows.cell[i] = static_cast<std::int16_t>(
          cell_bounds.clamp(cell_stage(keep * rows.cell[i], kept) + added));
    }
  }

  /// With ten more fraction bits. The engine rounds 2^20 / cells down, so its variance is exact
  /// only for a power of two, and its products wrap in int32.
  void normalize(const Operands& in, std::size_t gate, std::int16_t* values) const {
    const std::int64_t cells = geometry.cells;
    std::int64_t sum = 0;
    std::int64_t squares = 0;
    for (std::int64_t i = 0; i < cells; ++i) {
      sum += values[i];
      squares += std::int64_t{values[i]} * values[i];
    }
    const std::int64_t mean = sum * 1024 / cells;
    const auto variance =
        static_cast<std::int32_t>((squares * ((1 << 20) / cells) - mean * mean) / (1 << 20));
    const Multiplier inverse =
        reference::inverse_sqrt(variance < 1 ? gates[gate].least_variance : variance);
    for (std::int64_t i = 0; i < cells; ++i) {
      const std::int64_t unit =
          inner_stage.unclamped(std::int64_t{1024} * values[i] - mean, inverse);
      const std::int64_t weighted =
          static_cast<std::int32_t>(unit * in[lstm::norms + gate][i] + in[lstm::biases + gate][i]);
      values[i] = static_cast<std::int16_t>(
          inner_stage(shift_right(weighted, 10, Direction::nearest_away), gates[gate].norm));
    }
  }
};

}  // namespace qnpu
