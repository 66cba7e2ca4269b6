// A tier's batch types, which every primitive is written in.
#pragma once

#include <cstddef>
#include <cstdint>

// GCC 12 warns of the deliberately undefined operands in its own AVX-512 intrinsics.
#if defined(__AVX512F__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#include "qnpu/core/hide_min_max.inc"

#include <xsimd/xsimd.hpp>

#include "qnpu/core/restore_min_max.inc"

#include "qnpu/simd/tier.hpp"

#define QNPU_INLINE inline __attribute__((always_inline))
/// For a lambda, after its parameters.
#define QNPU_INLINE_LAMBDA __attribute__((always_inline))
#define QNPU_NOINLINE __attribute__((noinline))
/// Before a short loop over registers, which -O2 would leave as a loop over memory.
#define QNPU_UNROLL _Pragma("GCC unroll 32")

namespace qnpu::simd {

template <class Tier>
struct ArchOf {
#ifdef __SSE2__
  using Type = xsimd::sse2;
#else
  using Type = xsimd::default_arch;
#endif
};
template <>
struct ArchOf<tier::Avx2> {
  using Type = xsimd::fma3<xsimd::avx2>;
};
template <>
struct ArchOf<tier::Avx512> {
  using Type = xsimd::avx512bw;
};
template <>
struct ArchOf<tier::Neon> {
  using Type = xsimd::neon64;
};
template <>
struct ArchOf<tier::NeonDot> {
  using Type = xsimd::neon64;
};

template <class T, class Tier>
using Batch = xsimd::batch<T, typename ArchOf<Tier>::Type>;

template <class Tier>
using Bytes = Batch<std::uint8_t, Tier>;
template <class Tier>
using Int8s = Batch<std::int8_t, Tier>;
template <class Tier>
using Int16s = Batch<std::int16_t, Tier>;
template <class Tier>
using Int32s = Batch<std::int32_t, Tier>;
template <class Tier>
using Int64s = Batch<std::int64_t, Tier>;
template <class Tier>
using Floats = Batch<float, Tier>;

template <class T, class Tier>
inline constexpr std::int64_t lanes_of = static_cast<std::int64_t>(Batch<T, Tier>::size);

/// A 64-bit number for each 32-bit lane: those of lanes 0, 2, 4, ... and those of 1, 3, 5, ...
template <class Tier>
struct WideLanes {
  Int64s<Tier> even;
  Int64s<Tier> odd;
};

/// The same pointer or number, with its origin hidden. Otherwise compilers derive a loop's
/// addresses from one another, or work them all out ahead and keep them on the stack.
template <class T>
QNPU_INLINE T hidden(T value) {
  __asm__("" : "+r"(value));
  return value;
}

/// The same bits as another lane type. xsimd's own cast changed its signature after 8.1.
template <class To, class From, class Arch>
QNPU_INLINE xsimd::batch<To, Arch> reinterpret(xsimd::batch<From, Arch> batch) {
  return reinterpret_cast<typename xsimd::batch<To, Arch>::register_type>(batch.data);
}

}  // namespace qnpu::simd
