// The kernels of softmax, for the tier that this file is compiled for.
#include "qnpu/kernels/softmax/run_floats.hpp"

namespace qnpu::simd {

using std::int16_t, std::int32_t, std::int8_t, std::uint8_t;
using tier::Native;

template void exponentiate<Native>(int32_t*);

template void softmax<Native>(const PackedSoftmax&, const int8_t*, uint8_t*, Interval);
template void softmax<Native>(const PackedSoftmax&, const uint8_t*, uint8_t*, Interval);
template void softmax<Native>(const PackedSoftmax&, const int16_t*, uint8_t*, Interval);
template void softmax<Native>(const PackedSoftmax&, const int8_t*, int16_t*, Interval);
template void softmax<Native>(const PackedSoftmax&, const uint8_t*, int16_t*, Interval);
template void softmax<Native>(const PackedSoftmax&, const int16_t*, int16_t*, Interval);

template void softmax_in_floats<Native>(const FloatSoftmax&, const int8_t*, uint8_t*, Interval);
template void softmax_in_floats<Native>(const FloatSoftmax&, const uint8_t*, uint8_t*, Interval);
template void softmax_in_floats<Native>(const FloatSoftmax&, const int8_t*, int16_t*, Interval);
template void softmax_in_floats<Native>(const FloatSoftmax&, const uint8_t*, int16_t*, Interval);

}  // namespace qnpu::simd
