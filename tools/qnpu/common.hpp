// The tool stands on qnpu::io, and uses its names and its way of refusing as its own.
#pragma once

#include "qnpu/io/error.hpp"

namespace qnpu::tool {

using namespace io;

}  // namespace qnpu::tool
