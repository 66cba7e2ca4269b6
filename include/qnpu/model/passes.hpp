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

/// The layers, less each pad that only one convolution reads.
inline std::vector<Layer> with_pads_folded(const Model& model) {
  std::vector<Layer> layers = model.layers;
  const std::vector<int> readers = count_readers(model);
  std::vector<Layer*> writers(model.tensors.size());
  for (Layer& layer : layers) {
    for (const std::size_t index : layer.outputs) {
      writers[index] = &layer;
    }
  }
  const auto info = [&](std::size_t index) { return model.tensors[index].tensor.info(); };
  for (Layer& layer : layers) {
    if (layer.inputs.empty()) {
      continue;
    }
    const std::size_t padded = layer.inputs[0];
    Layer* writer = readers[padded] == 1 ? writers[padded] : nullptr;
    const Pad* pad = writer != nullptr ? std::get_if<Pad>(&*writer->op) : nullptr;
    const auto folds = [&](auto* conv) {
      return conv != nullptr &&
             fold_pad(*conv, *pad, info(writer->inputs[0]), info(padded), info(layer.inputs[1]));
    };
    if (pad != nullptr && (folds(std::get_if<Conv2d>(&*layer.op)) ||
                           folds(std::get_if<DepthwiseConv2d>(&*layer.op)))) {
      layer.inputs[0] = writer->inputs[0];
      writer->op.reset();
    }
  }
  layers.erase(
      std::remove_if(layers.begin(), layers.end(), [](const Layer& layer) { return !layer.op; }),
      layers.end());
  return layers;
}

}  // namespace qnpu::detail
