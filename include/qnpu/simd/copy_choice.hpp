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
    const bool is_packed = innermost().to == job_.unit;
    if (is_packed && choose_vectors()) {
      return;
    }
    restart();
    job_.kernel = Units<Tier>::kernel_for(job_.unit);
    arrange_units(max_block_side);
  }

 private:
  using Loop = detail::Loop;
  using Step = std::int64_t Loop::*;
  using Shuffles = ShufflesOf<Tier>;

  /// Past this, source and destination together push each other out of a usual last-level cache.
  static constexpr std::int64_t stream_bytes = 12 << 20;

  bool choose_vectors() {
    switch (job_.unit) {
      case 1:
        return choose_vectors<1>();
      case 2:
        return choose_vectors<2>();
      case 4:
        return choose_vectors<4>();
      case 8:
        return choose_vectors<8>();
      case 16:
        return choose_tiles<16>(quarters_singly());
      default:
        return gather_cost() < quarters_singly() && choose_gather();
    }
  }

  template <int Size>
  bool choose_vectors() {
    if (choose_fill<Size>() || choose_join<Size>() || choose_split<Size>()) {
      return true;
    }
    const std::int64_t gathered = gather_cost();
    return choose_tiles<Size>(detail::smaller(gathered, quarters_singly())) ||
           (gathered < quarters_singly() && choose_gather());
  }

  const Loop& loop(int place) const { return job_.nest.loops[place]; }
  const Loop& innermost() const { return loop(job_.nest.depth - 1); }
  bool is_free(int place) const { return (job_.taken >> place & 1) == 0; }
  bool is_large() const { return Shuffles::Tiles::streams && bytes_ >= stream_bytes; }

  CopySide no_side() const { return {{}, 0, true, false, 1, 1, 1, job_.unit, 1}; }

  void restart() {
    job_.rows = no_side();
    job_.columns = no_side();
    job_.strip = job_.repeats = 1;
    job_.taken = 0;
    job_.streams = false;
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

  // Costs are estimates, in quarter cycles for 16 bytes.

  std::int64_t quarters_singly() const {
    const std::int64_t unit = job_.unit;
    return unit == 1 ? 64 : unit == 2 ? 32 : unit == 4 ? 16 : unit < 8 ? 112 / unit : 8;
  }

  void arrange_units(std::int64_t most_rows) {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    int place = job_.nest.depth - 1;
    place -= is_free(place) ? 0 : 1;
    if (place < 0) {
      return;
    }
    rows.step = loop(place).to;
    take(rows, place);
    grow(rows, &Loop::to, detail::smaller<std::int64_t>(32, most_rows / 2));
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
    if (transposes || bytes_ < 16384 * job_.unit) {
      most_rows = detail::smaller<std::int64_t>(most_rows, 64);
    }
    if (!transposes && total(rows) > most_rows) {
      for (int level = 0; level < columns.depth; ++level) {
        job_.taken &= ~(1U << columns.loops[level]);
      }
      columns = no_side();
    }
    cut(rows, most_rows);
    cut(columns, 64);
  }

  // Gathering.

  std::int64_t gather_cost() const {
    constexpr std::int64_t never = 1000;
    if (!Shuffles::Narrow::permutes || job_.unit >= 8 || bytes_ < 1024) {
      return never;
    }
    // The first 16 bytes of the destination stand for all.
    std::int64_t apart = 1;
    std::int64_t span = job_.unit;
    for (int place = job_.nest.depth - 1, filled = static_cast<int>(job_.unit); filled < 16;
         --place) {
      if (place < 0 || loop(place).to != filled) {
        return never;
      }
      const int steps = static_cast<int>(
          detail::smaller<std::int64_t>(loop(place).count, (15 + filled) / filled));
      const auto stride = static_cast<std::int64_t>(detail::magnitude(loop(place).from));
      apart *= stride < 16 ? 1 : steps;
      span += stride < 16 ? (steps - 1) * stride : 0;
      filled *= steps;
    }
    const std::int64_t windows = apart * ((span + 15) / 16);
    return 5 + 4 * windows + (bytes_ < 16384 ? 5000 * windows / bytes_ : 0);
  }

  bool choose_gather() {
    if constexpr (Shuffles::Narrow::permutes) {
      restart();
      CopySide& rows = job_.rows;
      arrange_units(
          detail::smaller(max_gather_bytes, detail::larger<std::int64_t>(bytes_ / 64, 48)) /
          job_.unit);
      rows.least = rows.chunk;
      std::int64_t span = job_.unit;
      for (int level = 0; level < rows.depth; ++level) {
        const Loop& current = loop(rows.loops[level]);
        const std::int64_t count = level + 1 == rows.depth ? rows.chunk : current.count;
        span += (count - 1) * static_cast<std::int64_t>(detail::magnitude(current.from));
      }
      job_.run = &BlockWalk<Tier>::gather;
      if (total(rows) * job_.unit >= 16 && span >= 16 && span < 1 << 30) {
        return true;
      }
      job_.run = &BlockWalk<Tier>::run;
    }
    return false;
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
    arrange_units(max_block_side);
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
    using Kernels = ChannelKernels<typename Shuffles::Channels, Size, Count>;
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
      job_.columns.is_buffered = true;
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

  /// The part of a side that a cost is reckoned on.
  std::int64_t sample(const CopySide& side) const {
    return detail::smaller(total(side), max_block_side);
  }

  /// Takes the kernel if it beats `best`, which is in quarter cycles a sample.
  template <class Kernel>
  void offer(std::int64_t& best) {
    constexpr int per_vector = 2 * (__builtin_ctz(Kernel::side) + 1) +
                               (Kernel::form == TileForm::wide ? 3 : 1) * (Kernel::lanes - 1);
    const std::int64_t rows = sample(job_.rows);
    const std::int64_t columns = sample(job_.columns);
    const std::int64_t tiles = (rows + Kernel::rows - 1) / Kernel::rows *
                               ((columns + Kernel::columns - 1) / Kernel::columns);
    std::int64_t cost = 24 + tiles * (12 + Kernel::across * Kernel::side * per_vector);
    cost += rows < Kernel::rows || columns < Kernel::columns ? 120 + cost / 3 : 0;
    cost += rows < Kernel::rows ? 60 + 6 * columns : 0;
    if (cost < best) {
      best = cost;
      job_.kernel = &Kernel::run;
      job_.rows.tile = Kernel::rows;
      job_.columns.tile = Kernel::columns;
    }
  }

  template <class Shuffle, int Size>
  void offer_forms(std::int64_t& best) {
    offer<Tiles<Shuffle, Size, TileForm::tall>>(best);
    if constexpr (Shuffle::bytes != Shuffle::lane_bytes && Size < 16) {
      offer<Tiles<Shuffle, Size, TileForm::wide>>(best);
    }
    // Larger elements pack as a few channels.
    if constexpr (Shuffle::bytes != Shuffle::lane_bytes && Size == 1) {
      const CopySide& columns = job_.columns;
      const Loop& first = loop(columns.loops[0]);
      if (total(job_.rows) == 16 && first.to == 16 && total(columns) >= Shuffle::bytes &&
          (columns.depth == 1 || first.count % 16 == 0)) {
        offer<Tiles<Shuffle, Size, TileForm::packed>>(best);
      }
    }
  }

  /// How many rows or columns the first-level cache holds before a set overflows, taking it to
  /// have 8 ways of 4096 bytes.
  std::int64_t uncrowded(const CopySide& side, Step step) const {
    std::int64_t ways = 8;
    std::int64_t entries = 1;
    for (int level = 0; level < side.depth; ++level) {
      const Loop& current = loop(side.loops[level]);
      const auto stride = static_cast<std::int64_t>(detail::magnitude(current.*step));
      const bool nearly_a_way = stride > 4000 && (stride + 8) % 4096 <= 16;
      const int sets_log =
          nearly_a_way ? 0 : 12 - __builtin_ctzll(static_cast<std::uint64_t>(stride) | 4096);
      if (stride != 0 && current.count > ways << sets_log) {
        return entries * (ways << sets_log);
      }
      ways /= stride == 0 ? 1 : ((current.count - 1) >> sets_log) + 1;
      entries *= current.count;
    }
    return detail::highest<std::int64_t>;
  }

  /// A strip's rows stay cached while its columns go by, and so do one tile's columns.
  void avoid_crowding(std::int64_t size) {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    const std::int64_t rows_held = uncrowded(rows, &Loop::from);
    const std::int64_t columns_held = uncrowded(columns, &Loop::to);
    rows.is_buffered = rows_held < rows.tile;
    if (!rows.is_buffered) {
      job_.strip = detail::larger(detail::smaller(job_.strip, rows_held & -rows.tile), rows.tile);
    }
    const bool splits_lines = job_.strip * size < 64 && job_.strip < total(rows);
    columns.is_buffered =
        columns.is_buffered || columns_held < (splits_lines ? total(columns) : columns.tile);
  }

  template <int Size>
  bool choose_tiles(std::int64_t rival) {
    restart();
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    // A side of a square block that fills the buffer, or just under.
    constexpr std::int64_t square = Size == 1 ? 128 : Size >= 8 ? 32 : 64;
    // Both sides may want the same loop, and the shorter one needs it more.
    const std::int64_t enough = bytes_ < 262144 ? square / 2 : square;
    for (std::int64_t wanted = 2; wanted <= enough; wanted *= 2) {
      grow(rows, &Loop::to, wanted);
      grow(columns, &Loop::from, wanted);
    }
    if (columns.depth == 0) {
      return false;
    }
    const std::int64_t units = sample(rows) * sample(columns);
    const std::int64_t singly = rival * units * Size / 16;
    std::int64_t best = singly;
    offer_forms<typename Shuffles::Tiles, Size>(best);
    if constexpr (!std::is_same_v<typename Shuffles::Tiles, typename Shuffles::SmallTiles>) {
      offer_forms<typename Shuffles::SmallTiles, Size>(best);
    }
    if constexpr (!std::is_same_v<typename Shuffles::Tiles, typename Shuffles::Narrow> &&
                  Size <= 4) {
      offer_forms<typename Shuffles::Narrow, Size>(best);
    }
    if (best == singly) {
      return false;
    }
    job_.strip = detail::larger((bytes_ < 1 << 20 ? 512 : 256) / Size & -rows.tile, rows.tile);
    job_.strip = detail::smaller<std::int64_t>(job_.strip, max_block_side);
    columns.is_buffered = total(rows) < rows.tile;
    if (bytes_ >= max_block_bytes) {
      avoid_crowding(Size);
    }
    // Only a destination that is written in order has no partial cache lines to fetch.
    job_.streams =
        is_large() && total(rows) <= max_block_side &&
        total(rows) * Size * detail::larger(2 * columns.tile, columns.inner) <= max_block_bytes &&
        loop(columns.loops[0]).to == total(rows) * Size;
    columns.is_buffered = columns.is_buffered || job_.streams;
    if (rows.is_buffered || columns.is_buffered) {
      constexpr std::int64_t room = max_block_bytes / Size;
      if (!job_.streams) {
        cut(rows, detail::smaller(max_block_side, room / detail::smaller(total(columns), square)));
      }
      cut(columns, detail::smaller(max_block_side, room / total(rows)));
      return true;
    }
    const bool is_even = rows.depth == 1 && columns.depth == 1 && total(columns) >= columns.tile;
    rows.needs_table = columns.needs_table = !is_even;
    if (!is_even || bytes_ >= 1 << 20) {
      cut(rows, max_block_side);
      cut(columns, is_even ? 1024 / Size : max_block_side);
    }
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
