// The Ethos-N78 variants, and how much of their SRAM an operator needs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/backends/ethosn/descriptors.hpp"
#include "qnpu/core/shape.hpp"

namespace qnpu::backends::ethosn {

/// By TOPS and by the ratio of programmable layer engines.
enum class Variant : std::uint8_t {
  tops1_ple2,
  tops1_ple4,
  tops2_ple2,
  tops2_ple4,
  tops4_ple2,
  tops4_ple4,
  tops8_ple2,
};

inline constexpr Variant all_variants[] = {
    Variant::tops1_ple2, Variant::tops1_ple4, Variant::tops2_ple2, Variant::tops2_ple4,
    Variant::tops4_ple2, Variant::tops4_ple4, Variant::tops8_ple2};

namespace detail {

inline constexpr const char* variant_names[] = {"1tops-2ple", "1tops-4ple", "2tops-2ple",
                                                "2tops-4ple", "4tops-2ple", "4tops-4ple",
                                                "8tops-2ple"};
inline constexpr std::int64_t kib = 1024;
inline constexpr std::int64_t default_sram_kib[] = {448, 448, 768, 768, 1024, 1024, 2048};

}  // namespace detail

constexpr const char* name(Variant variant) {
  return detail::name_at(detail::variant_names, variant);
}

constexpr std::optional<Variant> parse_variant(std::string_view text) {
  return detail::find_name<Variant>(detail::variant_names, text);
}

struct Hardware {
  Variant variant = Variant::tops4_ple4;
  /// 0 is the variant's usual size.
  std::uint32_t sram_bytes = 0;

  constexpr std::int64_t sram() const {
    return sram_bytes != 0 ? sram_bytes
                           : detail::default_sram_kib[static_cast<int>(variant)] * detail::kib;
  }
  /// The SRAM is divided evenly into this many banks.
  constexpr std::int64_t banks() const { return variant < Variant::tops4_ple2 ? 8 : 16; }
};

constexpr Status check_hardware(const Hardware& hardware) {
  const std::int64_t bank = hardware.sram() / hardware.banks() / detail::kib;
  const bool in_steps = bank >= 32 && bank <= 128 && bank % 16 == 0;
  if (bank * detail::kib * hardware.banks() != hardware.sram() ||
      (!in_steps && bank != 56 && bank != 256)) {
    return invalid("ethosn",
                   "{} bytes of SRAM are not {} banks of 56 KiB, 256 KiB, or 32 to 128 KiB in "
                   "steps of 16",
                   hardware.sram(), hardware.banks());
  }
  return {};
}

namespace detail {

// SRAM holds tensors in groups of 8 x 8 x 16 bytes.
inline constexpr std::int64_t group_side = 8;
inline constexpr std::int64_t group_depth = 16;
inline constexpr std::int64_t group_plane = group_side * group_side;
/// What each bank sets aside for a layer engine's code.
inline constexpr std::int64_t kernel_bytes = 4096;

constexpr std::int64_t plane_in_sram(std::int64_t height, std::int64_t width) {
  return round_up(height, group_side) * round_up(width, group_side);
}

/// A change between NHWC and NHWCB moves at least 8 x 8 cells with all their channels.
constexpr std::int64_t most_channels(const Hardware& hardware) {
  return hardware.sram() / group_plane;
}

/// A max pool of stride 1 keeps a whole pooled axis of its input and of its output.
constexpr std::int64_t longest_pooled_axis(const Hardware& hardware) {
  const std::int64_t cells = (hardware.sram() - kernel_bytes) / 2 / (group_side * group_depth);
  return cells / group_side * group_side;
}

/// Each bank keeps a whole plane of the input and of the output, twice if channels take turns.
constexpr std::int64_t average_pool_bytes(const TensorShape& input, const Hardware& hardware) {
  const std::int64_t planes = input[3] > hardware.banks() ? 4 : 2;
  return (planes * plane_in_sram(input[1], input[2]) + kernel_bytes) * hardware.banks();
}

/// A transpose keeps the whole tensor. One that is not a mere change between NHWC and NCHW also
/// passes through an identity convolution, with its output, weights and code.
constexpr std::int64_t transpose_bytes(const TensorShape& input,
                                       const std::array<std::uint32_t, 4>& permutation,
                                       const Hardware& hardware) {
  const int unmoved =
      (permutation[1] == 1 ? 1 : 0) + (permutation[2] == 2 ? 1 : 0) + (permutation[3] == 3 ? 1 : 0);
  if (unmoved == 3) {
    return 0;
  }
  const bool loads_as_nchw = unmoved == 1 && permutation[3] != 3;
  const Shape held =
      loads_as_nchw ? Shape{input[2], input[3], input[1]} : Shape{input[1], input[2], input[3]};
  const std::int64_t tensor = plane_in_sram(held[0], held[1]) * round_up(held[2], group_depth);
  if (unmoved == 0) {
    return tensor;
  }
  const std::int64_t weights_a_channel = hardware.banks() == 8 ? 58 : 59;
  const std::int64_t weights =
      round_up(weights_a_channel * divide_up(held[2], hardware.banks()), 16);
  return 2 * tensor + (weights + kernel_bytes) * hardware.banks();
}

/// Space-to-depth takes `block` rows at a time through two passes, which partly share their room.
constexpr std::int64_t space_to_depth_bytes(const TensorShape& input, std::int64_t block,
                                            const Hardware& hardware) {
  const std::int64_t width = input[2];
  const std::int64_t channels = input[3];
  std::int64_t banks_used = hardware.banks();
  while (block * channels % banks_used != 0) {
    --banks_used;
  }
  const std::int64_t first = group_plane * divide_up(width * channels, group_side * banks_used);
  const std::int64_t second = group_plane * divide_up(block * channels, group_side * banks_used) *
                              divide_up(width, group_side * block);
  return (first + second + (block - 1) * larger(first, second)) * hardware.banks();
}

}  // namespace detail
}  // namespace qnpu::backends::ethosn
