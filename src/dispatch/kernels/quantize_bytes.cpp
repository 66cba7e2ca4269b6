// The kernel of quantize to 8 bits. It is all that many programs call, so it links alone.
#include "qnpu/kernels/quantize/run.hpp"

namespace qnpu::simd {

template void quantize<tier::Native>(const PackedQuantize&, const float*, std::uint8_t*, Interval);

}  // namespace qnpu::simd
