// The copy kernels, for the tier that this file is compiled for.
#include "qnpu/kernels/copy/choice.hpp"
#include "qnpu/kernels/copy/repitch.hpp"

namespace qnpu::simd {

template void choose_copy<tier::Native>(CopyJob&, std::int64_t);
template bool repitch<tier::Native>(const Repitch&, const detail::LoopNest&, const std::byte*,
                                    std::byte*);

}  // namespace qnpu::simd
