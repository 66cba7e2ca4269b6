// A pool's parameters as the vector kernel reads them, with each division proven equal.
#pragma once

#include <cstdint>

#include "qnpu/kernels/pool/job.hpp"
#include "qnpu/spec/pool.hpp"

namespace qnpu::detail {

/// Whether sums of `cells` codes less a zero point can pass `limit` in magnitude.
constexpr bool sums_exceed(DType dtype, std::int32_t zero_point, std::int64_t cells,
                           std::int64_t limit) {
  const std::int64_t farthest =
      larger(highest_code(dtype) - zero_point, zero_point - lowest_code(dtype));
  return saturating_multiply(farthest, cells) > limit;
}

/// The narrowest sums that hold a job's windows, and that its stage has code for.
constexpr simd::PoolReduction reduction_for_sums(const simd::PoolJob& job) {
  const bool is_short = is_8_bit(job.input) && is_8_bit(job.output) && job.layers == 1 &&
                        job.rows.window * job.columns.window <= simd::most_short_addends &&
                        (job.divides_in_q15 || job.stage.form() != simd::StageForm::general);
  return is_short ? simd::PoolReduction::short_sums : simd::PoolReduction::sums;
}

/// Call `lay_out` as `Memory::carve` does, and then `finish`.
class PoolJobMaker {
 public:
  PoolJobMaker(const PoolParams& params, DType dtype) : params_(params) {
    const Image& input = params.input;
    job_.images = input.batch;
    job_.channels = input.channels;
    job_.rows = {input.height, params.output.height, params.window.height, params.stride.height,
                 params.padding.top};
    job_.columns = {input.width, params.output.width, params.window.width, params.stride.width,
                    params.padding.left};
    job_.input_is_nchw = input.is_nchw;
    job_.output_is_nchw = params.output.is_nchw;
    job_.input = job_.output = dtype;
    if (params.form != PoolForm::maximum) {
      job_.row_spans.count = find_spans(true, nullptr);
      job_.column_spans.count = find_spans(false, nullptr);
    }
  }

  void lay_out(Carver& carver) {
    const std::int64_t divisors = job_.row_spans.count * job_.column_spans.count;
    if (divisors > 1) {
      job_.row_spans.ends = carver.take<std::int64_t>(job_.row_spans.count - 1);
      job_.column_spans.ends = carver.take<std::int64_t>(job_.column_spans.count - 1);
      job_.divisors = carver.take<simd::PoolDivisor>(divisors);
    }
  }

  /// Null where the vector kernel would not be exact.
  const simd::PoolJob* finish() {
    if (params_.form == PoolForm::maximum) {
      job_.stage = simd::PackedStage({Rounding::single_round, 0, params_.bounds});
      return &job_;
    }
    if (!choose_arithmetic()) {
      return nullptr;
    }
    if (job_.divisors == nullptr) {
      job_.only_divisor = divisor_at(0, 0);
    } else {
      fill_divisors();
    }
    if (job_.reduction != simd::PoolReduction::reals) {
      job_.reduction = reduction_for_sums(job_);
      job_.divides_in_q15 =
          job_.divides_in_q15 && job_.reduction == simd::PoolReduction::short_sums;
    }
    return job_.stage.form() != simd::StageForm::none ? &job_ : nullptr;
  }

 private:
  /// Counts the spans down the rows or along the columns, and notes their ends where asked to.
  std::int64_t find_spans(bool of_rows, std::int64_t* ends) const {
    const simd::PoolAxis& axis = of_rows ? job_.rows : job_.columns;
    std::int64_t spans = 0;
    std::int64_t cells_before = -1;
    std::int64_t count_before = -1;
    for (std::int64_t output = 0; output < axis.outputs; ++output) {
      const reference::PoolWindow window =
          reference::pool_window(params_, of_rows ? output : 0, of_rows ? 0 : output);
      const std::int64_t cells = (of_rows ? window.rows : window.columns).size();
      if (cells != cells_before || window.count != count_before) {
        if (ends != nullptr && spans > 0) {
          ends[spans - 1] = output;
        }
        ++spans;
      }
      cells_before = cells;
      count_before = window.count;
      if (cells == axis.window) {
        output = (axis.extent + axis.before - axis.window) / axis.stride;
      }
    }
    return spans;
  }

  void fill_divisors() {
    find_spans(true, job_.row_spans.ends);
    find_spans(false, job_.column_spans.ends);
    simd::PoolDivisor* divisor = job_.divisors;
    for (std::int64_t down = 0; down < job_.row_spans.count; ++down) {
      for (std::int64_t across = 0; across < job_.column_spans.count; ++across) {
        *divisor++ = divisor_at(down == 0 ? 0 : job_.row_spans.ends[down - 1],
                                across == 0 ? 0 : job_.column_spans.ends[across - 1]);
      }
    }
  }

  bool choose_arithmetic() {
    const std::int64_t area = params_.window.area();
    job_.reduction = simd::PoolReduction::sums;
    if (params_.form == PoolForm::divide_codes) {
      return choose_division(area);
    }
    if (params_.form == PoolForm::fixed_reciprocal) {
      job_.stage =
          simd::PackedStage({Rounding::single_round, params_.output_zero_point, params_.bounds});
      return !sums_exceed(job_.input, params_.input_zero_point, area, highest<std::int32_t>);
    }
    const bool is_biased = params_.form == PoolForm::reciprocal_biased;
    job_.stage = simd::PackedStage({is_biased ? Rounding::fp32_even_biased : Rounding::fp32_even,
                                    params_.output_zero_point, params_.bounds});
    if (params_.form != PoolForm::sum_reals) {
      const bool is_normal =
          params_.form != PoolForm::scaled_sum || is_positive_normal(params_.sum_scale);
      return is_normal &&
             !sums_exceed(job_.input, params_.input_zero_point, area, highest<std::int32_t>);
    }
    job_.reduction = simd::PoolReduction::reals;
    job_.input_scale = params_.input_scale;
    job_.output_scale = params_.output_scale;
    job_.input_zero_point = params_.input_zero_point;
    // Infinities of both signs would make a NaN.
    return params_.input_scale < 0x1p40F;
  }

  /// A multiplier just above 1/n errs by less than 1/2n on sums below 2^29, so it only moves ties,
  /// and those away from zero. So does a float that is 2^-21 too large, on sums below 2^19. Ties up
  /// and floor are the same on sums raised above zero.
  bool choose_division(std::int64_t area) {
    const Direction direction = params_.direction;
    if (direction == Direction::nearest_even) {
      // Floats add and divide small integers exactly enough to find every tie.
      job_.reduction = simd::PoolReduction::reals;
      job_.stage = simd::PackedStage({Rounding::fp32_even, 0, params_.bounds});
      return params_.count == PoolCount::image && !has_empty_windows() &&
             !sums_exceed(job_.input, 0, area, power_of_two(22));
    }
    const bool raises = direction == Direction::nearest_up || direction == Direction::floor;
    const bool cuts = direction == Direction::toward_zero || direction == Direction::floor;
    const auto origin = static_cast<std::int32_t>(raises ? lowest_code(job_.input) : 0);
    const bool in_floats = direction == Direction::nearest_away &&
                           !sums_exceed(job_.input, 0, area, power_of_two(19) - 1);
    const Rounding rounding = cuts ? Rounding::truncate : Rounding::single_round;
    job_.stage =
        simd::PackedStage({in_floats ? Rounding::fp32_even : rounding, origin, params_.bounds});
    job_.divides_in_q15 = direction == Direction::nearest_away && is_8_bit(job_.input);
    return !sums_exceed(job_.input, origin, area, power_of_two(29) - 1);
  }

  bool has_empty_windows() const {
    return reference::pool_window(params_, 0, 0).count == 0 ||
           reference::pool_window(params_, job_.rows.outputs - 1, job_.columns.outputs - 1).count ==
               0;
  }

  simd::PoolDivisor divisor_at(std::int64_t row, std::int64_t column) {
    const reference::PoolWindow window = reference::pool_window(params_, row, column);
    const std::int64_t cells = window.rows.size() * window.columns.size();
    const std::int64_t count = larger<std::int64_t>(window.count, 1);
    simd::PoolDivisor divisor;
    divisor.count = to_float(count);
    if (job_.reduction == simd::PoolReduction::reals) {
      return divisor;
    }
    if (params_.form != PoolForm::divide_codes) {
      const bool is_scaled = params_.form == PoolForm::scaled_sum;
      const float scale = is_scaled ? params_.sum_scale : over(1.0F, divisor.count);
      divisor.offset = static_cast<std::int32_t>(-cells * params_.input_zero_point);
      divisor.multiplier = params_.form == PoolForm::fixed_reciprocal
                               ? job_.stage.pack(reference::fixed_reciprocal(count))
                               : simd::PackedMultiplier{bit_cast<std::int32_t>(scale)};
      return divisor;
    }
    divisor.offset = static_cast<std::int32_t>((count - cells) * params_.input_zero_point -
                                               count * job_.stage.stage().zero_point);
    const int bits = bit_length(static_cast<std::uint64_t>(count - 1));
    const std::int64_t mantissa = power_of_two(30 + bits) / count;
    const std::int64_t excess = job_.stage.in_floats() ? mantissa >> 21 : 1;
    divisor.multiplier = job_.stage.pack({mantissa + excess, 1 - bits});
    divisor.reciprocal = q15_reciprocal(count);
    job_.divides_in_q15 = job_.divides_in_q15 && divisor.reciprocal != 0 && divisor.offset == 0;
    return divisor;
  }

  /// 2^15 / `count`, or 0 if its error could carry a sum past a tie. An even count has ties,
  /// which a reciprocal that is too large sends away from zero. An odd one comes half as near to
  /// them.
  std::int16_t q15_reciprocal(std::int64_t count) const {
    constexpr std::int64_t one = power_of_two(15);
    const bool is_odd = count % 2 != 0;
    const std::int64_t reciprocal =
        smaller<std::int64_t>(is_odd ? (one + count / 2) / count : one / count + 1, 32767);
    const auto error = static_cast<std::int64_t>(magnitude(reciprocal * count - one));
    const bool fails = sums_exceed(job_.input, 0, count * error * (is_odd ? 2 : 1), one - 1);
    return static_cast<std::int16_t>(fails ? 0 : reciprocal);
  }

  const PoolParams& params_;
  simd::PoolJob job_;
};

}  // namespace qnpu::detail
