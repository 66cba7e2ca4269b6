// Lets a kernel for NHWC images run on NCHW ones, a band of rows at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/memory.hpp"
#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/simd/tuning.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Copies the rows that a band of the output needs to scratch, with the padding above and below
/// them written out, so that every band is the same small NHWC layer.
class ConvBands {
 public:
  /// An image with one channel or one pixel is the same in both layouts.
  static constexpr bool is_planar(const Image& image) {
    return image.is_nchw && image.channels > 1 && image.size().area() > 1;
  }

  /// Returns the geometry to plan the kernel for.
  ConvGeometry choose(const ConvParams& params, DType input, DType output, Isa isa) {
    const ConvGeometry& geometry = params.geometry;
    whole_ = band_ = geometry;
    input_size_ = size_of(input);
    output_size_ = size_of(output);
    padding_int16_ = static_cast<std::int16_t>(params.input_zero_point);
    padding_byte_ = static_cast<std::uint8_t>(params.input_zero_point);
    isa_ = isa;
    band_.input.is_nchw = band_.output.is_nchw = false;
    is_used_ = is_planar(geometry.input) || is_planar(geometry.output);
    if (!is_used_) {
      return band_;
    }
    const std::int64_t stride = geometry.stride.height;
    const std::int64_t reach = (geometry.filter.size.height - 1) * geometry.dilation.height;
    const std::int64_t rows = choose_rows(geometry.is_transposed ? reach : reach / stride);
    band_.input.batch = band_.output.batch = 1;
    band_.padding.top = band_.padding.bottom = 0;
    if (geometry.is_transposed) {
      rows_above_ = reach / stride - geometry.padding.top / stride + 1;
      band_.padding.top = geometry.padding.top + rows_above_ * stride;
      band_.output.height = round_up(rows, stride);
      band_.input.height = (band_.output.height - 1 + band_.padding.top) / stride + 1;
    } else {
      rows_above_ = geometry.padding.top;
      band_.output.height = rows;
      band_.input.height = (rows - 1) * stride + reach + 1;
    }
    return band_;
  }

  std::size_t scratch_bytes(std::size_t kernel_bytes) const {
    Carver carver;
    carve(carver, kernel_bytes);
    return is_used_ ? carver.bytes() : kernel_bytes;
  }

  /// False for NHWC images.
  bool is_used() const { return is_used_; }

  /// Calls `run_kernel(input, output, scratch, Part)` for each of the part's bands.
  template <class RunKernel>
  QNPU_NOINLINE void run(const void* input, void* output, void* scratch, Part part,
                         RunKernel run_kernel) const {
    Carver carver(scratch);
    const Scratch own = carve(carver, 0);
    const std::int64_t height = band_.output.height;
    const std::int64_t stride = whole_.stride.height;
    const std::int64_t bands_per_item = divide_up(whole_.output.height, height);
    const Interval bands = part.of(whole_.output.batch * bands_per_item);
    for (std::int64_t band = bands.begin; band < bands.end; ++band) {
      const std::int64_t item = band / bands_per_item;
      const std::int64_t row = band % bands_per_item * height;
      const std::int64_t first_row =
          (whole_.is_transposed ? row / stride : row * stride) - rows_above_;
      gather(static_cast<const std::byte*>(input), item, first_row, own.input);
      run_kernel(own.input, own.output, own.kernel, Part{});
      const std::int64_t target = whole_.output.offset(item, row, 0, 0) * output_size_;
      row_copy(band_.output, whole_.output, smaller(height, whole_.output.height - row),
               output_size_)
          .run(own.output, static_cast<std::byte*>(output) + target);
    }
  }

 private:
  struct Scratch {
    std::byte* input;
    std::byte* output;
    std::byte* kernel;
  };

  Scratch carve(Carver& carver, std::size_t kernel_bytes) const {
    return {carver.take<std::byte>(band_.input.elements() * input_size_),
            carver.take<std::byte>(band_.output.elements() * output_size_),
            carver.take<std::byte>(static_cast<std::int64_t>(kernel_bytes))};
  }

  /// Bands fit the second-level cache, and are high enough that their overlap costs little. An
  /// even number of them suits two threads.
  std::int64_t choose_rows(std::int64_t overlap) const {
    const Image& output = whole_.output;
    const std::int64_t row_elements =
        (whole_.input.elements() + output.elements()) / (output.batch * output.height);
    const std::int64_t fewest =
        larger(divide_up(tuning::conv::fewest_band_pixels, output.width), 4 * overlap);
    // Whole squares of Winograd's method.
    const std::int64_t wanted = tuning::conv::band_elements / row_elements / 4 * 4;
    const std::int64_t bands = divide_up(output.height, larger(wanted, fewest));
    return divide_up(output.height, bands == 1 ? 1 : round_up(bands, 2));
  }

  void gather(const std::byte* input, std::int64_t item, std::int64_t first_row,
              std::byte* band) const {
    const Image& image = band_.input;
    const std::int64_t row_elements = image.width * image.channels;
    const std::int64_t before = clamped<std::int64_t>(-first_row, 0, image.height);
    const std::int64_t end = clamped(whole_.input.height - first_row, before, image.height);
    const void* padding =
        input_size_ == 1 ? static_cast<const void*>(&padding_byte_) : &padding_int16_;
    for (const Interval rows : {Interval{0, before}, Interval{end, image.height}}) {
      if (rows.size() > 0) {
        CopyPlan::make({rows.size() * row_elements}, {0}, {1}, input_size_, isa_)
            .run(padding, band + rows.begin * row_elements * input_size_);
      }
    }
    if (before < end) {
      row_copy(whole_.input, image, end - before, input_size_)
          .run(input + whole_.input.offset(item, first_row + before, 0, 0) * input_size_,
               band + before * row_elements * input_size_);
    }
  }

  CopyPlan row_copy(const Image& from, const Image& to, std::int64_t rows, int element_size) const {
    const auto strides = [](const Image& image) {
      return Strides{image.is_nchw ? 1 : image.channels, image.channel_stride()};
    };
    return CopyPlan::make({rows * from.width, from.channels}, strides(from), strides(to),
                          element_size, isa_);
  }

  ConvGeometry whole_;
  ConvGeometry band_;
  /// The input rows that a band holds above the first that its own rows map to.
  std::int64_t rows_above_ = 0;
  int input_size_ = 1;
  int output_size_ = 1;
  std::int16_t padding_int16_ = 0;
  std::uint8_t padding_byte_ = 0;
  Isa isa_ = Isa::reference;
  bool is_used_ = false;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
