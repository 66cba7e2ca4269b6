// What an engine includes: multipliers, rounding, type and layout names, shape converters, and the
// quantization of tensors.
#pragma once

#include "qnpu/engines/engine.hpp"
#include "qnpu/ops/quantize.hpp"
#include "qnpu/ops/requantize.hpp"
#include "qnpu/quant/activation.hpp"
#include "qnpu/quant/bias.hpp"
#include "qnpu/quant/range.hpp"
#include "qnpu/shape/rearrange.hpp"
#include "qnpu/shape/window.hpp"
#include "qnpu/version.hpp"
