// The steps of the recurrent layers, for the tier that this file is compiled for.
#include "qnpu/kernels/recurrent/run.hpp"

namespace qnpu::simd {

template void add_rescaled_sums<tier::Native>(const RowRescale&, const std::int32_t*,
                                              const std::int16_t*, std::int16_t*, std::int64_t);
template void add_rescaled_products<tier::Native>(const RowRescale&, const std::int16_t*,
                                                  const std::int16_t*, const std::int16_t*,
                                                  std::int16_t*, std::int64_t);
template void gate_sigmoid<tier::Native>(std::int16_t*, std::int64_t);
template void gate_tanh<tier::Native>(const std::int16_t*, int, std::int16_t*, std::int64_t);
template void add_run_products<tier::Native>(const std::int16_t*, const std::int16_t*, std::int64_t,
                                             std::int32_t*, std::int64_t);

}  // namespace qnpu::simd
