// Integer weights with a scale for each group, and the table of their layouts.
#pragma once

#include <cstdint>
#include <string_view>

#include "qnpu/formats/packing.hpp"
#include "qnpu/model/format_arrays.hpp"

namespace qnpu {

/// A matrix of N outputs by K inputs: real = (code - zero point) x scale.
struct GroupedWeights {
  /// uint8 [N, K].
  Tensor codes;
  /// uint8 [N, groups].
  Tensor zero_points;
  /// [N, groups], in any float type, which the layouts keep where they can.
  Tensor scales;
  /// The inputs that share a scale. The last group may be short.
  std::int64_t group = 0;
  int bits = 4;

  std::int64_t outputs() const { return codes.info().shape[0]; }
  std::int64_t inputs() const { return codes.info().shape[1]; }
  std::int64_t groups() const { return scales.info().shape[1]; }
};

enum class PackingKind : std::uint8_t {
  plain,
  words,
  matmul_nbits,
  q4_0,
  kleidiai_blocks,
  kleidiai_rows
};

struct PackedLayout {
  const char* name = "";
  PackingKind kind = PackingKind::plain;
  /// The names of its arrays. One without zero points fixes them at the middle code.
  const char* codes_key = "";
  const char* zero_points_key = nullptr;
  const char* scales_key = nullptr;
  WordPacking codes = {};
  WordPacking zero_points = {};
  /// What it stores is the zero point plus this.
  int zero_point_offset = 0;
  /// Lets a zero point that it cannot hold spoil its neighbours, as AutoGPTQ does.
  bool spills = false;

  int bits = 4;
  /// What the arrays may not tell a reader; 0 takes what they imply.
  std::int64_t outputs = 0;
  std::int64_t inputs = 0;
  std::int64_t group = 0;
  /// KleidiAI's: the rows that it interleaves, and the codes of each at a time.
  std::int64_t nr = 4;
  std::int64_t kr = 16;
};

// clang-format off
inline constexpr PackedLayout all_packed_layouts[] = {
    {"plain",          PackingKind::plain, "codes", "zero_points", "scales"},
    {"gptq",           PackingKind::words, "qweight", "qzeros", "scales", {1, true}, {0, true}, -1},
    {"gptq_v2",        PackingKind::words, "qweight", "qzeros", "scales", {1, true}, {0, true}},
    {"awq",            PackingKind::words, "qweight", "qzeros", "scales", {0, true, 4, true}, {0, true, 4, true}},
    {"pack_quantized", PackingKind::words, "weight_packed", "weight_zero_point", "weight_scale", {1}, {0}},
    {"matmul_nbits",   PackingKind::matmul_nbits, "packed", "packed_zero_points", "scales", {1, false, 1}, {1, false, 1}},
    {"q4_0",           PackingKind::q4_0, "bytes"},
    {"kleidiai_qsi4c32pscalef16", PackingKind::kleidiai_blocks, "bytes"},
    {"kleidiai_qsi4cxp",          PackingKind::kleidiai_rows, "bytes"},
};
// clang-format on

constexpr Result<PackedLayout> find_packed_layout(std::string_view name) {
  for (const PackedLayout& layout : all_packed_layouts) {
    if (name == layout.name) {
      return layout;
    }
  }
  return invalid("find_packed_layout", "there is no layout of that name");
}

namespace detail {

inline Result<Tensor> filled_bytes(const Shape& shape, int value) {
  QNPU_LET(tensor, Tensor::allocate({DType::uint8, shape}));
  std::fill_n(bytes_in(tensor), tensor.bytes(), static_cast<std::uint8_t>(value));
  return tensor;
}

}  // namespace detail
}  // namespace qnpu
