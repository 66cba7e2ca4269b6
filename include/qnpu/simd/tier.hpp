// Which tiers a build has, and the switch from an `Isa` to a tier's tag.
//
// A kernel is `template <class Tier> void simd::kernel(...)`, declared in a header that needs no
// xsimd. Header-only, its definition is included and instantiated for `tier::Native`. With
// QNPU_DISPATCH only the declaration is seen, and src/dispatch/kernels/ instantiates it.
#pragma once

#include <type_traits>

#include "qnpu/core/isa.hpp"
#include "qnpu/core/status.hpp"

#define QNPU_PASTE_TOKENS(left, right) left##right
#define QNPU_PASTE(left, right) QNPU_PASTE_TOKENS(left, right)
#define QNPU_QUOTE_TOKENS(tokens) #tokens
#define QNPU_QUOTE(tokens) QNPU_QUOTE_TOKENS(tokens)

// The kernels take the first of two lanes to be the lower half of a wider one.
#if defined(QNPU_FLAGS_ALLOW) && !defined(QNPU_NO_SIMD) && __has_include(<xsimd/xsimd.hpp>) && \
    __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define QNPU_NATIVE_TIER QNPU_FLAGS_ALLOW
#endif

// QNPU_BUILD names an inline namespace around all code that picks a kernel, so that files compiled
// with different flags link together safely. Open it innermost, as in
// `namespace qnpu::detail { inline namespace QNPU_BUILD {`.
// QNPU_INLINE_KERNELS tells a family's plan.hpp to include its kernels' definitions.
#if defined(QNPU_DISPATCH) && !defined(QNPU_NO_SIMD)
#define QNPU_BUILD built_for_dispatch
#define QNPU_LINKED_KERNELS 1
#include "qnpu/simd/isa/processor.hpp"
#elif defined(QNPU_NATIVE_TIER)
#define QNPU_BUILD QNPU_PASTE(built_for_, QNPU_NATIVE_TIER)
#define QNPU_INLINE_KERNELS 1
#else
#define QNPU_BUILD built_for_reference
#endif

namespace qnpu::tier {

#define QNPU_ROW(id, name, Tag, ...) struct Tag;
struct Generic;
QNPU_TIERS(QNPU_ROW)
#undef QNPU_ROW

}  // namespace qnpu::tier

namespace qnpu::simd {

/// The first parameter of a primitive that the instruction set `Set` offers to `Tier`. A tag
/// derives from this for itself and for each set that it inherits, so a call takes the nearest
/// overload. It lies in their namespace so that the call also sees those declared after it.
template <class Set, class Tier>
struct On {};

#define QNPU_ROW(id, name, Tag, Inherited, ...) \
  template <class Tier>                         \
  struct On<tier::Tag, Tier> : On<tier::Inherited, Tier> {};
QNPU_TIERS(QNPU_ROW)
#undef QNPU_ROW

}  // namespace qnpu::simd

namespace qnpu::tier {

// A tag has an `isa`, the `Base` whose primitives it inherits, and the `Vectors` that it uses in
// the kernels that have no dot product.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define QNPU_ROW(id, name, Tag, Inherited, VectorsTag, ...) \
  struct Tag : simd::On<Tag, Tag> {                         \
    static constexpr Isa isa = Isa::id;                     \
    using Base = Inherited;                                 \
    using Vectors = VectorsTag;                             \
  };                                                        \
  using tag_of_##id = Tag;
// NOLINTEND(bugprone-macro-parentheses)
QNPU_ROW(generic, "generic", Generic, void, Generic, )
QNPU_TIERS(QNPU_ROW)
#undef QNPU_ROW

/// The primitives of `Set` under a tag of their own, which keeps `Tier` in their symbols.
template <class Set, class Tier>
struct Borrowed : simd::On<Set, Borrowed<Set, Tier>> {
  static constexpr Isa isa = Tier::isa;
  using Base = Set;
};

#ifdef QNPU_NATIVE_TIER
/// The best tier that the compiler flags allow.
using Native = QNPU_PASTE(tag_of_, QNPU_NATIVE_TIER);
using NativeVectors = std::conditional_t<std::is_same_v<Native::Vectors, Native>, Native,
                                         Borrowed<Native::Vectors, Native>>;
#endif

}  // namespace qnpu::tier

namespace qnpu::detail {

/// A set of tiers is a bit for each.
constexpr unsigned bit_of(Isa isa) {
  return static_cast<unsigned>(isa) < 32 ? 1U << static_cast<unsigned>(isa) : 0;
}

inline namespace QNPU_BUILD {

#if defined(QNPU_LINKED_KERNELS)

// qnpu::dispatch defines a macro as 1 for each of its tiers.
#define QNPU_ROW(id, ...) | (QNPU_QUOTE(QNPU_DISPATCH_##id)[0] == '1' ? bit_of(Isa::id) : 0)
inline constexpr unsigned built_tiers = 0 QNPU_TIERS(QNPU_ROW);
#undef QNPU_ROW
static_assert(built_tiers != 0, "take the definitions from qnpu::dispatch or qnpu-dispatch.pc");

#define QNPU_ROW(id, name, Tag, ...) | (tier::Tag::Vectors::isa == Vectors ? bit_of(Isa::id) : 0)
template <Isa Vectors>
inline constexpr unsigned tiers_with = 0 QNPU_TIERS(QNPU_ROW);
#undef QNPU_ROW

template <bool OfVectors, class Run>
constexpr bool with_tag(Isa isa, Run& run) {
#define QNPU_ROW(id, name, Tag, ...)                                                   \
  if constexpr (constexpr unsigned users =                                             \
                    built_tiers & (OfVectors ? tiers_with<Isa::id> : bit_of(Isa::id)); \
                users != 0) {                                                          \
    if ((users & bit_of(isa)) != 0) {                                                  \
      run(tier::Tag{});                                                                \
      return true;                                                                     \
    }                                                                                  \
  }
  QNPU_TIERS(QNPU_ROW)
#undef QNPU_ROW
  return false;
}

#elif defined(QNPU_INLINE_KERNELS)

inline constexpr unsigned built_tiers = bit_of(tier::Native::isa);

template <bool OfVectors, class Run>
constexpr bool with_tag(Isa isa, Run& run) {
  if (isa == tier::Native::isa) {
    run(std::conditional_t<OfVectors, tier::NativeVectors, tier::Native>{});
  }
  return isa == tier::Native::isa;
}

#else

inline constexpr unsigned built_tiers = 0;

template <bool OfVectors, class Run>
constexpr bool with_tag(Isa /*isa*/, Run& /*run*/) {
  return false;
}

#endif

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail

namespace qnpu {
inline namespace QNPU_BUILD {

/// False in a build of the reference alone, which then links no code that plans for vectors.
inline constexpr bool has_vector_kernels = detail::built_tiers != 0;

/// Whether `isa` is a vector tier of this build.
constexpr bool has_kernels(Isa isa) {
  return (detail::built_tiers & detail::bit_of(isa)) != 0;
}

/// Calls `run(tag)` with the tag of the vectors of `isa`, which several tiers may share. Returns
/// false, without a call, for the reference tier and for one that is not in this build.
template <class Run>
constexpr bool with_tier(Isa isa, Run&& run) {
  return detail::with_tag<true>(isa, run);
}

/// The same with the tier's own tag, for the kernels of src/dispatch/kernels/dot/.
template <class Run>
constexpr bool with_dot_product(Isa isa, Run&& run) {
  return detail::with_tag<false>(isa, run);
}

/// Whether the processor has the instructions. Header-only, the compiler flags promise that.
inline bool processor_runs([[maybe_unused]] Isa isa) {
#if defined(QNPU_LINKED_KERNELS)
  static const unsigned runs = [] {
    unsigned bits = detail::bit_of(Isa::best);
    for (const Isa each : all_isas) {
      bits |= detail::processor_has(each) ? detail::bit_of(each) : 0;
    }
    return bits;
  }();
  return (runs & detail::bit_of(isa)) != 0;
#else
  return true;
#endif
}

/// Whether this build has the tier and this processor can run it.
inline bool is_available(Isa isa) {
  return isa == Isa::reference || (has_kernels(isa) && processor_runs(isa));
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
