// Lists of positions and numbers: samples of them, their text, and the line through them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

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

/// At most `most` entries, evenly spread.
template <class T>
List<T> sample_of(const List<T>& all, Index most) {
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

inline List<Index> distinct(List<Index> values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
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
