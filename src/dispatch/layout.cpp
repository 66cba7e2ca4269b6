// The copy kernels, for the tier that this file is compiled for.
#include "qnpu/simd/copy_choice.hpp"

template void qnpu::simd::choose_copy<qnpu::tier::Native>(CopyJob&, std::int64_t);
