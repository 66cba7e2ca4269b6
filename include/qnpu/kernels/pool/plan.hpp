// Fits a pool or a mean to the vector kernel: its shape, its tiles and its scratch.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/kernels/pool/job.hpp"
#include "qnpu/kernels/pool/plan_mean.hpp"
#include "qnpu/kernels/pool/plan_pool.hpp"
#include "qnpu/kernels/pool/run_scalar.hpp"
#include "qnpu/simd/tuning.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/pool/run.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

class PoolRunner {
 public:
  /// No tensor of the job is empty. Returns false where the reference must run.
  bool prepare(const simd::PoolJob& job, Isa isa) {
    job_ = job;
    isa_ = isa;
    if (job.input_is_nchw != job.output_is_nchw && job_.channels > 1) {
      transpose(job_.images * job_.channels, job_.channels, job.input_is_nchw, job.output_is_nchw);
    } else {
      if (job.input_is_nchw) {
        job_.images *= job_.channels;
        job_.channels = 1;
      }
      if (has_small_planes()) {
        transpose(job_.images, planes_at_once(), true, true);
      }
    }
    reshape();
    return cut_tiles();
  }

  std::size_t scratch_bytes() const {
    Carver sizes;
    carve_scratch(sizes);
    return sizes.bytes();
  }

  void run(const void* input, void* output, Buffer scratch, Part part) const {
    Carver carver(scratch.data);
    const Scratch room = carve_scratch(carver);
    const std::int64_t pixels = job_.images * output_cells();
    if (planes_ == 0) {
      run_pixels(input, output, room.rows, part.of(pixels, grain_));
      return;
    }
    // The last stack overlaps the one before it, so one part takes both.
    const Interval share = part.of(planes_ / job_planes_);
    const bool takes_rest = share.size() > 0 && share.end == planes_ / job_planes_;
    const std::int64_t end = takes_rest ? divide_up(planes_, job_planes_) : share.end;
    for (std::int64_t stack = share.begin; stack < end; ++stack) {
      const std::int64_t plane = smaller(stack * job_planes_, planes_ - job_planes_);
      const auto* source = static_cast<const std::uint8_t*>(input) + plane * input_plane_bytes_;
      auto* target = static_cast<std::uint8_t*>(output) + plane * output_plane_bytes_;
      const bool copies_input = to_pixels_.bytes() != 0;
      const bool copies_output = to_planes_.bytes() != 0;
      to_pixels_.run(source, room.input);
      run_pixels(copies_input ? room.input : source, copies_output ? room.output : target,
                 room.rows, {0, pixels});
      to_planes_.run(room.output, target);
    }
  }

 private:
  struct Scratch {
    std::uint8_t* rows;
    std::uint8_t* input;
    std::uint8_t* output;
  };

  Scratch carve_scratch(Carver& carver) const {
    const std::int64_t reduced_rows = job_.reduction == simd::PoolReduction::reals
                                          ? smaller(job_.rows.window, job_.rows.extent)
                                          : job_.tile_rows;
    return {carver.take<std::uint8_t>(job_.tile_rows * job_.unstrided_bytes +
                                      reduced_rows * job_.reduced_bytes),
            carver.take<std::uint8_t>(to_pixels_.bytes()),
            carver.take<std::uint8_t>(to_planes_.bytes())};
  }

  void run_pixels(const void* input, void* output, std::uint8_t* scratch, Interval pixels) const {
    with_tier(isa_,
              [&](auto tag) { simd::pool<decltype(tag)>(job_, input, output, scratch, pixels); });
  }

  static bool is_whole(const simd::PoolAxis& axis) {
    return axis.outputs == 1 && axis.before == 0 && axis.window == axis.extent;
  }
  static bool is_tiled(const simd::PoolAxis& axis) {
    return axis.window == axis.stride && axis.before == 0 &&
           axis.outputs * axis.window == axis.extent;
  }
  bool is_global() const {
    return is_whole(job_.rows) && is_whole(job_.columns) && job_.layers == 1 &&
           job_.reduction != simd::PoolReduction::reals;
  }
  bool adds_integers() const {
    return job_.reduction == simd::PoolReduction::short_sums ||
           job_.reduction == simd::PoolReduction::sums;
  }
  std::int64_t input_cells() const { return job_.rows.extent * job_.columns.extent; }
  std::int64_t output_cells() const { return job_.rows.outputs * job_.columns.outputs; }

  /// Many images of one channel whose rows fill no batch: side by side, they do.
  bool has_small_planes() const {
    const bool has_runs =
        is_global() && adds_integers() && input_cells() >= tuning::pool::shortest_run;
    return job_.channels == 1 && job_.layers == 1 && job_.images >= tuning::pool::least_planes &&
           !has_runs && job_.columns.extent < tuning::pool::narrow_plane_columns &&
           larger(input_cells(), output_cells()) <= tuning::pool::small_plane_cells;
  }

  std::int64_t planes_at_once() const {
    const std::int64_t most =
        tuning::pool::transposed_bytes / (input_cells() * size_of(job_.input));
    const std::int64_t stacks = divide_up(
        job_.images,
        clamped<std::int64_t>(most, tuning::pool::stack_planes, tuning::pool::most_stack_planes));
    return smaller(round_up(divide_up(job_.images, stacks), tuning::pool::stack_planes),
                   job_.images);
  }

  /// Makes each `stack` of planes the channels of one image.
  void transpose(std::int64_t planes, std::int64_t stack, bool input, bool output) {
    planes_ = planes;
    job_planes_ = stack;
    input_plane_bytes_ = input_cells() * size_of(job_.input);
    output_plane_bytes_ = output_cells() * size_of(job_.output);
    if (input) {
      to_pixels_ = CopyPlan::make({stack, input_cells()}, {input_cells(), 1}, {1, stack},
                                  size_of(job_.input), isa_);
    }
    if (output) {
      to_planes_ = CopyPlan::make({stack, output_cells()}, {1, stack}, {output_cells(), 1},
                                  size_of(job_.output), isa_);
    }
    job_.images = 1;
    job_.channels = stack;
  }

  /// Reads the same memory with the extents that give the longest rows.
  void reshape() {
    simd::PoolAxis& columns = job_.columns;
    if (is_global()) {
      const std::int64_t cells = input_cells();
      const bool has_runs =
          job_.channels == 1 && adds_integers() && cells >= tuning::pool::shortest_run;
      if (has_runs || cells * job_.channels < tuning::pool::small_image_elements) {
        job_.rows = {};
        columns = {job_.images * cells, job_.images, cells, cells};
        job_.images = 1;
      } else {
        const std::int64_t width = width_for(cells);
        job_.rows = {cells / width, 1, cells / width};
        columns = {width, 1, width, width};
      }
    }
    if (is_tiled(columns) && columns.window == 1) {
      columns.extent = columns.outputs = columns.extent * job_.channels;
      job_.channels = 1;
    } else if (is_tiled(columns) && job_.channels == 1 && adds_integers() &&
               columns.window >= tuning::pool::shortest_run) {
      job_.reduction = simd::PoolReduction::runs;
      job_.divides_in_q15 = false;
    }
  }

  /// A divisor of `cells` that makes a row of a few batches, or the largest small one.
  std::int64_t width_for(std::int64_t cells) const {
    constexpr std::int64_t enough = simd::most_batch_bytes;
    std::int64_t width = 1;
    for (std::int64_t tried = 2; tried <= smaller(cells, 8 * enough); ++tried) {
      if (job_.channels >= enough || width * job_.channels >= 2 * enough) {
        break;
      }
      width = cells % tried == 0 ? tried : width;
    }
    return width;
  }

  bool cut_tiles() {
    using simd::PoolReduction;
    const simd::PoolAxis& columns = job_.columns;
    const bool has_runs = job_.reduction == PoolReduction::runs;
    job_.reduced_size = job_.reduction == PoolReduction::maximum      ? size_of(job_.input)
                        : job_.reduction == PoolReduction::short_sums ? 2
                                                                      : 4;
    const std::int64_t pixel_bytes = job_.channels * job_.reduced_size;
    const std::int64_t window = has_runs ? 1 : columns.window;
    const std::int64_t stride = has_runs ? 1 : columns.stride;
    // Padding takes room in the reduced row, so a window that is nearly all padding is refused.
    if (window > 4 * columns.extent + 1024) {
      return false;
    }
    const std::int64_t overlap = larger<std::int64_t>(window - stride, 0);
    const std::int64_t fitting =
        larger(tuning::pool::tile_bytes / pixel_bytes, 4 * overlap) / stride;
    const std::int64_t tiles = divide_up(columns.outputs, larger<std::int64_t>(fitting, 1));
    grain_ = divide_up(2 * simd::most_batch_bytes, job_.channels * columns.stride);
    job_.tile_pixels =
        smaller(round_up(divide_up(columns.outputs, tiles), grain_), columns.outputs);

    const std::int64_t pixels = (job_.tile_pixels - 1) * stride + window;
    job_.reduced_bytes =
        round_up(pixels * pixel_bytes + 4 * simd::most_batch_bytes, memory_alignment);
    const std::int64_t code_bytes = job_.channels * size_of(job_.output);
    if (stride > 1 && 2 * stride * code_bytes < simd::most_batch_bytes) {
      job_.unstrided_bytes =
          round_up(pixels * code_bytes + simd::most_batch_bytes, memory_alignment);
      job_.thin_out = simd::Gather::of(code_bytes, stride, 1);
    }
    // Short rows go several at a time, so that the work outweighs its preparation.
    const simd::PoolAxis& rows = job_.rows;
    const std::int64_t room = rows.extent + rows.before - rows.window;
    if (job_.reduction != PoolReduction::reals && room >= 0) {
      job_.inner_rows_end = smaller(room / rows.stride + 1, rows.outputs);
      job_.tile_rows =
          clamped<std::int64_t>(tuning::pool::tile_bytes / job_.reduced_bytes, 1, rows.outputs);
    }
    return true;
  }

  simd::PoolJob job_;
  Isa isa_ = Isa::reference;
  /// Tiles and parts are cut at multiples of this many pixels, which read whole cache lines.
  std::int64_t grain_ = 1;
  /// With a transposition: the planes in all, and those in the job's one image.
  std::int64_t planes_ = 0;
  std::int64_t job_planes_ = 1;
  std::int64_t input_plane_bytes_ = 0;
  std::int64_t output_plane_bytes_ = 0;
  CopyPlan to_pixels_;
  CopyPlan to_planes_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
