// The kernels of softmax.
#pragma once

#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/kernels/softmax/job.hpp"
#include "qnpu/simd/tier.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/common/run_byte_map.hpp"
#include "qnpu/kernels/softmax/run_floats.hpp"
#endif
