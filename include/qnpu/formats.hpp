// Number formats: small floats, blockwise integers, MX, NVFP4 and GGUF, as each library makes them.
#pragma once

#include "qnpu/model/packed_weights.hpp"
#include "qnpu/model/quantize_arrays.hpp"
#include "qnpu/ops/formats.hpp"
#include "qnpu/ops/quantize_halves.hpp"
