#include "qnpu/io/limits.hpp"

#include <algorithm>

#include "qnpu/io/error.hpp"

namespace qnpu::io {

std::int64_t checked_bytes(const TensorInfo& tensor) {
  require(check_shape("shape", "the tensor", tensor.shape));
  // An empty tensor is still walked along its other axes, and plans hold a value a channel.
  std::int64_t room = size_of(tensor.dtype);
  for (const std::int64_t extent : tensor.shape) {
    room *= std::max<std::int64_t>(extent, 1);
  }
  if (room > max_tensor_bytes) {
    refuse(name(tensor.dtype), " ", shape_text(tensor.shape), " exceeds the limit of ",
           max_tensor_bytes / mebibyte, " MiB a tensor");
  }
  return tensor.shape.elements() * size_of(tensor.dtype);
}

std::int64_t work_of(const Case& call) {
  using detail::saturating_multiply;
  std::int64_t written = 0;
  for (const Tensor& output : call.outputs) {
    written = detail::saturating_add(written, output.elements());
  }
  if (call.inputs.empty()) {
    return written;
  }
  const std::int64_t steps_each = std::visit(
      [&](const auto& op) -> std::int64_t {
        using Op = std::decay_t<decltype(op)>;
        if constexpr (has_weights<Op>) {
          const Result<Filter> filter = filter_of(op, call.inputs[call.inputs.size() > 1].info());
          return filter ? filter->depth() : 1;
        } else if constexpr (std::is_same_v<Op, Pool2d>) {
          const std::int64_t cells = saturating_multiply(op.window.height, op.window.width);
          return std::min(cells, call.inputs[0].elements());
        } else {
          return 1;
        }
      },
      call.op);
  return std::max(saturating_multiply(written, steps_each), call.inputs[0].elements());
}

void Budget::add_tensor(const TensorInfo& tensor) {
  bytes_ += checked_bytes(tensor);
  if (bytes_ > max_total_bytes) {
    refuse("the tensors together exceed the limit of ", max_total_bytes / mebibyte, " MiB");
  }
}

void Budget::add_work(const Case& call) {
  work_ = detail::saturating_add(work_, work_of(call));
  if (work_ > max_work) {
    refuse("it asks for ", work_, " multiply-adds or more, and the limit is ", max_work);
  }
}

}  // namespace qnpu::io
