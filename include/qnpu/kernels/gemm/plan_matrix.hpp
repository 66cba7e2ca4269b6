// Plans the plain product of job_matrix.hpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/kernels/gemm/job_matrix.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Holds no memory of its own. Sums of bytes are less the zero points; those with a side of int16
/// are of the codes, and come as 64-bit totals.
class MatrixProduct {
 public:
  /// False if the product is not for this kernel.
  bool choose(std::int64_t depth, std::int64_t columns, DType left, DType right, Isa isa) {
    simd::GemmTier tier;
    const bool has_tier = with_dot_product(isa, [&](auto tag) {
      tier = simd::gemm_tier<decltype(tag)>();
      pack_ = simd::pack_matrix<decltype(tag)>;
      multiply_ = simd::multiply_matrix<decltype(tag)>;
      rescale_ = simd::rescale_matrix<decltype(tag)>;
    });
    format_ = {left, right, simd::Operands::int16, depth};
    // Deeper sums of bytes may leave int32.
    const std::int64_t deepest = is_wide() ? power_of_two(22) : highest<std::int32_t> / (255 * 255);
    if (!has_tier || depth < 1 || depth > deepest || columns < 1) {
      return false;
    }
    const bool splits =
        tier.pairs_bytes() && depth * columns >= tuning::conv::fewest_awaited_weights;
    if (!is_wide() && (tier.narrow_operands == simd::Operands::bytes || splits)) {
      format_.operands = tier.narrow_operands;
      format_.step_bytes = tier.dot_depth;
      format_.flips_left = is_signed(left) != tier.signed_inputs;
    }
    format_.pitch = round_up(columns, 2 * tier.lanes);
    columns_ = columns;
    return true;
  }

  bool is_wide() const { return format_.left == DType::int16 || format_.right == DType::int16; }
  std::int64_t pitch() const { return format_.pitch; }

  /// `has_offsets` tells whether any zero point of the right side differs from that of int8.
  simd::PackedMatrix lay_out(Carver& carver, bool has_offsets = false) const {
    return {carver.take<std::uint8_t>(pitch() * format_.steps() * format_.step_bytes),
            carver.take<std::int32_t>(pitch()),
            has_offsets ? carver.take<std::int32_t>(pitch()) : nullptr};
  }

  /// For up to `rows` rows at once.
  simd::MatrixScratch lay_out_scratch(Carver& carver,
                                      std::int64_t rows = simd::matrix_strip_rows) const {
    const std::int64_t copies = format_.operands == simd::Operands::split_inputs ? 2 : 1;
    return {carver.take<std::uint8_t>(copies * rows * format_.row_bytes()),
            carver.take<std::int32_t>(rows * pitch() + 4 * simd::most_lanes),
            is_wide() ? carver.take<std::int64_t>(rows * pitch()) : nullptr};
  }

  /// `right` has the zero points of the columns. Pass the result through `for_left`.
  void pack(const simd::MatrixLines& columns, const QuantParams& right,
            const simd::PackedMatrix& packed, const simd::MatrixScratch& scratch) const {
    pack_(format_, columns, packed, scratch);
    for (std::int64_t i = 0; i < pitch(); ++i) {
      const std::int64_t right_zero =
          i < columns_ ? right.zero_point(i) - (format_.right == DType::uint8 ? 128 : 0) : 0;
      packed.starts[i] = static_cast<std::int32_t>(format_.depth * right_zero - packed.starts[i]);
      if (packed.row_factors != nullptr) {
        packed.row_factors[i] = static_cast<std::int32_t>(-right_zero);
      }
    }
  }

  /// A packed matrix for a left side with this zero point. `starts` may be its own.
  simd::PackedMatrix for_left(std::int32_t zero_point, const simd::PackedMatrix& packed,
                              std::int32_t* starts) const {
    const std::int64_t flip = is_signed(format_.left) ? 128 : -128;
    const std::int64_t packed_zero_point = zero_point + (format_.flips_left ? flip : 0);
    for (std::int64_t i = 0; i < pitch(); ++i) {
      starts[i] = static_cast<std::int32_t>(packed_zero_point * packed.starts[i]);
    }
    return {packed.panels, starts, packed.row_factors};
  }

  void multiply(const simd::MatrixLines& rows, const simd::PackedMatrix& packed,
                const simd::MatrixScratch& scratch) const {
    multiply_(format_, rows, packed, scratch);
  }

  simd::MultiplierTable lay_out_multipliers(Carver& carver) const {
    return simd::MultiplierTable::carve(carver, multiplier_slots());
  }

  /// Fills the stage's table from `multiplier_at(column)`. False if vectors would not be exact.
  template <class MultiplierAt>
  bool pack_multipliers(simd::MatrixStage& stage, MultiplierAt multiplier_at) const {
    stage.stage.pack(stage.multipliers, multiplier_slots(),
                     [&](std::int64_t slot) { return multiplier_at(smaller(slot, columns_ - 1)); });
    return stage.stage.form() != simd::StageForm::none;
  }

  void rescale(const simd::MatrixStage& stage, const std::int32_t* sums, std::int64_t rows,
               void* output) const {
    rescale_(stage, sums, pitch(), {rows, columns_}, output);
  }

 private:
  std::int64_t multiplier_slots() const { return round_up(columns_, 4 * simd::most_lanes); }

  simd::MatrixFormat format_;
  std::int64_t columns_ = 0;
  void (*pack_)(const simd::MatrixFormat&, const simd::MatrixLines&, const simd::PackedMatrix&,
                const simd::MatrixScratch&) = nullptr;
  decltype(pack_) multiply_ = nullptr;
  void (*rescale_)(const simd::MatrixStage&, const std::int32_t*, std::int64_t, Size2,
                   void*) = nullptr;
};

/// int8 weights, packed once into memory of its own, for int8 rows.
class ConstantMatrix {
 public:
  /// False if the product is not for this kernel.
  bool pack(const simd::MatrixLines& columns, std::int64_t depth, std::int32_t left_zero_point,
            Isa isa) {
    simd::MatrixScratch scratch;
    const auto lay_out = [&](Carver& carver) {
      packed_ = product_.lay_out(carver);
      scratch = product_.lay_out_scratch(carver, 1);
    };
    if (!product_.choose(depth, columns.count, DType::int8, DType::int8, isa) ||
        !Memory::heap().carve("plan", block_, lay_out)) {
      return false;
    }
    product_.pack(columns, {}, packed_, scratch);
    product_.for_left(left_zero_point, packed_, packed_.starts);
    largest_sum_ = depth * 256 * 128;
    return true;
  }

  /// For the first columns. False if a sum could then leave int32.
  bool add_biases(const std::vector<std::int64_t>& biases) const {
    const std::int64_t room = highest<std::int32_t> - largest_sum_;
    for (std::size_t i = 0; i < biases.size(); ++i) {
      if (biases[i] > room || biases[i] < -room) {
        return false;
      }
      packed_.starts[i] = static_cast<std::int32_t>(packed_.starts[i] + biases[i]);
    }
    return true;
  }

  std::int64_t pitch() const { return product_.pitch(); }
  simd::MatrixScratch lay_out_scratch(Carver& carver, std::int64_t rows) const {
    return product_.lay_out_scratch(carver, rows);
  }
  void multiply(const simd::MatrixLines& rows, const simd::MatrixScratch& scratch) const {
    product_.multiply(rows, packed_, scratch);
  }

 private:
  MatrixProduct product_;
  simd::PackedMatrix packed_;
  Block block_;
  std::int64_t largest_sum_ = 0;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
