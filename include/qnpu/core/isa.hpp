// The tiers of code that can compute a result. All give the same bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/core/compiler.hpp"
#include "qnpu/core/names.hpp"

// The tier list, slowest first. cmake/dispatch.cmake reads it too. A row holds:
//
//   - the enumerator, which also names the tier's file in simd/isa/; its name; its tag
//   - the tier whose primitives it inherits
//   - the tier whose vectors it uses in the kernels that have no dot product
//   - its compiler flags. They switch off what lies above the tier, so that an enclosing project's
//     flags cannot put newer instructions into it
//   - what the processor must have beyond those two tiers, in the terms of simd/isa/processor.hpp
//
// No kernel uses IFMA, but current xsimd refuses VBMI without it, and no processor parts them.
// clang-format off
#define QNPU_X86_64_TIERS(ROW)                                                                     \
  ROW(sse2, "sse2", Sse2, Generic, Sse2,                                                           \
      "-march=x86-64 -mtune=generic -mno-sse3",                                                    \
      true)                                                                                        \
  ROW(avx2, "avx2", Avx2, Generic, Avx2,                                                           \
      "-march=x86-64 -mtune=haswell -mavx2 -mfma -mno-avxvnni -mno-avx512f",                       \
      QNPU_HAS("avx2") && QNPU_HAS("fma"))                                                         \
  ROW(avx_vnni, "avx-vnni", AvxVnni, Avx2, Avx2,                                                   \
      "-march=x86-64 -mtune=alderlake -mavx2 -mfma -mavxvnni -mno-avx512f",                        \
      has_cpuid_eax_bit(7, 1, 4))                                                                  \
  ROW(avx512_vnni, "avx512-vnni", Avx512Vnni, Generic, Avx2,                                       \
      "-march=x86-64 -mtune=cascadelake -mfma -mavx512f -mavx512cd -mavx512bw -mavx512dq "         \
      "-mavx512vl -mavx512vnni -mno-avx512vbmi -mno-avxvnni -mprefer-vector-width=512",            \
      QNPU_HAS("avx512f") && QNPU_HAS("avx512cd") && QNPU_HAS("avx512bw") &&                       \
      QNPU_HAS("avx512dq") && QNPU_HAS("avx512vl") && QNPU_HAS("avx512vnni"))                      \
  ROW(avx512, "avx512", Avx512, Avx512Vnni, Avx512,                                                \
      "-march=x86-64 -mtune=icelake-server -mfma -mavx512f -mavx512cd -mavx512bw -mavx512dq "      \
      "-mavx512vl -mavx512vnni -mavx512vbmi -mavx512ifma -mno-avxvnni -mprefer-vector-width=512",  \
      QNPU_HAS("avx512vbmi") && QNPU_HAS("avx512ifma"))

#define QNPU_AARCH64_TIERS(ROW)                                                                    \
  ROW(neon, "neon", Neon, Generic, Neon,                                                           \
      "-march=armv8-a",                                                                            \
      true)                                                                                        \
  ROW(neon_dot, "neon-dot", NeonDot, Neon, Neon,                                                   \
      "-march=armv8.2-a+dotprod",                                                                  \
      has_capability(AT_HWCAP, HWCAP_ASIMDDP))                                                     \
  ROW(i8mm, "i8mm", I8mm, NeonDot, Neon,                                                           \
      "-march=armv8.2-a+dotprod+i8mm",                                                             \
      has_capability(AT_HWCAP2, 1UL << 13))
// clang-format on

#define QNPU_TIERS(ROW) QNPU_X86_64_TIERS(ROW) QNPU_AARCH64_TIERS(ROW)

// The best tier that the compiler flags allow. A test holds each row's flags to this.
#if defined(__AVX512CD__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && \
    defined(__AVX512VL__) && defined(__AVX512VNNI__) && defined(__FMA__)
#ifdef __AVX512VBMI__
#define QNPU_FLAGS_ALLOW avx512
#else
#define QNPU_FLAGS_ALLOW avx512_vnni
#endif
#elif defined(__AVX2__) && defined(__FMA__) && defined(__AVXVNNI__)
#define QNPU_FLAGS_ALLOW avx_vnni
#elif defined(__AVX2__) && defined(__FMA__)
#define QNPU_FLAGS_ALLOW avx2
#elif defined(__SSE2__) && defined(__x86_64__)
#define QNPU_FLAGS_ALLOW sse2
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
#define QNPU_FLAGS_ALLOW i8mm
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
#define QNPU_FLAGS_ALLOW neon_dot
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define QNPU_FLAGS_ALLOW neon
#elif defined(__ARM_NEON) || defined(__SSE2__) || defined(__wasm_simd128__) || defined(__VSX__)
#define QNPU_FLAGS_ALLOW generic
#endif

namespace qnpu {

namespace detail {
/// Whether the compiler can make vector code of a plain loop, with or without xsimd.
#ifdef QNPU_FLAGS_ALLOW
inline constexpr bool vectorizes_loops = optimizes_for_speed;
#else
inline constexpr bool vectorizes_loops = false;
#endif
}  // namespace detail

enum class Isa : std::uint8_t {
  best,  ///< the fastest that this build has and this processor runs
  reference,
  generic,  ///< any other target of xsimd
#define QNPU_ROW(id, ...) id,
  QNPU_TIERS(QNPU_ROW)
#undef QNPU_ROW
};

namespace detail {
#define QNPU_ROW(id, name, ...) name,
inline constexpr const char* isa_names[] = {"best", "reference", "generic", QNPU_TIERS(QNPU_ROW)};
#undef QNPU_ROW
}  // namespace detail

#define QNPU_ROW(id, ...) Isa::id,
/// Slowest first.
inline constexpr Isa all_isas[] = {Isa::reference, Isa::generic, QNPU_TIERS(QNPU_ROW)};
#undef QNPU_ROW

constexpr const char* name(Isa isa) {
  return detail::name_at(detail::isa_names, isa);
}

template <class Enum = Isa>
constexpr std::optional<Enum> parse_isa(std::string_view text) {
  return detail::find_name<Enum>(detail::isa_names, text);
}

}  // namespace qnpu
