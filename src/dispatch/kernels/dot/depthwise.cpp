// The depthwise kernel, for the tier that this file is compiled for.
#include "qnpu/kernels/depthwise/run.hpp"

namespace qnpu::simd {

template DepthwiseTier depthwise_tier<tier::Native>();
template void depthwise<tier::Native>(const DepthwiseJob&, const void*, void*,
                                      const DepthwiseScratch&, const DepthwiseShare&);

}  // namespace qnpu::simd
