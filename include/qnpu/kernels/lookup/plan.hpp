// A table of bytes goes to the kernel that maps bytes. One of int16 is a plain loop over a copy,
// since two loads an element are all of its cost.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/lookup.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/common/run_byte_map.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Derived = LookupParams>
class LookupKernel {
 public:
  using Params = Derived;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    isa_ = isa;
    count_ = inputs[0].shape.elements();
    maps_bytes_ = is_8_bit(params.input);
    if (!maps_bytes_) {
      std::memcpy(entries_, inputs[1].data, sizeof(entries_));
      return true;
    }
    const int first = params.input == DType::int8 ? 128 : 0;
    for (int i = 0; i < 256; ++i) {
      map_.table[i ^ first] = static_cast<const std::uint8_t*>(inputs[1].data)[i];
    }
    return true;
  }

  static std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return count_ * (maps_bytes_ ? 2 : 16); }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval range = part.of(count_, memory_alignment);
    if (maps_bytes_) {
      with_tier(isa_, [&](auto tier) {
        simd::map_bytes<decltype(tier)>(
            map_, static_cast<const std::uint8_t*>(in[0].data()) + range.begin,
            static_cast<std::uint8_t*>(out[0].data) + range.begin, range.size());
      });
      return;
    }
    const auto* codes = static_cast<const std::int16_t*>(in[0].data());
    auto* results = static_cast<std::int32_t*>(out[0].data);
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      results[i] = interpolated_entry(entries_, codes[i]);
    }
  }

 private:
  Isa isa_ = Isa::reference;
  std::int64_t count_ = 0;
  bool maps_bytes_ = true;
  simd::ByteMap map_ = {};
  std::int16_t entries_[513] = {};
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
