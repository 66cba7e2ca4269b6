// The kernels around a hybrid layer's integer sums, for the tier that this file is compiled for.
#include "qnpu/kernels/hybrid/run.hpp"

namespace qnpu::simd {

using std::int32_t, std::int64_t, std::int8_t;
using tier::Native;

template RealRange range_of_floats<Native>(const float*, int64_t);
template void quantize_line<Native>(const LineRange&, const float*, int8_t*, int64_t);
template void sum_taps<Native>(const int8_t* const*, const int32_t*, int64_t, int64_t, int32_t*);
template void finish_rows<Native>(const HybridChannels&, const LineRange&, const int32_t*, int64_t,
                                  int64_t, float*);

}  // namespace qnpu::simd
