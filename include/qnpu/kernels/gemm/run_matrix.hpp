// Packs both sides of a plain product for the tiles of the matrix multiply, and runs those.
#pragma once

#include <cstring>

#include "qnpu/kernels/gemm/job_matrix.hpp"
#include "qnpu/kernels/gemm/run_pack_input.hpp"
#include "qnpu/kernels/gemm/run_split.hpp"
#include "qnpu/kernels/gemm/run_wide.hpp"
#include "qnpu/simd/output_stage.hpp"

namespace qnpu::simd {
namespace gemm {

/// A right side's code as it is packed: uint8 becomes int8.
template <class Tier, class Stored, class Code>
QNPU_INLINE Stored stored_weight(Code code) {
  return static_cast<Stored>(std::is_signed_v<Code> ? code : code - 128);
}

/// One step of one batch of columns that lie side by side, each as a word of `Depth` elements.
template <class Tier, int Depth, class Code>
QNPU_INLINE Int32s<Tier> zipped_step(const Code* codes, std::int64_t depth_stride) {
  constexpr int bits = 32 / Depth;
  Int32s<Tier> words(0);
  for_each_register<Depth>([&](int i) QNPU_INLINE_LAMBDA {
    const Int32s<Tier> own = load_as_int32(Tier{}, codes + i * depth_stride) -
                             Int32s<Tier>(std::is_signed_v<Code> ? 0 : 128);
    words = words | shift_left_all(Tier{}, own & Int32s<Tier>((1 << bits) - 1), i * bits);
  });
  return words;
}

/// Packs the whole steps of a panel's first `count` columns where that is quick, and returns how
/// many of the columns it has done.
template <class Tier, class Stored, int Depth, class Code>
QNPU_INLINE std::int64_t pack_whole_steps(const Code* codes, const MatrixLines& lines,
                                          std::int64_t count, std::int64_t steps, Stored* panel) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const std::int64_t line_stride = lines.line_stride;
  const std::int64_t depth_stride = lines.depth_stride;
  std::int64_t column = 0;
  for (; depth_stride == 1 && column < count; ++column) {
    for (std::int64_t step = 0; step < steps; ++step) {
      Code own[Depth];
      Stored unit[Depth];
      std::memcpy(own, codes + column * line_stride + step * Depth, sizeof(own));
      for_each_register<Depth>(
          [&](int i) QNPU_INLINE_LAMBDA { unit[i] = stored_weight<Tier, Stored>(own[i]); });
      std::memcpy(panel + (step * 2 * lanes + column) * Depth, unit, sizeof(unit));
    }
  }
  if constexpr (Depth * sizeof(Stored) == sizeof(std::int32_t)) {
    for (; line_stride == 1 && column + lanes <= count; column += lanes) {
      for (std::int64_t step = 0; step < steps; ++step) {
        reinterpret<Stored>(
            zipped_step<Tier, Depth>(codes + step * Depth * depth_stride + column, depth_stride))
            .store_aligned(panel + (step * 2 * lanes + column) * Depth);
      }
    }
  }
  return column;
}

template <class Tier, class Stored, int Depth, class Code>
QNPU_NOINLINE void pack_panels(const MatrixFormat& format, const MatrixLines& lines,
                               std::uint8_t* panels) {
  constexpr std::int64_t width = 2 * lanes_of<std::int32_t, Tier>;
  const std::int64_t depth = format.depth;
  const std::int64_t whole_steps = depth / Depth;
  const std::int64_t panel_size = format.steps() * width * Depth;
  auto* panel = reinterpret_cast<Stored*>(panels);
  for (std::int64_t first = 0; first < format.pitch; first += width, panel += panel_size) {
    const std::int64_t count = detail::smaller(width, lines.count - first);
    const std::int64_t filled = count == width ? whole_steps * width * Depth : 0;
    std::memset(panel + filled, 0, static_cast<std::size_t>(panel_size - filled) * sizeof(Stored));
    const Code* codes = static_cast<const Code*>(lines.first) + first * lines.line_stride;
    const std::int64_t done =
        pack_whole_steps<Tier, Stored, Depth>(codes, lines, count, whole_steps, panel);
    for (std::int64_t column = 0; column < count; ++column) {
      for (std::int64_t i = column < done ? whole_steps * Depth : 0; i < depth; ++i) {
        panel[(i / Depth * width + column) * Depth + i % Depth] =
            stored_weight<Tier, Stored>(codes[column * lines.line_stride + i * lines.depth_stride]);
      }
    }
  }
}

/// `packed_of(code)` for each element of a strip, one at a time.
template <class Tier, class Code, class PackedOf>
QNPU_INLINE void gather_rows(const MatrixFormat& format, const MatrixLines lines,
                             std::uint8_t* packed, PackedOf packed_of) {
  const std::int64_t depth = format.depth;
  for (std::int64_t row = 0; row < lines.count; ++row) {
    const Code* codes = static_cast<const Code*>(lines.first) + row * lines.line_stride;
    auto* target =
        reinterpret_cast<decltype(packed_of(*codes))*>(packed + row * format.row_bytes());
    for (std::int64_t i = 0; i < depth; ++i) {
      target[i] = packed_of(codes[i * lines.depth_stride]);
    }
  }
}

template <class Tier, class Code, bool Widens>
QNPU_NOINLINE void pack_rows(const MatrixFormat& format, const MatrixLines& lines,
                             std::uint8_t* packed) {
  const auto flip = static_cast<std::uint8_t>(format.flips_left ? 0x80 : 0);
  // The last step's excess, for the same reason as in `pack_block`.
  const bool has_excess =
      (format.depth * packed_size(format.operands) & (format.step_bytes - 1)) != 0;
  for (std::int64_t row = 1; has_excess && row <= lines.count; ++row) {
    std::memset(packed + row * format.row_bytes() - memory_alignment, 0, memory_alignment);
  }
  if (lines.depth_stride != 1) {
    using Packed = std::conditional_t<Widens, std::int16_t, Code>;
    return gather_rows<Tier, Code>(format, lines, packed,
                                   [flip](Code code) { return static_cast<Packed>(code ^ flip); });
  }
  const auto* codes = static_cast<const std::uint8_t*>(lines.first);
  for (std::int64_t row = 0; row < lines.count; ++row) {
    convert<Code, Widens>(Tier{}, codes + row * lines.line_stride * std::int64_t{sizeof(Code)},
                          packed + row * format.row_bytes(),
                          format.depth * packed_size(format.operands), Bytes<Tier>(flip));
  }
}

/// A strip of packed rows, and the product that reads it.
template <class Tier>
class MatrixStrip {
 public:
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  static constexpr std::int64_t width = 2 * lanes;

  MatrixStrip(const MatrixFormat& format, std::uint8_t* rows, std::int64_t count)
      : rows_(rows), format_(format), multiply_(multiply_for<Tier, 2>(format.operands)) {
    for (std::int64_t row = 0; row < detail::smaller(count + most_tile_rows, most_rows); ++row) {
      terms_[row] = 0;
      windows_[row] = static_cast<std::int32_t>(row < count ? row * format.row_bytes() : 0);
    }
    product_.packed = rows;
    product_.windows = windows_;
    product_.pixels = count;
    product_.sums = sums_;
  }

  /// With null `starts` the sums start from 0. It may spoil the rows.
  void multiply(const PackedMatrix& packed, const std::int32_t* starts, std::int32_t* sums) {
    constexpr Tier tag;
    const std::int64_t count = product_.pixels;
    const std::int64_t pitch = format_.pitch;
    std::int32_t row_sums[matrix_strip_rows];
    for (std::int64_t row = 0; packed.row_factors != nullptr && row < count; ++row) {
      row_sums[row] = row_sum(product_.packed + windows_[row]);
    }
    if constexpr (pairs_bytes<Tier>) {
      if (format_.operands == Operands::split_inputs) {
        split_product<Tier>(product_, rows_, count * format_.row_bytes(), terms_);
      }
    }
    for (std::int64_t first = 0; first < pitch; first += width) {
      point_at(packed, first);
      product_.starts = starts != nullptr ? starts + first : zero_starts;
      multiply_(product_);
      for (std::int64_t column = 0; column < width; column += lanes) {
        std::int32_t* target = sums + first + column;
        if (packed.row_factors == nullptr) {
          for (std::int64_t row = 0; row < count; ++row) {
            load(tag, sums_ + row * width + column).store_aligned(target + row * pitch);
          }
          continue;
        }
        const auto factors = dot_sums(tag, load(tag, packed.row_factors + first + column)).lanes;
        for (std::int64_t row = 0; row < count; ++row) {
          const DotSums<Tier> term{factors * static_cast<std::uint32_t>(row_sums[row])};
          batch_of(dot_sums(tag, load(tag, sums_ + row * width + column)) + term)
              .store_aligned(target + row * pitch);
        }
      }
    }
  }

  /// `totals = carried * totals + sums`.
  void multiply_into(const PackedMatrix& packed, std::int64_t carried, std::int64_t* totals) {
    for (std::int64_t first = 0; first < format_.pitch; first += width) {
      std::int64_t own[matrix_strip_rows * width] = {};
      point_at(packed, first);
      multiply_wide<Tier>(multiply_, product_, width, {}, own);
      for (std::int64_t row = 0; row < product_.pixels; ++row) {
        std::int64_t* target = totals + row * format_.pitch + first;
        for (std::int64_t i = 0; i < width; ++i) {
          target[i] = (carried != 0 ? carried * target[i] : 0) + own[row * width + i];
        }
      }
    }
  }

 private:
  static constexpr std::int64_t most_tile_rows = 2 * most_tile_pixels;
  static constexpr std::int64_t most_rows = matrix_strip_rows + most_tile_rows;

  void point_at(const PackedMatrix& packed, std::int64_t column) {
    product_.weights = packed.panels + column * product_.steps_per_run * format_.step_bytes;
  }

  std::int32_t row_sum(const std::uint8_t* row) const {
    constexpr Tier tag;
    constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;
    const std::int64_t bytes = format_.depth * packed_size(format_.operands);
    const bool has_bytes = format_.operands != Operands::int16;
    // Signed bytes are added as unsigned ones, each 128 too large.
    const bool is_lifted = has_bytes && has_signed_inputs<Tier>;
    const Bytes<Tier> lift(static_cast<std::uint8_t>(is_lifted ? 0x80 : 0));
    Int32s<Tier> sums(0);
    std::int64_t i = 0;
    for (; i < bytes; i += batch_bytes) {
      const Bytes<Tier> batch =
          i + batch_bytes <= bytes ? load(tag, row + i) : load_partial(tag, row + i, bytes - i);
      sums = has_bytes ? add_anywhere(tag, sums, batch ^ lift)
                       : add_anywhere(tag, sums, reinterpret<std::int16_t>(batch));
    }
    return static_cast<std::int32_t>(sum_of_lanes(tag, sums) - (is_lifted ? 128 * i : 0));
  }

  alignas(memory_alignment) std::int32_t sums_[most_rows * width];
  std::int32_t windows_[most_rows];
  std::int32_t terms_[most_rows];
  std::uint8_t* rows_;
  const MatrixFormat& format_;
  Multiply multiply_;
  Product product_{format_.steps()};
};

template <class Tier, StageForm Form>
QNPU_NOINLINE void rescale_rows(const MatrixStage& given, const std::int32_t* sums,
                                std::int64_t pitch, Size2 size, std::uint8_t* output) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const VectorStage<Tier, Form> stage(given.stage);
  const MultiplierTable table = given.multipliers;
  const std::int64_t code_size = size_of(given.output);
  const std::int64_t at_once = 4 * lanes / code_size;
  for (std::int64_t first = 0; first < size.width; first += at_once) {
    const std::int64_t count = detail::smaller(at_once, size.width - first);
    for (std::int64_t row = 0; row < size.height; ++row) {
      const auto steps = [&](int i) QNPU_INLINE_LAMBDA {
        return stage.steps(load(tag, sums + row * pitch + first + i * lanes),
                           Multipliers<Tier>(table, first + i * lanes));
      };
      Bytes<Tier> codes;
      if (code_size == 2) {
        codes = reinterpret<std::uint8_t>(stage.int16s(steps(0), steps(1)));
      } else if (const Int32s<Tier> only = steps(0); count <= lanes) {
        codes = stage.bytes(only, only, only, only);
      } else {
        codes = stage.bytes(only, steps(1), steps(2), steps(3));
      }
      std::uint8_t* target = output + (row * size.width + first) * code_size;
      count == at_once ? codes.store_unaligned(target)
                       : store_partial(tag, target, codes, count * code_size);
    }
  }
}

}  // namespace gemm

template <class Tier>
void pack_matrix(const MatrixFormat& format, const MatrixLines& columns, const PackedMatrix& packed,
                 const MatrixScratch& scratch) {
  using gemm::pack_panels;
  constexpr int depth = Traits<Tier>::dot_depth;
  const bool is_int8 = format.right == DType::int8;
  auto* pack = is_int8 ? pack_panels<Tier, std::int16_t, 2, std::int8_t>
                       : pack_panels<Tier, std::int16_t, 2, std::uint8_t>;
  if (format.right == DType::int16) {
    pack = pack_panels<Tier, std::int16_t, 2, std::int16_t>;
  }
  if constexpr (packed_size(gemm::narrow_operands<Tier>) == 1) {
    if (format.operands != Operands::int16) {
      pack = is_int8 ? pack_panels<Tier, std::int8_t, depth, std::int8_t>
                     : pack_panels<Tier, std::int8_t, depth, std::uint8_t>;
    }
  }
  pack(format, columns, packed.panels);
  // The columns' sums are their products with a row of ones.
  const std::int16_t ones = format.operands == Operands::int16 ? 1 : 0x0101;
  for (std::int64_t i = 0; i < format.row_bytes(); i += lanes_of<std::uint8_t, Tier>) {
    reinterpret<std::uint8_t>(Int16s<Tier>(ones)).store_aligned(scratch.rows + i);
  }
  gemm::MatrixStrip<Tier>(format, scratch.rows, 1)
      .multiply({packed.panels}, nullptr, packed.starts);
}

template <class Tier>
void multiply_matrix(const MatrixFormat& format, const MatrixLines& rows,
                     const PackedMatrix& packed, const MatrixScratch& scratch) {
  using std::int16_t;
  gemm::MatrixStrip<Tier> strip(format, scratch.rows, rows.count);
  if (format.left == DType::int16 && format.right == DType::int16) {
    // No two such products fit int32, so the left's high and low bytes take turns.
    for (const int shift : {8, 0}) {
      gemm::gather_rows<Tier, int16_t>(format, rows, scratch.rows, [shift](int16_t code) {
        return static_cast<int16_t>(shift != 0 ? code >> 8 : code & 0xff);
      });
      strip.multiply_into(packed, shift != 0 ? 0 : 256, scratch.totals);
    }
    return;
  }
  if (format.left == DType::int16) {
    gemm::pack_rows<Tier, int16_t, false>(format, rows, scratch.rows);
  } else if (format.operands != Operands::int16) {
    gemm::pack_rows<Tier, std::uint8_t, false>(format, rows, scratch.rows);
  } else if (format.left == DType::int8) {
    gemm::pack_rows<Tier, std::int8_t, true>(format, rows, scratch.rows);
  } else {
    gemm::pack_rows<Tier, std::uint8_t, true>(format, rows, scratch.rows);
  }
  scratch.totals != nullptr ? strip.multiply_into(packed, 0, scratch.totals)
                            : strip.multiply(packed, packed.starts, scratch.sums);
}

template <class Tier>
void rescale_matrix(const MatrixStage& stage, const std::int32_t* sums, std::int64_t pitch,
                    Size2 size, void* output) {
  with_form<StageForm::mirrored, StageForm::floats>(stage.stage.form(), [&](auto form) {
    gemm::rescale_rows<Tier, decltype(form)::value>(stage, sums, pitch, size,
                                                    static_cast<std::uint8_t*>(output));
  });
}

}  // namespace qnpu::simd
