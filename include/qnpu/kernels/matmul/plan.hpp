// Runs matmul as strips of rows by a right side that each part packs for itself, or that the plan
// packed if it is a constant.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "qnpu/kernels/gemm/plan.hpp"
#include "qnpu/spec/contract.hpp"
#include "qnpu/spec/dynamic.hpp"
#include "qnpu/spec/matmul.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Product = MatrixProduct>
class MatMulKernel {
 public:
  using Params = MatMulParams;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    params_ = params;
    MatMulGeometry& geometry = params_.geometry;
    left_size_ = size_of(inputs[0].dtype);
    right_size_ = size_of(inputs[1].dtype);
    stage_.output = outputs[0].dtype;
    const std::int32_t plain_zero_point = inputs[1].dtype == DType::uint8 ? 128 : 0;
    for (std::int64_t i = 0; i < larger<std::int64_t>(params.right.zero_point_count(), 1); ++i) {
      has_offsets_ = has_offsets_ || params.right.zero_point(i) != plain_zero_point;
    }
    if (params.left.is_per_channel() ||
        !product_.choose(geometry.left.depth, geometry.right.lines, inputs[0].dtype,
                         inputs[1].dtype, isa) ||
        (product_.is_wide() && (has_offsets_ || params.left.zero_point() != 0))) {
      return false;
    }
    // With one right side, the left's matrices are one tall one.
    if (geometry.right.batches.elements() == 1 && geometry.left.depth_stride == 1) {
      geometry.left.lines *= geometry.batches.elements();
      geometry.left.line_stride = geometry.left.depth;
      geometry.batches = geometry.left.batches = geometry.right.batches = {};
    }
    return pack(inputs[1].data);
  }

  struct Scratch {
    simd::MatrixScratch product;
    simd::PackedMatrix right;
    std::int32_t* starts;
  };
  Scratch carve(Carver& carver) const {
    const std::int64_t rows = smaller(simd::matrix_strip_rows, params_.geometry.left.lines);
    return {product_.lay_out_scratch(carver, rows),
            constants_.empty() ? product_.lay_out(carver, has_offsets_) : simd::PackedMatrix{},
            carver.take<std::int32_t>(product_.pitch())};
  }
  std::size_t scratch_bytes() const { return carved_bytes(*this); }

  std::int64_t cost() const {
    const MatMulGeometry& geometry = params_.geometry;
    return saturating_multiply(geometry.output().elements(), 3 + geometry.left.depth / 3);
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    run_with(params_.left.zero_point(), params_.right, in, out, part, scratch);
  }

  /// With other zero points. Those of the right side count only where it is no constant, and was
  /// planned with some.
  void run_with(std::int32_t left_zero_point, const QuantParams& right_zero_points,
                const Operands& in, Outputs out, Part part, void* scratch) const {
    const auto& [left, right, batches] = params_.geometry;
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const std::int64_t strips = divide_up(left.lines, simd::matrix_strip_rows);
    const Interval units = part.of(batches.elements() * strips);
    std::int64_t packed_start = -1;
    simd::PackedMatrix packed;
    for (std::int64_t unit = units.begin; unit < units.end; ++unit) {
      const std::int64_t batch = unit / strips;
      const std::int64_t row = unit % strips * simd::matrix_strip_rows;
      const std::int64_t start = right.start(batches, batch);
      if (start != packed_start) {
        if (constants_.empty()) {
          pack_right(in[1].data(), start, right_zero_points, own.right, own.product);
        }
        const auto matrix = static_cast<std::size_t>(start / (right.lines * right.depth));
        packed = product_.for_left(left_zero_point,
                                   constants_.empty() ? own.right : constants_[matrix], own.starts);
        packed_start = start;
      }
      const std::int64_t rows = smaller(simd::matrix_strip_rows, left.lines - row);
      const auto* first = static_cast<const std::byte*>(in[0].data()) +
                          left.start(batches, batch, row) * left_size_;
      product_.multiply({first, rows, left.line_stride, left.depth_stride}, packed, own.product);
      write(own.product, rows, out[0].data, (batch * left.lines + row) * right.lines);
    }
  }

 private:
  /// `constant` is the right side's elements, if they never change.
  bool pack(const void* constant) {
    const MatrixSide& right = params_.geometry.right;
    constants_.resize(constant != nullptr ? static_cast<std::size_t>(right.batches.elements()) : 0);
    simd::MatrixScratch scratch;
    const Status carved = Memory::heap().carve("matmul", block_, [&](Carver& carver) {
      stage_.multipliers = product_.lay_out_multipliers(carver);
      multipliers_ = carver.take<Multiplier>(right.lines);
      scratch = product_.lay_out_scratch(carver, constants_.empty() ? 0 : 1);
      for (simd::PackedMatrix& matrix : constants_) {
        matrix = product_.lay_out(carver, has_offsets_);
      }
    });
    if (!carved) {
      return false;
    }
    std::int64_t start = 0;
    for (const simd::PackedMatrix& matrix : constants_) {
      pack_right(constant, start, params_.right, matrix, scratch);
      start += right.lines * right.depth;
    }
    if (params_.gives_sums) {
      return true;
    }
    const bool varies = params_.right.scale_count() > 1 || params_.given.is_per_channel();
    for (std::int64_t i = 0; i < right.lines; ++i) {
      multipliers_[i] = varies || i == 0 ? params_.multiplier(0, i) : multipliers_[0];
    }
    stage_.stage = simd::PackedStage(params_.stage, right.depth * 255 * 255);
    return product_.is_wide() ||
           product_.pack_multipliers(stage_, [&](std::int64_t i) { return multipliers_[i]; });
  }

  void pack_right(const void* codes, std::int64_t start, const QuantParams& right_zero_points,
                  const simd::PackedMatrix& packed, const simd::MatrixScratch& scratch) const {
    const MatrixSide& right = params_.geometry.right;
    product_.pack({static_cast<const std::byte*>(codes) + start * right_size_, right.lines,
                   right.line_stride, right.depth_stride},
                  right_zero_points, packed, scratch);
  }

  void write(const simd::MatrixScratch& scratch, std::int64_t rows, void* output,
             std::int64_t position) const {
    const std::int64_t columns = params_.geometry.right.lines;
    if (!product_.is_wide() && !params_.gives_sums) {
      return product_.rescale(stage_, scratch.sums, rows,
                              static_cast<std::byte*>(output) + position * size_of(stage_.output));
    }
    for (std::int64_t row = 0; row < rows; ++row, position += columns) {
      if (product_.is_wide()) {
        write_totals(scratch.totals + row * product_.pitch(), output, position);
      } else {
        std::memcpy(static_cast<std::int32_t*>(output) + position,
                    scratch.sums + row * product_.pitch(),
                    static_cast<std::size_t>(columns) * sizeof(std::int32_t));
      }
    }
  }

  void write_totals(const std::int64_t* totals, void* output, std::int64_t position) const {
    const std::int64_t columns = params_.geometry.right.lines;
    const OutputStage stage = params_.stage;
    // Below this depth a total times a 15-bit multiplier fits 64 bits.
    const bool is_plain = params_.reduces_multiplier && stage.formula == Formula::scheme &&
                          stage.rounding == Rounding::single_round &&
                          stage_.output == DType::int16 && params_.geometry.left.depth <= 65536;
    for (std::int64_t i = 0; i < columns; ++i) {
      const int bits = is_plain ? 15 - multipliers_[i].shift : 0;
      if (bits > 0 && bits < 62) {
        const std::int64_t steps = (totals[i] * (multipliers_[i].mantissa >> 16) >> (bits - 1)) + 1;
        static_cast<std::int16_t*>(output)[position + i] =
            static_cast<std::int16_t>(stage.bounds.clamp((steps >> 1) + stage.zero_point));
      } else {
        write_code(
            stage_.output, output, position + i,
            params_.gives_sums ? stage.bounds.clamp(totals[i]) : stage(totals[i], multipliers_[i]));
      }
    }
  }

  Params params_;
  Product product_;
  simd::MatrixStage stage_;
  Multiplier* multipliers_ = nullptr;
  std::vector<simd::PackedMatrix> constants_;
  Block block_;
  std::int64_t left_size_ = 1;
  std::int64_t right_size_ = 1;
  bool has_offsets_ = false;
};

/// `matmul_integer` by the same product, with the zero points of each run.
template <class Product = MatrixProduct>
class IntegerMatMulKernel {
 public:
  using Params = MatMulInteger::Params;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    MatMulParams sums{};
    sums.geometry = params.geometry;
    sums.gives_sums = true;
    columns_ = params.geometry.right.lines;
    right_is_constant_ = inputs[1].data != nullptr &&
                         (inputs.size() < 4 || is_absent(inputs[3]) || inputs[3].data != nullptr);
    fixed_zero_points_.resize(static_cast<std::size_t>(right_is_constant_ ? columns_ : 0));
    sums.right = right_is_constant_ ? right_zero_points(Operands(inputs), fixed_zero_points_.data())
                                    : QuantParams{1, /*zero_point=*/1};
    const AnyConstView sides[] = {inputs[0],
                                  {right_is_constant_ ? inputs[1].data : nullptr, inputs[1]}};
    return input_at(inputs, 2).elements() <= 1 && matmul_.prepare(sums, sides, outputs, isa);
  }

  struct Scratch {
    std::int32_t* zero_points;
    std::byte* product;
  };
  Scratch carve(Carver& carver) const {
    return {carver.take<std::int32_t>(columns_),
            carver.take<std::byte>(static_cast<std::int64_t>(matmul_.scratch_bytes()))};
  }
  std::size_t scratch_bytes() const { return carved_bytes(*this); }
  std::int64_t cost() const { return matmul_.cost(); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const QuantParams right =
        right_is_constant_ ? QuantParams{} : right_zero_points(in, own.zero_points);
    matmul_.run_with(zero_point_at(in, 0, 0), right, in, out, part, own.product);
  }

 private:
  QuantParams right_zero_points(const Operands& in, std::int32_t* list) const {
    for (std::int64_t i = 0; i < columns_; ++i) {
      list[i] = zero_point_at(in, 1, i);
    }
    return QuantParams::per_channel(0, nullptr, 0, list, columns_);
  }

  MatMulKernel<Product> matmul_;
  bool right_is_constant_ = false;
  /// Of a constant right side.
  std::vector<std::int32_t> fixed_zero_points_;
  std::int64_t columns_ = 0;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
