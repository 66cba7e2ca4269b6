// From a pairwise operator's parameters to the constants of its vector kernel.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/values/job.hpp"
#include "qnpu/spec/pairwise.hpp"

namespace qnpu::detail {

/// Returns a bound on the term, which is huge where the vector code would not be exact.
inline std::int64_t pack_pair_side(const PairwiseParams& params, std::size_t input,
                                   std::int64_t most, simd::PairJob::Side& side) {
  const Multiplier multiplier = params.lifted[input];
  const std::int64_t bound = most << params.lift;
  side.zero_point = params.zero_points[input];
  side.lift = params.lift;
  if (params.kind == PairwiseKind::prelu) {
    return most;
  }
  // A power of two that the lift covers is only a shorter lift.
  const int lift = params.lift + multiplier.shift - 1;
  if (multiplier.mantissa == power_of_two(30) && lift >= 0 && lift <= params.lift &&
      !is_float(params.inner_rounding) && params.inner_rounding != Rounding::preshift16) {
    side.lift = lift;
    return most << lift;
  }
  side.rescales = true;
  side.rescale = {{params.inner_rounding}, multiplier, bound};
  return side.rescale.is_exact() && bound <= highest<std::int32_t>
             ? round_once(bound, multiplier, Direction::floor) + 2
             : highest<std::int64_t>;
}

/// Fills `job`, and returns whether `combine_pairs` is exact with it.
inline bool pack_pairs(const PairwiseParams& params, Inputs inputs, DType output,
                       simd::PairJob& job) {
  using Kind = PairwiseKind;
  const Kind kind = params.kind;
  const bool is_comparison = kind >= Kind::equal;
  job.kind = kind;
  job.input = inputs[0].dtype;
  job.output = output;
  job.bounds = params.stage.bounds;
  if (!params.is_fixed_point) {
    // Narrower results would wrap, and the passes saturate.
    const bool wraps_alike = kind <= Kind::integer_mul || kind == Kind::squared_difference ||
                             kind == Kind::maximum || kind == Kind::minimum;
    return inputs[1].dtype == job.input &&
           (is_comparison || (wraps_alike && job.input == DType::int32));
  }
  std::int64_t most_terms[2] = {};
  for (std::size_t i = 0; i < 2; ++i) {
    most_terms[i] = pack_pair_side(params, i, most_steps(inputs[i]), job.sides[i]);
  }
  const std::int64_t gap = saturating_add(most_terms[0], most_terms[1]);
  const std::int64_t bound = kind == Kind::prelu ? saturating_multiply(most_terms[0], most_terms[1])
                             : kind == Kind::squared_difference ? saturating_multiply(gap, gap)
                                                                : gap;
  if (kind == Kind::div || bound > highest<std::int32_t>) {
    return false;
  }
  job.rescales = params.has_last_rescale || kind == Kind::prelu;
  // A square is never negative, so the stage need not round such values rightly.
  OutputStage last = params.stage;
  if (kind == Kind::squared_difference) {
    last.bounds.low = last.bounds.clamp(last.zero_point);
  }
  job.last = {last, params.multiplier, bound};
  job.second = {params.stage, params.second_multiplier, bound};
  job.zero_point = job.rescales ? job.last.stage.late_zero_point() : params.stage.zero_point;
  // On the way to bytes, steps are narrowed to int16 before the zero point is added.
  return job.last.is_exact() && job.second.is_exact() && magnitude(job.zero_point) <= 16384;
}

}  // namespace qnpu::detail
