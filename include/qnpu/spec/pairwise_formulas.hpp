// The formulas of two elements, on real numbers and on plain integers.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/quant/round.hpp"

namespace qnpu {

/// An `integer_` kind is for tensors without scales. A `shifted_` one is TFLite's int16 sum for
/// scales that are powers of two.
enum class PairwiseKind : std::uint8_t {
  integer_add,
  integer_sub,
  integer_mul,
  shifted_add,
  shifted_sub,
  div,
  // Those above take a fused activation.
  floor_div,
  floor_mod,
  pow,
  atan2,
  maximum,
  minimum,
  squared_difference,
  prelu,
  // Those below take no floats.
  bitwise_xor,
  right_shift,
  // Those below give bool, and the comparisons take floats again.
  logical_and,
  logical_or,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
};

constexpr bool gives_bool(PairwiseKind kind) {
  return kind >= PairwiseKind::logical_and;
}

namespace reference {

template <class Number>
constexpr bool test_pair(PairwiseKind kind, Number left, Number right) {
  switch (kind) {
    case PairwiseKind::logical_and:
      return left != 0 && right != 0;
    case PairwiseKind::logical_or:
      return left != 0 || right != 0;
    case PairwiseKind::equal:
      return left == right;
    case PairwiseKind::not_equal:
      return left != right;
    case PairwiseKind::less:
      return left < right;
    case PairwiseKind::less_equal:
      return left <= right;
    case PairwiseKind::greater:
      return left > right;
    default:
      return left >= right;
  }
}

inline double combine_reals(PairwiseKind kind, double left, double right) {
  using namespace detail;
  switch (kind) {
    case PairwiseKind::integer_add:
    case PairwiseKind::shifted_add:
      return left + right;
    case PairwiseKind::integer_sub:
    case PairwiseKind::shifted_sub:
      return left - right;
    case PairwiseKind::integer_mul:
      return left * right;
    case PairwiseKind::div:
      return over(left, right);
    case PairwiseKind::floor_div:
      return std::floor(over(left, right));
    case PairwiseKind::floor_mod: {
      const double rest = std::fmod(left, right);
      return rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
    }
    case PairwiseKind::pow:
      return std::pow(left, right);
    case PairwiseKind::atan2:
      return std::atan2(left, right);
    case PairwiseKind::maximum:
      return left > right ? left : right;
    case PairwiseKind::minimum:
      return left < right ? left : right;
    case PairwiseKind::squared_difference:
      return (left - right) * (left - right);
    case PairwiseKind::prelu:
      return left < 0 ? left * right : left;
    default:
      if (is_nan(left) || is_nan(right)) {
        return kind == PairwiseKind::not_equal ? 1 : 0;
      }
      return test_pair(kind, left, right) ? 1 : 0;
  }
}

/// The result's low 64 bits. A division by zero, which engines refuse, gives 0.
constexpr std::uint64_t combine_integers(PairwiseKind kind, std::int64_t left, std::int64_t right) {
  const auto bits = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  // The lowest value over -1 would trap.
  const bool divides = right != 0 && right != -1;
  const auto quotient = [&] { return divides ? bits(left / right) : bits(left) * bits(right); };
  const auto rest = [&] { return divides ? left % right : 0; };
  const auto falls = [&] { return rest() != 0 && (left < 0) != (right < 0); };
  switch (kind) {
    case PairwiseKind::integer_add:
    case PairwiseKind::shifted_add:
      return bits(left) + bits(right);
    case PairwiseKind::integer_sub:
    case PairwiseKind::shifted_sub:
      return bits(left) - bits(right);
    case PairwiseKind::integer_mul:
      return bits(left) * bits(right);
    case PairwiseKind::div:
      return quotient();
    case PairwiseKind::floor_div:
      return quotient() - (falls() ? 1 : 0);
    case PairwiseKind::floor_mod:
      return bits(falls() ? rest() + right : rest());
    case PairwiseKind::pow: {
      std::uint64_t power = right >= 0 || left == 1 || left == -1 ? 1 : 0;
      for (std::uint64_t base = bits(left), times = detail::magnitude(right); times != 0;
           times /= 2, base *= base) {
        power *= times % 2 != 0 ? base : 1;
      }
      return power;
    }
    case PairwiseKind::maximum:
      return bits(detail::larger(left, right));
    case PairwiseKind::minimum:
      return bits(detail::smaller(left, right));
    case PairwiseKind::squared_difference:
      return (bits(left) - bits(right)) * (bits(left) - bits(right));
    case PairwiseKind::prelu:
      return left < 0 ? bits(left) * bits(right) : bits(left);
    case PairwiseKind::bitwise_xor:
      return bits(left) ^ bits(right);
    case PairwiseKind::right_shift:
      return bits(left >> detail::clamped<std::int64_t>(right, 0, 63));
    default:
      return test_pair(kind, left, right) ? 1 : 0;
  }
}

}  // namespace reference
}  // namespace qnpu
