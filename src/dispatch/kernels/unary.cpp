// The unary kernels, for the tier that this file is compiled for.
#include "qnpu/kernels/unary/run.hpp"

namespace qnpu::simd {

using std::int16_t, std::int64_t, std::int8_t, std::uint8_t;
using tier::Native;

template bool map_mirrored<Native>(const MirroredTable&, const uint8_t*, uint8_t*, int64_t);

template void follow_curve<Native>(const PackedCurve&, const int16_t*, uint8_t*, int64_t);
template void follow_curve<Native>(const PackedCurve&, const int16_t*, int16_t*, int64_t);

template void rescale_by_sign<Native>(const PackedSlopes&, const int8_t*, uint8_t*, int64_t);
template void rescale_by_sign<Native>(const PackedSlopes&, const uint8_t*, uint8_t*, int64_t);
template void rescale_by_sign<Native>(const PackedSlopes&, const int16_t*, uint8_t*, int64_t);
template void rescale_by_sign<Native>(const PackedSlopes&, const int8_t*, int16_t*, int64_t);
template void rescale_by_sign<Native>(const PackedSlopes&, const uint8_t*, int16_t*, int64_t);
template void rescale_by_sign<Native>(const PackedSlopes&, const int16_t*, int16_t*, int64_t);

}  // namespace qnpu::simd
