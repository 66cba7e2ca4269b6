// Every operator's typed plans, compiled once for the users of qnpu::dispatch.
#include "qnpu/ops/any_plan_create.hpp"

template qnpu::Result<qnpu::AnyPlan> qnpu::AnyPlan::create<void>(const Operator&, Inputs, Outputs,
                                                                 const Options&);
