// From the elements that a file holds to the tensor that it is declared to be.
#include <algorithm>
#include <cmath>

#include "dumps/squeezed.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/elements.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/layout.hpp"

namespace qnpu::io {
namespace {

using Form = Stored::Form;

/// Whether `held` is `wanted` but for axes of extent 1 and neighbouring axes run together.
bool is_flattening_of(const Shape& held, const Shape& wanted) {
  const Shape axes = squeezed(wanted);
  int next = 0;
  for (const std::int64_t extent : squeezed(held)) {
    std::int64_t merged = 1;
    while (next < axes.rank() && merged < extent) {
      merged *= axes[next++];
    }
    if (merged != extent) {
      return false;
    }
  }
  return next == axes.rank();
}

bool has_scale(const TensorInfo& tensor) {
  return is_integer(tensor.dtype) && !tensor.quant.empty();
}

/// One reading of one dump. Values are settled first, in the file's order, and then their order.
class Conformer {
 public:
  Conformer(const TensorInfo& expected, const DumpFormat& format)
      : expected_(expected), format_(format), filed_shape_(expected.shape) {
    if (is_image()) {
      settle_order();
    }
    if (is_float(expected.dtype) && format.dtype && !is_float(*format.dtype)) {
      format_.dtype.reset();  // The declared type is for a model's quantized tensors.
    }
  }

  Dump read(const Stored& stored) {
    note_use(stored);
    Tensor values = typed_values(stored);
    if (stored.form == Form::array) {
      check_array_shape(values.info().shape);
    } else if (values.elements() != filed_shape_.elements()) {
      const std::string& loss = stored.gap.empty() ? stored.skipped : stored.gap;
      const bool is_short = !loss.empty() && values.elements() < filed_shape_.elements();
      refuse("it holds ", values.elements(), " values, and ", declared(), " has ",
             filed_shape_.elements(), is_short ? "; " + loss : count_hint(values.elements(), true));
    }
    const bool may_be_real = !format_.dtype && (stored.form == Form::reals || from_bytes_);
    values = in_expected_order(values, stored.form);
    return {codes_of(values, may_be_real).described_as(expected_), note_, stored.doubt};
  }

 private:
  /// It comes before any refusal, so that a bad file is not reported as an idle option too.
  void note_use(const Stored& stored) const {
    const DType held = stored.values.info().dtype;
    const bool is_typed = stored.form == Form::array;
    FormatUse& use = *format_.use;
    use.order = use.order || is_image();
    use.dtype = use.dtype || (format_.dtype && (!is_typed || format_.dtype == held ||
                                                (moves_by_128() && held != expected_.dtype)));
    use.real =
        use.real || (has_scale(expected_) && (!is_typed || is_float(held) || held == DType::int64));
    use.bits = use.bits || is_integer(expected_.dtype);
  }

  bool moves_by_128() const {
    return is_8_bit(expected_.dtype) && format_.dtype && is_8_bit(*format_.dtype) &&
           format_.dtype != expected_.dtype;
  }

  bool is_image() const {
    const Layout own = expected_.layout;
    return expected_.shape.rank() == 4 &&
           (own == Layout::any || own == Layout::nhwc || own == Layout::nchw);
  }

  TensorInfo image(DType dtype) const {
    return {dtype, expected_.shape, {}, layout_or(expected_.layout, Layout::nhwc)};
  }

  std::int64_t channels() const {
    return expected_.shape[expected_.layout == Layout::nchw ? 1 : 3];
  }

  std::string declared() const {
    const char* order = blocked_ ? " with its padding" : "";
    return joined(name(expected_.dtype), " ", shape_text(expected_.shape), order);
  }

  void settle_order() {
    const TensorInfo own = image(expected_.dtype);
    if (format_.channel_multiple > 0) {
      const std::int64_t padded =
          detail::round_up(channels(), std::int64_t{format_.channel_multiple});
      blocked_ = BlockedLayout::channel_blocks(detail::saturate<int>(padded));
    } else if (format_.blocked) {
      blocked_ = format_.blocked;
      // The block's width follows the tensor's type, even if the file holds a wider one.
      if (blocked_ == BlockedLayout::nc1hwc0()) {
        blocked_ = BlockedLayout::channel_blocks(blocked_->channels_per_block(own.dtype));
      }
    }
    if (blocked_) {
      filed_shape_ = require(blocked_shape(own, *blocked_));
    } else if (format_.layout != Layout::any) {
      filed_shape_ = require(converted_info(own, format_.layout)).shape;
    }
  }

  /// What would make that many elements right.
  std::string count_hint(std::int64_t count, bool is_text) const {
    if (count == filed_shape_.elements()) {
      return "";
    }
    std::string fitting;
    for (const char* layout : {"NHWC4", "NHWC8", "NHWC16", "NHWC32", "NC4HW4", "NC8HW8", "NC16HW16",
                               "NC32HW32", "NHCWB16", "NHWCB"}) {
      DumpFormat padded;
      padded.set_layout(layout);
      if (count > 0 && is_image() &&
          Conformer(expected_, padded).filed_shape_.elements() == count) {
        fitting += (fitting.empty() ? "" : " or ") + std::string(layout);
      }
    }
    if (!fitting.empty()) {
      return "; padded channels would give that size: " + format_.advice("-layout " + fitting);
    }
    const bool has_extra = is_text && count > filed_shape_.elements();
    return has_extra ? "; look for an index column, a numeric header or decimal commas" : "";
  }

  std::string reals_or_codes(const char* wider_types) const {
    return joined(format_.advice("-real"), " if they are real values to quantize, or ",
                  format_.option != nullptr ? format_.option : "-", "-type ", wider_types,
                  " if they are the codes in a wider type");
  }

  Tensor typed_values(const Stored& stored) {
    if (stored.form == Form::bytes) {
      return from_raw(stored.values);
    }
    if (stored.form != Form::hex) {
      return format_.is_bits ? from_printed_bits(stored.values) : stored.values;
    }
    const std::optional<Tensor> bytes = as_bit_patterns(stored.values, DType::uint8);
    if (bytes && stored.values.elements() != filed_shape_.elements()) {
      return from_raw(*bytes);
    }
    return as_bit_patterns(stored.values, element_type()).value_or(stored.values);
  }

  DType element_type() const {
    const bool wants_reals = format_.is_real && has_scale(expected_);
    return format_.dtype.value_or(wants_reals ? DType::float32 : expected_.dtype);
  }

  /// A model's float tensors may lie among the codes that the declaration is for.
  Tensor from_printed_bits(const Tensor& values) const {
    const DType dtype = element_type();
    return is_float(dtype) ? values : as_bit_patterns(values, dtype).value_or(values);
  }

  /// A buffer is often rounded up to its alignment. Its tail may hold anything where the size has
  /// no other reading, and must otherwise be one byte repeated.
  bool is_aligned_buffer(const Tensor& bytes, std::int64_t needed, int width) const {
    const std::int64_t size = bytes.elements();
    const std::int64_t count = filed_shape_.elements();
    const bool has_other_reading = size == 2 * count || size == 4 * count || size == 8 * count ||
                                   !count_hint(size / width, false).empty();
    for (const std::int64_t alignment : {16, 32, 64, 128, 256, 512, 1024, 4096}) {
      if (size == detail::round_up(needed, alignment)) {
        const std::string_view tail = raw_bytes(bytes).substr(static_cast<std::size_t>(needed));
        const bool is_fill = tail.find_first_not_of(tail[0]) == std::string_view::npos;
        return is_fill || (!has_other_reading && alignment <= 64);
      }
    }
    return false;
  }

  Tensor from_raw(const Tensor& bytes) {
    from_bytes_ = true;
    const std::int64_t count = filed_shape_.elements();
    const std::int64_t size = bytes.elements();
    const DType dtype = element_type();
    if (size == count * size_of(dtype)) {
      return bytes.described_as({dtype, {count}});
    }
    const bool is_wide = size == count * 4 && !format_.dtype && has_scale(expected_);
    if (is_wide && is_on_grid(bytes.described_as({DType::float32, {count}}), true)) {
      return bytes.described_as({DType::float32, {count}});
    }
    if (const std::int64_t needed = count * size_of(dtype);
        is_aligned_buffer(bytes, needed, size_of(dtype))) {
      note_ = "the bytes after the tensor were taken for padding";
      return bytes.described_as({dtype, {count}});
    }
    refuse("it has ", size, " bytes, and ", declared(), " takes ", count * size_of(dtype),
           dtype == expected_.dtype ? "" : joined(" as ", name(dtype)),
           size % size_of(dtype) == 0 ? count_hint(size / size_of(dtype), false) : "",
           is_wide ? "; if it holds 4 bytes an element, " + reals_or_codes("int32") : "");
  }

  void check_array_shape(const Shape& held) const {
    const Shape& wanted = filed_shape_;
    if (held == wanted) {
      return;
    }
    bool is_other_order = false;
    const bool own_nchw = layout_or(format_.layout, expected_.layout) == Layout::nchw;
    if (is_image() && !blocked_) {
      const Shape other = own_nchw ? Shape{wanted[0], wanted[2], wanted[3], wanted[1]}
                                   : Shape{wanted[0], wanted[3], wanted[1], wanted[2]};
      const bool order_matters = channels() > 1 && wanted.product(1, 4) > channels();
      is_other_order = order_matters && (held == other || (squeezed(held) == squeezed(other) &&
                                                           squeezed(held) != squeezed(wanted)));
    }
    const bool is_permuted =
        std::is_permutation(held.begin(), held.end(), wanted.begin(), wanted.end());
    if (is_permuted && !is_other_order && !is_flattening_of(held, wanted)) {
      refuse("it has the shape ", shape_text(held), ", and ", shape_text(wanted),
             " is declared: the same extents in another order, so check the shape and layout");
    }
    if (is_other_order) {
      const std::string order = own_nchw ? "NHWC" : "NCHW";
      refuse("it has the shape ", shape_text(held), ", and ", shape_text(wanted),
             " is declared; if the dump is in that order, ",
             format_.option != nullptr ? format_.advice("-layout " + order)
                                       : "declare its own shape and the layout " + order);
    }
    const bool is_padded_image = blocked_ && held.elements() == wanted.elements();
    if (!is_padded_image &&
        (held.elements() != wanted.elements() || !is_flattening_of(held, wanted))) {
      refuse("it has the shape ", shape_text(held), ", and ", shape_text(wanted), " is declared",
             count_hint(held.elements(), false));
    }
  }

  /// Still in the file's type, so that padding is dropped before any value is judged.
  Tensor in_expected_order(const Tensor& values, Form form) const {
    const DType dtype = values.info().dtype;
    if (is_float(expected_.dtype) && !is_float(dtype) && form == Form::array) {
      refuse("it holds ", name(dtype), " codes, and ", declared(), " is declared");
    }
    if (!is_image() || (!blocked_ && format_.layout == Layout::any)) {
      return values.described_as({dtype, expected_.shape});
    }
    const DType mover = size_of(dtype) == 8   ? DType::int64
                        : size_of(dtype) == 4 ? DType::int32
                        : size_of(dtype) == 2 ? DType::int16
                                              : DType::int8;
    Tensor ordered = require(Tensor::allocate(image(mover)));
    if (blocked_) {
      const AnyConstView source(values.data(), image(mover), values.elements());
      require(convert(blocked(source, *blocked_), ordered.mutable_view()));
    } else {
      const AnyConstView source(values.data(), {mover, filed_shape_, {}, format_.layout});
      require(convert(source, ordered.mutable_view()));
    }
    return ordered.described_as({dtype, expected_.shape});
  }

  /// Between float32 and codes, or between int8 and uint8, as the library does it.
  Tensor converted(const Tensor& values, const TensorInfo& to) const {
    Tensor result = require(Tensor::allocate(to));
    require(convert(values.view(), result.mutable_view()));
    return result;
  }

  TensorInfo quantized_like(const Tensor& values) const {
    const bool is_whole_tensor = values.info().shape == expected_.shape;
    const QuantParams first(expected_.quant.scale(), expected_.quant.zero_point());
    return is_whole_tensor ? expected_ : TensorInfo{expected_.dtype, values.info().shape, first};
  }

  /// Whether every value is some code's real value: exactly, or as printed to six decimals.
  bool is_on_grid(const Tensor& values, bool exactly) const {
    if (first_misfit(values, DType::float32)) {
      return false;
    }
    const Tensor reals = cast_elements(values, DType::float32);
    const Tensor back = converted(converted(reals, quantized_like(reals)), reals.info());
    const auto* given = static_cast<const float*>(reals.data());
    const auto* nearest = static_cast<const float*>(back.data());
    constexpr float print_error = 1e-6F;
    if (!exactly && expected_.quant.scale() < 4 * print_error) {
      return false;
    }
    return std::equal(given, given + reals.elements(), nearest, [&](float real, float grid) {
      return std::fabs(real - grid) <= std::fabs(grid) * 1e-6F + (exactly ? 0 : print_error);
    });
  }

  Tensor codes_of(const Tensor& values, bool may_be_real) {
    const DType held = values.info().dtype;
    const DType wanted = expected_.dtype;
    if (held == wanted) {
      return values;
    }
    if (has_scale(expected_) && format_.is_real && (is_float(held) || held == DType::int64)) {
      for (std::int64_t i = 0, count = values.elements(); i < count; ++i) {
        if (!detail::is_finite(values.get(i))) {
          refuse("element ", i, " is ", values.get(i), ", which has no code");
        }
      }
      return converted(cast_elements(values, DType::float32), expected_);
    }
    if (moves_by_128()) {
      return converted(cast_elements(values, *format_.dtype), {wanted, expected_.shape});
    }
    if (has_scale(expected_) && may_be_real) {
      return guessed_codes(values);
    }
    if (const std::optional<std::int64_t> misfit = first_misfit(values, wanted)) {
      refuse("element ", *misfit, " is ", values.get(*misfit), ", which ", name(wanted),
             " cannot hold", misfit_hint(values));
    }
    return cast_elements(values, wanted);
  }

  std::string misfit_hint(const Tensor& values) const {
    const DType other = expected_.dtype == DType::int8 ? DType::uint8 : DType::int8;
    std::string hint;
    if (is_integer(expected_.dtype) && as_bit_patterns(values, expected_.dtype)) {
      hint = "; if these are its bit patterns, printed with the other signedness, " +
             format_.advice("-bits");
    }
    if (is_8_bit(expected_.dtype) && !first_misfit(values, other)) {
      hint += "; if the codes are moved by 128, " + format_.advice(joined("-type ", name(other)));
    }
    if (!hint.empty()) {
      return hint;
    }
    const bool may_quantize = has_scale(expected_) && is_float(values.info().dtype);
    return may_quantize ? "; to quantize real values, " + format_.advice("-real") : "";
  }

  /// Floats where codes are declared: accepted only if they can be nothing but dequantized codes.
  Tensor guessed_codes(const Tensor& values) {
    const std::string seen =
        from_bytes_
            ? joined("it has ", values.bytes(), " bytes, 4 for each element of ", declared())
            : joined("it is labelled as floats, and ", declared(), " is declared");
    if (is_on_grid(values, from_bytes_)) {
      Tensor codes = converted(cast_elements(values, DType::float32), expected_);
      const bool may_be_codes = !first_misfit(values, expected_.dtype);
      const auto* first = static_cast<const char*>(codes.data());
      if (!may_be_codes ||
          std::equal(first, first + codes.bytes(),
                     static_cast<const char*>(cast_elements(values, expected_.dtype).data()))) {
        note_ = "the dump holds dequantized floats, which were quantized again";
        return codes;
      }
    }
    refuse(seen, "; ", reals_or_codes("int32 or float32"));
  }

  TensorInfo expected_;
  DumpFormat format_;
  /// The extents in the file's order, with any padding.
  Shape filed_shape_;
  std::optional<BlockedLayout> blocked_;
  bool from_bytes_ = false;
  std::string note_;
};

}  // namespace

Dump conform(const Stored& stored, const TensorInfo& expected, const DumpFormat& format) {
  checked_bytes(expected);
  if (is_packed(expected.dtype)) {
    // A file holds such elements one to a byte.
    TensorInfo unpacked = expected;
    unpacked.dtype = is_float(expected.dtype)    ? DType::float32
                     : is_signed(expected.dtype) ? DType::int8
                                                 : DType::uint8;
    Dump dump = Conformer(unpacked, format).read(stored);
    dump.tensor = cast_elements(dump.tensor, expected.dtype).described_as(expected);
    return dump;
  }
  return Conformer(expected, format).read(stored);
}

}  // namespace qnpu::io
