// The steps of a recurrent layer between its matrix products, on rows of int16. Needs no xsimd.
// Each may read and write up to the end of a row's last cache line.
#pragma once

#include <cstdint>

#include "qnpu/simd/packed_stage.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu::simd {

/// `total.clamp(addend + stage(value))`, with bounds within int16.
struct RowRescale {
  PackedStage stage;
  PackedMultiplier multiplier;
  Bounds total;
  /// Only the low 16 bits of `stage(value)` count.
  bool wraps = false;

  static RowRescale of(const OutputStage& stage, Multiplier factor, Bounds total) {
    RowRescale rescale{PackedStage(stage), {}, total};
    rescale.stage.forgo_mirrors();
    rescale.multiplier = rescale.stage.pack(factor);
    return rescale;
  }

  bool is_exact() const { return stage.form() != StageForm::none; }
};

/// `addends` may be null, or the results.
template <class Tier>
void add_rescaled_sums(const RowRescale& rescale, const std::int32_t* sums,
                       const std::int16_t* addends, std::int16_t* results, std::int64_t count);

template <class Tier>
void add_rescaled_products(const RowRescale& rescale, const std::int16_t* left,
                           const std::int16_t* right, const std::int16_t* addends,
                           std::int16_t* results, std::int64_t count);

/// The curves of spec/gate_curves.hpp.
template <class Tier>
void gate_sigmoid(std::int16_t* values, std::int64_t count);

template <class Tier>
void gate_tanh(const std::int16_t* values, int integer_bits, std::int16_t* results,
               std::int64_t count);

/// Adds the dot product of each of `count` neighbouring pairs of runs to its sum, modulo 2^32. It
/// keeps within the rows.
template <class Tier>
void add_run_products(const std::int16_t* left, const std::int16_t* right, std::int64_t length,
                      std::int32_t* sums, std::int64_t count);

}  // namespace qnpu::simd
