// The one plan that runs any operator: by a kernel that takes its parameters, or by its definition.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "qnpu/ops/plan.hpp"
#include "qnpu/spec/contract.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

class DefinitionPlan : public PlanBase {
 public:
  /// `op` is a copy, whose lists are moved here. Its ports must have been checked.
  Status prepare(const char* subject, void* op, const OperatorInfo& info, Inputs inputs,
                 Outputs outputs, const Options& options) {
    lists_.keep_lists(info.attributes(op));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      QNPU_TRY(add_input(subject, port_at(info.signature.inputs, i), inputs[i], options));
    }
    std::int64_t written = 0;
    for (const AnyView& output : outputs) {
      outputs_.emplace_back(nullptr, own_info(output));
      written = saturating_add(written, output.elements());
    }
    QNPU_LET(definition, info.define(op, inputs_, outputs_, options.engine));
    QNPU_LET(tier, resolve_isa(subject, options.isa));
    definition_ = definition;
    ports_ = info.signature.inputs;
    tier_ = tier;
    work_ = saturating_multiply(written, info.terms(op, inputs_));
    scratch_bytes_ = definition_.scratch_bytes();
    return start(subject, Isa::reference, saturating_multiply(work_, plain_cost));
  }

  /// Only the constants among them have their elements.
  Inputs inputs() const { return inputs_; }

  /// Lets a kernel of kernel_table.hpp take over, if it is exact for these parameters.
  template <class Kernel, class... Arguments>
  void offer(const Arguments&... arguments) {
    if (tier_ == Isa::reference || kernel_ != nullptr || work_ == 0) {
      return;
    }
    const auto kernel = std::make_shared<Kernel>(arguments...);
    if (kernel->prepare(*definition_.params_if<typename Kernel::Params>(), inputs_, outputs_,
                        tier_)) {
      kernel_ = kernel;
      run_kernel_ = [](const void* own, const Operands& in, Outputs out, Part part, void* scratch) {
        static_cast<const Kernel*>(own)->run(in, out, part, scratch);
      };
      isa_ = tier_;
      scratch_bytes_ = kernel->scratch_bytes();
      cost_ = kernel->cost();
    }
  }

  Status run(Inputs inputs, Outputs outputs, Buffer scratch, Part part) const {
    QNPU_TRY(check_run(scratch, part));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      QNPU_TRY(check_planned("the output", outputs[i], outputs_[i]));
    }
    QNPU_TRY(check_outputs_apart(subject_, outputs));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = port_at(ports_, i);
      if (port.is(Port::constant) || (port.is(Port::optional) && is_absent(inputs_[i]))) {
        continue;
      }
      QNPU_TRY(check_planned(port.role, inputs[i], inputs_[i]));
      for (const AnyView& output : outputs) {
        QNPU_TRY(check_apart(subject_, port.role, inputs[i], output));
      }
    }
    const Operands in(inputs_, inputs);
    if (kernel_ != nullptr) {
      run_kernel_(kernel_.get(), in, outputs, part, scratch.data);
    } else {
      definition_.run(in, outputs, part, scratch.data);
    }
    return {};
  }

 private:
  /// A step of a definition takes about as long as a copy of this many bytes.
  static constexpr std::int64_t plain_cost = 64;

  TensorInfo own_info(TensorInfo info) {
    info.quant = lists_.keep_lists(info.quant);
    return info;
  }

  Status add_input(const char* subject, const Port& port, const AnyConstView& input,
                   const Options& options) {
    const void* data = options.borrow_given_inputs ? input.data : nullptr;
    if (port.is(Port::constant) && input.elements() > 0) {
      QNPU_TRY(check_dense_view(subject, port.role, input, input.shape));
      data = input.data;
      if (!options.borrow_weights) {
        const auto bytes = static_cast<std::size_t>(bytes_of(input));
        std::vector<std::uint64_t> aligned(bytes / sizeof(std::uint64_t) + 1);
        std::memcpy(aligned.data(), input.data, bytes);
        data = lists_.keep(std::move(aligned)).data();
      }
    }
    inputs_.emplace_back(data, own_info(input));
    return {};
  }

  template <class View>
  Status check_planned(const char* role, const View& view, const TensorInfo& planned) const {
    QNPU_TRY(check_dtype(subject_, role, view.dtype, planned.dtype));
    return check_dense_view(subject_, role, view, planned.shape);
  }

  ListStore lists_;
  std::vector<AnyConstView> inputs_;
  std::vector<AnyView> outputs_;
  Ports ports_;
  Definition definition_;
  Isa tier_ = Isa::reference;
  std::int64_t work_ = 0;
  std::shared_ptr<const void> kernel_;
  void (*run_kernel_)(const void*, const Operands&, Outputs, Part, void*) = nullptr;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
