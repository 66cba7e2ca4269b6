// Compiled once for each set of flags, which also names the function.
#include "part.hpp"

#include <qnpu/quant.hpp>

Outcome QNPU_PART_NAME() {
  Outcome outcome;
  constexpr int count = Outcome::count;
  float reals[count];
  for (int i = 0; i < count; ++i) {
    reals[i] = 0.75F * static_cast<float>(i - 100);
  }
  const qnpu::TensorView<const float> input(reals, {count});
  const qnpu::TensorView output(outcome.codes.data(), {count}, qnpu::QuantParams(0.5F, 3));
  const auto plan = qnpu::QuantizePlan<std::int8_t>::create(qnpu::Quantize{}, input, output);
  if (plan.ok() && plan->run(input, output).ok()) {
    outcome.tier = plan->isa();
  }
  return outcome;
}
