// Whether Ethos-N runs an operator, without its SDK. The rules are those of the support library
// 6.0.0 (driver stack 25.03), for the operator and for each tensor that it touches.
#pragma once

#include <cstdint>
#include <vector>

#include "qnpu/backends/ethosn/hardware.hpp"
#include "qnpu/backends/ethosn/operation.hpp"

namespace qnpu::backends::ethosn {

/// From worst to best. An estimate-only operator can be costed, but not compiled.
enum class Level : std::uint8_t { unsupported, estimate_only, supported };

constexpr const char* name(Level level) {
  constexpr const char* names[] = {"unsupported", "estimate-only", "supported"};
  return detail::name_at(names, level);
}

struct Verdict {
  Level level = Level::supported;
  /// Every rule that is broken, not only the first.
  Errors reasons;
};

namespace detail {

class Judge {
 public:
  Judge(const Operation& operation, const Hardware& hardware)
      : operation_(operation), hardware_(hardware), input_(operation.inputs.front().shape) {}

  Verdict judge() {
    check_depths();
    if (takes_weights(operation_.kind)) {
      check_scales();
    }
    check_kind();
    return verdict_;
  }

 private:
  /// Unless the rule holds, the level is at most `level`.
  template <class... Values>
  void limit(Level level, bool rule_holds, const char* text, Values... values) {
    if (!rule_holds) {
      verdict_.level = smaller(verdict_.level, level);
      verdict_.reasons.check(unsupported(name(operation_.kind), text, values...));
    }
  }
  template <class... Values>
  void require(bool rule_holds, const char* text, Values... values) {
    limit(Level::unsupported, rule_holds, text, values...);
  }
  template <class... Values>
  void estimate_unless(bool rule_holds, const char* text, Values... values) {
    limit(Level::estimate_only, rule_holds, text, values...);
  }

  void check_kind() {
    const Operation& op = operation_;
    switch (op.kind) {
      case Kind::convolution:
      case Kind::depthwise_convolution:
      case Kind::transpose_convolution:
        return check_convolution();
      case Kind::fully_connected:
        return require(
            op.weights.info.quant.scales.size() == 1 && op.bias.info.quant.scales.size() == 1,
            "weights and bias must have one scale, not one a channel");
      case Kind::max_pool:
        return check_max_pool();
      case Kind::average_pool:
        return check_average_pool();
      case Kind::mean_xy:
        return require(is_mean_plane(), "the plane is {}x{}, and must be 7x7 or 8x8", height(),
                       width());
      case Kind::addition:
      case Kind::multiplication:
        return estimate_unless(input_ == op.inputs.back().shape,
                               "the inputs' shapes differ, and nothing is broadcast");
      case Kind::leaky_relu:
        return estimate_unless(op.alpha > 0 && op.alpha < 1, "alpha {} must lie between 0 and 1",
                               op.alpha);
      case Kind::concatenation:
        estimate_unless(op.axis != 0, "the axis is the batch");
        return check_rescale();
      case Kind::requantize:
        return check_rescale();
      case Kind::split:
        return require(op.axis != 0, "the axis is the batch");
      case Kind::transpose:
        require(op.permutation[0] == 0, "the batch axis moves");
        return check_sram(Level::unsupported, transpose_bytes(input_, op.permutation, hardware_));
      case Kind::padding:
        return check_pads(Level::unsupported);
      case Kind::depth_to_space:
        return estimate_unless(op.block == 2, "the block is {}, and must be 2", op.block);
      case Kind::space_to_depth:
        require(op.block >= 2, "the block is {}, and must be at least 2", op.block);
        check_sram(Level::unsupported, space_to_depth_bytes(input_, op.block, hardware_));
        return estimate_unless(false, "the library can estimate this operator, but not compile it");
      case Kind::resize_nearest:
      case Kind::resize_bilinear:
        return check_resize();
      case Kind::relu:
      case Kind::sigmoid:
      case Kind::tanh:
      case Kind::reshape:
        return;
    }
  }

  void check_depth(const char* role, const Tensor& tensor) {
    require(tensor.shape[2] == 1 || tensor.shape[3] <= most_channels(hardware_),
            "the last extent of {} is {}, and this SRAM takes {} unless the third is 1", role,
            tensor.shape[3], most_channels(hardware_));
  }

  void check_depths() {
    for (const Tensor& input : operation_.inputs) {
      check_depth("an input", input);
    }
    check_depth("the weights", operation_.weights.info);
    for (const Tensor& output : operation_.outputs) {
      check_depth("an output", output);
    }
  }

  void check_sram(Level level, std::int64_t needed) {
    limit(level, needed <= hardware_.sram(), "it needs {} bytes of SRAM, and there are {}", needed,
          hardware_.sram());
  }

  void check_pads(Level level) {
    const Borders& pads = operation_.padding;
    const std::uint32_t most = larger(larger(pads.top, pads.bottom), larger(pads.left, pads.right));
    limit(level, most <= 7, "a side is padded by {}, and the limit is 7", most);
  }

  void check_scales() {
    const std::vector<float>& weights = operation_.weights.info.quant.scales;
    const Quantization& bias = operation_.bias.info.quant;
    // The library does not look at a depthwise bias's zero point.
    estimate_unless(bias.zero_point == 0 || operation_.kind == Kind::depthwise_convolution,
                    "the bias has the zero point {}, and must have 0", bias.zero_point);
    bool bias_is_product = bias.scales.size() == weights.size();
    float largest = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const float product = times(operation_.inputs.front().quant.scales.front(), weights[i]);
      bias_is_product = bias_is_product && bias.scales[i] == product;
      largest = larger(largest, over(product, output_scale()));
    }
    estimate_unless(bias_is_product,
                    "the bias scale must be exactly input scale x weight scale in float32; a bias "
                    "with no scale is given that");
    estimate_unless(largest < 65536, "input x weight / output scale is {}, and must be below 65536",
                    largest);
  }

  /// A rescale runs as a convolution whose one weight is 128, with a multiplier below 1.
  void check_rescale() {
    for (const Tensor& input : operation_.inputs) {
      const float scale = input.quant.scales.front();
      estimate_unless(over(over(scale, 128.0F), output_scale()) < 1,
                      "the input scale {} must be below 128 times the output scale {}", scale,
                      output_scale());
    }
  }

  void check_resize() {
    const TensorShape& output = operation_.outputs.front().shape;
    require(divide_up(output[1], 2) == height() && divide_up(output[2], 2) == width(),
            "the {}x{} plane becomes {}x{}, and each extent n must become 2n or 2n - 1", height(),
            width(), output[1], output[2]);
  }

  void check_convolution() {
    const Xy kernel = operation_.window;
    const Xy stride = operation_.stride;
    const auto is_known = [](std::uint32_t extent) {
      return extent == 2 || (extent % 2 == 1 && extent <= 9);
    };
    estimate_unless(is_known(kernel.x) && is_known(kernel.y),
                    "the kernel is {}x{}, and each extent must be 1, 2, 3, 5, 7 or 9", kernel.y,
                    kernel.x);
    check_pads(Level::estimate_only);
    const bool is_large = kernel.x > 7 || kernel.y > 7;
    if (operation_.kind == Kind::transpose_convolution) {
      estimate_unless(stride == Xy{2, 2}, "the stride is {}x{}, and must be 2x2", stride.y,
                      stride.x);
      estimate_unless(!is_large || operation_.padding != Borders{},
                      "a kernel above 7 needs padding");
      return;
    }
    check_stride_is_1_or_2();
    if (operation_.kind == Kind::convolution) {
      estimate_unless(!is_large || stride == Xy{1, 1}, "a kernel above 7 needs stride 1");
      return;
    }
    const Tensor& weights = operation_.weights.info;
    require(!weights.quant.axis || weights.shape[3] == 1,
            "scales follow the input channels, so per-channel weights need multiplier 1, not {}",
            weights.shape[3]);
    estimate_unless(weights.shape[3] == 1 || weights.shape[2] == 1,
                    "the channel multiplier {} needs one input channel, not {}", weights.shape[3],
                    weights.shape[2]);
    estimate_unless(kernel.x == kernel.y, "the kernel is {}x{}, and must be square", kernel.y,
                    kernel.x);
    estimate_unless(kernel != Xy{1, 1} || stride == Xy{1, 1}, "a 1x1 kernel needs stride 1");
  }

  void check_stride_is_1_or_2() {
    const Xy stride = operation_.stride;
    estimate_unless(stride == Xy{1, 1} || stride == Xy{2, 2},
                    "the stride is {}x{}, and must be 1x1 or 2x2", stride.y, stride.x);
  }

  void check_max_pool() {
    const Xy window = operation_.window;
    check_stride_is_1_or_2();
    if (operation_.stride == Xy{1, 1}) {
      check_max_pool_of_stride_1();
    } else if (operation_.stride == Xy{2, 2}) {
      check_max_pool_of_stride_2();
    }
    estimate_unless(height() >= window.y && width() >= window.x,
                    "the {}x{} plane is smaller than the {}x{} window", height(), width(), window.y,
                    window.x);
  }

  void check_max_pool_of_stride_1() {
    const Xy window = operation_.window;
    const Borders& pads = operation_.padding;
    const Xy more{window.x / 2, window.y / 2};
    const Xy less{(window.x - 1) / 2, (window.y - 1) / 2};
    const bool is_same = pads == Borders{less.y, more.y, less.x, more.x} ||
                         pads == Borders{more.y, less.y, more.x, less.x} ||
                         pads == Borders{more.y, more.y, more.x, more.x};
    const std::uint32_t extent = larger(window.x, window.y);
    estimate_unless(
        (pads == Borders{} && extent <= 9) || (is_same && extent <= 17),
        "at stride 1 the window, here {}x{}, is unpadded up to 9 or same-padded up to 17", window.y,
        window.x);
    const std::uint32_t pooled = larger(window.x > 1 ? width() : 0, window.y > 1 ? height() : 0);
    estimate_unless(pooled <= longest_pooled_axis(hardware_),
                    "at stride 1 a pooled axis, here {} long, may be {} long with this SRAM",
                    pooled, longest_pooled_axis(hardware_));
  }

  void check_max_pool_of_stride_2() {
    const Xy window = operation_.window;
    const bool is_padded = operation_.padding == Borders{0, 1, 0, 1};
    const bool is_known = window.x == window.y && window.x <= 3 &&
                          (operation_.padding == Borders{} || (is_padded && window.x > 1));
    estimate_unless(is_known,
                    "at stride 2 the window, here {}x{}, is 1x1 unpadded, or 2x2 or 3x3 with no "
                    "padding or 1 at the bottom and right",
                    window.y, window.x);
    if (is_known && window.x > 1) {
      // The last window must end on the last cell, padding included.
      const std::uint32_t parity = (window.x + (is_padded ? 1 : 0)) % 2;
      estimate_unless(height() % 2 == parity && width() % 2 == parity,
                      "with this window and padding both extents of the {}x{} plane must be {}",
                      height(), width(), parity == 0 ? "even" : "odd");
      estimate_unless(window.x == 2 || width() <= 417,
                      "the width is {}, and a 3x3 window at stride 2 allows 417", width());
    }
  }

  void check_average_pool() {
    const Operation& op = operation_;
    if (op.window == Xy{3, 3} && op.stride == Xy{1, 1} && op.padding == Borders{1, 1, 1, 1}) {
      check_sram(Level::estimate_only, average_pool_bytes(input_, hardware_));
      return;
    }
    estimate_unless(
        op.window == Xy{width(), height()} && op.padding == Borders{} && is_mean_plane(),
        "the window, here {}x{}, must be a whole unpadded 7x7 or 8x8 plane, or 3x3 with "
        "stride 1 and padding 1",
        op.window.y, op.window.x);
  }

  std::uint32_t height() const { return input_[1]; }
  std::uint32_t width() const { return input_[2]; }
  bool is_mean_plane() const { return height() == width() && (width() == 7 || width() == 8); }
  float output_scale() const { return operation_.outputs.front().quant.scales.front(); }

  const Operation& operation_;
  Hardware hardware_;
  TensorShape input_;
  Verdict verdict_;
};

}  // namespace detail

/// The level of what `to_operation` gave. An operator that did not convert is unsupported, for the
/// reasons that it did not.
inline Verdict support(const Converted<Operation>& operation, const Hardware& hardware = {}) {
  Errors errors = operation.errors();
  errors.check(check_hardware(hardware));
  if (!errors.empty()) {
    return {Level::unsupported, errors};
  }
  return detail::Judge(*operation, hardware).judge();
}

}  // namespace qnpu::backends::ethosn
