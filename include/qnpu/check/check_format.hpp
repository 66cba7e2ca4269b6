// Checks the arrays of a kernel for a number format, and names the cause of a mismatch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "qnpu/check/format_trial.hpp"

namespace qnpu {
namespace detail {
inline namespace QNPU_BUILD {

/// Adds faults one at a time, each the one that leaves the fewest differences. It names them only
/// if they end in the kernel's very bytes.
template <class Trial>
std::vector<FormatFault> fitting_faults(const Trial& whole, const Trial& few_rows) {
  constexpr std::size_t most_faults = 5;
  const std::vector<FormatFault> faults = faults_of(whole.format());
  const auto kernel_with = [](const Trial& trial, const std::vector<FormatFault>& chosen) {
    FormatKernel kernel{trial.format(), trial.format()};
    for (const FormatFault& fault : chosen) {
      fault.apply(kernel);
    }
    return kernel;
  };
  const std::int64_t at_first = whole.misses_of(kernel_with(whole, {}));
  const auto needs_all_rows = [&](const FormatFault& fault) {
    return fault.spans_rows && whole.misses_of(kernel_with(whole, {fault})) < at_first;
  };
  const Trial& sample =
      std::any_of(faults.begin(), faults.end(), needs_all_rows) ? whole : few_rows;
  std::vector<FormatFault> chosen;
  for (std::int64_t misses = sample.misses_of(kernel_with(sample, chosen)); misses > 0;) {
    const FormatFault* best = nullptr;
    for (const FormatFault& fault : faults) {
      FormatKernel kernel = kernel_with(sample, chosen);
      fault.apply(kernel);
      if (const std::int64_t left = misses > 0 ? sample.misses_of(kernel) : 0; left < misses) {
        misses = left;
        best = &fault;
      }
    }
    if (best == nullptr || chosen.size() == most_faults) {
      return {};
    }
    chosen.push_back(*best);
  }
  // An early guess may have been overtaken by a later one.
  for (std::size_t i = chosen.size(); i-- > 0;) {
    std::vector<FormatFault> fewer = chosen;
    fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
    chosen = sample.misses_of(kernel_with(sample, fewer)) == 0 ? fewer : chosen;
  }
  return whole.misses_of(kernel_with(whole, chosen)) == 0 ? chosen : std::vector<FormatFault>();
}

/// Whether the reader took the bytes of packed zero points for float16. Only the blocks whose two
/// bytes lie within the array can show it.
template <class Trial>
bool reads_zero_points_as_halves(const Trial& trial, FormatArrays arrays) {
  const Tensor* reals = find_array(trial.actual(), "dequantized");
  if (reals == nullptr || trial.format().scaling != Scaling::range ||
      arrays.count("zero_points") == 0 || !pack_matmul_nbits(trial.format(), arrays, true)) {
    return false;
  }
  const std::int64_t length = arrays["codes"].info().shape.last();
  const std::int64_t blocks = arrays["scales"].info().shape.last();
  const Tensor& packed = arrays["packed_zero_points"];
  std::int64_t i = 0;
  for (; i < reals->elements(); ++i) {
    const std::int64_t block = i / length * blocks + i % length / trial.format().block;
    if (2 * block + 2 > packed.bytes()) {
      break;
    }
    const float steps = minus(to_float(arrays["codes"].get(i)),
                              to_float(read_value(DType::float16, packed.data(), block)));
    if (!same_value(reals->get(i), widen(times(steps, to_float(arrays["scales"].get(block)))))) {
      return false;
    }
  }
  return i > 0;
}

/// Whether a searched type's bytes are as good as the expected ones and mostly the same. A search
/// that was compiled with fused multiply-adds takes a neighbouring trial now and then.
template <class Trial>
bool is_another_search(const Trial& trial, const FormatArrays& expected) {
  const Format& format = trial.format();
  const Tensor* bytes = find_array(trial.actual(), "bytes");
  if (format.gguf == nullptr || !format.gguf->is_searched() || bytes == nullptr ||
      2 * differing_elements(&expected.at("bytes"), *bytes) > bytes->elements()) {
    return false;
  }
  double errors[2] = {};
  for (const int side : {0, 1}) {
    const Result<Tensor> back =
        dequantize_arrays(format, {{"bytes", side == 0 ? expected.at("bytes") : *bytes}});
    for (std::int64_t i = 0, count = back ? back->elements() : 0; i < count; ++i) {
      const double miss = back->get(i) - trial.input()->get(i);
      errors[side] += miss * miss;
    }
    if (const Tensor* reals = find_array(trial.actual(), "dequantized");
        side == 1 && reals != nullptr && differing_elements(&*back, *reals) > 0) {
      return false;
    }
  }
  return errors[1] > 0.99 * errors[0] && errors[1] < 1.01 * errors[0];
}

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

/// Holds each of the kernel's arrays in `archive` to what the format's library makes of `input`, or
/// without an input only `dequantized`. A cause is named only if it gives the kernel's very bytes,
/// and `diagnosis.fits` lists the libraries that do.
template <class Deferred = void>
Result<CaseReport> check_format(const Format& format, const FormatArrays& archive,
                                const Options& options = {}) {
  using namespace detail;
  FormatTrial<Deferred> trial;
  QNPU_TRY(trial.prepare(format, archive, options));
  QNPU_LET(expected, trial.written_by({trial.format(), trial.format()}));
  QNPU_LET(report, compare_arrays(expected, trial.actual(), format.engine));
  report.engine = format.engine;
  if (report.verdict == Verdict::match) {
    return report;
  }
  const FormatTrial<Deferred> sample = trial.sample(expected);
  for (const FormatFault& fault : fitting_faults(trial, sample)) {
    add_cause(report, fault.cause, fault.sentence);
  }
  std::string libraries;
  std::vector<std::string>& fits = report.diagnosis.fits;
  for (const Library& library : all_libraries) {
    const Result<Format> other = find_format(format.name, library.engine);
    FormatTrial<Deferred> rival;
    if (other && library.makes(format.name) && !is_listed(fits, library.engine) &&
        rival.prepare(*other, archive, options) && rival.actual().size() >= trial.actual().size() &&
        rival.misses_of({rival.format(), rival.format()}) == 0) {
      fits.emplace_back(library.engine);
      libraries += (libraries.empty() ? "" : ", ") + fits.back();
    }
  }
  if (report.diagnosis.causes.empty() && !fits.empty()) {
    add_cause(report, "engine", "It follows another library");
  } else if (report.diagnosis.causes.empty() && reads_zero_points_as_halves(trial, expected)) {
    add_cause(report, "zero-point-type", "It reads the packed zero points as float16");
  } else if (report.diagnosis.causes.empty() && is_another_search(trial, expected)) {
    report.message +=
        " Its error is within 1% of the expected one, so its search probably differs only in "
        "rounding, as it does when compiled without -ffp-contract=off.";
  }
  report.message += fits.empty() ? "" : " These are the bytes of " + libraries + ".";
  report.message += report.diagnosis.causes.empty() ? " No known fault gives these bytes." : "";
  return report;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
