// The kernels of arg_max and arg_min, for the tier that this file is compiled for.
#include "qnpu/kernels/arg_extreme/run.hpp"

namespace qnpu::simd {

template void arg_of_columns<tier::Native>(const ArgJob&, const void*, std::int64_t, std::int64_t,
                                           std::int32_t*);
template void arg_of_rows<tier::Native>(const ArgJob&, const void*, std::int64_t, std::int32_t*);

}  // namespace qnpu::simd
