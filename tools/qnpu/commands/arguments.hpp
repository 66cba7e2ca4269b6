// Groups of options that several commands take.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "commands/command.hpp"
#include "common.hpp"
#include "qnpu/check/compare.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/names.hpp"

namespace qnpu::tool {

/// `--dump-layout`, `--dump-type`, `--dump-real` and `--dump-bits`, or the same for `--input`.
struct FormatArguments {
  const char* option;
  std::string layout = {};
  std::string dtype = {};
  bool is_real = false;
  bool is_bits = false;

  void declare(std::vector<Parameter>& parameters) {
    const std::string start = option;
    parameters.push_back(
        {start + "-layout", &layout, "NAME",
         "The order of 4-axis tensors: NCHW, NHWC16, NC4HW4, NHCWB16, NHWCB, ..."});
    parameters.push_back({start + "-type", &dtype, "TYPE",
                          "The element type of raw files; uint8 for int8 moves codes by 128"});
    parameters.push_back({start + "-real", &is_real, "", "The values are real: quantize them"});
    parameters.push_back(
        {start + "-bits", &is_bits, "", "The numbers are bit patterns: 255 is an int8's -1"});
  }

  bool is_given() const { return !layout.empty() || !dtype.empty() || is_real || is_bits; }

  DumpFormat format() const {
    DumpFormat declared;
    declared.option = option;
    declared.is_real = is_real;
    declared.is_bits = is_bits;
    if (is_real && is_bits) {
      refuse(option, "-real and ", option, "-bits cannot both hold");
    }
    if (!layout.empty()) {
      declared.set_layout(layout);
    }
    if (!dtype.empty()) {
      declared.dtype = unpacked_dtype_named(dtype);
    }
    return declared;
  }
};

struct ToleranceArguments {
  static constexpr double unset = HUGE_VAL;
  double steps = unset;
  double share = unset;

  void declare(std::vector<Parameter>& parameters) {
    parameters.push_back({"--tolerance", &steps, "STEPS", "Pass differences up to this size"});
    parameters.push_back({"--tolerance-share", &share, "SHARE",
                          "Pass if at most this share of the elements differs, from 0 to 1"});
  }

  Tolerance tolerance() const {
    if (!(steps >= 0) || !(share >= 0 && (share <= 1 || share == unset))) {
      refuse("--tolerance must not be negative, and --tolerance-share must be from 0 to 1");
    }
    return {steps != unset ? std::optional(steps) : std::nullopt,
            share != unset ? std::optional(share) : std::nullopt};
  }
};

}  // namespace qnpu::tool
