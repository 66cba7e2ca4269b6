// Compares a kernel's arrays with those that it should have written.
#pragma once

#include <cstdint>
#include <string>

#include "qnpu/check/report.hpp"
#include "qnpu/model/format_arrays.hpp"

namespace qnpu::detail {

/// The elements whose bits differ. Among real numbers any NaN matches any other. An array of
/// another size differs everywhere.
inline std::int64_t differing_elements(const Tensor* expected, const Tensor& actual) {
  const DType dtype = actual.info().dtype;
  const std::int64_t count = actual.elements();
  if (expected == nullptr || expected->bytes() != actual.bytes()) {
    return larger<std::int64_t>(count, 1);
  }
  constexpr std::int64_t chunk = 64;
  const std::int64_t size = size_of(dtype);
  std::int64_t differing = 0;
  for (std::int64_t first = 0; first < count; first += chunk) {
    const std::int64_t stop = smaller(first + chunk, count);
    if (std::memcmp(bytes_in(*expected) + first * size, bytes_in(actual) + first * size,
                    static_cast<std::size_t>((stop - first) * size)) == 0) {
      continue;
    }
    for (std::int64_t i = first; i < stop; ++i) {
      const bool is_same =
          read_bits(dtype, expected->data(), i) == read_bits(dtype, actual.data(), i) ||
          (is_float(dtype) && is_nan(actual.get(i)) &&
           is_nan(read_value(dtype, expected->data(), i)));
      differing += is_same ? 0 : 1;
    }
  }
  return differing;
}

/// Over all of `actual`.
inline std::int64_t differing_elements(const FormatArrays& expected, const FormatArrays& actual) {
  std::int64_t differing = 0;
  for (const auto& [key, array] : actual) {
    differing += differing_elements(find_array(expected, key.c_str()), array);
  }
  return differing;
}

/// The verdict, a comparison of each array, and a sentence on those that differ.
inline Result<CaseReport> compare_arrays(const FormatArrays& expected, const FormatArrays& actual,
                                         const std::string& source) {
  CaseReport report;
  std::string names;
  std::string differences;
  for (const auto& [key, array] : actual) {
    const Tensor* wanted = find_array(expected, key.c_str());
    const std::int64_t differing = differing_elements(wanted, array);
    names += (names.empty() ? "" : ", ") + key;
    Comparison found;
    found.elements = array.elements();
    std::string words = std::to_string(differing) + " of " + std::to_string(found.elements) +
                        " elements of `" + key + "` differ";
    if (wanted == nullptr) {
      words = "it has `" + key + "`, which should be absent";
    } else if (wanted->bytes() != array.bytes()) {
      words = "`" + key + "` has " + std::to_string(array.bytes()) + " bytes, and should have " +
              std::to_string(wanted->bytes());
    } else if (differing > 0) {
      QNPU_LET(values, compare(wanted->described_as(array.info()).view(), array.view()));
      found = values;
      words += found.mismatches == 0 ? " in the sign of zero" : "";
    }
    found.mismatches = differing;
    report.outputs.push_back(found);
    differences += differing == 0 ? "" : (differences.empty() ? "" : "; ") + words;
  }
  report.verdict = differences.empty() ? Verdict::match : Verdict::mismatch;
  report.message = differences.empty() ? "The very bytes of " + source + ": " + names + "."
                                       : "Against " + source + ", " + differences + ".";
  return report;
}

inline void add_cause(CaseReport& report, const std::string& cause, const std::string& sentence) {
  Diagnosis& diagnosis = report.diagnosis;
  if (diagnosis.causes.empty()) {
    diagnosis.cause = cause;
    diagnosis.advice = sentence + ".";
  }
  add_once(diagnosis.causes, cause);
  report.message += " " + sentence + ".";
}

}  // namespace qnpu::detail
