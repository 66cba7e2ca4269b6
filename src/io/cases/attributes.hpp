// Each operator's attributes in a case file, listed once for reading and for writing.
#pragma once

#include <type_traits>

#include "qnpu/spec/operator.hpp"

namespace qnpu::io {

/// Calls `fields.optional(key, member)` or `fields.required(key, member)` for each attribute. How
/// a split is cut goes to `fields.cuts(op)`.
template <class Op, class Fields>
void list_attributes([[maybe_unused]] Op& op, [[maybe_unused]] Fields& fields) {
  if constexpr (is_one_of<Op, Conv2d, DepthwiseConv2d, TransposeConv2d, Pool2d>) {
    fields.optional("stride", op.stride);
    fields.optional("padding", op.padding);
  }
  if constexpr (is_one_of<Op, Conv2d, DepthwiseConv2d>) {
    fields.optional("dilation", op.dilation);
  }
  if constexpr (has_weights<Op> || is_one_of<Op, Pool2d, Add, Sub, Mul, Relu>) {
    fields.optional("activation", op.activation);
  }
  if constexpr (has_weights<Op> || std::is_same_v<Op, Requantize>) {
    fields.optional("multiplier", op.multipliers.mantissas);
    fields.optional("shift", op.multipliers.shifts);
  }

  if constexpr (std::is_same_v<Op, Conv2d>) {
    fields.optional("groups", op.groups);
  } else if constexpr (std::is_same_v<Op, Pool2d>) {
    fields.required("window", op.window);
    fields.optional("ceil_mode", op.ceil_mode);
    fields.optional("count_include_pad", op.count_include_pad);
  } else if constexpr (std::is_same_v<Op, Clip>) {
    fields.optional("min", op.range.low);
    fields.optional("max", op.range.high);
  } else if constexpr (std::is_same_v<Op, LeakyRelu>) {
    fields.required("alpha", op.alpha);
  } else if constexpr (std::is_same_v<Op, Softmax>) {
    fields.optional("beta", op.beta);
  } else if constexpr (std::is_same_v<Op, Mean>) {
    fields.required("axes", op.axes);
    fields.optional("keep_dims", op.keep_dims);
  } else if constexpr (std::is_same_v<Op, Concat>) {
    fields.required("axis", op.axis);
  } else if constexpr (std::is_same_v<Op, Split>) {
    fields.required("axis", op.axis);
    fields.cuts(op);
  } else if constexpr (std::is_same_v<Op, Slice>) {
    fields.required("begin", op.begin);
    fields.required("size", op.size);
  } else if constexpr (std::is_same_v<Op, Reshape>) {
    fields.required("shape", op.shape);
  } else if constexpr (std::is_same_v<Op, Transpose>) {
    fields.required("perm", op.perm);
  } else if constexpr (std::is_same_v<Op, Pad>) {
    fields.required("pads", op.pads);
    fields.optional("value", op.fill);
  } else if constexpr (is_one_of<Op, DepthToSpace, SpaceToDepth>) {
    fields.required("block", op.block);
    fields.optional("mode", op.order);
  }
}

// In the order of the enumerators.
inline constexpr const char* padding_names[] = {"valid", "same", "same_lower"};
inline constexpr const char* block_order_names[] = {"DCR", "CRD"};
inline constexpr const char* split_keys[] = {"sections", "sizes", "indices"};

}  // namespace qnpu::io
