// The kernel of the pools and the mean, for the tier that this file is compiled for.
#include "qnpu/kernels/pool/run.hpp"

template void qnpu::simd::pool<qnpu::tier::Native>(const PoolJob&, const void*, void*,
                                                   std::uint8_t*, Interval);
