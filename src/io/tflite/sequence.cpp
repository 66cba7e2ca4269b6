// The builtins of sequence models: matrix products, recurrent layers and variables.
#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

void translate_matmul(const Node& node) {
  const auto* options = node.options<schema::MatMul>();
  const MatMul op{options != nullptr && options->transposes_left(),
                  options != nullptr && options->transposes_right()};
  if (node.graph.info(node.input(0)).dtype == DType::int16 &&
      node.graph.info(node.input(1)).quant.scale_count() > 1) {
    throw Unsupported(
        "its right side has a scale for each column, and LiteRT's kernel takes one scale; it reads "
        "these as 0, and writes only zeros");
  }
  const bool is_asymmetric = options != nullptr && options->hybrid_is_asymmetric();
  node.emit(node.is_hybrid() ? Operator(Hybrid<MatMul>{op, is_asymmetric}) : op, {0, 1});
}

/// `states` are the positions of the variables that it changes, each of which gets an output.
void emit_recurrent(const Node& node, const Operator& op,
                    std::initializer_list<std::size_t> states) {
  Indices outputs = {node.output()};
  for (const std::size_t position : states) {
    outputs.push_back(node.variables.successor(node.input(position)));
  }
  node.graph.add_shaped_layer(op, node.inputs, outputs);
}

/// The scales of the values inside an integer LSTM: each gate's sum, and then the hidden state.
std::vector<QuantParams> intermediates_of(const Node& node) {
  std::vector<QuantParams> scales;
  for (const std::int64_t index : integers_of(node.stored.intermediates())) {
    if (index < 0 || static_cast<std::size_t>(index) >= node.graph.model().tensors.size()) {
      refuse("there is no tensor ", index);
    }
    scales.push_back(node.graph.info(static_cast<std::size_t>(index)).quant);
  }
  return scales;
}

template <class Options>
FloatLstm float_lstm_of(const Options& options, bool is_time_major) {
  if (options.activation() != schema::Fused::tanh) {
    throw Unsupported("its activation is not tanh");
  }
  return {is_time_major, options.cell_clip(), options.projection_clip(),
          options.hybrid_is_asymmetric()};
}

template <class Options>
void translate_lstm(const Node& node, const Options& options, bool is_time_major) {
  const std::initializer_list<std::size_t> states = {lstm::hidden_state, lstm::cell_state};
  if (is_float(node.graph.info(node.input(0)).dtype)) {
    return emit_recurrent(node, float_lstm_of(options, is_time_major), states);
  }
  Lstm op{is_time_major, options.cell_clip(), options.projection_clip()};
  const std::vector<QuantParams> inner = intermediates_of(node);
  if (inner.size() > lstm::gate_count + 1) {
    throw Unsupported("it is of the kind whose gates are int8");
  }
  if (inner.size() > lstm::gate_count && !inner.back().empty()) {
    op.hidden_scale = inner.back().scale();
    op.hidden_zero_point = inner.back().zero_point();
  }
  if (node.has_input(lstm::norms + lstm::forget_gate) && inner.size() >= lstm::gate_count) {
    op.gate_scales = node.graph.model().lists.keep<float>(
        {inner[0].scale(), inner[1].scale(), inner[2].scale(), inner[3].scale()});
  }
  emit_recurrent(node, op, states);
}

void translate_lstm_step(const Node& node) {
  const auto& options = node.required_options<schema::Lstm>();
  if (options.is_basic() != 0) {
    throw Unsupported("it is of the basic kind, with one matrix for all gates");
  }
  translate_lstm(node, options, /*is_time_major=*/true);
}

void translate_lstm_sequence(const Node& node) {
  const auto& options = node.required_options<schema::SequenceLstm>();
  if (options.has_diagonal_recurrence()) {
    throw Unsupported("its recurrent matrices are diagonal");
  }
  translate_lstm(node, options, options.is_time_major());
}

template <class Options>
FloatRnn rnn_of(const Options& options, bool is_time_major) {
  const bool has_tanh = options.activation() == schema::Fused::tanh;
  return {is_time_major, has_tanh, has_tanh ? Activation::none : activation_of(&options),
          options.hybrid_is_asymmetric()};
}

void translate_rnn_step(const Node& node) {
  emit_recurrent(node, rnn_of(node.required_options<schema::Rnn>(), /*is_time_major=*/true),
                 {FloatRnnParams::state});
}

void translate_rnn_sequence(const Node& node) {
  const auto& options = node.required_options<schema::SequenceRnn>();
  emit_recurrent(node, rnn_of(options, options.is_time_major()), {FloatRnnParams::state});
}

/// Where a bidirectional builtin has the inputs of its forward layer, and of its backward one.
struct BothWays {
  std::size_t parameter_count;
  std::size_t first_parameters[2];
  std::size_t state_count;
  std::size_t first_states[2];
  /// The backward layer's own input, if it has one. Matrices for it as a further input follow.
  std::size_t second_input;
};

/// The backward layer is a forward one between two reversals of time.
template <class Options>
void emit_both_ways(const Node& node, const Operator& op, const Options& options,
                    const BothWays& places) {
  Graph& graph = node.graph;
  for (std::size_t i = places.second_input + 1; i < node.inputs.size(); ++i) {
    if (node.has_input(i)) {
      throw Unsupported("it has matrices for an auxiliary input");
    }
  }
  if (node.inputs.size() < places.second_input ||
      node.outputs.size() != (options.merges_outputs() ? 1U : 2U)) {
    refuse("it has ", node.inputs.size(), " inputs and ", node.outputs.size(), " outputs");
  }
  const auto reversal = [&](std::size_t tensor) {
    return reversal_of(graph.info(tensor).shape, {options.is_time_major() ? 0 : 1});
  };
  const auto add_way = [&](std::size_t way, std::size_t input, std::size_t output) {
    Indices inputs = {input};
    Indices outputs = {output};
    for (std::size_t i = 0; i < places.parameter_count; ++i) {
      inputs.push_back(node.inputs[places.first_parameters[way] + i]);
    }
    for (std::size_t i = 0; i < places.state_count; ++i) {
      inputs.push_back(node.input(places.first_states[way] + i));
      outputs.push_back(node.variables.successor(inputs.back()));
    }
    graph.add_shaped_layer(op, inputs, outputs);
    return output;
  };
  const auto internal = [&] { return graph.add_internal(node.outputs[0], {}); };
  const std::size_t forward =
      add_way(0, node.input(0), options.merges_outputs() ? internal() : node.outputs[0]);
  // LiteRT's RNN overlooks the second input unless time is the first axis.
  const bool takes_second = node.has_input(places.second_input) &&
                            (options.is_time_major() || !std::holds_alternative<FloatRnn>(op));
  const std::size_t second = node.input(takes_second ? places.second_input : 0);
  const std::size_t reversed = graph.add_step(reversal(second), second);
  const std::size_t backward = add_way(1, reversed, internal());
  if (options.merges_outputs()) {
    graph.add_shaped_layer(Concat{-1}, {forward, graph.add_step(reversal(backward), backward)},
                           node.outputs);
  } else {
    graph.add_shaped_layer(reversal(backward), {backward}, {node.outputs[1]});
  }
}

void translate_bidirectional_lstm(const Node& node) {
  const auto& options = node.required_options<schema::BidirectionalLstm>();
  emit_both_ways(node, float_lstm_of(options, options.is_time_major()), options,
                 {/*parameter_count=*/17, {1, 18}, /*state_count=*/2, {35, 37}, 39});
}

void translate_bidirectional_rnn(const Node& node) {
  const auto& options = node.required_options<schema::BidirectionalRnn>();
  emit_both_ways(node, rnn_of(options, options.is_time_major()), options,
                 {/*parameter_count=*/3, {1, 5}, /*state_count=*/1, {4, 8}, 9});
}

void translate_svdf(const Node& node) {
  const auto& options = node.required_options<schema::Svdf>();
  const FloatSvdf in_float{options.rank(), activation_of(&options), options.hybrid_is_asymmetric()};
  const bool is_real = is_float(node.graph.info(node.input(0)).dtype);
  emit_recurrent(node, is_real ? Operator(in_float) : Svdf{options.rank()}, {SvdfGeometry::state});
}

void translate_handle(const Node& node) {
  const auto& options = node.required_options<schema::VarHandle>();
  const std::string container = flatbuffers::GetString(options.container());
  const std::string text =
      container + (container.empty() ? "" : "/") + flatbuffers::GetString(options.name());
  node.graph.charge(text.size());
  node.variables.name(node.output(), text);
}

/// The engine copies the codes, whatever the two tensors' scales.
void translate_read(const Node& node) {
  const std::size_t value = node.variables.read(node.input(0), node.output());
  node.graph.add_shaped_layer(Reshape{node.graph.info(value).shape}, {value}, node.outputs);
}

void translate_assign(const Node& node) {
  node.variables.assign(node.input(0), node.input(1));
}

constexpr BuiltinRow sequence_rows[] = {
    {schema::Builtin::BATCH_MATMUL, translate_matmul},
    {schema::Builtin::LSTM, translate_lstm_step},
    {schema::Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM, translate_lstm_sequence},
    {schema::Builtin::BIDIRECTIONAL_SEQUENCE_LSTM, translate_bidirectional_lstm},
    {schema::Builtin::RNN, translate_rnn_step},
    {schema::Builtin::UNIDIRECTIONAL_SEQUENCE_RNN, translate_rnn_sequence},
    {schema::Builtin::BIDIRECTIONAL_SEQUENCE_RNN, translate_bidirectional_rnn},
    {schema::Builtin::SVDF, translate_svdf},
    {schema::Builtin::VAR_HANDLE, translate_handle},
    {schema::Builtin::READ_VARIABLE, translate_read},
    {schema::Builtin::ASSIGN_VARIABLE, translate_assign},
};

}  // namespace

Span<const BuiltinRow> sequence_builtins() {
  return sequence_rows;
}

}  // namespace qnpu::io
