// An archive of a number format, against which kernels with known faults can be tried.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/check/format_compare.hpp"
#include "qnpu/check/format_mistakes.hpp"
#include "qnpu/spec/quantize.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// An archive, sorted into what the kernel was given and what it wrote.
template <class Deferred = void>
class FormatTrial {
 public:
  Status prepare(const Format& named, const FormatArrays& archive, const Options& options) {
    options_ = options;
    const Tensor* input = find_array(archive, "input");
    QNPU_LET(shape, input != nullptr ? input->info().shape : stated_shape(named, archive));
    QNPU_LET(fitted, fit_to_scales(named, shape, archive));
    QNPU_TRY(check_blocks(fitted, is_matmul_nbits(fitted) ? with_last(shape, 0) : shape));
    format_ = fitted;
    shape_ = shape;
    input_ = input != nullptr ? std::optional(*input) : std::nullopt;
    if (format_.scaling == Scaling::given && archive.count("scales") == 0) {
      return invalid(format_.name, "{} takes its scales as given, and there is no array `scales`",
                     format_.engine);
    }
    for (const char* key : format_array_names) {
      const Tensor* array = find_array(archive, key);
      QNPU_TRY(array != nullptr ? take(key, *array) : Status{});
    }
    if (const Tensor* swizzled = find_array(archive, "swizzled")) {
      QNPU_TRY(take_swizzled(*swizzled));
    }
    if (const Tensor* reals = find_array(archive, "dequantized")) {
      if (!contains(ports::reals_to_quantize.set, reals->info().dtype) ||
          reals->elements() != shape.elements()) {
        return invalid(
            format_.name,
            "`dequantized` has {} elements of {}, and must have {} of float32 or float16",
            reals->elements(), name(reals->info().dtype), shape.elements());
      }
      actual_["dequantized"] = *reals;
    }
    if (actual_.empty()) {
      return invalid(format_.name, "there is nothing to check: no array is named {}",
                     input_ ? "`codes`, `bytes`, `packed`, `scales` or `dequantized`"
                            : "`input` or `dequantized`");
    }
    return drop_free_bits(actual_);
  }

  const Format& format() const { return format_; }
  const FormatArrays& actual() const { return actual_; }
  const std::optional<Tensor>& input() const { return input_; }

  /// What such a kernel would have written.
  Result<FormatArrays> written_by(const FormatKernel& kernel) const {
    QNPU_LET(arrays, input_ ? quantized_by(kernel) : given_);
    if (const Tensor* reals = find_array(actual_, "dequantized")) {
      FormatArrays read = arrays;
      QNPU_TRY(misread(kernel, read));
      QNPU_LET(back,
               dequantize_arrays<Deferred>(kernel.reader, read, reals->info().dtype, options_));
      arrays["dequantized"] = back;
    }
    QNPU_TRY(misstore(kernel, actual_, arrays));
    QNPU_TRY(drop_free_bits(arrays));
    return arrays;
  }

  std::int64_t misses_of(const FormatKernel& kernel) const {
    const Result<FormatArrays> arrays = written_by(kernel);
    return arrays ? differing_elements(*arrays, actual_) : highest<std::int64_t>;
  }

  /// A few rows that differ from `expected`, on which faults are quick to try. The row with the
  /// largest magnitude is among them, so that the tensor's scale stays.
  FormatTrial sample(const FormatArrays& expected) const {
    constexpr std::int64_t wanted_elements = 1 << 15;
    const std::int64_t rows = shape_.product(0, larger(shape_.rank() - 1, 0));
    const auto is_in_rows = [&](const auto& entry) {
      return entry.first == "tensor_scale" || entry.first == "swizzled" ||
             (entry.second.elements() % rows == 0 && entry.second.info().shape.rank() > 1);
    };
    if (shape_.elements() <= 2 * wanted_elements ||
        (format_.axis != -1 && format_.axis != shape_.rank() - 1) ||
        !std::all_of(actual_.begin(), actual_.end(), is_in_rows) ||
        !std::all_of(given_.begin(), given_.end(), is_in_rows)) {
      return *this;
    }
    const auto row_of_array = [rows](const Tensor& array, std::int64_t row) {
      return array.part(row * (array.bytes() / rows),
                        {array.info().dtype, {array.elements() / rows}});
    };
    FormatTrial part = *this;
    part.actual_.erase("swizzled");
    const std::size_t kept = input_ && format_.has_tensor_scale() ? 1 : 0;
    std::vector<std::int64_t> chosen;
    if (kept > 0) {
      chosen.push_back(position_of_largest(*input_) / shape_.last());
    }
    for (std::int64_t row = 0;
         row < rows && (chosen.size() < 2 ||
                        static_cast<std::int64_t>(chosen.size()) * shape_.last() < wanted_elements);
         ++row) {
      if (std::any_of(part.actual_.begin(), part.actual_.end(), [&](const auto& entry) {
            const Tensor* wanted = find_array(expected, entry.first.c_str());
            const Tensor right = wanted != nullptr ? row_of_array(*wanted, row) : Tensor();
            return entry.first != "tensor_scale" &&
                   differing_elements(&right, row_of_array(entry.second, row)) > 0;
          })) {
        chosen.push_back(row);
      }
    }
    part.shape_ = {static_cast<std::int64_t>(chosen.size()), shape_.last()};
    const auto gather = [&](Tensor& array) {
      Result<Tensor> made =
          Tensor::allocate({array.info().dtype, {part.shape_[0], array.elements() / rows}});
      for (std::int64_t i = 0; made && i < part.shape_[0]; ++i) {
        const Tensor row = row_of_array(array, chosen[static_cast<std::size_t>(i)]);
        std::copy_n(bytes_in(row), row.bytes(), bytes_in(*made) + i * row.bytes());
      }
      array = *made;
      return made.ok();
    };
    bool is_whole = !input_ || gather(*part.input_);
    for (FormatArrays* arrays : {&part.actual_, &part.given_}) {
      for (auto& [key, array] : *arrays) {
        is_whole = is_whole && (key == "tensor_scale" || gather(array));
      }
    }
    part.format_.axis = -1;
    // Where only `swizzled` differs, no row shows it.
    const bool is_telling = chosen.size() > kept || (kept > 0 && actual_.count("swizzled") == 0);
    return is_whole && is_telling ? part : *this;
  }

 private:
  /// Packed codes do not show where a row ends, and the real numbers do.
  static Result<Shape> stated_shape(const Format& format, const FormatArrays& archive) {
    const Tensor* reals = find_array(archive, "dequantized");
    const bool is_packed_only = archive.count("codes") == 0 && archive.count("packed") != 0;
    return reals != nullptr && is_packed_only ? reals->info().shape
                                              : shape_of_arrays(format, archive);
  }

  static std::int64_t position_of_largest(const Tensor& reals) {
    std::int64_t found = 0;
    std::uint64_t largest = 0;
    for (std::int64_t i = 0, count = reals.elements(); i < count; ++i) {
      if (const std::uint64_t size = magnitude_bits(reals.get(i)); size > largest) {
        largest = size;
        found = i;
      }
    }
    return found;
  }

  Status take(const char* key, const Tensor& array) {
    const std::string_view word = key;
    const bool is_given = !input_ || (format_.scaling == Scaling::given &&
                                      (word == "scales" || word == "zero_points"));
    // Another library of this format may have the array, so it is compared all the same.
    Format widest = format_;
    widest.rules.tensor_scale =
        format_.scaling == Scaling::nvfp4 ? TensorScale::multiplies : TensorScale::none;
    widest.scaling = format_.scaling == Scaling::symmetric ||
                             (format_.scaling == Scaling::given && word == "packed_zero_points")
                         ? Scaling::range
                         : format_.scaling;
    const auto described = describe_arrays(widest, shape_);
    if (described.count(key) == 0) {
      const bool is_idle = word == "zero_points" && format_.scaling == Scaling::given;
      given_[key] = array;
      return is_idle ? Status{}
                     : invalid(format_.name, "under {} it has no array `{}`", format_.engine, key);
    }
    const bool may_be_swizzled = word == "scales" && !is_given && !format_.has_float_scales() &&
                                 array.bytes() == swizzle_of(Tensor(described.at(key))).bytes() &&
                                 array.elements() != described.at(key).shape.elements();
    // What the kernel wrote is judged by its order in memory, whatever its shape.
    const Tensor flat = array.described_as({array.info().dtype, {array.elements()}});
    QNPU_LET(conformed, may_be_swizzled ? array
                                        : conformed_array(format_, key, is_given ? array : flat,
                                                          described.at(key)));
    if (widest.scaling == format_.scaling || format_.scaling == Scaling::symmetric) {
      (is_given ? given_ : actual_)[key] = conformed;
    }
    if (!input_ && is_matmul_nbits(format_) && (word == "packed" || word == "packed_zero_points")) {
      QNPU_TRY(unpack_arrays(widest, shape_, given_));
    } else if (!input_ && word == "packed") {
      QNPU_TRY(unpack_arrays(format_, shape_, given_));
    }
    return {};
  }

  Status take_swizzled(const Tensor& swizzled) {
    if (!format_.has_scales() || format_.has_float_scales() ||
        size_of(swizzled.info().dtype) != 1) {
      return invalid(format_.name, "only scales of one byte are `swizzled`");
    }
    if (input_ || given_.count("scales") != 0) {
      actual_["swizzled"] = swizzled;
      return {};
    }
    QNPU_LET(scales, Tensor::allocate({DType::uint8, scales_shape(format_, shape_)}));
    if (swizzled.bytes() != swizzle_of(scales).bytes()) {
      return invalid(format_.name, "`swizzled` has {} bytes, and must have {}", swizzled.bytes(),
                     swizzle_of(scales).bytes());
    }
    swizzle_of(scales).undo(bytes_in(swizzled), bytes_in(scales));
    given_["scales"] = scales;
    return {};
  }

  Result<FormatArrays> quantized_by(const FormatKernel& kernel) const {
    FormatArrays given = kernel.writer.scaling == Scaling::given ? given_ : FormatArrays();
    if (kernel.has_own_tensor_scale && actual_.count("tensor_scale") != 0) {
      given["tensor_scale"] = actual_.at("tensor_scale");
    }
    QNPU_LET(arrays, quantize_arrays<Deferred>(kernel.writer, input_->view(), given, options_));
    if (kernel.writes_with_inverse && kernel.writer.has_tensor_scale()) {
      QNPU_LET(inverse, float_scalar(over(1.0F, to_float(arrays["tensor_scale"].get(0)))));
      QNPU_LET(again, quantize_arrays<Deferred>(kernel.writer, input_->view(),
                                                {{"tensor_scale", inverse}}, options_));
      again["tensor_scale"] = arrays["tensor_scale"];
      return again;
    }
    if (kernel.writer.scaling == Scaling::symmetric) {
      QNPU_LET(middle,
               filled_bytes(arrays["scales"].info().shape, 1 << (bits_of(format_.element) - 1)));
      arrays["zero_points"] = middle;
      QNPU_TRY(pack_matmul_nbits(kernel.writer, arrays, true));
    }
    return arrays;
  }

  /// Clears what says nothing: the padding of packed rows, and for MatMulNBits, which dequantizes
  /// only within a sum, the sign of zero.
  Status drop_free_bits(FormatArrays& arrays) const {
    const std::int64_t rows =
        is_matmul_nbits(format_) ? shape_.product(0, larger(shape_.rank() - 1, 0)) : 1;
    for (auto& [key, array] : arrays) {
      const bool is_real = key == "dequantized" && is_matmul_nbits(format_);
      const bool is_padded = key == "packed" || key == "packed_zero_points";
      if ((!is_real && !is_padded) || array.elements() == 0) {
        continue;
      }
      QNPU_LET(copy, array.clone());
      const DType dtype = copy.info().dtype;
      for (std::int64_t i = 0, count = is_real ? copy.elements() : 0; i < count; ++i) {
        if (read_bits(dtype, copy.data(), i) == std::uint64_t{1} << (bits_of(dtype) - 1)) {
          write_bits(dtype, copy.data(), i, 0);
        }
      }
      const std::int64_t fields = copy.bytes() / rows * 8 / bits_of(format_.element);
      const std::int64_t used =
          (key == "packed" ? shape_ : scales_shape(format_, shape_)).elements() / rows;
      for (std::int64_t row = 0; is_padded && row < rows; ++row) {
        for (std::int64_t i = used; i < fields; ++i) {
          write_bits(format_.element, copy.data(), row * fields + i, 0);
        }
      }
      array = copy;
    }
    return {};
  }

  Format format_;
  Shape shape_;
  std::optional<Tensor> input_;
  FormatArrays given_;
  FormatArrays actual_;
  Options options_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
