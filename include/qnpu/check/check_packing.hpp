// Checks packed weights and swizzled scales against the plain arrays that they were made from.
#pragma once

#include <string>
#include <vector>

#include "qnpu/check/format_compare.hpp"
#include "qnpu/check/format_mistakes.hpp"

namespace qnpu {
namespace detail {

inline Result<Tensor> real_weights(const GroupedWeights& weights, int zero_point_offset,
                                   DType real) {
  QNPU_LET(reals, Tensor::allocate({real, weights.codes.info().shape}));
  for (std::int64_t i = 0, inputs = weights.inputs(), count = reals.elements(); i < count; ++i) {
    const std::int64_t group = i / inputs * weights.groups() + i % inputs / weights.group;
    const int steps =
        bytes_in(weights.codes)[i] - bytes_in(weights.zero_points)[group] - zero_point_offset;
    reals.set(i, times(to_float(steps), to_float(weights.scales.get(group))));
  }
  return reals;
}

struct PackingFault {
  const char* cause;
  const char* sentence;
  PackedLayout layout;
  int read_offset = 0;
};

inline std::vector<PackingFault> faults_of(const PackedLayout& layout) {
  std::vector<PackingFault> faults = {
      {"zero-point", "It dequantizes with zero points one too high, as when GPTQ v2 is read as v1",
       layout, 1},
      {"zero-point", "It dequantizes with zero points one too low, as when GPTQ v1 is read as v2",
       layout, -1}};
  const auto add = [&](const char* cause, const char* sentence) -> PackedLayout& {
    return faults.emplace_back(PackingFault{cause, sentence, layout}).layout;
  };
  add("zero-point-overflow",
      "A zero point of 0 was stored as -1 and overwrote its neighbours, as in AutoGPTQ")
      .spills = true;
  for (const int offset : {-1, 1}) {
    PackedLayout& moved = add("zero-point", offset < 0 ? "It stores zero points one too low"
                                                       : "It stores zero points one too high");
    moved.zero_point_offset += offset;
    moved.spills = true;
  }
  for (const int which : {1, 2, 3}) {
    PackedLayout& turned =
        add("nibble-order",
            layout.codes.has_evens_first
                ? "Its words hold neighbours in order, and should hold 0, 2, 4, 6, 1, 3, 5, 7"
                : "Its words hold 0, 2, 4, 6, 1, 3, 5, 7, as AWQ's do");
    turned.codes.has_evens_first ^= (which & 1) != 0;
    turned.zero_points.has_evens_first ^= (which & 2) != 0;
  }
  return faults;
}

/// What a kernel with this fault makes of the weights. A reader sees what was stored.
inline Result<FormatArrays> packed_with(const PackingFault& fault, const GroupedWeights& weights,
                                        const Tensor* reals) {
  QNPU_LET(arrays, pack_weights(fault.layout, weights));
  if (reals != nullptr) {
    PackedLayout reading = fault.layout;
    reading.group = weights.group;
    QNPU_LET(stored, fault.layout.spills ? unpack_weights(reading, arrays) : weights);
    QNPU_LET(back, real_weights(stored, fault.read_offset, reals->info().dtype));
    // Such a reader's product with the identity loses the sign of zero.
    for (std::int64_t i = 0, count = smaller(back.elements(), reals->elements()); i < count; ++i) {
      back.set(i, is_zero(back.get(i)) && is_zero(reals->get(i)) ? reals->get(i) : back.get(i));
    }
    arrays["dequantized"] = back;
  }
  return arrays;
}

}  // namespace detail

/// Holds the layout's own arrays, and `dequantized`, to the plain `codes`, `zero_points` and
/// `scales`. Without `codes`, it holds `dequantized` to the layout's arrays.
inline Result<CaseReport> check_packed_weights(const PackedLayout& layout,
                                               const FormatArrays& archive) {
  using namespace detail;
  const bool has_plain = archive.count("codes") != 0;
  PackedLayout source = layout;
  if (has_plain) {
    source = all_packed_layouts[0];
    source.bits = layout.bits;
    source.group = layout.group;
  }
  QNPU_LET(weights, unpack_weights(source, archive));
  FormatArrays actual;
  for (const char* key :
       {layout.codes_key, layout.zero_points_key, layout.scales_key, "dequantized"}) {
    const Tensor* array = key != nullptr ? find_array(archive, key) : nullptr;
    if (array != nullptr && has_plain && layout.kind != PackingKind::plain &&
        key != std::string_view("scales")) {
      actual[key] = *array;
    }
  }
  const Tensor* reals = find_array(archive, "dequantized");
  if (reals != nullptr) {
    actual["dequantized"] = *reals;
  }
  if (actual.empty() || (reals != nullptr && !is_float(reals->info().dtype))) {
    return invalid(layout.name,
                   "there must be `{}` beside the plain `codes`, or real numbers in `dequantized`",
                   layout.codes_key);
  }
  // What the layout cannot hold is a mismatch whatever was stored, so it is compared with v2's
  // words.
  PackedLayout holding = layout;
  holding.zero_point_offset = 0;
  const Result<FormatArrays> exact = packed_with({"", "", layout}, weights, reals);
  QNPU_LET(expected, exact ? exact : packed_with({"", "", holding}, weights, reals));
  QNPU_LET(report, compare_arrays(expected, actual, layout.name));
  if (!exact) {
    report.verdict = Verdict::mismatch;
    report.message = exact.status().message() + ".";
  }
  for (const PackingFault& fault : faults_of(layout)) {
    const bool is_open = report.verdict == Verdict::mismatch && report.diagnosis.causes.empty();
    const Result<FormatArrays> made =
        is_open ? packed_with(fault, weights, reals) : Result<FormatArrays>(FormatArrays());
    if (is_open && made && differing_elements(*made, actual) == 0) {
      add_cause(report, fault.cause, fault.sentence);
    }
  }
  return report;
}

/// Holds `swizzled` to the plain `scales`.
inline Result<CaseReport> check_swizzle(const FormatArrays& archive) {
  using namespace detail;
  const Tensor* scales = find_array(archive, "scales");
  const Tensor* swizzled = find_array(archive, "swizzled");
  if (scales == nullptr || swizzled == nullptr) {
    return invalid("swizzle_128x4", "there must be the arrays `scales` and `swizzled`");
  }
  QNPU_LET(expected, swizzle_scales(*scales));
  QNPU_LET(report,
           compare_arrays({{"swizzled", expected}}, {{"swizzled", *swizzled}}, "swizzle_128x4"));
  for (const FormatFault& fault : faults_of(*find_format("mxfp4"))) {
    FormatKernel kernel;
    fault.apply(kernel);
    QNPU_LET(made, swizzled_with(kernel.swizzle, *scales, *swizzled));
    if (report.verdict == Verdict::mismatch && report.diagnosis.causes.empty() &&
        differing_elements(&made, *swizzled) == 0) {
      add_cause(report, fault.cause, fault.sentence);
    }
  }
  return report;
}

}  // namespace qnpu
