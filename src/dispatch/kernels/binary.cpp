// The kernels of add, sub and mul, for the tier that this file is compiled for.
#include "qnpu/kernels/binary/run.hpp"

namespace qnpu::simd {

using std::int16_t, std::int64_t, std::int8_t, std::uint8_t;
using tier::Native;

template void binary<Native>(const PackedBinary&, const int8_t*, const int8_t*, uint8_t*, int64_t);
template void binary<Native>(const PackedBinary&, const uint8_t*, const uint8_t*, uint8_t*,
                             int64_t);
template void binary<Native>(const PackedBinary&, const int16_t*, const int16_t*, uint8_t*,
                             int64_t);
template void binary<Native>(const PackedBinary&, const int8_t*, const int8_t*, int16_t*, int64_t);
template void binary<Native>(const PackedBinary&, const uint8_t*, const uint8_t*, int16_t*,
                             int64_t);
template void binary<Native>(const PackedBinary&, const int16_t*, const int16_t*, int16_t*,
                             int64_t);

}  // namespace qnpu::simd
