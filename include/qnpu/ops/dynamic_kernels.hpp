// ONNX's dynamic quantization, on the kernels of quantize and of matmul.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/hybrid/plan.hpp"
#include "qnpu/kernels/matmul/plan.hpp"
#include "qnpu/ops/quantize.hpp"
#include "qnpu/spec/dynamic.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Each run finds the range, and then plans a quantize in its scratch.
template <class Job = RealsJob<Quantize, float, std::uint8_t>>
class DynamicQuantizeKernel {
 public:
  using Params = DynamicQuantize::Params;

  bool prepare(const Params& /*params*/, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    const Shape flat = {inputs[0].elements()};
    return job_.describe({DType::float32, flat}, {DType::uint8, flat, {1.0F, 0}}) &&
           job_.follow(Options{Engine::onnxruntime(), isa}) &&
           with_tier(isa, [&](auto tier) { range_of_ = simd::range_of_floats<decltype(tier)>; });
  }

  std::size_t scratch_bytes() const {
    Carver carver;
    Job(job_).lay_out(carver);
    return carver.bytes();
  }
  std::int64_t cost() const { return 2 * job_.cost(); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    const auto* reals = static_cast<const float*>(in[0].data());
    const std::int64_t count = out[0].elements();
    Job job = job_;
    job.params.quant = Params::quantization_for(range_of_(reals, count));
    if (const float scale = job.params.quant.scale(); !(scale > 0x1p-100F && scale < 0x1p100F)) {
      return Params::run(in, out, part, scratch);
    }
    Carver carver(scratch);
    job.lay_out(carver);
    job.pack();
    job.run(reals, static_cast<std::uint8_t*>(out[0].data), part.of(count));
    Params::write_quantization(job.params.quant, out, part);
  }

 private:
  Job job_;
  RealRange (*range_of_)(const float*, std::int64_t) = nullptr;
};

/// For NCHW images, OIHW weights and one zero point for those. A group's weights are the left side
/// of a product whose right side has a column for each window, so that its rows are the output's
/// planes.
template <class Product = MatMulKernel<>>
class ConvIntegerKernel {
 public:
  using Params = ConvInteger::Params;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    conv_ = params.geometry;
    const Filter& filter = conv_.filter;
    depth_ = filter.depth();
    pixels_ = conv_.output.size().area();
    const Shape left = {conv_.groups, conv_.outputs_per_group(), depth_};
    const Shape right = {conv_.groups, depth_, pixels_};
    const Result<MatMulGeometry> geometry =
        MatMulGeometry::of("conv_integer", left, false, right, false);
    if (!geometry || !conv_.input.is_nchw || !conv_.output.is_nchw ||
        inputs[1].layout != Layout::oihw || input_at(inputs, 3).elements() > 1 ||
        saturating_multiply(conv_.groups * depth_, pixels_) > power_of_two(30)) {
      return false;
    }
    MatMulParams sums{};
    sums.geometry = *geometry;
    sums.right = {1, /*zero_point=*/1};
    sums.gives_sums = true;
    const AnyConstView sides[] = {{nullptr, {inputs[1].dtype, left}},
                                  {nullptr, {inputs[0].dtype, right}}};
    return product_.prepare(sums, sides, outputs, isa);
  }

  std::size_t scratch_bytes() const { return carved_bytes(*this); }
  /// It is not worth cutting up, since each part copies every window.
  static constexpr std::int64_t cost() { return 0; }

  struct Scratch {
    std::uint8_t* windows;
    std::byte* product;
  };

  Scratch carve(Carver& carver) const {
    return {carver.take<std::uint8_t>(conv_.groups * depth_ * pixels_),
            carver.take<std::byte>(static_cast<std::int64_t>(product_.scratch_bytes()))};
  }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    const std::int32_t zero_point = zero_point_at(in, 0, 0);
    const AnyConstView sides[] = {{in[1].data(), in[1].info()}, {own.windows, in[0].info()}};
    for (std::int64_t item = 0; item < conv_.input.batch; ++item) {
      std::uint8_t* windows = own.windows;
      for (std::int64_t channel = 0; channel < conv_.input.channels; ++channel) {
        const std::uint8_t* plane = static_cast<const std::uint8_t*>(in[0].data()) +
                                    conv_.input.offset(item, 0, 0, channel);
        for (std::int64_t tap = 0; tap < conv_.filter.size.area(); ++tap, windows += pixels_) {
          copy_tap(plane, tap, static_cast<std::uint8_t>(zero_point), windows);
        }
      }
      const AnyView sums[] = {
          {static_cast<std::int32_t*>(out[0].data) + conv_.output.offset(item, 0, 0, 0), out[0]}};
      if (conv_.outputs_per_group() == 1) {
        add_taps(in, own.windows, static_cast<std::uint32_t*>(sums[0].data), part.of(conv_.groups));
        continue;
      }
      product_.run_with(zero_point_at(in, 1, 0), {1, zero_point}, Operands(sides), sums, part,
                        own.product);
    }
  }

 private:
  /// A depthwise layer has one row for each group, which would not repay packing its windows.
  void add_taps(const Operands& in, const std::uint8_t* windows, std::uint32_t* sums,
                Interval groups) const {
    const std::uint8_t flip = in[0].info().dtype == DType::int8 ? 128 : 0;
    const std::int32_t zero_point = zero_point_at(in, 0, 0) + flip;
    const std::int32_t weight_zero_point = zero_point_at(in, 1, 0);
    const Elements weights = in[1];
    for (std::int64_t group = groups.begin; group < groups.end; ++group) {
      std::uint32_t* QNPU_RESTRICT plane = sums + group * pixels_;
      std::fill_n(plane, pixels_, 0U);
      for (std::int64_t tap = group * depth_; tap < (group + 1) * depth_; ++tap) {
        const auto weight = static_cast<std::int16_t>(weights[tap] - weight_zero_point);
        const std::uint8_t* codes = windows + tap * pixels_;
        for (std::int64_t i = 0, count = pixels_; i < count; ++i) {
          plane[i] += static_cast<std::uint32_t>(
              static_cast<std::int16_t>((codes[i] ^ flip) - zero_point) * weight);
        }
      }
    }
  }

  /// What one tap meets of a plane, in each window.
  void copy_tap(const std::uint8_t* plane, std::int64_t tap, std::uint8_t padding,
                std::uint8_t* target) const {
    const Size2 size = conv_.output.size();
    const std::int64_t step = conv_.stride.width;
    const std::int64_t shift =
        tap % conv_.filter.size.width * conv_.dilation.width - conv_.padding.left;
    const auto columns_before = [&](std::int64_t edge) {
      return smaller(divide_up(larger<std::int64_t>(edge - shift, 0), step), size.width);
    };
    const std::int64_t first = columns_before(0);
    const std::int64_t stop = columns_before(conv_.input.width);
    std::fill_n(target, pixels_, padding);
    for (std::int64_t row = 0; row < size.height; ++row, target += size.width) {
      const std::int64_t source =
          reference::source_of(row, tap / conv_.filter.size.width, conv_.stride.height,
                               conv_.dilation.height, conv_.padding.top, conv_.input.height, false);
      const std::int64_t start = source * conv_.input.width + shift;
      if (source >= 0 && step == 1 && first < stop) {
        std::copy_n(plane + (start + first), stop - first, target + first);
      }
      for (std::int64_t i = first; source >= 0 && step != 1 && i < stop; ++i) {
        target[i] = plane[start + i * step];
      }
    }
  }

  ConvGeometry conv_;
  Product product_;
  std::int64_t depth_ = 0;
  std::int64_t pixels_ = 0;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
