// A mean as a job for the pools' kernel.
#pragma once

#include <cstdint>
#include <optional>

#include "qnpu/kernels/pool/plan_pool.hpp"
#include "qnpu/spec/mean.hpp"

namespace qnpu::detail {

/// A mean is a pool whose windows tile its input. Neighbouring axes of one kind merge, and from
/// the innermost they are then the channels, the columns, the rows and the layers.
inline std::optional<simd::PoolJob> mean_job(const MeanParams& params, DType input, DType output) {
  // Kept axes go to the even places, and averaged ones to the odd.
  std::int64_t extents[] = {1, 1, 1, 1, 1, 1, 1};
  static_assert(max_rank < sizeof(extents) / sizeof(extents[0]));
  int place = 0;
  for (int axis = params.input.rank() - 1; axis >= 0; --axis) {
    if (params.input[axis] != 1) {
      const bool is_averaged = params.reduced[axis] != 1;
      place += is_averaged == (place % 2 != 0) ? 0 : 1;
      extents[place] *= params.input[axis];
    }
  }
  const auto [channels, width, columns, height, rows, layers, images] = extents;
  simd::PoolJob job;
  job.channels = channels;
  if (height == 1) {
    job.columns = {width, 1, width, width};
    job.images = columns;
  } else {
    job.columns = {columns * width, columns, width, width};
    job.rows = {rows * height, rows, height, height};
    job.layers = layers;
    job.images = images;
  }
  const std::int64_t cells = params.reduced.elements();
  // On the way to bytes, steps are narrowed to int16 before the zero point is added.
  const bool has_far_offset = is_8_bit(output) && magnitude(params.stage.zero_point) > 16384;
  if (has_far_offset || sums_exceed(input, params.input_zero_point, cells, highest<std::int32_t>)) {
    return std::nullopt;
  }
  job.input = input;
  job.output = output;
  const std::int64_t widest_difference = highest_code(input) - lowest_code(input);
  job.stage = simd::PackedStage(params.stage, smaller(cells * widest_difference, power_of_two(31)));
  if (params.real_offset) {
    job.stage.set_real_zero_point(*params.real_offset);
  }
  job.only_divisor.offset = static_cast<std::int32_t>(-cells * params.input_zero_point);
  job.only_divisor.multiplier = job.stage.pack(params.multiplier);
  job.reduction = reduction_for_sums(job);
  return job.stage.form() != simd::StageForm::none ? std::optional(job) : std::nullopt;
}

}  // namespace qnpu::detail
