// What the vector kernels of the functions, the pairwise operators and the extremes are told. Needs
// no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/quant/activation.hpp"
#include "qnpu/simd/packed_stage.hpp"
#include "qnpu/spec/in_double.hpp"
#include "qnpu/spec/pairwise_formulas.hpp"

namespace qnpu::simd {

/// One multiplier with its stage.
struct PackedRescale {
  PackedStage stage;
  PackedMultiplier multiplier;

  PackedRescale() = default;
  PackedRescale(const OutputStage& last, Multiplier factor, std::int64_t bound)
      : stage(last, bound), multiplier(stage.pack(factor)) {}
  bool is_exact() const { return stage.form() != StageForm::none; }
};

/// For operands of int8, uint8, int16 or int32.
struct PairJob {
  /// How an operand's `(code - zero_point) << lift` becomes its term.
  struct Side {
    std::int32_t zero_point = 0;
    int lift = 0;
    bool rescales = false;
    PackedRescale rescale;
  };

  PairwiseKind kind = PairwiseKind::maximum;
  DType input = DType::int8;
  DType output = DType::int8;
  Side sides[2];
  bool rescales = false;
  /// That of the combined terms. `prelu` takes the second for negative inputs.
  PackedRescale last;
  PackedRescale second;
  std::int32_t zero_point = 0;
  Bounds bounds = {};
};

template <class Tier>
void combine_pairs(const PairJob& job, const void* left, const void* right, void* output,
                   std::int64_t count);

/// `squared_difference` of rows of 8-bit codes whose term is a mere lift, each against one code of
/// its own. `terms` has that code's term, by its byte. A row has at least 64 codes.
template <class Tier>
void square_rows(const PairJob& job, const std::int16_t* terms, const void* rows,
                 const std::uint8_t* own_codes, std::uint8_t* output, std::int64_t count,
                 std::int64_t length);

/// The larger or the smaller of each two codes. The output may be the left input.
template <class Tier>
void extremes_of_pairs(DType dtype, bool is_minimum, const void* left, const void* right,
                       void* output, std::int64_t count);

/// The same of each of `rows` dense rows of `length` codes.
template <class Tier>
void extremes_of_rows(DType dtype, bool is_minimum, const void* input, std::int64_t rows,
                      std::int64_t length, void* output);

/// An operation of one operand does not read the second.
template <class Tier>
void combine_floats(FloatOperation operation, RealRange range, const float* left,
                    const float* right, float* output, std::int64_t count);

/// From int8, uint8, int16 or int32, to int32 or float32.
template <class Tier>
void widen_codes(DType from, const void* input, DType to, void* output, std::int64_t count);

/// `pieces` holds for each of a curve's 512 pieces its knot below, and its rise above.
template <class Tier>
void follow_pieces(const std::int32_t* pieces, const std::int16_t* input, std::int16_t* output,
                   std::int64_t count);

/// `condition ? first : second`, for elements of one byte.
template <class Tier>
void select_of_bytes(const std::uint8_t* condition, const std::uint8_t* first,
                     const std::uint8_t* second, std::uint8_t* output, std::int64_t count);

}  // namespace qnpu::simd
