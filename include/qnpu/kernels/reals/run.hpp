// The passes of the operators in double.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/reals/job.hpp"
#include "qnpu/kernels/reals/run_functions.hpp"

namespace qnpu::simd {

template <class Tier>
struct RealLoops : RealLanes<Tier> {
  using Lanes = RealLanes<Tier>;
  using Lanes::all, Lanes::at, Lanes::bits_of, Lanes::held, Lanes::lanes, Lanes::of_bits;
  using Lanes::precision, Lanes::put, Lanes::size_of, Lanes::sum_of;
  using typename Lanes::Bits, typename Lanes::Narrow, typename Lanes::Vector;

  /// Twice the relative error of one operation: the kernel's and the definition's.
  static constexpr double last_place = 0x1p-52;

  template <class Visit>
  QNPU_INLINE static void with_element(DType dtype, Visit visit) {
    switch (dtype) {
      case DType::int8:
        return visit(std::int8_t{});
      case DType::uint8:
        return visit(std::uint8_t{});
      case DType::int16:
        return visit(std::int16_t{});
      case DType::uint16:
        return visit(std::uint16_t{});
      case DType::int32:
        return visit(std::int32_t{});
      default:
        return visit(float{});
    }
  }

  /// Calls `body(i, i * stride)`, with a loop of its own for the stride 1.
  template <class Body>
  QNPU_INLINE static void strided(std::int64_t stride, std::int64_t length, Body body) {
    for (std::int64_t i = 0; stride == 1 && i < length; ++i) {
      body(i, i);
    }
    for (std::int64_t i = 0; stride != 1 && i < length; ++i) {
      body(i, i * stride);
    }
  }

  static void load(const RealSource& source, const void* data, std::int64_t first,
                   std::int64_t stride, double* QNPU_RESTRICT reals, std::int64_t length) {
    const double zero_point = source.zero_point;
    const double scale = source.scale;
    with_element(source.dtype, [&](auto type) QNPU_INLINE_LAMBDA {
      const auto* elements = static_cast<const decltype(type)*>(data) + first;
      const auto real = [&](std::int64_t from) QNPU_INLINE_LAMBDA {
        return (static_cast<double>(elements[from]) - zero_point) * scale;
      };
      if (stride == 0) {
        const Vector same = all(real(0));
        for (std::int64_t i = 0; i < length; i += lanes) {
          put(reals + i, same);
        }
        return;
      }
      strided(stride, length,
              [&](std::int64_t i, std::int64_t from) QNPU_INLINE_LAMBDA { reals[i] = real(from); });
    });
    put(reals + length, all(1));
  }

  /// Leaves in the values what `round` makes of the lower ends.
  template <class Round>
  QNPU_INLINE static bool round_ends(RealTarget target, RealEstimates own, std::int64_t length,
                                     Round round) {
    Bits any = {};
    for (std::int64_t i = 0; i < length; i += lanes) {
      const Vector steps = at(own.values + i) * target.steps_per_unit;
      const Vector error =
          at(own.errors + i) * target.steps_per_unit + size_of(steps) * target.precision;
      const Vector low = round(held(steps - error, target.low, target.high));
      const Vector high = round(held(steps + error, target.low, target.high));
      // NaN and the infinities have no finite error.
      const Bits differences =
          error < all(0x1p1000) ? bits_of(low) ^ bits_of(high) : bits_of(all(1));
      put(own.values + i, low);
      put(own.errors + i, differences != 0 ? all(1) : all(0));
      any |= differences;
    }
    std::int64_t found = 0;
    for (std::int64_t i = 0; i < lanes; ++i) {
      found |= any[i];
    }
    return found != 0;
  }

  static bool settle(const RealTarget& target, RealEstimates own, void* data, std::int64_t first,
                     std::int64_t stride, std::int64_t length) {
    const bool any =
        target.dtype == DType::float32
            ? round_ends(target, own, length,
                         [](Vector real) QNPU_INLINE_LAMBDA {
                           return QNPU_CONVERT_VECTOR(QNPU_CONVERT_VECTOR(real, Narrow), Vector);
                         })
            : round_ends(target, own, length, [offset = target.zero_point](Vector steps) {
                return steps + Lanes::rounder + offset;
              });
    with_element(target.dtype, [&](auto type) QNPU_INLINE_LAMBDA {
      using Element = decltype(type);
      Element* QNPU_RESTRICT elements = static_cast<Element*>(data) + first;
      const double* values = own.values;
      strided(stride, length, [&](std::int64_t i, std::int64_t to) QNPU_INLINE_LAMBDA {
        if constexpr (std::is_same_v<Element, float>) {
          elements[to] = static_cast<float>(values[i]);
        } else {
          elements[to] = static_cast<Element>(detail::bit_cast<std::uint64_t>(values[i]));
        }
      });
    });
    return any;
  }

  /// `formula(real, other, error)` gives the value, and may set the error, which is otherwise 0.
  template <class Formula>
  QNPU_INLINE static void each(RealEstimates own, const double* others, std::int64_t length,
                               Formula formula) {
    for (std::int64_t i = 0; i < length; i += lanes) {
      Vector error = {};
      put(own.values + i, formula(at(own.values + i), at(others + i), error));
      put(own.errors + i, error);
    }
  }

  /// Each is the definition's one operation on exact operands, so it has no error.
  static void map_pairs(RealFormula formula, RealEstimates own, const double* others,
                        std::int64_t length) {
    const auto pairs = [&](auto combine) QNPU_INLINE_LAMBDA {
      each(own, others, length, [=](Vector one, Vector other, Vector&) QNPU_INLINE_LAMBDA {
        return combine(one, other);
      });
    };
    switch (formula) {
      case RealFormula::add:
        return pairs([](Vector one, Vector other) { return one + other; });
      case RealFormula::subtract:
        return pairs([](Vector one, Vector other) { return one - other; });
      case RealFormula::multiply:
        return pairs([](Vector one, Vector other) { return one * other; });
      case RealFormula::divide:
        return pairs([](Vector one, Vector other) { return one / other; });
      case RealFormula::maximum:
        return pairs([](Vector one, Vector other) { return one > other ? one : other; });
      case RealFormula::minimum:
        return pairs([](Vector one, Vector other) { return one < other ? one : other; });
      case RealFormula::squared_difference:
        return pairs([](Vector one, Vector other) { return (one - other) * (one - other); });
      default:
        return pairs([](Vector one, Vector other) { return one < all(0) ? one * other : one; });
    }
  }

  static void map(const RealMap& given, RealEstimates own, const double* others,
                  std::int64_t length) {
    constexpr double sqrt_half = 0.70710678118654752;
    constexpr double sqrt_two_over_pi = 0.79788456080286536;
    const double alpha = given.alpha;
    const double beta = given.beta;
    // The error is at most `relative` of the result, `of_input` of the input, and `absolute`.
    const auto curve = [&](double relative, double of_input, double absolute,
                           auto function) QNPU_INLINE_LAMBDA {
      each(own, own.values, length, [=](Vector real, Vector, Vector& error) QNPU_INLINE_LAMBDA {
        const Vector result = function(real);
        error = size_of(result) * relative + size_of(real) * of_input + absolute;
        return result;
      });
    };
    switch (given.formula) {
      case RealFormula::identity:
        return curve(0, 0, 0, [](Vector real) { return real; });
      case RealFormula::square:
        return curve(last_place, 0, 0, [](Vector real) { return real * real; });
      case RealFormula::leaky_relu:
        return curve(0, 0, 0, [=](Vector real) { return real < all(0) ? real * alpha : real; });
      case RealFormula::hard_sigmoid:
        return each(own, own.values, length, [=](Vector real, Vector, Vector& error) {
          const Vector line = real * alpha + beta;
          const Vector slack = (size_of(real * alpha) + detail::fabs(beta)) * last_place;
          error = line < -slack ? all(0) : slack;
          return held(line, 0, 1);
        });
      case RealFormula::hard_swish:
        return each(own, own.values, length, [](Vector real, Vector, Vector& error) {
          error = real < all(-4) ? all(0) : size_of(real) * (8 * last_place);
          return real * held(real + 3.0, 0, 6) * (1.0 / 6);
        });
      case RealFormula::exp:
        return curve(precision, 0, 0, [](Vector real) { return Lanes::exp(real); });
      case RealFormula::sigmoid:
        return curve(precision, 0, 0, [](Vector real) { return Lanes::sigmoid(real); });
      case RealFormula::tanh:
        return curve(0, 0, precision,
                     [](Vector real) { return 2.0 * Lanes::sigmoid(2.0 * real) - 1.0; });
      case RealFormula::erf:
        return curve(0, 0, precision, [](Vector real) {
          const Vector rest = Lanes::erfc_of_size(real);
          return real < all(0) ? rest - 1.0 : 1.0 - rest;
        });
      case RealFormula::gelu:
        return curve(2 * precision, 0, 0, [](Vector real) {
          const Vector tail = 0.5 * Lanes::erfc_of_size(real * sqrt_half);
          return real * (real < all(0) ? tail : 1.0 - tail);
        });
      case RealFormula::gelu_tanh:
        return curve(4 * precision, 2 * last_place, 0, [](Vector real) {
          return real *
                 Lanes::sigmoid(2 * sqrt_two_over_pi * real * (1.0 + 0.044715 * real * real));
        });
      default:
        return map_pairs(given.formula, own, others, length);
    }
  }

  /// The relative error of a sum of this many terms, in any order, and of a few steps around it.
  QNPU_INLINE static double of_sum(std::int64_t length) {
    return static_cast<double>(length + 16) * last_place;
  }

  static void softmax(RealEstimates row, std::int64_t length) {
    Vector most = all(row.values[0]);
    put(row.values + length, most);
    for (std::int64_t i = 0; i < length; i += lanes) {
      most = at(row.values + i) > most ? at(row.values + i) : most;
    }
    double largest = most[0];
    for (std::int64_t i = 1; i < lanes; ++i) {
      largest = most[i] > largest ? most[i] : largest;
    }
    for (std::int64_t i = 0; i < length; i += lanes) {
      put(row.values + i, Lanes::exp(at(row.values + i) - largest));
    }
    const double share = 1 / sum_of(row.values, length, [](Vector power) { return power; });
    const double relative = precision + of_sum(length);
    each(row, row.values, length, [=](Vector power, Vector, Vector& error) {
      error = power * (share * relative);
      return power * share;
    });
  }

  /// The mean's error goes with the elements' size, and reaches each result over the deviation.
  static void normalize(const RealNorm& norm, RealEstimates row, const double* gains,
                        const double* biases, std::int64_t length) {
    const auto terms = static_cast<double>(length);
    const double mean =
        norm.centres ? sum_of(row.values, length, [](Vector real) { return real; }) / terms : 0;
    const double squares =
        sum_of(row.values, length, [=](Vector real) { return (real - mean) * (real - mean); });
    const double factor = 1 / detail::sqrt(squares / terms + norm.epsilon);
    const double relative = of_sum(length) * (2 + detail::fabs(mean) * factor);
    for (std::int64_t i = 0; i < length; i += lanes) {
      const Vector standard = (at(row.values + i) - mean) * factor;
      put(row.values + i, standard * at(gains + i) + at(biases + i));
      put(row.errors + i, (1.0 + size_of(standard)) * size_of(at(gains + i)) * relative +
                              size_of(at(biases + i)) * last_place);
    }
  }

  static void add_up(RealEstimates sum, const double* terms, std::int64_t length) {
    *sum.values = sum_of(terms, length, [](Vector term) { return term; });
    *sum.errors = sum_of(terms, length, [](Vector term) { return size_of(term); }) * of_sum(length);
  }

  static void add_products(RealEstimates sums, const double* terms, const double* factors, int step,
                           double relative, std::int64_t length) {
    const Vector single = all(*factors);
    for (std::int64_t i = 0; i < length; i += lanes) {
      const Vector product = at(terms + i) * (step == 0 ? single : at(factors + i));
      put(sums.values + i, at(sums.values + i) + product);
      put(sums.errors + i, at(sums.errors + i) + size_of(product) * relative);
    }
  }

  /// `Rows` rows by two vectors of a panel's columns.
  template <int Rows>
  QNPU_INLINE static void multiply_tile(const double* rows, std::int64_t depth,
                                        const float* columns, double* sums, std::int64_t pitch) {
    Vector low[Rows] = {};
    Vector high[Rows] = {};
    for (std::int64_t k = 0; k < depth; ++k, columns += real_panel) {
      const Vector first = at(columns);
      const Vector second = at(columns + lanes);
      for_each_register<Rows>([&](int row) QNPU_INLINE_LAMBDA {
        low[row] += rows[row * depth + k] * first;
        high[row] += rows[row * depth + k] * second;
      });
    }
    for_each_register<Rows>([&](int row) QNPU_INLINE_LAMBDA {
      put(sums + row * pitch, low[row]);
      put(sums + row * pitch + lanes, high[row]);
    });
  }

  /// The sizes of a sum's products add up to no more than the product of the two norms.
  static void multiply(const double* rows, std::int64_t length, std::int64_t depth,
                       const RealMatrix& matrix, std::int64_t pitch, RealEstimates results) {
    constexpr int tall = real_tile_rows;
    for (std::int64_t column = 0; column < pitch; column += 2 * lanes) {
      const float* columns =
          matrix.panels + column / real_panel * real_panel * depth + column % real_panel;
      for (std::int64_t row = 0; row < length;) {
        const double* first = rows + row * depth;
        double* sums = results.values + row * pitch + column;
        if (row + tall <= length) {
          multiply_tile<tall>(first, depth, columns, sums, pitch);
          row += tall;
        } else if (row + 2 <= length) {
          multiply_tile<2>(first, depth, columns, sums, pitch);
          row += 2;
        } else {
          multiply_tile<1>(first, depth, columns, sums, pitch);
          row += 1;
        }
      }
    }
    for (std::int64_t row = 0; row < length; ++row) {
      const double relative =
          of_sum(depth) *
          detail::sqrt(sum_of(rows + row * depth, depth, [](Vector real) { return real * real; }));
      double* values = results.values + row * pitch;
      for (std::int64_t i = 0; i < pitch; i += lanes) {
        const Vector bias = at(matrix.biases + i);
        put(values + i, at(values + i) * at(matrix.scales + i) + bias);
        put(results.errors + row * pitch + i,
            at(matrix.norms + i) * relative + size_of(bias) * (2 * last_place));
      }
    }
  }
};

template <class Tier>
QNPU_NOINLINE RealPasses real_passes() {
  using Loops = RealLoops<Tier>;
  return {Loops::load,   Loops::settle,       Loops::map,      Loops::softmax,    Loops::normalize,
          Loops::add_up, Loops::add_products, Loops::multiply, can_estimate_reals};
}

}  // namespace qnpu::simd
