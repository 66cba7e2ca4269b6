// Conversion between any two layouts: named, strided or blocked, with quantization in the same
// pass.
#pragma once

#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/layout/blocked.hpp"
#include "qnpu/layout/convert.hpp"
#include "qnpu/layout/convert_blocked.hpp"
#include "qnpu/layout/named.hpp"
