// The .tflite reader. A small model is also planned and run.
#include <algorithm>

#include "qnpu/io/error.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/model/plan.hpp"
#include "small.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace qnpu;
  using namespace qnpu::io;
  Model model;
  try {
    model = parse_model(Bytes::copy_of({reinterpret_cast<const char*>(data), size}));
  } catch (const BadInput&) {
    return 0;
  }
  const std::vector<Tensor> tensors = tensors_of(model);
  const auto is_large = [](const Tensor& tensor) { return !is_small(tensor); };
  const auto is_slow = [&](const Layer& layer) {
    return layer.op && !is_small(case_of(model, layer, tensors));
  };
  if (std::any_of(tensors.begin(), tensors.end(), is_large) ||
      std::any_of(model.layers.begin(), model.layers.end(), is_slow)) {
    return 0;
  }
  Result<ModelPlan> plan = ModelPlan::create(model, {{}, size % 2 == 0});
  if (plan) {
    for (const std::size_t index : model.inputs) {
      auto* first = static_cast<std::uint8_t*>(plan->mutable_view(index).data);
      std::fill_n(first, tensors[index].bytes(), data[size - 1]);
    }
    static_cast<void>(plan->run());
  }
  return 0;
}
