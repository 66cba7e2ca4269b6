#include "qnpu/io/limits.hpp"

#include <algorithm>

#include "qnpu/io/error.hpp"

namespace qnpu::io {

std::int64_t checked_bytes(const TensorInfo& tensor) {
  require(check_shape("shape", "the tensor", tensor.shape));
  // An empty tensor is still walked along its other axes, and plans hold a value a channel.
  std::int64_t room = std::max(size_of(tensor.dtype), 1);
  for (const std::int64_t extent : tensor.shape) {
    room *= std::max<std::int64_t>(extent, 1);
  }
  if (room > max_tensor_bytes) {
    refuse(name(tensor.dtype), " ", shape_text(tensor.shape), " exceeds the limit of ",
           max_tensor_bytes / mebibyte, " MiB a tensor");
  }
  return bytes_of(tensor);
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
  const std::vector<AnyConstView> inputs = views_of(call.inputs);
  const std::int64_t steps_each = terms_of(call.op, inputs);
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
