// Cuts arg_max and arg_min into blocks for their kernels. Short rows are transposed first, so that
// each lane searches a row of its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/arg_extreme/job.hpp"
#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/spec/arg_extreme.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/arg_extreme/run.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Transpose = CopyPlan>
class ArgExtremeKernel {
 public:
  using Params = ArgExtremeParams;

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    params_ = params;
    isa_ = isa;
    job_ = {inputs[0].dtype, params.count, params.is_minimum ? -1 : 0};
    if (!is_activation_type(job_.input) || params.count > simd::ArgJob::most_count) {
      return false;
    }
    if (transposes()) {
      whole_block_ = transposition(block);
      last_block_ = transposition(params.outer % block);
    }
    return true;
  }

  std::size_t scratch_bytes() const {
    return transposes() ? static_cast<std::size_t>(block * params_.count * size_of(job_.input)) : 0;
  }
  std::int64_t cost() const { return 4 * params_.outer * params_.count * params_.inner; }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    const auto* input = static_cast<const std::byte*>(in[0].data());
    const std::int64_t inner = params_.inner;
    const Interval range = part.of(params_.outer * inner, block);
    for (std::int64_t position = range.begin; position < range.end;) {
      const std::int64_t column = position % inner;
      const std::int64_t width =
          smaller(smaller(block, range.end - position), inner == 1 ? block : inner - column);
      const std::byte* first =
          input + ((position - column) * params_.count + column) * size_of(job_.input);
      std::int32_t found[block];
      search(first, width, found, scratch);
      store(found, width, out[0], position);
      position += width;
    }
  }

 private:
  /// Results at a time. Their transposed rows stay in the first-level cache.
  static constexpr std::int64_t block = 256;

  bool transposes() const { return params_.inner == 1 && params_.count < 64; }

  Transpose transposition(std::int64_t rows) const {
    return Transpose::make({params_.count, rows}, {1, params_.count}, {rows, 1},
                           size_of(job_.input), isa_);
  }

  void search(const std::byte* first, std::int64_t width, std::int32_t* found,
              void* scratch) const {
    with_tier(isa_, [&](auto tier) {
      using Tier = decltype(tier);
      if (transposes()) {
        (width == block ? whole_block_ : last_block_).run(first, scratch);
        simd::arg_of_columns<Tier>(job_, scratch, width, width, found);
      } else if (params_.inner == 1) {
        simd::arg_of_rows<Tier>(job_, first, width, found);
      } else {
        simd::arg_of_columns<Tier>(job_, first, params_.inner, width, found);
      }
    });
  }

  static void store(const std::int32_t* found, std::int64_t width, const AnyView& output,
                    std::int64_t position) {
    if (output.dtype == DType::int32) {
      std::copy_n(found, width, static_cast<std::int32_t*>(output.data) + position);
    } else {
      std::copy_n(found, width, static_cast<std::int64_t*>(output.data) + position);
    }
  }

  Params params_;
  simd::ArgJob job_;
  Isa isa_ = Isa::reference;
  Transpose whole_block_;
  Transpose last_block_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
