// Pools without vectors.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/common/scalar_stage.hpp"
#include "qnpu/spec/pool.hpp"

namespace qnpu::scalar {

/// `Count` neighbouring channels of one output cell, which lie side by side unless `Count` is 1.
template <int Count, class T>
void pool_channels(const PoolParams& params, const reference::PoolWindow& window, const T* input,
                   T* output) {
  const auto row_step = static_cast<std::ptrdiff_t>(params.input.offset(0, 1, 0, 0));
  const auto column_step = static_cast<std::ptrdiff_t>(params.input.offset(0, 0, 1, 0));
  const auto for_each_code = [&](auto visit) {
    for (auto row = static_cast<std::ptrdiff_t>(window.rows.begin); row < window.rows.end; ++row) {
      for (auto column = static_cast<std::ptrdiff_t>(window.columns.begin);
           column < window.columns.end; ++column) {
        const T* codes = input + row * row_step + column * column_step;
        for (int i = 0; i < Count; ++i) {
          visit(i, codes[i]);
        }
      }
    }
  };
  const Bounds bounds = params.bounds;
  if (params.form == PoolForm::maximum) {
    T largest[Count];
    for (T& code : largest) {
      code = static_cast<T>(bounds.low);
    }
    for_each_code([&](int i, T code) { largest[i] = detail::larger(largest[i], code); });
    for (int i = 0; i < Count; ++i) {
      output[i] = detail::smaller(largest[i], static_cast<T>(bounds.high));
    }
    return;
  }
  std::int32_t sums[Count] = {};
  for_each_code([&](int i, T code) { sums[i] += code; });
  const std::int64_t offset = window.rows.size() * window.columns.size() * params.input_zero_point;
  for (int i = 0; i < Count; ++i) {
    output[i] = static_cast<T>(
        bounds.clamp(reference::average_of_sum(params, sums[i] - offset, window.count)));
  }
}

/// Every channel of the output cells in `range`, counted over batch, rows and columns.
template <class T>
QNPU_NOINLINE void pool(const PoolParams& params, const T* input, T* output, Interval range) {
  const Image& from = params.input;
  const Image& to = params.output;
  // The sum of so many codes fits int32.
  constexpr std::int64_t most_cells = 65535;
  for (std::int64_t pixel = range.begin; pixel < range.end; ++pixel) {
    Cell cell{pixel / to.size().area(), pixel / to.width % to.height, pixel % to.width};
    const reference::PoolWindow window = reference::pool_window(params, cell.row, cell.column);
    const bool is_plain = params.form != PoolForm::sum_reals && window.count > 0 &&
                          window.rows.size() * window.columns.size() <= most_cells;
    const T* codes = input + from.offset(cell.item, 0, 0, 0);
    T* results = output + to.offset(cell.item, cell.row, cell.column, 0);
    const bool in_blocks = is_plain && !from.is_nchw && !to.is_nchw;
    for (; in_blocks && cell.channel + block <= to.channels; cell.channel += block) {
      pool_channels<block>(params, window, codes + cell.channel, results + cell.channel);
    }
    for (; cell.channel < to.channels; ++cell.channel) {
      T* result = results + cell.channel * to.channel_stride();
      if (is_plain) {
        pool_channels<1>(params, window, codes + cell.channel * from.channel_stride(), result);
      } else {
        *result = static_cast<T>(reference::pool_step(params, input, cell).code());
      }
    }
  }
}

}  // namespace qnpu::scalar
