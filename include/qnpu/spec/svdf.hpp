// svdf and float_svdf: one frame of a layer that filters its input's features over time.
//
// The input is [batch, depth], the feature weights [filters, depth], the time weights
// [filters, memory] and the state [batch, filters * memory], each filter's oldest feature first.
// An output unit is the sum of `rank` neighbouring filters. The second output is the next state.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/spec/lstm_params.hpp"

namespace qnpu {

struct SvdfGeometry {
  enum Position : std::size_t { input, feature_weights, time_weights, bias, state };

  std::int64_t batch = 0;
  std::int64_t depth = 0;
  std::int64_t filters = 0;
  std::int64_t memory = 0;
  std::int64_t rank = 1;

  static Result<SvdfGeometry> of(const char* subject, Inputs inputs, std::int64_t rank) {
    for (const std::size_t matrix : {input, feature_weights, time_weights}) {
      if (inputs[matrix].shape.given_rank() != 2) {
        return invalid(subject, "the input and both weight tensors must have 2 axes, not {}",
                       inputs[matrix].shape.given_rank());
      }
    }
    const Shape& time = inputs[time_weights].shape;
    const SvdfGeometry found{inputs[input].shape[0], inputs[input].shape[1], time[0], time[1],
                             rank};
    if (rank < 1 || found.filters % rank != 0 || found.memory < 1) {
      return invalid(subject, "{} filters with a memory of {} do not make units of the rank {}",
                     found.filters, found.memory, rank);
    }
    QNPU_TRY(check_same_shape(subject, "the feature weight tensor", inputs[feature_weights].shape,
                              {found.filters, found.depth}));
    QNPU_TRY(check_same_shape(subject, "the state", inputs[state].shape,
                              {found.batch, time.elements()}));
    if (!is_absent(inputs[bias])) {
      QNPU_TRY(check_same_shape(subject, "the bias", inputs[bias].shape, {found.units()}));
    }
    return found;
  }

  constexpr std::int64_t units() const { return filters / rank; }
  std::vector<Shape> shapes() const { return {{batch, units()}, {batch, filters * memory}}; }

  Status check_outputs(const char* subject, Inputs inputs, Outputs outputs) const {
    QNPU_TRY(check_same_shape(subject, "the output", outputs[0].shape, {batch, units()}));
    return outputs.size() > 1
               ? check_next_state(subject, "the next state", outputs[1], inputs[state])
               : Status{};
  }

  /// Calls `visit(weight, kept, value)` for each term of an output element, with the positions of
  /// its time weight and of its place in the next state. `newest(item, filter)` gives a filter's
  /// last value, and `older(position)` reads the state.
  template <class Newest, class Older, class Visit>
  void for_each_term(std::int64_t position, Newest newest, Older older, Visit visit) const {
    for (std::int64_t row = position * rank; row < (position + 1) * rank; ++row) {
      for (std::int64_t i = 0; i < memory; ++i) {
        const std::int64_t kept = row * memory + i;
        visit(row % filters * memory + i, kept,
              i + 1 < memory ? older(kept + 1) : newest(row / filters, row % filters));
      }
    }
  }
};

struct SvdfParams : SvdfGeometry {
  Multiplier feature;
  OutputStage feature_stage;
  Multiplier last;
  OutputStage stage;
  std::int32_t input_zero_point = 0;
  std::int32_t state_zero_point = 0;
  DType state_dtype = DType::int16;

  /// The engine adds the zero point after it clamps, and keeps the low bits.
  constexpr std::int64_t stored(std::int64_t steps) const {
    const std::int64_t code = steps + state_zero_point;
    return state_dtype == DType::int8 ? static_cast<std::int8_t>(code)
                                      : static_cast<std::int16_t>(code);
  }

  /// Products of two int16 often sum beyond int32, where every engine wraps.
  Step step(const Operands& in, std::int64_t position, const AnyView* next = nullptr) const {
    const auto newest = [&](std::int64_t item, std::int64_t filter) {
      const std::int64_t sum = reference::row_product(in[feature_weights], filter, in[input],
                                                      item * depth, depth, input_zero_point);
      const std::int64_t code = stored(feature_stage(sum, feature));
      in.note("newest feature", code);
      return code;
    };
    std::int64_t total = 0;
    for_each_term(
        position, newest, [&](std::int64_t at) { return in[state][at]; },
        [&](std::int64_t weight, std::int64_t kept, std::int64_t code) {
          total += in[time_weights][weight] * (code - state_zero_point);
          if (next != nullptr) {
            write_code(state_dtype, next->data, kept, code);
          }
        });
    const std::int64_t offset = in.has(bias) ? in[bias][position % units()] : 0;
    return Step::rescaled(static_cast<std::int32_t>(total + offset) - offset, last, stage, offset);
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval range = part.of(batch * units());
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      write_code(out[0].dtype, out[0].data, i,
                 step(in, i, out.size() > 1 ? &out[1] : nullptr).code());
    }
  }

  double real(const Operands& in, std::int64_t position) const {
    using detail::widen;
    const auto newest = [&](std::int64_t item, std::int64_t filter) {
      double sum = 0;
      for (std::int64_t i = 0; i < depth; ++i) {
        sum += in[input].real(item * depth + i) * in[feature_weights].real(filter * depth + i);
      }
      return sum;
    };
    const double unit =
        widen(in[state].info().quant.scale()) * widen(in[time_weights].info().quant.scale());
    double total = in.has(bias) ? in[bias].value(position % units()) * unit : 0;
    for_each_term(
        position, newest, [&](std::int64_t at) { return in[state].real(at); },
        [&](std::int64_t weight, std::int64_t /*kept*/, double value) {
          total += in[time_weights].real(weight) * value;
        });
    return total;
  }

  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit visit) const {
    visit(Rescale::inner(feature, feature_stage.rounding));
    visit(Rescale{last, stage, detail::highest<std::int32_t>});
  }
};

/// Engines apply no activation to an integer SVDF, whatever the model says.
struct Svdf {
  std::int64_t rank = 1;

  enum class Form : std::uint8_t {
    symmetric,   ///< the state's zero point is ignored
    asymmetric,  ///< it is added to each feature and subtracted again
  };

  static constexpr const char* name() { return "svdf"; }
  static constexpr PortTypes int8 = {type_set<DType::int8>, "int8"};
  static constexpr PortTypes kept = {type_set<DType::int8, DType::int16>, "int8 or int16"};
  static constexpr Port inputs[] = {
      {"the input", int8, Scales::one},
      {"the feature weight tensor", int8, Scales::one, Port::constant},
      {"the time weight tensor", kept, Scales::one, Port::constant},
      {"the bias",
       {type_set<DType::int32>, "int32"},
       Scales::unread,
       Port::optional | Port::constant},
      {"the state", kept, Scales::one, Port::state}};
  static constexpr Port outputs[] = {
      {"the output", int8, Scales::one},
      {"the next state", kept, Scales::one, Port::state | Port::optional}};
  static constexpr Signature signature = {inputs, outputs, {"symmetric asymmetric", "byte_state"}};
  template <class List>
  void attributes(List& list) {
    list.optional("rank", rank);
  }
  std::int64_t terms(Inputs given) const {
    return detail::saturating_multiply(rank, given[0].shape.last() + given[2].shape.last());
  }

  Result<std::vector<Shape>> output_shapes(Inputs given) const {
    QNPU_LET(found, SvdfGeometry::of(name(), given, rank));
    return found.shapes();
  }

  Result<SvdfParams> derive(Inputs given, Outputs results, const Engine& engine) const {
    QNPU_LET(found, SvdfGeometry::of(name(), given, rank));
    QNPU_TRY(found.check_outputs(name(), given, results));
    const TensorInfo& state = given[SvdfGeometry::state];
    const TensorInfo& time = given[SvdfGeometry::time_weights];
    QNPU_TRY(check_dtype(name(), inputs[2].role, time.dtype, state.dtype));
    QNPU_TRY(check_real_weights(name(), inputs[1].role, given[1]));
    QNPU_TRY(check_real_weights(name(), inputs[2].role, time));
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, DType::int8,
                               {state.dtype == DType::int8}));
    const auto multiplier = [&](const TensorInfo& codes, const TensorInfo& weights,
                                const TensorInfo& result) {
      return derive_multiplier(codes.quant.scale(), weights.quant.scale(), result.quant.scale(),
                               rule.precision, rule.multiplier);
    };
    return SvdfParams{found,
                      multiplier(given[0], given[1], state),
                      {rule.rounding, 0, bounds_of(state.dtype), rule.formula},
                      multiplier(state, time, results[0]),
                      output_stage(rule, results[0]),
                      given[0].quant.zero_point(),
                      rule.as<Form>() == Form::asymmetric ? state.quant.zero_point() : 0,
                      state.dtype};
  }
};

struct FloatSvdfParams : SvdfGeometry {
  RealProduct product;
  RealRange range;

  std::size_t scratch_bytes() const {
    Carver carver;
    carver.take<double>(depth);
    return carver.bytes();
  }

  /// Calls `emit(output, position, value, is_in_doubt)` for the outputs in `positions`, and their
  /// part of the next state. `row` has room for an input row.
  template <class Emit>
  void compute(const Operands& in, Interval positions, double* row, Emit emit) const {
    bool is_in_doubt = false;
    for (std::int64_t position = positions.begin; position < positions.end; ++position) {
      if (position == positions.begin || position % units() == 0) {
        for (std::int64_t i = 0; i < depth; ++i) {
          row[i] = in[input].value(position / units() * depth + i);
        }
        is_in_doubt = product.quantize(row, depth, 0x1p-15);
      }
      double total = in.has(bias) ? in[bias].value(position % units()) : 0;
      for_each_term(
          position,
          [&](std::int64_t /*item*/, std::int64_t filter) {
            return RealProduct::dot(in[feature_weights], filter, row, depth);
          },
          [&](std::int64_t at) { return in[state].value(at); },
          [&](std::int64_t weight, std::int64_t kept, double value) {
            total += in[time_weights].real(weight) * value;
            emit(1U, kept, value, is_in_doubt);
          });
      emit(0U, position, within(range, total), is_in_doubt);
    }
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    compute(in, part.of(batch * units()), Carver(scratch).take<double>(depth), StoreFloats{out});
  }

  double real(const Operands& in, std::int64_t position) const {
    std::vector<double> row(static_cast<std::size_t>(depth));
    double last = 0;
    compute(in, {position, position + 1}, row.data(),
            [&](std::size_t, std::int64_t, double value, bool) { last = value; });
    return last;
  }
  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit /*visit*/) const {}

  bool spread(const Operands& in, Span<Spread> elements, std::size_t output = 0) const {
    std::vector<double> row(static_cast<std::size_t>(depth));
    spread_of_recurrence(elements, output, [&](auto emit) {
      compute(in, {0, batch * units()}, row.data(), emit);
    });
    return true;
  }
};

/// With integer weights it is hybrid: each input row is quantized to int8 first.
struct FloatSvdf {
  std::int64_t rank = 1;
  FusedActivation activation = Activation::none;
  bool asymmetric = false;

  static constexpr const char* name() { return "float_svdf"; }
  static constexpr Port inputs[] = {
      {"the input", ports::float32, Scales::unread},
      {"the feature weight tensor", real_weight_types, Scales::at_most_one, Port::constant},
      {"the time weight tensor", real_weight_types, Scales::at_most_one, Port::constant},
      {"the bias", ports::float32, Scales::unread, Port::optional | Port::constant},
      {"the state", ports::float32, Scales::unread, Port::state}};
  static constexpr Port outputs[] = {
      {"the output", ports::float32, Scales::unread},
      {"the next state", ports::float32, Scales::unread, Port::state | Port::optional}};
  static constexpr Signature signature = {inputs, outputs, {"in_float", "hybrid"}};
  template <class List>
  void attributes(List& list) {
    list.optional("rank", rank);
    list.optional("activation", activation);
    list.optional("asymmetric", asymmetric);
  }
  std::int64_t terms(Inputs given) const { return Svdf{rank}.terms(given); }

  Result<std::vector<Shape>> output_shapes(Inputs given) const {
    QNPU_LET(found, SvdfGeometry::of(name(), given, rank));
    return found.shapes();
  }

  Result<FloatSvdfParams> derive(Inputs given, Outputs results, const Engine& engine) const {
    QNPU_LET(found, SvdfGeometry::of(name(), given, rank));
    QNPU_TRY(found.check_outputs(name(), given, results));
    QNPU_TRY(check_real_weights(name(), inputs[1].role, given[1]));
    QNPU_TRY(check_real_weights(name(), inputs[2].role, given[2]));
    QNPU_LET(range, real_range(name(), activation));
    QNPU_TRY(
        choose_rule(engine, name(), signature.words, DType::float32, {!is_float(given[1].dtype)})
            .status());
    return FloatSvdfParams{found, {RealProduct::kind_for(given[1], asymmetric)}, range};
  }
};

}  // namespace qnpu
