// The tiers of code that can compute a result. All give the same bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/core/names.hpp"

namespace qnpu {

enum class Isa : std::uint8_t {
  best,  ///< the fastest that this build has and this processor runs
  reference,
  generic,  ///< any other target of xsimd
  sse2,
  avx2,    ///< with FMA
  avx512,  ///< with VNNI and VBMI
  neon,
  neon_dot,
};

namespace detail {
inline constexpr const char* isa_names[] = {"best", "reference", "generic", "sse2",
                                            "avx2", "avx512",    "neon",    "neon-dot"};
}  // namespace detail

/// Slowest first.
inline constexpr Isa all_isas[] = {Isa::reference, Isa::generic, Isa::sse2,    Isa::avx2,
                                   Isa::avx512,    Isa::neon,    Isa::neon_dot};

constexpr const char* name(Isa isa) {
  return detail::name_at(detail::isa_names, isa);
}

template <class Enum = Isa>
constexpr std::optional<Enum> parse_isa(std::string_view text) {
  return detail::find_name<Enum>(detail::isa_names, text);
}

}  // namespace qnpu
