#include "qnpu/io/dump_pair.hpp"

#include <cstdio>
#include <cstdlib>

#include "qnpu/io/elements.hpp"
#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

bool is_array(const Stored& stored) {
  return stored.form == Stored::Form::array;
}

bool is_decimal(const Stored& stored) {
  return stored.form == Stored::Form::numbers || stored.form == Stored::Form::reals;
}

DType common_type(const Stored& first, const Stored& second) {
  if (is_array(first) || is_array(second)) {
    return (is_array(first) ? first : second).values.info().dtype;
  }
  if (!is_decimal(first) || !is_decimal(second)) {
    refuse("neither file states the type of its elements; give --dtype");
  }
  const auto is_whole = [](const Stored& stored) {
    return stored.form == Stored::Form::numbers && !first_misfit(stored.values, DType::int64);
  };
  return is_whole(first) && is_whole(second) ? DType::int64 : DType::float32;
}

Shape common_shape(const Stored& first, const Stored& second, DType dtype,
                   bool second_is_as_first) {
  if (is_array(first)) {
    return first.values.info().shape;
  }
  if (is_array(second) && second_is_as_first) {
    return second.values.info().shape;
  }
  // With no shape to count against, a row that was taken for a title would go unseen.
  if (first.skipped_text != second.skipped_text) {
    refuse(first.skipped.empty() ? "in the second file, " + second.skipped
                                 : "in the first file, " + first.skipped,
           "; if it is one, give --shape");
  }
  const bool is_bytes =
      first.form == Stored::Form::bytes ||
      (first.form == Stored::Form::hex && as_bit_patterns(first.values, DType::uint8));
  return {first.values.elements() / (is_bytes ? size_of(dtype) : 1)};
}

double nearest_float32(double value) {
  float rounded = 0;
  write_value(DType::float32, &rounded, 0, value);
  return double{rounded};
}

bool is_all_float32(const Tensor& values) {
  bool holds = true;
  for (std::int64_t i = 0; holds && i < values.elements(); ++i) {
    holds = same_value(values.get(i), nearest_float32(values.get(i)));
  }
  return holds;
}

TensorInfo compared_info(const PairDescription& given, const Stored& first, const Stored& second) {
  TensorInfo info{
      given.dtype ? *given.dtype : common_type(first, second), {}, given.quant, given.layout};
  // The other file may hold float32, also beside an array that NumPy widened.
  if (!given.dtype && info.dtype == DType::float64) {
    const Stored& array = is_array(first) ? first : second;
    const Stored& other = is_array(first) ? second : first;
    const bool is_wide = is_decimal(other) ? !is_all_float32(array.values)
                                           : other.form == Stored::Form::bytes &&
                                                 other.values.bytes() == array.values.bytes();
    info.dtype = is_wide ? DType::float64 : DType::float32;
  }
  const bool has_own_order = given.format.has_order();
  info.shape = given.shape ? *given.shape : common_shape(first, second, info.dtype, !has_own_order);
  if (has_own_order && info.shape.rank() != 4 && !given.is_one_of_many) {
    refuse("--dump-layout needs four axes, and the shape is ", shape_text(info.shape),
           "; give --shape");
  }
  require(check_info("compare", "the tensor", info));
  return info;
}

/// Whether printing `rounded` to some number of digits gives `value`.
bool is_print_of(double value, double rounded) {
  bool is_printed = value == rounded;
  for (int digits = 1; digits < 17 && !is_printed; ++digits) {
    char text[32];
    std::snprintf(text, sizeof text, "%.*g", digits, rounded);
    // The reader may have moved the number by one step.
    is_printed = keeping_float32(std::strtod(text, nullptr), text) == value;
  }
  return is_printed;
}

/// Floats as float64, with all their digits. Only a number that can be a float32 as it was printed
/// is taken for that float32.
Dump exact_floats(const Stored& stored, const TensorInfo& info, const DumpFormat& format) {
  TensorInfo wide = info;
  wide.dtype = DType::float64;
  Dump dump = conform(stored, is_array(stored) || is_decimal(stored) ? wide : info, format);
  dump.tensor = require(cast_elements(dump.tensor, DType::float64).described_as(wide).clone());
  const bool may_be_printed = is_decimal(stored) && info.dtype == DType::float32;
  for (std::int64_t i = 0; may_be_printed && i < dump.tensor.elements(); ++i) {
    const double value = dump.tensor.get(i);
    const double rounded = nearest_float32(value);
    dump.tensor.set(i, is_print_of(value, rounded) ? rounded : value);
  }
  return dump;
}

bool has_finer_digits(const Stored& stored, DType dtype) {
  return is_decimal(stored) || (is_array(stored) && stored.values.info().dtype != dtype);
}

}  // namespace

PairReport compare_dumps(const Path& expected, const Path& actual, const PairDescription& given,
                         const Tolerance& tolerance) {
  const Stored first = read_stored(expected);
  const Stored second = read_stored(actual, is_array(first) ? first.values.bytes() : -1);
  const TensorInfo info = compared_info(given, first, second);
  if (is_float(info.dtype) && tolerance.steps.value_or(0) > 0 && given.quant.empty()) {
    refuse("--tolerance counts steps, and floats have none: give --scale, the size of one step");
  }
  const bool is_widened =
      !given.dtype && is_float(info.dtype) &&
      (has_finer_digits(first, info.dtype) || has_finer_digits(second, info.dtype));
  const auto read = [&](const Path& path, const Stored& stored, const DumpFormat& format) {
    return within(path.string(), [&] {
      return is_widened ? exact_floats(stored, info, format) : conform(stored, info, format);
    });
  };
  const Dump wanted = read(expected, first, {});
  const Dump got = read(actual, second, given.format);
  if (info.shape.elements() == 0 && !given.is_one_of_many) {
    refuse(expected.string(), ": it holds no elements, so nothing is compared");
  }
  CaseReport report;
  const auto step = static_cast<double>(info.quant.scale());
  report.outputs = {require(compare(wanted.tensor.view(), got.tensor.view(), step))};
  report.verdict = verdict_of(report.outputs[0], tolerance);
  const bool is_right = passes(report.verdict);
  report.message = is_right ? summary_of(report) : summary_of(report.outputs[0]);
  for (const auto& [path, dump] : {std::pair(&expected, &wanted), std::pair(&actual, &got)}) {
    for (const std::string& note : {dump->note, is_right ? "" : dump->doubt}) {
      report.message += note.empty() ? "" : joined(" (", path->string(), ": ", note, ")");
    }
  }
  return {info.shape, report};
}

}  // namespace qnpu::io
