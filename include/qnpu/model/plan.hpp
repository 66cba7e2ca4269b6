// A whole model, planned once and run many times.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "qnpu/model/model.hpp"

namespace qnpu {

struct ModelOptions {
  RunOptions run = {};
  /// Keeps every layer's output. Otherwise only the model's outputs are kept: memory is reused,
  /// a pad is folded into the convolution after it, and a reshape moves nothing.
  bool keep_all = false;
};

namespace detail {

/// Adds `pad` to the convolution's own padding, if that gives the same bytes.
template <class Op>
bool fold_pad(Op& conv, const Pad& pad, const TensorInfo& source, const TensorInfo& padded,
              const TensorInfo& weights) {
  const Result<Padding> extra = image_padding(pad.pads, layout_or(padded.layout, Layout::nhwc));
  const Result<ConvGeometry> geometry = geometry_of(conv, padded, weights);
  const Result<Shape> shape = output_shape(pad, source);
  const Result<double> fill = fill_value(pad, source);
  if (!extra || !geometry || !shape || !fill || *shape != padded.shape ||
      *fill != padded.quant.zero_point() || source.dtype != padded.dtype ||
      source.quant != padded.quant || source.layout != padded.layout) {
    return false;
  }
  const Padding& own = geometry->padding;
  conv.padding = Padding{own.top + extra->top, own.left + extra->left, own.bottom + extra->bottom,
                         own.right + extra->right};
  return true;
}

/// The layers, less each pad that only one convolution reads.
inline std::vector<Layer> with_pads_folded(const Model& model) {
  std::vector<Layer> layers = model.layers;
  std::vector<int> readers(model.tensors.size());
  std::vector<Layer*> writers(model.tensors.size());
  for (const std::size_t index : model.outputs) {
    ++readers[index];
  }
  for (Layer& layer : layers) {
    for (const std::size_t index : layer.inputs) {
      ++readers[index];
    }
    for (const std::size_t index : layer.outputs) {
      writers[index] = &layer;
    }
  }
  const auto info = [&](std::size_t index) { return model.tensors[index].tensor.info(); };
  for (Layer& layer : layers) {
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

/// Offsets in one arena, given to tensors in the order of their first use. A place is handed out
/// again as soon as its tensor is dead, so that a layer writes to memory that is still in cache.
class ArenaLayout {
 public:
  std::int64_t place(std::int64_t bytes, std::size_t first_step, std::size_t last_step) {
    live_.erase(std::remove_if(live_.begin(), live_.end(),
                               [&](const Place& used) { return used.last_step < first_step; }),
                live_.end());
    const std::int64_t size = round_up(bytes, memory_alignment);
    std::int64_t offset = 0;
    auto next = live_.begin();
    for (; next != live_.end() && next->offset - offset < size; ++next) {
      offset = next->end;
    }
    live_.insert(next, {offset, saturating_add(offset, size), last_step});
    bytes_ = larger(bytes_, saturating_add(offset, size));
    return offset;
  }

  std::int64_t bytes() const { return bytes_; }

 private:
  struct Place {
    std::int64_t offset;
    std::int64_t end;
    std::size_t last_step;
  };

  std::vector<Place> live_;
  std::int64_t bytes_ = 0;
};

}  // namespace detail

inline namespace QNPU_BUILD {

/// Fill the inputs through `tensor(index)`, call `run`, and read the outputs the same way. Inputs
/// keep their values across runs. It shares the model's constants, so the model may go.
class ModelPlan {
 public:
  /// Every layer must be supported. `failed_layer`, if given, is set to the one that was refused.
  static Result<ModelPlan> create(const Model& model, const ModelOptions& options = {},
                                  std::size_t* failed_layer = nullptr) {
    QNPU_TRY(check_graph(model));
    ModelPlan plan;
    plan.options_ = {model.engine, options.run.isa, options.run.executor};
    plan.tensors_ = tensors_of(model);
    plan.lists_ = model.lists;
    const auto blame = [&](const Layer& refused, const Status& status) {
      for (std::size_t i = 0; failed_layer != nullptr && i < model.layers.size(); ++i) {
        *failed_layer = model.layers[i].outputs == refused.outputs ? i : *failed_layer;
      }
      return status;
    };
    for (const Layer& layer : model.layers) {
      const Status status = layer.op
                                ? check_arity(*layer.op, layer.inputs.size(), layer.outputs.size())
                                : unsupported("model", "qnpu does not have this layer's operator");
      if (!status) {
        return blame(layer, status);
      }
    }
    for (const Layer& layer : options.keep_all ? model.layers : detail::with_pads_folded(model)) {
      if (const Status status = plan.add_step(layer, options.keep_all); !status) {
        return blame(layer, status);
      }
    }
    QNPU_TRY(plan.place_tensors(model, options.keep_all));
    return plan;
  }

  /// A model's input or output, a constant, or with `keep_all` any layer's output.
  const Tensor& tensor(std::size_t index) const { return tensors_[index]; }
  AnyView mutable_view(std::size_t index) { return tensors_[index].mutable_view(); }

  Status run() {
    for (Step& step : steps_) {
      const AnyPlan::Inputs inputs(step.inputs);
      const AnyPlan::Outputs outputs(step.outputs);
      if (step.has_computed_weights) {
        QNPU_TRY(run_operator(*step.layer.op, inputs, outputs, options_));
      } else if (!step.is_alias) {
        QNPU_TRY(run_parts(step.plan, options_.executor, parts_of(step), scratch_.buffer(), inputs,
                           outputs));
      }
    }
    return {};
  }

 private:
  struct Step {
    Layer layer;
    AnyPlan plan = {};
    std::vector<AnyConstView> inputs = {};
    std::vector<AnyView> outputs = {};
    bool has_computed_weights = false;
    bool is_alias = false;
  };

  int parts_of(const Step& step) const { return parts_for(options_.executor, step.plan.cost()); }

  void bind(Step& step) {
    step.inputs.clear();
    step.outputs.clear();
    for (const std::size_t index : step.layer.inputs) {
      step.inputs.push_back(tensors_[index].view());
    }
    for (const std::size_t index : step.layer.outputs) {
      step.outputs.push_back(tensors_[index].mutable_view());
    }
  }

  Status add_step(const Layer& layer, bool keep_all) {
    Step step{layer};
    bind(step);
    const bool weighted = std::visit(
        [](const auto& op) { return has_weights<std::decay_t<decltype(op)>>; }, *layer.op);
    for (std::size_t i = 1; weighted && i < layer.inputs.size(); ++i) {
      step.has_computed_weights =
          step.has_computed_weights || !tensors_[layer.inputs[i]].has_data();
    }
    if (!step.has_computed_weights) {
      QNPU_LET(plan, AnyPlan::create(*layer.op, step.inputs, step.outputs, options_));
      step.plan = plan;
    }
    step.is_alias = !keep_all && std::holds_alternative<Reshape>(*layer.op) &&
                    !tensors_[layer.inputs[0]].has_data();
    steps_.push_back(std::move(step));
    return {};
  }

  Status place_tensors(const Model& model, bool keep_all) {
    const std::size_t forever = steps_.size();
    // A reshape's output lives in its input's place, which is its home.
    std::vector<std::size_t> home(tensors_.size());
    std::vector<std::size_t> last_use(tensors_.size(), keep_all ? forever : 0);
    for (std::size_t i = 0; i < home.size(); ++i) {
      home[i] = i;
    }
    std::vector<std::pair<std::size_t, std::size_t>> births;
    const auto use = [&](std::size_t index, std::size_t step) {
      last_use[home[index]] = detail::larger(last_use[home[index]], step);
    };
    for (const std::size_t index : model.inputs) {
      births.emplace_back(index, 0);
      use(index, forever);
    }
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      const Layer& layer = steps_[step].layer;
      for (const std::size_t index : layer.inputs) {
        use(index, step);
      }
      for (const std::size_t index : layer.outputs) {
        home[index] = steps_[step].is_alias ? home[layer.inputs[0]] : index;
        births.emplace_back(index, step);
        use(index, step);
      }
    }
    for (const std::size_t index : model.outputs) {
      use(index, forever);
    }
    detail::ArenaLayout layout;
    std::vector<std::int64_t> offsets(tensors_.size());
    for (const auto& [index, step] : births) {
      QNPU_TRY(check_shape("model", "a tensor", tensors_[index].info().shape));
      offsets[index] = home[index] == index
                           ? layout.place(tensors_[index].bytes(), step, last_use[index])
                           : offsets[home[index]];
    }
    QNPU_LET(arena, Tensor::allocate({DType::uint8, {layout.bytes()}}));
    for (const auto& birth : births) {
      tensors_[birth.first] = arena.part(offsets[birth.first], tensors_[birth.first].info());
    }
    return bind_steps();
  }

  Status bind_steps() {
    std::size_t scratch_bytes = 0;
    for (Step& step : steps_) {
      bind(step);
      for (std::size_t i = 0; i < step.inputs.size(); ++i) {
        if (step.inputs[i].data == nullptr && step.inputs[i].elements() != 0) {
          return invalid("model", "tensor {} is read, but is no input, constant or layer output",
                         step.layer.inputs[i]);
        }
      }
      scratch_bytes = detail::larger(
          scratch_bytes, step.plan.scratch_bytes() * static_cast<std::size_t>(parts_of(step)));
    }
    QNPU_LET(scratch, Memory::heap().acquire("model", scratch_bytes));
    scratch_ = std::move(scratch);
    return {};
  }

  Options options_;
  std::vector<Tensor> tensors_;
  ListStore lists_;
  std::vector<Step> steps_;
  Block scratch_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu
