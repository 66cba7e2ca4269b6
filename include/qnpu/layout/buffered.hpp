// A conversion in steps, block by block through a buffer that stays in the cache: a copy in, a
// change of values and a copy out. A side that lies as the buffer does needs no copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/layout/value_kernel.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// A loop that the buffer keeps outermost, so that each of its steps is a plane.
struct PlaneLoop {
  static constexpr std::int64_t most = 64;
  static constexpr std::int64_t least_pixels = tuning::convert::least_plane_pixels;

  Loop loop = {1, 0, 0, 0};
  /// The steps that the destination takes. Those past the loop's own are padding.
  std::int64_t padded = 1;
  const void* fill = nullptr;

  /// Whether turning pixels of a few channels into planes and back beats moving each one alone.
  static constexpr bool pays(std::int64_t channels, int element_size, std::int64_t pixels) {
    return channels <= tuning::convert::most_plane_channels && channels * element_size < 16 &&
           pixels >= least_pixels;
  }
};

inline namespace QNPU_BUILD {

template <class Copy = CopyPlan>
class BufferedConversion {
 public:
  /// `call` is empty where the values stay as they are.
  BufferedConversion(const LoopNest& nest, const PlaneLoop& planes, const ValueRule& rule,
                     ValueCall call, Isa isa)
      : planes_(planes), rule_(rule), call_(call), isa_(isa) {
    // The buffer follows the wider elements, which would cost more to reorder.
    const bool has_planes = planes.padded > 1;
    const bool follows_source = size_of(rule.from) >= size_of(rule.to);
    simplify(nest, follows_source ? &Loop::from : &Loop::to, 1, nest_);
    if (has_planes) {
      for (int i = nest_.depth++; i > 0; --i) {
        nest_.loops[i] = nest_.loops[i - 1];
      }
      nest_.loops[0] = planes.loop;
    }
    copies_in_ =
        !changes() || !has_long_runs(&Loop::from, follows_source ? tuning::convert::own_side_run
                                                                 : tuning::convert::other_side_run);
    copies_out_ = !changes() || planes.padded > planes.loop.count ||
                  !has_long_runs(&Loop::to, follows_source ? tuning::convert::other_side_run
                                                           : tuning::convert::own_side_run);
    choose_blocks(follows_source);
  }

  void run(const void* from, void* to) const {
    if (!runs_as_pixels(from, to)) {
      run_blocks(from, to);
    }
  }

 private:
  using Side = std::int64_t Loop::*;

  /// For the buffer and the tables of per-channel parameters, which share it.
  static constexpr std::int64_t stack_bytes =
      simd::unbuffered_copy_bytes + ValueKernel::table_bytes(128);

  bool changes() const { return call_.stretch != nullptr; }

  /// How many a block may reach over. Along the innermost loop, they limit the length of a run.
  std::int64_t most_channels() const {
    return nest_.depth > 0 && nest_.loops[nest_.depth - 1].channel != 0 ? 256 : 128;
  }

  std::int64_t buffer_bytes() const {
    return stack_bytes - ValueKernel::table_bytes(most_channels());
  }

  /// Short pixels that only change their pitch need no buffer. Returns whether they were copied.
  bool runs_as_pixels(const void* from, void* to) const {
    if (changes() || planes_.padded == 1 || nest_.depth < 2) {
      return false;
    }
    const Loop& channels = planes_.loop;
    const Loop& pixels = nest_.loops[nest_.depth - 1];
    const int size = size_of(rule_.to);
    if ((channels.from != 1 && channels.count != 1) || channels.to != 1 ||
        pixels.to != planes_.padded || pixels.from < channels.count ||
        larger(pixels.from, pixels.to) > 16 / size ||
        pixels.count < tuning::convert::least_padded_pixels) {
      return false;
    }
    const auto bytes = [size](std::int64_t elements) { return static_cast<int>(elements) * size; };
    const simd::PixelPadding run{
        pixels.count, bytes(pixels.from), bytes(pixels.to), bytes(channels.count),
        size,         planes_.fill};
    LoopNest runs = nest_;
    runs.loops[0].count = 1;
    --runs.depth;
    bool copied = false;
    with_tier(isa_, [&](auto tag) {
      copied = simd::pad_pixels<decltype(tag)>(run, runs, static_cast<const std::byte*>(from),
                                               static_cast<std::byte*>(to));
    });
    return copied;
  }

  /// Not inlined, so that no other path pays for its stack.
  QNPU_NOINLINE void run_blocks(const void* from, void* to) const {
    alignas(64) std::byte buffer[stack_bytes];
    std::byte* const input = buffer;
    std::byte* const output =
        buffer + (changes() && copies_in_ ? round_up(capacity_ * size_of(rule_.from), 64) : 0);
    fill_padding(output);
    ValueKernel values(rule_, call_, most_channels(), buffer + buffer_bytes());
    std::optional<Copy> copy_in;
    std::optional<Copy> copy_out;
    for_each_block([&](const LoopNest& block, bool is_new_shape) {
      if (is_new_shape && copies_in_) {
        copy_in.emplace(buffered(block, false, true, false), size_of(rule_.from), isa_);
      }
      if (is_new_shape && changes()) {
        values.reshape(buffered(block, copies_in_, copies_out_, false));
      }
      if (is_new_shape && copies_out_) {
        copy_out.emplace(buffered(block, true, false, true), size_of(rule_.to), isa_);
      }
      const auto* source = static_cast<const std::byte*>(from) + block.from * size_of(rule_.from);
      auto* target = static_cast<std::byte*>(to) + block.to * size_of(rule_.to);
      if (copy_in) {
        copy_in->run(source, input);
      }
      if (changes()) {
        values.run(block.channel, copies_in_ ? input : source, copies_out_ ? output : target);
      }
      if (copy_out) {
        copy_out->run(output, target);
      }
    });
  }

  /// Whether a side is contiguous in the buffer's order for `wanted` elements, or for all.
  bool has_long_runs(Side side, std::int64_t wanted) const {
    std::int64_t run = 1;
    int place = nest_.depth - 1;
    for (; place >= 0 && nest_.loops[place].*side == run; --place) {
      run *= nest_.loops[place].count;
    }
    return run >= wanted || place < 0;
  }

  /// Lets a block take up to `wanted` steps of a loop, and returns whether that is all of them.
  bool widen(int place, std::int64_t wanted) {
    const Loop& loop = nest_.loops[place];
    if (loop.channel != 0) {
      wanted =
          smaller(wanted, most_channels() / static_cast<std::int64_t>(magnitude(loop.channel)));
    }
    const std::int64_t whole_vectors = wanted >= 64  ? wanted & -64
                                       : wanted >= 8 ? wanted & -8
                                                     : wanted;
    const std::int64_t chunk =
        larger(wanted >= loop.count ? loop.count : whole_vectors, chunks_[place]);
    capacity_ = capacity_ / chunks_[place] * chunk;
    chunks_[place] = chunk;
    return chunk == loop.count;
  }

  /// How many runs of the innermost loop a block should cross. Fewer than a cache line's worth will
  /// do if they then stay whole: breaking up the streams of both sides costs more.
  std::int64_t runs_per_block(std::int64_t room) const {
    if (nest_.depth == 0 || size_of(rule_.from) == size_of(rule_.to)) {
      return tuning::convert::runs_per_block;
    }
    const std::int64_t run = nest_.loops[nest_.depth - 1].count;
    const std::int64_t whole = room / run & -16;
    return whole > 0 && nest_.elements() >= 2 * tuning::convert::runs_per_block * run
               ? smaller(whole, tuning::convert::runs_per_block)
               : tuning::convert::runs_per_block;
  }

  /// A block gets a vector's worth along the other side's innermost loops, and all the room that
  /// is left along the buffer's own.
  void choose_blocks(bool follows_source) {
    const std::int64_t element_bytes =
        (copies_in_ && changes() ? size_of(rule_.from) : 0) + (copies_out_ ? size_of(rule_.to) : 0);
    const std::int64_t room =
        element_bytes == 0 ? max_elements : buffer_bytes() / element_bytes & -64;
    const int first = planes_.padded > 1 ? 1 : 0;
    capacity_ = planes_.padded;
    for (int i = 0; i < nest_.depth; ++i) {
      chunks_[i] = i < first ? planes_.loop.count : 1;
    }
    const Side other = follows_source ? &Loop::to : &Loop::from;
    const std::int64_t across = runs_per_block(room);
    for (std::uint64_t passed = 0; capacity_ < across;) {
      int nearest = -1;
      for (int i = first; i < nest_.depth; ++i) {
        const std::uint64_t step = magnitude(nest_.loops[i].*other);
        if (step > passed && (nearest < 0 || step < magnitude(nest_.loops[nearest].*other))) {
          nearest = i;
        }
      }
      if (nearest < 0 || !widen(nearest, divide_up(across, capacity_))) {
        break;
      }
      passed = magnitude(nest_.loops[nearest].*other);
    }
    for (int i = nest_.depth - 1; i >= first; --i) {
      widen(i, room / capacity_ * chunks_[i]);
    }
  }

  /// A block's loops from its first element, with either side in the buffer.
  LoopNest buffered(const LoopNest& block, bool reads_buffer, bool writes_buffer,
                    bool with_padding) const {
    // The buffer has no gaps, unless its planes must stay where their padding is.
    std::int64_t pitches[max_loops];
    std::int64_t pitch = 1;
    for (int i = block.depth - 1; i >= 0; --i) {
      pitches[i] = pitch;
      pitch *= planes_.padded > planes_.loop.count ? chunks_[i] : block.loops[i].count;
    }
    LoopNest nest;
    for (int i = 0; i < block.depth; ++i) {
      const Loop& loop = block.loops[i];
      const bool is_padded = with_padding && i == 0 && planes_.padded > 1;
      nest.add({is_padded ? planes_.padded : loop.count, reads_buffer ? pitches[i] : loop.from,
                writes_buffer ? pitches[i] : loop.to, loop.channel});
    }
    return nest;
  }

  void fill_padding(std::byte* buffer) const {
    if (planes_.padded > planes_.loop.count) {
      LoopNest padding;
      padding.to = capacity_ / planes_.padded * planes_.loop.count;
      padding.add({capacity_ - padding.to, 0, 1, 0});
      Copy(padding, size_of(rule_.to), isa_).run(planes_.fill, buffer);
    }
  }

  /// Where the next block starts along a loop. The kernels are fastest on runs of whole packets, so
  /// the last block of the innermost loop overlaps the one before it.
  std::int64_t start_after(int place, std::int64_t start) const {
    constexpr std::int64_t packet = simd::ValueRuns::least_length;
    const std::int64_t next = start + chunks_[place];
    const std::int64_t left = nest_.loops[place].count - next;
    const bool overlaps = place + 1 == nest_.depth && round_up(left, packet) <= chunks_[place];
    return overlaps ? next + left - round_up(left, packet) : next;
  }

  /// The loops over channels turn slowest, since each new set of channels has to be packed.
  template <class Visit>
  void for_each_block(Visit visit) const {
    int order[max_loops];
    int turning = 0;
    for (const bool over_channels : {false, true}) {
      for (int i = nest_.depth - 1; i >= 0; --i) {
        if ((nest_.loops[i].channel != 0) == over_channels && chunks_[i] < nest_.loops[i].count) {
          order[turning++] = i;
        }
      }
    }
    LoopNest block = nest_;
    std::int64_t done[max_loops];
    for (int i = 0; i < nest_.depth; ++i) {
      block.loops[i].count = chunks_[i];
      done[i] = 0;
    }
    for (bool is_new_shape = true, goes_on = true; goes_on;) {
      visit(block, is_new_shape);
      is_new_shape = goes_on = false;
      for (int level = 0; level < turning && !goes_on; ++level) {
        const int i = order[level];
        const std::int64_t whole = nest_.loops[i].count;
        goes_on = done[i] + block.loops[i].count < whole;
        const std::int64_t start = goes_on ? start_after(i, done[i]) : 0;
        block.advance(nest_.loops[i], start - done[i]);
        done[i] = start;
        const std::int64_t count = smaller(chunks_[i], whole - start);
        is_new_shape = is_new_shape || count != block.loops[i].count;
        block.loops[i].count = count;
      }
    }
  }

  /// In the buffer's order.
  LoopNest nest_;
  const PlaneLoop& planes_;
  const ValueRule& rule_;
  ValueCall call_;
  Isa isa_;
  bool copies_in_ = false;
  bool copies_out_ = false;
  /// For each loop, its steps in a block.
  std::int64_t chunks_[max_loops];
  /// The elements of a block, with its padding.
  std::int64_t capacity_ = 1;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
