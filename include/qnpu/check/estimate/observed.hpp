// What the estimators share: a kernel's output as integers, and a fault with its price.
//
// Explanations are weighed in bits. A fault costs the bits that it takes to state its parameters,
// and the evidence is the bits that it would take to list the differences as random damage. Of the
// explanations that reproduce the output the cheapest wins, and only if it is far below the
// evidence.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/check/compare.hpp"
#include "qnpu/model/tensor.hpp"
#include "qnpu/model/text.hpp"

namespace qnpu::detail::estimate {

using Index = std::int64_t;

/// A vector with signed indices, as positions are everywhere else.
template <class T>
struct List : std::vector<T> {
  using std::vector<T>::vector;
  static List filled(Index count, const T& value = T()) {
    return List(static_cast<std::size_t>(count), value);
  }
  T& operator[](Index index) { return this->data()[index]; }
  const T& operator[](Index index) const { return this->data()[index]; }
  Index count() const { return static_cast<Index>(this->size()); }
};

inline double real(Index value) {
  return static_cast<double>(value);
}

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

/// At most `most` entries, evenly spread.
template <class T>
List<T> spread_over(const List<T>& all, Index most) {
  List<T> some;
  for (Index i = 0, count = smaller(most, all.count()); i < count; ++i) {
    // The uneven step within each stretch keeps clear of the tensor's own periods.
    const Index first = i * all.count() / count;
    some.push_back(all[first + i * 7919 % ((i + 1) * all.count() / count - first)]);
  }
  return some;
}

/// The position of sample `i` of `samples` among `count`, clear of the tensor's own periods.
inline Index scattered(Index i, Index samples, Index count) {
  return (i * count / samples + i * 7919) % count;
}

inline Index wrapped_index(Index index, Index count) {
  return (index % count + count) % count;
}

/// What a signed register of that many bits makes of a value.
inline Index narrowed(Index value, int bits, bool wraps) {
  const Index limit = power_of_two(bits - 1);
  return wraps ? wrapped_index(value % (2 * limit) + limit, 2 * limit) - limit
               : clamped(value, -limit, limit - 1);
}

/// Such as "channel 3" or "channels 0, 2, 8 to 15", for sorted indices.
inline std::string indices_text(const std::string& noun, const List<Index>& indices) {
  constexpr int shown = 6;
  std::string text = noun + (indices.count() == 1 ? " " : "s ");
  for (Index i = 0, runs = 0; i < indices.count(); ++i, ++runs) {
    if (runs == shown) {
      return text + ", ... (" + std::to_string(indices.count()) + " in all)";
    }
    const Index first = i;
    while (i + 1 < indices.count() && indices[i + 1] == indices[i] + 1) {
      ++i;
    }
    text += (runs == 0 ? "" : ", ") + std::to_string(indices[first]);
    text += i > first ? " to " + std::to_string(indices[i]) : "";
  }
  return text;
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

using Codes = List<std::int32_t>;

/// A float as an integer with the same order. Both zeros are 0, and all NaNs are one.
inline std::int32_t ordered(double value) {
  if (is_nan(value)) {
    return highest<std::int32_t>;
  }
  const auto bits = bit_cast<std::int32_t>(to_float(value));
  return bits < 0 ? -(bits & highest<std::int32_t>) : bits;
}

inline std::int32_t code_at(DType dtype, const void* data, Index position) {
  return is_float(dtype) ? ordered(read_value(dtype, data, position))
                         : saturate<std::int32_t>(read_code(dtype, data, position));
}

inline Codes codes_of(const Tensor& tensor) {
  const DType dtype = tensor.info().dtype;
  if (dtype == DType::int8) {
    const auto* first = static_cast<const std::int8_t*>(tensor.data());
    return Codes(first, first + tensor.elements());
  }
  Codes codes = Codes::filled(tensor.elements());
  for (Index i = 0; i < codes.count(); ++i) {
    codes[i] = code_at(dtype, tensor.data(), i);
  }
  return codes;
}

/// One element as the kernel's arithmetic gave it, as far as that can be known.
struct Reading {
  std::int32_t code = 0;
  /// The bits that faults in storing it have hidden.
  std::uint32_t hidden = 0;

  static constexpr std::uint32_t all = ~0U;

  bool is_lost() const { return hidden == all; }
  /// Whether no clamp at these extremes can have given it. A stuck bit blurs them.
  bool lies_inside(Bounds extremes) const {
    const Index blur = hidden <= 16 ? hidden : 0;
    return code - blur > extremes.low && code + blur < extremes.high;
  }
  bool agrees(std::int32_t other) const {
    return (static_cast<std::uint32_t>(code ^ other) & ~hidden) == 0;
  }
};

/// A kernel's output, with some faults in storing it undone.
struct Observed {
  List<Reading> elements;
  Faults faults = {};

  static Observed of(const Codes& codes) {
    Observed observed{List<Reading>::filled(codes.count())};
    for (Index i = 0; i < codes.count(); ++i) {
      observed.elements[i].code = codes[i];
    }
    return observed;
  }

  List<Index> differing(const Codes& expected) const {
    List<Index> positions;
    for (Index i = 0; i < expected.count(); ++i) {
      if (!elements[i].agrees(expected[i])) {
        positions.push_back(i);
      }
    }
    return positions;
  }
};

/// What the estimators of the store look at.
struct Stored {
  const TensorInfo& info;
  const Codes& expected;
  const Observed& observed;
  const List<Index>& differing;

  Index count() const { return expected.count(); }
  const Reading& operator[](Index position) const { return observed.elements[position]; }
};

/// The least-squares line through some points.
class Line {
 public:
  void add(double across, double up) {
    ++count_;
    const double from_mean = across - mean_across_;
    const double above_mean = up - mean_up_;
    mean_across_ += from_mean / count_;
    mean_up_ += above_mean / count_;
    across_squares_ += from_mean * (across - mean_across_);
    up_squares_ += above_mean * (up - mean_up_);
    products_ += from_mean * (up - mean_up_);
  }

  double count() const { return count_; }
  bool has_slope() const { return across_squares_ > 0; }
  double slope() const { return has_slope() ? products_ / across_squares_ : 0; }
  double at(double across) const { return mean_up_ + slope() * (across - mean_across_); }
  double correlation() const {
    return has_slope() && up_squares_ > 0 ? products_ / std::sqrt(across_squares_ * up_squares_)
                                          : 0;
  }

 private:
  double count_ = 0;
  double mean_across_ = 0;
  double mean_up_ = 0;
  double across_squares_ = 0;
  double up_squares_ = 0;
  double products_ = 0;
};

}  // namespace qnpu::detail::estimate
