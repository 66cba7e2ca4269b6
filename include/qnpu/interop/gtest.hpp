// A GoogleTest matcher that prints qnpu's diagnosis of a kernel's output.
#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/check/check_case.hpp"

namespace qnpu {

/// Keeps GoogleTest from printing a view as raw bytes.
template <class T>
void PrintTo(const TensorView<T>& view, std::ostream* stream) {
  *stream << name(view.dtype) << ' ' << list_text(view.shape);
}

inline namespace QNPU_BUILD {

class OutputMatcher {
 public:
  using is_gtest_matcher = void;

  OutputMatcher(const Operator& op, std::vector<AnyConstView> inputs, const Engine& engine,
                const CheckOptions& options)
      : op_(op), inputs_(std::move(inputs)), engine_(engine), options_(options) {}

  bool MatchAndExplain(const AnyConstView& output, std::ostream* stream) const {
    const Result<Case> call = case_with(output);
    const CaseReport report = call ? check_case(*call, options_) : invalid_report(call.status());
    if (stream != nullptr) {
      *stream << '\n' << report.message;
      for (const std::string& line : details_of(report)) {
        *stream << "\n  " << line;
      }
    }
    return passes(report.verdict);
  }

  void DescribeTo(std::ostream* stream) const {
    *stream << "is what " << name(op_) << " gives in " << engine_.name;
  }

  void DescribeNegationTo(std::ostream* stream) const {
    *stream << "is not what " << name(op_) << " gives in " << engine_.name;
  }

 private:
  Result<Case> case_with(const AnyConstView& output) const {
    QNPU_LET(produced, Tensor::copy_of(output));
    Case call{op_, {}, {produced}, engine_};
    for (const AnyConstView& view : inputs_) {
      QNPU_LET(input, Tensor::copy_of(view));
      call.inputs.push_back(input);
    }
    return call;
  }

  Operator op_;
  std::vector<AnyConstView> inputs_;
  Engine engine_;
  CheckOptions options_;
};

/// Matches a view that holds what the engine gives for these inputs.
///
///     EXPECT_THAT(output, qnpu::is_output_of(qnpu::Conv2d{}, {input, weights, bias}));
inline OutputMatcher is_output_of(const Operator& op, std::vector<AnyConstView> inputs,
                                  const Engine& engine = Engine::tflite(),
                                  const CheckOptions& options = {}) {
  return {op, std::move(inputs), engine, options};
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
