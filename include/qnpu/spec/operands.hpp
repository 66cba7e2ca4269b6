// An operator's inputs as its definition reads them: one element at a time, whatever their type.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/formats/element.hpp"
#include "qnpu/spec/ports.hpp"

namespace qnpu {

/// The position of an element's scale and zero point in their lists.
constexpr std::int64_t scale_index(const TensorInfo& tensor, std::int64_t position) {
  const Shape& shape = tensor.shape;
  if (!tensor.quant.is_per_channel()) {
    return 0;
  }
  if (tensor.layout == Layout::hwim) {
    return position % shape.product(2, 4);
  }
  const int axis = channel_axis(tensor);
  const std::int64_t inner = shape.product(axis + 1, shape.rank());
  const std::int64_t along = position / inner % shape[axis];
  const std::int64_t block = tensor.quant.block();
  if (block == 0) {
    return along;
  }
  const std::int64_t outer = position / inner / shape[axis];
  return (outer * detail::divide_up(shape[axis], block) + along / block) * inner + position % inner;
}

/// Hears what a definition reads and works out, so that `explain` needs no code of its own.
class Observer {
 public:
  virtual void read(std::size_t input, std::int64_t position) = 0;
  virtual void note(const char* label, std::int64_t value) = 0;

 protected:
  Observer() = default;
  Observer(const Observer&) = default;
  Observer& operator=(const Observer&) = default;
  ~Observer() = default;
};

/// One dense tensor, by row-major position.
class Elements {
 public:
  Elements(const TensorInfo& info, const void* data, Observer* observer = nullptr,
           std::size_t input = 0)
      : info_(&info), data_(data), observer_(observer), input_(input) {}

  const TensorInfo& info() const { return *info_; }
  const void* data() const { return data_; }

  /// The code, for an integer or boolean type.
  std::int64_t operator[](std::int64_t position) const {
    return read_code(info_->dtype, data_, observed(position));
  }
  /// The same for any type.
  double value(std::int64_t position) const {
    return read_value(info_->dtype, data_, observed(position));
  }
  /// The code less its zero point.
  std::int64_t steps(std::int64_t position) const {
    return (*this)[position] - info_->quant.zero_point(scale_index(*info_, position));
  }
  /// The real number that the element stands for.
  double real(std::int64_t position) const {
    const std::int64_t index = scale_index(*info_, position);
    return (value(position) - info_->quant.zero_point(index)) *
           detail::widen(info_->quant.scale(index));
  }

  /// For a long loop: the elements themselves if they are of that type and nobody observes them,
  /// and otherwise null.
  template <class T>
  const T* plain() const {
    return info_->dtype == dtype_of<T> && observer_ == nullptr ? static_cast<const T*>(data_)
                                                               : nullptr;
  }

 private:
  std::int64_t observed(std::int64_t position) const {
    if (observer_ != nullptr) {
      observer_->read(input_, position);
    }
    return position;
  }

  const TensorInfo* info_;
  const void* data_;
  Observer* observer_;
  std::size_t input_;
};

class Operands {
 public:
  explicit Operands(Inputs inputs, Observer* observer = nullptr)
      : planned_(inputs), given_(inputs), observer_(observer) {}
  /// The descriptions come from `planned`, and so do the elements of those that have any there.
  Operands(Inputs planned, Inputs given) : planned_(planned), given_(given) {}

  std::size_t size() const { return planned_.size(); }
  /// Whether an optional input was given.
  bool has(std::size_t input) const { return input < size() && !is_absent(planned_[input]); }

  Elements operator[](std::size_t input) const {
    const AnyConstView& view = planned_[input];
    return {view, view.data != nullptr ? view.data : given_[input].data, observer_, input};
  }

  /// Shows a value between the inputs and the result in an explanation.
  void note(const char* label, std::int64_t value) const {
    if (observer_ != nullptr) {
      observer_->note(label, value);
    }
  }

 private:
  Inputs planned_;
  Inputs given_;
  Observer* observer_ = nullptr;
};

/// The bits of one element into a dense output of the same type.
inline void copy_element(const Elements& from, std::int64_t source, const AnyView& to,
                         std::int64_t position) {
  write_bits(to.dtype, to.data, position, read_bits(to.dtype, from.data(), source));
}

}  // namespace qnpu
