// A constant tensor's bytes, in the order that a backend wants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/layout/convert.hpp"
#include "qnpu/spec/conv.hpp"

namespace qnpu::backends {
inline namespace QNPU_BUILD {

/// A dense copy of any view, with its axes in the order of `layout`. `Layout::any` keeps them.
inline Result<std::vector<std::uint8_t>> dense_bytes(const char* subject, const char* role,
                                                     AnyConstView view,
                                                     Layout layout = Layout::any) {
  view.quant = {};
  QNPU_TRY(check_shape(subject, role, view.shape));
  QNPU_TRY(check_view(subject, role, view));
  QNPU_LET(info, converted_info(view, layout_or(layout, view.layout)).in(subject));
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(view.elements() * size_of(view.dtype)));
  QNPU_TRY(convert(view, AnyView(bytes.data(), info)).in(subject));
  return bytes;
}

/// The same for an operator's weights, which need not name their layout.
template <class Op>
Result<std::vector<std::uint8_t>> weight_bytes(const Op& op, AnyConstView weights, Layout layout) {
  weights.layout = layout_or(weights.layout, op.usual_layout(weights.shape));
  return dense_bytes(op.name(), "the weight tensor", weights, layout);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::backends
