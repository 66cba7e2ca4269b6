// The types in which kernels take their tensors. Needs no xsimd.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/core/dtype.hpp"

namespace qnpu::simd {

/// Kernels write int8 and uint8 alike, as bytes.
template <class Code>
using Stored = std::conditional_t<sizeof(Code) == 1, std::uint8_t, Code>;

template <class Code>
auto* as_stored(Code* codes) {
  using Result = std::conditional_t<std::is_const_v<Code>, const Stored<Code>, Stored<Code>>;
  return reinterpret_cast<Result*>(codes);
}

/// Calls `visit` with the pointer as one to int8, uint8 or int16.
template <class Visit>
QNPU_INLINE void with_codes(DType dtype, const void* codes, Visit visit) {
  if (dtype == DType::int8) {
    visit(static_cast<const std::int8_t*>(codes));
  } else if (dtype == DType::uint8) {
    visit(static_cast<const std::uint8_t*>(codes));
  } else {
    visit(static_cast<const std::int16_t*>(codes));
  }
}

}  // namespace qnpu::simd
