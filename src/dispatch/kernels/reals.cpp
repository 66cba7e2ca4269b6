// The passes of the operators in double, for the tier that this file is compiled for.
#include "qnpu/kernels/reals/run.hpp"

namespace qnpu::simd {

template RealPasses real_passes<tier::Native>();

}  // namespace qnpu::simd
