// Tabulates where each row and column of a resize comes from. An NCHW tensor goes as images of one
// channel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "qnpu/core/memory.hpp"
#include "qnpu/kernels/resize/job.hpp"
#include "qnpu/simd/tier.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/resize/run.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Derived>
class ResizeKernel {
 public:
  using Params = Derived;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    const Image& image = params.input;
    isa_ = isa;
    job_.dtype = inputs[0].dtype;
    job_.channels = (image.is_nchw ? 1 : image.channels) * (is_nearest ? size_of(job_.dtype) : 1);
    job_.input = image.size();
    job_.output = params.output.size();
    row_count_ = image.batch * (image.is_nchw ? image.channels : 1) * job_.output.height;
    if (is_packed(job_.dtype) || !fits<std::int32_t>(job_.input_pitch())) {
      return false;
    }
    rows_ = taps_along(params, params.rows, 1);
    columns_ = taps_along(params, params.columns, job_.channels);
    job_.rows = rows_.data();
    job_.columns = columns_.data();
    if constexpr (is_nearest) {
      tabulate_bytes();
    } else {
      return pack(params);
    }
    return true;
  }

  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(
        (job_.input_pitch() + job_.output_pitch()) * (is_nearest ? 1 : 8) + memory_alignment);
  }
  std::int64_t cost() const {
    return row_count_ * job_.output.width * job_.channels * (is_nearest ? 1 : 6);
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    with_tier(isa_, [&](auto tier) {
      if constexpr (is_nearest) {
        simd::resize_nearest<decltype(tier)>(job_, static_cast<const std::uint8_t*>(in[0].data()),
                                             static_cast<std::uint8_t*>(out[0].data),
                                             Carver(scratch).take<std::uint8_t>(0),
                                             part.of(row_count_));
      } else {
        simd::resize_bilinear<decltype(tier)>(job_, in[0].data(), out[0].data,
                                              Carver(scratch).take<std::int32_t>(0),
                                              part.of(row_count_));
      }
    });
  }

 private:
  static constexpr bool is_nearest = std::is_same_v<Params, NearestParams>;

  bool pack(const BilinearParams& params) {
    job_.form = params.form;
    job_.row_unit = params.unit(params.rows);
    job_.column_unit = params.unit(params.columns);
    job_.stage = simd::PackedStage(params.stage);
    job_.multiplier = job_.stage.pack(params.multiplier);
    // The sums of int16 codes leave int32, and only those of 10-bit weights are kept in two parts.
    return params.form < BilinearParams::Form::q11 ||
           (is_8_bit(job_.dtype) && job_.stage.form() != simd::StageForm::none);
  }

  static std::vector<simd::ResizeTap> taps_along(const Params& params, const ResizeAxis& axis,
                                                 std::int64_t step) {
    std::vector<simd::ResizeTap> taps;
    const auto offset = [step](std::int64_t cell) {
      return static_cast<std::int32_t>(cell * step);
    };
    for (std::int64_t cell = 0; cell < axis.output; ++cell) {
      if constexpr (is_nearest) {
        taps.push_back({offset(axis.nearest(cell, params.form))});
      } else if (params.is_in_float()) {
        const auto own = axis.taps_in_float(cell);
        taps.push_back({offset(own.lower), offset(own.upper), /*weight=*/0, own.fraction,
                        minus(1.0F, own.fraction)});
      } else {
        const auto own = params.taps(axis, cell);
        taps.push_back({offset(own.lower), offset(own.upper), own.fraction});
      }
    }
    return taps;
  }

  /// Short pixels are shuffled, if each 64 bytes of a row come from within as many.
  void tabulate_bytes() {
    constexpr std::int64_t span = simd::most_batch_bytes;
    const std::int64_t pixel = job_.channels;
    if (pixel >= 16) {
      return;
    }
    offsets_.resize(static_cast<std::size_t>(job_.output_pitch()));
    for (std::int64_t i = 0; i < job_.output.width * pixel; ++i) {
      const std::int32_t first = job_.columns[i / pixel].lower;
      if (i % span == 0) {
        starts_.push_back(first);
      }
      const std::int64_t offset = first + i % pixel - starts_.back();
      if (offset >= span) {
        return;
      }
      offsets_[static_cast<std::size_t>(i)] = static_cast<std::uint8_t>(offset);
    }
    job_.starts = starts_.data();
    job_.offsets = offsets_.data();
  }

  simd::ResizeJob job_;
  Isa isa_ = Isa::reference;
  std::int64_t row_count_ = 0;
  std::vector<simd::ResizeTap> rows_;
  std::vector<simd::ResizeTap> columns_;
  std::vector<std::int32_t> starts_;
  std::vector<std::uint8_t> offsets_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
