// Resize, to the nearest cell, linearly or cubically.
#include <algorithm>
#include <cmath>

#include "onnx/sliding.hpp"

namespace qnpu::io::onnx {
namespace {

/// The size and the scale of each axis of a Resize.
struct Resizing {
  Shape from;
  Shape to;
  std::vector<float> scales;
  std::string mode;

  explicit Resizing(const Node& node) : from(node.shape()), to(from), scales(from.size(), 1.0F) {
    const bool is_old = node.scope.file.opset == 10;
    mode = node.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel");
    if (node.integer("antialias", 0) != 0 ||
        node.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
      throw Unsupported("it filters, or keeps the aspect ratio");
    }
    const Integers axes = node.integers("axes");
    const Integers sizes = node.integers("sizes", 3);
    const Tensor factors = sizes.empty() ? node.constant(is_old ? 1 : 2) : Tensor();
    const std::size_t count = axes.empty() ? from.size() : axes.size();
    if (count != (sizes.empty() ? static_cast<std::size_t>(factors.elements()) : sizes.size())) {
      refuse("it must have a scale or a size for each of ", count, " axes");
    }
    for (std::size_t i = 0; i < count; ++i) {
      const int axis = axes.empty() ? static_cast<int>(i) : checked_axis(axes[i], from.rank());
      const auto extent = static_cast<float>(from[axis]);
      const float scale = sizes.empty()
                              ? static_cast<float>(factors.get(static_cast<std::int64_t>(i)))
                              : static_cast<float>(sizes[i]) / extent;
      if (!(scale > 0 && scale * extent >= 1 && scale * extent <= ModelBuilder::longest_list)) {
        refuse("it resizes an axis of ", from[axis], " by ", scale, ", and the limit is ",
               ModelBuilder::longest_list, " cells");
      }
      scales[static_cast<std::size_t>(axis)] = scale;
      to[axis] = sizes.empty() ? static_cast<std::int64_t>(scale * extent) : sizes[i];
    }
  }

  bool is_of_images() const {
    return (from.rank() == 3 || from.rank() == 4) && from[0] == to[0] && from[1] == to[1];
  }
  Size2 size() const { return {to.rank() == 4 ? to[2] : 1, to.last()}; }

  /// Where an output cell lies in the input, in ONNX Runtime's float32.
  float place(int axis, std::int64_t cell) const {
    using namespace detail;
    const float scale = scales[static_cast<std::size_t>(axis)];
    const float centre = over(plus(to_float(cell), 0.5F), scale);
    if (mode == "asymmetric") {
      return over(to_float(cell), scale);
    }
    if (mode == "align_corners") {
      return to[axis] == 1 ? 0 : over(to_float(cell * (from[axis] - 1)), to_float(to[axis] - 1));
    }
    if (mode == "half_pixel" || mode == "pytorch_half_pixel") {
      return to[axis] == 1 && mode != "half_pixel" ? 0 : minus(centre, 0.5F);
    }
    if (mode == "half_pixel_symmetric") {
      const float share = over(to_float(to[axis]), times(scale, to_float(from[axis])));
      const float offset = times(over(to_float(from[axis]), 2.0F), minus(1.0F, share));
      // ONNX Runtime finishes this one in double.
      return to_float(
          minus(plus(widen(offset), over(widen(plus(to_float(cell), 0.5F)), widen(scale))), 0.5));
    }
    if (mode != "tf_half_pixel_for_nn") {
      throw Unsupported("its coordinates follow " + excerpt(mode));
    }
    return centre;
  }

  Integers nearest(int axis, const std::string& rounding) const {
    Integers cells;
    for (std::int64_t cell = 0; cell < to[axis]; ++cell) {
      const double at = detail::widen(place(axis, cell));
      // ONNX Runtime takes a place this near to a half for a tie.
      constexpr double slack = 1e-6;
      const double whole = rounding == "floor"               ? std::floor(at)
                           : rounding == "ceil"              ? std::ceil(at)
                           : rounding == "round_prefer_ceil" ? std::floor(at + 0.5 + slack)
                                                             : std::ceil(at - 0.5 - slack);
      const bool stays = scales[static_cast<std::size_t>(axis)] == 1;
      cells.push_back(stays ? cell
                            : std::clamp<std::int64_t>(std::llround(whole), 0, from[axis] - 1));
    }
    return cells;
  }
};

void resize_to_nearest(Node& node, const Resizing& resizing) {
  const std::string rounding =
      node.text("nearest_mode", node.scope.file.opset == 10 ? "floor" : "round_prefer_floor");
  const Shape& to = resizing.to;
  std::size_t source = node.moved();
  for (const bool centres : {false, true}) {
    const auto fits = [&](int axis) {
      const ResizeAxis cells{resizing.from[axis], to[axis], false, centres};
      std::int64_t cell = 0;
      const Integers wanted = resizing.nearest(axis, rounding);
      return std::all_of(wanted.begin(), wanted.end(),
                         [&](std::int64_t place) { return place == cells.nearest(cell++); });
    };
    if (resizing.is_of_images() && fits(2) && fits(to.rank() - 1)) {
      return Sliding(node).write(ResizeNearest{resizing.size(), false, centres}, {source},
                                 node.moved_output(source));
    }
  }
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (resizing.scales[static_cast<std::size_t>(axis)] != 1) {
      const std::size_t cells =
          node.graph.add_constant(DType::int64, {to[axis]}, resizing.nearest(axis, rounding));
      source = node.step(Gather{axis}, {source, cells}, node.graph.info(source));
    }
  }
  node.write(Reshape{to}, {source}, {node.moved_output(source)});
}

/// Empty unless the library's operator finds the same cells.
std::optional<ResizeBilinear> as_bilinear(const Resizing& resizing) {
  if (!resizing.is_of_images()) {
    return std::nullopt;
  }
  const bool corners = resizing.mode == "align_corners";
  const ResizeBilinear op{resizing.size(), corners, !corners && resizing.mode != "asymmetric"};
  for (const int axis : {2, resizing.to.rank() - 1}) {
    const std::int64_t last = resizing.to[axis] - 1;
    const auto taps =
        ResizeAxis{resizing.from[axis], last + 1, corners, op.half_pixel_centers}.true_taps(last);
    const double place = std::clamp(detail::widen(resizing.place(axis, last)), 0.0,
                                    static_cast<double>(resizing.from[axis] - 1));
    const double own =
        static_cast<double>(taps.lower) + (taps.upper > taps.lower ? taps.fraction : 0);
    const double ratio = static_cast<double>(last + 1) / static_cast<double>(resizing.from[axis]);
    const double scale = detail::widen(resizing.scales[static_cast<std::size_t>(axis)]);
    if (std::abs(place - own) > 1e-2 || (!corners && std::abs(scale / ratio - 1) > 1e-6)) {
      return std::nullopt;
    }
  }
  return op;
}

/// Keys's cubic kernel, at a distance of up to 2.
float cubic_weight(float distance, float slope) {
  using namespace detail;
  const auto step = [&](float sum, float term) { return plus(times(sum, distance), term); };
  return distance <= 1 ? step(times(step(slope + 2, -(slope + 3)), distance), 1)
                       : step(step(step(slope, -5 * slope), times(8.0F, slope)), -4 * slope);
}

/// [output cell, input cell]: what each of the first takes of the second.
std::size_t interpolation_matrix(const Node& node, const Resizing& resizing, int axis) {
  const std::int64_t extent = resizing.from[axis];
  const Shape shape = {resizing.to[axis], extent};
  const std::int64_t reach = node.text("mode", "") == "cubic" ? 2 : 1;
  const bool excludes = node.integer("exclude_outside", 0) != 0;
  node.graph.charge(static_cast<std::size_t>(checked_bytes({DType::float32, shape})));
  std::vector<float> weights(static_cast<std::size_t>(shape.elements()));
  for (std::int64_t cell = 0; cell < shape[0]; ++cell) {
    const float place = resizing.place(axis, cell);
    const std::int64_t below = round_real(place, Direction::floor);
    float* row = weights.data() + cell * extent;
    float total = 0;
    for (std::int64_t tap = below + 1 - reach; tap <= below + reach; ++tap) {
      const float distance = std::abs(place - static_cast<float>(tap));
      const float weight =
          reach == 1 ? 1 - distance : cubic_weight(distance, node.real("cubic_coeff_a", -0.75F));
      if (!excludes || (tap >= 0 && tap < extent)) {
        row[std::clamp<std::int64_t>(tap, 0, extent - 1)] += weight;
        total += weight;
      }
    }
    for (std::int64_t i = 0; excludes && i < extent; ++i) {
      row[i] /= total;
    }
  }
  return node.add_reals(shape, weights);
}

/// A matrix product for each axis that changes.
void interpolate_by_axes(Node& node, const Resizing& resizing) {
  Shape shape = resizing.from;
  std::size_t source = node.plain(0);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (resizing.scales[static_cast<std::size_t>(axis)] == 1) {
      continue;
    }
    const std::size_t weights = interpolation_matrix(node, resizing, axis);
    const Shape lines = {shape.product(0, axis), shape[axis],
                         shape.product(axis + 1, shape.rank())};
    source =
        lines[2] == 1
            ? node.step(MatMul{false, true},
                        {node.step(Reshape{{lines[0], lines[1]}}, source), weights}, {node.dtype()})
            : node.step(MatMul{}, {weights, node.step(Reshape{lines}, source)}, {node.dtype()});
    shape[axis] = resizing.to[axis];
  }
  node.write(Reshape{shape}, {source}, {node.output({node.dtype()})});
}

/// ONNX Runtime cuts the result toward zero. It computes in float32 or with weights of ten bits,
/// as its optimizer has laid the image out, and the two agree only while both are exact.
void interpolate_codes(Node& node, const Resizing& resizing) {
  const std::optional<ResizeBilinear> op = as_bilinear(resizing);
  bool is_exact = op && resizing.to.rank() == 4;
  for (const int axis : {2, 3}) {
    for (std::int64_t cell = 0; is_exact && cell < resizing.to[axis]; ++cell) {
      const double place = detail::widen(resizing.place(axis, cell)) * 256;
      is_exact = place == std::floor(place);
    }
  }
  if (!op || !is_exact) {
    throw Unsupported("it interpolates codes, which qnpu does for images, at multiples of 1/256");
  }
  const TensorInfo reals{DType::float32};
  const std::size_t result = node.graph.add_internal(Tensor(reals));
  Sliding(node).write(*op, {node.step(Cast{}, {node.plain(0)}, reals)}, result);
  // It is cut as an integer, since the margin of a float would let the code below pass.
  const TensorInfo whole{DType::int32};
  const std::size_t parts = node.step(Mul{}, {result, node.add_reals({}, {65536})}, reals);
  const Indices fraction = {node.step(Cast{}, {parts}, whole),
                            node.graph.add_constant(whole.dtype, {}, {65536})};
  node.write(Cast{}, {node.step(Pairwise{PairwiseKind::div}, fraction, whole)},
             {node.output({node.dtype()})});
}

}  // namespace

void resize(Node& node) {
  const Resizing resizing(node);
  const std::string method = node.text("mode", "nearest");
  if (method == "nearest") {
    return resize_to_nearest(node, resizing);
  }
  if (method == "linear" && is_8_bit(node.dtype()) && is_integer(node.dtype())) {
    return interpolate_codes(node, resizing);
  }
  if ((method != "linear" && method != "cubic") || !is_float(node.dtype())) {
    throw Unsupported("qnpu interpolates only real numbers, linearly or cubically");
  }
  if (const auto op = method == "linear" ? as_bilinear(resizing) : std::nullopt) {
    return Sliding(node).write(*op, {node.operand(0)}, node.real_output().tensor);
  }
  interpolate_by_axes(node, resizing);
}

}  // namespace qnpu::io::onnx
