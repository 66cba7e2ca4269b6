// The kernels of the number formats, for the tier that this file is compiled for.
#include "qnpu/kernels/formats/run.hpp"

namespace qnpu::simd {

template std::int64_t encode_tiles<tier::Native>(const FormatJob&, const float*, std::int64_t,
                                                 detail::BlocksOut);
template std::int64_t decode_tiles<tier::Native>(const FormatJob&, detail::BlocksIn, std::int64_t,
                                                 float*);
template std::int64_t pack_codes<tier::Native>(int, const std::uint8_t*, std::int64_t,
                                               std::uint8_t*);
template std::int64_t unpack_codes<tier::Native>(int, const std::uint8_t*, std::int64_t,
                                                 std::uint8_t*);
template std::int32_t largest_size<tier::Native>(const float*, std::int64_t);

}  // namespace qnpu::simd
