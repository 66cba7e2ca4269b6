// primitives_test [TIER]: holds each primitive of the tier that this file is compiled for to its
// generic twin on the same batches.
//
// It is compiled with each tier's flags, and so uses no library that could run before the test of
// the processor.
#include <cstdio>
#include <cstring>

#include "qnpu/simd/batch.hpp"
#include "qnpu/simd/isa/processor.hpp"

namespace qnpu::simd {

struct Twin : On<tier::Generic, Twin> {
  using Base = tier::Generic;
};

template <>
struct Traits<Twin> : Traits<Twin, tier::Generic> {
  using Arch = Traits<tier::Native>::Arch;
  static constexpr bool signed_inputs = Traits<tier::Native>::signed_inputs;
};

/// Its one primitive is declared after the generic one that is built on it.
struct Late : On<tier::Generic, Late> {
  using Base = tier::Generic;
};

Int32s<Late> dot_int16_pairs(Late, Int16s<Late>, Int16s<Late>) {
  return 7;
}

namespace {

constexpr int width = sizeof(Bytes<Twin>);
int faults = 0;

void expect(bool holds, const char* primitive) {
  if (!holds && faults++ < 20) {
    std::printf("%s differs on %s\n", primitive, name(tier::Native::isa));
  }
}

/// Seeded bytes. In a part of the trials they are mostly the ends of some type's range.
struct Operands {
  alignas(64) std::uint8_t bytes[8][64];

  explicit Operands(std::uint64_t seed) {
    constexpr std::uint8_t ends[] = {0, 0, 0, 1, 0x7f, 0x80, 0xff, 0xff};
    std::uint64_t state = seed;
    for (auto& row : bytes) {
      for (std::uint8_t& byte : row) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        byte = seed % 3 == 0 ? ends[state >> 61] : static_cast<std::uint8_t>(state >> 56);
      }
    }
  }

  template <class T>
  Batch<T, Twin> at(int row) const {
    return reinterpret<T>(load(Twin{}, bytes[row]));
  }

  /// From 0 to `count - 1`.
  int below(int count) const { return (bytes[7][0] + 256 * bytes[7][5]) % count; }
};

struct Results {
  static constexpr int most = 128;
  const char* names[most];
  std::uint8_t bytes[most][64] = {};
  int count = 0;

  template <class Value>
  void note(const char* primitive, const Value& value) {
    names[count] = primitive;
    std::memcpy(bytes[count++], &value, sizeof(value));
  }
};

#define QNPU_NOTE(...) results.note(#__VA_ARGS__, __VA_ARGS__)

template <class Tier>
void run_loads_and_stores(Tier tag, const Operands& given, Results& results) {
  const std::uint8_t* source = given.bytes[0];
  const auto bytes = given.at<std::uint8_t>(1);
  const int count = given.below(width + 1);
  QNPU_NOTE(load_bytes(tag, source, count));
  QNPU_NOTE(repeat_sixteen_bytes(tag, source));
  QNPU_NOTE(load_as_int16(tag, source));
  QNPU_NOTE(load_as_int16(tag, reinterpret_cast<const std::int8_t*>(source)));
  QNPU_NOTE(load_as_int32(tag, source));
  QNPU_NOTE(load_as_int32(tag, reinterpret_cast<const std::int8_t*>(source)));
  QNPU_NOTE(load_as_int32(tag, reinterpret_cast<const std::int16_t*>(source)));

  alignas(64) std::uint8_t target[64] = {};
  store_bytes(tag, target, bytes, count);
  results.note("store_bytes", target);
  store_piece<width / 4, 3>(tag, target, bytes, count / 4);
  results.note("store_piece of a quarter", target);
  store_piece<width / 2, 1>(tag, target, bytes, count / 2);
  results.note("store_piece of a half", target);
  store_piece<width, 0>(tag, target, ~bytes, count);
  results.note("store_piece of a whole", target);
  store_halves(tag, target + width / 2, target, bytes);
  results.note("store_halves", target);
  stream(tag, target, bytes);
  finish_streams(tag);
  results.note("stream", target);
}

template <class Tier>
void run_packs(Tier tag, const Operands& given, Results& results) {
  const auto first = given.at<std::int32_t>(0);
  const auto second = given.at<std::int32_t>(1);
  auto low = given.at<std::int16_t>(2);
  auto high = given.at<std::int16_t>(3);
  QNPU_NOTE(pack_int16(tag, first >> 14, second));
  QNPU_NOTE(pack_int8(tag, low >> 7, high));
  QNPU_NOTE(pack_uint8(tag, low, high >> 6));
  QNPU_NOTE(order_packed(tag, low));
  QNPU_NOTE(order_packed_twice(tag, given.at<std::int8_t>(0)));
  QNPU_NOTE(zip_half<0>(tag, low, high));
  QNPU_NOTE(zip_half<1>(tag, low, high));
  QNPU_NOTE(zip_half<0>(tag, given.at<std::int8_t>(0), given.at<std::int8_t>(1)));
  QNPU_NOTE(zip_half<1>(tag, given.at<std::int8_t>(0), given.at<std::int8_t>(1)));
  QNPU_NOTE(upper_bytes(tag, low, high));
  QNPU_NOTE(zip_upper_halves(tag, first, second));
  order_zipped(tag, low, high);
  results.note("order_zipped", low);
  results.note("order_zipped", high);
}

template <class Tier>
void run_integers(Tier tag, const Operands& given, Results& results) {
  const auto value = given.at<std::int32_t>(0);
  const auto other = given.at<std::int32_t>(1);
  const auto counts = other & Int32s<Tier>(31);
  const auto factor = other & Int32s<Tier>(detail::highest<std::int32_t>);
  const auto left = given.at<std::int16_t>(2);
  const auto right = given.at<std::int16_t>(3);
  const auto codes = given.at<std::int8_t>(4);
  const auto others = given.at<std::int8_t>(5);
  const WideLanes<Tier> bias{given.at<std::int64_t>(4), given.at<std::int64_t>(5)};
  QNPU_NOTE(add_saturated(tag, left, right));
  QNPU_NOTE(shift_left_each(tag, value, counts));
  QNPU_NOTE(shift_right_each(tag, value, counts));
  QNPU_NOTE(shift_right_all(tag, value, given.below(32)));
  QNPU_NOTE(shift_right_all(tag, left, given.below(16)));
  QNPU_NOTE(shift_right_all(tag, reinterpret<std::uint16_t>(left), given.below(16)));
  QNPU_NOTE(select_by_sign(tag, value, other, counts));
  QNPU_NOTE(select_by_sign(tag, codes, others, ~others));
  QNPU_NOTE(select_integers(tag, codes < others, codes, ~others));
  QNPU_NOTE(select_integers(tag, value < other, value, ~other));
  QNPU_NOTE(with_sign_of(tag, value >> 1, other | Int32s<Tier>(1)));
  QNPU_NOTE(with_sign_of(tag, left >> 1, right | Int16s<Tier>(1)));
  QNPU_NOTE(multiply_high(tag, value, factor, bias));
  QNPU_NOTE(multiply_high_unsigned(tag, value, factor, bias));
  QNPU_NOTE(multiply_high_int16(tag, left, right));
  QNPU_NOTE(multiply_high_uint16(tag, given.at<std::uint16_t>(0), given.at<std::uint16_t>(1)));
  QNPU_NOTE(multiply_q15(tag, left, right | Int16s<Tier>(1)));
  QNPU_NOTE(dot_byte_pairs(tag, codes, smaller(given.at<std::uint8_t>(5), Bytes<Tier>(128))));
  QNPU_NOTE(dot_int16_pairs(tag, left, right | Int16s<Tier>(1)));
  QNPU_NOTE(add_int16_dots(tag, value >> 2, left, right >> 1));
  QNPU_NOTE(sum_of_lanes(tag, add_anywhere(tag, value >> 1, left)));
  QNPU_NOTE(sum_of_lanes(tag, add_anywhere(tag, value >> 1, given.at<std::uint8_t>(4))));

  // These limits make both answers common.
  const Int32s<Tier> four[] = {value, other, given.at<std::int32_t>(2), given.at<std::int32_t>(3)};
  QNPU_NOTE(any_lower_half_below(tag, four, Int32s<Tier>(given.below(131072 / width))));
  QNPU_NOTE(
      any_lower_byte_below(tag, left, right, static_cast<std::int16_t>(given.below(512 / width))));

  const std::uint8_t* table = &given.bytes[0][0];
  const auto indices = given.at<std::uint8_t>(6);
  QNPU_NOTE(ByteTable<Tier, 4>(table)(indices));
  QNPU_NOTE(ByteTable<Tier, 2>(table)(indices & Bytes<Tier>(127)));
  QNPU_NOTE(ByteTable<Tier, 1>(table)(indices & Bytes<Tier>(63)));
}

template <class Tier>
void run_floats(Tier tag, const Operands& given, Results& results) {
  const auto real = [&](int row) { return xsimd::to_float(given.at<std::int32_t>(row) >> 4); };
  const auto ties = xsimd::to_float(given.at<std::int32_t>(3) >> 16) * Floats<Tier>(0.25F);
  const auto scales = real(1) * Floats<Tier>(0x1p-28F);
  const Int32s<Tier> limit(1 << 30);
  QNPU_NOTE(divide(tag, real(0), xsimd::abs(scales) + Floats<Tier>(0.01F)));
  QNPU_NOTE(fused_multiply_add(tag, real(0), scales, real(2)));
  const auto infinities =
      reinterpret<float>((given.at<std::int32_t>(4) << 31) | Int32s<Tier>(0x7f800000));
  QNPU_NOTE(fused_multiply_add(tag, infinities, Floats<Tier>(0.3F), real(2)));
  QNPU_NOTE(load_float16(tag, reinterpret_cast<const std::uint16_t*>(given.bytes[0])));
  std::uint16_t halves[32] = {};
  store_float16(tag, halves, given.at<float>(5));
  store_float16(tag, halves + 16, ties * Floats<Tier>(given.below(2) == 0 ? 8 : 0x1p-24F));
  results.note("store_float16", halves);
  QNPU_NOTE(round_to_int(tag, real(0)));
  QNPU_NOTE(round_to_int(tag, ties));
  QNPU_NOTE(look_up_lanes(tag, real(0), given.at<std::int32_t>(1)));
  QNPU_NOTE(without_nan(tag, given.at<float>(4)));
  QNPU_NOTE(smaller(scale_in_double(tag, given.at<std::int32_t>(0), scales, 3), limit));
  QNPU_NOTE(scale_in_double(tag, given.at<std::int32_t>(0) >> 8, Floats<Tier>(0.5F), -7));
}

template <class Tier>
void run_dots(Tier tag, const Operands& given, Results& results) {
  const DotSums<Tier> start = dot_sums(tag, given.at<std::int32_t>(0));
  const auto weights = given.at<std::int16_t>(1) >> 6;
  QNPU_NOTE(dot_int16s(tag, start, given.bytes[2], weights));
  QNPU_NOTE(dot_quads(tag, start, given.at<std::uint8_t>(2), given.at<std::int8_t>(3)));

  Int16s<Tier> inputs[] = {given.at<std::int16_t>(2), given.at<std::int16_t>(3)};
  Int16s<Tier> taps[] = {weights, given.at<std::int16_t>(4) >> 6};
  pair_up(tag, inputs[0], inputs[1]);
  pair_up(tag, taps[0], taps[1]);
  QNPU_NOTE(dot_pairs(tag, start, inputs[0], taps[0]));
  QNPU_NOTE(dot_pairs(tag, start, inputs[1], taps[1]));

  // Two pixels, eight deep, in the tier's own steps. A channel's weights are eight given bytes.
  constexpr int depth = Traits<Tier>::dot_depth;
  DotSums<Tier> sums[] = {start, dot_sums(tag, given.at<std::int32_t>(1))};
  for (int pixel = 0; pixel < 2; pixel += Traits<Tier>::dot_pixels) {
    reorder_sums(tag, sums + pixel);
    for (int first = 0; first < 8; first += depth) {
      std::uint8_t packed[2 * width];
      for (int i = 0; i < width / 4 * depth; ++i) {
        const int index = i / depth * 8 + first + i % depth;
        packed[i] = given.bytes[4 + index / 64][index % 64];
      }
      const std::uint8_t* pixels[] = {given.bytes[2] + first, given.bytes[3] + first};
      dot_bytes(tag, sums + pixel, pixels + pixel, packed);
    }
    reorder_sums(tag, sums + pixel);
  }
  results.note("dot_bytes", sums[0]);
  results.note("dot_bytes", sums[1]);
}

template <class Tier>
Results run_all(const Operands& given) {
  Results results;
  run_loads_and_stores(Tier{}, given, results);
  run_packs(Tier{}, given, results);
  run_integers(Tier{}, given, results);
  run_floats(Tier{}, given, results);
  run_dots(Tier{}, given, results);
  return results;
}

/// Registers differ in their lanes, so each shuffle is held to where its bytes should come from.
template <class Shuffle>
class ShuffleCheck {
 public:
  explicit ShuffleCheck(const Operands& given) : given_(given) {
    check_zips<1>();
    check_zips<2>();
    check_zips<4>();
    check_zips<8>();
    check_moves();
    if constexpr (Shuffle::permutes) {
      check_permutes();
    }
  }

 private:
  using Vector = typename Shuffle::Vector;
  static constexpr int lane = Shuffle::lane_bytes;
  static constexpr int lanes = Shuffle::bytes / lane;

  const std::byte* row(int index) const {
    return reinterpret_cast<const std::byte*>(given_.bytes[index]);
  }

  template <class ByteAt>
  static void check(const char* primitive, Vector vector, ByteAt byte_at) {
    std::byte stored[Shuffle::bytes];
    Shuffle::store(stored, vector);
    for (int i = 0; i < Shuffle::bytes; ++i) {
      expect(stored[i] == byte_at(i / lane, i % lane), primitive);
    }
  }

  template <int Size>
  void check_zips() const {
    Vector pair[] = {Shuffle::load(row(0)), Shuffle::load(row(1))};
    Shuffle::template zip<Size>(pair[0], pair[1]);
    for (int half = 0; half < 2; ++half) {
      check("zip", pair[half], [&](int index, int byte) {
        return row(byte / Size %
                   2)[index * lane + half * lane / 2 + byte / Size / 2 * Size + byte % Size];
      });
    }
    // Registers for tiles alone have no `unzip`.
    if constexpr (Shuffle::permutes || lanes == 1) {
      Shuffle::template unzip<Size>(pair[0], pair[1]);
      for (int half = 0; half < 2; ++half) {
        check("unzip", pair[half], [&](int at, int byte) { return row(half)[at * lane + byte]; });
      }
    }
  }

  void check_moves() const {
    check("load_lanes", Shuffle::load_lanes([&](int index) { return row(index); }),
          [&](int index, int byte) { return row(index)[byte]; });
    alignas(64) std::byte target[64];
    Shuffle::stream(target, Shuffle::load(row(1)));
    Shuffle::finish_streams();
    expect(std::memcmp(target, row(1), Shuffle::bytes) == 0, "stream");
    if constexpr (lane == 16) {
      const int index = given_.below(lanes);
      Shuffle::store_lane(target, Shuffle::load(row(2)), index);
      expect(std::memcmp(target, row(2) + index * lane, lane) == 0, "store_lane");
    }
    Vector four[4];
    for (int i = 0; i < 4; ++i) {
      four[i] = Shuffle::load(row(i));
    }
    Shuffle::template sort_lanes<4>(four);
    for (int i = 0; i < 4; ++i) {
      check("sort_lanes", four[i], [&](int index, int byte) {
        return row((i * lanes + index) % 4)[(i * lanes + index) / 4 * lane + byte];
      });
    }
  }

  void check_permutes() const {
    std::uint8_t indices[lane];
    std::uint8_t mask[lane];
    for (int i = 0; i < lane; ++i) {
      indices[i] = given_.bytes[2][i] % lane;
      mask[i] = given_.bytes[3][i] % 2 != 0 ? 255 : 0;
    }
    const Vector first = Shuffle::load(row(0));
    check("permute", Shuffle::permute(first, Shuffle::load_pattern(indices)),
          [&](int index, int byte) { return row(0)[index * lane + indices[byte]]; });
    check("select", Shuffle::select(Shuffle::load_mask(mask), first, Shuffle::load(row(1))),
          [&](int index, int byte) { return row(mask[byte] != 0 ? 0 : 1)[index * lane + byte]; });
  }

  const Operands& given_;
};

void run_trial(std::uint64_t seed) {
  using Own = Traits<tier::Native>;
  const Operands given(seed);
  const Results own = run_all<tier::Native>(given);
  const Results twin = run_all<Twin>(given);
  for (int i = 0; i < own.count; ++i) {
    expect(std::memcmp(own.bytes[i], twin.bytes[i], 64) == 0, own.names[i]);
  }
  expect(add_int16_dots(Late{}, 0, 0, 0).get(0) == 7, "an overload that a generic primitive calls");
  ShuffleCheck<Own::TileShuffle>{given};
  ShuffleCheck<Own::SmallShuffle>{given};
  ShuffleCheck<Own::NarrowShuffle>{given};
  ShuffleCheck<Own::ChannelShuffle>{given};
}

}  // namespace
}  // namespace qnpu::simd

int main(int argc, char** argv) {
  constexpr qnpu::Isa isa = qnpu::tier::Native::isa;
  constexpr int skipped = 77;
  if (argc > 1 && std::strcmp(argv[1], qnpu::name(isa)) != 0) {
    std::printf("the flags of %s give the tier %s\n", argv[1], qnpu::name(isa));
    return 1;
  }
  if (!qnpu::detail::processor_has(isa)) {
    return skipped;
  }
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    qnpu::simd::run_trial(seed);
  }
  return qnpu::simd::faults == 0 ? 0 : 1;
}
