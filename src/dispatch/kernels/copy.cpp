// The copy kernels, for the tier that this file is compiled for.
#include "qnpu/kernels/copy/run.hpp"
#include "qnpu/kernels/copy/run_pad_pixels.hpp"

namespace qnpu::simd {

template void choose_copy<tier::Native>(CopyJob&, std::int64_t);
template bool pad_pixels<tier::Native>(const PixelPadding&, const detail::LoopNest&,
                                       const std::byte*, std::byte*);

}  // namespace qnpu::simd
