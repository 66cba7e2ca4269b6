// Finds an `AffineSum` that gives an 8-bit add or sub for every pair of codes.
//
// The engine and the formula both stay within a narrow window of the real sum. So they can differ
// only on the few pairs whose real sum is that near to a step, and the reference is asked about
// those. Where no formula fits, the plan takes the estimate.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "qnpu/kernels/binary/job.hpp"
#include "qnpu/spec/binary.hpp"

namespace qnpu::detail {

class AffineSumFit {
 public:
  AffineSumFit(const simd::RealSum& sum, const BinaryParams& params, DType input)
      : params_(params),
        sum_(sum, params, input),
        centre_(sum_.centre + (sum.offset + sum.negative_offset) / 2),
        window_(sum.error + simd::absolute(sum.offset - sum.negative_offset) / 2 + most_miss +
                0x1p-22) {}

  bool find(simd::AffineSum& affine) {
    const double total = sum_.weights[0] + sum_.weights[1];
    if (window_ > 0x1p-10 || total > 32 || !find_near_pairs()) {
      return false;
    }
    int shift = 12;
    while ((128 * total + simd::absolute(centre_)) * two_to_the(shift) > 32000) {
      --shift;
    }
    // Coarse weights that are further off leave larger rests, which fewer fine ones can match.
    for (int distance = 0; distance < 8; ++distance) {
      for (int first = 0; first <= distance; ++first) {
        const int second = distance - first;
        if (fit(shift, {-first, -second}, affine) || fit(shift, {first + 1, second + 1}, affine)) {
          return true;
        }
      }
    }
    return false;
  }

 private:
  /// How far a formula may lie from the real sum, in steps.
  static constexpr double most_miss = 0x1p-13;
  /// Of the two fine weights together. It leaves their sum some room for a bias.
  static constexpr int most_fine = 250;
  /// Equal scales put up to 256 pairs at one sum.
  static constexpr int most_near_pairs = 512;

  struct NearPair {
    std::int8_t codes[2];
    /// The step that the pair is near to, and whether it takes it.
    std::int8_t step;
    bool is_up;
  };

  using Fraction = simd::Fraction;

  static std::int32_t floor_of(double value) {
    const auto whole = static_cast<std::int32_t>(value);
    return value < whole ? whole - 1 : whole;
  }

  double real_sum(const std::int8_t (&codes)[2]) const {
    return codes[0] * sum_.weights[0] + codes[1] * sum_.weights[1] + centre_;
  }

  /// Sorts the second operand's fractions into buckets, where each first code looks for those that
  /// make its own nearly whole.
  bool find_near_pairs() {
    const auto fraction_of = [](double real) {
      return static_cast<std::uint32_t>(static_cast<std::int64_t>(real * 0x1p32));
    };
    constexpr int bucket_shift = 21;
    constexpr std::uint32_t buckets = 1U << (32 - bucket_shift);
    // Codes are counted from 1 here, and 0 ends a bucket's list.
    std::uint16_t heads[buckets] = {};
    std::uint16_t next[257];
    const std::uint32_t slopes[] = {fraction_of(sum_.weights[0]), fraction_of(sum_.weights[1])};
    for (std::uint16_t second = 1; second <= 256; ++second) {
      std::uint16_t& head = heads[second * slopes[1] >> bucket_shift];
      next[second] = head;
      head = second;
    }
    const std::uint32_t width = fraction_of(2 * window_);
    std::uint32_t least = 129 * (slopes[0] + slopes[1]) - fraction_of(centre_ + window_);
    for (int first = 1; first <= 256; ++first) {
      least -= slopes[0];
      const std::uint32_t end = (((least + width) >> bucket_shift) + 1) % buckets;
      for (std::uint32_t at = least >> bucket_shift; at != end; at = (at + 1) % buckets) {
        for (std::uint16_t second = heads[at]; second != 0; second = next[second]) {
          if (second * slopes[1] - least <= width && !note(first - 129, second - 129)) {
            return false;
          }
        }
      }
    }
    for (int i = 0; i < count_; ++i) {
      NearPair& pair = pairs_[i];
      const std::int32_t code = reference::binary_code(params_, sum_.code_of(0, pair.codes[0]),
                                                       sum_.code_of(1, pair.codes[1]));
      pair.is_up = code - simd::origin_of(params_.stage.bounds) >= pair.step;
    }
    return true;
  }

  /// Keeps a pair unless the clamp hides its step. False if there is no room.
  bool note(int first, int second) {
    NearPair pair{{static_cast<std::int8_t>(first), static_cast<std::int8_t>(second)}, 0, false};
    const Bounds bounds = params_.stage.bounds;
    const std::int32_t step = floor_of(real_sum(pair.codes) + 0.5);
    if (step <= -128 || step > bounds.high - simd::origin_of(bounds)) {
      return true;
    }
    if (count_ == most_near_pairs) {
      return false;
    }
    pair.step = static_cast<std::int8_t>(step);
    pairs_[count_++] = pair;
    return true;
  }

  /// Its `earlier` and `later` are the nearest fractions on either side of a value from 0 to 1.
  static simd::Convergents neighbours_of(double value) {
    for (simd::Convergents fractions{value};;) {
      const int most = (most_fine - fractions.earlier.denominator) / fractions.later.denominator;
      const int term = fractions.term(most + 1);
      fractions.advance(smaller(term, most));
      if (term > most || term == 0) {
        return fractions;
      }
    }
  }

  /// With coarse weights that are `changes` away from the real ones, rounded down.
  bool fit(int shift, const int (&changes)[2], simd::AffineSum& affine) const {
    const double unit = two_to_the(shift);
    int coarse[2];
    double rests[2];
    for (int i = 0; i < 2; ++i) {
      coarse[i] = floor_of(sum_.weights[i] * unit) + changes[i];
      rests[i] = sum_.weights[i] * unit - coarse[i];
    }
    const double rest = rests[0] + rests[1];
    // The fine weights add up to over half of the most, which bounds what their bias adds.
    const double reach = 128 * (coarse[0] + coarse[1]) + simd::absolute(centre_) * unit +
                         264 * simd::absolute(rest) + 8;
    if (coarse[0] < 0 || coarse[1] < 0 || simd::absolute(rest) < 0x1p-7 || reach > 32767) {
      return false;
    }
    affine.flips = sum_.flips;
    affine.coarse = {{static_cast<std::uint8_t>(coarse[0]), static_cast<std::uint8_t>(coarse[1])}};
    affine.shift = static_cast<std::int16_t>(shift);
    const simd::Convergents shares = neighbours_of(rests[0] / rest);
    for (const Fraction share : {shares.earlier, shares.later}) {
      if (share.denominator > 0 && share.numerator <= share.denominator) {
        set_fine_weights(share, rest, affine);
        if (fit_biases(affine)) {
          return true;
        }
      }
    }
    return false;
  }

  /// Gives the first operand its `share` of `rest`, and the second what is left.
  static void set_fine_weights(Fraction share, double rest, simd::AffineSum& affine) {
    const int times = most_fine / share.denominator;
    affine.fine = {{static_cast<std::uint8_t>(times * share.numerator),
                    static_cast<std::uint8_t>(times * (share.denominator - share.numerator))}};
    double factor = rest * 65536 / (times * share.denominator);
    for (affine.fine_shift = 0; simd::absolute(factor) < 16383; factor *= 2) {
      ++affine.fine_shift;
    }
    affine.factor = static_cast<std::int16_t>(simd::nearest_whole(factor));
  }

  bool fit_biases(simd::AffineSum& affine) const {
    const double unit = two_to_the(affine.shift);
    const double factor = affine.factor * two_to_the(-16 - affine.fine_shift);
    const double weights[] = {affine.coarse.of[0] + affine.fine.of[0] * factor,
                              affine.coarse.of[1] + affine.fine.of[1] * factor};
    // The range of `bias + fine_bias * factor`. All of these sums are exact.
    const double slack =
        most_miss * unit - 128 * (simd::absolute(weights[0] - sum_.weights[0] * unit) +
                                  simd::absolute(weights[1] - sum_.weights[1] * unit));
    double low = centre_ * unit - slack;
    double end = centre_ * unit + slack;
    for (int i = 0; i < count_ && low < end; ++i) {
      const NearPair& pair = pairs_[i];
      const double needed =
          pair.step * unit - pair.codes[0] * weights[0] - pair.codes[1] * weights[1];
      low = pair.is_up ? larger(low, needed) : low;
      end = pair.is_up ? end : smaller(end, needed);
    }
    const double middle = (low + end) / 2;
    const double room = 32767 - 128 * (affine.fine.of[0] + affine.fine.of[1]);
    for (int bias = floor_of(middle) - 3; bias <= middle + 4 && low < end; ++bias) {
      const double fine_bias = simd::nearest_whole((middle - bias) / factor);
      const double both = bias + fine_bias * factor;
      if (both >= low && both < end && simd::absolute(fine_bias) <= room) {
        affine.bias = static_cast<std::int16_t>(bias);
        affine.fine_bias = static_cast<std::int16_t>(fine_bias);
        return true;
      }
    }
    return false;
  }

  const BinaryParams& params_;
  simd::FlippedSum sum_;
  double centre_;
  /// Beyond this far from a step, the engine and any formula agree.
  double window_;
  NearPair pairs_[most_near_pairs];
  int count_ = 0;
};

}  // namespace qnpu::detail
