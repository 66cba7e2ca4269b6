// Runs a format over dense arrays: in chunks that stay in the first-level cache, by the kernels
// where they take a tile, and otherwise by the definition.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/subnormals.hpp"
#include "qnpu/formats/blocks.hpp"
#include "qnpu/kernels/formats/job.hpp"
#include "qnpu/kernels/halves/plan.hpp"
#include "qnpu/simd/tier.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/formats/run.hpp"
#endif

namespace qnpu::detail {

/// Which given scale an element has, in a tensor seen as [outer, count, inner].
struct ScaleGrid {
  std::int64_t count = 1;
  std::int64_t inner = 1;
  std::int64_t block = 1;
  /// The scales for each step along the outer axis, for each block, and along the inner axis.
  std::int64_t outer_step = 0;
  std::int64_t block_step = 0;
  std::int64_t inner_step = 0;

  static constexpr ScaleGrid of_blocks(std::int64_t count, std::int64_t inner, std::int64_t block) {
    return {count, inner, block, divide_up(count, block) * inner, inner, inner > 1 ? 1 : 0};
  }

  /// Whether the kernels can walk the scales as they walk the elements.
  constexpr bool is_flat() const {
    return inner == 1 && count % block == 0 && outer_step == count / block && block_step == 1 &&
           (block & (block - 1)) == 0 &&
           (block == 1 || (block >= 16 && block <= simd::FormatJob::least_tile));
  }

  /// Gives each element of a range its own entry.
  template <class Value>
  void spread(const Value* values, Interval range, Value* each) const {
    std::int64_t outer = range.begin / inner / count;
    std::int64_t along = range.begin / inner % count;
    std::int64_t column = range.begin % inner;
    for (std::int64_t left = range.size(); left > 0;) {
      const Value* first =
          values + outer * outer_step + along / block * block_step + column * inner_step;
      const bool varies = inner > 1 ? inner_step != 0 : block == 1 && block_step != 0;
      const std::int64_t rows =
          inner > 1 ? 1 : (varies ? count - along : smaller(block - along % block, count - along));
      const std::int64_t length = smaller(left, rows * inner - column);
      each = varies ? std::copy_n(first, length, each) : std::fill_n(each, length, *first);
      left -= length;
      column = 0;
      along += rows;
      if (along == count) {
        along = 0;
        ++outer;
      }
    }
  }
};

/// Whether a format is float16 or bfloat16, as `narrow_to_halves` makes it.
constexpr bool is_cast_to_halves(const Format& format) {
  const FormatRules& rules = format.rules;
  return format.scaling == Scaling::none && size_of(format.element) == 2 &&
         rules.ties == Ties::even && rules.overflow == OverflowRule::by_type &&
         rules.negative_zero == NegativeZero::kept;
}

inline namespace QNPU_BUILD {

/// A template, so that only its users compile the kernels.
template <class Deferred = void>
class FormatRunner {
 public:
  /// Ranges start at multiples of this.
  static constexpr std::int64_t chunk = simd::FormatJob::most_tile;

  /// Blocks other than given ones must divide the chunk and the tensor. `grid` is for given ones.
  FormatRunner(const Format& format, DType real, Isa isa, const ScaleGrid& grid = {})
      : spreads_(format.scaling == Scaling::given && !grid.is_flat()),
        format_(format.scaling == Scaling::given
                    ? format.with_given_scales(spreads_ ? 1 : grid.block)
                    : format),
        job_(format_),
        grid_(grid),
        real_(real),
        isa_(isa) {}

  /// `packed` may be null, and so may `out.codes`. False if the format has no result for an
  /// element.
  bool encode(const void* reals, const BlocksOut& out, std::uint8_t* packed, Interval range) const {
    const KeepSubnormals guard;
    Buffers buffers;
    const std::int64_t step = step_of(range, packed == nullptr);
    for (std::int64_t first = range.begin; first < range.end; first += step) {
      const std::int64_t count = smaller(step, range.end - first);
      BlocksOut part = part_of(out, {first, first + count}, buffers);
      part.codes = out.codes != nullptr ? part.codes : buffers.codes;
      if (!encode_chunk(widened(reals, {first, first + count}, buffers.reals), count, part)) {
        return false;
      }
      if (packed != nullptr) {
        pack(part.codes, count, packed + bytes_of(format_.element, first));
      }
    }
    return true;
  }

  /// It reads `packed` where `in.codes` is null.
  void decode(const BlocksIn& in, const std::uint8_t* packed, void* reals, Interval range) const {
    const KeepSubnormals guard;
    Buffers buffers;
    const std::int64_t step = step_of(range, in.codes != nullptr);
    for (std::int64_t first = range.begin; first < range.end; first += step) {
      const std::int64_t count = smaller(step, range.end - first);
      BlocksIn part = part_of(in, {first, first + count}, buffers);
      if (in.codes == nullptr) {
        unpack(packed + bytes_of(format_.element, first), count, buffers.codes);
        part.codes = buffers.codes;
      }
      if (real_ == DType::float32) {
        decode_chunk(part, count, static_cast<float*>(reals) + first);
      } else {
        decode_chunk(part, count, buffers.reals);
        narrow_to_halves(isa_, real_, buffers.reals, count,
                         static_cast<std::uint16_t*>(reals) + first);
      }
    }
  }

  /// As the bits of a float32.
  std::uint32_t largest_size(const void* reals, Interval range) const {
    alignas(64) float buffer[chunk];
    std::uint32_t largest = 0;
    for (std::int64_t first = range.begin; first < range.end; first += chunk) {
      const std::int64_t count = smaller(chunk, range.end - first);
      const float* wide = widened(reals, {first, first + count}, buffer);
      std::int64_t done = 0;
      with_tier(isa_, [&](auto tier) {
        done = count / 32 * 32;
        largest = larger(
            largest, static_cast<std::uint32_t>(simd::largest_size<decltype(tier)>(wide, done)));
      });
      for (; done < count; ++done) {
        largest = larger(largest, size_bits(wide[done]));
      }
    }
    return largest;
  }

  /// It clears the spare bits of the last byte.
  void pack(const std::uint8_t* codes, std::int64_t count, std::uint8_t* packed) const {
    const DType element = format_.element;
    std::int64_t done = 0;
    with_tier(isa_, [&](auto tier) {
      done = simd::pack_codes<decltype(tier)>(bits_of(element), codes, count, packed);
    });
    std::fill(packed + bytes_of(element, done), packed + bytes_of(element, count), std::uint8_t{0});
    for (; done < count; ++done) {
      write_bits(element, packed, done, codes[done]);
    }
  }

  void unpack(const std::uint8_t* packed, std::int64_t count, std::uint8_t* codes) const {
    std::int64_t done = 0;
    with_tier(isa_, [&](auto tier) {
      done = simd::unpack_codes<decltype(tier)>(bits_of(format_.element), packed, count, codes);
    });
    for (; done < count; ++done) {
      codes[done] = static_cast<std::uint8_t>(read_bits(format_.element, packed, done));
    }
  }

 private:
  struct Buffers {
    alignas(64) float reals[chunk];
    alignas(64) float scales[chunk];
    alignas(64) std::uint8_t codes[2 * chunk];
    alignas(64) std::uint8_t zero_points[chunk];
  };

  /// What passes through no buffer goes in one piece.
  std::int64_t step_of(Interval range, bool has_only_codes) const {
    return has_only_codes && real_ == DType::float32 && !spreads_ ? range.size() : chunk;
  }

  const float* widened(const void* reals, Interval range, float* buffer) const {
    if (real_ == DType::float32) {
      return static_cast<const float*>(reals) + range.begin;
    }
    widen_halves(isa_, real_, static_cast<const std::uint16_t*>(reals) + range.begin, range.size(),
                 buffer);
    return buffer;
  }

  template <class Byte>
  Blocks<Byte> part_of(const Blocks<Byte>& all, Interval range, Buffers& buffers) const {
    if (!spreads_) {
      return all.from(format_, range.begin);
    }
    grid_.spread(reinterpret_cast<const float*>(all.scales), range, buffers.scales);
    if (format_.has_zero_points()) {
      grid_.spread<std::uint8_t>(all.zero_points, range, buffers.zero_points);
    }
    return {all.codes != nullptr ? all.codes + range.begin : nullptr,
            reinterpret_cast<Byte*>(buffers.scales), buffers.zero_points};
  }

  bool encode_chunk(const float* reals, std::int64_t count, const BlocksOut& out) const {
    if (is_cast_to_halves(format_)) {
      narrow_to_halves(isa_, format_.element, reals, count, out.codes, format_.rules.nan);
      return true;
    }
    if (!job_.encodes || !has_kernels(isa_)) {
      return encode_blocks(format_, reals, count, out);
    }
    const std::int64_t whole = count & -job_.tile;
    for (std::int64_t done = 0; done < whole; done += job_.tile) {
      with_tier(isa_, [&](auto tier) {
        done += simd::encode_tiles<decltype(tier)>(job_, reals + done, whole - done,
                                                   out.from(format_, done));
      });
      if (done < whole &&
          !encode_blocks(format_, reals + done, job_.tile, out.from(format_, done))) {
        return false;
      }
    }
    return whole == count || encode_padded(reals + whole, count - whole, out.from(format_, whole));
  }

  void decode_chunk(const BlocksIn& in, std::int64_t count, float* reals) const {
    if (is_cast_to_halves(format_)) {
      return widen_halves(isa_, format_.element, in.codes, count, reals);
    }
    if (!job_.decodes || !has_kernels(isa_)) {
      return decode_blocks(format_, in, count, reals);
    }
    const std::int64_t whole = count & -job_.tile;
    for (std::int64_t done = 0; done < whole; done += job_.tile) {
      with_tier(isa_, [&](auto tier) {
        done += simd::decode_tiles<decltype(tier)>(job_, in.from(format_, done), whole - done,
                                                   reals + done);
      });
      if (done < whole) {
        decode_blocks(format_, in.from(format_, done), job_.tile, reals + done);
      }
    }
    if (whole < count) {
      decode_padded(in.from(format_, whole), count - whole, reals + whole);
    }
  }

  /// Room for a whole tile, with usual numbers in it.
  BlocksOut blank_tile(Buffers& buffers, float tensor_scale) const {
    std::fill_n(buffers.reals, job_.tile, 1.0F);
    std::fill_n(buffers.scales, job_.tile >> job_.block_shift, 1.0F);
    std::fill_n(buffers.codes, 2 * job_.tile, std::uint8_t{0});
    std::fill_n(buffers.zero_points, job_.tile, std::uint8_t{0});
    return {buffers.codes, reinterpret_cast<std::uint8_t*>(buffers.scales), buffers.zero_points,
            tensor_scale};
  }

  template <class Byte>
  void copy_scales(const Blocks<Byte>& from, std::int64_t count, const BlocksOut& to) const {
    std::copy_n(from.scales, format_.scale_bytes(count), to.scales);
    std::copy_n(from.zero_points, format_.zero_point_bytes(count), to.zero_points);
  }

  QNPU_NOINLINE bool encode_padded(const float* reals, std::int64_t count,
                                   const BlocksOut& out) const {
    const bool is_given = format_.scaling == Scaling::given;
    Buffers buffers;
    const BlocksOut padded = blank_tile(buffers, out.tensor_scale);
    std::copy_n(reals, count, buffers.reals);
    copy_scales(out, is_given ? count : 0, padded);
    const bool is_defined = encode_chunk(buffers.reals, job_.tile, padded);
    std::copy_n(padded.codes, format_.code_bytes(count), out.codes);
    copy_scales(padded, is_given ? 0 : count, out);
    return is_defined;
  }

  QNPU_NOINLINE void decode_padded(const BlocksIn& in, std::int64_t count, float* reals) const {
    Buffers buffers;
    const BlocksOut padded = blank_tile(buffers, in.tensor_scale);
    std::copy_n(in.codes, format_.code_bytes(count), padded.codes);
    copy_scales(in, count, padded);
    decode_chunk({padded.codes, padded.scales, padded.zero_points, in.tensor_scale}, job_.tile,
                 buffers.reals);
    std::copy_n(buffers.reals, count, reals);
  }

  bool spreads_;
  Format format_;
  simd::FormatJob job_;
  ScaleGrid grid_;
  DType real_;
  Isa isa_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
