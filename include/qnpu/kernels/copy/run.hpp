// Which kernel a copy takes: a fill, a few channels, tiles, gathering, or each unit alone.
#pragma once

#include <cstdint>

#include "qnpu/kernels/copy/run_gather_choice.hpp"
#include "qnpu/kernels/copy/run_tile_choice.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// Costs are estimates, in quarter cycles for 16 bytes.
template <class Tier, int Element>
class CopyChooser : CopySides<Tier> {
  using Base = CopySides<Tier>;
  using Base::bytes_;
  using Base::innermost;
  using Base::job_;
  using Base::loop;
  using typename Base::Loop;

 public:
  CopyChooser(CopyJob& job, std::int64_t bytes) : Base(job, bytes) {}

  QNPU_NOINLINE void choose() {
    if (innermost().to != job_.unit || !choose_vectors()) {
      choose_units();
    }
    job_.is_direct = job_.is_even && job_.nest.depth == 2 && !job_.is_buffered() &&
                     job_.boxes == nullptr &&
                     job_.rows.size() * job_.columns.size() * job_.unit == bytes_;
    if (job_.is_direct) {
      job_.run = &BlockWalk<Tier>::run_directly;
    }
    if (bytes_ >= tuning::copy::beyond_l3_bytes && job_.boxes == nullptr && suits_boxes()) {
      job_.run = &run_in_boxes;
    }
  }

 private:
  bool suits_boxes() const {
    if (has_few_streams_ || job_.unit >= tuning::copy::least_unboxed_unit || is_sequential()) {
      return false;
    }
    if constexpr (Traits<Tier>::boxes_even_streams) {
      return true;
    }
    // Gathers and single units leave the tile at 1.
    if (job_.rows.tile == 1) {
      return job_.unit < tuning::copy::least_followed_unit;
    }
    // Tiles follow many rows by strips, unless the matrix is small, or is bytes in one block's
    // rows.
    const std::int64_t rows = this->uncut_size(job_.rows);
    const std::int64_t columns = this->uncut_size(job_.columns);
    const std::int64_t matrix_bytes = rows * columns * job_.unit;
    if (detail::smaller(rows, columns) <= tuning::copy::most_even_streams) {
      return matrix_bytes < tuning::copy::least_followed_matrix;
    }
    return matrix_bytes < tuning::copy::box_bytes || (job_.unit == 1 && rows <= max_block_side);
  }

  /// Whether elements change places only within short stretches that follow each other, and a
  /// plain walk takes those in order.
  bool is_sequential() const {
    const Loop& outer = loop(0);
    constexpr std::int64_t most = Traits<Tier>::boxes_even_streams
                                      ? tuning::copy::sequential_bytes
                                      : tuning::copy::long_sequential_bytes;
    return job_.run == &BlockWalk<Tier>::run && outer.from == outer.to && outer.to <= most;
  }

  /// So large a copy can afford to choose its kernel again, for the shape of a box.
  QNPU_COLD static void run_in_boxes(const CopyJob& whole, const std::byte* from, std::byte* to) {
    const CopyBoxes boxes = cut_into_boxes<Tier>(whole.nest, whole.unit);
    CopyJob job = whole;
    job.boxes = &boxes;
    job.nest.depth = 0;
    const LoopOrder<Tier> order(boxes.nest, &Loop::to);
    for (int rank = boxes.nest.depth - 1; rank >= 0; --rank) {
      const int place = order.places[rank];
      const Loop& loop = boxes.nest.loops[place];
      job.nest.add({boxes.chunks[place], loop.from, loop.to, 0});
    }
    CopyChooser(job, whole.nest.elements() * whole.unit).choose();
    job.run(job, from, to);
  }

  bool choose_vectors() {
    if constexpr (Element != 0) {
      return job_.unit == Element && choose_vectors<Element>();
    } else {
      return choose_any_vectors();
    }
  }

  bool choose_any_vectors() {
    switch (job_.unit) {
      case 1:
        return choose_vectors<1>();
      case 2:
        return choose_vectors<2>();
      case 3: {
        GatherChooser<Tier> gathers(job_, bytes_);
        return gathers.cost_by_windows() < tuning::copy::triples_cost && gathers.choose_windows();
      }
      case 4:
        return choose_vectors<4>();
      case 8:
        return choose_vectors<8>();
      case 16:
        return TileChooser<Tier, 16>(job_, bytes_).choose(tuning::copy::lanes_cost);
      default:
        return false;
    }
  }

  template <int Size>
  bool choose_vectors() {
    if (innermost().from == 0) {
      choose_fill(&Units<Tier>::template move_units<1, typename Units<Tier>::template Fill<Size>>);
      return true;
    }
    if (choose_channels<Size>()) {
      return true;
    }
    GatherChooser<Tier> gathers(job_, bytes_);
    const std::int64_t by_windows = gathers.cost_by_windows();
    const std::int64_t by_elements = tuning::copy::element_gather_cost(Size, bytes_);
    using Elements = ElementGather<Tier, Size>;
    return TileChooser<Tier, Size>(job_, bytes_).choose(detail::smaller(by_windows, by_elements)) ||
           (by_windows < by_elements && gathers.choose_windows()) ||
           (bytes_ >= tuning::copy::least_gather_units * Size &&
            gathers.choose_elements(&Elements::run, Elements::rows));
  }

  // Single units.

  void choose_units() {
    CopySide& rows = job_.rows;
    this->restart();
    const std::int64_t most = bytes_ < tuning::copy::long_table_units * job_.unit
                                  ? tuning::copy::short_side
                                  : max_block_side;
    if (this->arrange_by_destination(
            job_.unit > 16 ? tuning::copy::wanted_long_unit_rows : tuning::copy::wanted_side,
            most) &&
        bytes_ > unbuffered_copy_bytes) {
      // Rows that lie close together are fetched as one stream.
      const bool has_many_streams = bytes_ >= tuning::copy::beyond_l3_bytes &&
                                    job_.boxes == nullptr &&
                                    rows.size() > tuning::prefetched_rows &&
                                    distance_of(innermost().from) >= tuning::l1_way_bytes / 2;
      const std::int64_t strip =
          has_many_streams ? tuning::prefetched_rows / 2 : tuning::copy::short_side;
      this->cut(rows, detail::smaller(this->conflict_free(rows, &Loop::from), strip));
    }
    if (job_.unit >= tuning::copy::streamed_unit && this->outgrows_cache()) {
      job_.streams = true;
      job_.kernel = &Units<Tier>::template move_units<1, typename Units<Tier>::Streamed>;
      return;
    }
    if (job_.nest.depth >= 2 && innermost().count <= tuning::copy::most_joined_streams) {
      const Loop& along = loop(job_.nest.depth - 2);
      has_few_streams_ =
          along.from == job_.unit && along.count * job_.unit >= tuning::copy::least_stream_bytes;
    }
    bool may_spill = rows.step == job_.unit;
    for (int level = 0; level < rows.depth; ++level) {
      may_spill = may_spill && loop(rows.loops[level]).from >= job_.unit;
    }
    job_.kernel = Units<Tier>::kernel_for(job_.unit, may_spill);
  }

  QNPU_NOINLINE void choose_fill(BlockKernel kernel) {
    this->restart();
    job_.kernel = kernel;
    has_few_streams_ = true;
    job_.repeats = innermost().count;
    job_.taken = 1U << (job_.nest.depth - 1);
    this->arrange_by_destination(tuning::copy::wanted_side, tuning::copy::short_side);
  }

  // A few channels.

  static constexpr int most_planes = 8;
  /// With more, tiles waste little.
  template <int Size>
  static constexpr int most_channels = Size == 8      ? 3
                                       : Element != 0 ? 4
                                       : Size == 4    ? 7
                                                      : most_planes;

  template <int Size>
  bool choose_channels() {
    const int pixel_loop = arrange_join(most_channels<Size>);
    if (pixel_loop >= 0 && take_channels<Size>(true, job_.rows.size(), pixel_loop)) {
      return true;
    }
    const std::int64_t pitch = innermost().from;
    const std::int64_t channels = pitch / Size;
    return channels >= 2 && channels <= most_channels<Size> && pitch % Size == 0 &&
           arrange_split(channels) && take_channels<Size>(false, channels, job_.nest.depth - 1);
  }

  template <int Size, int Count = most_channels<Size>>
  QNPU_INLINE bool take_channels(bool joins, std::int64_t channels, int pixel_loop) {
    if (channels != Count) {
      if constexpr (Count > 2) {
        return take_channels<Size, Count - 1>(joins, channels, pixel_loop);
      }
      return false;
    }
    using Kernels = ChannelKernels<typename Traits<Tier>::ChannelShuffle, Size, Count>;
    job_.kernel = joins ? &Kernels::join : &Kernels::split;
    return take_pixels(joins, Count, Kernels::pixels, pixel_loop);
  }

  /// The kernel takes `step` pixels at once.
  QNPU_NOINLINE bool take_pixels(bool joins, std::int64_t channels, std::int64_t step,
                                 int pixel_loop) {
    CopySide& pixels = joins ? job_.columns : job_.rows;
    CopySide& planes = joins ? job_.rows : job_.columns;
    pixels.least = step + (planes.size() < channels ? 1 : 0);
    if (loop(pixel_loop).count < pixels.least) {
      return false;
    }
    this->take(pixels, pixel_loop);
    pixels.tile = step;
    // So that no slice of a block parts them.
    planes.tile = most_planes;
    job_.is_even = planes.depth <= 1;
    has_few_streams_ = pixels.chunk * job_.unit >= tuning::copy::least_stream_bytes;
    // Several streams at once are slower than the cache.
    if (joins && this->outgrows_cache() && pixels.chunk >= tuning::copy::joined_piece_bytes &&
        job_.boxes == nullptr) {
      job_.run = &BufferedBlocks<Tier>::run;
      job_.streams = job_.columns.is_buffered = true;
      pixels.chunk = tuning::copy::joined_piece_bytes / (channels * job_.unit) & -step;
    }
    return true;
  }

  /// Makes the planes the rows. Returns the place of the loop over pixels, or -1 if there is none.
  QNPU_NOINLINE int arrange_join(int most) {
    this->restart();
    int place = job_.nest.depth - 1;
    for (; place >= 0 && loop(place).to == job_.rows.size() * job_.unit; --place) {
      if (loop(place).from == job_.unit) {
        return place;
      }
      if (job_.rows.size() * loop(place).count > most) {
        break;
      }
      this->take(job_.rows, place);
    }
    return -1;
  }

  /// Makes the planes the columns, of which there may be fewer than `channels`.
  QNPU_NOINLINE bool arrange_split(std::int64_t channels) {
    this->restart();
    job_.taken = 1U << (job_.nest.depth - 1);
    this->grow(job_.columns, &Loop::from, channels);
    return job_.columns.size() <= channels;
  }

  /// Whether the processor foresees both sides by itself, so that boxes would gain nothing.
  bool has_few_streams_ = false;
};

template <class Tier, int Element>
void choose_copy(CopyJob& job, std::int64_t bytes) {
  job.boxes = nullptr;
  CopyChooser<Tier, Element>(job, bytes).choose();
}

}  // namespace qnpu::simd
