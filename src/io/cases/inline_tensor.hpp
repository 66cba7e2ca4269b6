// The elements that a case holds itself, under "data".
#pragma once

#include "cases/json_fields.hpp"
#include "qnpu/model/tensor.hpp"

namespace qnpu::io {

Tensor inline_tensor(const Json& data, const TensorInfo& info);

}  // namespace qnpu::io
