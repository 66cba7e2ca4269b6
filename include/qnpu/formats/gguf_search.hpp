// The searches by which ggml chooses the scales of its K-quants and of IQ4_NL.
//
// They are written once over `Real`, which holds one sub-block in each of its lanes: a single one
// in the definition, and a register's worth in the kernels. No sum crosses lanes, so every sum
// keeps its order and every width gives the same bytes. `OneLane` in gguf.hpp shows what a `Real`
// offers.
#pragma once

#include <cstdint>

#include "qnpu/core/float.hpp"
#include "qnpu/formats/gguf_types.hpp"

namespace qnpu::gguf {

/// Adding this leaves a float's nearest integer in its lowest bits. ggml rounds so, which also
/// decides what becomes of a value beyond 2^22.
inline constexpr float rounding_bias = 0x1.8p23F;

QNPU_INLINE int nearest_integer(float value) {
  return (detail::bit_cast<std::int32_t>(detail::plus(value, rounding_bias)) & 0x7fffff) - 0x400000;
}

/// A sub-block whose magnitudes all lie below this counts as zeros.
inline constexpr float negligible = 1e-15F;

template <class Real>
struct SubBlock {
  static constexpr int most = 32;

  int count = most;
  Real reals[most];
  /// From 0 up.
  Real codes[most];
  Real scale;
  /// It is subtracted.
  Real minimum;

  /// The first element of largest magnitude.
  Real extreme() const {
    Real found(0.0F);
    for (int i = 0; i < count; ++i) {
      found = select(absolute(found) < absolute(reals[i]), reals[i], found);
    }
    return found;
  }
};

/// Tries ranges around the true one, fits a scale and a minimum to the codes of each by weighted
/// least squares, and keeps the fit of least error. Q2_K counts absolute errors, and not squares.
template <bool SquaresErrors, class Real>
void search_range(SubBlock<Real>& sub, int top) {
  constexpr int count = SquaresErrors ? 32 : 16;
  const Real zero(0.0F);
  const Real* reals = sub.reals;
  Real weights[count];
  Real energy = zero;
  for (int i = 0; i < count; ++i) {
    energy = energy + reals[i] * reals[i];
  }
  const Real typical = SquaresErrors ? square_root(energy * Real(1.0F / count)) : zero;
  Real least = reals[0];
  Real greatest = reals[0];
  Real total_weight = zero;
  Real total_real = Real(-0.0F);
  for (int i = 0; i < count; ++i) {
    weights[i] = typical + absolute(reals[i]);
    least = select(reals[i] < least, reals[i], least);
    greatest = select(greatest < reals[i], reals[i], greatest);
    total_weight = total_weight + weights[i];
    total_real = total_real + weights[i] * reals[i];
  }
  least = select(zero < least, zero, least);
  const auto varies = least < greatest;
  // The last term keeps the factors finite.
  const Real true_span = greatest - least + Real(0x1p-100F);
  const auto error_of = [&](const Real& scale, const Real& offset) {
    Real sum = zero;
    for (int i = 0; i < count; ++i) {
      const Real miss = scale * sub.codes[i] + offset - reals[i];
      sum = sum + weights[i] * (SquaresErrors ? miss * miss : absolute(miss));
    }
    return Real(sum);
  };
  const auto set_codes = [&](const Real& factor, const Real& base) {
    for (int i = 0; i < count; ++i) {
      sub.codes[i] = nearest(factor * (reals[i] - base), 0, top);
    }
  };

  Real best_factor = Real(static_cast<float>(top)) / (greatest - least);
  Real best_base = least;
  Real scale = Real(1.0F) / best_factor;
  set_codes(best_factor, least);
  Real best_error = error_of(scale, least);
  const bool is_wide = top == 15;
  for (int trial = 0; trial <= (is_wide ? 20 : 15); ++trial) {
    const Real span = Real(is_wide ? -1.0F : -0.5F) + Real(0.1F) * Real(static_cast<float>(trial)) +
                      Real(static_cast<float>(top));
    const Real factor = span / (greatest - least);
    Real total_code = zero;
    Real total_square = zero;
    Real total_product = zero;
    const auto add_codes = [&](auto round) QNPU_INLINE_LAMBDA {
      for (int i = 0; i < count; ++i) {
        const Real code = round(factor * (reals[i] - least));
        const Real weighted = weights[i] * code;
        sub.codes[i] = code;
        total_code = total_code + weighted;
        total_square = total_square + weighted * code;
        total_product = total_product + weighted * reals[i];
      }
    };
    // Only a range that has nearly closed gives steps that are not small.
    if (any(absolute(greatest - least) * Real(0x1p16F) < true_span)) {
      add_codes([top](const Real& steps) { return nearest(steps, 0, top); });
    } else {
      add_codes([top](const Real& steps) { return nearest_of_small(steps, 0, top); });
    }
    const Real determinant = total_weight * total_square - total_code * total_code;
    const Real free_offset = (total_square * total_real - total_code * total_product) / determinant;
    const auto is_positive = zero < free_offset;
    const Real offset = select(is_positive, zero, free_offset);
    const Real fitted =
        select(is_positive, total_product, total_weight * total_product - total_real * total_code) /
        select(is_positive, total_square, determinant);
    const Real error = error_of(fitted, offset);
    const auto is_better = both(both(varies, zero < determinant), error < best_error);
    best_error = select(is_better, error, best_error);
    best_factor = select(is_better, factor, best_factor);
    best_base = select(is_better, least, best_base);
    scale = select(is_better, fitted, scale);
    least = select(is_better, offset, least);
  }
  set_codes(select(varies, best_factor, zero), best_base);
  sub.scale = select(varies, scale, zero);
  sub.minimum = zero - least;
}

/// The sums of a fit of one scale, in which an element weighs as much as its square.
template <class Real>
struct ScaleFit {
  Real products = Real(0.0F);
  Real squares = Real(0.0F);

  Real scale() const { return select(Real(0.0F) < squares, products / squares, Real(0.0F)); }
};

/// Keeps the trial whose fit leaves the least error.
template <class Real>
struct BestFit {
  Real factor;
  Real scale;
  Real gain;

  BestFit(const Real& first_factor, const Real& first_scale, const Real& products)
      : factor(first_factor), scale(first_scale), gain(first_scale * products) {}

  void offer(const Real& trial_factor, const ScaleFit<Real>& fit) {
    const auto is_better =
        both(Real(0.0F) < fit.squares, gain * fit.squares < fit.products * fit.products);
    const Real fitted = fit.products / fit.squares;
    factor = select(is_better, trial_factor, factor);
    scale = select(is_better, fitted, scale);
    gain = select(is_better, fitted * fit.products, gain);
  }
};

/// Sets the signed codes for a factor, and gives their sums. Its steps are small, but for a
/// negligible sub-block, whose results are dropped.
template <class Real>
ScaleFit<Real> fit_even_codes(SubBlock<Real>& sub, const Real& factor, int half) {
  Real products(0.0F);
  Real squares(0.0F);
  for (int i = 0, count = sub.count; i < count; ++i) {
    const Real& real = sub.reals[i];
    const Real weight = real * real;
    const Real code = nearest_of_small(factor * real, -half, half - 1);
    products = products + weight * real * code;
    squares = squares + weight * code * code;
    sub.codes[i] = code;
  }
  return {products, squares};
}

template <class Real>
void finish_even_codes(SubBlock<Real>& sub, const Real& extreme, const Real& scale, int half) {
  const auto is_negligible = absolute(extreme) < Real(negligible);
  for (int i = 0; i < sub.count; ++i) {
    sub.codes[i] = select(is_negligible, Real(0.0F), sub.codes[i] + Real(static_cast<float>(half)));
  }
  sub.scale = select(is_negligible, Real(0.0F), scale);
}

template <class Real>
void search_scale(SubBlock<Real>& sub, int half) {
  const Real extreme = sub.extreme();
  const Real lowest(static_cast<float>(-half));
  const ScaleFit<Real> first = fit_even_codes(sub, lowest / extreme, half);
  BestFit<Real> best(lowest / extreme,
                     select(is_zero(first.squares), Real(0.0F), first.products / first.squares),
                     first.products);
  for (int trial = -9; trial <= 9; ++trial) {
    if (trial != 0) {
      const Real factor = (lowest - Real(0.1F) * Real(static_cast<float>(trial))) / extreme;
      best.offer(factor, fit_even_codes(sub, factor, half));
    }
  }
  fit_even_codes(sub, best.factor, half);
  finish_even_codes(sub, extreme, best.scale, half);
}

/// Up to five passes give each code its best value for the scale that the others imply. A pass that
/// changes nothing in a lane leaves the later ones nothing to change there.
template <class Real>
void descend_codes(SubBlock<Real>& sub, int half) {
  const Real zero(0.0F);
  const Real extreme = sub.extreme();
  ScaleFit<Real> fit = fit_even_codes(sub, Real(static_cast<float>(-half)) / extreme, half);
  Real changes(1.0F);
  for (int pass = 0; pass < 5 && any(zero < changes); ++pass) {
    changes = zero;
    for (int i = 0; i < sub.count; ++i) {
      const Real& real = sub.reals[i];
      const Real weight = real * real;
      const Real old = sub.codes[i];
      const Real other_products = fit.products - weight * real * old;
      const Real other_squares = fit.squares - weight * old * old;
      const Real code = nearest(real * other_squares / other_products, -half, half - 1);
      const Real products = other_products + weight * real * code;
      const Real squares = other_squares + weight * code * code;
      const auto is_better = both(both(zero < other_products, zero < absolute(code - old)),
                                  both(zero < squares, fit.products * fit.products * squares <
                                                           products * products * fit.squares));
      sub.codes[i] = select(is_better, code, old);
      fit = {select(is_better, products, fit.products), select(is_better, squares, fit.squares)};
      changes = select(is_better, Real(1.0F), changes);
    }
  }
  finish_even_codes(sub, extreme, fit.scale(), half);
}

/// The value of IQ4_NL that lies nearest, or its code. A tie goes up.
template <bool GivesCode, class Real>
Real nearest_non_linear(const Real& value) {
  Real found(GivesCode ? 15.0F : non_linear[15]);
  QNPU_UNROLL_BY(15)
  for (int i = 14; i >= 0; --i) {
    const float middle = static_cast<float>(non_linear[i] + non_linear[i + 1]) / 2;
    found = select(value < Real(middle), Real(static_cast<float>(GivesCode ? i : non_linear[i])),
                   found);
  }
  return found;
}

template <class Real>
void search_table(SubBlock<Real>& sub) {
  const Real zero(0.0F);
  const Real extreme = sub.extreme();
  const auto fit_of = [&](const Real& factor) {
    Real products = zero;
    Real squares = zero;
    for (int i = 0; i < sub.count; ++i) {
      const Real& real = sub.reals[i];
      const Real value = nearest_non_linear<false>(factor * real);
      const Real weighted = real * real * value;
      products = products + weighted * real;
      squares = squares + weighted * value;
    }
    return ScaleFit<Real>{products, squares};
  };
  const ScaleFit<Real> first = fit_of(Real(1.0F) / (extreme / Real(-non_linear[0])));
  BestFit<Real> best(zero, first.scale(), first.products);
  for (int trial = -7; trial <= 7; ++trial) {
    best.offer(zero, fit_of(Real(static_cast<float>(trial + non_linear[0])) / extreme));
  }
  sub.scale = select(absolute(extreme) < Real(negligible), zero, best.scale);
  const Real factor = select(is_zero(sub.scale), zero, Real(1.0F) / sub.scale);
  for (int i = 0; i < sub.count; ++i) {
    sub.codes[i] = nearest_non_linear<true>(factor * sub.reals[i]);
  }
}

template <class Real>
void search(const GgufType& type, SubBlock<Real>& sub) {
  sub.minimum = Real(0.0F);
  if (type.method == GgufMethod::range_search) {
    type.sub_block == 32 ? search_range<true>(sub, type.top_code())
                         : search_range<false>(sub, type.top_code());
  } else if (type.method == GgufMethod::scale_search) {
    search_scale(sub, type.zero);
  } else if (type.method == GgufMethod::code_descent) {
    descend_codes(sub, type.zero);
  } else {
    search_table(sub);
  }
}

}  // namespace qnpu::gguf
