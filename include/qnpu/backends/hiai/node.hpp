// One operator of a HiAI graph as plain values, and the checks against the DDK's documentation.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/backends/errors.hpp"
#include "qnpu/backends/hiai/tensors.hpp"
#include "qnpu/quant/activation.hpp"

namespace qnpu::backends::hiai {

struct Options {
  Placement placement = Placement::as_given;
  /// Lets through what the DDK does not document, such as an int8 slice, and lists it in
  /// `Node::undocumented`. The DDK's host library checks nothing, so only the phone can tell.
  bool allow_undocumented = false;
};

struct Constant {
  std::string name;
  TensorDesc desc;
  std::vector<std::uint8_t> bytes;
};

/// The attributes of both quantized convolutions. Pairs are height, width.
struct ConvolutionAttributes {
  std::vector<std::int64_t> strides;
  std::vector<std::int64_t> dilations;
  /// Top, bottom, left, right.
  std::vector<std::int64_t> pads;
  const char* pad_mode = "SPECIFIC";
  std::int64_t groups = 1;
  float x_quant_scale = 1;
  /// The input's zero point as a uint8 code.
  std::int64_t x_quant_offset = 0;
  std::vector<float> filter_quant_scales;
  /// HiAI fuses none, so this is an `Activation` operator that follows.
  Activation activation = Activation::none;
};

/// After each kind, what its `constants` are.
enum class Kind : std::uint8_t {
  data,
  constant,  ///< the value
  slice,     ///< offsets, size
  permute,
  concat_d,
  split_d,
  split_v,                          ///< size_splits, split_dim
  reshape,                          ///< shape
  quantized_convolution,            ///< filter, and any bias
  quantized_convolution_depthwise,  ///< the same
  quantized_matmul,                 ///< the right side
  strided_slice,                    ///< begin, end, strides
  tile,                             ///< multiples
  broadcast_to,                     ///< shape
  mirror_pad,                       ///< paddings
  gather,
  top_k,            ///< k
  arg_max,          ///< axis
  reduce_max,       ///< axes
  reduce_min,       ///< the same
  resize_bilinear,  ///< size
  resize_nearest,   ///< the same
};

/// All shapes and axes are the device's.
struct Node {
  Kind kind = Kind::data;
  std::string name;
  std::vector<TensorDesc> inputs;
  std::vector<TensorDesc> outputs;
  std::vector<Constant> constants;
  /// Of concat, split and gather.
  std::int64_t axis = 0;
  /// Of permute.
  Dims order;
  /// Of mirror_pad.
  const char* mode = "";
  bool keep_dims = false;
  bool align_corners = false;
  bool half_pixel_centers = false;
  /// Of the quantized matmul, which takes its scales and its offset from `convolution`.
  bool transpose_left = false;
  bool transpose_right = false;
  ConvolutionAttributes convolution;
  Errors undocumented;
};

namespace detail {

using namespace qnpu::detail;

/// A node under construction, with all that is wrong with it.
struct Draft {
  const char* subject;
  Options options;
  Node node;
  Errors errors;

  Draft(Kind kind, const char* operator_name, std::string node_name, const Options& chosen)
      : subject(operator_name), options(chosen) {
    node.kind = kind;
    node.name = std::move(node_name);
    require(!node.name.empty(), "a HiAI operator needs a name");
  }

  template <class... Values>
  void require(bool rule_holds, const char* text, Values... values) {
    errors.check(rule_holds ? Status{} : unsupported(subject, text, values...));
  }

  template <class... Values>
  void documented(bool is_documented, const char* text, Values... values) {
    if (!is_documented) {
      (options.allow_undocumented ? node.undocumented : errors)
          .check(unsupported(subject, text, values...));
    }
  }

  /// float32, which every operator takes, and `others`.
  void documented_types(DType dtype, std::initializer_list<DType> others) {
    bool is_listed = dtype == DType::float32;
    for (const DType listed : others) {
      is_listed = is_listed || dtype == listed;
    }
    documented(is_listed, "HiAI does not document {} data for this operator", name(dtype));
  }

  TensorDesc desc(const TensorInfo& tensor) {
    const Result<TensorDesc> placed = to_desc(tensor, options.placement).in(subject);
    if (errors.check(placed.status())) {
      require(tensor.shape.elements() != 0, "a tensor is empty");
      documented(tensor.shape.rank() <= 4, "HiAI does not document rank {}", tensor.shape.rank());
    }
    return *placed;
  }

  /// Returns where the tensor's axes lie.
  AxisMap add_input(const TensorInfo& tensor) {
    node.inputs.push_back(desc(tensor));
    return *axis_map(tensor, options.placement);
  }

  /// An output of the input's type, and of its layout if the rank is the same.
  TensorInfo add_output(const TensorInfo& input, const Shape& shape) {
    const Layout layout = shape.rank() == input.shape.rank() ? input.layout : Layout::any;
    const TensorInfo output{input.dtype, shape, {}, layout};
    node.outputs.push_back(desc(output));
    return output;
  }

  /// An int32 constant of rank 1, or a scalar.
  template <class Values>
  void add_integers(const char* suffix, const Values& values, bool is_scalar = false) {
    std::vector<std::int32_t> narrowed;
    narrowed.reserve(values.size());
    for (const std::int64_t value : values) {
      narrowed.push_back(errors.take(narrow<std::int32_t>(value).in(subject)));
    }
    const auto count = static_cast<std::int64_t>(narrowed.size());
    require(count > 0, "a tensor of rank 0 leaves the constant{} empty", suffix);
    const auto* first = reinterpret_cast<const std::uint8_t*>(narrowed.data());
    node.constants.push_back({node.name + suffix,
                              {is_scalar ? Shape{} : Shape{count}, Format::nchw, DType::int32},
                              {first, first + narrowed.size() * sizeof(std::int32_t)}});
  }

  Converted<Node> finish() { return {std::move(node), errors}; }
};

}  // namespace detail
}  // namespace qnpu::backends::hiai
