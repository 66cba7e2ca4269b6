// The kernels of quantize, dequantize and requantize, whose jobs plan themselves.
#pragma once

#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/kernels/quantize/job.hpp"
#include "qnpu/simd/tier.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/common/run_byte_map.hpp"
#include "qnpu/kernels/quantize/run.hpp"
#include "qnpu/kernels/quantize/run_short.hpp"
#endif
