#include "cases/inline_tensor.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

/// Lists may be nested as the shape is, which is what NumPy's tolist gives.
void collect_elements(const Json& data, const Shape& shape, int axis,
                      std::vector<const Json*>& elements) {
  if (!data.is_array()) {
    elements.push_back(&data);
    return;
  }
  const bool is_nested = axis > 0 || (!data.empty() && data[0].is_array());
  if (is_nested &&
      (axis >= shape.rank() || static_cast<std::int64_t>(data.size()) != shape[axis])) {
    refuse("its nested lists do not have the shape ", shape_text(shape));
  }
  for (const Json& entry : data) {
    collect_elements(entry, shape, axis + 1, elements);
  }
}

void set_element(const Json& value, std::int64_t position, Tensor& tensor) {
  const DType dtype = tensor.info().dtype;
  if (is_float(dtype)) {
    double real = 0;
    JsonFields::read(value, real);
    tensor.set(position, real);
    if (std::isinf(tensor.get(position)) != std::isinf(real)) {
      refuse(json_excerpt(value), " is not within ", name(dtype));
    }
    return;
  }
  std::int64_t code = value == true ? 1 : 0;
  if (dtype != DType::boolean || !value.is_boolean()) {
    JsonFields::read(value, code);
  }
  if (code < lowest_code(dtype) || code > highest_code(dtype)) {
    refuse(code, " is outside the range of ", name(dtype));
  }
  tensor.set(position, code);
}

}  // namespace

Tensor inline_tensor(const Json& data, const TensorInfo& info) {
  std::vector<const Json*> elements;
  collect_elements(data, info.shape, 0, elements);
  if (static_cast<std::int64_t>(elements.size()) != info.shape.elements()) {
    refuse("it has ", elements.size(), " values, and the shape ", shape_text(info.shape), " has ",
           info.shape.elements());
  }
  Tensor tensor = require(Tensor::allocate(info));
  std::size_t position = 0;
  try {
    for (; position < elements.size(); ++position) {
      set_element(*elements[position], static_cast<std::int64_t>(position), tensor);
    }
  } catch (const BadInput& error) {
    refuse("element ", position, ": ", error.what());
  }
  return tensor;
}

}  // namespace qnpu::io
