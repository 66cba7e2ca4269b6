// The table of operators and their plans, compiled once for the users of qnpu::dispatch.
#include "qnpu/ops/any_plan_body.hpp"
#include "qnpu/spec/table_body.hpp"

namespace qnpu {

template const std::vector<Operator>& all_operators<>();
template const OperatorInfo& info_of<>(const Operator&);
template const void* detail::address_of<>(const Operator&);
template Result<Definition> detail::define_in_double<>(const Operator&, Inputs, Outputs);

template <>
Result<AnyPlan> AnyPlan::create(const Operator& op, Inputs inputs, Outputs outputs,
                                const Options& options) {
  return detail::make_any_plan(op, inputs, outputs, options);
}

}  // namespace qnpu
