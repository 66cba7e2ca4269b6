// A whole model, planned once and run many times.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <variant>
#include <vector>

#include "qnpu/model/arena.hpp"
#include "qnpu/model/byte_chains.hpp"
#include "qnpu/model/channels_last.hpp"
#include "qnpu/model/passes.hpp"
#include "qnpu/model/placement.hpp"

namespace qnpu {

struct ModelOptions {
  RunOptions run = {};
  /// Keeps every layer's output. Otherwise only the model's outputs are kept: memory is reused,
  /// and layers are fused or dropped wherever that changes none of their bytes.
  bool keep_all = false;
};

inline namespace QNPU_BUILD {

/// Fill the inputs through `tensor(index)`, call `run`, and read the outputs the same way. Inputs
/// keep their values across runs. It shares the model's constants, so the model may go.
class ModelPlan {
 public:
  /// Every layer must be supported. `failed_layer`, if given, is set to the one that was refused.
  static Result<ModelPlan> create(const Model& model, const ModelOptions& options = {},
                                  std::size_t* failed_layer = nullptr) {
    QNPU_TRY(check_graph(model));
    if (!options.keep_all) {
      Model quicker = detail::has_nchw_images(model) ? detail::ChannelsLast::of(model) : model;
      detail::fold_constants(quicker, options.run);
      quicker = detail::ByteChains::as_tables(quicker);
      // A refusal comes from the model as it was given, whose layers the caller knows.
      if (Result<ModelPlan> plan = as_given(quicker, options, nullptr)) {
        return plan;
      }
    }
    return as_given(model, options, failed_layer);
  }

  /// A model's input or output, a constant, or with `keep_all` any layer's output.
  const Tensor& tensor(std::size_t index) const { return tensors_[index]; }
  AnyView mutable_view(std::size_t index) { return tensors_[index].mutable_view(); }

  Status run() {
    return run([](const Layer&) {});
  }

  /// Calls `after_step` with each step's layer, as the plan has fused it, once that has run.
  template <class Visitor>
  Status run(Visitor after_step) {
    for (Planned& step : steps_) {
      const AnyPlan::Inputs inputs(step.inputs);
      const AnyPlan::Outputs outputs(step.outputs);
      if (step.plans_each_run) {
        QNPU_TRY(run_operator(*step.layer.op, inputs, outputs, options_));
      } else if (!step.is_alias) {
        QNPU_TRY(run_parts(step.plan, options_.executor, parts_of(step), scratch_.buffer(), inputs,
                           outputs));
      }
      after_step(std::as_const(step.layer));
    }
    // In two turns, since one state may be written from where another is read.
    for (State& state : states_) {
      copy_elements(tensors_[state.link.written], state.next);
    }
    for (const State& state : states_) {
      copy_elements(state.next, tensors_[state.link.read]);
    }
    return {};
  }

  /// Makes the next run a first one.
  void reset_state() {
    for (const State& state : states_) {
      copy_elements(state.initial, tensors_[state.link.read]);
    }
  }

 private:
  struct State {
    ModelState link;
    Tensor initial;
    Tensor next;
  };

  static Result<ModelPlan> as_given(const Model& model, const ModelOptions& options,
                                    std::size_t* failed_layer) {
    ModelPlan plan;
    plan.options_ = {engine_of(model), options.run.isa, options.run.executor};
    plan.tensors_ = constants_of(model);
    plan.lists_ = model.lists;
    for (const ModelState& state : model.states) {
      QNPU_LET(initial, initial_state(model.tensors[state.read].tensor));
      QNPU_LET(next, initial.clone());
      plan.states_.push_back({state, initial, next});
    }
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
    detail::SharedPlaces places(model, plan.tensors_);
    for (const Layer& layer : options.keep_all ? model.layers : detail::with_moves_folded(model)) {
      if (const Status status = plan.add_step(layer); !status) {
        return blame(layer, status);
      }
      plan.steps_.back().is_alias = !options.keep_all && places.absorb(layer);
    }
    QNPU_TRY(plan.place_tensors(model, places, options.keep_all));
    plan.reset_state();
    return plan;
  }

  static void copy_elements(const Tensor& from, Tensor& to) {
    std::memcpy(to.data(), from.data(), static_cast<std::size_t>(to.bytes()));
  }

  struct Planned {
    Layer layer;
    AnyPlan plan = {};
    std::vector<AnyConstView> inputs = {};
    std::vector<AnyView> outputs = {};
    /// A port that must be constant gets a computed tensor.
    bool plans_each_run = false;
    /// Its outputs share their bytes with its inputs, so there is nothing to do.
    bool is_alias = false;
  };

  int parts_of(const Planned& step) const { return parts_for(options_.executor, step.plan.cost()); }

  void bind(Planned& step) {
    step.inputs.clear();
    step.outputs.clear();
    for (const std::size_t index : step.layer.inputs) {
      step.inputs.push_back(tensors_[index].view());
    }
    for (const std::size_t index : step.layer.outputs) {
      step.outputs.push_back(tensors_[index].mutable_view());
    }
  }

  Status add_step(const Layer& layer) {
    Planned step{layer};
    bind(step);
    const Ports ports = info_of(*layer.op).signature.inputs;
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
      const Tensor& input = tensors_[layer.inputs[i]];
      if (port_at(ports, i).is(Port::constant) && !input.has_data() && input.elements() > 0) {
        step.plans_each_run = true;
      }
    }
    if (!step.plans_each_run) {
      // Only the model's constants have their elements by now.
      Options options = options_;
      options.borrow_given_inputs = true;
      QNPU_LET(plan, AnyPlan::create(*layer.op, step.inputs, step.outputs, options));
      step.plan = plan;
    }
    steps_.push_back(std::move(step));
    return {};
  }

  Status place_tensors(const Model& model, const detail::SharedPlaces& places, bool keep_all) {
    const std::size_t forever = steps_.size();
    std::vector<std::size_t> last_use(tensors_.size(), keep_all ? forever : 0);
    std::vector<std::pair<std::size_t, std::size_t>> births;
    const auto use = [&](std::size_t index, std::size_t step) {
      std::size_t& last = last_use[places.place_of(index).home];
      last = detail::larger(last, step);
    };
    for (const std::size_t index : model.inputs) {
      births.emplace_back(index, 0);
      use(index, forever);
    }
    for (const ModelState& state : model.states) {
      births.emplace_back(state.read, 0);
      use(state.read, forever);
    }
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      const Layer& layer = steps_[step].layer;
      for (const std::size_t index : layer.inputs) {
        use(index, step);
      }
      for (const std::size_t index : layer.outputs) {
        births.emplace_back(index, step);
        use(index, step);
      }
    }
    for (const std::size_t index : model.outputs) {
      use(index, forever);
    }
    for (const ModelState& state : model.states) {
      use(state.written, forever);
    }
    detail::ArenaLayout layout;
    // A home is placed when the first of its tensors is written.
    std::vector<std::int64_t> offsets(tensors_.size(), -1);
    for (const auto& [index, step] : births) {
      QNPU_TRY(check_shape("model", "a tensor", tensors_[index].info().shape));
      if (const std::size_t home = places.place_of(index).home; offsets[home] < 0) {
        offsets[home] = layout.place(tensors_[home].bytes(), step, last_use[home]);
      }
    }
    QNPU_LET(arena, Tensor::allocate({DType::uint8, {layout.bytes()}}));
    for (const auto& birth : births) {
      const auto [home, offset] = places.place_of(birth.first);
      tensors_[birth.first] = arena.part(offsets[home] + offset, tensors_[birth.first].info());
    }
    return bind_steps();
  }

  Status bind_steps() {
    std::size_t scratch_bytes = 0;
    for (Planned& step : steps_) {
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
  std::vector<Planned> steps_;
  std::vector<State> states_;
  Block scratch_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu
