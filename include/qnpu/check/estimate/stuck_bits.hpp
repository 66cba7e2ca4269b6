// Bits of the output that are crossed, stuck or inverted, in every element or in some lanes.
#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "qnpu/check/estimate/observed.hpp"

namespace qnpu::detail::estimate {

class BitsEstimator {
 public:
  explicit BitsEstimator(const Stored& stored)
      : stored_(stored), dtype_(stored.info.dtype), width_(bits_of(dtype_)) {}

  std::vector<Observed> run() {
    if (is_float(dtype_) || width_ < 8 || width_ > 16) {
      return {};
    }
    const Index channels = stored_.info.shape.last();
    for (const Index period : List<Index>{1, 2, 4, 8, 16, 32, 64, channels}) {
      if (16 * period <= stored_.count() || period == 1) {
        if (const List<Lane> lanes = lanes_of(period); !lanes.empty()) {
          undo(lanes);
          return std::move(found_);
        }
      }
    }
    if (!undo_crossed()) {
      undo_beside_another_fault();
    }
    return std::move(found_);
  }

 private:
  struct Lane {
    std::uint32_t high = ~0U;
    std::uint32_t low = ~0U;
    std::uint32_t inverted = ~0U;
    std::uint32_t differing = 0;

    void add(const Reading& reading, std::int32_t expected) {
      const auto bits = static_cast<std::uint32_t>(reading.code);
      const std::uint32_t changed = bits ^ static_cast<std::uint32_t>(expected);
      high &= bits | reading.hidden;
      low &= ~bits | reading.hidden;
      inverted &= changed | reading.hidden;
      differing |= changed & ~reading.hidden;
    }

    /// Keeps each differing bit under one heading.
    void settle(std::uint32_t mask) {
      inverted &= differing & mask;
      high &= differing & mask & ~inverted;
      low &= differing & mask & ~inverted;
    }
    std::uint32_t faulty() const { return high | low | inverted; }
  };

  static int ones(std::uint32_t bits) { return static_cast<int>(std::bitset<32>(bits).count()); }
  std::uint32_t mask() const { return (1U << width_) - 1; }
  /// A lane with nearly all bits stuck is a constant, which is another fault.
  bool is_plausible(const Lane& lane) const { return ones(lane.high | lane.low) <= width_ / 2; }

  /// Empty unless they explain every difference.
  List<Lane> lanes_of(Index period) const {
    List<Lane> lanes = List<Lane>::filled(period);
    for (Index first = 0; first < stored_.count(); first += period) {
      for (Index i = 0; i < smaller(period, stored_.count() - first); ++i) {
        lanes[i].add(stored_[first + i], stored_.expected[first + i]);
        if ((lanes[i].differing & ~lanes[i].faulty() & mask()) != 0) {
          return {};
        }
      }
    }
    for (Lane& lane : lanes) {
      const std::uint32_t constant = (lane.high | lane.low) & mask();
      lane.settle(mask());
      if (!is_plausible(lane) || (lane.faulty() != 0 && constant == mask())) {
        return {};
      }
    }
    return lanes;
  }

  /// Whether each bit is one of the right code's own, as with crossed lines or swapped bytes.
  bool undo_crossed() {
    List<std::uint32_t> sources = List<std::uint32_t>::filled(width_, mask());
    for (Index i = 0; i < stored_.count(); ++i) {
      const auto right = static_cast<std::uint32_t>(stored_.expected[i]);
      for (int bit = 0; bit < width_ && !stored_[i].is_lost(); ++bit) {
        const bool is_set = (static_cast<std::uint32_t>(stored_[i].code) >> bit & 1U) != 0;
        sources[bit] &= is_set ? right : ~right;
        if (sources[bit] == 0) {
          return false;
        }
      }
    }
    std::uint32_t used = 0;
    Index moved = 0;
    std::string text;
    for (int bit = 0; bit < width_; ++bit) {
      const std::uint32_t free = sources[bit] & ~used;
      if (free == 0) {
        return false;
      }
      const int from = (free >> bit & 1U) != 0 ? bit : bit_length(free) - 1;
      used |= 1U << from;
      if (from != bit && moved++ < 4) {
        text += (moved > 1 ? ", " : "") + std::to_string(bit) + " holds " + std::to_string(from);
      }
    }
    const bool swaps_bytes = width_ == 16 && [&] {
      int bit = 0;
      while (bit < width_ && (sources[bit] >> (bit ^ 8) & 1U) != 0) {
        ++bit;
      }
      return bit == width_;
    }();
    Observed back = Observed::of(stored_.expected);
    back.faults = stored_.observed.faults;
    back.faults.push_back(
        swaps_bytes ? Fault{"misplaced", "byte-order",
                            "The two bytes of every element are swapped: check the byte order.", 3}
                    : Fault{"bits", "crossed",
                            "Every element has its bits in another order (" + text +
                                (moved > 4 ? ", and so on" : "") + "): check the data lines.",
                            4 + 3 * real(moved)});
    found_.push_back(std::move(back));
    return true;
  }

  /// A stuck bit shows in the output alone. An inverted one shows where undoing it helps.
  void undo_beside_another_fault() {
    constexpr Index most_lanes = 8;
    List<Lane> finest = List<Lane>::filled(most_lanes);
    for (Index i = 0; i < stored_.count(); ++i) {
      finest[i % most_lanes].add(stored_[i], stored_.expected[i]);
    }
    for (Index period = 1; period <= most_lanes && (period == 1 || 128 * period <= stored_.count());
         period *= 2) {
      List<Lane> lanes = List<Lane>::filled(period);
      for (Index i = 0; i < most_lanes; ++i) {
        Lane& own = lanes[i % period];
        own = {own.high & finest[i].high, own.low & finest[i].low, 0,
               own.differing | finest[i].differing};
      }
      bool is_faulty = false;
      bool are_plausible = true;
      for (Lane& own : lanes) {
        own.settle(mask());
        is_faulty = is_faulty || own.faulty() != 0;
        are_plausible = are_plausible && ones(own.faulty()) <= (period == 1 ? width_ / 2 : 1);
      }
      if (is_faulty && are_plausible) {
        undo(lanes);
        return;
      }
    }
    const List<Index> sample = sample_of(stored_.differing, 256);
    const auto distance = [&](std::uint32_t inverted) {
      double bits = 0;
      for (const Index position : sample) {
        bits +=
            difference_bits(flipped(stored_[position].code, inverted) - stored_.expected[position]);
      }
      return bits;
    };
    double best = 0.8 * distance(0);
    Lane lane{0, 0, 0};
    for (int bit = 0; bit < width_ && 2 * stored_.differing.count() > stored_.count(); ++bit) {
      if (const double own = distance(1U << bit); own < best) {
        best = own;
        lane.inverted = 1U << bit;
      }
    }
    if (lane.inverted != 0) {
      undo({lane});
    }
  }

  std::int32_t flipped(std::int32_t code, std::uint32_t bits) const {
    return in_type(static_cast<std::uint32_t>(code) ^ bits, dtype_);
  }

  std::string lane_text(const Lane& lane) const {
    std::string text;
    for (const auto& [bits, state] :
         {std::pair(lane.high, " stuck at 1"), std::pair(lane.low, " stuck at 0"),
          std::pair(lane.inverted, " inverted")}) {
      List<Index> which;
      for (int bit = 0; bit < width_; ++bit) {
        if ((bits >> bit & 1U) != 0) {
          which.push_back(bit);
        }
      }
      text +=
          which.empty() ? "" : (text.empty() ? "" : " and ") + indices_text("bit", which) + state;
    }
    return text;
  }

  void undo(const List<Lane>& lanes) {
    const std::uint32_t top = 1U << (width_ - 1);
    Observed back = stored_.observed;
    for (Index i = 0; i < stored_.count(); ++i) {
      const Lane& lane = lanes[i % lanes.count()];
      const std::uint32_t stuck = lane.high | lane.low;
      back.elements[i].code = flipped(back.elements[i].code, lane.inverted);
      back.elements[i].hidden |= (stuck & top) != 0 ? stuck | ~mask() : stuck;
    }
    List<Index> faulty;
    Lane any{0, 0, 0};
    double bits = 0;
    for (Index i = 0; i < lanes.count(); ++i) {
      if (const Lane& lane = lanes[i]; lane.faulty() != 0) {
        faulty.push_back(i);
        any = {any.high | lane.high, any.low | lane.low, any.inverted | lane.inverted};
        bits += choice_bits(lanes.count()) + 2 +
                (lane.inverted == mask() ? 1 : 3 * ones(lane.faulty()));
      }
    }
    const std::string place = lanes.count() == 1
                                  ? "Every element"
                                  : "In each run of " + std::to_string(lanes.count()) + ", " +
                                        indices_text("element", faulty);
    const bool is_sign =
        lanes.count() == 1 && width_ == 8 && any.faulty() == top && any.inverted == top;
    back.faults.push_back(
        is_sign ? Fault{"signedness", "",
                        "The kernel writes the other signedness, so every element is off by 128: "
                        "flip the top bit and move the zero point.",
                        1}
                : Fault{"bits", any.inverted != 0 ? "inverted" : "stuck",
                        place + (faulty.count() > 1 ? " have " : " has ") + lane_text(any) +
                            ": check the data lines, and any mask on the way out.",
                        bits});
    found_.push_back(std::move(back));
  }

  const Stored& stored_;
  DType dtype_;
  int width_;
  std::vector<Observed> found_;
};

}  // namespace qnpu::detail::estimate
