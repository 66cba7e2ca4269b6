// Other ways to make one code of a pool's window.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "qnpu/check/estimate/sample.hpp"

namespace qnpu::detail::estimate {

class PoolCandidates {
 public:
  PoolCandidates(const Sums& sums, const Propose& propose)
      : sums_(sums),
        given_(*sums.products),
        pool_(given_.pool.value_or(PoolParams{})),
        dtype_(sums.trial->call.inputs[0].info().dtype),
        propose_(propose) {}

  void run() const {
    const bool is_maximum = pool_.form == PoolForm::maximum;
    Products own = given_;
    own.pool = pool_;
    own.pool->form = is_maximum ? PoolForm::divide_codes : PoolForm::maximum;
    propose_(sums_.with(own, {"attribute", "kind",
                              is_maximum ? "The kernel takes the average: this is a max pool."
                                         : "The kernel takes the maximum: this is an average pool.",
                              3}));
    if (is_maximum) {
      maxima();
      return;
    }
    // A kernel sums either the codes, or their distances from the zero point.
    for (const Index origin : distinct({0, given_.zero_point})) {
      divisors(origin);
      reciprocals(origin);
      widths(origin);
    }
    const Index span = power_of_two(bits_of(dtype_));
    const Index lowest_misread = dtype_ == DType::uint8 ? -span / 2 : 0;
    add(input_signedness_fault(),
        [=, pool = pool_, dtype = dtype_](const Codes& cells, Index count) {
          Index total = 0;
          for (const Index code : cells) {
            total += wrapped_index(code - lowest_misread, span) + lowest_misread;
          }
          return in_type(divide(total, count, pool.direction), dtype);
        });
  }

 private:
  void add(const Fault& fault, Reduce reduce) const {
    Products own = given_;
    own.reduce = std::move(reduce);
    propose_(sums_.with(std::move(own), fault));
  }

  static Index total_from(Index origin, const Codes& cells) {
    return std::accumulate(cells.begin(), cells.end(), Index{0}) - origin * cells.count();
  }

  /// `rank` orders the codes as the kernel does.
  template <class Rank>
  void add_maximum(const Fault& fault, Rank rank) const {
    add(fault, [rank](const Codes& cells, Index) {
      return *std::max_element(cells.begin(), cells.end(),
                               [&](Index one, Index other) { return rank(one) < rank(other); });
    });
  }

  void maxima() const {
    add_maximum({"attribute", "kind", "The kernel takes the minimum: this is a max pool.", 4},
                [](Index code) { return -code; });
    add_maximum(input_signedness_fault(), [dtype = dtype_](Index code) {
      return in_type(code ^ power_of_two(bits_of(dtype) - 1), dtype);
    });
  }

  void divisors(Index origin) const {
    const Index area = given_.depth();
    const Size2 size = given_.geometry.filter.size;
    const Index lower = power_of_two(bit_length(static_cast<std::uint64_t>(area)) - 1);
    for (const Index divisor :
         values_near(area, 1, {},
                     {1, larger<Index>(area - 1, 1), area + 1, 2 * area, larger<Index>(area / 2, 1),
                      lower, 2 * lower, size.height, size.width, size.height + size.width})) {
      add({"scale", "divisor",
           "The average divides by " + std::to_string(divisor) + ": its window has " +
               std::to_string(area) + " cells.",
           6},
          [=, pool = pool_](const Codes& cells, Index) {
            const Index total = total_from(origin, cells);
            return reference::average_of_sum(
                pool, total + divisor * (origin - pool.input_zero_point), divisor);
          });
    }
  }

  void reciprocals(Index origin) const {
    for (int bits = 7; bits <= 16; ++bits) {
      for (const Direction cut : {Direction::nearest_up, Direction::floor}) {
        for (const Direction last : {Direction::nearest_up, Direction::floor}) {
          add({"rounding", "reciprocal",
               "The average multiplies by a reciprocal with " + std::to_string(bits) +
                   " fractional bits: divide as the engine does.",
               9},
              [=](const Codes& cells, Index count) {
                const Index reciprocal = divide(power_of_two(bits), count, cut);
                return shift_right(total_from(origin, cells) * reciprocal, bits, last) + origin;
              });
        }
      }
    }
  }

  void widths(Index origin) const {
    const int most = bits_of(dtype_) + bit_length(static_cast<std::uint64_t>(given_.depth()));
    for (int bits = 8; bits <= most; ++bits) {
      for (const bool wraps : {false, true}) {
        // An unsigned sum is a signed one that starts halfway.
        for (const Index middle : {Index{0}, power_of_two(bits - 1)}) {
          if (middle != 0 && (dtype_ != DType::uint8 || origin != 0)) {
            continue;
          }
          add(accumulator_fault(bits, wraps), [=, pool = pool_](const Codes& cells, Index count) {
            const Index total = narrowed(total_from(origin, cells) - middle, bits, wraps) + middle;
            return reference::average_of_sum(
                pool, total + cells.count() * (origin - pool.input_zero_point), count);
          });
        }
      }
    }
  }

  const Sums& sums_;
  const Products& given_;
  PoolParams pool_;
  DType dtype_;
  const Propose& propose_;
};

}  // namespace qnpu::detail::estimate
