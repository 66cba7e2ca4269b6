// A sum of codes is a mean with another multiplier, so it runs on the pools' kernel.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/pool/plan.hpp"
#include "qnpu/spec/reduce.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Runner = PoolRunner>
class SumKernel {
 public:
  using Params = ReduceParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    if (params.kind != ReduceKind::sum || !params.is_fixed_point) {
      return false;
    }
    elements_ = inputs[0].elements();
    const MeanParams mean{params, inputs[0].quant.zero_point(), params.multiplier, params.stage};
    const auto job = mean_job(params.in_floats.value_or(mean), inputs[0].dtype, outputs[0].dtype);
    return job && runner_.prepare(*job, isa);
  }

  std::size_t scratch_bytes() const { return runner_.scratch_bytes(); }
  std::int64_t cost() const { return elements_; }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    runner_.run(in[0].data(), out[0].data, {scratch, scratch_bytes()}, part);
  }

 private:
  Runner runner_;
  std::int64_t elements_ = 0;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
