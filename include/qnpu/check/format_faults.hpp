// The faults that the checker knows of a kernel for a number format.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "qnpu/model/packed_weights.hpp"
#include "qnpu/model/quantize_arrays.hpp"

namespace qnpu::detail {

/// How the fields of packed codes may be out of order.
enum class FieldOrder : std::uint8_t {
  right,
  reversed,  ///< the first code in the highest bits
  /// Byte j holds codes j and j + 16, as in GGUF, where it should hold neighbours, or the reverse.
  other_family,
};

enum class SwizzleFault : std::uint8_t { none, missing, extra, stale_padding };

/// A library with some faults.
struct FormatKernel {
  Format writer;
  Format reader;
  /// In `packed` or `bytes`, in `packed_zero_points`, in `codes`, and as the reader takes them.
  FieldOrder packed_order = FieldOrder::right;
  FieldOrder zero_point_order = FieldOrder::right;
  FieldOrder code_order = FieldOrder::right;
  FieldOrder read_order = FieldOrder::right;
  int stored_zero_point_offset = 0;
  bool ignores_zero_point_padding = false;
  bool has_own_tensor_scale = false;
  bool stores_inverse = false;
  bool writes_with_inverse = false;
  bool reads_with_inverse = false;
  bool transposes_scales = false;
  bool reads_scales_transposed = false;
  SwizzleFault swizzle = SwizzleFault::none;
  SwizzleFault read_swizzle = SwizzleFault::none;
};

struct FormatFault {
  const char* cause;
  std::string sentence;
  std::function<void(FormatKernel&)> apply;
  /// Whether it takes one row's numbers to another, so that a few rows cannot show it.
  bool spans_rows = false;
};

template <class Choice>
void add_rule_faults(std::vector<FormatFault>& faults, const char* cause, const char* start,
                     Choice own, std::initializer_list<std::pair<Choice, const char*>> choices) {
  for (const auto& [listed, text] : choices) {
    if (const Choice choice = listed; choice != own) {
      faults.push_back({cause, std::string(start) + text, [choice](FormatKernel& kernel) {
                          kernel.writer.rules = kernel.writer.rules.with(choice);
                        }});
    }
  }
}

inline void add_arithmetic_faults(std::vector<FormatFault>& faults, const Format& format) {
  const FormatRules& rules = format.rules;
  const bool is_mx = format.scaling == Scaling::mx || format.gguf == &gguf::mxfp4;
  if (is_mx) {
    add_rule_faults(
        faults, "scale-rule", "For a largest magnitude a, its scale's exponent is ", rules.scale,
        {{ScaleRule::floor, "floor(log2(a)) - p, the rule floor"},
         {ScaleRule::ceil, "ceil(log2(a)) - p, the rule ceil"},
         {ScaleRule::even, "that of a rounded to the element's precision, the rule even"},
         {ScaleRule::up_from_1_75, "that of a, rounded up from 1.75"},
         {ScaleRule::rceil, "ceil(log2(a / top)), the rule rceil"},
         {ScaleRule::rceil_float_log,
          "ceil(log2(a / top)) with a float32 logarithm, the rule rceil"},
         {ScaleRule::floor_float_log, "floor(log2(a)) - p with a float32 logarithm"},
         {ScaleRule::nearest, "log2(a / top), rounded to the nearest"}});
    for (const int offset : {-1, 1}) {
      faults.push_back(
          {"scale-rule",
           offset < 0 ? "Its scales are one step too low" : "Its scales are one step too high",
           [offset](FormatKernel& kernel) { kernel.writer.rules.scale_offset = offset; }});
    }
    add_rule_faults(faults, "tiny-scale", "At the smallest scale it ", rules.tiny,
                    {{TinyScale::clamps, "divides by 2^-127"},
                     {TinyScale::acts_as_normal, "divides by 2^-126"},
                     {TinyScale::acts_as_one, "divides by 1"},
                     {TinyScale::wraps, "lets the stored byte wrap around"},
                     {TinyScale::wraps_in_codes, "wraps around to a huge scale"}});
    add_rule_faults(faults, "non-finite", "A block with an infinity gets ", rules.non_finite,
                    {{NonFinite::top_scale, "the largest scale"},
                     {NonFinite::as_2_to_128, "the scale of 2^128"}});
  } else if (format.scaling == Scaling::nvfp4) {
    add_rule_faults(faults, "tiny-scale", "Its block scales ", rules.tiny,
                    {{TinyScale::clamps, "may be 0"},
                     {TinyScale::acts_as_normal, "are at least 2^-6"},
                     {TinyScale::zero_as_eighth, "are 0.125 in place of 0"}});
  }
  add_rule_faults(faults, "tie-rule", "It rounds ties ", rules.ties,
                  {{Ties::even, "to even"},
                   {Ties::away, "away from zero"},
                   {Ties::toward_zero, "toward zero"},
                   {Ties::up, "up"},
                   {Ties::down, "down"}});
  if (!is_mx && format.scaling != Scaling::none) {
    add_rule_faults(
        faults, "reciprocal", "It ", rules.division,
        {{Division::exact, "divides by the scale"},
         {Division::reciprocal, "multiplies by the scale's reciprocal"},
         {Division::direct_reciprocal, "multiplies by 127 over the largest magnitude"}});
    add_rule_faults(
        faults, "fused-multiply-add", "It ", rules.division,
        {{Division::fused_reciprocal,
          "fuses the product with the following sum; compile it with -ffp-contract=off"}});
  }
  if (is_float(format.element) || is_mx) {
    add_rule_faults(faults, "overflow-rule", "What is too large ", rules.overflow,
                    {{OverflowRule::saturates, "saturates"},
                     {OverflowRule::by_type, "becomes infinity or NaN"},
                     {OverflowRule::saturates_if_finite, "saturates, but for an infinity"},
                     {OverflowRule::by_type_with_gaps,
                      "becomes infinity or NaN, but for the range in which ONNX Runtime errs"}});
    add_rule_faults(faults, "nan-code", "The code of a NaN ", rules.nan,
                    {{NanCode::quiet, "has only the highest fraction bit"},
                     {NanCode::filled, "has every fraction bit"},
                     {NanCode::all_ones, "has every bit"},
                     {NanCode::payload, "keeps its payload"},
                     {NanCode::quiet_payload, "keeps its payload and is quiet"}});
  }
  if (format.scaling == Scaling::given && !is_float(format.element)) {
    add_rule_faults(faults, "nan-code", "A NaN gives ", rules.nan,
                    {{NanCode::zero_point, "the zero point"}});
  }
  if (format.element == DType::float8_e8m0fnu) {
    add_rule_faults(faults, "scale-rule", "It rounds ", rules.power,
                    {{PowerRounding::nearest, "to the nearest"},
                     {PowerRounding::nearest_to_magnitude, "magnitudes to the nearest"},
                     {PowerRounding::up, "up"}});
  }
  add_rule_faults(faults, "negative-zero", "It ", rules.negative_zero,
                  {{NegativeZero::kept, "keeps the sign of zero"},
                   {NegativeZero::only_from_negatives, "turns -0 into +0"},
                   {NegativeZero::dropped, "never writes -0"}});
}

inline void add_order_faults(std::vector<FormatFault>& faults) {
  using Member = FieldOrder FormatKernel::*;
  const std::pair<Member, const char*> places[] = {
      {&FormatKernel::packed_order, "It packs codes "},
      {&FormatKernel::zero_point_order, "It packs zero points "},
      {&FormatKernel::code_order, "Its codes were packed "},
      {&FormatKernel::read_order, "It reads codes as packed "}};
  for (const auto& [listed, start] : places) {
    const Member member = listed;
    faults.push_back({"nibble-order", std::string(start) + "with the first in the highest bits",
                      [member](FormatKernel& kernel) { kernel.*member = FieldOrder::reversed; }});
    faults.push_back(
        {"nibble-order",
         std::string(start) + "in the other of two orders: GGUF pairs codes j and j + 16, and "
                              "other formats pair neighbours",
         [member](FormatKernel& kernel) { kernel.*member = FieldOrder::other_family; }});
  }
}

/// Those of where scales and zero points lie.
inline std::vector<FormatFault> layout_faults_of(const Format& format) {
  std::vector<FormatFault> faults;
  if (format.scaling == Scaling::range) {
    faults.push_back({"zero-point-padding",
                      "It reads packed zero points as if no row were padded to a whole byte",
                      [](FormatKernel& kernel) { kernel.ignores_zero_point_padding = true; }});
  }
  if (format.has_scales() && !format.has_float_scales()) {
    faults.push_back({"swizzle", "Its scales lie row by row, and lack the 128x4 swizzle",
                      [](FormatKernel& kernel) { kernel.swizzle = SwizzleFault::missing; }});
    faults.push_back({"swizzle", "Its `scales` have the 128x4 swizzle, and should lie row by row",
                      [](FormatKernel& kernel) { kernel.swizzle = SwizzleFault::extra; }});
    faults.push_back(
        {"swizzle-padding",
         "The padding among its swizzled scales is not zeros, and a NaN there spoils real rows",
         [](FormatKernel& kernel) { kernel.swizzle = SwizzleFault::stale_padding; }});
    faults.push_back({"swizzle", "It reads swizzled scales row by row",
                      [](FormatKernel& kernel) { kernel.read_swizzle = SwizzleFault::missing; }});
    faults.push_back({"swizzle", "It reads scales as swizzled that lack the 128x4 swizzle",
                      [](FormatKernel& kernel) { kernel.read_swizzle = SwizzleFault::extra; }});
  }
  if (format.has_scales()) {
    faults.push_back({"scale-order", "Its scales lie block by block, and should lie row by row",
                      [](FormatKernel& kernel) { kernel.transposes_scales = true; }});
    faults.push_back({"scale-order", "It reads scales block by block that lie row by row",
                      [](FormatKernel& kernel) { kernel.reads_scales_transposed = true; }});
  }
  for (FormatFault& fault : faults) {
    fault.spans_rows = true;
  }
  return faults;
}

inline std::vector<FormatFault> faults_of(const Format& format) {
  // These are the quickest to try, so they go first.
  std::vector<FormatFault> faults = layout_faults_of(format);
  add_arithmetic_faults(faults, format);
  if (format.packs() || (format.gguf != nullptr && format.gguf->low.bits <= 4)) {
    add_order_faults(faults);
  }
  for (const int offset : {-1, 1}) {
    const std::string wrong = offset < 0 ? " one too low" : " one too high";
    if (is_integer(format.element) && format.scaling != Scaling::mx) {
      faults.push_back(
          {"zero-point", "It stores zero points" + wrong,
           [offset](FormatKernel& kernel) { kernel.stored_zero_point_offset = offset; }});
      faults.push_back(
          {"zero-point", "It dequantizes with zero points" + wrong,
           [offset](FormatKernel& kernel) { kernel.reader.rules.zero_point_offset = offset; }});
      faults.push_back(
          {"zero-point", "It quantizes with zero points" + wrong,
           [offset](FormatKernel& kernel) { kernel.writer.rules.zero_point_offset = offset; }});
      faults.push_back(
          {"zero-point", "It works with zero points" + wrong, [offset](FormatKernel& kernel) {
             kernel.writer.rules.zero_point_offset = kernel.reader.rules.zero_point_offset = offset;
           }});
    }
  }
  for (const auto& [listed, text] :
       {std::pair(TensorScale::none, "It has no tensor scale"),
        std::pair(TensorScale::multiplies, "Its tensor scale is one that a reader multiplies by"),
        std::pair(TensorScale::divides, "Its tensor scale is one that a reader divides by")}) {
    if (const TensorScale rule = listed;
        format.scaling == Scaling::nvfp4 && rule != format.rules.tensor_scale) {
      faults.push_back({"tensor-scale", text, [rule](FormatKernel& kernel) {
                          kernel.writer.rules.tensor_scale = kernel.reader.rules.tensor_scale =
                              rule;
                        }});
    }
  }
  if (format.has_tensor_scale()) {
    const TensorScale opposite = format.rules.tensor_scale == TensorScale::divides
                                     ? TensorScale::multiplies
                                     : TensorScale::divides;
    const std::string applies =
        opposite == TensorScale::divides
            ? "Its reader divides by the tensor scale, and should multiply"
            : "Its reader multiplies by the tensor scale, and should divide";
    faults.push_back({"tensor-scale", "It stores the reciprocal of the tensor scale",
                      [](FormatKernel& kernel) { kernel.stores_inverse = true; }});
    faults.push_back({"tensor-scale", applies, [opposite](FormatKernel& kernel) {
                        kernel.reader.rules.tensor_scale = opposite;
                      }});
    faults.push_back(
        {"tensor-scale", applies, [](FormatKernel& kernel) { kernel.reads_with_inverse = true; }});
    faults.push_back({"tensor-scale", "It quantizes with the reciprocal of the tensor scale",
                      [](FormatKernel& kernel) { kernel.writes_with_inverse = true; }});
    faults.push_back({"tensor-scale",
                      "Its tensor scale does not follow from the largest magnitude, though the "
                      "rest follows from it",
                      [](FormatKernel& kernel) { kernel.has_own_tensor_scale = true; }});
  }
  return faults;
}

}  // namespace qnpu::detail
