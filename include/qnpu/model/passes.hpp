// Rewrites of a model's layers that save work and change no byte of its outputs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <variant>
#include <vector>

#include "qnpu/model/model.hpp"

namespace qnpu::detail {

/// Adds `pad` to the convolution's own padding, if that gives the same bytes.
template <class Op>
bool fold_pad(Op& conv, const Pad& pad, const TensorInfo& source, const TensorInfo& padded,
              const TensorInfo& weights) {
  const Result<Padding> extra = image_padding(pad.pads, layout_or(padded.layout, Layout::nhwc));
  const Result<ConvGeometry> geometry = geometry_of(conv, padded, weights);
  const Result<Shape> shape = output_shape(pad, source);
  const Result<double> fill = pad.fill_for(source);
  if (!extra || !geometry || !shape || !fill || *shape != padded.shape || pad.space_to_batch ||
      *fill != padded.quant.zero_point() || source.dtype != padded.dtype ||
      source.quant != padded.quant || source.layout != padded.layout) {
    return false;
  }
  const Padding& own = geometry->padding;
  conv.padding = Padding{own.top + extra->top, own.left + extra->left, own.bottom + extra->bottom,
                         own.right + extra->right};
  return true;
}

/// For each tensor, how many layers, outputs and states take it.
inline std::vector<int> count_readers(const Model& model) {
  std::vector<int> readers(model.tensors.size());
  for (const std::size_t index : model.outputs) {
    ++readers[index];
  }
  for (const ModelState& state : model.states) {
    ++readers[state.written];
  }
  for (const Layer& layer : model.layers) {
    for (const std::size_t index : layer.inputs) {
      ++readers[index];
    }
  }
  return readers;
}

/// Whether it swaps the last two axes, and moves no other.
inline bool transposes_matrices(const Transpose& op) {
  const int rank = op.perm.rank();
  bool swaps = rank >= 2;
  for (int axis = 0; swaps && axis < rank; ++axis) {
    swaps = op.perm[axis] == (axis < rank - 2 ? axis : 2 * rank - 3 - axis);
  }
  return swaps;
}

/// Lets a layer read its input at `position` from before `move`, if it can do that move itself.
inline bool fold_move(const Model& model, const Layer& move, Layer& layer, std::size_t position) {
  const auto info = [&](std::size_t index) { return model.tensors[index].tensor.info(); };
  const TensorInfo moved = info(move.outputs[0]);
  if (const Pad* pad = std::get_if<Pad>(&*move.op); pad != nullptr && position == 0) {
    const auto folds = [&](auto* conv) {
      return conv != nullptr &&
             fold_pad(*conv, *pad, info(move.inputs[0]), moved, info(layer.inputs[1]));
    };
    return folds(std::get_if<Conv2d>(&*layer.op)) ||
           folds(std::get_if<DepthwiseConv2d>(&*layer.op));
  }
  const auto* transpose = std::get_if<Transpose>(&*move.op);
  auto* product = std::get_if<MatMul>(&*layer.op);
  if (transpose == nullptr || product == nullptr || !transposes_matrices(*transpose)) {
    return false;
  }
  const TensorInfo source = info(move.inputs[0]);
  const Result<Shape> shape = output_shape(*transpose, source);
  if (!shape || *shape != moved.shape || source.dtype != moved.dtype ||
      source.quant != moved.quant || source.quant.is_per_channel()) {
    return false;
  }
  bool& flag = position == 0 ? product->transpose_left : product->transpose_right;
  flag = !flag;
  return true;
}

/// The layers, less each pad that only one convolution reads, and each transpose of matrices that
/// only one matmul does.
inline std::vector<Layer> with_moves_folded(const Model& model) {
  std::vector<Layer> layers = model.layers;
  const std::vector<int> readers = count_readers(model);
  std::vector<Layer*> writers(model.tensors.size());
  for (Layer& layer : layers) {
    for (const std::size_t index : layer.outputs) {
      writers[index] = &layer;
    }
  }
  for (Layer& layer : layers) {
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
      Layer* writer = readers[layer.inputs[i]] == 1 ? writers[layer.inputs[i]] : nullptr;
      if (writer != nullptr && fold_move(model, *writer, layer, i)) {
        layer.inputs[i] = writer->inputs[0];
        writer->op.reset();
      }
    }
  }
  layers.erase(
      std::remove_if(layers.begin(), layers.end(), [](const Layer& layer) { return !layer.op; }),
      layers.end());
  return layers;
}

inline namespace QNPU_BUILD {

/// Runs each layer of constants now, unless its results would take much more memory than they do.
inline void fold_constants(Model& model, const RunOptions& options) {
  constexpr std::int64_t most_growth = 2;
  constexpr std::int64_t small_bytes = 1 << 16;
  std::vector<Tensor> values = constants_of(model);
  std::vector<bool> stays_computed(values.size());
  for (const ModelState& state : model.states) {
    stays_computed[state.written] = true;
  }
  const auto folds = [&](const Layer& layer) {
    std::int64_t room = small_bytes;
    bool is_fixed = layer.op.has_value();
    for (const std::size_t index : layer.inputs) {
      is_fixed = is_fixed && (values[index].has_data() || is_absent(values[index].info()));
      room += is_fixed ? most_growth * values[index].bytes() : 0;
    }
    for (const std::size_t index : layer.outputs) {
      is_fixed = is_fixed && !stays_computed[index] && values[index].bytes() <= room;
    }
    if (!is_fixed) {
      return false;
    }
    const Result<std::vector<Tensor>> results = run_case(case_of(model, layer, values), options);
    for (std::size_t i = 0; results && i < results->size(); ++i) {
      model.tensors[layer.outputs[i]].tensor = values[layer.outputs[i]] = (*results)[i];
    }
    return results.ok();
  };
  std::vector<Layer> kept;
  for (const Layer& layer : model.layers) {
    if (!folds(layer)) {
      kept.push_back(layer);
    }
  }
  model.layers = std::move(kept);
}

}  // namespace QNPU_BUILD

}  // namespace qnpu::detail
