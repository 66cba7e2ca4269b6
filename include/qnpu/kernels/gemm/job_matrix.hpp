// A plain product of two matrices, whose right side is quick enough to pack that it may change
// with every run. It gives row-major sums, for operators that go on to compute with them.
#pragma once

#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"

namespace qnpu::simd {

/// The rows that are packed and multiplied at once. Every tier's tile divides it.
inline constexpr std::int64_t matrix_strip_rows = 24;

/// The rows of a left side, or the columns of a right side. Strides count elements.
struct MatrixLines {
  const void* first = nullptr;
  std::int64_t count = 0;
  std::int64_t line_stride = 0;
  std::int64_t depth_stride = 1;
};

struct MatrixFormat {
  DType left = DType::int8;
  DType right = DType::int8;
  /// `bytes`, `split_inputs` or `int16`.
  Operands operands = Operands::int16;
  std::int64_t depth = 0;
  std::int64_t step_bytes = gemm_step_bytes;
  /// The columns in whole panels: the pitch of the sums.
  std::int64_t pitch = 0;
  /// Whether the left's bytes are packed with the other sign. The right's are always int8.
  bool flips_left = false;

  constexpr std::int64_t steps() const {
    return detail::divide_up(depth * packed_size(operands), step_bytes);
  }
  /// With room for the last batch of a row, which is written whole.
  constexpr std::int64_t row_bytes() const {
    return detail::round_up(steps() * step_bytes, memory_alignment);
  }
};

struct PackedMatrix {
  /// [panel][step][column of the panel]
  std::uint8_t* panels = nullptr;
  /// What each column's sum starts from, and the factor of its row's sum, or null where all are 0.
  std::int32_t* starts = nullptr;
  std::int32_t* row_factors = nullptr;
};

struct MatrixScratch {
  /// A strip of the left side, and any signs of it.
  std::uint8_t* rows = nullptr;
  /// [row][column], with room for four more batches. The totals are for a side of int16.
  std::int32_t* sums = nullptr;
  std::int64_t* totals = nullptr;
};

/// From sums to int8, uint8 or int16 codes.
struct MatrixStage {
  PackedStage stage;
  /// For each column, and four more batches.
  MultiplierTable multipliers;
  DType output = DType::int8;
};

/// Fills the panels, with zeros past the last column, and puts each column's sum in `starts`.
template <class Tier>
void pack_matrix(const MatrixFormat& format, const MatrixLines& columns, const PackedMatrix& packed,
                 const MatrixScratch& scratch);

/// Up to a strip of rows. With a side of int16 it fills `totals`, from the codes as they are.
template <class Tier>
void multiply_matrix(const MatrixFormat& format, const MatrixLines& rows,
                     const PackedMatrix& packed, const MatrixScratch& scratch);

/// Writes dense rows of codes.
template <class Tier>
void rescale_matrix(const MatrixStage& stage, const std::int32_t* sums, std::int64_t pitch,
                    Size2 size, void* output);

}  // namespace qnpu::simd
