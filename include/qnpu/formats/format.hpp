// A number format as one library makes it, and the arrays that hold a tensor in it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/formats/gguf_types.hpp"
#include "qnpu/formats/rules.hpp"

namespace qnpu {

/// Where a format's scales come from.
enum class Scaling : std::uint8_t {
  none,       ///< a cast
  given,      ///< float32 scales and zero points from the caller, as in ONNX's QuantizeLinear
  range,      ///< a float32 scale and a zero point from each block's range, as in MatMulNBits
  symmetric,  ///< the same with the zero point in the middle
  mx,         ///< a power of two for each block
  nvfp4,      ///< an e4m3fn scale for each block, and perhaps a float32 for the tensor
  gguf,       ///< stored among the codes
};

/// `find_format` gives one by name. Its members may be changed to describe another library.
struct Format {
  const char* name = "";
  Scaling scaling = Scaling::none;
  DType element = DType::uint8;
  /// The elements that share a scale.
  std::int64_t block = 32;
  const GgufType* gguf = nullptr;
  const char* engine = "";
  FormatRules rules = {};
  /// Whether the library also takes scales from its caller.
  bool takes_scales = false;
  /// Only blocks with given scales may lie along another axis than the last.
  int axis = -1;

  constexpr Format with_given_scales(std::int64_t block_length = 32) const {
    Format changed = *this;
    changed.scaling = Scaling::given;
    changed.block = block_length;
    if (rules.negative_zero == NegativeZero::lost_to_zero_point) {
      changed.rules.negative_zero = NegativeZero::only_from_negatives;
    }
    return changed;
  }

  constexpr bool has_scales() const { return scaling != Scaling::none && scaling != Scaling::gguf; }
  constexpr bool has_float_scales() const { return has_scales() && scaling < Scaling::mx; }
  constexpr bool has_zero_points() const {
    return scaling == Scaling::range || (scaling == Scaling::given && is_integer(element));
  }
  constexpr bool has_tensor_scale() const { return rules.tensor_scale != TensorScale::none; }
  /// Whether a row may end in a shorter block.
  constexpr bool takes_short_blocks() const {
    return scaling == Scaling::none || has_float_scales();
  }
  /// Whether libraries store several of its codes in a byte.
  constexpr bool packs() const { return scaling != Scaling::gguf && bits_of(element) <= 4; }

  // The bytes of each array for so many elements of one row, or of whole blocks.
  constexpr std::int64_t code_bytes(std::int64_t count) const {
    return detail::is_set(gguf) ? count / gguf->elements * gguf->bytes
                                : count * detail::larger(size_of(element), 1);
  }
  constexpr std::int64_t scale_bytes(std::int64_t count) const {
    return has_scales() ? detail::divide_up(count, block) * (has_float_scales() ? 4 : 1) : 0;
  }
  constexpr std::int64_t zero_point_bytes(std::int64_t count) const {
    return has_zero_points() ? detail::divide_up(count, block) : 0;
  }

  /// With the scales and zero points, and with codes packed as tightly as they can be.
  constexpr double bits_per_element() const {
    if (detail::is_set(gguf)) {
      return 8.0 * gguf->bytes / gguf->elements;
    }
    const std::int64_t shared = 8 * scale_bytes(1) + zero_point_bytes(1) * bits_of(element);
    return bits_of(element) + static_cast<double>(shared) / static_cast<double>(block);
  }
};

namespace detail {

/// Whole blocks of a format. `Byte` is const for reading.
template <class Byte>
struct Blocks {
  /// A byte for each element, or two for a type of 16 bits, or GGUF's blocks.
  Byte* codes = nullptr;
  Byte* scales = nullptr;
  /// A byte each, as the bits of a code.
  Byte* zero_points = nullptr;
  float tensor_scale = 1;

  /// Those from an element on, which starts a block. An array that is absent stays so.
  constexpr Blocks from(const Format& format, std::int64_t first) const {
    if (first == 0) {
      return *this;
    }
    const auto moved = [](Byte* bytes, std::int64_t by) {
      return bytes != nullptr ? bytes + by : bytes;
    };
    return {moved(codes, format.code_bytes(first)), moved(scales, format.scale_bytes(first)),
            moved(zero_points, format.zero_point_bytes(first)), tensor_scale};
  }
};

using BlocksOut = Blocks<std::uint8_t>;
using BlocksIn = Blocks<const std::uint8_t>;

}  // namespace detail
}  // namespace qnpu
