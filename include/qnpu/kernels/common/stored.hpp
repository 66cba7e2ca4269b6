// The types in which kernels take their outputs. Needs no xsimd.
#pragma once

#include <cstdint>
#include <type_traits>

namespace qnpu::simd {

/// Kernels write int8 and uint8 alike, as bytes.
template <class Code>
using Stored = std::conditional_t<sizeof(Code) == 1, std::uint8_t, Code>;

template <class Code>
auto* as_stored(Code* codes) {
  using Result = std::conditional_t<std::is_const_v<Code>, const Stored<Code>, Stored<Code>>;
  return reinterpret_cast<Result*>(codes);
}

}  // namespace qnpu::simd
