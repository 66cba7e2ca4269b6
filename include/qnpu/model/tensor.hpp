// A tensor that owns its elements and its scale lists.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "qnpu/core/memory.hpp"
#include "qnpu/core/validate.hpp"

namespace qnpu {

/// Dense, or a description with no elements yet. Copies share the elements; `clone` does not.
class Tensor {
 public:
  Tensor() = default;

  /// A description alone. It copies the scale lists.
  explicit Tensor(const TensorInfo& info) { describe(info); }

  /// With elements that are not yet set.
  static Result<Tensor> allocate(const TensorInfo& info) {
    QNPU_TRY(check_shape("tensor", "the tensor", info.shape));
    Tensor tensor(info);
    unsigned char* first = nullptr;
    const auto block = std::make_shared<Block>();
    QNPU_TRY(Memory::heap().carve("tensor", *block, [&](Carver& carver) {
      first = carver.take<unsigned char>(detail::larger<std::int64_t>(tensor.bytes(), 1));
    }));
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

  /// The elements from a byte offset on, under a description that fits there.
  Tensor part(std::int64_t offset, const TensorInfo& info) const {
    return adopt(info, {data_, static_cast<unsigned char*>(data_.get()) + offset});
  }

  const TensorInfo& info() const { return info_; }
  bool has_data() const { return data_ != nullptr; }
  std::int64_t elements() const { return info_.shape.elements(); }
  std::int64_t bytes() const {
    return detail::saturating_multiply(elements(), size_of(info_.dtype));
  }

  const void* data() const { return data_.get(); }
  void* data() { return data_.get(); }
  AnyConstView view() const { return {data(), info_, elements()}; }
  AnyView mutable_view() { return {data(), info_, elements()}; }

  /// The element at a row-major position, of one of the six types that qnpu computes on.
  double get(std::int64_t position) const {
    double value = 0;
    static_cast<void>(visit_any_dtype("tensor", info_.dtype, [&](auto type) {
      value = static_cast<double>(static_cast<const decltype(type)*>(data())[position]);
      return Status{};
    }));
    return value;
  }

  /// An integer too wide for the type keeps its low bits; a real number must fit it.
  template <class Number>
  void set(std::int64_t position, Number value) {
    static_cast<void>(visit_any_dtype("tensor", info_.dtype, [&](auto type) {
      static_cast<decltype(type)*>(data())[position] = static_cast<decltype(type)>(value);
      return Status{};
    }));
  }

 private:
  struct Lists {
    std::vector<float> scales;
    std::vector<std::int32_t> zero_points;
  };

  void describe(const TensorInfo& info) {
    info_ = info;
    const QuantParams& quant = info.quant;
    if (!quant.is_list()) {
      return;
    }
    auto lists = std::make_shared<Lists>();
    lists->scales.assign(quant.scales(), quant.scales() + quant.scale_count());
    for (std::int64_t i = 0; i < quant.zero_point_count(); ++i) {
      lists->zero_points.push_back(quant.zero_point(i));
    }
    info_.quant = QuantParams::per_channel(quant.axis(), lists->scales, lists->zero_points);
    lists_ = std::move(lists);
  }

  TensorInfo info_;
  std::shared_ptr<const Lists> lists_;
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
