// One operator call with its tensors: what a case file holds.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/model/tensor.hpp"
#include "qnpu/ops/any_plan.hpp"

namespace qnpu {

/// Keeps alive the lists that an `Operator` points to: given multipliers and split sizes.
class ListStore {
 public:
  template <class T>
  Span<const T> keep(std::vector<T> values) {
    const auto kept = std::make_shared<const std::vector<T>>(std::move(values));
    lists_.push_back(kept);
    return *kept;
  }

 private:
  std::vector<std::shared_ptr<const void>> lists_;
};

struct Case {
  Operator op;
  std::vector<Tensor> inputs = {};
  /// What the kernel produced. To run the case, descriptions are enough.
  std::vector<Tensor> outputs = {};
  Engine engine = all_engines[0];
  ListStore lists = {};
};

/// How a case or a model is run. The engine comes with it.
struct RunOptions {
  Isa isa = Isa::best;
  Executor* executor = nullptr;
};

inline namespace QNPU_BUILD {

/// The outputs that the case's engine gives.
inline Result<std::vector<Tensor>> run_case(const Case& call, const RunOptions& options = {}) {
  const std::vector<AnyConstView> inputs = views_of(call.inputs);
  std::vector<Tensor> outputs = call.outputs;
  std::vector<AnyView> views = mutable_views_of(outputs);
  // Planning first refuses a wrong output shape before its memory is taken.
  QNPU_LET(plan,
           AnyPlan::create(call.op, inputs, views, {call.engine, options.isa, nullptr, true}));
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
