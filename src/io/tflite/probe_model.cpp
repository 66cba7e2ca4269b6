#include "qnpu/io/probe_model.hpp"

#include <schema_generated.h>

#include <sstream>
#include <vector>

#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

std::vector<float> scale_list(const QuantParams& quant) {
  return quant.is_list() ? std::vector(quant.scales(), quant.scales() + quant.scale_count())
                         : std::vector{quant.scale()};
}

flatbuffers::Offset<schema::Buffer> write_constant(flatbuffers::FlatBufferBuilder& builder,
                                                   const Tensor& constant) {
  const auto size = static_cast<std::size_t>(constant.bytes());
  builder.ForceVectorAlignment(size, 1, 16);
  return schema::CreateBuffer(
      builder, builder.CreateVector(static_cast<const std::uint8_t*>(constant.data()), size));
}

flatbuffers::Offset<schema::Tensor> write_tensor(flatbuffers::FlatBufferBuilder& builder,
                                                 const char* label, const TensorInfo& info,
                                                 std::uint32_t buffer) {
  const std::vector<std::int32_t> shape(info.shape.begin(), info.shape.end());
  const std::vector<float> scales = scale_list(info.quant);
  const std::vector<std::int64_t> zero_points(scales.size(), info.quant.zero_point());
  const auto element = info.dtype == DType::int8 ? schema::Element::int8 : schema::Element::int32;
  return schema::CreateTensorDirect(
      builder, &shape, element, buffer, label,
      schema::CreateQuantizationDirect(builder, &scales, &zero_points));
}

template <class Value>
void write_c_array(std::ostream& out, const char* declaration, const Value* values,
                   std::int64_t count) {
  constexpr bool is_real = std::is_floating_point_v<Value>;
  const std::int64_t on_a_line = sizeof(Value) == 1 ? 16 : (is_real ? 4 : 6);
  out << "\nstatic const " << declaration << '[' << count << "] = {";
  for (std::int64_t i = 0; i < count; ++i) {
    out << (i % on_a_line == 0 ? "\n    " : " ") << +values[i] << (is_real ? "f," : ",");
  }
  out << "\n};\n";
}

}  // namespace

std::string probe_tflite(const Case& probe) {
  constexpr std::uint32_t schema_version = 3;
  constexpr std::int32_t int8_kernel_version = 3;
  const TensorInfo& input = probe.inputs[0].info();
  const TensorInfo& weights = probe.inputs[1].info();
  std::vector<float> bias_scales = scale_list(weights.quant);
  for (float& scale : bias_scales) {
    scale *= input.quant.scale();
  }
  TensorInfo bias = probe.inputs[2].info();
  bias.quant = QuantParams::per_channel(0, bias_scales);

  flatbuffers::FlatBufferBuilder builder;
  // Buffer 0 is the empty one, for the tensors that are no constants.
  const std::vector buffers{schema::CreateBuffer(builder), write_constant(builder, probe.inputs[1]),
                            write_constant(builder, probe.inputs[2])};
  const std::vector tensors{write_tensor(builder, "input", input, 0),
                            write_tensor(builder, "weights", weights, 1),
                            write_tensor(builder, "bias", bias, 2),
                            write_tensor(builder, "output", probe.outputs[0].info(), 0)};
  const std::vector<std::int32_t> inputs{0};
  const std::vector<std::int32_t> operands{0, 1, 2};
  const std::vector<std::int32_t> outputs{3};
  const auto options = schema::CreateConv(builder, schema::Edges::valid, 1, 1);
  const std::vector layers{schema::CreateOperatorDirect(builder, 0, &operands, &outputs,
                                                        schema::Options::Conv, options.Union())};
  const std::vector graphs{
      schema::CreateGraphDirect(builder, &tensors, &inputs, &outputs, &layers)};
  constexpr schema::Builtin code = schema::Builtin::CONV_2D;
  const std::vector codes{schema::CreateOperatorCodeDirect(builder, static_cast<std::int8_t>(code),
                                                           nullptr, int8_kernel_version, code)};
  schema::FinishModelBuffer(
      builder, schema::CreateModelDirect(builder, schema_version, &codes, &graphs, &buffers));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

std::string probe_header(const Case& probe) {
  const Tensor& input = probe.inputs[0];
  const Tensor& weights = probe.inputs[1];
  const Shape& shape = input.info().shape;
  const QuantParams& output = probe.outputs[0].info().quant;
  const std::vector<float> scales = scale_list(weights.info().quant);
  const auto channels = static_cast<std::int64_t>(scales.size());
  std::vector<std::int32_t> multipliers(scales.size());
  std::vector<std::int32_t> shifts(scales.size());
  require(derive_multipliers(input.info().quant.scale(), scales, output.scale(), multipliers.data(),
                             shifts.data()));
  std::ostringstream out;
  // Nine digits name a float exactly.
  out.precision(9);
  out << "/* The qnpu probe: a 1x1 int8 convolution, NHWC and OHWI, stride 1, no activation. */\n"
      << "#include <stdint.h>\n\n"
      << "#define PROBE_HEIGHT " << shape[1] << "\n#define PROBE_WIDTH " << shape[2]
      << "\n#define PROBE_INPUT_CHANNELS " << shape[3] << "\n#define PROBE_OUTPUT_CHANNELS "
      << channels << "\n#define PROBE_INPUT_SCALE " << input.info().quant.scale()
      << "f\n#define PROBE_INPUT_ZERO_POINT " << input.info().quant.zero_point()
      << "\n#define PROBE_OUTPUT_SCALE " << output.scale() << "f\n#define PROBE_OUTPUT_ZERO_POINT "
      << output.zero_point() << '\n';
  write_c_array(out, "int8_t probe_input", static_cast<const std::int8_t*>(input.data()),
                input.elements());
  write_c_array(out, "int8_t probe_weights", static_cast<const std::int8_t*>(weights.data()),
                weights.elements());
  write_c_array(out, "int32_t probe_bias", static_cast<const std::int32_t*>(probe.inputs[2].data()),
                channels);
  write_c_array(out, "float probe_weight_scales", scales.data(), channels);
  out << "\n/* For a kernel that takes no scales. A positive shift would go left. */";
  write_c_array(out, "int32_t probe_multipliers", multipliers.data(), channels);
  write_c_array(out, "int32_t probe_shifts", shifts.data(), channels);
  return out.str();
}

}  // namespace qnpu::io
