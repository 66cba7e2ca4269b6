// The sums of an operator with windows, in a form where each ingredient can be exchanged: the
// convolutions, fully connected, matmul and the pools.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>

#include "qnpu/check/estimate/arrangements.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu::detail::estimate {

/// What a kernel finds outside the image.
struct Padder {
  enum class Fill : std::uint8_t {
    nothing,
    constant,
    edge,
    mirror,
    symmetric,
    wrap,
    next_row,
    next_image
  };
  enum Side : std::uint8_t { top = 1, bottom = 2, left = 4, right = 8, all_sides = 15 };

  Fill fill = Fill::nothing;
  unsigned sides = all_sides;
  std::int32_t code = 0;

  Index inside(Index at, Index extent) const {
    if (fill == Fill::wrap) {
      return wrapped_index(at, extent);
    }
    const Index skip = fill == Fill::mirror ? 1 : 0;
    const Index mirrored =
        at < 0 ? skip - 1 - at : (at >= extent ? 2 * extent - 1 - skip - at : at);
    return clamped<Index>(fill == Fill::edge ? at : mirrored, 0, extent - 1);
  }
};

/// A weight less its zero point, by filter and by its index among [row, column, input channel].
using WeightAt = std::function<std::int32_t(Index filter, Index index)>;

/// From the codes in a pool's window, and the count that an average divides by, to the result.
using Reduce = std::function<Index(const Codes& cells, Index count)>;

/// Weights as they lie in memory.
struct StoredWeights {
  Tensor tensor;
  Codes codes;
  List<Index> filter_starts;
  List<Index> offsets;
  Codes zero_points;
  int filter_axis = 0;
  int input_axis = 0;

  Index position(Index filter, Index index) const { return filter_starts[filter] + offsets[index]; }
};

struct Products {
  /// A pool is depthwise here, and a matmul has a group for each matrix of its right input.
  ConvGeometry geometry;
  Index matrices = 1;
  std::shared_ptr<const Codes> input = {};
  std::int32_t zero_point = 0;
  Padder padder = {};
  std::shared_ptr<const StoredWeights> stored = {};
  WeightAt weight = {};
  /// By filter, what must be added to `weight` where that is only known as a real number.
  std::shared_ptr<const std::map<Index, List<double>>> fractions = {};
  /// Filter `i` reads group `i % groups`, and not `i / filters_per_group`.
  bool interleaves_groups = false;
  /// The running sum saturates at this width after each product; 0 for never.
  int running_bits = 0;
  std::optional<PoolParams> pool = std::nullopt;
  /// In place of the pool's own maximum or average, unless it is empty.
  Reduce reduce = {};

  static constexpr Index no_cell = -1;
  static constexpr Index constant_cell = -2;

  Index depth() const { return geometry.filter.depth(); }
  Index filters() const { return geometry.filter.outputs; }
  Index pixels() const { return geometry.output.elements() / filters(); }

  Cell cell(Index position) const {
    if (matrices == 1) {
      return cell_at(geometry.output, position);
    }
    const Index columns = filters() / matrices;
    const Index rows = geometry.output.width;
    return {0, 0, position / columns % rows,
            position / columns / rows * columns + position % columns};
  }

  Cell cell(Index pixel, Index filter) const {
    const Image& image = geometry.output;
    return {pixel / image.size().area(), pixel / image.width % image.height, pixel % image.width,
            filter};
  }

  Index position(const Cell& at) const {
    const Index columns = filters() / matrices;
    return matrices == 1 ? geometry.output.offset(at.item, at.row, at.column, at.channel)
                         : (at.channel / columns * geometry.output.width + at.column) * columns +
                               at.channel % columns;
  }

  /// For each tap, the position of its pixel's first channel. True if all lie inside the image.
  bool taps(const Cell& at, List<Index>& sources) const {
    const ConvGeometry& own = geometry;
    sources.clear();
    bool is_inside = true;
    for (Index i = 0; i < own.filter.size.height; ++i) {
      for (Index j = 0; j < own.filter.size.width; ++j) {
        const Index row =
            reference::source_of(at.row, i, own.stride.height, own.dilation.height, own.padding.top,
                                 own.input.height, own.is_transposed);
        const Index column =
            reference::source_of(at.column, j, own.stride.width, own.dilation.width,
                                 own.padding.left, own.input.width, own.is_transposed);
        is_inside = is_inside && row >= 0 && column >= 0;
        sources.push_back(row >= 0 && column >= 0 ? own.input.offset(at.item, row, column, 0)
                                                  : outside(at, i, j));
      }
    }
    return is_inside;
  }

  Index group_of(Index filter) const {
    return interleaves_groups ? filter % geometry.groups : filter / geometry.outputs_per_group();
  }

  /// The inputs less their zero point, in the order of a filter's weights.
  void window(const List<Index>& sources, Index group, Codes& values) const {
    const Index inputs = geometry.filter.inputs;
    const Index stride = geometry.input.channel_stride();
    values.resize(static_cast<std::size_t>(depth()));
    std::int32_t* to = values.data();
    for (const Index source : sources) {
      if (source < 0) {
        to = std::fill_n(to, inputs, source == constant_cell ? padder.code - zero_point : 0);
        continue;
      }
      const std::int32_t* from = input->data() + source + group * inputs * stride;
      for (Index i = 0, zero = zero_point; i < inputs; ++i) {
        *to++ = static_cast<std::int32_t>(from[i * stride] - zero);
      }
    }
  }

  Codes filter(Index index) const {
    Codes weights = Codes::filled(pool ? 0 : depth());
    for (Index i = 0; i < weights.count(); ++i) {
      weights[i] = weight(index, i);
    }
    return weights;
  }

  /// For a pool, the code less the output's zero point.
  Index sum(const List<Index>& sources, const Codes& values, const Codes& weights) const {
    if (pool) {
      return pooled(sources, values) - pool->output_zero_point;
    }
    const std::int32_t* first = values.data();
    const std::int32_t* second = weights.data();
    const Index count = values.count();
    Index total = 0;
    if (running_bits != 0) {
      for (Index i = 0; i < count; ++i) {
        total = narrowed(total + Index{first[i]} * second[i], running_bits, /*wraps=*/false);
      }
      return total;
    }
    // A product of a 17-bit input and a 9-bit weight has 26 bits, so 16 of them fit in 32.
    // Compilers vectorize a loop of that fixed length.
    constexpr Index chunk = 16;
    Index i = 0;
    for (; is_narrow() && i + chunk <= count; i += chunk) {
      std::uint32_t part = 0;
      for (Index j = 0; j < chunk; ++j) {
        part +=
            static_cast<std::uint32_t>(first[i + j]) * static_cast<std::uint32_t>(second[i + j]);
      }
      total += static_cast<std::int32_t>(part);
    }
    for (; i < count; ++i) {
      total += Index{first[i]} * second[i];
    }
    return total;
  }

  Index fraction_of_sum(Index filter, const Codes& values) const {
    if (!fractions || fractions->count(filter) == 0) {
      return 0;
    }
    return std::llround(
        std::inner_product(values.begin(), values.end(), fractions->at(filter).begin(), 0.0));
  }

  /// By output position.
  List<Index> all_sums() const {
    List<Index> sums = List<Index>::filled(geometry.output.elements());
    List<Codes> weights;
    for (Index i = 0; i < filters(); ++i) {
      weights.push_back(filter(i));
    }
    List<Index> sources;
    Codes values;
    for (Index pixel = 0; pixel < pixels(); ++pixel) {
      Cell at = cell(pixel, 0);
      taps(at, sources);
      for (Index group = -1; at.channel < filters(); ++at.channel) {
        if (group != group_of(at.channel)) {
          group = group_of(at.channel);
          window(sources, group, values);
        }
        sums[position(at)] =
            sum(sources, values, weights[at.channel]) + fraction_of_sum(at.channel, values);
      }
    }
    return sums;
  }

 private:
  bool is_narrow() const { return is_8_bit(stored->tensor.info().dtype); }

  Index outside(const Cell& at, Index tap_row, Index tap_column) const {
    using Fill = Padder::Fill;
    const Image& image = geometry.input;
    const Index row =
        at.row * geometry.stride.height + tap_row * geometry.dilation.height - geometry.padding.top;
    const Index column = at.column * geometry.stride.width + tap_column * geometry.dilation.width -
                         geometry.padding.left;
    const auto side = [](Index index, Index extent, unsigned before, unsigned after) {
      return index < 0 ? before : (index >= extent ? after : 0U);
    };
    const unsigned sides = side(row, image.height, Padder::top, Padder::bottom) |
                           side(column, image.width, Padder::left, Padder::right);
    if (padder.fill == Fill::constant) {
      return (sides & padder.sides) != 0 ? constant_cell : no_cell;
    }
    if (padder.fill == Fill::nothing || (sides & ~padder.sides) != 0) {
      return no_cell;
    }
    if (padder.fill < Fill::next_row) {
      return image.offset(at.item, padder.inside(row, image.height),
                          padder.inside(column, image.width), 0);
    }
    const Index area = image.size().area();
    const Index pixel = at.item * area + row * image.width + column;
    const bool is_within = pixel >= 0 && pixel < image.batch * area &&
                           (padder.fill == Fill::next_image || pixel / area == at.item);
    return is_within ? image.offset(pixel / area, 0, pixel % area, 0) : no_cell;
  }

  Index pooled(const List<Index>& sources, const Codes& values) const {
    Codes cells;
    cells.reserve(sources.size());
    for (Index i = 0; i < sources.count(); ++i) {
      if (sources[i] != no_cell) {
        cells.push_back(values[i] + zero_point);
      }
    }
    const Index count =
        larger<Index>(pool->count == PoolCount::image ? cells.count() : sources.count(), 1);
    if (reduce && !cells.empty()) {
      return reduce(cells, count);
    }
    if (pool->form == PoolForm::maximum) {
      return cells.empty() ? pool->lowest : *std::max_element(cells.begin(), cells.end());
    }
    return reference::average_of_sum(*pool, std::accumulate(values.begin(), values.end(), Index{0}),
                                     count);
  }
};

inline void set_weights(Products& products, StoredWeights weights) {
  weights.codes = codes_of(weights.tensor);
  const auto stored = std::make_shared<const StoredWeights>(std::move(weights));
  products.stored = stored;
  products.weight = [stored](Index filter, Index index) {
    return stored->codes[stored->position(filter, index)] - stored->zero_points[filter];
  };
}

inline Products products_of(const ConvDerivation& layer, const Case& call) {
  Products products{layer.params.geometry};
  const Filter& filter = products.geometry.filter;
  StoredWeights weights{call.inputs[1], {}, {}, {}, {}, filter.output_axis, filter.output_axis};
  const Shape& shape = weights.tensor.info().shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == filter.inputs &&
        shape.product(axis + 1, shape.rank()) == filter.input_stride) {
      weights.input_axis = axis;
    }
  }
  for (Index i = 0; i < filter.outputs; ++i) {
    weights.filter_starts.push_back(i * filter.output_stride);
    weights.zero_points.push_back(layer.weights.zero_point(i));
  }
  for (Index i = 0; i < filter.depth(); ++i) {
    const Index tap = i / filter.inputs;
    weights.offsets.push_back(
        filter.offset(0, tap / filter.size.width, tap % filter.size.width, i % filter.inputs));
  }
  set_weights(products, std::move(weights));
  products.input = std::make_shared<const Codes>(codes_of(call.inputs[0]));
  products.zero_point = layer.params.input_zero_point;
  return products;
}

inline Products products_of(const MatMulParams& layer, const Case& call) {
  const auto& [left, right, batches] = layer.geometry;
  const Index matrices = right.batches.elements() == 1 ? 1 : batches.elements();
  const Index rows = batches.elements() / matrices * left.lines;
  const Index filters = matrices * right.lines;
  Products products{{{1, 1, rows, matrices * left.depth},
                     {1, 1, rows, filters},
                     {filters, {}, left.depth},
                     {},
                     {},
                     {},
                     matrices,
                     false,
                     true},
                    matrices};
  const int last = call.inputs[1].info().shape.rank() - 1;
  StoredWeights weights{
      call.inputs[1], {}, {}, {}, {}, right.line_axis, right.line_axis == last ? last - 1 : last};
  for (Index i = 0; i < filters; ++i) {
    weights.filter_starts.push_back(right.start(batches, i / right.lines, i % right.lines));
    weights.zero_points.push_back(layer.right.zero_point(i % right.lines));
  }
  for (Index i = 0; i < left.depth; ++i) {
    weights.offsets.push_back(i * right.depth_stride);
  }
  set_weights(products, std::move(weights));
  const Codes given = codes_of(call.inputs[0]);
  Codes input;
  for (Index line = 0; line < rows * matrices; ++line) {
    const Index row = line / matrices;
    const Index start = left.start(batches, line % matrices + row / left.lines, row % left.lines);
    for (Index i = 0; i < left.depth; ++i) {
      input.push_back(given[start + i * left.depth_stride]);
    }
  }
  products.input = std::make_shared<const Codes>(std::move(input));
  products.zero_point = layer.left.zero_point();
  return products;
}

inline Products products_of(const PoolParams& pool, const Case& call) {
  const Index channels = pool.input.channels;
  Products products{{pool.input,
                     pool.output,
                     {channels, pool.window, 1},
                     pool.stride,
                     {},
                     pool.padding,
                     channels}};
  products.input = std::make_shared<const Codes>(codes_of(call.inputs[0]));
  products.zero_point = pool.input_zero_point;
  products.pool = pool;
  return products;
}

/// Empty for any other operator, and for the few forms of these that do not fit the mould.
inline std::optional<Products> products_of(const Definition& definition, const Case& call) {
  if (const auto* layer = definition.params_if<ConvDerivation>()) {
    return products_of(*layer, call);
  }
  if (const auto* layer = definition.params_if<MatMulParams>();
      layer != nullptr && !layer->left.is_per_channel()) {
    return products_of(*layer, call);
  }
  if (const auto* pool = definition.params_if<PoolParams>();
      pool != nullptr && pool->form != PoolForm::sum_reals) {
    return products_of(*pool, call);
  }
  return std::nullopt;
}

}  // namespace qnpu::detail::estimate
