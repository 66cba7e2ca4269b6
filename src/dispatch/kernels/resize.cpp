// The kernels of the resizes, for the tier that this file is compiled for.
#include "qnpu/kernels/resize/run.hpp"

namespace qnpu::simd {

template void resize_bilinear<tier::Native>(const ResizeJob&, const void*, void*, std::int32_t*,
                                            Interval);
template void resize_nearest<tier::Native>(const ResizeJob&, const std::uint8_t*, std::uint8_t*,
                                           std::uint8_t*, Interval);

}  // namespace qnpu::simd
