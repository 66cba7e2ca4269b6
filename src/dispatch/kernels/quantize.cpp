// The other kernels of quantize, and those of dequantize and requantize, for the tier that this
// file is compiled for.
#include "qnpu/kernels/quantize/run.hpp"
#include "qnpu/kernels/quantize/run_short.hpp"

namespace qnpu::simd {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::uint8_t;
using tier::Native;

extern template void quantize<Native>(const PackedQuantize&, const float*, uint8_t*, Interval);

template void quantize<Native>(const PackedQuantize&, const float*, int16_t*, Interval);
template void quantize<Native>(const PackedQuantize&, const float*, int32_t*, Interval);
template int64_t quantize_runs<Native>(const PackedQuantize&, const float*, uint8_t*,
                                       const ValueRuns&);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define QNPU_FROM_CODES(In)                                                                 \
  template void dequantize<Native>(const PackedChannels&, const In*, float*, Interval);     \
  template void dequantize_runs<Native>(const PackedChannels&, const In*, float*,           \
                                        const ValueRuns&);                                  \
  template void requantize<Native>(const PackedRequantize&, const In*, uint8_t*, Interval); \
  template void requantize<Native>(const PackedRequantize&, const In*, int16_t*, Interval); \
  template void requantize<Native>(const PackedRequantize&, const In*, int32_t*, Interval)
// NOLINTEND(bugprone-macro-parentheses)

QNPU_FROM_CODES(int8_t);
QNPU_FROM_CODES(uint8_t);
QNPU_FROM_CODES(int16_t);
QNPU_FROM_CODES(int32_t);

}  // namespace qnpu::simd
