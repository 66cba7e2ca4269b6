#include "qnpu/io/attributes.hpp"

#include <nlohmann/json.hpp>

#include "cases/json_fields.hpp"

namespace qnpu::io {

void read_attributes(std::string_view json, Operator& op, ListStore& lists) {
  JsonFields(parse_json(json), lists).attributes(attributes_of(op));
}

}  // namespace qnpu::io
