// arg_max and arg_min: where along an axis the largest or the smallest element lies.
#pragma once

#include <cstdint>

#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/reduction.hpp"
#include "qnpu/spec/step.hpp"

namespace qnpu {

/// The input as [outer, count, inner].
struct ArgExtremeParams {
  std::int64_t outer = 0;
  std::int64_t count = 0;
  std::int64_t inner = 0;
  bool is_minimum = false;

  /// Of equal elements the first wins.
  Step step(const Operands& in, std::int64_t position) const {
    const std::int64_t first = position / inner * count * inner + position % inner;
    std::int64_t best = 0;
    double extreme = in[0].value(first);
    for (std::int64_t i = 1; i < count; ++i) {
      const double value = in[0].value(first + i * inner);
      if (is_minimum ? value < extreme : value > extreme) {
        best = i;
        extreme = value;
      }
    }
    return Step::of_code(best);
  }
  static constexpr Exact real = {};
};

struct ArgExtreme {
  enum class Kind : std::uint8_t { maximum, minimum };
  Kind kind = Kind::maximum;
  std::int64_t axis = -1;
  bool keep_dims = false;

  static constexpr const char* names[] = {"arg_max", "arg_min"};
  constexpr const char* name() const { return detail::name_at(names, kind); }
  static constexpr PortTypes ordered = {
      ports::wide_codes.set | type_set<DType::float32, DType::boolean>,
      "int8, uint8, int16, int32, float32 or bool"};
  static constexpr Port inputs[] = {{"the input", ordered, Scales::at_most_one}};
  static constexpr Port outputs[] = {{"the output", ports::indices, Scales::unread}};
  static constexpr Signature signature = {inputs, outputs, {"first", ""}};
  template <class List>
  void attributes(List& list) {
    list.required("axis", axis);
    list.optional("keep_dims", keep_dims);
  }
  constexpr std::int64_t terms(Inputs given) const {
    return Reduction::of(name(), given[0].shape, {axis}, keep_dims)->count();
  }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(over, Reduction::of(name(), input.shape, {axis}, keep_dims));
    return over.output;
  }

  constexpr Result<ArgExtremeParams> derive(const TensorInfo& input, const TensorInfo& output,
                                            const Engine& engine) const {
    QNPU_LET(shape, output_shape(input));
    QNPU_TRY(check_same_shape(name(), "the output", output.shape, shape));
    QNPU_TRY(choose_rule(engine, name(), signature.words, input.dtype).status());
    const int along = *normalize_axis(axis, input.shape.rank());
    const std::int64_t count = input.shape[along];
    if ((count == 0 && shape.elements() > 0) || !detail::fits<std::int32_t>(count)) {
      return invalid(name(), "the axis has {} elements, and must have from 1 to 2^31 - 1", count);
    }
    return ArgExtremeParams{input.shape.product(0, along), count,
                            input.shape.product(along + 1, input.shape.rank()),
                            kind == Kind::minimum};
  }
};

}  // namespace qnpu
