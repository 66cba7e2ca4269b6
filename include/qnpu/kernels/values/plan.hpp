// The kernels of the functions of one element, of cast and of select. The other two plans hold
// those of two elements, and those along axes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/kernels/values/plan_lines.hpp"
#include "qnpu/kernels/values/plan_pairs.hpp"
#include "qnpu/spec/cast.hpp"
#include "qnpu/spec/function.hpp"
#include "qnpu/spec/gather.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/common/run_byte_map.hpp"
#include "qnpu/kernels/values/run.hpp"
#include "qnpu/kernels/values/run_rows.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// A function of 8-bit codes is a table. One of int16 codes is its straight pieces, or a table too
/// where the tensor is large enough to repay that.
template <class Deferred = void>
class FunctionKernel {
 public:
  using Params = FunctionParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    constexpr std::int64_t int16_codes = 65536;
    const DType dtype = inputs[0].dtype;
    isa_ = isa;
    elements_ = inputs[0].elements();
    const auto result = [&](std::size_t bits) {
      return params.of_code(wrapped_to(dtype, bits)).code();
    };
    if (size_of(dtype) == 1) {
      for (std::size_t i = 0; i < 256; ++i) {
        bytes_.table[i] = static_cast<std::uint8_t>(result(i));
      }
      return true;
    }
    if (params.form == FunctionForm::interpolated) {
      for (const std::int16_t* knot = params.curve.knots; pieces_.size() < 512; ++knot) {
        const auto rise = static_cast<std::int16_t>(knot[1] - knot[0]);
        pieces_.push_back(rise * 65536 + static_cast<std::uint16_t>(knot[0]));
      }
      return true;
    }
    while (dtype == DType::int16 && elements_ >= int16_codes / 4 && words_.size() < int16_codes) {
      words_.push_back(static_cast<std::int16_t>(result(words_.size())));
    }
    return !words_.empty();
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return (pieces_.empty() && words_.empty() ? 2 : 16) * elements_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval range = part.of(elements_, memory_alignment);
    const auto* words = static_cast<const std::int16_t*>(in[0].data());
    auto* results = static_cast<std::int16_t*>(out[0].data);
    if (const std::int16_t* table = words_.data(); !words_.empty()) {
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        results[i] = table[static_cast<std::uint16_t>(words[i])];
      }
      return;
    }
    with_tier(isa_, [&](auto tier) {
      using Tier = decltype(tier);
      if (pieces_.empty()) {
        simd::map_bytes<Tier>(bytes_, static_cast<const std::uint8_t*>(in[0].data()) + range.begin,
                              static_cast<std::uint8_t*>(out[0].data) + range.begin, range.size());
      } else {
        simd::follow_pieces<Tier>(pieces_.data(), words + range.begin, results + range.begin,
                                  range.size());
      }
    });
  }

 private:
  Isa isa_ = Isa::reference;
  std::int64_t elements_ = 0;
  simd::ByteMap bytes_ = {};
  std::vector<std::int32_t> pieces_;
  std::vector<std::int16_t> words_;
};

template <class Deferred = void>
class CastKernel {
 public:
  using Params = CastParams;

  bool prepare(const Params& /*params*/, Inputs inputs, Outputs outputs, Isa isa) {
    isa_ = isa;
    elements_ = inputs[0].elements();
    return contains(ports::wide_codes.set, inputs[0].dtype) &&
           contains(type_set<DType::int32, DType::float32>, outputs[0].dtype);
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 4 * elements_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval range = part.of(elements_, memory_alignment);
    const DType from = in[0].info().dtype;
    with_tier(isa_, [&](auto tier) {
      simd::widen_codes<decltype(tier)>(
          from, static_cast<const std::byte*>(in[0].data()) + range.begin * size_of(from),
          out[0].dtype, static_cast<std::int32_t*>(out[0].data) + range.begin, range.size());
    });
  }

 private:
  Isa isa_ = Isa::reference;
  std::int64_t elements_ = 0;
};

/// For elements of one byte, of which the first or the second input has the output's shape.
template <class Runs = Broadcast>
class SelectKernel {
 public:
  using Params = SelectParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    isa_ = isa;
    elements_ = params.shape.elements();
    is_first_whole_ = inputs[1].shape == params.shape;
    const Shape& other = inputs[is_first_whole_ ? 2 : 1].shape;
    // The runs take operands of one shape for whole.
    if (size_of(inputs[1].dtype) != 1 || inputs[is_first_whole_ ? 1 : 2].shape != params.shape ||
        (inputs[0].shape == other && other != params.shape)) {
      return false;
    }
    runs_ = {inputs[0].shape, other, params.shape};
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 3 * elements_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const auto bytes = [&](std::size_t input) {
      return static_cast<const std::uint8_t*>(in[input].data());
    };
    const auto apply = [&](const std::uint8_t* tests, const std::uint8_t* other,
                           std::int64_t position, std::int64_t count) {
      const std::uint8_t* whole = bytes(is_first_whole_ ? 1 : 2) + position;
      with_tier(isa_, [&](auto tier) {
        simd::select_of_bytes<decltype(tier)>(
            tests, is_first_whole_ ? whole : other, is_first_whole_ ? other : whole,
            static_cast<std::uint8_t*>(out[0].data) + position, count);
      });
    };
    runs_.for_each_run(bytes(0), bytes(is_first_whole_ ? 2 : 1),
                       part.of(elements_, memory_alignment), apply);
  }

 private:
  Runs runs_;
  Isa isa_ = Isa::reference;
  std::int64_t elements_ = 0;
  bool is_first_whole_ = true;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
