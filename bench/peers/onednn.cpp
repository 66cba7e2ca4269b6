#include <dlfcn.h>

#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>
#include <utility>

#include "peers/peers.hpp"

namespace bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using Tag = memory::format_tag;
using DataType = memory::data_type;
constexpr auto inference = dnnl::prop_kind::forward_inference;

// One thread, and no newer instructions than qnpu's tier. Both must be set before the first use.
dnnl::engine start_engine(const std::string& isa) {
  if (void* set_threads = dlsym(RTLD_DEFAULT, "omp_set_num_threads")) {
    reinterpret_cast<void (*)(int)>(set_threads)(1);
  }
  const std::pair<const char*, dnnl::cpu_isa> limits[] = {
      {"sse2", dnnl::cpu_isa::sse41},
      {"avx2", dnnl::cpu_isa::avx2},
      {"avx-vnni", dnnl::cpu_isa::avx2_vnni},
      {"avx512-vnni", dnnl::cpu_isa::avx512_core_vnni}};
  for (const auto& [tier, limit] : limits) {
    if (isa == tier) {
      dnnl::set_max_cpu_isa(limit);
    }
  }
  return {dnnl::engine::kind::cpu, 0};
}

DataType type_of(const Tensor& tensor) {
  constexpr DataType types[] = {DataType::s8,  DataType::u8,    DataType::undef,
                                DataType::s32, DataType::undef, DataType::f32};
  return types[static_cast<int>(tensor.type)];
}

Extents dense_strides(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (std::size_t i = shape.size() - 1; i > 0; --i) {
    strides[i - 1] = strides[i] * shape[i];
  }
  return strides;
}

memory::desc dense(const Tensor& tensor) {
  return {tensor.shape, type_of(tensor), dense_strides(tensor.shape)};
}

// Primitives that run in order, and the attributes and arguments of the one being built.
class Program {
 public:
  explicit Program(const dnnl::engine& cpu) : engine(cpu), stream_(cpu) {}

  memory wrap(const memory::desc& desc, const Tensor& tensor) {
    buffers_.push_back(tensor.buffer);
    return {desc, engine, tensor.data()};
  }

  template <class Value>
  memory constant(const std::vector<Value>& values, DataType type, const Extents& shape) {
    memory result({shape, type, dense_strides(shape)}, engine);
    std::copy(values.begin(), values.end(), static_cast<Value*>(result.get_data_handle()));
    return result;
  }

  void set_scales(int argument, const Tensor& tensor, int channel_mask) {
    attributes.set_scales_mask(argument, tensor.per_channel() ? channel_mask : 0);
    arguments[DNNL_ARG_ATTR_SCALES | argument] =
        constant(tensor.scales, DataType::f32, {static_cast<std::int64_t>(tensor.scales.size())});
  }

  void set_quantization(int argument, const Tensor& tensor) {
    if (!tensor.scales.empty()) {
      set_scales(argument, tensor, 1 << tensor.axis);
    }
    if (tensor.zero_point != 0) {
      attributes.set_zero_points_mask(argument, 0);
      arguments[DNNL_ARG_ATTR_ZERO_POINTS | argument] =
          constant(std::vector<std::int32_t>{tensor.zero_point}, DataType::s32, {1});
    }
  }

  void append_eltwise(algorithm kind, float factor = 0, float offset = 0) {
    dnnl::post_ops post_ops = attributes.get_post_ops();
    post_ops.append_eltwise(kind, factor, offset);
    attributes.set_post_ops(post_ops);
  }

  void append(const dnnl::primitive& primitive, const memory& source, const memory& target) {
    arguments[DNNL_ARG_SRC] = source;
    arguments[DNNL_ARG_DST] = target;
    Step step{primitive, arguments, {}};
    for (const auto& [index, argument] : arguments) {
      step.raw_arguments.push_back({index, argument.get()});
    }
    steps_.push_back(step);
  }

  void append_reorder(const memory& source, const memory& target) {
    append(dnnl::reorder(source, target, attributes), source, target);
  }

  // Runs an NHWC primitive, between two reorders if the images are NCHW.
  void append_on_images(const dnnl::primitive_desc& desc, const memory& source,
                        const memory& target) {
    if (source.get_desc() == desc.src_desc() && target.get_desc() == desc.dst_desc()) {
      append(dnnl::primitive(desc), source, target);
      return;
    }
    const memory inner_source(desc.src_desc(), engine);
    const memory inner_target(desc.dst_desc(), engine);
    const auto own_arguments = std::exchange(arguments, {});
    append(dnnl::reorder(source, inner_source), source, inner_source);
    arguments = own_arguments;
    append(dnnl::primitive(desc), inner_source, inner_target);
    arguments = {};
    append(dnnl::reorder(inner_target, target), inner_target, target);
  }

  memory packed(memory plain, const memory::desc& wanted) {
    memory result(wanted, engine);
    dnnl::reorder(plain, result).execute(stream_, plain, result);
    stream_.wait();
    return result;
  }

  // The C call, because the C++ one allocates a list of arguments each time.
  void operator()() const {
    for (const Step& step : steps_) {
      dnnl_primitive_execute(step.primitive.get(), stream_.get(),
                             static_cast<int>(step.raw_arguments.size()),
                             step.raw_arguments.data());
    }
  }

  dnnl::engine engine;
  dnnl::primitive_attr attributes;
  std::unordered_map<int, memory> arguments;

 private:
  struct Step {
    dnnl::primitive primitive;
    std::unordered_map<int, memory> arguments;
    std::vector<dnnl_exec_arg_t> raw_arguments;
  };

  dnnl::stream stream_;
  std::vector<Step> steps_;
  std::vector<Buffer> buffers_;
};

float real_zero(const Tensor& tensor) {
  return tensor.scale() * static_cast<float>(tensor.zero_point);
}

void reorder(const Workload& workload, Program& program) {
  const Tensor& input = workload.input();
  const Tensor& output = workload.output;
  memory::desc source = dense(input);
  if (workload.op == Op::transpose) {
    Extents strides;
    for (const std::int64_t axis : workload.permutation) {
      strides.push_back(source.get_strides()[static_cast<std::size_t>(axis)]);
    }
    source = {output.shape, type_of(input), strides};
  }
  if (workload.op != Op::transpose || input.type != output.type) {
    program.set_quantization(DNNL_ARG_SRC, input);
    program.set_quantization(DNNL_ARG_DST, output);
  }
  program.append_reorder(program.wrap(source, input), program.wrap(dense(output), output));
}

// oneDNN has no int16, so each element moves as a pair of bytes.
void reorder_byte_pairs(const Workload& workload, Program& program) {
  Workload bytes = workload;
  for (Tensor* tensor : {&bytes.inputs.front(), &bytes.output}) {
    tensor->type = Type::int8;
    tensor->shape.push_back(2);
  }
  bytes.permutation.push_back(static_cast<std::int64_t>(bytes.permutation.size()));
  reorder(bytes, program);
}

memory::desc image_desc(Image image, const Tensor& tensor, Tag tag) {
  return {{1, image.channels, image.height, image.width}, type_of(tensor), tag};
}

void reorder_channel_blocks(const Workload& workload, Program& program) {
  const Blocking& blocking = workload.blocking;
  const Tensor& input = workload.input();
  const Image image = image_of(workload, {input.type, blocking.plain_shape});
  const Tag tag = blocking.block == 4 ? Tag::aBcd4b : Tag::aBcd32b;
  const memory::desc plain = image_desc(image, input, workload.nchw ? Tag::nchw : Tag::nhwc);
  const memory::desc blocks = image_desc(image, input, tag);
  program.append_reorder(program.wrap(blocking.packs ? plain : blocks, input),
                         program.wrap(blocking.packs ? blocks : plain, workload.output));
}

void append_binary(const Workload& workload, algorithm kind, const memory& other,
                   Program& program) {
  const memory source = program.wrap(dense(workload.input()), workload.input());
  const memory target = program.wrap(dense(workload.output), workload.output);
  program.arguments[DNNL_ARG_SRC_1] = other;
  program.append(dnnl::binary({program.engine, kind, source.get_desc(), other.get_desc(),
                               target.get_desc(), program.attributes}),
                 source, target);
}

// `binary` has no zero points: a linear post-op supplies them.
void add(const Workload& workload, Program& program) {
  Tensor left = workload.inputs[0];
  Tensor right = workload.inputs[1];
  const Tensor& output = workload.output;
  const float offset = (real_zero(output) - real_zero(left) - real_zero(right)) / output.scale();
  left.scales[0] /= output.scale();
  right.scales[0] /= output.scale();
  right.shape.insert(right.shape.begin(), left.shape.size() - right.shape.size(), 1);
  program.set_scales(DNNL_ARG_SRC_0, left, 0);
  program.set_scales(DNNL_ARG_SRC_1, right, 0);
  program.append_eltwise(algorithm::eltwise_linear, 1, offset);
  append_binary(workload, algorithm::binary_add, program.wrap(dense(right), right), program);
}

// Requantize or sigmoid as a product with the input's scales.
void multiply_by_scales(const Workload& workload, Program& program) {
  const Tensor& input = workload.input();
  const Tensor& output = workload.output;
  const auto zero_point = static_cast<float>(output.zero_point);
  if (workload.op == Op::sigmoid) {
    program.append_eltwise(algorithm::eltwise_linear, 1, -real_zero(input));
    program.append_eltwise(algorithm::eltwise_logistic);
    program.append_eltwise(algorithm::eltwise_linear, 1 / output.scale(), zero_point);
  } else {
    program.append_eltwise(algorithm::eltwise_linear, 1 / output.scale(),
                           zero_point - real_zero(input) / output.scale());
  }
  Extents shape(input.shape.size(), 1);
  shape.back() = static_cast<std::int64_t>(input.scales.size());
  append_binary(workload, algorithm::binary_mul,
                program.constant(input.scales, DataType::f32, shape), program);
}

struct Window {
  Extents strides;
  Extents before;
  Extents after;
};

Window window_of(const Workload& workload, Image wide, Image narrow) {
  const Margins rows = margins(workload, wide.height, narrow.height);
  const Margins columns = margins(workload, wide.width, narrow.width);
  return {{workload.stride, workload.stride},
          {rows.before, columns.before},
          {rows.after, columns.after}};
}

// Returns the input as uint8, oneDNN's fast type. Its bias is a real number.
Tensor set_layer_quantization(const Workload& workload, int channel_mask, const Extents& bias_shape,
                              Program& program) {
  Tensor input = as_unsigned(workload.input());
  const Tensor& weights = workload.inputs[1];
  std::vector<float> bias(workload.inputs[2].count());
  for (std::size_t i = 0; i < bias.size(); ++i) {
    bias[i] = static_cast<float>(workload.inputs[2].data<std::int32_t>()[i]) * input.scale() *
              weights.scales[weights.per_channel() ? i : 0];
  }
  program.arguments[DNNL_ARG_BIAS] = program.constant(bias, DataType::f32, bias_shape);
  program.set_quantization(DNNL_ARG_SRC, input);
  program.set_quantization(DNNL_ARG_DST, workload.output);
  program.set_scales(DNNL_ARG_WEIGHTS, weights, channel_mask);
  return input;
}

// oneDNN's weights are int8; uint8 weights here have the zero point 128.
Tensor signed_weights(const Workload& workload) {
  Tensor weights = workload.inputs[1];
  const bool is_unsigned = weights.type == Type::uint8;
  weights.type = Type::int8;
  if (is_unsigned) {
    weights.buffer = as_unsigned(weights).buffer;  // flips the top bit, in either direction
  }
  return weights;
}

void convolution(const Workload& workload, Program& program) {
  const Image from = image_of(workload, workload.input());
  const Image to = image_of(workload, workload.output);
  const bool depthwise = workload.op == Op::depthwise_conv2d;
  const std::int64_t groups = depthwise ? from.channels : workload.groups;
  Extents shape = {to.channels / groups, from.channels / groups, workload.window, workload.window};
  Tag stored = depthwise ? Tag::hwio : Tag::ohwi;
  if (groups > 1) {
    shape.insert(shape.begin(), groups);
    stored = depthwise ? Tag::hwigo : Tag::gohwi;
  }
  const Tensor input = set_layer_quantization(workload, groups > 1 ? 3 : 1, {to.channels}, program);
  const memory::desc source = image_desc(from, input, Tag::nhwc);
  const memory::desc target = image_desc(to, workload.output, Tag::nhwc);
  const memory::desc any_weights(shape, DataType::s8, Tag::any);
  const memory::desc bias = program.arguments[DNNL_ARG_BIAS].get_desc();

  dnnl::primitive_desc desc;
  if (workload.op == Op::transpose_conv2d) {
    const Window window = window_of(workload, to, from);
    desc = dnnl::deconvolution_forward::primitive_desc(
        program.engine, inference, algorithm::deconvolution_direct, source, any_weights, bias,
        target, window.strides, window.before, window.after, program.attributes);
  } else {
    const Window window = window_of(workload, from, to);
    desc = dnnl::convolution_forward::primitive_desc(
        program.engine, inference, algorithm::convolution_direct, source, any_weights, bias, target,
        window.strides, window.before, window.after, program.attributes);
  }
  program.arguments[DNNL_ARG_WEIGHTS] = program.packed(
      program.wrap({shape, DataType::s8, stored}, signed_weights(workload)), desc.weights_desc());
  const Tag tag = workload.nchw ? Tag::nchw : Tag::nhwc;
  program.append_on_images(desc, program.wrap(image_desc(from, input, tag), input),
                           program.wrap(image_desc(to, workload.output, tag), workload.output));
}

void matmul(const Workload& workload, Program& program) {
  const Extents shape = {workload.input().shape[1], workload.output.shape[1]};
  const Tensor input = set_layer_quantization(workload, 2, {1, shape[1]}, program);
  const dnnl::matmul::primitive_desc desc(
      program.engine, dense(input), {shape, DataType::s8, Tag::any},
      program.arguments[DNNL_ARG_BIAS].get_desc(), dense(workload.output), program.attributes);
  program.arguments[DNNL_ARG_WEIGHTS] = program.packed(
      program.wrap({shape, DataType::s8, Tag::ba}, signed_weights(workload)), desc.weights_desc());
  program.append(dnnl::matmul(desc), program.wrap(dense(input), input),
                 program.wrap(dense(workload.output), workload.output));
}

// A fully connected layer as a 1x1 convolution over a row of pixels.
void pointwise_convolution(const Workload& workload, Program& program) {
  Workload image = workload;
  image.op = Op::conv2d;
  for (Tensor* tensor : {&image.inputs.front(), &image.output}) {
    tensor->shape.insert(tensor->shape.begin(), {1, 1});
  }
  convolution(image, program);
}

void pooling(const Workload& workload, Program& program) {
  const Tensor& input = workload.input();
  const Tensor& output = workload.output;
  const Image from = image_of(workload, input);
  const Image to = image_of(workload, output);
  Extents extents = {workload.window, workload.window};
  if (workload.op == Op::mean) {
    extents = {from.height, from.width};
    program.append_eltwise(algorithm::eltwise_linear, input.scale() / output.scale(),
                           (real_zero(output) - real_zero(input)) / output.scale());
  }
  const Window window = window_of(workload, from, to);
  const dnnl::pooling_forward::primitive_desc desc(
      program.engine, inference,
      workload.op == Op::max_pool2d ? algorithm::pooling_max
                                    : algorithm::pooling_avg_exclude_padding,
      image_desc(from, input, Tag::nhwc), image_desc(to, output, Tag::nhwc), window.strides,
      extents, {0, 0}, window.before, window.after, program.attributes);
  const Tag tag = workload.nchw ? Tag::nchw : Tag::nhwc;
  program.append_on_images(desc, program.wrap(image_desc(from, input, tag), input),
                           program.wrap(image_desc(to, output, tag), output));
}

using Builder = void (*)(const Workload&, Program&);

std::vector<Builder> builders_for(const Workload& workload) {
  if (workload.op == Op::transpose) {
    std::vector<Builder> builders;
    if (!workload.permutation.empty()) {
      builders.push_back(workload.input().type == Type::int16 ? reorder_byte_pairs : reorder);
    }
    if (workload.blocking.kind == Blocking::Kind::channels) {
      builders.push_back(reorder_channel_blocks);
    }
    return builders;
  }
  if (workload.input().type == Type::int16 || workload.output.type == Type::int16) {
    return {};
  }
  switch (workload.op) {
    case Op::quantize:
    case Op::dequantize:
      return {reorder};
    case Op::requantize:
      if (workload.input().per_channel()) {
        return {multiply_by_scales};  // the reorder falls back to a loop 300 times as slow
      }
      return {reorder, multiply_by_scales};
    case Op::sigmoid:
      return {multiply_by_scales};
    case Op::add:
      return {add};
    case Op::conv2d:
    case Op::depthwise_conv2d:
    case Op::transpose_conv2d:
      return {convolution};
    case Op::fully_connected:
      return {matmul, pointwise_convolution};
    case Op::max_pool2d:
    case Op::avg_pool2d:
    case Op::mean:
      return {pooling};
    default:  // its mul and softmax take no input zero point or scale
      return {};
  }
}

void add_onednn(const Workload& workload, const Settings& settings, Contenders& contenders) {
  static const dnnl::engine engine = start_engine(settings.isa);
  for (const Builder build : builders_for(workload)) {
    try {
      Program program(engine);
      build(workload, program);
      contenders.push_back({"onednn", program});
    } catch (const dnnl::error& error) {
      if (error.status != dnnl_unimplemented) {
        throw;
      }
    }
  }
}

const bool registered =
    register_peer({"onednn",
                   std::to_string(DNNL_VERSION_MAJOR) + "." + std::to_string(DNNL_VERSION_MINOR) +
                       "." + std::to_string(DNNL_VERSION_PATCH),
                   add_onednn});

}  // namespace
}  // namespace bench
