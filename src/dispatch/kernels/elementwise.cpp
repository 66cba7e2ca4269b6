// The elementwise kernels, for the tier that this file is compiled for.
#include "qnpu/kernels/binary/run.hpp"
#include "qnpu/kernels/common/byte_map_kernels.hpp"
#include "qnpu/kernels/quantize/run.hpp"
#include "qnpu/kernels/quantize/value_runs_kernels.hpp"
#include "qnpu/kernels/softmax/run.hpp"
#include "qnpu/kernels/unary/run.hpp"

namespace qnpu::simd {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::uint8_t;
using tier::Native;

template void quantize<Native>(const PackedQuantize&, const float*, uint8_t*, Interval);
template void quantize<Native>(const PackedQuantize&, const float*, int16_t*, Interval);
template void quantize<Native>(const PackedQuantize&, const float*, int32_t*, Interval);
template int64_t quantize_runs<Native>(const PackedQuantize&, const float*, uint8_t*,
                                       const ValueRuns&);

template void simplify<Native>(ByteMap&, const LineHint*);
template void map_bytes<Native>(const ByteMap&, const uint8_t*, uint8_t*, int64_t);
template bool map_mirrored<Native>(const MirroredTable&, const uint8_t*, uint8_t*, int64_t);
template void flip_bits<Native>(uint8_t, const uint8_t*, uint8_t*, int64_t);

template void exponentiate<Native>(int32_t*);

template void follow_curve<Native>(const PackedCurve&, const int16_t*, uint8_t*, int64_t);
template void follow_curve<Native>(const PackedCurve&, const int16_t*, int16_t*, int64_t);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define QNPU_FROM_CODES(In)                                                                 \
  template void dequantize<Native>(const PackedChannels&, const In*, float*, Interval);     \
  template void dequantize_runs<Native>(const PackedChannels&, const In*, float*,           \
                                        const ValueRuns&);                                  \
  template void requantize<Native>(const PackedRequantize&, const In*, uint8_t*, Interval); \
  template void requantize<Native>(const PackedRequantize&, const In*, int16_t*, Interval); \
  template void requantize<Native>(const PackedRequantize&, const In*, int32_t*, Interval)

#define QNPU_BETWEEN_ACTIVATIONS(In, Out)                                                 \
  template void binary<Native>(const PackedBinary&, const In*, const In*, Out*, int64_t); \
  template void rescale_by_sign<Native>(const PackedSlopes&, const In*, Out*, int64_t);   \
  template void softmax<Native>(const PackedSoftmax&, const In*, Out*, Interval)
// NOLINTEND(bugprone-macro-parentheses)

QNPU_FROM_CODES(int8_t);
QNPU_FROM_CODES(uint8_t);
QNPU_FROM_CODES(int16_t);
QNPU_FROM_CODES(int32_t);

QNPU_BETWEEN_ACTIVATIONS(int8_t, uint8_t);
QNPU_BETWEEN_ACTIVATIONS(uint8_t, uint8_t);
QNPU_BETWEEN_ACTIVATIONS(int16_t, uint8_t);
QNPU_BETWEEN_ACTIVATIONS(int8_t, int16_t);
QNPU_BETWEEN_ACTIVATIONS(uint8_t, int16_t);
QNPU_BETWEEN_ACTIVATIONS(int16_t, int16_t);

}  // namespace qnpu::simd
