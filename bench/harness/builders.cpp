#include "harness/builders.hpp"

#include <cmath>

namespace bench {
namespace {

using std::to_string;

std::string short_name(Type type) {
  constexpr const char* names[] = {"i8", "u8", "i16", "i32", "i64", "f32"};
  return names[static_cast<int>(type)];
}

// int8 is the usual type, and goes without saying.
std::string type_suffix(Type type) {
  return type == Type::int8 ? "" : " " + short_name(type);
}

std::string text_of(const Extents& shape) {
  constexpr std::int64_t kibi = 1024;
  if (shape.size() == 1 && shape[0] % kibi == 0) {
    const std::int64_t kibis = shape[0] / kibi;
    return kibis % kibi == 0 ? to_string(kibis / kibi) + "Mi" : to_string(kibis) + "Ki";
  }
  std::string text;
  for (const std::int64_t extent : shape) {
    text += (text.empty() ? "" : "x") + to_string(extent);
  }
  return text;
}

// `scale` and `zero_point` are those of int8; the other types cover the same real range.
Tensor quantized(Type type, const Extents& shape, float scale, std::int32_t zero_point) {
  switch (type) {
    case Type::int8:
      return {type, shape, {scale}, zero_point};
    case Type::uint8:
      return {type, shape, {scale}, zero_point + 128};
    case Type::float32:
      return {type, shape};
    default:
      return {type, shape, {scale / 256}, 0};
  }
}

// Gives each channel a scale of its own, from 0.6 to 1.4 times the tensor's.
void spread_scales(Tensor& tensor, int axis) {
  const float middle = tensor.scale();
  tensor.axis = axis;
  tensor.scales.resize(static_cast<std::size_t>(tensor.shape[static_cast<std::size_t>(axis)]));
  for (std::size_t i = 0; i < tensor.scales.size(); ++i) {
    tensor.scales[i] = middle * (0.6F + 0.8F * static_cast<float>(i * 37 % 101) / 101);
  }
}

std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

Extents permuted(const Extents& shape, const Extents& permutation) {
  Extents result;
  for (const std::int64_t axis : permutation) {
    result.push_back(shape[static_cast<std::size_t>(axis)]);
  }
  return result;
}

Extents image_shape(Image image, bool nchw) {
  return nchw ? Extents{1, image.channels, image.height, image.width}
              : Extents{1, image.height, image.width, image.channels};
}

std::string unary_name(Op op, Type input, Type output) {
  switch (op) {
    case Op::quantize:
      return "quantize" + type_suffix(output);
    case Op::dequantize:
      return "dequantize" + type_suffix(input);
    case Op::requantize:
      return "requantize " + short_name(input) + ">" + short_name(output);
    default:
      return (op == Op::sigmoid ? "sigmoid" : "softmax") + type_suffix(input);
  }
}

std::string layer_name(const Layer& spec) {
  const Image& input = spec.input;
  const std::string image = " " + text_of({input.height, input.width, input.channels});
  const std::string window = " " + text_of({spec.window, spec.window}) +
                             (spec.stride > 1 ? " s" + to_string(spec.stride) : "");
  const std::string outputs = ">" + to_string(spec.output_channels);
  switch (spec.op) {
    case Op::conv2d:
      return "conv" + window + image + outputs;
    case Op::depthwise_conv2d:
      return "depthwise" + window + image + (spec.output_channels > input.channels ? outputs : "");
    case Op::transpose_conv2d:
      return "transposed conv" + window + image + outputs;
    case Op::fully_connected:
      return "fully connected " + text_of({input.height, input.channels}) + outputs;
    case Op::max_pool2d:
      return "max pool" + window + image;
    case Op::avg_pool2d:
      return "average pool" + window + image;
    default:
      return "mean" + image;
  }
}

void add_weights(Workload& workload, const Layer& spec) {
  const bool depthwise = spec.op == Op::depthwise_conv2d;
  const std::int64_t outputs = spec.output_channels;
  Extents shape = {outputs, spec.window, spec.window, spec.input.channels / spec.groups};
  if (depthwise) {
    shape = {1, spec.window, spec.window, outputs};
  } else if (spec.op == Op::fully_connected) {
    shape = {outputs, spec.input.channels};
  }
  Tensor weights =
      quantized(spec.type == Type::uint8 ? Type::uint8 : Type::int8, shape, 0.0037F, 0);
  if (spec.type != Type::uint8) {
    spread_scales(weights, depthwise ? 3 : 0);
  }
  const Type bias_type = spec.type == Type::int16 ? Type::int64 : Type::int32;
  workload.inputs.push_back(weights);
  workload.inputs.push_back({bias_type, {outputs}});

  // A sum of random products grows with the root of their number.
  const auto terms = static_cast<float>(product(shape)) / static_cast<float>(outputs);
  workload.output = quantized(spec.type, workload.output.shape, 0.0271F * std::sqrt(terms), 3);
}

}  // namespace

Workload unary(Op op, Type input, Type output, const Extents& shape, bool per_channel) {
  Workload workload{"elementwise", unary_name(op, input, output), op};
  workload.name += (per_channel ? " per-channel " : " ") + text_of(shape);
  workload.inputs = {quantized(input, shape, 0.0371F, -3)};
  workload.output = quantized(output, shape, 0.0457F, 2);
  if (op == Op::sigmoid || op == Op::softmax) {
    workload.output = quantized(output, shape, 1.0F / 256, -128);
  }
  if (per_channel) {
    spread_scales(op == Op::quantize ? workload.output : workload.inputs[0], 1);
  }
  return workload;
}

Workload binary(Op op, Type type, const Extents& shape, const Extents& other_shape) {
  Workload workload{"elementwise", op == Op::add ? "add" : "mul", op};
  workload.name += type_suffix(type) + " " + text_of(shape);
  if (other_shape != shape) {
    workload.name += " broadcast " + text_of(other_shape);
  }
  workload.inputs = {quantized(type, shape, 0.0213F, -3), quantized(type, other_shape, 0.0371F, 7)};
  workload.output = quantized(type, shape, op == Op::add ? 0.0457F : 0.0893F, 2);
  return workload;
}

Workload transposition(const std::string& name, Type input, Type output, const Extents& shape,
                       const Extents& permutation) {
  const std::string types = short_name(input) + (input == output ? "" : ">" + short_name(output));
  Workload workload{"layout", types + " " + name + " " + text_of(shape), Op::transpose};
  workload.inputs = {quantized(input, shape, 0.0457F, 2)};
  workload.output = quantized(output, permuted(shape, permutation), 0.0457F, 2);
  workload.permutation = permutation;
  return workload;
}

// To the peers a blocked layout is a transposition of the image with its axes split.
Workload blocked(Type type, Image image, bool nchw, Blocking blocking) {
  const std::int64_t block = blocking.block;
  const std::int64_t blocks = divide_up(image.channels, block);
  const std::int64_t pixels = image.height * image.width;
  std::string name = "NC" + to_string(block) + "HW" + to_string(block);
  Extents split = nchw ? Extents{blocks, block, pixels} : Extents{pixels, blocks, block};
  Extents order = nchw ? Extents{0, 2, 1} : Extents{1, 0, 2};
  if (blocking.kind == Blocking::Kind::nhcwb16) {
    name = "NHCWB16";
    split = {image.height, image.width, blocks, block};
    order = {0, 2, 1, 3};
  } else if (blocking.kind == Blocking::Kind::nhwcb) {
    name = "NHWCB";
    split = {image.height / 8, 2, 4, image.width / 8, 2, 4, blocks, block};
    order = {0, 3, 6, 4, 1, 7, 2, 5};
  }
  blocking.plain_shape = image_shape(image, nchw);
  const bool whole_blocks = image.channels % block == 0;
  Tensor plain{type, whole_blocks ? split : blocking.plain_shape};
  Tensor packed{type, permuted(split, order)};

  const std::string plain_name = nchw ? "NCHW" : "NHWC";
  name = blocking.packs ? plain_name + ">" + name : name + ">" + plain_name;
  Workload workload{"layout", short_name(type) + " " + name + " " + text_of(blocking.plain_shape),
                    Op::transpose};
  workload.inputs = {blocking.packs ? plain : packed};
  workload.output = blocking.packs ? packed : plain;
  if (whole_blocks) {
    workload.permutation = order;
    for (std::size_t i = 0; !blocking.packs && i < order.size(); ++i) {
      workload.permutation[static_cast<std::size_t>(order[i])] = static_cast<std::int64_t>(i);
    }
  }
  workload.nchw = nchw;
  workload.blocking = blocking;
  return workload;
}

Workload layer(const Layer& spec) {
  Workload workload{"layers", layer_name(spec), spec.op};
  workload.name += spec.groups > 1 ? " groups " + to_string(spec.groups) : "";
  workload.name += type_suffix(spec.type) + (spec.nchw ? " NCHW" : "");
  workload.window = spec.window;
  workload.stride = spec.stride;
  workload.groups = spec.groups;
  workload.nchw = spec.nchw;
  workload.padded = workload.has_weights() || spec.window != spec.input.width;

  const auto output_extent = [&](std::int64_t extent) {
    if (spec.op == Op::transpose_conv2d) {
      return extent * spec.stride;
    }
    if (spec.op == Op::mean) {
      return std::int64_t{1};
    }
    return divide_up(workload.padded ? extent : extent - spec.window + 1, spec.stride);
  };
  const Image output{output_extent(spec.input.height), output_extent(spec.input.width),
                     spec.output_channels};
  const std::int32_t zero_point = workload.has_weights() ? -128 : -3;
  workload.inputs = {quantized(spec.type, image_shape(spec.input, spec.nchw), 0.0235F, zero_point)};
  workload.output = quantized(spec.type, image_shape(output, spec.nchw),
                              spec.op == Op::mean ? 0.0113F : 0.0235F, zero_point);
  if (spec.op == Op::fully_connected) {
    workload.inputs[0].shape = {spec.input.height, spec.input.channels};
    workload.output.shape = {spec.input.height, spec.output_channels};
  }
  if (workload.has_weights()) {
    add_weights(workload, spec);
  } else {
    workload.family = "pools";
  }
  return workload;
}

}  // namespace bench
