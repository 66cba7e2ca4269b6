// Two dumps of one tensor, with no operator or model to say what that tensor is.
#pragma once

#include <optional>

#include "qnpu/check/report.hpp"
#include "qnpu/io/dump.hpp"

namespace qnpu::io {

/// What the user says of the tensor. The type and the shape may come from either file.
struct PairDescription {
  std::optional<DType> dtype = std::nullopt;
  std::optional<Shape> shape = std::nullopt;
  Layout layout = Layout::any;
  /// For floats, the scale is the size of one step.
  QuantParams quant = {};
  /// Of the second file.
  DumpFormat format = {};
  /// Then it may be empty, and the format's order holds only if it has four axes.
  bool is_one_of_many = false;
};

struct PairReport {
  Shape shape;
  CaseReport report;
};

/// The first file is taken to be right. Floats are compared in the finest type that either has.
PairReport compare_dumps(const Path& expected, const Path& actual, const PairDescription& given,
                         const Tolerance& tolerance);

}  // namespace qnpu::io
