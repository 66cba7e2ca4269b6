// Turns a model's NCHW images into NHWC, which the kernels prefer. Each layer that can follows its
// inputs, so that a convolutional network converts once at each end. No byte of an output changes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <type_traits>
#include <variant>
#include <vector>

#include "qnpu/model/model.hpp"
#include "qnpu/spec/in_double.hpp"

namespace qnpu::detail {

inline bool has_nchw_images(const Model& model) {
  return std::any_of(model.tensors.begin(), model.tensors.end(), [](const ModelTensor& entry) {
    return entry.tensor.info().layout == Layout::nchw;
  });
}

class ChannelsLast {
 public:
  /// That of the layers which the pass adds. The others are the model's, in their order.
  static constexpr const char* label = "(change of layout)";

  /// The tensors keep their indices, and the NHWC twins follow them.
  static Model of(const Model& model) {
    ChannelsLast pass(model);
    for (const Layer& layer : model.layers) {
      pass.add(layer);
    }
    for (const std::size_t output : model.outputs) {
      pass.restore(output);
    }
    for (const ModelState& state : model.states) {
      pass.restore(state.written);
    }
    return pass.model_;
  }

 private:
  static constexpr Dims as_given = {0, 1, 2, 3};

  explicit ChannelsLast(const Model& model) : model_(model), constants_(constants_of(model)) {
    model_.layers.clear();
  }

  TensorInfo info(std::size_t tensor) const { return model_.tensors[tensor].tensor.info(); }

  /// Whether the two layouts have its elements in different orders.
  static bool moves(const Shape& nchw) { return nchw[1] != 1 && nchw[2] * nchw[3] != 1; }

  static Dims turned(const Dims& list) { return {list[0], list[2], list[3], list[1]}; }
  static std::int64_t turned_axis(std::int64_t axis) {
    return Dims{0, 3, 1, 2}[static_cast<int>(axis & 3)];
  }

  static TensorInfo turned(const TensorInfo& image) {
    return {image.dtype, turned(image.shape), image.quant, Layout::nhwc};
  }

  /// Some engines average in another way where the channels come first.
  bool pools_alike(const Pool2d& pool, const Layer& layer) const {
    const TensorInfo input = info(layer.inputs[0]);
    const TensorInfo output = info(layer.outputs[0]);
    const Result<PoolParams> first = derive(pool, input, output, model_.engine);
    const Result<PoolParams> last = derive(pool, turned(input), turned(output), model_.engine);
    return first.ok() == last.ok() &&
           (!first || (first->form == last->form && first->direction == last->direction));
  }

  bool is_in_double(const Layer& layer) const {
    const Result<DefinedCase> defined = define_case(case_of(model_, layer, constants_));
    return defined && defined->definition.params_if<DoubleParams>() != nullptr;
  }

  /// False where the terms would come in another order: the channels' among the pixels'.
  static bool turn_reduction(Dims& axes) {
    std::ptrdiff_t channels = 0;
    for (int i = 0; i < axes.rank(); ++i) {
      axes[i] = turned_axis(axes[i]);
      channels += axes[i] == 3 ? 1 : 0;
    }
    return channels == 0 || channels == axes.rank();
  }

  /// A transpose reads or writes a twin in place of changing the layout beside it.
  bool add_transpose(Layer layer, Dims order) {
    if (order.given_rank() != 4 || !is_image(layer.inputs[0]) || !is_image(layer.outputs[0]) ||
        !std::is_permutation(order.begin(), order.end(), as_given.begin())) {
      return false;
    }
    if (unwritten_.count(layer.inputs[0]) > 0) {
      layer.inputs[0] = twins_[layer.inputs[0]];
      for (int i = 0; i < order.rank(); ++i) {
        order[i] = turned_axis(order[i]);
      }
    }
    if (turned(order) == as_given) {
      unwritten_.insert(layer.outputs[0]);
      layer.outputs[0] = add_twin(layer.outputs[0]);
      order = as_given;
    }
    layer.op = order == as_given ? Operator(Reshape{info(layer.outputs[0]).shape})
                                 : Operator(Transpose{order});
    model_.layers.push_back(layer);
    return true;
  }

  bool is_image(std::size_t tensor) const {
    const TensorInfo own = info(tensor);
    return own.shape.given_rank() == 4 && own.layout != Layout::nhwc && !own.quant.is_per_channel();
  }

  /// A constant with a number for each channel, as [C, 1, 1], which has the same bytes in NHWC.
  bool is_channel_list(std::size_t tensor) const {
    const TensorInfo own = info(tensor);
    return constants_[tensor].has_data() && own.shape.rank() >= 3 && own.shape.given_rank() <= 4 &&
           own.shape[own.shape.rank() - 3] == own.shape.elements() && !own.quant.is_per_channel();
  }

  /// The operator for NHWC, and how many of its first inputs are images. None where it must stay.
  template <class Op>
  std::size_t turn(Op& op, const Layer& layer) const {
    const std::size_t count = layer.inputs.size();
    const bool follows =
        std::any_of(layer.inputs.begin(), layer.inputs.end(),
                    [&](std::size_t input) { return unwritten_.count(input) > 0; });
    const bool is_nchw = info(layer.inputs[0]).layout == Layout::nchw &&
                         info(layer.outputs[0]).layout == Layout::nchw;
    if constexpr (is_one_of<Op, Conv2d, DepthwiseConv2d, TransposeConv2d, ResizeBilinear,
                            ResizeNearest, DepthToSpace, SpaceToDepth>) {
      return is_nchw ? 1 : 0;
    } else if constexpr (std::is_same_v<Op, Pool2d>) {
      return is_nchw && pools_alike(op, layer) ? 1 : 0;
    } else if constexpr (is_one_of<Op, Add, Sub>) {
      // In ONNX Runtime the order of a sum's terms depends on the axis that broadcasts.
      const bool is_alike = info(layer.inputs[0]).shape == info(layer.inputs[1]).shape;
      return follows && (is_alike || is_in_double(layer)) ? count : 0;
    } else if constexpr (is_one_of<Op, Mean, Reduce>) {
      return follows && op.keep_dims && is_in_double(layer) && turn_reduction(op.axes) ? 1 : 0;
    } else if constexpr (std::is_same_v<Op, Reshape>) {
      const Shape shape = info(layer.inputs[0]).shape;
      const bool stays = shape.given_rank() == 4 && shape == info(layer.outputs[0]).shape;
      op = {stays ? turned(shape) : shape};
      return follows && stays ? 1 : 0;
    } else if constexpr (is_one_of<Op, Mul, Quantize, Dequantize, Relu, Clip, LeakyRelu, Sigmoid,
                                   Tanh, HardSwish, Function, Pairwise, Cast, Select>) {
      return follows ? count : 0;
    } else if constexpr (is_one_of<Op, Concat, Split>) {
      const bool is_valid = op.axis >= -4 && op.axis < 4;
      op.axis = turned_axis(op.axis);
      return follows && is_valid ? count : 0;
    } else if constexpr (is_one_of<Op, Pad, MirrorPad>) {
      const bool is_valid = op.pads.before.given_rank() == 4 && op.pads.after.given_rank() == 4;
      op.pads = {turned(op.pads.before), turned(op.pads.after)};
      return follows && is_valid ? 1 : 0;
    } else if constexpr (std::is_same_v<Op, Slice>) {
      const bool is_valid = op.begin.given_rank() == 4 && op.size.given_rank() == 4;
      op = {turned(op.begin), turned(op.size)};
      return follows && is_valid ? 1 : 0;
    } else {
      return 0;
    }
  }

  /// One element broadcasts alike in either order.
  bool is_scalar(std::size_t tensor) const {
    return info(tensor).shape.rank() < 4 && info(tensor).shape.elements() == 1;
  }

  /// Whether the outputs and the first `images` inputs all have a form in NHWC.
  bool can_turn(const Layer& layer, std::size_t images) const {
    const auto is_readable = [&](std::size_t input) {
      return is_image(input) || is_scalar(input) || is_channel_list(input);
    };
    return std::all_of(layer.inputs.data(), layer.inputs.data() + images, is_readable) &&
           std::all_of(layer.outputs.begin(), layer.outputs.end(),
                       [&](std::size_t output) { return is_image(output); });
  }

  /// Adds the layer in NHWC, if it can run so.
  bool add_turned(const Layer& layer) {
    if (const auto* transpose = std::get_if<Transpose>(&*layer.op)) {
      return add_transpose(layer, transpose->perm);
    }
    Layer changed = layer;
    const std::size_t images = std::visit([&](auto& op) { return turn(op, layer); }, *changed.op);
    if (images == 0 || !can_turn(layer, images)) {
      return false;
    }
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
      if (i < images && !is_scalar(layer.inputs[i])) {
        changed.inputs[i] = twin_of(layer.inputs[i]);
      } else {
        restore(layer.inputs[i]);
      }
    }
    for (std::size_t& output : changed.outputs) {
      unwritten_.insert(output);
      output = add_twin(output);
    }
    model_.layers.push_back(changed);
    return true;
  }

  /// A reshape reads a twin that has its elements in the same order.
  void add_as_given(Layer layer) {
    const bool is_reshape = layer.op && std::holds_alternative<Reshape>(*layer.op);
    for (std::size_t& input : layer.inputs) {
      if (is_reshape && unwritten_.count(input) > 0 && !moves(info(input).shape)) {
        input = twins_[input];
      } else {
        restore(input);
      }
    }
    model_.layers.push_back(layer);
  }

  void add(const Layer& layer) {
    const bool is_whole = layer.op && !layer.inputs.empty() && !layer.outputs.empty() &&
                          check_arity(*layer.op, layer.inputs.size(), layer.outputs.size());
    if (!is_whole || !add_turned(layer)) {
      add_as_given(layer);
    }
  }

  std::size_t add_twin(std::size_t tensor) {
    model_.tensors.push_back({model_.tensors[tensor].name, Tensor(turned(info(tensor))), true});
    return twins_[tensor] = model_.tensors.size() - 1;
  }

  void convert(std::size_t from, std::size_t to, const Dims& order, const Shape& nchw) {
    const Operator op =
        moves(nchw) ? Operator(Transpose{order}) : Operator(Reshape{info(to).shape});
    model_.layers.push_back({op, {from}, {to}, label});
  }

  std::size_t twin_of(std::size_t tensor) {
    if (twins_.count(tensor) == 0 && is_channel_list(tensor)) {
      const Tensor& list = constants_[tensor];
      const TensorInfo last{
          list.info().dtype, {1, 1, 1, list.elements()}, list.info().quant, Layout::nhwc};
      model_.tensors.push_back({"", list.described_as(last), true});
      twins_[tensor] = model_.tensors.size() - 1;
    } else if (twins_.count(tensor) == 0) {
      convert(tensor, add_twin(tensor), {0, 2, 3, 1}, info(tensor).shape);
    }
    return twins_[tensor];
  }

  void restore(std::size_t tensor) {
    if (unwritten_.erase(tensor) > 0) {
      convert(twins_[tensor], tensor, {0, 3, 1, 2}, info(tensor).shape);
    }
  }

  Model model_;
  /// For each of the given model's tensors.
  std::vector<Tensor> constants_;
  std::map<std::size_t, std::size_t> twins_;
  /// The tensors whose values only their twins hold so far.
  std::set<std::size_t> unwritten_;
};

}  // namespace qnpu::detail
