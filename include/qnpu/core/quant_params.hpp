// How codes stand for real numbers: real = scale x (code - zero_point).
#pragma once

#include <cstdint>
#include <string_view>  // The lightest header with std::data and std::size.

#include "qnpu/core/float.hpp"

namespace qnpu {

/// One scale and zero point for the tensor, for each channel, or for each block. Lists belong to
/// the caller and are not copied.
class QuantParams {
 public:
  /// No quantization: floats, a bias, or data that is only moved.
  constexpr QuantParams() = default;

  constexpr QuantParams(float scale, std::int32_t zero_point)
      : scale_(scale), zero_point_(zero_point), scale_count_(1) {}

  /// One zero point may serve all scales, and none means 0. `axis` may be negative.
  static constexpr QuantParams per_channel(int axis, const float* scales, std::int64_t scale_count,
                                           const std::int32_t* zero_points,
                                           std::int64_t zero_point_count) {
    QuantParams params;
    params.is_list_ = true;
    params.axis_ = axis;
    params.scales_ = scales;
    params.scale_count_ = scales != nullptr ? scale_count : 0;
    if (zero_points != nullptr && zero_point_count != 0) {
      params.zero_points_ = zero_points;
      params.zero_point_count_ = zero_point_count;
    }
    return params;
  }

  template <class Scales, class ZeroPoints,
            class = decltype(std::data(std::declval<const ZeroPoints&>()))>
  static constexpr QuantParams per_channel(int axis, const Scales& scales,
                                           const ZeroPoints& zero_points) {
    return per_channel(axis, std::data(scales), static_cast<std::int64_t>(std::size(scales)),
                       std::data(zero_points), static_cast<std::int64_t>(std::size(zero_points)));
  }

  template <class Scales>
  static constexpr QuantParams per_channel(int axis, const Scales& scales,
                                           std::int32_t zero_point = 0) {
    const auto count = static_cast<std::int64_t>(std::size(scales));
    return per_channel(axis, std::data(scales), count, nullptr, 0).with_zero_point(zero_point);
  }

  // A temporary list would be gone before its use.
  template <class Scales, class ZeroPoints = std::int32_t>
  static QuantParams per_channel(int, const Scales&&, const ZeroPoints& = {}) = delete;
  template <class Scales, class ZeroPoints,
            class = decltype(std::data(std::declval<const ZeroPoints&>()))>
  static QuantParams per_channel(int, const Scales&, const ZeroPoints&&) = delete;

  constexpr bool empty() const { return scale_count_ == 0 && !is_list_; }
  /// Whether there are several, which holds for blocks too.
  constexpr bool is_per_channel() const { return scale_count_ > 1 || zero_point_count_ > 1; }
  /// Whether it was given as a list, even of one entry. PyTorch's arithmetic depends on that.
  constexpr bool is_list() const { return is_list_; }
  constexpr int axis() const { return axis_; }
  /// 0 unless the scales go by blocks.
  constexpr std::int32_t block() const { return block_; }
  constexpr std::int64_t scale_count() const { return scale_count_; }
  constexpr std::int64_t zero_point_count() const { return zero_point_count_; }

  constexpr float scale(std::int64_t channel = 0) const {
    return is_list_ && scale_count_ > 0 ? scales_[scale_count_ > 1 ? channel : 0] : scale_;
  }
  constexpr std::int32_t zero_point(std::int64_t channel = 0) const {
    return zero_points_ != nullptr ? zero_points_[zero_point_count_ > 1 ? channel : 0]
                                   : zero_point_;
  }

  /// `scale_count()` and `zero_point_count()` values, in the lists or in this object.
  constexpr const float* scale_data() const { return is_list_ ? scales_ : &scale_; }
  constexpr const std::int32_t* zero_point_data() const {
    return zero_points_ != nullptr ? zero_points_ : &zero_point_;
  }

  /// The lists themselves, or null where a single value is held inline.
  constexpr const float* scales() const { return scales_; }
  constexpr const std::int32_t* zero_points() const { return zero_points_; }

  constexpr QuantParams with_axis(int axis) const {
    QuantParams moved = *this;
    moved.axis_ = axis;
    return moved;
  }

  /// The lists as one entry for every `length` elements along the axis, in row-major order, as ONNX
  /// has them. The last block of a row may be short.
  constexpr QuantParams in_blocks(std::int32_t length) const {
    QuantParams blocked = *this;
    blocked.block_ = length;
    return blocked;
  }

  /// The same scales with one zero point for all channels.
  constexpr QuantParams with_zero_point(std::int32_t zero_point) const {
    QuantParams changed = *this;
    changed.zero_points_ = nullptr;
    changed.zero_point_count_ = 1;
    changed.zero_point_ = zero_point;
    return changed;
  }

  /// Compares the values, not where they are kept.
  friend constexpr bool operator==(const QuantParams& left, const QuantParams& right) {
    const std::int64_t channels = detail::larger(left.scale_count_, left.zero_point_count_);
    bool same = left.scale_count_ == right.scale_count_ &&
                channels == detail::larger(right.scale_count_, right.zero_point_count_) &&
                (channels == 1 || (left.axis_ == right.axis_ && left.block_ == right.block_));
    for (std::int64_t i = 0; same && i < left.scale_count_; ++i) {
      same = detail::bit_cast<std::uint32_t>(left.scale(i)) ==
             detail::bit_cast<std::uint32_t>(right.scale(i));
    }
    const bool lists_agree = left.zero_point_count_ == right.zero_point_count_ ||
                             left.zero_point_count_ == 1 || right.zero_point_count_ == 1;
    same = same && lists_agree;
    for (std::int64_t i = 0;
         same && i < detail::larger(left.zero_point_count_, right.zero_point_count_); ++i) {
      same = left.zero_point(i) == right.zero_point(i);
    }
    return same;
  }
  friend constexpr bool operator!=(const QuantParams& left, const QuantParams& right) {
    return !(left == right);
  }

 private:
  float scale_ = 1;
  std::int32_t zero_point_ = 0;
  int axis_ = 0;
  std::int32_t block_ = 0;
  bool is_list_ = false;
  const float* scales_ = nullptr;
  const std::int32_t* zero_points_ = nullptr;
  std::int64_t scale_count_ = 0;
  std::int64_t zero_point_count_ = 1;
};

}  // namespace qnpu
