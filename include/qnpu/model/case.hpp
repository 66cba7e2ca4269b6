// One operator call with its tensors: what a case file holds.
#pragma once

#include <utility>
#include <vector>

#include "qnpu/model/tensor.hpp"
#include "qnpu/ops/any_plan.hpp"

namespace qnpu {

struct Case {
  Operator op;
  /// In the order of its ports. An optional one that is left out is `Tensor(no_tensor)`.
  std::vector<Tensor> inputs = {};
  /// What the kernel produced. To run the case, descriptions are enough.
  std::vector<Tensor> outputs = {};
  Engine engine = Engine::tflite();
  ListStore lists = {};
};

/// How a case or a model is run. The engine comes with it.
struct RunOptions {
  Isa isa = Isa::best;
  Executor* executor = nullptr;
};

/// A checked case that can be asked about single elements. It reads the case, which must outlive
/// it.
struct DefinedCase {
  Definition definition;
  std::vector<AnyConstView> inputs;

  Operands operands(Observer* observer = nullptr) const { return Operands(inputs, observer); }
};

inline std::vector<AnyView> described_outputs(const Case& call) {
  std::vector<AnyView> views;
  views.reserve(call.outputs.size());
  for (const Tensor& output : call.outputs) {
    views.emplace_back(nullptr, output.info());
  }
  return views;
}

/// Descriptions of the tensors are enough, but for constants that decide how it is computed.
inline Result<DefinedCase> define_case(const Case& call) {
  std::vector<AnyConstView> inputs = views_of(call.inputs);
  const std::vector<AnyView> outputs = described_outputs(call);
  QNPU_LET(definition, define(call.op, inputs, outputs, call.engine));
  return DefinedCase{definition, std::move(inputs)};
}

inline namespace QNPU_BUILD {

/// The outputs that the case's engine gives.
inline Result<std::vector<Tensor>> run_case(const Case& call, const RunOptions& options = {}) {
  const std::vector<AnyConstView> inputs = views_of(call.inputs);
  std::vector<Tensor> outputs = call.outputs;
  std::vector<AnyView> views = described_outputs(call);
  // Planning first refuses a wrong output shape before its memory is taken.
  Options planning{call.engine, options.isa};
  planning.borrow_weights = true;
  QNPU_LET(plan, AnyPlan::create(call.op, inputs, views, planning));
  for (Tensor& output : outputs) {
    QNPU_LET(fresh, Tensor::allocate(output.info()));
    output = fresh;
  }
  views = mutable_views_of(outputs);
  QNPU_TRY(run_plan(plan, options.executor, AnyPlan::Inputs(inputs), AnyPlan::Outputs(views)));
  return outputs;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
