// The kernel of quantize, quantize_float and dequantize for what their typed plans do not take:
// blocks, codes of under 8 bits, small floats, and real numbers in halves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "qnpu/kernels/formats/plan.hpp"
#include "qnpu/spec/quantize_float.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Op>
class LinearKernel {
 public:
  using Params = typename Op::Params;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    const DType element = quantizes ? outputs[0].dtype : inputs[0].dtype;
    const QuantizeRule& rule = params.rule;
    const bool is_onnx = rule.ties_to_even && !rule.reciprocal && !rule.biased;
    if (bits_of(element) > 8 || params.form != RealsForm::usual ||
        (std::is_same_v<Op, Quantize> && !is_onnx)) {
      return false;
    }
    Format format{Op::name(), Scaling::given, element};
    format.rules.nan = NanCode::zero_point;
    if constexpr (std::is_same_v<Op, QuantizeFloat>) {
      format.rules.overflow = params.saturate ? OverflowRule::saturates : OverflowRule::by_type;
    }
    const QuantParams& quant = params.quant;
    for (std::int64_t i = 0; i < larger(quant.scale_count(), quant.zero_point_count()); ++i) {
      scales_.push_back(quant.scale(i));
      zero_points_.push_back(is_float(element) ? 0 : integer_bits(element, quant.zero_point(i)));
    }
    const auto [outer, count, inner] = params.channels;
    elements_ = params.channels.elements();
    is_packed_ = is_packed(element);
    const ScaleGrid by_channel{count, inner, 1, 0, 1, 0};
    runner_.emplace(format, quantizes ? inputs[0].dtype : outputs[0].dtype, isa,
                    quant.block() != 0 && quant.is_per_channel()
                        ? ScaleGrid::of_blocks(count, inner, quant.block())
                        : by_channel);
    return true;
  }

  static std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 4 * elements_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval range = part.of(elements_, runner_->chunk);
    // Given scales are only read.
    auto* scales = reinterpret_cast<std::uint8_t*>(const_cast<float*>(scales_.data()));
    auto* zero_points = const_cast<std::uint8_t*>(zero_points_.data());
    if constexpr (quantizes) {
      auto* codes = static_cast<std::uint8_t*>(out[0].data);
      runner_->encode(in[0].data(), {is_packed_ ? nullptr : codes, scales, zero_points},
                      is_packed_ ? codes : nullptr, range);
    } else {
      const auto* codes = static_cast<const std::uint8_t*>(in[0].data());
      runner_->decode({is_packed_ ? nullptr : codes, scales, zero_points}, codes, out[0].data,
                      range);
    }
  }

 private:
  static constexpr bool quantizes = !std::is_same_v<Op, Dequantize>;

  std::optional<FormatRunner<std::void_t<Op>>> runner_;
  std::vector<float> scales_;
  std::vector<std::uint8_t> zero_points_;
  std::int64_t elements_ = 0;
  bool is_packed_ = false;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
