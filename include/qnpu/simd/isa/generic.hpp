// What each primitive means, in a form that runs on every xsimd target. Call one as
// `primitive(Tier{}, ...)`.
//
// The file of an instruction set overloads a primitive where an instruction does better, and states
// its `Traits`. The first parameter is always an `On`: a plain `Tier` would hide every overload.
#pragma once

#include "qnpu/simd/isa/generic/dot.hpp"
#include "qnpu/simd/isa/generic/floats.hpp"
#include "qnpu/simd/isa/generic/halves.hpp"
#include "qnpu/simd/isa/generic/integers.hpp"
#include "qnpu/simd/isa/generic/memory.hpp"
#include "qnpu/simd/isa/generic/shuffle.hpp"

namespace qnpu::simd {

/// A kernel asks these for an ability, and never for a tier's name.
template <class Tier>
struct Traits<Tier, tier::Generic> {
#ifdef __SSE2__
  using Arch = xsimd::sse2;
#else
  using Arch = xsimd::default_arch;
#endif
  static constexpr int registers = 16;
  /// Whether `dot_byte_pairs` is one instruction.
  static constexpr bool sums_byte_pairs = false;
  /// Whether `store_bytes` is one instruction.
  static constexpr bool masks_stores = false;
  /// Whether `quantize` estimates its codes, and does not divide for each.
  static constexpr bool estimates_quotients = true;
  template <int Quarters>
  using ByteTable = GenericByteTable<Tier>;

  // The registers of a copy.
  /// For square tiles. Its lanes have 16 bytes.
  using TileShuffle = GenericShuffle<Tier>;
  /// The same for a matrix too small to fill those, and for gathering.
  using SmallShuffle = GenericShuffle<Tier>;
  /// Of 16 bytes, for a smaller one still, and for parts of a square.
  using NarrowShuffle = GenericShuffle<Tier>;
  /// For interleaving a few channels.
  using ChannelShuffle = GenericShuffle<Tier>;
  /// Whether boxes speed up a large copy even where it has few or even streams.
  static constexpr bool boxes_even_streams = true;

  // The dot product.
  /// Whether `dot_bytes` and `dot_quads` are instructions.
  static constexpr bool dots_bytes = false;
  /// Whether those read their inputs as int8, and not as uint8.
  static constexpr bool signed_inputs = false;
  /// The bytes of each pixel that one `dot_bytes` takes, and how many pixels it takes.
  static constexpr int dot_depth = 4;
  static constexpr int dot_pixels = 1;
  /// The pixels of a tile of byte products, which has two batches of sums for each.
  static constexpr int tile_pixels = 8;
  /// The least side of a square for which Winograd's method, in int16, beats the tier's plain
  /// products; 0 if there is none.
  static constexpr int least_winograd_side = 2;
  /// Whether `pair_up` leaves a pair's members half a batch apart, and not as neighbours.
  static constexpr bool pairs_lie_apart = false;
};

}  // namespace qnpu::simd
