// The demo's picture, and a small network with made-up weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <qnpu/check/model.hpp>
#include <random>
#include <string_view>
#include <vector>

namespace demo {

inline constexpr int side = 16;

/// Three planes of floats from 0 to 1, as a training framework hands them over.
inline std::vector<float> picture() {
  constexpr std::string_view rows[side] = {
      "bbbbbbbbbbbbbbbb", "bbbbbbbbbbbbyybb", "bbbbbbbbbbbyyyyb", "bbbbbbrrbbbyyyyb",
      "bbbbbrrrrbbbyybb", "bbbbrrrrrrbbbbbb", "bbbrrrrrrrrbbbbb", "bbrrrrrrrrrrbbbb",
      "bbbwwwwwwwwbbbbb", "bbbwbbwwwwwbbbbb", "bbbwbbwwrrwbbbbb", "bbbwwwwwrrwbbbbb",
      "gggwwwwwrrwggggg", "gggggggggggggggg", "gggggggggggggggg", "gggggggggggggggg"};
  std::vector<float> planes;
  // The colours in which each plane is lit.
  for (const std::string_view lit : {"ryw", "gyw", "bw"}) {
    for (const std::string_view row : rows) {
      for (const char colour : row) {
        planes.push_back(lit.find(colour) != std::string_view::npos ? 0.9F : 0.15F);
      }
    }
  }
  return planes;
}

class NetworkBuilder {
 public:
  explicit NetworkBuilder(const qnpu::TensorInfo& input) {
    model_.inputs = {add_tensor("picture", qnpu::Tensor(input))};
  }

  std::size_t layer(const char* name, const qnpu::Operator& op,
                    const std::vector<std::size_t>& inputs, const qnpu::QuantParams& quant) {
    std::vector<qnpu::TensorInfo> infos;
    infos.reserve(inputs.size());
    for (const std::size_t input : inputs) {
      infos.push_back(model_.tensors[input].tensor.info());
    }
    model_.outputs = {
        add_tensor(name, qnpu::Tensor({qnpu::DType::int8, *qnpu::infer_shape(op, infos), quant}))};
    model_.layers.push_back({op, inputs, model_.outputs});
    return model_.outputs[0];
  }

  std::size_t weighted(const char* name, const qnpu::Operator& op, std::size_t input,
                       const qnpu::Shape& filter, const qnpu::QuantParams& quant) {
    const std::size_t weights = constant({qnpu::DType::int8, filter, {0.002F, 0}});
    return layer(name, op, {input, weights, constant({qnpu::DType::int32, {filter[0]}})}, quant);
  }

  const qnpu::Model& model() const { return model_; }

 private:
  std::size_t add_tensor(const char* name, const qnpu::Tensor& tensor) {
    model_.tensors.push_back({name, tensor});
    return model_.tensors.size() - 1;
  }

  std::size_t constant(const qnpu::TensorInfo& info) {
    qnpu::Tensor tensor = *qnpu::Tensor::allocate(info);
    for (std::int64_t i = 0; i < tensor.elements(); ++i) {
      tensor.set(i, static_cast<int>(random_() % 255) - 127);
    }
    return add_tensor("constant", tensor);
  }

  qnpu::Model model_;
  std::minstd_rand random_;
};

inline qnpu::Model network(const qnpu::TensorInfo& input) {
  using qnpu::Activation;
  NetworkBuilder net(input);
  const qnpu::Conv2d pointwise;
  const qnpu::Conv2d spatial{{1, 1}, qnpu::PaddingMode::same, Activation::relu};
  const auto stem =
      net.weighted("stem", qnpu::Conv2d{{}, {}, Activation::relu}, 0, {8, 3, 3, 3}, {0.006F, -128});
  const auto expand = net.weighted("expand", pointwise, stem, {16, 1, 1, 8}, {0.005F, -30});
  const auto filter = net.weighted("filter", spatial, expand, {8, 3, 3, 16}, {0.004F, -128});
  const auto residual = net.layer("residual", qnpu::Add{}, {stem, filter}, {0.008F, -128});
  const auto pooled = net.layer("pooled", qnpu::Mean{{1, 2}}, {residual}, {0.004F, -128});
  net.weighted("scores", qnpu::FullyConnected{}, pooled, {4, 8}, {0.003F, 0});
  return net.model();
}

}  // namespace demo
