// 8-bit softmax on many short rows, with a row in each lane and no lookup from memory.
//
// The idea: a power is the product of two or three entries of the plan's table, which fit
// registers, since exp(a + b) = exp(a) exp(b). The bound: that product is compared with all 256
// entries first, so a share in float32 is off by a known fraction of itself. It is rounded at both
// ends of that range. The fallback: a row with a share whose ends differ, about one in a hundred,
// is left to the exact kernel.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/kernels/softmax/job.hpp"
#include "qnpu/simd/interleave.hpp"
#include "qnpu/simd/packets.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// The power of a code's distance below the largest, from the bits of the distance in turn.
template <class Tier>
class PowerFactors {
 public:
  /// An estimate is off by at most this fraction of a power, or this much of a power under
  /// `least_counted`, whose share rounds to 0 either way.
  static constexpr float relative_error = 0x1p-18F;
  static constexpr float absolute_error = 0x1p-22F;
  static constexpr float least_counted = 0x1p-10F;

  /// `powers` are by the distance from 255 down to 0.
  QNPU_INLINE explicit PowerFactors(const std::int32_t* powers) {
    for (int i = 0; i < count; ++i) {
      const auto entry = [&](std::size_t lane) { return powers[255 - (lane << bits * i) % 256]; };
      tables_[i] = real_of(batch_from<std::int32_t, Tier>(entry));
    }
  }

  /// Of the distance in one byte of each lane.
  QNPU_INLINE Floats<Tier> at(Int32s<Tier> distances, int byte) const {
    const auto factor = [&](int i) QNPU_INLINE_LAMBDA {
      return look_up_lanes(Tier{}, tables_[i], distances >> (8 * byte + bits * i));
    };
    const Floats<Tier> product = times(Tier{}, factor(0), factor(1));
    return count == 2 ? product : times(Tier{}, product, factor(count - 1));
  }

  /// Whether the errors above hold for every distance.
  QNPU_INLINE bool fits(const std::int32_t* powers) const {
    auto distances = batch_from<std::int32_t, Tier>([](std::size_t lane) { return 255 - lane; });
    Floats<Tier> excess(0.0F);
    for (std::int64_t i = 0; i < 256; i += lanes, distances -= Int32s<Tier>(lanes)) {
      const Floats<Tier> power = real_of(load(Tier{}, powers + i));
      const Floats<Tier> allowed =
          xsimd::select(power < Floats<Tier>(least_counted), Floats<Tier>(absolute_error),
                        power * Floats<Tier>(relative_error));
      excess = larger(excess, xsimd::abs(at(distances, 0) - power) - allowed);
    }
    return !xsimd::any(excess > Floats<Tier>(0.0F));
  }

 private:
  static constexpr int lanes = lanes_of<float, Tier>;
  static constexpr int bits = detail::trailing_zeros(lanes);
  static constexpr int count = (8 + bits - 1) / bits;

  static QNPU_INLINE Floats<Tier> real_of(Int32s<Tier> power) {
    return times(Tier{}, xsimd::to_float(power), Floats<Tier>(0x1p-31F));
  }

  Floats<Tier> tables_[count];
};

/// Rows of at least four codes as words of four, of which a row's last may overlap the one before.
/// A block of rows goes through one pass at a time, so that no pass waits for its own results.
template <class Tier>
class EstimatedRows {
 public:
  static constexpr std::int64_t lanes = lanes_of<float, Tier>;
  static constexpr std::int64_t most_depth = tuning::elementwise::longest_estimated_row;

  QNPU_INLINE explicit EstimatedRows(const PackedSoftmax& packed)
      : factors_(packed.powers),
        depth_(packed.depth),
        words_((packed.depth + 3) / 4),
        origin_(packed.bounds.low) {}

  /// It also needs floats to round to the nearest, which a program can change.
  QNPU_INLINE bool is_bounded(const PackedSoftmax& packed) const {
    const auto rounded = [](float real) { return detail::minus(detail::plus(real, whole), whole); };
    return rounded(0.25F) == 0 && rounded(0.75F) == 1 && factors_.fits(packed.powers);
  }

  /// Writes a multiple of `lanes` rows. `exact(codes, outputs, rows)` computes those in doubt.
  template <class In, class Exact>
  QNPU_INLINE void run(const In* input, std::uint8_t* output, std::int64_t rows,
                       Exact exact) const {
    const std::int64_t depth = depth_;
    const std::int64_t at_once = lanes * detail::smaller(most_batches / words_, most_groups);
    Block block;
    // Rows in doubt wait until there are enough to overlap in the exact kernel. Their codes are
    // copied, as the output may be the input. A block adds at most half of this room.
    In waiting[2 * 4 * most_batches * lanes];
    std::int64_t places[2 * most_groups * lanes];
    std::int64_t doubted = 0;
    const auto size = static_cast<std::size_t>(depth);
    for (std::int64_t first = 0; first < rows; first += at_once) {
      const std::int64_t count = detail::smaller(at_once, rows - first);
      estimate(input + first * depth, count, block);
      for (std::int64_t group = 0; group < count; group += lanes) {
        const bool has_doubts = xsimd::any(load(Tier{}, block.doubts + group) != Int32s<Tier>(0));
        for (std::int64_t row = group; QNPU_UNLIKELY(has_doubts) && row < group + lanes; ++row) {
          if (block.doubts[row] != 0) {
            places[doubted] = (first + row) * depth;
            std::memcpy(waiting + doubted++ * depth, input + (first + row) * depth, size);
          }
        }
      }
      write_words(block, count, reinterpret_cast<std::byte*>(output + first * depth));
      if (doubted >= at_once || (doubted > 0 && first + count == rows)) {
        auto* results = reinterpret_cast<std::uint8_t*>(waiting);
        exact(waiting, results, doubted);
        for (; doubted > 0; --doubted) {
          std::memcpy(output + places[doubted - 1], results + (doubted - 1) * depth, size);
        }
      }
    }
  }

 private:
  using Reals = Floats<Tier>;

  /// A block has up to so many batches of rows, and of their words.
  static constexpr std::int64_t most_groups = 8;
  static constexpr std::int64_t most_batches = most_depth / 2;
  /// A sum with it has no fraction, and has the other number's whole part as its lowest bits.
  static constexpr float whole = 0x1p23F;

  struct alignas(memory_alignment) Block {
    /// The codes, and then the outputs: a batch for each word of `lanes` rows.
    std::int32_t words[most_batches * lanes];
    float powers[4 * most_batches * lanes];
    std::int32_t largest[most_groups * lanes];
    float sums[most_groups * lanes];
    /// Not 0 for a row in doubt.
    std::int32_t doubts[most_groups * lanes];
  };

  using Shuffle = typename Traits<Tier>::TileShuffle;
  static_assert(Shuffle::bytes == 4 * lanes);

  /// Goes through the codes of `rows` rows. It calls `four(batches, position)` for four words of a
  /// batch of rows while there are so many, and `one(word, position)` for each row's others.
  template <class Four, class One>
  QNPU_INLINE void for_each_word(std::int64_t rows, Block& block, Four four, One one) const {
    const std::int64_t depth = depth_;
    std::int32_t* batch = block.words;
    for (std::int64_t start = 0; start < rows * depth; start += lanes * depth) {
      std::int64_t done = 0;
      for (; done + 16 <= depth; done += 16, batch += 4 * lanes) {
        four(reinterpret_cast<std::byte*>(batch), start + done);
      }
      for (; done < depth; done += 4, batch += lanes) {
        const std::int64_t at = start + detail::smaller(done, depth - 4);
        for_each_register<lanes>([&](int lane)
                                     QNPU_INLINE_LAMBDA { one(batch[lane], at + lane * depth); });
      }
    }
  }

  QNPU_INLINE void read_words(const std::byte* codes, std::int64_t rows, Block& block) const {
    const std::int64_t depth = depth_;
    const auto four = [&](std::byte* batches, std::int64_t at) QNPU_INLINE_LAMBDA {
      typename Shuffle::Vector vectors[4];
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        vectors[i] = Shuffle::load_lanes(
            [&](int lane) QNPU_INLINE_LAMBDA { return codes + at + (4 * lane + i) * depth; });
      });
      interleave<Shuffle, 4, 4>(vectors);
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        Shuffle::store(batches + i * Shuffle::bytes, vectors[i]);
      });
    };
    // Stores are cheaper than the inserts into a batch that a compiler would make of them.
    for_each_word(rows, block, four,
                  [&](volatile std::int32_t& word, std::int64_t at) QNPU_INLINE_LAMBDA {
                    word = static_cast<std::int32_t>(load_unsigned<4>(codes + at));
                  });
  }

  QNPU_INLINE void write_words(Block& block, std::int64_t rows, std::byte* codes) const {
    const std::int64_t depth = depth_;
    const auto four = [&](const std::byte* batches, std::int64_t at) QNPU_INLINE_LAMBDA {
      typename Shuffle::Vector vectors[4];
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        vectors[i] = Shuffle::load(batches + i * Shuffle::bytes);
      });
      interleave<Shuffle, 4, 4>(vectors);
      for_each_register<lanes>([&](int row) QNPU_INLINE_LAMBDA {
        Shuffle::store_lane(codes + at + row * depth, vectors[row % 4], row / 4);
      });
    };
    for_each_word(rows, block, four,
                  [&](const std::int32_t& word, std::int64_t at)
                      QNPU_INLINE_LAMBDA { std::memcpy(codes + at, &word, 4); });
  }

  template <class In>
  QNPU_INLINE void estimate(const In* codes, std::int64_t rows, Block& block) const {
    read_words(reinterpret_cast<const std::byte*>(codes), rows, block);
    const std::int64_t words = words_;
    for (std::int64_t row = 0; row < rows; row += lanes) {
      reinterpret<std::int32_t>(largest_of<In>(block.words + row * words))
          .store_unaligned(block.largest + row);
    }
    for (std::int64_t row = 0; row < rows; row += lanes) {
      look_up<In>(block.words + row * words, reinterpret<In>(load(Tier{}, block.largest + row)),
                  block.powers + 4 * row * words)
          .store_unaligned(block.sums + row);
    }
    for (std::int64_t row = 0; row < rows; row += lanes) {
      divide(Tier{}, Reals(256.0F), load(Tier{}, block.sums + row))
          .store_unaligned(block.sums + row);
    }
    for (std::int64_t row = 0; row < rows; row += lanes) {
      share(block.powers + 4 * row * words, load(Tier{}, block.sums + row),
            block.words + row * words)
          .store_unaligned(block.doubts + row);
    }
  }

  /// Each lane's largest code, in all its bytes.
  template <class In>
  QNPU_INLINE Batch<In, Tier> largest_of(const std::int32_t* words) const {
    auto most = reinterpret<In>(load(Tier{}, words));
    for (std::int64_t word = 1; word < words_; ++word) {
      most = larger(most, reinterpret<In>(load(Tier{}, words + word * lanes)));
    }
    for (const int bits : {16, 8}) {
      const auto lane = reinterpret<std::uint32_t>(most);
      most = larger(most, reinterpret<In>(lane >> bits | lane << (32 - bits)));
    }
    return most;
  }

  /// Writes the powers of a batch of rows, and returns their sums.
  template <class In>
  QNPU_INLINE Reals look_up(const std::int32_t* words, Batch<In, Tier> largest,
                            float* powers) const {
    const PowerFactors<Tier> factors = factors_;
    const std::int64_t count = words_;
    const auto distances_of = [&](std::int64_t word) QNPU_INLINE_LAMBDA {
      return reinterpret<std::int32_t>(largest -
                                       reinterpret<In>(load(Tier{}, words + word * lanes)));
    };
    Reals sum(0.0F);
    for (std::int64_t word = 0; word + 1 < count; ++word, powers += 4 * lanes) {
      const Int32s<Tier> distances = distances_of(word);
      Reals four[4];
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        four[i] = factors.at(distances, i);
        four[i].store_unaligned(powers + i * lanes);
      });
      sum += (four[0] + four[1]) + (four[2] + four[3]);
    }
    // The last word's first codes may be in the one before too.
    const Int32s<Tier> distances = distances_of(count - 1);
    const std::int64_t repeated = 4 * count - depth_;
    for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
      if (i < repeated) {
        load(Tier{}, powers + (i - repeated) * lanes).store_unaligned(powers + i * lanes);
      } else {
        const Reals power = factors.at(distances, i);
        power.store_unaligned(powers + i * lanes);
        sum += power;
      }
    });
    return sum;
  }

  /// Writes the outputs of a batch of rows, and returns its doubts. `inverse` is 256 over the sums.
  QNPU_INLINE Int32s<Tier> share(const float* powers, Reals inverse, std::int32_t* words) const {
    constexpr Tier tag;
    // A share's error, as a fraction of it: that of its power and of the sum's; a rounding of each
    // addition; 2^-20 for all the other roundings on both sides; and for each term the engine's
    // rounding to 19 bits. A hundredth more covers their products.
    const auto terms = static_cast<float>(depth_);
    const float fixed = 2 * PowerFactors<Tier>::relative_error + terms * 0x1p-24F + 0x1p-20F;
    const float of_terms = terms * (0x1p-20F + PowerFactors<Tier>::absolute_error);
    const Reals margin = inverse * (Reals(1.01F * fixed) + inverse * Reals(1.01F / 256 * of_terms));
    // The largest code is 255, so a share that is surely above 255.5 counts as a little less. The
    // others of its row then add up to under a half.
    const Reals least = opaque(tag, inverse - margin);
    const Reals low = smaller(least, Reals(255.49F));
    const Reals high = xsimd::select(least > Reals(255.51F), low, opaque(tag, inverse + margin));

    const Int32s<Tier> bits_of_whole(detail::bit_cast<std::int32_t>(whole));
    const Bytes<Tier> origins(static_cast<std::uint8_t>(origin_));
    // No share rounds lower at its high end, so the two ends agree on all where their sums do.
    Reals highs[] = {whole, whole, whole, whole};
    Int16s<Tier> lows(0);
    for (std::int64_t word = 0, count = words_; word < count; ++word) {
      Int32s<Tier> codes = bits_of_whole;
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        const Reals power = load(tag, powers + (4 * word + i) * lanes);
        highs[i] = opaque(tag, xsimd::fma(power, high, highs[i]));
        codes ^= reinterpret<std::int32_t>(xsimd::fma(power, low, Reals(whole))) << 8 * i;
      });
      lows += dot_byte_pairs(tag, Int8s<Tier>(1), reinterpret<std::uint8_t>(codes));
      reinterpret<std::int32_t>(reinterpret<std::uint8_t>(codes) ^ origins)
          .store_unaligned(words + word * lanes);
    }
    Int32s<Tier> doubts = dot_int16_pairs(tag, lows, Int16s<Tier>(-1));
    for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
      doubts += reinterpret<std::int32_t>(highs[i]) ^ bits_of_whole;
    });
    return doubts;
  }

  PowerFactors<Tier> factors_;
  std::int64_t depth_;
  std::int64_t words_;
  std::int32_t origin_;
};

}  // namespace qnpu::simd
