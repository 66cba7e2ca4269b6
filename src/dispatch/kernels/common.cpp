// The maps of bytes that several families run, for the tier that this file is compiled for.
#include "qnpu/kernels/common/run_byte_map.hpp"

namespace qnpu::simd {

using std::int64_t, std::uint8_t;
using tier::Native;

template void simplify<Native>(ByteMap&, const AffineHint*);
template void map_bytes<Native>(const ByteMap&, const uint8_t*, uint8_t*, int64_t);
template void flip_bits<Native>(uint8_t, const uint8_t*, uint8_t*, int64_t);

}  // namespace qnpu::simd
