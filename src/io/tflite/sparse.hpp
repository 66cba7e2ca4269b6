// The constants of a pruned model, of which the file holds only some elements.
#pragma once

#include "tflite/node.hpp"

namespace qnpu::io {

/// `described` with the elements that `values` holds in the order of the levels, and 0 elsewhere.
Tensor made_dense(const Tensor& described, const schema::Sparsity& sparsity, const Bytes& values);

}  // namespace qnpu::io
