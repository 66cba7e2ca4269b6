// ONNX Runtime's bytes depend on its session's options. Where a mismatch is what another of its
// paths gives, this names the path and the option.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/check/close.hpp"
#include "qnpu/check/report.hpp"
#include "qnpu/check/trace.hpp"

namespace qnpu::detail {

/// The element that the AVX2 kernels give, which take the taps row by row and channels last.
inline std::optional<std::int64_t> saturated_element(const DefinedCase& defined, std::int64_t exact,
                                                     std::int64_t position) {
  const Operands in = defined.operands();
  if (in.size() < 2 || !is_8_bit(in[0].info().dtype) || in[1].info().dtype != DType::int8) {
    return std::nullopt;
  }
  if (const auto* product = defined.definition.params_if<MatMulInteger::Params>()) {
    const MatMulGeometry& geometry = product->geometry;
    PairError pairs(in[0].info().dtype, geometry.left.depth);
    const MatMulGeometry::Lines at = geometry.lines_at(position);
    for (std::int64_t k = 0; k < geometry.left.depth; ++k) {
      pairs.add(in[0][at.left + k], in[1][at.right + k * geometry.right.depth_stride]);
    }
    return exact + pairs.error();
  }
  const auto* conv = defined.definition.params_if<ConvDerivation>();
  if (conv == nullptr) {
    return std::nullopt;
  }
  Quirks quirks;
  quirks.pairing = Pairing::flattened;
  return conv_step(*conv, in, quirks, position).code();
}

inline bool is_saturated(const Case& call, const Tensor& expected) {
  constexpr int most_tested = 4096;
  const Result<DefinedCase> defined = define_case(call);
  bool fits = defined.ok();
  int tested = 0;
  for_each_difference(expected.view(), call.outputs[0].view(),
                      [&](std::int64_t position, double wanted, double got, double /*gap*/) {
                        fits = fits &&
                               (++tested > most_tested ||
                                saturated_element(*defined, round_real(wanted, Direction::floor),
                                                  position) == round_real(got, Direction::floor));
                      });
  return fits && tested > 0;
}

inline bool is_unfused(Case call) {
  call.engine = call.engine.with_double(UsesDouble::always);
  const Result<std::vector<Spread>> spread = spread_of(call);
  bool fits = spread && !spread->empty();
  for (std::size_t i = 0; fits && i < spread->size(); ++i) {
    fits = is_within(call.outputs[0].get(static_cast<std::int64_t>(i)), (*spread)[i]);
  }
  return fits;
}

/// Adds a sentence to the diagnosis of a mismatch with ONNX Runtime, where one applies.
inline void name_session_option(const Case& call, const Tensor& expected, Diagnosis& diagnosis) {
  if (call.engine.in_double != UsesDouble::beside_bytes) {
    return;
  }
  const auto say = [&](const char* cause, const char* fit, const std::string& advice) {
    diagnosis.advice += " " + advice;
    diagnosis.add(cause, fit, advice);
  };
  if (is_saturated(call, expected)) {
    say("pair-saturation", "onnxruntime/saturating",
        "These are the bytes of ONNX Runtime's kernels for AVX2 without VNNI, which add pairs of "
        "products in saturating int16. Its session option session.x64quantprecision=1 avoids "
        "them while its optimizer is on.");
  } else if (is_unfused(call)) {
    say("rounding", "onnxruntime/unfused",
        "ONNX Runtime gives this too where it leaves the group unfused, in float: for int8 "
        "without the session option session.qdqisint8allowed=1, with the float tensor as an "
        "output, or with its optimizer off.");
  }
}

}  // namespace qnpu::detail
