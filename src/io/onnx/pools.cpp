// The max and average pools.
#include <algorithm>

#include "onnx/sliding.hpp"

namespace qnpu::io::onnx {
namespace {

/// The windows that have one count of cells.
struct EqualWindows {
  /// Their places in a channel of the output.
  Integers places;
  /// Those of their cells in a channel of the input. The padding is the cell after the last.
  Integers cells;
};

/// Of the window at this place, those that lie inside and those of the padding that count.
Integers window_cells(const Sliding::Slides& slides, const Dims& place, bool counts_padding) {
  const Shape inputs = {slides[0].inputs, slides[1].inputs, slides[2].inputs};
  const Shape taps = {slides[0].taps, slides[1].taps, slides[2].taps};
  Integers cells;
  for (std::int64_t i = 0; i < taps.elements(); ++i) {
    Dims at = coordinates_of(i, taps);
    bool is_inside = true;
    bool counts = counts_padding;
    for (int axis = 0; axis < at.rank(); ++axis) {
      const Slide& slide = slides[static_cast<std::size_t>(axis)];
      at[axis] = slide.cell(place[axis], at[axis]);
      is_inside = is_inside && slide.is_inside(at[axis]);
      counts = counts && at[axis] < slide.inputs + slide.after;
    }
    if (is_inside || counts) {
      cells.push_back(is_inside ? offset_of(at, dense_strides(inputs)) : inputs.elements());
    }
  }
  if (cells.empty()) {
    throw Unsupported("one of its windows meets no cell of its input");
  }
  return cells;
}

/// For what `Pool2d` does not take. Each window's cells are gathered into a row, in the order in
/// which they are added, and the rows of one length are pooled together.
void pool_by_rows(Node& node, PoolKind kind, Sliding::Slides slides, std::size_t from,
                  std::size_t to) {
  Graph& graph = node.graph;
  const Shape shape = node.shape();
  const Shape places = {slides[0].outputs, slides[1].outputs, slides[2].outputs};
  graph.charge(static_cast<std::size_t>(checked_bytes(
      {DType::int64,
       {places[0], places[1], places[2], slides[0].taps, slides[1].taps, slides[2].taps}})));
  const bool counts_padding = node.integer("count_include_pad", 0) != 0;
  // The integer kernel also counts what lies beyond the padding.
  const bool counts_overhang = is_8_bit(graph.info(to).dtype);
  bool is_global = true;
  for (Slide& slide : slides) {
    is_global = is_global && slide.taps == slide.inputs && slide.before + slide.after == 0;
    if (counts_padding && !counts_overhang && node.integer("ceil_mode", 0) == 0 &&
        slide.is_oversized()) {
      throw Unsupported("it counts the padding of a window that is larger than the padded input");
    }
    slide.after += counts_overhang ? slide.stride : 0;
  }
  std::map<std::size_t, EqualWindows> by_count;
  for (std::int64_t i = 0; i < places.elements(); ++i) {
    const Integers cells = window_cells(slides, coordinates_of(i, places), counts_padding);
    EqualWindows& windows = by_count[cells.size()];
    windows.places.push_back(i);
    windows.cells.insert(windows.cells.end(), cells.begin(), cells.end());
  }
  const Shape flat = {shape[0], shape[1], shape.product(2, shape.rank())};
  const std::size_t source = with_blank_cell(node, node.step(Reshape{flat}, from), 2);
  Indices results;
  Integers order(static_cast<std::size_t>(places.elements()));
  std::int64_t done = 0;
  for (auto& [count, windows] : by_count) {
    // One row alone would be a global pool, which has other arithmetic.
    const Shape rows = {
        std::max<std::int64_t>(static_cast<std::int64_t>(windows.places.size()), is_global ? 1 : 2),
        static_cast<std::int64_t>(count)};
    windows.cells.resize(static_cast<std::size_t>(rows.elements()));
    const std::size_t gathered =
        node.step(Gather{2}, {source, graph.add_constant(DType::int64, rows, windows.cells)},
                  graph.info(source));
    TensorInfo image = graph.info(gathered);
    image.layout = Layout::nchw;
    results.push_back(
        node.step(Pool2d{kind, {1, rows[1]}}, {node.described(gathered, image)}, graph.info(to)));
    for (std::size_t i = 0; i < windows.places.size(); ++i) {
      order[static_cast<std::size_t>(windows.places[i])] = done + static_cast<std::int64_t>(i);
    }
    done += rows[0];
  }
  const std::size_t all = node.step(Concat{2}, results, graph.info(to));
  Shape extents;
  for (int axis = std::max(places.rank() + 2 - shape.rank(), 0); axis < places.rank(); ++axis) {
    extents.push_back(places[axis]);
  }
  node.write(Gather{2},
             {node.step(Reshape{{shape[0], shape[1], done}}, all),
              graph.add_constant(DType::int64, extents, order)},
             {to});
}

template <PoolKind Kind, bool IsGlobal>
void pooling(Node& node) {
  const Sliding window(node);
  const Integers dilations = node.integers("dilations");
  if (window.padding().mode != PaddingMode::cells &&
      std::any_of(dilations.begin(), dilations.end(), [](std::int64_t step) { return step > 1; })) {
    throw Unsupported(
        "ONNX and ONNX Runtime disagree on auto_pad for a dilated pool; state its pads");
  }
  const std::size_t source = Kind == PoolKind::maximum ? node.moved() : node.operand(0);
  const std::size_t target =
      Kind == PoolKind::maximum ? node.moved_output(source) : node.real_output().tensor;
  const Sliding::Slides slides = IsGlobal && !window.is_volume()
                                     ? Sliding::Slides{}
                                     : window.slides(IsGlobal ? node.shape() : window.kernel());
  const auto is_odd = [](const Slide& slide) { return slide.dilation > 1 || slide.is_oversized(); };
  if (window.is_volume() || std::any_of(slides.begin(), slides.end(), is_odd)) {
    if (window.has_channels_last()) {
      throw Unsupported("it has its channels last, and a dilated or oversized window");
    }
    return pool_by_rows(node, Kind, slides, source, target);
  }
  const Pool2d pool{Kind,
                    IsGlobal ? window.image() : window.size("kernel_shape"),
                    window.size("strides"),
                    window.padding(),
                    Activation::none,
                    node.integer("ceil_mode", 0) != 0,
                    node.integer("count_include_pad", 0) != 0};
  window.write(pool, {source}, target);
}

constexpr OperatorRow pool_rows[] = {
    {"MaxPool", pooling<PoolKind::maximum, false>},
    {"NhwcMaxPool", pooling<PoolKind::maximum, false>},
    {"GlobalMaxPool", pooling<PoolKind::maximum, true>},
    {"AveragePool", pooling<PoolKind::average, false>},
    {"GlobalAveragePool", pooling<PoolKind::average, true>},
};

}  // namespace

Span<const OperatorRow> pool_operators() {
  return pool_rows;
}

}  // namespace qnpu::io::onnx
