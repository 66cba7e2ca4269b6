// The generic dot products. Each is exact for all operands: none is built on a pair sum that can
// saturate.
#pragma once

#include <cstdint>

#include "qnpu/simd/isa/generic/integers.hpp"

namespace qnpu::simd {

/// Sums in the compiler's own vector type. They wrap, and a loop carries them without the copies
/// that GCC makes of a register whose type changes.
template <class Tier>
struct DotSums {
  using Lanes QNPU_VECTOR(sizeof(Int32s<Tier>)) = std::uint32_t;
  Lanes lanes;
};

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_sums(On<tier::Generic, Tier>, Int32s<Tier> batch) {
  return {reinterpret_cast<typename DotSums<Tier>::Lanes>(batch.data)};
}

template <class Tier>
QNPU_INLINE Int32s<Tier> batch_of(DotSums<Tier> sums) {
  return reinterpret_cast<typename Int32s<Tier>::register_type>(sums.lanes);
}

template <class Tier>
QNPU_INLINE DotSums<Tier> operator+(DotSums<Tier> left, DotSums<Tier> right) {
  return {left.lanes + right.lanes};
}

/// Keeps GCC from regrouping a chain of additions, which would hold all its products at once.
template <class Tier>
QNPU_INLINE DotSums<Tier> settled(DotSums<Tier> sums) {
#ifdef __SSE2__
  if constexpr (!Traits<Tier>::dots_bytes) {
    __asm__("" : "+v"(sums.lanes));
  }
#endif
  return sums;
}

// Each lane has inputs of its own, as a depthwise convolution needs them.

/// Pairs each lane of `first` with that of `second`, in the order that `pack_int16` undoes.
template <class Tier>
QNPU_INLINE void pair_up(On<tier::Generic, Tier>, Int16s<Tier>& first, Int16s<Tier>& second) {
  const Int16s<Tier> low = zip_half<0>(Tier{}, first, second);
  second = zip_half<1>(Tier{}, first, second);
  first = low;
}

/// Adds to each lane the two products of its pairs.
template <class Tier>
QNPU_INLINE DotSums<Tier> dot_pairs(On<tier::Generic, Tier>, DotSums<Tier> sums,
                                    Int16s<Tier> inputs, Int16s<Tier> weights) {
  return sums + dot_sums(Tier{}, dot_int16_pairs(Tier{}, inputs, weights));
}

/// Adds to each lane the products of its four bytes. `Traits::signed_inputs` says how to read them.
template <class Tier>
QNPU_INLINE DotSums<Tier> dot_quads(On<tier::Generic, Tier>, DotSums<Tier> sums, Bytes<Tier> inputs,
                                    Int8s<Tier> weights) {
  using Input = std::conditional_t<Traits<Tier>::signed_inputs, std::int8_t, std::uint8_t>;
  const Spilled left(reinterpret<Input>(inputs));
  const Spilled right(weights);
  for (std::size_t i = 0; i < Bytes<Tier>::size; ++i) {
    sums.lanes[i / 4] += static_cast<std::uint32_t>(left.lane[i] * right.lane[i]);
  }
  return sums;
}

// All lanes share their inputs, as in a matrix multiply.

/// Adds `inputs[0] * weights[2i] + inputs[1] * weights[2i + 1]` to lane i, for int16 inputs.
template <class Tier>
QNPU_INLINE DotSums<Tier> dot_int16s(On<tier::Generic, Tier>, DotSums<Tier> sums,
                                     const void* inputs, Int16s<Tier> weights) {
  const auto repeated = reinterpret<std::int16_t>(repeat_four_bytes(Tier{}, inputs));
  return dot_pairs(Tier{}, sums, repeated, weights);
}

/// One step of byte products, for a batch of channels and `Traits::dot_pixels` pixels. Each pixel
/// has `Traits::dot_depth` inputs, and each channel in turn has as many int8 weights. The sums, a
/// batch for each pixel, are in the order that `reorder_sums` leaves.
template <class Tier>
QNPU_INLINE void dot_bytes(On<tier::Generic, Tier>, DotSums<Tier>* sums,
                           const std::uint8_t* const* inputs, const std::uint8_t* weights) {
  static_assert(Traits<Tier>::dot_depth == 4 && Traits<Tier>::dot_pixels == 1);
  *sums = dot_quads(Tier{}, *sums, reinterpret<std::uint8_t>(repeat_four_bytes(Tier{}, *inputs)),
                    reinterpret<std::int8_t>(Bytes<Tier>::load_unaligned(weights)));
}

/// From a batch for each pixel to the order in which `dot_bytes` keeps its sums, or back.
template <class Tier>
QNPU_INLINE void reorder_sums(On<tier::Generic, Tier>, DotSums<Tier>* /*sums*/) {}

}  // namespace qnpu::simd
