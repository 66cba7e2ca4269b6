// The comparison of every tier with the reference, for the elementwise operators.
#pragma once

#include "support/tiers.hpp"

namespace qnpu::elementwise_test {

using test::Dice, test::Tally, test::Tight, test::same_bits, test::vector_tiers;

/// `tiers_agree` for `create(options)`, in place too. Skips what the engine refuses.
template <class Out, class In, class Create, class Run>
::testing::AssertionResult agree_for_engine(Dice& dice, Tally& tally, const Engine& engine,
                                            const std::vector<In>& input, std::int64_t outputs,
                                            Create create, Run run) {
  const auto on_tier = [&](Isa isa) { return create(Options{engine, isa}); };
  if (!on_tier(Isa::reference).ok()) {
    return ::testing::AssertionSuccess();
  }
  const bool alike = sizeof(In) == sizeof(Out) && std::is_integral_v<In> &&
                     std::is_integral_v<Out> && static_cast<std::int64_t>(input.size()) == outputs;
  return test::tiers_agree<Out>(dice, tally, input, outputs, on_tier, run, alike)
         << " for " << engine.name << " with " << name(engine.product.rounding);
}

/// The same for a plan from one tensor to one of its shape.
template <template <class...> class Plan, class Out, class... Types, class In, class Op>
::testing::AssertionResult unary_tiers_agree(Dice& dice, Tally& tally, const Engine& engine,
                                             const Op& op, const std::vector<In>& input,
                                             const Shape& shape, const QuantParams& from,
                                             const QuantParams& to) {
  const auto create = [&](const Options& options) {
    return Plan<Types...>::create(op, {dtype_of<In>, shape, from}, {dtype_of<Out>, shape, to},
                                  options);
  };
  const auto run = [&](const auto& plan, const In* source, Out* target, Buffer, Part part) {
    return plan.run({source, shape}, {target, shape}, {}, part);
  };
  return agree_for_engine<Out>(dice, tally, engine, input, shape.elements(), create, run);
}

}  // namespace qnpu::elementwise_test
