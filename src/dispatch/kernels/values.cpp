// The kernels of the functions, the pairwise operators and the extremes, for the tier that this
// file is compiled for.
#include "qnpu/kernels/values/run.hpp"

#include "qnpu/kernels/values/run_rows.hpp"

namespace qnpu::simd {

using std::int64_t, std::uint8_t;
using tier::Native;

template void combine_pairs<Native>(const PairJob&, const void*, const void*, void*, int64_t);
template void square_rows<Native>(const PairJob&, const std::int16_t*, const void*, const uint8_t*,
                                  uint8_t*, int64_t, int64_t);
template void extremes_of_pairs<Native>(DType, bool, const void*, const void*, void*, int64_t);
template void extremes_of_rows<Native>(DType, bool, const void*, int64_t, int64_t, void*);
template void combine_floats<Native>(FloatOperation, RealRange, const float*, const float*, float*,
                                     int64_t);
template void widen_codes<Native>(DType, const void*, DType, void*, int64_t);
template void follow_pieces<Native>(const std::int32_t*, const std::int16_t*, std::int16_t*,
                                    int64_t);
template void select_of_bytes<Native>(const uint8_t*, const uint8_t*, const uint8_t*, uint8_t*,
                                      int64_t);
template void sum_squares<Native>(const ByteRows&, std::int32_t*);
template void refine_roots<Native>(std::int32_t*, int64_t);
template void scale_rows<Native>(const ByteRows&, const RowScale*);
template void subtract_logarithms<Native>(const ByteRows&, RowScale, const RowLogarithm*);
template void subtract_offsets<Native>(const ByteRows&, float, const float*);

}  // namespace qnpu::simd
