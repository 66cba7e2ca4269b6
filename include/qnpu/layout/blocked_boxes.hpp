// How a conversion to or from a blocked layout is cut into boxes that are plainly strided on both
// sides: the whole blocks, and what is left at the end of each axis.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/layout/blocked.hpp"
#include "qnpu/layout/convert.hpp"

namespace qnpu::detail {

/// One side of a conversion, with its axes numbered as in NHWC.
struct BlockedSide {
  const ViewInfo* view = nullptr;
  Layout order = Layout::nhwc;
  bool is_blocked = false;
  BlockedGeometry geometry = {};

  std::int64_t extent(int axis) const { return view->shape[activation_axis(order, axis)]; }
  std::int64_t channel_step(int axis) const {
    return detail::channel_step(*view, activation_axis(order, axis));
  }
  std::int64_t offset(int axis, std::int64_t index) const {
    return is_blocked ? geometry.offset(axis, index)
                      : index * view->strides[activation_axis(order, axis)];
  }
  bool has_bricks() const { return is_blocked && geometry.kind == BlockedLayout::Kind::nhwcb; }
};

/// One element of any type.
struct FillValue {
  alignas(8) std::byte bytes[8] = {};
};

inline namespace QNPU_BUILD {

template <class Mover>
class BlockedConversion {
 public:
  BlockedConversion(const BlockedSide& from, const BlockedSide& to, const Mover& transfer,
                    const FillValue& fill)
      : from_(from), to_(to), transfer_(transfer), fill_(fill) {}

  void run() const {
    LoopNest box;
    if (has_ragged_bricks()) {
      PaddedBox padded;
      cut_padded(Axis::channel, box, padded, false);
      return;
    }
    if (to_.is_blocked) {
      fill_edges();
    }
    cut(Axis::batch, box);
  }

 private:
  using Axis = BlockedGeometry::Axis;

  /// A loop of `count` steps of `unit` indices each.
  Loop loop(int axis, std::int64_t count, std::int64_t unit) const {
    if (count == 1) {
      return {1, 0, 0, 0};
    }
    return {count, from_.offset(axis, unit), to_.offset(axis, unit), unit * channel_step(axis)};
  }

  std::int64_t channel_step(int axis) const {
    return (is_float(to_.view->dtype) ? from_ : to_).channel_step(axis);
  }

  /// Calls `extend()` while `box` is moved to `start` along `axis`.
  template <class Extend>
  void at(LoopNest& box, int axis, std::int64_t start, Extend extend) const {
    box.borrow([&] {
      if (start != 0) {
        box.from += from_.offset(axis, start);
        box.to += to_.offset(axis, start);
        box.channel += start * channel_step(axis);
      }
      extend();
    });
  }

  /// Extends `box` by each piece of `axis` in turn.
  void cut(int axis, LoopNest& box) const {
    if (axis == Axis::channel) {
      cut_channels(box);
      return;
    }
    const bool bricks = axis != Axis::batch && (from_.has_bricks() || to_.has_bricks());
    constexpr std::int64_t units[] = {8, 4, 1};
    std::int64_t start = 0;
    for (int level = bricks ? 0 : 2; level < 3; ++level) {
      const std::int64_t count = (to_.extent(axis) - start) / units[level];
      if (count == 0) {
        continue;
      }
      at(box, axis, start, [&] {
        box.add(loop(axis, count, units[level]));
        for (int inner = level + 1; inner < 3; ++inner) {
          box.add(loop(axis, units[inner - 1] / units[inner], units[inner]));
        }
        cut(axis + 1, box);
      });
      start += count * units[level];
    }
  }

  void cut_channels(LoopNest& box) const {
    const std::int64_t channels = to_.extent(Axis::channel);
    const std::int64_t from_block = (from_.is_blocked ? from_ : to_).geometry.block;
    const std::int64_t to_block = (to_.is_blocked ? to_ : from_).geometry.block;
    std::int64_t start = 0;
    if (from_block == to_block && channels >= to_block) {
      box.borrow([&] {
        box.add(loop(Axis::channel, channels / to_block, to_block));
        box.add(loop(Axis::channel, to_block, 1));
        transfer_.run(box);
      });
      start = channels / to_block * to_block;
    }
    while (start < channels) {
      const std::int64_t room =
          smaller(from_block - start % from_block, to_block - start % to_block);
      const std::int64_t count = smaller(room, channels - start);
      at(box, Axis::channel, start, [&] {
        if (goes_in_planes()) {
          const Loop planes{count, from_.offset(Axis::channel, 1), to_.offset(Axis::channel, 1),
                            channel_step(Axis::channel)};
          transfer_.run_in_planes(box, {planes, to_.is_blocked ? to_block : count, fill_.bytes});
        } else {
          box.add(loop(Axis::channel, count, 1));
          transfer_.run(box);
        }
      });
      start += count;
    }
  }

  /// Whether the channels of a last, short block are best turned into planes on their way. The
  /// padding is then a few more planes, and no pixel is ever moved alone.
  bool goes_in_planes() const {
    const BlockedSide& blocked = to_.is_blocked ? to_ : from_;
    const BlockedSide& plain = to_.is_blocked ? from_ : to_;
    const std::int64_t block = blocked.geometry.block;
    const std::int64_t rest = to_.extent(Axis::channel) % block;
    const std::int64_t pixels = to_.extent(Axis::height) * to_.extent(Axis::width);
    if (plain.is_blocked || !transfer_.has_vectors() || block > PlaneLoop::most ||
        pixels < PlaneLoop::least_pixels) {
      return false;
    }
    const int size = size_of(blocked.view->dtype);
    if (plain.extent(Axis::channel) == 1 || plain.offset(Axis::channel, 1) != 1) {
      return to_.is_blocked && !to_.has_bricks();
    }
    const bool has_few = rest == to_.extent(Axis::channel) && PlaneLoop::pays(rest, size, pixels);
    return has_few && (to_.is_blocked || block * size <= 8 || from_.has_bricks());
  }

  /// Whether so many elements lie in partly filled bricks, where no tile fits, that it is faster
  /// to pad the plain side in a buffer and move whole bricks only.
  bool has_ragged_bricks() const {
    if (from_.is_blocked == to_.is_blocked || !(from_.has_bricks() || to_.has_bricks()) ||
        !transfer_.copies_in_vectors()) {
      return false;
    }
    const std::int64_t channels = to_.extent(Axis::channel);
    const std::int64_t height = to_.extent(Axis::height);
    const std::int64_t width = to_.extent(Axis::width);
    const std::int64_t all = height * width * channels;
    const std::int64_t whole_pixels = (height & -4) * (width & -4);
    // Planes reach their bricks one by one, however many there are.
    const bool is_planar = (from_.is_blocked ? to_ : from_).offset(Axis::channel, 1) != 1;
    const std::int64_t ragged = all - whole_pixels * (is_planar ? channels : channels & -16);
    return channels > 8 && ragged > all / (is_planar ? 8 : 16);
  }

  /// The extent of a group of bricks along an axis other than the batch.
  static constexpr std::int64_t group_side(int axis) { return axis == Axis::channel ? 16 : 8; }

  /// Gives `box` an outer axis: `length` indices on the plain side, and `padded` in the bricks.
  void widen(PaddedBox& box, int axis, std::int64_t length, std::int64_t padded) const {
    const auto add = [&](bool in_bricks, std::int64_t count, std::int64_t unit) {
      if (in_bricks == from_.is_blocked) {
        box.in.add({count, from_.offset(axis, unit), unit * box.elements, 0});
      } else {
        box.out.add({count, unit * box.elements, to_.offset(axis, unit), 0});
      }
    };
    const std::int64_t group = group_side(axis);
    const std::int64_t brick = axis == Axis::channel ? group : group / 2;
    add(false, length, 1);
    add(true, padded / group, group);
    add(true, group / brick, brick);
    add(true, brick, 1);
    box.elements *= padded;
  }

  /// Extends `box` by as many groups of bricks along `axis` as the buffer has room for, and then by
  /// the rest. The buffer is NHWC.
  void cut_padded(int axis, LoopNest& places, PaddedBox& box, bool has_padding) const {
    if (axis == Axis::batch) {
      places.add(loop(axis, to_.extent(axis), 1));
      transfer_.run_padded(places, box, has_padding && to_.is_blocked ? fill_.bytes : nullptr);
      return;
    }
    const std::int64_t group = group_side(axis);
    // Each axis that is still to come needs one group.
    const std::int64_t reserved = axis == Axis::channel ? 64 : axis == Axis::width ? 8 : 1;
    const std::int64_t room = PaddedBox::most_bytes / size_of(to_.view->dtype);
    const std::int64_t most = room / (box.elements * reserved) & -group;
    for (std::int64_t start = 0; start < to_.extent(axis);) {
      const std::int64_t length = smaller(most, to_.extent(axis) - start);
      const std::int64_t count = (to_.extent(axis) - start) / length;
      const std::int64_t padded = round_up(length, group);
      at(places, axis, start, [&] {
        places.add(loop(axis, count, length));
        box.borrow([&] {
          widen(box, axis, length, padded);
          cut_padded(axis - 1, places, box, has_padding || padded != length);
        });
      });
      start += count * length;
    }
  }

  /// Fills the last block of each axis that has padding, before its elements are written.
  void fill_edges() const {
    const BlockedGeometry& geometry = to_.geometry;
    const std::int64_t side = to_.has_bricks() ? 8 : 1;
    const std::int64_t units[] = {1, side, side, geometry.block};
    for (int edge = Axis::height; edge <= Axis::channel; ++edge) {
      if (geometry.padded[edge] == to_.extent(edge) ||
          (edge == Axis::channel && goes_in_planes())) {
        continue;
      }
      LoopNest blocks;
      blocks.to = geometry.offset(edge, geometry.padded[edge] - units[edge]);
      for (int axis = 0; axis < 4; ++axis) {
        const std::int64_t count = axis == edge ? 1 : geometry.padded[axis] / units[axis];
        blocks.add({count, 0, geometry.offset(axis, units[axis]), 0});
      }
      blocks.add({side * side * geometry.block, 0, 1, 0});
      transfer_.fill(blocks, fill_.bytes);
    }
  }

  const BlockedSide& from_;
  const BlockedSide& to_;
  const Mover& transfer_;
  const FillValue& fill_;
};

}  // namespace QNPU_BUILD

}  // namespace qnpu::detail
