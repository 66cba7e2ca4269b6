// Holds a kernel of the kernel table to its operator's definition.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <vector>

#include "qnpu/model/case.hpp"

namespace qnpu::test {

/// On the heap at its exact size, so that a sanitizer sees an access beyond it. With `distinct`
/// above 0 it has only that many different bytes, which gives ties.
inline Tensor tight_random_tensor(const TensorInfo& info, std::mt19937& random,
                                  unsigned distinct = 0) {
  const auto bytes =
      std::make_shared<std::vector<std::uint8_t>>(static_cast<std::size_t>(bytes_of(info)));
  for (std::uint8_t& byte : *bytes) {
    byte = static_cast<std::uint8_t>(distinct > 0 ? 126 + random() % distinct : random());
  }
  return Tensor::adopt(info, {bytes, bytes->data()});
}

/// Each vector tier must take the call, and give the definition's bytes in several parts.
inline testing::AssertionResult kernels_follow_definition(const Case& call, std::mt19937& cases) {
  // One draw, so that later cases do not depend on how many tiers the processor has.
  std::mt19937 random(cases());
  const Result<std::vector<Tensor>> expected = run_case(call, {Isa::reference});
  if (!expected) {
    return testing::AssertionFailure() << expected.status().message();
  }
  const std::vector<AnyConstView> inputs = views_of(call.inputs);
  for (const Isa isa : all_isas) {
    if (isa == Isa::reference || !is_available(isa)) {
      continue;
    }
    std::vector<Tensor> outputs;
    for (const Tensor& output : call.outputs) {
      outputs.push_back(tight_random_tensor(output.info(), random));
    }
    const std::vector<AnyView> views = mutable_views_of(outputs);
    const AnyPlan plan = *AnyPlan::create(call.op, inputs, views, {call.engine, isa});
    std::vector<char> scratch(plan.scratch_bytes());
    bool same = plan.isa() == isa;
    const int parts = 1 + static_cast<int>(random() % 3);
    for (int index = parts - 1; index >= 0; --index) {
      same = same && plan.run(inputs, views, {scratch.data(), scratch.size()}, {index, parts}).ok();
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      same = same && std::memcmp(outputs[i].data(), (*expected)[i].data(),
                                 static_cast<std::size_t>(outputs[i].bytes())) == 0;
    }
    if (!same) {
      return testing::AssertionFailure()
             << name(call.op) << " on " << name(isa) << " ran on " << name(plan.isa());
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace qnpu::test
