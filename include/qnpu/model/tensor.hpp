// A tensor that owns its elements and its scale lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "qnpu/core/memory.hpp"
#include "qnpu/core/validate.hpp"
#include "qnpu/formats/element.hpp"
#include "qnpu/spec/attributes.hpp"

namespace qnpu {

/// Dense, or a description with no elements yet. Copies share the elements; `clone` does not.
class Tensor {
 public:
  Tensor() = default;

  /// A description alone. It copies the scale lists.
  explicit Tensor(const TensorInfo& info) : info_(info) {
    if (info.quant.is_list()) {
      auto lists = std::make_shared<ListStore>();
      info_.quant = lists->keep_lists(info.quant);
      lists_ = std::move(lists);
    }
  }

  /// With elements that are not yet set.
  static Result<Tensor> allocate(const TensorInfo& info) {
    QNPU_TRY(check_shape("tensor", "the tensor", info.shape));
    Tensor tensor(info);
    unsigned char* first = nullptr;
    const auto block = std::make_shared<Block>();
    QNPU_TRY(Memory::heap().carve("tensor", *block, [&](Carver& carver) {
      first = carver.take<unsigned char>(detail::larger<std::int64_t>(tensor.bytes(), 1));
    }));
    if (is_packed(info.dtype)) {
      // Writing one element reads its neighbours, and the last byte may have bits to spare.
      std::memset(first, 0, static_cast<std::size_t>(tensor.bytes()));
    }
    tensor.data_ = {block, first};
    return tensor;
  }

  /// A copy of a dense view.
  static Result<Tensor> copy_of(const AnyConstView& view) {
    QNPU_LET(tensor, allocate(view));
    QNPU_TRY(check_dense_view("tensor", "the tensor", view, view.shape));
    if (tensor.bytes() > 0) {
      std::memcpy(tensor.data(), view.data, static_cast<std::size_t>(tensor.bytes()));
    }
    return tensor;
  }

  /// Elements that lie, aligned for their type, in something that `data` keeps alive.
  static Tensor adopt(const TensorInfo& info, std::shared_ptr<void> data) {
    Tensor tensor(info);
    tensor.data_ = std::move(data);
    return tensor;
  }

  Result<Tensor> clone() const { return has_data() ? copy_of(view()) : *this; }

  /// The same elements under another description of the same size.
  Tensor described_as(const TensorInfo& info) const { return adopt(info, data_); }

  /// The same description with no elements, sharing the scale lists.
  Tensor without_data() const {
    Tensor description = *this;
    description.data_.reset();
    return description;
  }

  /// The elements from a byte offset on, under a description that fits there.
  Tensor part(std::int64_t offset, const TensorInfo& info) const {
    return adopt(info, {data_, static_cast<unsigned char*>(data_.get()) + offset});
  }

  const TensorInfo& info() const { return info_; }
  bool has_data() const { return data_ != nullptr; }
  std::int64_t elements() const { return info_.shape.elements(); }
  std::int64_t bytes() const { return bytes_of(info_); }

  const void* data() const { return data_.get(); }
  void* data() { return data_.get(); }
  AnyConstView view() const { return {data(), info_, elements()}; }
  AnyView mutable_view() { return {data(), info_, elements()}; }

  /// The element at a row-major position, without its scale.
  double get(std::int64_t position) const { return read_value(info_.dtype, data(), position); }

  /// An integer too wide for the type keeps its low bits; a real number must fit it.
  template <class Number>
  void set(std::int64_t position, Number value) {
    if constexpr (std::is_integral_v<Number>) {
      write_code(info_.dtype, data(), position, static_cast<std::int64_t>(value));
    } else {
      write_value(info_.dtype, data(), position, static_cast<double>(value));
    }
  }

 private:
  TensorInfo info_;
  std::shared_ptr<const ListStore> lists_;
  std::shared_ptr<void> data_;
};

inline std::vector<AnyConstView> views_of(const std::vector<Tensor>& tensors) {
  std::vector<AnyConstView> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    views.push_back(tensor.view());
  }
  return views;
}

inline std::vector<AnyView> mutable_views_of(std::vector<Tensor>& tensors) {
  std::vector<AnyView> views;
  views.reserve(tensors.size());
  for (Tensor& tensor : tensors) {
    views.push_back(tensor.mutable_view());
  }
  return views;
}

}  // namespace qnpu
