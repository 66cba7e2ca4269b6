// Which kernel of kernels/reals/ serves each operator in double. Any other runs its definition.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "qnpu/kernels/reals/plan.hpp"
#include "qnpu/ops/definition_plan.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Kind, std::size_t Count>
std::optional<simd::RealMap> formula_among(const std::pair<Kind, simd::RealFormula> (&rows)[Count],
                                           Kind kind, double alpha = 0, double beta = 0) {
  for (const auto& [own, formula] : rows) {
    if (own == kind) {
      return simd::RealMap{formula, alpha, beta};
    }
  }
  return std::nullopt;
}

/// For an elementwise operator. It is empty where only a table can serve.
template <class Op>
std::optional<simd::RealMap> real_map_of([[maybe_unused]] const Op& op,
                                         [[maybe_unused]] Inputs inputs) {
  using Formula = simd::RealFormula;
  using Map = simd::RealMap;
  if constexpr (std::is_same_v<Op, Function>) {
    constexpr std::pair<FunctionKind, Formula> rows[] = {
        {FunctionKind::square, Formula::square},
        {FunctionKind::exp, Formula::exp},
        {FunctionKind::erf, Formula::erf},
        {FunctionKind::gelu, Formula::gelu},
        {FunctionKind::gelu_tanh, Formula::gelu_tanh},
        {FunctionKind::hard_sigmoid, Formula::hard_sigmoid}};
    return formula_among(rows, op.kind, widen(op.alpha), widen(op.beta));
  } else if constexpr (std::is_same_v<Op, Pairwise>) {
    constexpr std::pair<PairwiseKind, Formula> rows[] = {
        {PairwiseKind::div, Formula::divide},
        {PairwiseKind::maximum, Formula::maximum},
        {PairwiseKind::minimum, Formula::minimum},
        {PairwiseKind::squared_difference, Formula::squared_difference},
        {PairwiseKind::prelu, Formula::prelu}};
    const bool squares = op.kind == PairwiseKind::pow && inputs[1].data != nullptr &&
                         inputs[1].elements() == 1 && Operands(inputs)[1].real(0) == 2;
    return squares ? Map{Formula::square} : formula_among(rows, op.kind);
  } else if constexpr (std::is_same_v<Op, LeakyRelu>) {
    return Map{Formula::leaky_relu, widen(op.alpha)};
  } else {
    return Map{std::is_same_v<Op, Add>         ? Formula::add
               : std::is_same_v<Op, Sub>       ? Formula::subtract
               : std::is_same_v<Op, Mul>       ? Formula::multiply
               : std::is_same_v<Op, Sigmoid>   ? Formula::sigmoid
               : std::is_same_v<Op, Tanh>      ? Formula::tanh
               : std::is_same_v<Op, HardSwish> ? Formula::hard_swish
                                               : Formula::identity};
  }
}

/// A sum or a mean over the last axes, or over the pixels of NHWC images.
template <class Plan>
void offer_real_sum(Plan& plan, const Shape& shape, const Dims& axes, bool is_mean) {
  const Reduction over = *Reduction::of("reduce", shape, axes, /*keep_dims=*/true);
  int last = shape.rank();
  while (last > 0 && over.reduced[last - 1] == 1) {
    --last;
  }
  int first = last;
  while (first > 0 && over.kept[first - 1] == 1) {
    --first;
  }
  const std::int64_t count = shape.product(first, last);
  const std::int64_t inner = shape.product(last, shape.rank());
  if (count != over.count()) {
    return;
  }
  if (inner == 1 || (count == 1 && !is_mean)) {
    plan.template offer<RealRowKernel<>>(is_mean ? RowFormula::mean : RowFormula::sum, count);
  } else if (is_mean && count > 0) {
    PoolParams pool;
    pool.input = {shape.product(0, first), 1, count, inner};
    pool.output = {pool.input.batch, 1, 1, inner};
    pool.window = {1, count};
    plan.template offer<RealWindowKernel<PoolParams>>(pool);
  }
}

/// The plan holds the operator's definition in double, so its shapes have been checked.
template <class Op, class Plan>
void offer_real_kernels(Plan& plan, const Op& op, Inputs inputs, const TensorInfo& output) {
  const Shape& shape = inputs[0].shape;
  if constexpr (is_one_of<Op, Add, Sub, Mul, Relu, Clip, LeakyRelu, Sigmoid, Tanh, HardSwish,
                          Function, Pairwise>) {
    plan.template offer<RealTableKernel<>>();
    if (const std::optional<simd::RealMap> map = real_map_of(op, inputs)) {
      plan.template offer<RealMapKernel<>>(*map);
    }
  } else if constexpr (std::is_same_v<Op, Softmax>) {
    if (op.beta == 1) {
      plan.template offer<RealRowKernel<>>(RowFormula::softmax, shape.last());
    }
  } else if constexpr (std::is_same_v<Op, LayerNorm>) {
    plan.template offer<RealRowKernel<>>(
        RowFormula::normalize, shape.product(*normalize_axis(op.axis, shape.rank()), shape.rank()),
        simd::RealNorm{widen(op.epsilon), op.centres});
  } else if constexpr (std::is_same_v<Op, Mean>) {
    offer_real_sum(plan, shape, op.axes, /*is_mean=*/true);
  } else if constexpr (std::is_same_v<Op, Reduce>) {
    if (op.kind <= ReduceKind::integer_mean) {
      offer_real_sum(plan, shape, op.axes, op.kind == ReduceKind::integer_mean);
    }
  } else if constexpr (std::is_same_v<Op, Pool2d>) {
    plan.template offer<RealWindowKernel<PoolParams>>(*real_pool_geometry(op, inputs[0], output),
                                                      op.kind == PoolKind::maximum);
  } else if constexpr (std::is_same_v<Op, ResizeBilinear>) {
    plan.template offer<RealWindowKernel<ResizeGeometry>>(
        *real_resize_geometry(op, inputs[0], output));
  } else if constexpr (std::is_same_v<Op, MatMul>) {
    plan.template offer<RealProductKernel<>>(*op.geometry(inputs[0], inputs[1]));
  } else if constexpr (has_weights<Op>) {
    const ConvGeometry conv = *geometry_for(op, inputs[0], inputs[1], output);
    plan.template offer<RealByteProductKernel<>>(conv);
    if (conv.groups > 1 && conv.filter.inputs == 1 && conv.outputs_per_group() == 1) {
      plan.template offer<RealWindowKernel<ConvGeometry>>(conv);
    }
    plan.template offer<RealProductKernel<>>(conv);
  }
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
