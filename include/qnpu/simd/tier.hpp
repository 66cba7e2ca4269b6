// Which tiers a build has, and the one switch from an `Isa` to a tier's tag.
//
// A kernel is `template <class Tier> void simd::kernel(...)`, declared in a header that needs no
// xsimd. Header-only, its definition is included and instantiated for `tier::Native`. With
// QNPU_DISPATCH only the declaration is seen, and src/dispatch/ instantiates it for each tier.
#pragma once

#include "qnpu/core/isa.hpp"
#include "qnpu/core/status.hpp"

namespace qnpu::tier {

template <Isa Value>
struct Tag {
  static constexpr Isa isa = Value;
};

struct Generic : Tag<Isa::generic> {};
struct Sse2 : Tag<Isa::sse2> {};
struct Avx2 : Tag<Isa::avx2> {};
struct Avx512 : Tag<Isa::avx512> {};
struct Neon : Tag<Isa::neon> {};
struct NeonDot : Tag<Isa::neon_dot> {};

// `Native` is the best tier that the compiler flags allow.
// The kernels take the first of two lanes to be the lower half of a wider one.
#if defined(QNPU_NO_SIMD) || !__has_include(<xsimd/xsimd.hpp>) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#elif defined(__AVX512F__) && defined(__AVX512CD__) && defined(__AVX512BW__) &&  \
    defined(__AVX512DQ__) && defined(__AVX512VL__) && defined(__AVX512VNNI__) && \
    defined(__AVX512VBMI__) && defined(__FMA__)
#define QNPU_NATIVE_AVX512 1
#define QNPU_NATIVE_TIER Avx512
#elif defined(__AVX2__) && defined(__FMA__)
#define QNPU_NATIVE_AVX2 1
#define QNPU_NATIVE_TIER Avx2
#elif defined(__SSE2__) && defined(__x86_64__)
#define QNPU_NATIVE_SSE2 1
#define QNPU_NATIVE_TIER Sse2
#elif defined(__aarch64__) && defined(__ARM_NEON) && defined(__ARM_FEATURE_DOTPROD)
#define QNPU_NATIVE_NEON_DOT 1
#define QNPU_NATIVE_TIER NeonDot
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define QNPU_NATIVE_NEON 1
#define QNPU_NATIVE_TIER Neon
#elif defined(__ARM_NEON) || defined(__SSE2__) || defined(__wasm_simd128__) || defined(__VSX__)
#define QNPU_NATIVE_GENERIC 1
#define QNPU_NATIVE_TIER Generic
#endif

#ifdef QNPU_NATIVE_TIER
using Native = QNPU_NATIVE_TIER;
#endif

}  // namespace qnpu::tier

// QNPU_BUILD names an inline namespace around all code that picks a kernel, so that files compiled
// with different flags link together safely. Open it innermost, as in
// `namespace qnpu::detail { inline namespace QNPU_BUILD {`.
// QNPU_INLINE_KERNELS tells a kernel's declaration to include its definition.
#define QNPU_PASTE_TOKENS(left, right) left##right
#define QNPU_PASTE(left, right) QNPU_PASTE_TOKENS(left, right)
#if defined(QNPU_DISPATCH) && !defined(QNPU_NO_SIMD)
#define QNPU_BUILD BuiltForDispatch
#define QNPU_LINKED_KERNELS 1
#elif defined(QNPU_NATIVE_TIER)
#define QNPU_BUILD QNPU_PASTE(BuiltFor, QNPU_NATIVE_TIER)
#define QNPU_INLINE_KERNELS 1
#else
#define QNPU_BUILD BuiltForReference
#endif

#if defined(QNPU_LINKED_KERNELS) && defined(QNPU_DISPATCH_NEON_DOT) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace qnpu {
inline namespace QNPU_BUILD {

/// False in a build of the reference alone, which then links no code that plans for vectors.
#if defined(QNPU_INLINE_KERNELS) || defined(QNPU_LINKED_KERNELS)
inline constexpr bool has_vector_kernels = true;
#else
inline constexpr bool has_vector_kernels = false;
#endif

/// Calls `run(tag)` with the tag of `isa`. Returns false, without a call, for the reference tier
/// and for one that is not in this build.
template <class Run>
constexpr bool with_tier([[maybe_unused]] Isa isa, [[maybe_unused]] Run&& run) {
  [[maybe_unused]] const auto offer = [&](auto tag) {
    if (isa != tag.isa) {
      return false;
    }
    run(tag);
    return true;
  };
  bool ran = false;
#if defined(QNPU_INLINE_KERNELS)
  ran = offer(tier::Native{});
#elif defined(QNPU_LINKED_KERNELS)
#ifdef QNPU_DISPATCH_AVX512
  ran = ran || offer(tier::Avx512{});
#endif
#ifdef QNPU_DISPATCH_AVX2
  ran = ran || offer(tier::Avx2{});
#endif
#ifdef QNPU_DISPATCH_SSE2
  ran = ran || offer(tier::Sse2{});
#endif
#ifdef QNPU_DISPATCH_NEON_DOT
  ran = ran || offer(tier::NeonDot{});
#endif
#ifdef QNPU_DISPATCH_NEON
  ran = ran || offer(tier::Neon{});
#endif
#endif
  return ran;
}

/// Whether the processor has the instructions. Header-only, the compiler flags promise that.
inline bool processor_runs([[maybe_unused]] Isa isa) {
#if defined(QNPU_LINKED_KERNELS) && defined(__x86_64__)
  __builtin_cpu_init();
  if (isa == Isa::avx512) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni") &&
           __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512ifma");
  }
  if (isa == Isa::avx2) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  }
#elif defined(QNPU_LINKED_KERNELS) && defined(QNPU_DISPATCH_NEON_DOT) && \
    !defined(__ARM_FEATURE_DOTPROD)
  if (isa == Isa::neon_dot) {
#ifdef __linux__
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
    return false;
#endif
  }
#endif
  return true;
}

/// Whether this build has the tier and this processor can run it.
inline bool is_available(Isa isa) {
  return isa == Isa::reference || (with_tier(isa, [](auto) {}) && processor_runs(isa));
}

inline Isa best_isa() {
#if defined(QNPU_LINKED_KERNELS)
  static const Isa best = [] {
    Isa found = Isa::reference;
    for (const Isa isa : all_isas) {
      found = is_available(isa) ? isa : found;
    }
    return found;
  }();
  return best;
#elif defined(QNPU_INLINE_KERNELS)
  return tier::Native::isa;
#else
  return Isa::reference;
#endif
}

/// Turns `Isa::best` into a tier, and refuses one that is not available.
inline Result<Isa> resolve_isa(const char* subject, Isa wanted) {
  if (wanted == Isa::best) {
    return best_isa();
  }
  if (!is_available(wanted)) {
    return unsupported(subject, "the tier {} is not in this build or not on this processor",
                       name(wanted));
  }
  return wanted;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
