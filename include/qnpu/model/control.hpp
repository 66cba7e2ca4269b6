// Loops, branches and calls whose subgraphs are models. Tensors keep their types and shapes
// throughout.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "qnpu/model/plan.hpp"

namespace qnpu {

/// A loop that goes on for longer is refused, since it may never end.
inline constexpr std::int64_t most_loop_turns = 1 << 20;

namespace detail {
inline namespace QNPU_BUILD {

inline Status copy_between(const AnyConstView& from, const AnyView& to) {
  QNPU_TRY(check_dtype(ControlFlow::name(), "a tensor", from.dtype, to.dtype));
  QNPU_TRY(check_dense_view(ControlFlow::name(), "a tensor", from, from.shape));
  QNPU_TRY(check_dense_view(ControlFlow::name(), "a tensor", to, to.shape));
  if (from.elements() != to.elements()) {
    return unsupported(ControlFlow::name(), "a tensor of {} elements is passed as one of {}",
                       from.elements(), to.elements());
  }
  if (to.elements() > 0) {
    std::memcpy(to.data, from.data, static_cast<std::size_t>(bytes_of(to)));
  }
  return {};
}

class PlannedSubgraph {
 public:
  static Result<std::shared_ptr<PlannedSubgraph>> create(Model model, const Options& options) {
    // The model around it could neither reset such a state nor tell its results from constants.
    if (!model.states.empty()) {
      return unsupported(ControlFlow::name(),
                         "a subgraph may not keep state; pass it as an input and an output");
    }
    model.engine = options.engine;
    QNPU_LET(plan, ModelPlan::create(model, {{options.isa, options.executor}}));
    return std::make_shared<PlannedSubgraph>(std::move(plan), model);
  }

  PlannedSubgraph(ModelPlan plan, const Model& model)
      : plan_(std::move(plan)), inputs_(model.inputs), outputs_(model.outputs) {}

  /// The outputs may be the inputs.
  template <class Views>
  Status run(Views inputs, Outputs outputs) {
    if (inputs.size() != inputs_.size() || outputs.size() != outputs_.size()) {
      return invalid(ControlFlow::name(), "a subgraph from {} tensors to {} is given {} and {}",
                     inputs_.size(), outputs_.size(), inputs.size(), outputs.size());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      QNPU_TRY(copy_between(inputs[i], plan_.mutable_view(inputs_[i])));
    }
    QNPU_TRY(plan_.run());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      QNPU_TRY(copy_between(plan_.tensor(outputs_[i]).view(), outputs[i]));
    }
    return {};
  }

 private:
  ModelPlan plan_;
  std::vector<std::size_t> inputs_;
  std::vector<std::size_t> outputs_;
};

/// `run(first, second, inputs, outputs)` gets the two models' plans. The outputs are the second's.
template <class Run>
Subgraphs subgraphs_of(const Model& first, const Model& second, Run run) {
  Subgraphs made;
  made.plan = [first, second, run](const Options& options) -> Result<Subgraphs::Run> {
    QNPU_LET(one, PlannedSubgraph::create(first, options));
    QNPU_LET(other, PlannedSubgraph::create(second, options));
    return Subgraphs::Run([one, other, run](Inputs inputs, Outputs outputs) {
      return run(*one, *other, inputs, outputs);
    });
  };
  for (const std::size_t output : second.outputs) {
    made.output_shapes.push_back(second.tensors[output].tensor.info().shape);
  }
  for (const Model* model : {&first, &second}) {
    for (const Layer& layer : model->layers) {
      const auto* inner = layer.op ? std::get_if<ControlFlow>(&*layer.op) : nullptr;
      const auto is_real = [&](std::size_t i) {
        return is_float(model->tensors[layer.inputs[i]].tensor.info().dtype);
      };
      const bool has_coded_weights =
          layer.op && layer.inputs.size() > 1 && is_real(0) &&
          port_at(info_of(*layer.op).signature.inputs, 1).is(Port::constant) && !is_real(1);
      made.is_hybrid =
          made.is_hybrid || has_coded_weights || (inner != nullptr && inner->subgraphs->is_hybrid);
    }
  }
  return made;
}

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

/// The tensors go through `body` for as long as `condition` gives true for them. `lists` keeps the
/// subgraphs, and is usually that of the model that gets the layer.
inline ControlFlow make_loop(const Model& condition, const Model& body, ListStore& lists) {
  using detail::PlannedSubgraph;
  const auto run = [](PlannedSubgraph& test, PlannedSubgraph& turn, Inputs inputs,
                      Outputs outputs) -> Status {
    if (inputs.size() != outputs.size()) {
      return invalid(ControlFlow::name(), "a loop has {} inputs and {} outputs", inputs.size(),
                     outputs.size());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      QNPU_TRY(detail::copy_between(inputs[i], outputs[i]));
    }
    std::uint8_t goes_on = 0;
    const AnyView verdict[] = {{&goes_on, TensorInfo{DType::boolean, {1}}}};
    for (std::int64_t turns = 0; turns <= most_loop_turns; ++turns) {
      QNPU_TRY(test.run(outputs, verdict));
      if (goes_on == 0) {
        return {};
      }
      QNPU_TRY(turn.run(outputs, outputs));
    }
    return invalid(ControlFlow::name(), "the loop has not ended after {} turns", most_loop_turns);
  };
  return {lists.keep<Subgraphs>({detail::subgraphs_of(condition, body, run)}).data()};
}

/// The first input, one bool, chooses the model that the other inputs go through.
inline ControlFlow make_branch(const Model& if_true, const Model& if_false, ListStore& lists) {
  using detail::PlannedSubgraph;
  const auto run = [](PlannedSubgraph& chosen, PlannedSubgraph& otherwise, Inputs inputs,
                      Outputs outputs) -> Status {
    std::uint8_t is_true = 0;
    QNPU_TRY(detail::copy_between(inputs[0], {&is_true, TensorInfo{DType::boolean, {1}}}));
    return (is_true != 0 ? chosen : otherwise)
        .run(Inputs(inputs.data() + 1, inputs.size() - 1), outputs);
  };
  return {lists.keep<Subgraphs>({detail::subgraphs_of(if_true, if_false, run)}).data()};
}

/// One model as a layer of another.
inline ControlFlow make_call(const Model& callee, ListStore& lists) {
  using detail::PlannedSubgraph;
  const auto run = [](PlannedSubgraph& /*empty*/, PlannedSubgraph& called, Inputs inputs,
                      Outputs outputs) { return called.run(inputs, outputs); };
  return {lists.keep<Subgraphs>({detail::subgraphs_of(Model{}, callee, run)}).data()};
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
