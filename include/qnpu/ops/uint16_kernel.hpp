// Quantize and dequantize for uint16, whose codes are those of int16 with the top bit flipped.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/ops/quantize.hpp"
#include "qnpu/spec/operands.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Op>
class Uint16Kernel {
 public:
  using Params = typename Op::Params;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    const QuantParams& quant = params.quant;
    // Where the zero point is added before rounding, its size decides ties.
    if ((quantizes ? outputs[0].dtype : inputs[0].dtype) != DType::uint16 ||
        (quantizes ? inputs[0].dtype : outputs[0].dtype) != DType::float32 ||
        quant.is_per_channel() || params.form != RealsForm::usual || params.rule.biased) {
      return false;
    }
    elements_ = inputs[0].elements();
    job_.isa = isa;
    job_.params = {{1, 1, chunk},
                   {quant.scale(), quant.zero_point() - flip},
                   bounds_of(DType::int16),
                   params.rule};
    if (!Memory::heap().carve(Op::name(), block_, [&](Carver& carver) { job_.lay_out(carver); })) {
      return false;
    }
    job_.pack();
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 4 * elements_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval range = part.of(elements_, memory_alignment);
    for (std::int64_t first = range.begin; first < range.end; first += chunk) {
      const std::int64_t count = smaller(chunk, range.end - first);
      const auto bytes = static_cast<std::size_t>(count) * sizeof(std::int16_t);
      std::int16_t codes[chunk] = {};
      if constexpr (quantizes) {
        job_.run(static_cast<const float*>(in[0].data()) + first, codes, {0, count});
        flip_all(codes);
        std::memcpy(static_cast<std::uint16_t*>(out[0].data) + first, codes, bytes);
      } else {
        std::memcpy(codes, static_cast<const std::uint16_t*>(in[0].data()) + first, bytes);
        flip_all(codes);
        job_.run(codes, static_cast<float*>(out[0].data) + first, {0, count});
      }
    }
  }

 private:
  static constexpr bool quantizes = std::is_same_v<Op, Quantize>;
  static constexpr std::int64_t chunk = 1024;
  static constexpr std::int32_t flip = 32768;

  /// A loop of a fixed length becomes vector code at -O2 too.
  static void flip_all(std::int16_t (&codes)[chunk]) {
    for (std::int16_t& code : codes) {
      code = static_cast<std::int16_t>(code ^ -flip);
    }
  }

  std::conditional_t<quantizes, RealsJob<Op, float, std::int16_t>,
                     RealsJob<Op, std::int16_t, float>>
      job_;
  Block block_;
  std::int64_t elements_ = 0;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
