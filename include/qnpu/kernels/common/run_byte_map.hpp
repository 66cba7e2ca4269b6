// The vector kernels that map bytes to bytes: by a table, or by an affine formula that equals it.
//
// Without a byte permutation across the register, a lookup costs more than a few 16-bit multiplies.
// A formula is run on all 256 bytes, and is taken only if it gives the table. Otherwise the table
// is looked up.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/simd/packets.hpp"

namespace qnpu::simd {

/// How much of its formula an `AffineBytes` needs.
enum class AffineForm : std::uint8_t {
  bare,  ///< one trim, no offset and no shift
  even,  ///< one trim
  stepped,
};

/// `Plain` is from int8 to all of int8.
template <class Tier, bool Plain, AffineForm Form>
QNPU_NOINLINE void map_by_form(const AffineBytes& affine, const std::uint8_t* input,
                               std::uint8_t* output, std::int64_t count) {
  constexpr Tier tag;
  const ByteClamp<Tier, Plain> clamp(affine.bounds);
  const Bytes<Tier> flip(affine.flip);
  const Int8s<Tier> pivot(affine.pivot);
  const Int8s<Tier> trim(affine.trim);
  const Int8s<Tier> negative_trim(affine.negative_trim);
  const auto gains = reinterpret<std::uint8_t>(
      Int16s<Tier>(static_cast<std::int16_t>(affine.gain + 256 * affine.trim_gain)));
  const Int16s<Tier> factor(affine.factor);
  const Int16s<Tier> offset(affine.offset);
  const std::int32_t shift = affine.shift;
  const auto whole_parts = [&](Int8s<Tier> pairs) QNPU_INLINE_LAMBDA {
    const Int16s<Tier> product =
        multiply_high_int16(tag, dot_byte_pairs(tag, pairs, gains), factor);
    return Form == AffineForm::bare ? product : shift_right_all(tag, product + offset, shift);
  };
  const auto results = [&](std::int64_t at) QNPU_INLINE_LAMBDA {
    const Bytes<Tier> bytes = load(tag, input + at);
    const auto codes = reinterpret<std::int8_t>(Plain ? bytes : bytes ^ flip);
    const Int8s<Tier> trims = Form == AffineForm::stepped
                                  ? select_integers(Tier{}, codes < pivot, negative_trim, trim)
                                  : trim;
    return clamp(whole_parts(zip_half<0>(tag, codes, trims)),
                 whole_parts(zip_half<1>(tag, codes, trims)));
  };
  write_packets<Tier>(count, results, output, input);
}

template <class Tier>
QNPU_INLINE void map_affine(const AffineBytes& affine, const std::uint8_t* input,
                            std::uint8_t* output, std::int64_t count) {
  if constexpr (ByteTable<Tier>::cost != LookupCost::flat) {
    const bool is_even = affine.trim == affine.negative_trim;
    const bool is_bare = is_even && affine.offset == 0 && affine.shift == 0;
    auto kernel = is_bare ? map_by_form<Tier, false, AffineForm::bare>
                          : map_by_form<Tier, false, AffineForm::stepped>;
    if (affine.flip == 0 && is_all_of_int8(affine.bounds)) {
      kernel = is_even ? map_by_form<Tier, true, AffineForm::even>
                       : map_by_form<Tier, true, AffineForm::stepped>;
      kernel = is_bare ? map_by_form<Tier, true, AffineForm::bare> : kernel;
    }
    kernel(affine, input, output, count);
  }
}

template <class Tier>
void flip_bits(std::uint8_t bits, const std::uint8_t* input, std::uint8_t* output,
               std::int64_t count) {
  const Bytes<Tier> flip(bits);
  const std::int64_t whole = count - count % packet_of<Tier>;
  const auto flipped = [&](std::int64_t at)
                           QNPU_INLINE_LAMBDA { return load(Tier{}, input + at) ^ flip; };
  write_packets<Tier>(whole, flipped, output, input);
  if (const std::int64_t rest = count - whole; rest != 0) {
    store_partial(Tier{}, output + whole, load_partial(Tier{}, input + whole, rest) ^ flip, rest);
  }
}

template <class Tier>
QNPU_NOINLINE void map_packets(const ByteMap& map, const std::uint8_t* input, std::uint8_t* output,
                               std::int64_t count) {
  if (map.method == ByteMap::Method::affine) {
    map_affine<Tier>(map.affine, input, output, count);
  } else if (map.method == ByteMap::Method::flip) {
    flip_bits<Tier>(map.table[0], input, output, count);
  } else if constexpr (ByteTable<Tier>::cost == LookupCost::per_byte) {
    QNPU_UNROLL_BY(16)
    for (std::int64_t i = 0; i < count; ++i) {
      output[i] = map.table[input[i]];
    }
  } else {
    const ByteTable<Tier> table(map.table);
    const auto values = [&](std::int64_t at)
                            QNPU_INLINE_LAMBDA { return table(load(Tier{}, input + at)); };
    write_packets<Tier>(count, values, output, input);
  }
}

template <class Tier>
void map_bytes(const ByteMap& map, const std::uint8_t* input, std::uint8_t* output,
               std::int64_t count) {
  const auto kernel = [&](std::int64_t, std::int64_t size, std::uint8_t* to,
                          const std::uint8_t* from) { map_packets<Tier>(map, from, to, size); };
  for_whole_packets<Tier>(count, 0, kernel, output, input);
}

/// The formula with this gain that is nearest to the hint, if its constants fit their types.
template <class Tier>
bool approximate(const AffineHint& hint, int gain, AffineBytes& affine) {
  const double slope = hint.affine.slope;
  int shift = 7;
  while (shift > 0 && slope * (65536 << shift) > 32767 * gain) {
    --shift;
  }
  const double wanted = slope * (65536 << shift) / gain;
  if (wanted < 1 || wanted > 32767) {
    return false;
  }
  const int factor = static_cast<int>(wanted + 0.5);  // NOLINT(bugprone-incorrect-roundings)
  const int pivot = hint.input_zero_point - (hint.is_signed ? 0 : 128);
  const double base = hint.output_zero_point - origin_of(hint.bounds) - slope * pivot;
  const double middle = (hint.affine.offset + hint.affine.negative_offset) / 2;
  const int offset = static_cast<int>((base + middle) * (1 << shift));
  // With the gain 64, a slope that makes exact ties is itself exact, and rounding would lose them.
  const auto trim = [&](double side) {
    const double exact = ((base + side) * (1 << shift) - offset) * 65536 / factor;
    const double raised = detail::clamped(exact + (gain == 64 ? 128 : 128.5), 0.0, 255.0);
    return static_cast<std::int8_t>(static_cast<int>(raised) - 128);
  };
  affine = {static_cast<std::uint8_t>(hint.is_signed ? 0 : 128),
            static_cast<std::uint8_t>(gain),
            1,
            static_cast<std::int8_t>(pivot),
            trim(hint.affine.offset),
            trim(hint.affine.negative_offset),
            static_cast<std::int16_t>(factor),
            static_cast<std::int16_t>(offset),
            static_cast<std::int16_t>(shift),
            hint.bounds};
  return detail::fits<std::int16_t>(offset);
}

/// Makes `bias` of a trim and its gain, if it has two such factors.
template <class Tier>
bool split_bias(std::int32_t bias, AffineBytes& affine) {
  const std::int32_t size = bias < 0 ? -bias : bias;
  for (std::int32_t trim = detail::smaller<std::int32_t>(size + 1, 127); trim * 255 >= size;
       --trim) {
    if (size % trim == 0) {
      affine.trim = affine.negative_trim = static_cast<std::int8_t>(bias < 0 ? -trim : trim);
      affine.trim_gain = static_cast<std::uint8_t>(size / trim);
      return true;
    }
  }
  return false;
}

/// Looks for a `AffineForm::bare`, whose gain times its factor must be the slope almost exactly.
template <class Tier>
bool find_bare_affine(const AffineHint& hint, ByteMap& map) {
  const double slope = hint.affine.slope * 65536;
  const auto flip = static_cast<std::uint8_t>(hint.is_signed ? 0 : 128);
  const std::int32_t origin = origin_of(hint.bounds);
  for (std::int32_t gain = 254; gain > 8 && slope >= 256 && slope < 32767 * gain; --gain) {
    const auto factor = static_cast<std::int32_t>(nearest_whole(slope / gain));
    if (gain * factor < slope - 6 || gain * factor > slope + 6) {
      continue;
    }
    // The range of `bias * factor` that gives every entry, and keeps the sums within int16.
    std::int32_t high = (32767 - 128 * gain) * factor;
    std::int32_t low = -high;
    for (std::int32_t code = -128; code < 128; ++code) {
      const std::int32_t whole = static_cast<std::int8_t>(map.table[(code & 255) ^ flip] - origin);
      const std::int32_t needed = whole * 65536 - code * gain * factor;
      low = whole > -128 ? detail::larger(low, needed) : low;
      high = whole < hint.bounds.high - origin ? detail::smaller(high, needed + 65535) : high;
    }
    map.affine = {flip, static_cast<std::uint8_t>(gain)};
    map.affine.factor = static_cast<std::int16_t>(factor);
    map.affine.bounds = hint.bounds;
    for (std::int32_t bias = low / factor; bias * factor <= high; ++bias) {
      if (bias * factor >= low && split_bias<Tier>(bias, map.affine)) {
        return true;
      }
    }
  }
  return false;
}

template <class Tier>
void simplify(ByteMap& map, const AffineHint* hint) {
  std::uint8_t results[256];
  const auto gives_table = [&](const ByteMap::Method method) {
    map.method = method;
    map_packets<Tier>(map, every_byte.bytes, results, 256);
    return std::memcmp(results, map.table, 256) == 0;
  };
  if (gives_table(ByteMap::Method::flip)) {
    return;
  }
  if (hint != nullptr && ByteTable<Tier>::cost != LookupCost::flat) {
    if (hint->is_thorough && find_bare_affine<Tier>(*hint, map) &&
        gives_table(ByteMap::Method::affine)) {
      return;
    }
    // Each gain rounds the slope and the offsets another way, and about every other one fits.
    for (int attempt = 0; attempt < 96; ++attempt) {
      const int gain = attempt == 0 ? 64 : 128 - attempt;
      if (approximate<Tier>(*hint, gain, map.affine) && gives_table(ByteMap::Method::affine)) {
        return;
      }
    }
  }
  map.method = ByteMap::Method::table;
}

}  // namespace qnpu::simd
