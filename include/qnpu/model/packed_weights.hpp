// Packs and unpacks integer weights in the layouts of checkpoints and kernels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "qnpu/model/interleaved_weights.hpp"

namespace qnpu {
namespace detail {

inline Result<Tensor> transposed_matrix(const Tensor& matrix) {
  const DType dtype = matrix.info().dtype;
  const std::int64_t rows = matrix.info().shape[0];
  const std::int64_t columns = matrix.info().shape[1];
  QNPU_LET(turned, Tensor::allocate({dtype, {columns, rows}}));
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    write_bits(dtype, turned.data(), i % columns * rows + i / columns,
               read_bits(dtype, matrix.data(), i));
  }
  return turned;
}

inline Status check_weights(const char* subject, const GroupedWeights& weights) {
  const Shape& shape = weights.codes.info().shape;
  if (weights.bits != 2 && weights.bits != 4 && weights.bits != 8) {
    return unsupported(subject, "the codes have {} bits, and must have 2, 4 or 8", weights.bits);
  }
  if (shape.rank() != 2 || shape.elements() == 0 || weights.group < 1 ||
      !is_float(weights.scales.info().dtype)) {
    return invalid(
        subject,
        "the codes must be a matrix that is not empty, in groups of 1 or more with float scales");
  }
  const Shape groups = {shape[0], divide_up(shape[1], weights.group)};
  QNPU_TRY(check_dense_view(subject, "the array of scales", weights.scales.view(), groups));
  for (const auto& [role, array, planned] :
       {std::tuple("the array of codes", &weights.codes, shape),
        std::tuple("the array of zero points", &weights.zero_points, groups)}) {
    QNPU_TRY(check_dtype(subject, role, array->info().dtype, DType::uint8));
    QNPU_TRY(check_dense_view(subject, role, array->view(), planned));
    if (const int most = *std::max_element(bytes_in(*array), bytes_in(*array) + array->bytes());
        most >> weights.bits != 0) {
      return invalid(subject, "{} holds {}, which does not fit {} bits", role, most, weights.bits);
    }
  }
  return {};
}

/// Refuses what would be lost.
inline Status check_layout_holds(const PackedLayout& layout, const GroupedWeights& weights) {
  const char* subject = layout.name;
  const bool is_one_array = layout.scales_key == nullptr;
  if (weights.bits != 4 && (is_one_array || layout.codes.has_evens_first)) {
    return unsupported(subject, "it holds codes of 4 bits, and these have {}", weights.bits);
  }
  const bool has_half_scales =
      layout.kind == PackingKind::q4_0 || layout.kind == PackingKind::kleidiai_blocks;
  for (std::int64_t i = 0; i < weights.scales.elements(); ++i) {
    const int zero_point = bytes_in(weights.zero_points)[i];
    if (is_one_array ? zero_point != 8
                     : zero_point + layout.zero_point_offset < 0 && !layout.spills) {
      return invalid(subject, "it cannot hold the zero point {} of output {}, group {}; {}",
                     zero_point, i / weights.groups(), i % weights.groups(),
                     is_one_array ? "it fixes them at 8" : "gptq_v2 can");
    }
    const double scale = weights.scales.get(i);
    const SmallFloat half(DType::float16);
    const double kept =
        has_half_scales ? half.decode(half.encode(scale)) : 16 * widen(to_float(scale / 16));
    if (is_one_array && magnitude_bits(kept) != magnitude_bits(scale)) {
      return invalid(subject, "it cannot hold the scale {} of output {} exactly in {}", scale,
                     i / weights.groups(), has_half_scales ? "float16" : "float32");
    }
  }
  const std::int64_t fields = 32 / weights.bits;
  if (layout.codes.is_transposed && (weights.outputs() % fields != 0 ||
                                     (layout.codes.axis == 1 && weights.inputs() % fields != 0))) {
    return invalid(subject, "{} outputs by {} inputs do not fill its words of {} codes",
                   weights.outputs(), weights.inputs(), fields);
  }
  if (has_half_scales &&
      (weights.group % 32 != 0 ||
       weights.inputs() % (layout.kind == PackingKind::q4_0 ? 32 : weights.group) != 0)) {
    return invalid(subject, "{} inputs in groups of {} do not fill its blocks of 32",
                   weights.inputs(), weights.group);
  }
  if (layout.kind == PackingKind::kleidiai_rows && weights.groups() != 1) {
    return invalid(subject, "it holds one scale for each output, and these have {}",
                   weights.groups());
  }
  if (layout.kind == PackingKind::matmul_nbits &&
      (weights.group < 16 || (weights.group & (weights.group - 1)) != 0)) {
    return invalid(subject, "its groups are powers of two from 16, and these have {}",
                   weights.group);
  }
  return {};
}

inline Result<Tensor> packed_words(const WordPacking& packing, const Tensor& codes, int bits,
                                   int offset) {
  const Shape& shape = codes.info().shape;
  QNPU_LET(words, Tensor::allocate({packing.word_bytes == 4 ? DType::int32 : DType::uint8,
                                    packing.words(shape[0], shape[1], bits)}));
  packing.pack(bytes_in(codes), shape[0], shape[1], bits, offset, bytes_in(words));
  return words;
}

inline Result<Tensor> unpacked_words(const PackedLayout& layout, const char* key,
                                     const Tensor& words, const Shape& shape) {
  if (layout.kind == PackingKind::plain) {
    return words;
  }
  const bool is_codes = key == layout.codes_key;
  const WordPacking& packing = is_codes ? layout.codes : layout.zero_points;
  const std::int64_t bytes =
      packing.words(shape[0], shape[1], layout.bits).elements() * packing.word_bytes;
  if (words.bytes() != bytes || is_float(words.info().dtype)) {
    return invalid(layout.name, "`{}` has {} bytes of {}, and must have {} bytes of integers", key,
                   words.bytes(), name(words.info().dtype), bytes);
  }
  QNPU_LET(codes, Tensor::allocate({DType::uint8, shape}));
  packing.unpack(bytes_in(words), shape[0], shape[1], layout.bits,
                 is_codes ? 0 : layout.zero_point_offset, bytes_in(codes));
  return codes;
}

/// [N, K], as the words and any `weight_shape` imply them.
inline Result<Shape> packed_matrix_shape(const PackedLayout& layout, const Tensor& words,
                                         const FormatArrays& arrays) {
  const Shape& stored = words.info().shape;
  if (stored.rank() < 2 || stored.elements() == 0 ||
      (layout.bits != 2 && layout.bits != 4 && layout.bits != 8)) {
    return invalid(layout.name,
                   "`{}` must be a matrix that is not empty, with codes of 2, 4 or 8 bits",
                   layout.codes_key);
  }
  const std::int64_t across = stored.product(1, stored.rank());
  Shape shape = layout.codes.is_transposed ? Shape{across, stored[0]} : Shape{stored[0], across};
  shape[layout.codes.axis] *=
      layout.kind == PackingKind::plain ? 1 : 8 * layout.codes.word_bytes / layout.bits;
  if (const Tensor* given = find_array(arrays, "weight_shape");
      given != nullptr && given->elements() == 2 && is_integer(given->info().dtype)) {
    shape = {read_code(given->info().dtype, given->data(), 0),
             read_code(given->info().dtype, given->data(), 1)};
  }
  shape[1] = layout.inputs > 0 ? layout.inputs : shape[1];
  if (shape[0] < 1 || shape[1] < 1) {
    return invalid(layout.name, "`weight_shape` must be positive");
  }
  if (shape[1] > 8 * words.bytes() / layout.bits / shape[0] ||
      (layout.kind == PackingKind::matmul_nbits && words.bytes() % shape[0] != 0)) {
    return invalid(layout.name, "the {} bytes of `{}` do not hold {} outputs by {} inputs",
                   words.bytes(), layout.codes_key, shape[0], shape[1]);
  }
  return shape;
}

/// The shapes do not tell the length of the groups where the last is short.
inline Status state_short_group(const GroupedWeights& weights, FormatArrays& arrays) {
  if (weights.inputs() % weights.group != 0) {
    QNPU_LET(group, Tensor::copy_of({&weights.group, {DType::int64, {}}}));
    arrays["group_size"] = group;
  }
  return {};
}

inline std::int64_t group_of(const PackedLayout& layout, const FormatArrays& arrays,
                             std::int64_t inputs, std::int64_t groups) {
  const Tensor* stated = find_array(arrays, "group_size");
  if (layout.group == 0 && stated != nullptr && stated->elements() == 1 &&
      is_integer(stated->info().dtype)) {
    return read_code(stated->info().dtype, stated->data(), 0);
  }
  return layout.group > 0 ? layout.group : likeliest_block(inputs, groups);
}

/// As [outputs, groups].
inline Result<Tensor> scales_by_output(const PackedLayout& layout, const Tensor& stored,
                                       std::int64_t outputs) {
  const bool is_transposed = layout.codes.is_transposed;
  const std::int64_t groups = stored.elements() / outputs;
  const Shape shape = is_transposed ? Shape{groups, outputs} : Shape{outputs, groups};
  if (groups < 1 || shape.elements() != stored.elements() ||
      (stored.info().shape.rank() == 2 && stored.info().shape != shape)) {
    return invalid(layout.name, "`{}` must have the {} outputs along its {} axis",
                   layout.scales_key, outputs, is_transposed ? "second" : "first");
  }
  const Tensor matrix = stored.described_as({stored.info().dtype, shape});
  return is_transposed ? transposed_matrix(matrix) : matrix;
}

/// GPTQ's `g_idx` names each input's group.
inline Status check_group_order(const char* subject, const Tensor* order, std::int64_t group) {
  for (std::int64_t i = 0; order != nullptr && i < order->elements(); ++i) {
    if (const std::int64_t own = i / group; !is_zero(order->get(i) - static_cast<double>(own))) {
      return unsupported(subject,
                         "`g_idx` reorders the groups, which the other layouts cannot hold");
    }
  }
  return {};
}

}  // namespace detail

/// The layout's arrays, under the names that its library gives them. What it cannot hold is
/// refused.
inline Result<FormatArrays> pack_weights(const PackedLayout& layout,
                                         const GroupedWeights& weights) {
  using namespace detail;
  QNPU_TRY(check_weights(layout.name, weights));
  QNPU_TRY(check_layout_holds(layout, weights));
  if (layout.kind == PackingKind::plain) {
    FormatArrays arrays = {
        {"codes", weights.codes}, {"zero_points", weights.zero_points}, {"scales", weights.scales}};
    QNPU_TRY(state_short_group(weights, arrays));
    return arrays;
  }
  if (layout.scales_key == nullptr) {
    QNPU_LET(bytes, interleave_rows(layout, weights));
    return FormatArrays{{layout.codes_key, bytes}};
  }
  const bool has_blocks = layout.kind == PackingKind::matmul_nbits;
  QNPU_LET(codes, has_blocks
                      ? with_row_length(weights.codes.view(), weights.groups() * weights.group)
                      : weights.codes);
  QNPU_LET(words, packed_words(layout.codes, codes, weights.bits, 0));
  QNPU_LET(zero_points, packed_words(layout.zero_points, weights.zero_points, weights.bits,
                                     layout.zero_point_offset));
  QNPU_LET(scales, layout.codes.is_transposed ? transposed_matrix(weights.scales) : weights.scales);
  FormatArrays arrays = {{layout.codes_key, words},
                         {layout.zero_points_key, zero_points},
                         {layout.scales_key, scales}};
  if (has_blocks) {
    arrays[layout.codes_key] = words.described_as(
        {DType::uint8, {weights.outputs(), weights.groups(), weights.group * weights.bits / 8}});
  }
  // compressed-tensors always states the shape. MatMulNBits has it in attributes.
  if (has_blocks ? weights.inputs() % weights.group != 0 : !layout.codes.is_transposed) {
    const std::int64_t extents[] = {weights.outputs(), weights.inputs()};
    QNPU_LET(shape, Tensor::copy_of(TensorView(extents, {2})));
    arrays["weight_shape"] = shape;
  }
  QNPU_TRY(has_blocks ? Status{} : state_short_group(weights, arrays));
  return arrays;
}

/// The inverse. Zero points that are left out are the middle code.
inline Result<GroupedWeights> unpack_weights(const PackedLayout& layout,
                                             const FormatArrays& arrays) {
  using namespace detail;
  for (const char* key : {layout.codes_key, layout.scales_key}) {
    if (key != nullptr && (arrays.count(key) == 0 || arrays.find(key)->second.elements() == 0)) {
      return invalid(layout.name, "there is no array `{}`, or it is empty", key);
    }
  }
  const Tensor& words = *find_array(arrays, layout.codes_key);
  if (layout.scales_key == nullptr) {
    return separate_rows(layout, words.info().shape.empty()
                                     ? words.described_as({DType::uint8, {words.bytes()}})
                                     : words);
  }
  QNPU_LET(shape, packed_matrix_shape(layout, words, arrays));
  QNPU_LET(scales, scales_by_output(layout, *find_array(arrays, layout.scales_key), shape[0]));
  const Shape& groups = scales.info().shape;
  // MatMulNBits fills the last block of each row up.
  const bool has_blocks = layout.kind == PackingKind::matmul_nbits;
  const std::int64_t held = has_blocks ? words.bytes() / shape[0] * 8 / layout.bits : shape[1];
  QNPU_LET(padded, unpacked_words(layout, layout.codes_key, words, {shape[0], held}));
  QNPU_LET(codes, shape[1] < held ? with_row_length(padded.view(), shape[1]) : padded);
  const Tensor* zero_words = find_array(arrays, layout.zero_points_key);
  QNPU_LET(zero_points, zero_words != nullptr
                            ? unpacked_words(layout, layout.zero_points_key, *zero_words, groups)
                            : filled_bytes(groups, 1 << (layout.bits - 1)));
  GroupedWeights weights{codes, zero_points, scales, group_of(layout, arrays, held, groups[1]),
                         layout.bits};
  QNPU_TRY(check_weights(layout.name, weights));
  QNPU_TRY(check_group_order(layout.name, find_array(arrays, "g_idx"), weights.group));
  return weights;
}

/// From one layout to another, without loss.
inline Result<FormatArrays> repack_weights(const PackedLayout& from, const PackedLayout& to,
                                           const FormatArrays& arrays) {
  QNPU_LET(weights, unpack_weights(from, arrays));
  return pack_weights(to, weights);
}

/// One-byte scales, whose last axis is the columns, in the 128x4 order.
inline Result<Tensor> swizzle_scales(const Tensor& scales) {
  const Shape& shape = scales.info().shape;
  if (size_of(scales.info().dtype) != 1) {
    return invalid("swizzle_128x4", "the scales are {}, and must have one byte",
                   name(scales.info().dtype));
  }
  const Swizzle128x4 order{shape.product(0, detail::larger(shape.rank() - 1, 0)), shape.last()};
  QNPU_LET(swizzled, Tensor::allocate({DType::uint8, {order.bytes()}}));
  order.apply(detail::bytes_in(scales), detail::bytes_in(swizzled));
  return swizzled;
}

}  // namespace qnpu
