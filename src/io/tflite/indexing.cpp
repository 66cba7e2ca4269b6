// The builtins that pick, place or repeat elements.
#include "models/axes.hpp"
#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

/// A scalar whose bits are 0, of the output's type.
std::size_t zero_scalar(const Node& node) {
  return node.graph.add_constant(node.graph.info(node.output()).dtype, {}, {0});
}

void translate_gather(const Node& node) {
  const auto* options = node.options<schema::Gather>();
  const std::int64_t batch = options != nullptr ? options->batch_axes() : 0;
  const Gather op{options != nullptr ? options->axis() : 0,
                  batch < 0 ? batch + node.input_shape(1).rank() : batch};
  if (!is_packed(node.graph.info(node.input(0)).dtype)) {
    node.emit(op, {0, 1});
    return;
  }
  // Narrow codes come out in the output's type.
  const std::size_t picked = node.graph.add_internal(node.input(0), {});
  node.graph.add_shaped_layer(op, {node.input(0), node.input(1)}, {picked});
  node.graph.add_shaped_layer(Cast{}, {picked}, node.outputs);
}

/// Picks the rows and their scales first, so that a large table is never held as floats.
void emit_scaled_rows(const Node& node) {
  Graph& graph = node.graph;
  const Tensor table = graph.known(node.input(1));
  const Shape& shape = table.info().shape;
  const QuantParams& quant = table.info().quant;
  const std::int64_t blocks = quant.scale_count() / shape[0];
  const Shape cut = {shape[0], blocks, shape.elements() / quant.scale_count()};
  const auto picked = [&](const Tensor& rows) {
    return graph.add_step(Gather{}, {graph.add_internal(rows), node.input(0)}, rows.info().dtype);
  };
  const std::size_t codes = picked(table.described_as({table.info().dtype, cut}));
  const std::size_t scales =
      picked(require(Tensor::copy_of({quant.scales(), {DType::float32, {shape[0], blocks, 1}}})));
  const std::size_t steps = graph.add_step(Cast{}, {codes}, DType::float32);
  const std::size_t reals = graph.add_step(Mul{}, {steps, scales}, graph.info(node.output()).dtype);
  const Shape result = require(output_shape(Gather{}, table.info(), graph.info(node.input(0))));
  graph.add_shaped_layer(Reshape{result}, {reals}, node.outputs);
}

void translate_embedding_lookup(const Node& node) {
  Graph& graph = node.graph;
  const TensorInfo table = graph.info(node.input(1));
  const DType dtype = graph.info(node.output()).dtype;
  if (table.dtype == dtype) {
    node.emit(Gather{}, {1, 0});
  } else if (!table.quant.is_per_channel()) {
    const std::size_t codes = graph.add_internal(node.input(1), {});
    graph.add_shaped_layer(Gather{}, {node.input(1), node.input(0)}, {codes});
    graph.add_shaped_layer(Dequantize{}, {codes}, node.outputs);
  } else {
    require(check_any_port("lookup", {"the table", ports::any_type, Scales::blocks}, table));
    if (!is_float(dtype) || table.shape.rank() < 2 || table.shape.elements() == 0 ||
        table.quant.zero_point_count() > 1 || table.quant.zero_point() != 0 ||
        (table.quant.block() == 0 && channel_axis(table) != 0)) {
      throw Unsupported("it has several scales, and is no lookup of symmetric rows as floats");
    }
    emit_scaled_rows(node);
  }
}

/// The older builtin lines a list of conditions up with the first axis.
void translate_select(const Node& node) {
  const int rank = node.input_shape(1).rank();
  std::size_t condition = node.input(0);
  if (node.input_shape().rank() == 1 && rank > 1) {
    condition = node.reshaped_input(0, require(pad_to_rank(node.input_shape(), rank, Side::back)));
  }
  node.graph.add_shaped_layer(Select{}, {condition, node.input(1), node.input(2)}, node.outputs);
}

void translate_one_hot(const Node& node) {
  const auto* options = node.options<schema::OneHot>();
  node.emit(OneHot{node.integer(1), options != nullptr ? options->axis() : 0}, {0, 2, 3});
}

void translate_reverse_sequence(const Node& node) {
  const auto& options = node.required_options<schema::ReverseSequence>();
  node.emit(ReverseSequence{options.axis(), options.batch_axis()}, {0, 1});
}

void translate_reverse(const Node& node) {
  node.emit(reversal_of(node.input_shape(), node.integers(1)));
}

void translate_mirror_pad(const Node& node) {
  const auto* options = node.options<schema::MirrorPad>();
  const bool is_symmetric = options != nullptr && options->mode() != 0;
  node.emit(MirrorPad{node.pads(1), is_symmetric ? EdgeMode::symmetric : EdgeMode::reflect});
}

void translate_scatter(const Node& node) {
  const std::size_t zeros = node.graph.add_step(BroadcastTo{node.dims(2)}, zero_scalar(node));
  node.graph.add_shaped_layer(ScatterNd{ScatterKind::add}, {zeros, node.input(0), node.input(1)},
                              node.outputs);
}

void translate_sparse_to_dense(const Node& node) {
  Graph& graph = node.graph;
  const Shape shape = node.dims(1);
  const std::int64_t count = node.input_shape().empty() ? 1 : node.input_shape()[0];
  const Indices inputs = {graph.add_step(BroadcastTo{shape}, node.reshaped_input(3, {})),
                          node.reshaped_input(0, {count, shape.rank()}),
                          graph.add_step(BroadcastTo{{count}}, node.input(2))};
  graph.add_shaped_layer(ScatterNd{}, inputs, node.outputs);
}

void translate_matrix_diag(const Node& node) {
  Shape shape = node.input_shape();
  shape.push_back(shape.last());
  const std::size_t zeros = node.graph.add_step(BroadcastTo{shape}, zero_scalar(node));
  node.graph.add_shaped_layer(SetDiagonal{}, {zeros, node.input(0)}, node.outputs);
}

void translate_zeros_like(const Node& node) {
  node.graph.add_shaped_layer(BroadcastTo{node.input_shape()}, {zero_scalar(node)}, node.outputs);
}

/// The first extent of an output whose size follows from the data, if the file vouches for it.
std::int64_t stated_count(const Node& node, int rank) {
  const Shape stated = node.outputs.empty() ? Shape{} : node.graph.info(node.outputs[0]).shape;
  if (stated.rank() != rank || node.graph.has_open_extent(node.outputs[0])) {
    throw ShapeAtRunTime();
  }
  return stated[0];
}

/// What a segment without any row holds.
Tensor empty_segment(ScatterKind kind, DType dtype) {
  Tensor start = require(Tensor::allocate({dtype, {}}));
  const double most = detail::widen(detail::highest<float>);
  const double low = is_float(dtype) ? -most : static_cast<double>(lowest_code(dtype));
  const double high = is_float(dtype) ? most : static_cast<double>(highest_code(dtype));
  const double starts[] = {0, 0, 1, low, high};
  start.set(0, starts[static_cast<int>(kind)]);
  return start;
}

/// Each row goes to the segment that its entry of the second input names, if that is not negative.
void emit_segments(const Node& node, ScatterKind kind, std::int64_t count) {
  Graph& graph = node.graph;
  const DType dtype = graph.info(node.output()).dtype;
  if (dtype != DType::float32 && dtype != DType::int32) {
    throw Unsupported(joined("its output is ", name(dtype), ", and LiteRT takes float32 or int32"));
  }
  Shape shape = {count};
  detail::append_extents(shape, node.input_shape(), node.input_shape(1).rank(),
                         node.input_shape().rank());
  const std::size_t ids = node.reshaped_input(1, with_unit_axis(node.input_shape(1), -1));
  const DType index = graph.info(ids).dtype;
  const auto constant = [&](std::int64_t value) { return graph.add_constant(index, {}, {value}); };
  const std::size_t is_dropped =
      graph.add_step(Pairwise{PairwiseKind::less}, {ids, constant(0)}, DType::boolean);
  const Indices inputs = {
      graph.add_step(BroadcastTo{shape}, graph.add_internal(empty_segment(kind, dtype))),
      graph.add_step(Select{}, {is_dropped, constant(count), ids}, index), node.input(0)};
  graph.add_shaped_layer(ScatterNd{kind}, inputs, node.outputs);
}

template <ScatterKind Kind>
void translate_segments(const Node& node) {
  emit_segments(node, Kind, node.integer(2));
}

void translate_sorted_segments(const Node& node) {
  if (!node.graph.is_known(node.input(1))) {
    emit_segments(node, ScatterKind::add, stated_count(node, node.input_shape().rank()));
    return;
  }
  const Tensor& ids = node.graph.known(node.input(1));
  const double last = ids.elements() > 0 ? ids.get(ids.elements() - 1) : -1;
  emit_segments(node, ScatterKind::add, round_real(last + 1, Direction::floor));
}

/// The later builtin also takes a sigma, and gives the scores.
void translate_suppression(const Node& node) {
  const bool is_soft = node.code == schema::Builtin::NON_MAX_SUPPRESSION_V5;
  Indices outputs = node.outputs;
  if (!is_soft && !outputs.empty()) {
    outputs.insert(outputs.begin() + 1, node.graph.add_internal(node.input(1), {}));
  }
  const NonMaxSuppression op{node.integer(2), node.real(3), node.real(4),
                             is_soft ? node.real(5) : 0};
  node.graph.add_shaped_layer(op, {node.input(0), node.input(1)}, outputs);
}

using schema::Builtin;

// clang-format off
constexpr BuiltinRow indexing_rows[] = {
    {Builtin::GATHER, translate_gather},
    {Builtin::GATHER_ND, [](const Node& node) { node.emit(GatherNd{}, {0, 1}); }},
    {Builtin::EMBEDDING_LOOKUP, translate_embedding_lookup},
    {Builtin::SELECT, translate_select},
    {Builtin::SELECT_V2, [](const Node& node) { node.emit(Select{}, {0, 1, 2}); }},
    {Builtin::ONE_HOT, translate_one_hot},
    {Builtin::REVERSE_SEQUENCE, translate_reverse_sequence},
    {Builtin::REVERSE_V2, translate_reverse},
    {Builtin::MIRROR_PAD, translate_mirror_pad},
    {Builtin::TILE, [](const Node& node) { node.emit(Tile{node.dims(1)}); }},
    {Builtin::BROADCAST_TO, [](const Node& node) { node.emit(BroadcastTo{node.dims(1)}); }},
    {Builtin::FILL, [](const Node& node) { node.emit(BroadcastTo{node.dims(0)}, {1}); }},
    {Builtin::ZEROS_LIKE, translate_zeros_like},
    {Builtin::DILATE, [](const Node& node) { node.emit(Dilate{node.dims(1)}, {0, 2}); }},
    {Builtin::SCATTER_ND, translate_scatter},
    {Builtin::SPARSE_TO_DENSE, translate_sparse_to_dense},
    {Builtin::DYNAMIC_UPDATE_SLICE, [](const Node& node) { node.emit(UpdateSlice{}, {0, 1, 2}); }},
    {Builtin::MATRIX_DIAG, translate_matrix_diag},
    {Builtin::MATRIX_SET_DIAG, [](const Node& node) { node.emit(SetDiagonal{}, {0, 1}); }},
    {Builtin::TOPK_V2, [](const Node& node) { node.emit(TopK{node.integer(1)}); }},
    {Builtin::UNIQUE, [](const Node& node) { node.emit(Unique{stated_count(node, 1)}); }},
    {Builtin::WHERE, [](const Node& node) { node.emit(NonZero{stated_count(node, 2)}); }},
    {Builtin::SEGMENT_SUM, translate_sorted_segments},
    {Builtin::UNSORTED_SEGMENT_SUM, translate_segments<ScatterKind::add>},
    {Builtin::UNSORTED_SEGMENT_PROD, translate_segments<ScatterKind::multiply>},
    {Builtin::UNSORTED_SEGMENT_MAX, translate_segments<ScatterKind::maximum>},
    {Builtin::UNSORTED_SEGMENT_MIN, translate_segments<ScatterKind::minimum>},
    {Builtin::NON_MAX_SUPPRESSION_V4, translate_suppression},
    {Builtin::NON_MAX_SUPPRESSION_V5, translate_suppression},
};
// clang-format on

}  // namespace

Span<const BuiltinRow> indexing_builtins() {
  return indexing_rows;
}

}  // namespace qnpu::io
