// qnpu.Encoded: a tensor in a number format such as MXFP4, as its arrays by name.
#pragma once

#include "tensor.hpp"

namespace qnpu::python {

bool is_encoded(nb::handle object);

/// `quantize` with the keyword `format`, and `dequantize` of an Encoded. `usual` has the keywords
/// that are not in the dictionary.
nb::object quantize_to_format(const nb::tuple& values, const Description& usual, nb::handle out,
                              const nb::dict& keywords);
nb::object dequantize_from_format(const nb::tuple& values, const Description& usual, nb::handle out,
                                  const nb::dict& keywords);

}  // namespace qnpu::python
