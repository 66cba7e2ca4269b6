// Reads a model, and plans and runs it if it is small.
#pragma once

#include <algorithm>

#include "qnpu/io/error.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/model/plan.hpp"
#include "small.hpp"

namespace qnpu::io {

inline void read_and_run(const std::uint8_t* data, std::size_t size, const Path& path) {
  Model model;
  try {
    model = parse_model(Bytes::copy_of({reinterpret_cast<const char*>(data), size}), {}, path);
  } catch (const BadInput&) {
    return;
  }
  const std::vector<Tensor> tensors = tensors_of(model);
  const auto is_large = [](const Tensor& tensor) { return !is_small(tensor); };
  const auto is_slow = [&](const Layer& layer) {
    return layer.op && !is_small(case_of(model, layer, tensors));
  };
  if (std::any_of(tensors.begin(), tensors.end(), is_large) ||
      std::any_of(model.layers.begin(), model.layers.end(), is_slow)) {
    return;
  }
  Result<ModelPlan> plan = ModelPlan::create(model, {{}, size % 2 == 0});
  if (plan) {
    for (const std::size_t index : model.inputs) {
      auto* first = static_cast<std::uint8_t*>(plan->mutable_view(index).data);
      std::fill_n(first, tensors[index].bytes(), data[size - 1]);
    }
    static_cast<void>(plan->run());
  }
}

}  // namespace qnpu::io
