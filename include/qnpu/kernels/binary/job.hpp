// What the vector kernels of add, sub and mul take. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/kernels/binary/job_estimate.hpp"
#include "qnpu/kernels/binary/job_formulas.hpp"
#include "qnpu/simd/estimate.hpp"
#include "qnpu/spec/binary.hpp"

namespace qnpu::simd {

struct PackedOperand {
  std::int32_t zero_point = 0;
  std::int32_t weight = 1;
  float scale = 1;
  /// For `lifted`. The operand with the larger scale is halved, which needs no stage.
  bool is_halved = false;
  PackedStage stage;
  PackedMultiplier multiplier;
};

struct PackedBinary {
  /// Weighted int16 sums pass 32 bits. These low bits are dropped, leaving one that says whether
  /// they were all zero, which is all that a single rounding needs of them.
  static constexpr int dropped_bits = 9;

  BinaryForm form = BinaryForm::product;
  PackedOperand left;
  PackedOperand right;
  PackedStage stage;
  PackedMultiplier multiplier;
  int lift = 0;
  float offset = 0;
  bool left_is_inner = false;
  bool fuses_reals = false;
  float output_scale = 1;
  QuantizeRule quantize;

  /// For 8-bit inputs and outputs: the engine's own steps, or one of the following.
  enum class Method : std::uint8_t {
    exact,
    estimate,
    affine_sum,
    sum_ties,
    affine_product,
    short_affine_product
  };
  Method method = Method::exact;
  FloatEstimate product_estimate;
  SumEstimate sum_estimate;
  AffineSum affine_sum;
  SumTies sum_ties;
  AffineMagnitude affine_product;

  /// Returns whether the kernel is exact.
  constexpr bool pack(const BinaryParams& params, DType input) {
    form = params.form;
    lift = params.lift;
    offset = params.offset;
    left_is_inner = params.left_is_inner;
    fuses_reals = params.fuses_reals;
    output_scale = params.output_scale;
    quantize = params.quantize;
    const std::int64_t left_reach = reach(params.left, input);
    const std::int64_t right_reach = reach(params.right, input);
    bool exact = pack_operand(params, params.left, left_reach, left) &&
                 pack_operand(params, params.right, right_reach, right);
    Multiplier last = params.multiplier;
    std::int64_t bound = detail::highest<std::int32_t>;
    if (form == BinaryForm::lifted) {
      exact = exact && (left.is_halved || right.is_halved);
    } else if (form == BinaryForm::product) {
      bound = left_reach * right_reach;
    } else if (form == BinaryForm::weighted && !is_8_bit(input)) {
      exact = exact && rounds_once(params.stage) && last.shift < -dropped_bits;
      last.shift += dropped_bits;
    }
    stage = PackedStage(params.stage, bound);
    if (!has_stage()) {
      return true;
    }
    multiplier = stage.pack(last);
    return exact && bound <= detail::highest<std::int32_t> && stage.form() != StageForm::none;
  }

  constexpr bool has_stage() const {
    return form != BinaryForm::fused_floats && form != BinaryForm::reals;
  }

  /// The furthest that a code lies from the zero point.
  static constexpr std::int64_t reach(const BinaryOperand& operand, DType input) {
    return detail::larger(highest_code(input) - operand.zero_point,
                          operand.zero_point - lowest_code(input));
  }

 private:
  static constexpr bool rounds_once(const OutputStage& stage) {
    const Rounding rounding = stage.rounding;
    return stage.formula == Formula::floor ||
           (stage.formula == Formula::scheme &&
            (rounding == Rounding::single_round || rounding == Rounding::single_round_away ||
             rounding == Rounding::truncate));
  }

  static constexpr bool pack_operand(const BinaryParams& params, const BinaryOperand& operand,
                                     std::int64_t reach, PackedOperand& packed) {
    packed.zero_point = operand.zero_point;
    packed.weight = operand.weight;
    packed.scale = operand.scale;
    packed.is_halved =
        detail::renormalized(operand.multiplier) == Multiplier{detail::power_of_two(30), 0} &&
        params.inner_rounding != Rounding::preshift16;
    if (params.form != BinaryForm::lifted || packed.is_halved) {
      return true;
    }
    packed.stage =
        PackedStage({params.inner_rounding, 0, {}, params.inner_formula}, reach << params.lift);
    packed.stage.assume_zero_bits(params.lift);
    packed.multiplier = packed.stage.pack(operand.multiplier);
    return packed.stage.form() != StageForm::none;
  }
};

/// `Out` is uint8 for both 8-bit types. The output may be either input.
template <class Tier, class In, class Out>
void binary(const PackedBinary& packed, const In* left, const In* right, Out* output,
            std::int64_t count);

}  // namespace qnpu::simd
