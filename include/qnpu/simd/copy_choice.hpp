// Which kernel a copy takes, which of its loops are rows and columns, and how large a block is.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "qnpu/simd/copy_blocks.hpp"

namespace qnpu::simd {

template <class Tier>
class CopyChooser {
 public:
  explicit CopyChooser(CopyJob& job) : job_(job), bytes_(job.nest.elements() * job.unit) {}

  void choose() {
    job_.run = &BlockWalk<Tier>::run;
    const bool vectorised =
        innermost().to == job_.unit && with_size<bool>(job_.unit, [&](auto size) {
          return choose_fill<size>() || choose_join<size>() || choose_split<size>() ||
                 choose_tiles<size>();
        });
    if (!vectorised) {
      restart();
      job_.kernel = Units<Tier>::kernel_for(job_.unit);
      job_.moves_singly = true;
      arrange_units();
    }
  }

 private:
  using Loop = detail::Loop;
  using Step = std::int64_t Loop::*;
  using Shuffles = ShufflesOf<Tier>;

  /// Past this, source and destination together push each other out of a usual last-level cache.
  static constexpr std::int64_t stream_bytes = 12 << 20;

  template <class Value, class Visit>
  static QNPU_INLINE Value with_size(std::int64_t size, Visit visit) {
    switch (size) {
      case 1:
        return visit(std::integral_constant<int, 1>{});
      case 2:
        return visit(std::integral_constant<int, 2>{});
      case 4:
        return visit(std::integral_constant<int, 4>{});
      case 8:
        return visit(std::integral_constant<int, 8>{});
      default:
        return Value{};
    }
  }

  const Loop& loop(int place) const { return job_.nest.loops[place]; }
  const Loop& innermost() const { return loop(job_.nest.depth - 1); }
  bool is_free(int place) const { return (job_.taken >> place & 1) == 0; }
  bool is_large() const { return Shuffles::Tiles::streams && bytes_ >= stream_bytes; }

  void restart() {
    const CopySide none{{}, 0, 1, 1, 1, job_.unit, 1, true};
    job_.rows = job_.columns = none;
    job_.taken = 0;
    job_.repeats = 1;
    job_.may_crowd = job_.streams = job_.moves_singly = false;
  }

  std::int64_t total(const CopySide& side) const { return side.inner * side.chunk; }

  void take(CopySide& side, int place) {
    side.inner *= side.chunk;
    side.chunk = loop(place).count;
    side.loops[side.depth++] = static_cast<std::uint8_t>(place);
    job_.taken |= 1U << place;
  }

  /// The free loop whose step is `bytes`, or -1.
  int find(Step step, std::int64_t bytes) const {
    int place = job_.nest.depth - 1;
    while (place >= 0 && (!is_free(place) || loop(place).*step != bytes)) {
      --place;
    }
    return place;
  }

  /// Adds the loops that continue a side evenly, until it has `wanted` entries.
  void grow(CopySide& side, Step step, std::int64_t wanted) {
    while (total(side) < wanted) {
      const int place = find(step, total(side) * side.step);
      if (place < 0) {
        return;
      }
      take(side, place);
    }
  }

  /// Cuts a side into blocks of at most `most` entries, but of no fewer than a tile.
  static void cut(CopySide& side, std::int64_t most) {
    const std::int64_t count = side.chunk;
    if (count * side.inner > most) {
      const bool is_single = side.inner == 1;
      side.least =
          detail::smaller(count, is_single ? side.tile : detail::divide_up(side.tile, side.inner));
      side.chunk = detail::larger(is_single ? most & -side.tile : most / side.inner, side.least);
    }
  }

  // Single units.

  void arrange_units() {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    int place = job_.nest.depth - 1;
    place -= is_free(place) ? 0 : 1;
    if (place < 0) {
      return;
    }
    rows.step = loop(place).to;
    take(rows, place);
    grow(rows, &Loop::to, 32);
    std::uint64_t nearest = detail::highest<std::uint64_t>;
    for (int i = 0; i < job_.nest.depth; ++i) {
      if (is_free(i) && detail::magnitude(loop(i).from) <= nearest) {
        nearest = detail::magnitude(loop(i).from);
        place = i;
      }
    }
    if (is_free(place)) {
      columns.step = loop(place).from;
      take(columns, place);
      grow(columns, &Loop::from, 32);
    }
    // Blocks pay only where neighbouring columns share cache lines or pages that rows do not.
    const bool transposes = nearest < detail::magnitude(loop(rows.loops[0]).from);
    const std::int64_t all_rows = total(rows);
    cut(rows, transposes || bytes_ < 16384 * job_.unit ? 64 : max_block_side);
    cut(columns, transposes || total(rows) == all_rows ? 64 : 1);
  }

  template <int Size>
  bool choose_fill() {
    if (innermost().from != 0) {
      return false;
    }
    restart();
    job_.kernel = &Units<Tier>::template fill<Size>;
    job_.repeats = innermost().count;
    job_.taken = 1U << (job_.nest.depth - 1);
    arrange_units();
    return true;
  }

  // A few channels.

  /// With more, a square tile has nothing to waste.
  template <int Size>
  static constexpr int most_channels = detail::clamped(16 / Size, 3, 8);

  template <int Size, int Count = most_channels<Size>>
  bool take_channels(bool joins, std::int64_t channels, int pixel_loop) {
    if (channels != Count) {
      if constexpr (Count > 2) {
        return take_channels<Size, Count - 1>(joins, channels, pixel_loop);
      }
      return false;
    }
    using Kernels = Channels<typename Shuffles::Channels, Size, Count>;
    CopySide& pixels = joins ? job_.columns : job_.rows;
    const CopySide& planes = joins ? job_.rows : job_.columns;
    const std::int64_t least = Kernels::pixels + (total(planes) < Count ? 1 : 0);
    if (loop(pixel_loop).count < least) {
      return false;
    }
    job_.kernel = joins ? &Kernels::join : &Kernels::split;
    take(pixels, pixel_loop);
    pixels.needs_table = false;
    pixels.least = least;
    job_.streams = is_large() && pixels.chunk >= 1024;
    if (job_.streams) {
      pixels.chunk = detail::smaller(pixels.chunk, 4096 / (Count * Size) & -Kernels::pixels);
    }
    return true;
  }

  template <int Size>
  bool choose_join() {
    restart();
    const int pixels = find(&Loop::from, Size);
    if (pixels < 0 || loop(pixels).to > most_channels<Size> * Size) {
      return false;
    }
    for (int place = job_.nest.depth - 1; place > pixels; --place) {
      if (loop(place).to != total(job_.rows) * Size) {
        return false;
      }
      take(job_.rows, place);
    }
    const std::int64_t channels = total(job_.rows);
    return loop(pixels).to == channels * Size && take_channels<Size>(true, channels, pixels);
  }

  template <int Size>
  bool choose_split() {
    const std::int64_t pitch = innermost().from;
    if (pitch < 0 || pitch > most_channels<Size> * Size || pitch % Size != 0) {
      return false;
    }
    restart();
    const std::int64_t channels = pitch / Size;
    const int pixels = job_.nest.depth - 1;
    job_.taken = 1U << pixels;
    grow(job_.columns, &Loop::from, channels);
    return total(job_.columns) <= channels && take_channels<Size>(false, channels, pixels);
  }

  // Square tiles.

  /// Takes the kernel if it beats `best`, which is in quarter cycles a matrix.
  template <class Kernel>
  void offer(bool whole_stores, std::int64_t& best) {
    const std::int64_t rows = detail::smaller(total(job_.rows), max_block_side);
    const std::int64_t columns = detail::smaller(total(job_.columns), max_block_side);
    constexpr int shuffles = __builtin_ctz(Kernel::side);
    const int per_vector =
        whole_stores ? 2 * (shuffles + Kernel::lanes) : 2 * shuffles + 3 * Kernel::lanes;
    const std::int64_t tiles =
        detail::divide_up(rows, Kernel::rows) * detail::divide_up(columns, Kernel::columns);
    std::int64_t cost = 60 + tiles * (8 + Kernel::side * per_vector);
    cost += rows < Kernel::rows ? 60 + (whole_stores ? 8 : 2) * columns : 0;
    if (cost < best) {
      best = cost;
      job_.kernel = &Kernel::run;
      job_.rows.tile = Kernel::rows;
      job_.columns.tile = Kernel::columns;
    }
  }

  template <class Shuffle, int Size>
  void offer_both(std::int64_t& best) {
    offer<Tiles<Shuffle, Size, true>>(true, best);
    if constexpr (Shuffle::bytes != Shuffle::lane_bytes) {
      offer<Tiles<Shuffle, Size, false>>(false, best);
    }
  }

  template <int Size>
  bool choose_tiles() {
    restart();
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    // A side of a square block that fills the buffer, or just under.
    constexpr std::int64_t square = Size == 1 ? 128 : Size == 8 ? 32 : 64;
    // Both sides may want the same loop, and the shorter one needs it more.
    for (std::int64_t wanted = 2; wanted <= square; wanted *= 2) {
      grow(rows, &Loop::to, wanted);
      grow(columns, &Loop::from, wanted);
    }
    const std::int64_t singly = 4 * detail::smaller(total(rows), max_block_side) *
                                detail::smaller(total(columns), max_block_side);
    std::int64_t best = singly;
    offer_both<typename Shuffles::Tiles, Size>(best);
    if constexpr (!std::is_same_v<typename Shuffles::Tiles, typename Shuffles::SmallTiles>) {
      offer_both<typename Shuffles::SmallTiles, Size>(best);
    }
    if (best == singly) {
      return false;
    }
    constexpr std::int64_t room = max_block_bytes / Size;
    cut(rows, detail::smaller<std::int64_t>(max_block_side,
                                            room / detail::smaller(total(columns), square)));
    cut(columns, detail::smaller<std::int64_t>(max_block_side, room / total(rows)));
    job_.may_crowd = bytes_ >= max_block_bytes;
    job_.streams = is_large();
    return true;
  }

  CopyJob& job_;
  std::int64_t bytes_;
};

template <class Tier>
void choose_copy(CopyJob& job) {
  CopyChooser<Tier>(job).choose();
}

}  // namespace qnpu::simd
