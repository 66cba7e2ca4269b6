// An operator's attributes as the "attrs" of a case file.
#pragma once

#include <string_view>

#include "qnpu/model/case.hpp"

namespace qnpu::io {

/// Sets those that the JSON object names. `lists` keeps the lists that `op` then points to.
void read_attributes(std::string_view json, Operator& op, ListStore& lists);

}  // namespace qnpu::io
