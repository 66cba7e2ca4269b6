// A fault with its price, and the faults that several estimators can find.
//
// Explanations are weighed in bits. A fault costs the bits that it takes to state its parameters,
// and the evidence is the bits that it would take to list the differences as random damage. Of the
// explanations that reproduce the output the cheapest wins, and only if it is far below the
// evidence.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/check/estimate/lists.hpp"

namespace qnpu::detail::estimate {

/// The bits that tell one of `count` things.
inline double choice_bits(Index count) {
  return std::log2(real(larger<Index>(count, 1)));
}

/// The bits that tell which `some` of `count` things.
inline double subset_bits(Index some, Index count) {
  const auto part = [&](Index size) {
    return size <= 0 ? 0 : real(size) * std::log2(real(count) / real(size));
  };
  return larger(part(some) + part(count - some) - choice_bits(smaller(some, count - some)) / 2 - 1,
                some < count ? choice_bits(count) : 0.0);
}

/// The bits of one difference's sign and size.
inline double difference_bits(double gap) {
  return gap == 0 ? 0 : smaller(8.0, 1 + std::log2(larger(std::abs(gap), 1.0)));
}

struct Fault {
  std::string cause;
  /// What follows the cause and a slash in the fault's name.
  std::string form;
  std::string advice;
  double bits = 0;
  /// For an unwritten region: a constant that is no usual fill, so arithmetic may have given it.
  std::optional<std::int32_t> odd_constant = std::nullopt;

  std::string name() const { return form.empty() ? cause : cause + "/" + form; }
};

using Faults = std::vector<Fault>;

inline Faults operator+(Faults some, const Faults& others) {
  some.insert(some.end(), others.begin(), others.end());
  return some;
}

/// What it costs to say in which step a fault lies.
inline constexpr double step_bits = 4;

/// An estimator has many ways to fit, so each bit of its cost needs this much evidence.
inline constexpr double evidence_per_bit = 1.5;

inline double cost_of(const Faults& faults) {
  double bits = 0;
  for (const Fault& fault : faults) {
    bits += step_bits + fault.bits;
  }
  return bits;
}

/// An explanation that costs this much more than another is no rival to it.
inline constexpr double rival_margin = 6;

/// A fault without a cause is a remark, and becomes the last sentence of the others.
inline Faults with_remark_merged(Faults faults) {
  const auto remark = std::find_if(faults.begin(), faults.end(),
                                   [](const Fault& fault) { return fault.cause.empty(); });
  if (remark != faults.end()) {
    const Fault merged = *remark;
    faults.erase(remark);
    if (!faults.empty()) {
      faults.back().advice += " " + merged.advice;
      faults.back().bits += step_bits + merged.bits;
    }
  }
  return faults;
}

/// A zero point that is dropped or negated is likelier than any other.
inline Fault zero_point_fault(const std::string& form, const std::string& whose, Index used,
                              Index given) {
  return {"zero-point", form,
          "The kernel takes the zero point of " + whose + " as " + std::to_string(used) +
              ": it should be " + std::to_string(given) + ".",
          used == 0 || used == -given ? 2 : 3 + choice_bits(std::abs(used - given))};
}

inline Fault accumulator_fault(int bits, bool wraps, bool is_before_bias = false) {
  const std::string width = std::to_string(bits);
  return {"accumulator", width + (wraps ? "-bit-wrapping" : "-bit-saturating"),
          std::string("The sum ") + (wraps ? "wraps" : "saturates") + " in " + width + " bits" +
              (is_before_bias ? ", before the bias is added" : "") + ": widen the accumulator.",
          (bits % 16 == 0 ? 3.0 : 6.0) + (is_before_bias ? 1 : 0)};
}

inline Fault input_signedness_fault() {
  return {"signedness", "input",
          "The kernel reads its input's bytes in the other signedness: check how it loads and "
          "compares them.",
          3};
}

}  // namespace qnpu::detail::estimate
