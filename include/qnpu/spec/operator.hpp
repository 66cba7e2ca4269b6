// Any one operator, for code that learns which at run time.
#pragma once

#include <optional>
#include <type_traits>
#include <variant>

#include "qnpu/spec/arg_extreme.hpp"
#include "qnpu/spec/binary.hpp"
#include "qnpu/spec/cast.hpp"
#include "qnpu/spec/control.hpp"
#include "qnpu/spec/conv.hpp"
#include "qnpu/spec/curves.hpp"
#include "qnpu/spec/dynamic.hpp"
#include "qnpu/spec/fake_quantize.hpp"
#include "qnpu/spec/function.hpp"
#include "qnpu/spec/gather.hpp"
#include "qnpu/spec/hybrid.hpp"
#include "qnpu/spec/join.hpp"
#include "qnpu/spec/l2_normalize.hpp"
#include "qnpu/spec/layer_norm.hpp"
#include "qnpu/spec/local_response_norm.hpp"
#include "qnpu/spec/log_softmax.hpp"
#include "qnpu/spec/lookup.hpp"
#include "qnpu/spec/lstm.hpp"
#include "qnpu/spec/matmul.hpp"
#include "qnpu/spec/mean.hpp"
#include "qnpu/spec/move.hpp"
#include "qnpu/spec/pairwise.hpp"
#include "qnpu/spec/pool.hpp"
#include "qnpu/spec/quantize.hpp"
#include "qnpu/spec/quantize_float.hpp"
#include "qnpu/spec/reduce.hpp"
#include "qnpu/spec/relu.hpp"
#include "qnpu/spec/repeat.hpp"
#include "qnpu/spec/resize.hpp"
#include "qnpu/spec/rnn.hpp"
#include "qnpu/spec/scatter.hpp"
#include "qnpu/spec/search.hpp"
#include "qnpu/spec/softmax.hpp"
#include "qnpu/spec/suppression.hpp"
#include "qnpu/spec/svdf.hpp"

namespace qnpu {

/// contract.hpp says what a struct needs in order to join.
// clang-format off
using Operator = std::variant<
    Quantize, Dequantize, Requantize, QuantizeFloat, FakeQuantize,
    Conv2d, DepthwiseConv2d, TransposeConv2d, FullyConnected,
    MatMul,
    Hybrid<Conv2d>, Hybrid<DepthwiseConv2d>, Hybrid<TransposeConv2d>, Hybrid<FullyConnected>,
    Hybrid<MatMul>,
    Lstm, FloatLstm, Svdf, FloatSvdf, FloatRnn, ControlFlow,
    DynamicQuantize, ConvInteger, MatMulInteger, LayerNorm,
    Pool2d,
    Add, Sub, Mul,
    Relu, Clip, LeakyRelu, Sigmoid, Tanh, HardSwish, Lookup,
    Softmax, Mean,
    Function, Pairwise, Cast, Bitcast,
    LogSoftmax, L2Normalize, LocalResponseNorm, Reduce, CumulativeSum,
    ArgExtreme, TopK, Unique, NonZero, NonMaxSuppression,
    Gather, GatherNd, Select, OneHot, ReverseSequence, ScatterNd, UpdateSlice, SetDiagonal,
    StridedSlice, BroadcastTo, Tile, MirrorPad, Dilate,
    ResizeBilinear, ResizeNearest,
    Concat, Split, Slice, Reshape, Transpose, Pad, DepthToSpace, SpaceToDepth>;
// clang-format on

template <class Op, class... Ops>
inline constexpr bool is_one_of = (std::is_same_v<Op, Ops> || ...);

/// Its name in a case file.
constexpr const char* name(const Operator& op) {
  return std::visit([](const auto& typed) { return typed.name(); }, op);
}

/// How an operator with weights reads them. Empty for any other operator.
template <class Variant>
std::optional<Result<Filter>> filter_of(const Variant& op, const TensorInfo& weights) {
  return std::visit(
      [&](const auto& typed) -> std::optional<Result<Filter>> {
        if constexpr (has_weights<std::decay_t<decltype(typed)>>) {
          return typed.filter(weights);
        } else {
          return std::nullopt;
        }
      },
      op);
}

}  // namespace qnpu
