// Builds workloads from a few numbers, with scales that use the output's range.
#pragma once

#include "harness/workload.hpp"

namespace bench {

// `op` is quantize, dequantize, requantize, sigmoid or softmax. With `per_channel` the shape is
// rows by channels.
Workload unary(Op op, Type input, Type output, const Extents& shape, bool per_channel = false);

Workload binary(Op op, Type type, const Extents& shape, const Extents& other_shape);

Workload transposition(const std::string& name, Type input, Type output, const Extents& shape,
                       const Extents& permutation);

// Between a plain image and a blocked layout; `blocking.plain_shape` is filled in. Only channel
// blocks go with `nchw`.
Workload blocked(Type type, Image image, bool nchw, Blocking blocking);

struct Layer {
  Op op;
  Image input;
  std::int64_t output_channels;
  std::int64_t window = 1;
  std::int64_t stride = 1;
  Type type = Type::int8;
  std::int64_t groups = 1;
  bool nchw = false;
};

// A fully connected layer has `input.height` rows of `input.channels`. A pool whose window is
// the whole image is not padded.
Workload layer(const Layer& spec);

}  // namespace bench
