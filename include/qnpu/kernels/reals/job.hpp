// What the passes of the operators in double are told. Needs no xsimd.
//
// A kernel estimates each real result in vectors, with a bound on its distance from the
// definition's. Where both ends of that interval give the same element, it is the definition's.
// The definition computes the others, which are ties or a few in a million.
#pragma once

#include <cstdint>

#include "qnpu/core/dtype.hpp"
#include "qnpu/quant/activation.hpp"

namespace qnpu::simd {

/// The bounds count on NaN and on the order of operations, which -Ofast gives up.
#if (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(__ASSOCIATIVE_MATH__)
constexpr bool can_estimate_reals = false;
#else
constexpr bool can_estimate_reals = true;
#endif

/// A pass may read and write this many doubles past the end of an array of them.
inline constexpr std::int64_t real_overrun = 8;
/// The columns of a packed matrix that lie together, and the rows that are multiplied at once.
inline constexpr std::int64_t real_panel = 16;
inline constexpr std::int64_t real_tile_rows = 6;

/// Elements of float32, int32, or an integer type of 8 or 16 bits.
struct RealSource {
  DType dtype = DType::float32;
  double zero_point = 0;
  double scale = 1;
};

struct RealTarget {
  DType dtype = DType::float32;
  double zero_point = 0;
  double steps_per_unit = 1;
  /// In steps.
  double low = 0;
  double high = 0;
  /// The relative error of counting in steps.
  double precision = 0;
};

struct RealEstimates {
  double* values = nullptr;
  double* errors = nullptr;
};

enum class RealFormula : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  maximum,
  minimum,
  squared_difference,
  prelu,
  // Those below have one operand.
  identity,
  square,
  leaky_relu,
  hard_sigmoid,
  hard_swish,
  exp,
  sigmoid,
  tanh,
  erf,
  gelu,
  gelu_tanh,
};

struct RealMap {
  RealFormula formula = RealFormula::identity;
  double alpha = 0;
  double beta = 0;
};

struct RealNorm {
  double epsilon = 0;
  bool centres = true;
};

/// The right side of a product, as steps that a float holds exactly.
struct RealMatrix {
  /// [panel][depth][column of the panel]
  float* panels = nullptr;
  /// For each column: its scale, the Euclidean norm of its real numbers, and what is added to it.
  double* scales = nullptr;
  double* norms = nullptr;
  double* biases = nullptr;
};

/// Each works in place on the values of its `Estimates`.
struct RealPasses {
  void (*load)(const RealSource& source, const void* data, std::int64_t first, std::int64_t stride,
               double* reals, std::int64_t count);
  /// Stores the elements. True if any is unsettled, and then only those have an error other than 0.
  bool (*settle)(const RealTarget& target, RealEstimates own, void* data, std::int64_t first,
                 std::int64_t stride, std::int64_t count);
  void (*map)(const RealMap& map, RealEstimates own, const double* others, std::int64_t count);
  void (*softmax)(RealEstimates row, std::int64_t count);
  void (*normalize)(const RealNorm& norm, RealEstimates row, const double* gains,
                    const double* biases, std::int64_t count);
  /// The sum of `terms` into the first value, and its error.
  void (*add_up)(RealEstimates sum, const double* terms, std::int64_t count);
  /// Adds `terms x factors`, and its size times `precision` to the errors. `step` is 1 for a list
  /// of factors, and 0 for a single one.
  void (*add_products)(RealEstimates sums, const double* terms, const double* factors, int step,
                       double precision, std::int64_t count);
  /// `pitch` counts the columns in whole panels, and is that of the results' rows.
  void (*multiply)(const double* rows, std::int64_t count, std::int64_t depth,
                   const RealMatrix& matrix, std::int64_t pitch, RealEstimates results);
  /// `can_estimate_reals` where these were compiled, which need not be with the plan's flags.
  bool can_estimate;
};

template <class Tier>
RealPasses real_passes();

}  // namespace qnpu::simd
