// Runs lstm and svdf on int8 as matrix products, and vector steps between them. An LSTM multiplies
// its input a strip of steps ahead, since that does not depend on its state.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/kernels/gemm/plan.hpp"
#include "qnpu/kernels/recurrent/job.hpp"
#include "qnpu/spec/lstm_params.hpp"
#include "qnpu/spec/svdf.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/recurrent/run.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Weights = ConstantMatrix>
class LstmKernel {
 public:
  using Params = LstmParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    params_ = &params;
    isa_ = isa;
    return inputs[lstm::input].dtype == DType::int8 && derive_rescales() && pack(Operands(inputs));
  }

  struct Scratch {
    LstmParams::Rows rows;
    std::int8_t* shown;
    simd::MatrixScratch forward;
    simd::MatrixScratch backward;
    simd::MatrixScratch projection;
  };
  Scratch carve(Carver& carver) const {
    const LstmGeometry& geometry = params_->geometry;
    return {params_->carve(carver), carver.take<std::int8_t>(geometry.cells),
            forward_.lay_out_scratch(carver, smaller(geometry.steps, simd::matrix_strip_rows)),
            backward_.lay_out_scratch(carver, 1), projection_.lay_out_scratch(carver, 1)};
  }
  std::size_t scratch_bytes() const { return carved_bytes(*this); }

  /// Only the items of a batch can be shared out.
  std::int64_t cost() const {
    const LstmGeometry& geometry = params_->geometry;
    return geometry.batch == 1 ? 0
                               : saturating_multiply(geometry.output.elements(),
                                                     30 + geometry.depth + geometry.cells);
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    const LstmGeometry& geometry = params_->geometry;
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const auto* input = static_cast<const std::int8_t*>(in[lstm::input].data());
    const Interval items = part.of(geometry.batch);
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      params_->load_states(in, item, own.rows);
      const auto* hidden =
          static_cast<const std::int8_t*>(in[lstm::hidden_state].data()) + item * geometry.width;
      for (std::int64_t time = 0; time < geometry.steps; ++time) {
        const std::int64_t row = geometry.row(item, time);
        const std::int64_t within = time % simd::matrix_strip_rows;
        if (within == 0) {
          forward_.multiply({input + row * geometry.depth,
                             smaller(simd::matrix_strip_rows, geometry.steps - time),
                             geometry.row(0, 1) * geometry.depth},
                            own.forward);
        }
        backward_.multiply({hidden, 1}, own.backward);
        auto* output = static_cast<std::int8_t*>(out[0].data) + row * geometry.width;
        with_tier(isa_, [&](auto tier) {
          advance<decltype(tier)>(in, item, own, own.forward.sums + within * forward_.pitch());
        });
        narrow(own.rows.hidden, geometry.width, output);
        hidden = output;
      }
      params_->store_states(own.rows, item, out);
    }
  }

 private:
  static void narrow(const std::int16_t* codes, std::int64_t count, std::int8_t* bytes) {
    std::transform(codes, codes + count, bytes,
                   [](std::int16_t code) { return static_cast<std::int8_t>(code); });
  }

  bool derive_rescales() {
    const LstmParams& params = *params_;
    const Bounds int16 = bounds_of(DType::int16);
    bool is_exact = true;
    const auto rescale = [&](const OutputStage& stage, Multiplier factor, Bounds total) {
      const auto made = simd::RowRescale::of(stage, factor, total);
      is_exact = is_exact && made.is_exact();
      return made;
    };
    // Beyond these bounds a term saturates its sum, whatever the other.
    OutputStage second = params.sum_stage;
    second.bounds = params.form == LstmForm::saturating ? int16 : Bounds{-65536, 65536};
    for (std::size_t gate = params.geometry.first_gate(); gate < lstm::gate_count; ++gate) {
      inputs_[gate] = rescale(params.sum_stage, params.gates[gate].input, int16);
      recurrents_[gate] = rescale(second, params.gates[gate].recurrent, int16);
    }
    kept_ = rescale(params.cell_stage, params.kept, int16);
    OutputStage added = params.cell_stage;
    added.bounds = params.form == LstmForm::saturating ? int16 : Bounds{-(1 << 30), 1 << 30};
    admitted_ = rescale(added, params.admitted, params.cell_bounds);
    admitted_.wraps = params.form == LstmForm::fixed_point;
    shown_ = rescale(params.shown_stage, params.shown, int16);
    if (params.geometry.has_projection) {
      projected_ = rescale(params.projection_stage, params.projection, int16);
    }
    return is_exact;
  }

  /// The gates' matrices are multiplied as one.
  bool pack(const Operands& in) {
    const LstmGeometry& geometry = params_->geometry;
    std::vector<std::int8_t> forward;
    std::vector<std::int8_t> backward;
    std::vector<std::int64_t> biases;
    const auto append = [&](std::vector<std::int8_t>& all, std::size_t position) {
      const auto* codes = static_cast<const std::int8_t*>(in[position].data());
      all.insert(all.end(), codes, codes + in[position].info().shape.elements());
    };
    for (std::size_t gate = geometry.first_gate(); gate < lstm::gate_count; ++gate) {
      append(forward, lstm::input_weights + gate);
      append(backward, lstm::recurrent_weights + gate);
      for (std::int64_t i = 0; i < geometry.cells; ++i) {
        biases.push_back(geometry.has_norms ? 0 : in[lstm::biases + gate][i]);
      }
    }
    const auto columns = static_cast<std::int64_t>(biases.size());
    if (!forward_.pack({forward.data(), columns, geometry.depth}, geometry.depth,
                       params_->input_zero_point, isa_) ||
        !forward_.add_biases(biases) ||
        !backward_.pack({backward.data(), columns, geometry.width}, geometry.width,
                        params_->state_zero_point, isa_)) {
      return false;
    }
    biases.clear();
    for (std::int64_t i = 0; in.has(lstm::projection_bias) && i < geometry.width; ++i) {
      biases.push_back(in[lstm::projection_bias][i]);
    }
    return !geometry.has_projection ||
           (projection_.pack({in[lstm::projection].data(), geometry.width, geometry.cells},
                             geometry.cells, params_->shown_stage.zero_point, isa_) &&
            projection_.add_biases(biases));
  }

  template <class Tier>
  void tanh(const std::int16_t* values, int integer_bits, std::int16_t* results) const {
    const std::int64_t cells = params_->geometry.cells;
    if (params_->form == LstmForm::fixed_point) {
      return simd::gate_tanh<Tier>(values, integer_bits, results, cells);
    }
    std::transform(values, values + cells, results,
                   [&](std::int16_t value) { return params_->tanh(value, integer_bits); });
  }

  template <class Tier>
  void open_gate(const Operands& in, std::size_t gate, std::int64_t item, const Scratch& own,
                 const std::int32_t* forward) const {
    const std::int64_t cells = params_->geometry.cells;
    const auto first = static_cast<std::int64_t>(gate - params_->geometry.first_gate()) * cells;
    std::int16_t* values = own.rows.gates[gate];
    simd::add_rescaled_sums<Tier>(inputs_[gate], forward + first, nullptr, values, cells);
    simd::add_rescaled_sums<Tier>(recurrents_[gate], own.backward.sums + first, values, values,
                                  cells);
    params_->adjust_gate(in, gate, item, own.rows);
    if (gate == lstm::cell_gate) {
      tanh<Tier>(values, 3, values);
    } else if (params_->form == LstmForm::fixed_point) {
      simd::gate_sigmoid<Tier>(values, cells);
    } else {
      std::transform(values, values + cells, values,
                     [&](std::int16_t value) { return params_->sigmoid(value); });
    }
  }

  template <class Tier>
  void advance(const Operands& in, std::int64_t item, const Scratch& own,
               const std::int32_t* forward) const {
    using simd::add_rescaled_products;
    const LstmGeometry& geometry = params_->geometry;
    const std::int64_t cells = geometry.cells;
    const LstmParams::Rows& rows = own.rows;
    const auto [admit, keep, fresh, show] = rows.gates;
    for (std::size_t gate = geometry.first_gate(); gate < lstm::output_gate; ++gate) {
      open_gate<Tier>(in, gate, item, own, forward);
    }
    for (std::int64_t i = 0; geometry.is_coupled && i < cells; ++i) {
      admit[i] = static_cast<std::int16_t>(reference::q15_one - keep[i]);
    }
    add_rescaled_products<Tier>(kept_, keep, rows.cell, nullptr, rows.cell, cells);
    add_rescaled_products<Tier>(admitted_, admit, fresh, rows.cell, rows.cell, cells);
    open_gate<Tier>(in, lstm::output_gate, item, own, forward);
    if (!params_->skips_tanh()) {
      tanh<Tier>(rows.cell, params_->cell_integer_bits, rows.shown);
    }
    add_rescaled_products<Tier>(shown_, show, params_->skips_tanh() ? admit : rows.shown, nullptr,
                                geometry.has_projection ? rows.shown : rows.hidden, cells);
    if (geometry.has_projection) {
      narrow(rows.shown, cells, own.shown);
      projection_.multiply({own.shown, 1}, own.projection);
      simd::add_rescaled_sums<Tier>(projected_, own.projection.sums, nullptr, rows.hidden,
                                    geometry.width);
    }
  }

  const Params* params_ = nullptr;
  Isa isa_ = Isa::reference;
  Weights forward_;
  Weights backward_;
  Weights projection_;
  simd::RowRescale inputs_[lstm::gate_count];
  simd::RowRescale recurrents_[lstm::gate_count];
  simd::RowRescale kept_;
  simd::RowRescale admitted_;
  simd::RowRescale shown_;
  simd::RowRescale projected_;
};

template <class Weights = ConstantMatrix>
class SvdfKernel {
 public:
  using Params = SvdfParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    params_ = params;
    isa_ = isa;
    const Operands in(inputs);
    const std::int64_t length = params.rank * params.memory;
    for (std::int64_t unit = 0; unit < params.units(); ++unit) {
      std::int64_t start = in.has(Params::bias) ? in[Params::bias][unit] : 0;
      for (std::int64_t i = unit * length; i < (unit + 1) * length; ++i) {
        time_weights_.push_back(static_cast<std::int16_t>(in[Params::time_weights][i]));
        start -= std::int64_t{params.state_zero_point} * time_weights_.back();
      }
      starts_.push_back(static_cast<std::int32_t>(start));
    }
    feature_ = simd::RowRescale::of(params.feature_stage, params.feature, bounds_of(DType::int16));
    last_ = simd::RowRescale::of(params.stage, params.last, bounds_of(DType::int16));
    return feature_.is_exact() && last_.is_exact() &&
           weights_.pack({in[Params::feature_weights].data(), params.filters, params.depth},
                         params.depth, params.input_zero_point, isa);
  }

  struct Scratch {
    simd::MatrixScratch product;
    std::int16_t* codes;
    std::int16_t* state;
  };
  Scratch carve(Carver& carver) const {
    return {weights_.lay_out_scratch(carver, 1), carver.take<std::int16_t>(params_.filters),
            carver.take<std::int16_t>(params_.filters * params_.memory)};
  }
  std::size_t scratch_bytes() const { return carved_bytes(*this); }

  std::int64_t cost() const {
    return params_.batch == 1
               ? 0
               : params_.batch * params_.filters * (params_.depth / 3 + params_.memory);
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const Interval items = part.of(params_.batch);
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      with_tier(isa_, [&](auto tier) {
        params_.state_dtype == DType::int8
            ? run_item<decltype(tier), std::int8_t>(in, out, item, own)
            : run_item<decltype(tier), std::int16_t>(in, out, item, own);
      });
    }
  }

 private:
  template <class Tier, class Kept>
  void run_item(const Operands& in, Outputs out, std::int64_t item, const Scratch& own) const {
    const std::int64_t size = params_.filters * params_.memory;
    const std::int64_t units = params_.units();
    std::int32_t* sums = own.product.sums;
    weights_.multiply(
        {static_cast<const std::int8_t*>(in[Params::input].data()) + item * params_.depth, 1},
        own.product);
    simd::add_rescaled_sums<Tier>(feature_, sums, nullptr, own.codes, params_.filters);
    std::copy_n(static_cast<const Kept*>(in[Params::state].data()) + item * size + 1, size - 1,
                own.state);
    for (std::int64_t i = 0; i < params_.filters; ++i) {
      own.state[(i + 1) * params_.memory - 1] =
          static_cast<Kept>(own.codes[i] + params_.state_zero_point);
    }
    std::copy(starts_.begin(), starts_.end(), sums);
    simd::add_run_products<Tier>(own.state, time_weights_.data(), size / units, sums, units);
    simd::add_rescaled_sums<Tier>(last_, sums, nullptr, own.codes, units);
    std::transform(own.codes, own.codes + units,
                   static_cast<std::int8_t*>(out[0].data) + item * units,
                   [](std::int16_t code) { return static_cast<std::int8_t>(code); });
    if (out.size() > 1) {
      std::transform(own.state, own.state + size, static_cast<Kept*>(out[1].data) + item * size,
                     [](std::int16_t code) { return static_cast<Kept>(code); });
    }
  }

  Params params_;
  Isa isa_ = Isa::reference;
  Weights weights_;
  std::vector<std::int16_t> time_weights_;
  std::vector<std::int32_t> starts_;
  simd::RowRescale feature_;
  simd::RowRescale last_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
