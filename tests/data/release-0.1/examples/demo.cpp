// Quantizes a picture, runs a small network on a kernel with one fault, and finds the fault.
#include <cstdint>
#include <cstdio>
#include <qnpu/check/check_model.hpp>
#include <qnpu/layout.hpp>
#include <vector>

#include "demo_network.hpp"
#include "example_kernel.hpp"

namespace {

/// The dumps of a device whose convolution pads with 0, where it should pad with the zero point.
qnpu::Result<std::vector<qnpu::Tensor>> run_on_device(const qnpu::Model& model,
                                                      const qnpu::Tensor& input) {
  std::vector<qnpu::Tensor> dumps = qnpu::tensors_of(model);
  dumps[model.inputs[0]] = input;
  for (const qnpu::Layer& layer : model.layers) {
    const qnpu::Case call = qnpu::case_of(model, layer, dumps);
    qnpu::Tensor& output = dumps[layer.outputs[0]];
    if (const auto* conv = std::get_if<qnpu::Conv2d>(&call.op)) {
      QNPU_LET(fresh, qnpu::Tensor::allocate(output.info()));
      output = fresh;
      example::convolve(*conv, call.inputs[0].view().as<std::int8_t>(),
                        call.inputs[1].view().as<std::int8_t>(),
                        call.inputs[2].view().as<std::int32_t>().data,
                        output.mutable_view().as<std::int8_t>(), 0);
    } else {
      QNPU_LET(outputs, qnpu::run_case(call));
      output = outputs[0];
    }
  }
  return dumps;
}

qnpu::Status run_demo() {
  const std::vector<float> planes = demo::picture();
  const qnpu::TensorView reals(planes, {1, 3, demo::side, demo::side}, {}, qnpu::Layout::nchw);
  QNPU_LET(range, qnpu::range_of(reals));
  QNPU_LET(quant, qnpu::choose_quant_params(range, qnpu::DType::int8));
  QNPU_LET(input,
           qnpu::Tensor::allocate(
               {qnpu::DType::int8, {1, demo::side, demo::side, 3}, quant, qnpu::Layout::nhwc}));
  QNPU_TRY(qnpu::convert(reals, input.mutable_view()));
  std::printf("Picture: float32 NCHW to int8 NHWC, scale %.5f, zero point %d.\n",
              static_cast<double>(quant.scale()), static_cast<int>(quant.zero_point()));

  const qnpu::Model model = demo::network(input.info());
  QNPU_LET(dumps, run_on_device(model, input));
  QNPU_LET(report, qnpu::check_model(model, dumps));
  std::printf("Checking a device's dumps against %s, on the tier %s:\n\n", model.engine.name,
              name(qnpu::best_isa()));
  for (const qnpu::LayerReport& layer : report.layers) {
    std::printf("  %-9s %-16s %s\n", model.tensors[layer.tensor].name.c_str(), name(layer.call.op),
                name(layer.report.verdict));
  }
  const qnpu::LayerReport* bad = report.first_mismatch();
  if (bad == nullptr) {
    return qnpu::invalid("demo", "the planted fault was not found");
  }
  std::printf("\nFirst bad layer: %s. Cause: %s.\n%s\n%s\n",
              model.tensors[bad->tensor].name.c_str(), bad->report.diagnosis.cause.c_str(),
              summary_of(bad->report.outputs[0]).c_str(), bad->report.diagnosis.advice.c_str());
  return {};
}

}  // namespace

int main() {
  const qnpu::Status status = run_demo();
  if (!status.ok()) {
    std::fprintf(stderr, "%s\n", status.message().c_str());
  }
  return status.ok() ? 0 : 1;
}
