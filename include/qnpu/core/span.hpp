// A list that belongs to the caller.
#pragma once

#include <cstddef>
#include <string_view>  // The lightest header with std::data and std::size.
#include <type_traits>

namespace qnpu {

template <class T>
class Span {
 public:
  using value_type = std::remove_cv_t<T>;

  constexpr Span() = default;
  constexpr Span(T* first, std::size_t count) : first_(first), count_(count) {}

  /// An array needs none of the tests below, which would be compiled anew for each length.
  template <std::size_t Count>
  constexpr Span(T (&array)[Count]) : first_(array), count_(Count) {}

  /// From a container, but not a temporary one.
  template <class Range, class = std::enable_if_t<std::is_class_v<Range>>,
            class = std::enable_if_t<std::is_convertible_v<
                decltype(std::data(std::declval<Range&>())), const value_type*>>>
  constexpr Span(Range& range) : first_(std::data(range)), count_(std::size(range)) {
    static_assert(sizeof(*std::data(range)) == sizeof(T), "the elements are of a derived type");
  }

  constexpr T* data() const { return first_; }
  constexpr std::size_t size() const { return count_; }
  constexpr bool empty() const { return count_ == 0; }
  constexpr T* begin() const { return first_; }
  constexpr T* end() const { return first_ + count_; }
  constexpr T& operator[](std::size_t index) const { return first_[index]; }

 private:
  T* first_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace qnpu
