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

namespace qnpu::simd {

/// What a tier offers. generic.hpp lists the members, and each instruction set overrides some of
/// those that it inherits.
template <class Tier, class Set = Tier>
struct Traits : Traits<Tier, typename Set::Base> {};

template <class T, class Tier>
using Batch = xsimd::batch<T, typename Traits<Tier>::Arch>;

template <class Tier>
using Bytes = Batch<std::uint8_t, Tier>;
template <class Tier>
using Int8s = Batch<std::int8_t, Tier>;
template <class Tier>
using Int16s = Batch<std::int16_t, Tier>;
template <class Tier>
using Uint16s = Batch<std::uint16_t, Tier>;
template <class Tier>
using Int32s = Batch<std::int32_t, Tier>;
template <class Tier>
using Int64s = Batch<std::int64_t, Tier>;
template <class Tier>
using Floats = Batch<float, Tier>;

template <class T, class Tier>
inline constexpr std::int64_t lanes_of = static_cast<std::int64_t>(Batch<T, Tier>::size);

/// The compiler's own vector type.
template <class T, std::size_t Lanes>
struct VectorOf {
  using Type QNPU_VECTOR(Lanes * sizeof(T)) = T;
};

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

/// On x86, has the compiler compute these values in the order of the calls.
template <class Vector>
QNPU_INLINE Vector in_turn(Vector batch) {
#ifdef __SSE2__
  __asm__ volatile("" : "+v"(batch.data));
#endif
  return batch;
}

/// Keeps the compiler from putting off the batches' computation until their use.
template <class Vector, int Count>
QNPU_INLINE void compute_here([[maybe_unused]] const Vector (&batches)[Count]) {
#ifdef __SSE2__
  QNPU_UNROLL
  for (const Vector& batch : batches) {
    __asm__ volatile("" : : "v"(batch.data));
  }
#endif
}

/// A loaded batch for several uses. GCC would repeat the load as the memory operand of each.
template <class Vector>
QNPU_INLINE Vector in_register(Vector batch) {
#ifdef __SSE2__
  __asm__("" : "+v"(batch.data));
#endif
  return batch;
}

/// The same bits as another lane type. xsimd's own cast changed its signature after 8.1.
template <class To, class From, class Arch>
QNPU_INLINE xsimd::batch<To, Arch> reinterpret(xsimd::batch<From, Arch> batch) {
  return reinterpret_cast<typename xsimd::batch<To, Arch>::register_type>(batch.data);
}

}  // namespace qnpu::simd
