// The regular ways in which a tensor's elements end up in other places. They serve for an output
// that is written wrongly, and for weights that are read wrongly.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "qnpu/check/estimate/observed.hpp"

namespace qnpu::detail::estimate {

struct Arrangement {
  std::string form;
  /// It follows "the values are".
  std::string text;
  double bits = 0;
  /// The position whose value lies at a position, or -1 for none.
  std::function<Index(Index)> source;
};

/// The letter that a layout has for an axis, or else its number.
inline std::string axis_name(Layout layout, int rank, int axis) {
  const std::string letters = name(layout == Layout::any && rank == 4 ? Layout::nhwc : layout);
  return static_cast<int>(letters.size()) == rank && letters != name(Layout::any)
             ? letters.substr(static_cast<std::size_t>(axis), 1)
             : "axis " + std::to_string(axis);
}

class Arrangements {
 public:
  /// `blocked` are the axes that hardware likes to split into blocks.
  Arrangements(const Shape& shape, Layout layout, const std::vector<int>& blocked)
      : shape_(shape), layout_(layout), count_(shape.elements()) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] > 1) {
        whole_.push_back({axis, shape[axis], 1, axis_text(axis)});
      }
    }
    add_flips();
    add_small_shifts();
    add_transposes();
    for (const int axis : blocked) {
      add_blocks(axis);
    }
    add_tiles();
    add_pitches();
  }

  const std::vector<Arrangement>& all() const { return all_; }

  /// Everything `distance` elements late. What leaves at one end may come in at the other.
  void add_shift(Index distance, double bits) {
    const std::string text = std::to_string(std::abs(distance)) +
                             (std::abs(distance) == 1 ? " element " : " elements ") +
                             (distance > 0 ? "late" : "early");
    const Index count = count_;
    all_.push_back({"shift", text + ", wrapping around the end", bits,
                    [=](Index position) { return wrapped_index(position - distance, count); }});
    all_.push_back({"shift", text, bits, [=](Index position) {
                      const Index from = position - distance;
                      return from >= 0 && from < count ? from : -1;
                    }});
  }

  /// The same by a distance along each axis.
  void add_shift(const Dims& distances, double bits) {
    std::string text;
    for (const Part& part : whole_) {
      if (distances[part.axis] != 0) {
        text += (text.empty() ? "shifted by " : " and ") + std::to_string(distances[part.axis]) +
                " along " + part.text;
      }
    }
    for (const bool wraps : {true, false}) {
      add_by_coordinates("shift", text + (wraps ? ", wrapping around" : ""), bits,
                         [=](int axis, Index at, Index extent) {
                           const Index from = at - distances[axis];
                           return wraps ? wrapped_index(from, extent) : from;
                         });
    }
  }

 private:
  /// An axis, or one of the two that a block splits it into.
  struct Part {
    int axis = 0;
    Index extent = 1;
    Index step = 1;
    std::string text;
  };
  using Parts = List<Part>;

  std::string axis_text(int axis) const { return axis_name(layout_, shape_.rank(), axis); }

  template <class From>
  void add_by_coordinates(const char* form, const std::string& text, double bits, From from) {
    all_.push_back({form, text, bits, [from, shape = shape_](Index position) -> Index {
                      Index source = 0;
                      Index stride = 1;
                      for (int axis = shape.rank(); axis-- > 0; stride *= shape[axis]) {
                        const Index at = from(axis, position / stride % shape[axis], shape[axis]);
                        if (at < 0 || at >= shape[axis]) {
                          return -1;
                        }
                        source += at * stride;
                      }
                      return source;
                    }});
  }

  void add_flips() {
    for (unsigned set = 1; set < 1U << smaller<Index>(whole_.count(), 5); ++set) {
      unsigned axes = 0;
      std::string text;
      for (Index i = 0; i < whole_.count(); ++i) {
        if ((set >> i & 1U) != 0) {
          axes |= 1U << whole_[i].axis;
          text += (text.empty() ? "reversed along " : " and ") + whole_[i].text;
        }
      }
      add_by_coordinates("flip", text, 5, [axes](int axis, Index at, Index extent) {
        return (axes >> axis & 1U) != 0 ? extent - 1 - at : at;
      });
    }
    for (Index group = 2; group <= 64 && count_ % group == 0; group *= 2) {
      const std::string size = std::to_string(group);
      all_.push_back({"flip", group == 2 ? "swapped in pairs" : "reversed in groups of " + size, 5,
                      [group](Index position) { return position ^ (group - 1); }});
      if (group > 2) {
        all_.push_back({"halves", "in groups of " + size + " whose halves are swapped", 6,
                        [group](Index position) { return position ^ (group / 2); }});
      }
    }
  }

  void add_small_shifts() {
    for (const Index distance : {1, -1, 2, -2, 4, -4}) {
      add_shift(distance, 6);
      for (const Part& part : whole_) {
        Dims distances = coordinates_of(0, shape_);
        distances[part.axis] = distance;
        if (std::abs(distance) < part.extent && whole_.count() > 1) {
          add_shift(distances, 7);
        }
        const Index stride = shape_.product(part.axis + 1, shape_.rank());
        if (stride > 1 && std::abs(distance) == 1) {
          add_shift(distance * stride, 6);
        }
      }
    }
  }

  /// The elements lie in the order of `parts`. Without padding, the reverse mistake is added too.
  void add_order(const char* form, const Parts& parts, double bits) {
    std::string text;
    Index size = 1;
    for (const Part& part : parts) {
      text += (text.empty() ? "" : ", ") + part.text;
      size *= part.extent;
    }
    const Strides strides = dense_strides(shape_);
    all_.push_back({form, "in the order " + text, bits,
                    [parts, strides, shape = shape_](Index position) -> Index {
                      Dims at = Dims::filled(shape.rank(), 0);
                      for (Index i = parts.count(); i-- > 0; position /= parts[i].extent) {
                        const Part& part = parts[i];
                        at[part.axis] += position % part.extent * part.step;
                        if (at[part.axis] >= shape[part.axis]) {
                          return -1;
                        }
                      }
                      return offset_of(at, strides);
                    }});
    if (size == count_) {
      all_.push_back({form, "reordered as if they had been in the order " + text, bits + 1,
                      [parts, strides, shape = shape_](Index position) {
                        Index source = 0;
                        for (const Part& part : parts) {
                          const Index at = position / strides[part.axis] % shape[part.axis];
                          source = source * part.extent + at / part.step % part.extent;
                        }
                        return source;
                      }});
    }
  }

  void add_transposes() {
    Parts parts = whole_;
    const auto by_axis = [](const Part& one, const Part& other) { return one.axis < other.axis; };
    while (parts.count() <= 5 && std::next_permutation(parts.begin(), parts.end(), by_axis)) {
      add_order("transposed", parts, 6);
    }
  }

  /// Replaces an axis by its blocks, and returns the part within a block.
  static Part split(Part& part, Index block) {
    const std::string size = std::to_string(block);
    Part inner{part.axis, block, 1, part.text + "%" + size};
    part = {part.axis, divide_up(part.extent, block), block, part.text + "/" + size};
    return inner;
  }

  /// Either part of the split axis may move to any place.
  void add_blocks(int axis) {
    for (Index at = 0; at < whole_.count(); ++at) {
      for (Index block = 2; whole_[at].axis == axis && block < smaller<Index>(shape_[axis], 65);
           block *= 2) {
        Parts parts = whole_;
        const Part inner = split(parts[at], block);
        parts.insert(parts.begin() + at + 1, inner);
        for (const Index moved : {at, at + 1}) {
          for (Index to = 0; to < parts.count(); ++to) {
            if (to == moved || (moved > at && to == at)) {
              continue;
            }
            Parts order = parts;
            order.erase(order.begin() + moved);
            order.insert(order.begin() + to, parts[moved]);
            add_order("blocked", order, 9);
          }
        }
      }
    }
  }

  /// Tiles over two axes: the first and the last, or an image's rows and columns.
  void add_tiles() {
    const Index last = whole_.count() - 1;
    const auto add = [&](Index one, Index other, Index height, Index width) {
      Parts parts = whole_;
      if (height >= parts[one].extent || width >= parts[other].extent) {
        return;
      }
      const Part rows = split(parts[one], height);
      const Part columns = split(parts[other], width);
      parts.insert(parts.begin() + other + 1, {rows, columns});
      add_order("tiled", parts, 11);
    };
    for (const Index height : {2, 4, 8, 16}) {
      for (const Index width : {2, 4, 8, 16}) {
        if (last >= 1) {
          add(0, last, height, width);
        }
      }
      if (last >= 2) {
        add(last - 2, last - 1, height, height);
      }
    }
  }

  /// Rows that lie further apart than they are long, or closer.
  void add_pitches() {
    for (Index at = 1; at < whole_.count(); ++at) {
      const Index length = shape_.product(whole_[at].axis, shape_.rank());
      const Index stride = length / whole_[at].extent;
      List<Index> pitches;
      for (const Index extra : {1, 2, -1}) {
        pitches.insert(pitches.end(), {length + extra * stride, length + extra});
      }
      for (Index multiple = 2; multiple <= 256; multiple *= 2) {
        pitches.insert(pitches.end(), {round_up(length, multiple), length + multiple,
                                       round_up(length, multiple * stride)});
      }
      for (const Index pitch : distinct(pitches)) {
        if (pitch == length || pitch > 6 * length) {
          continue;
        }
        all_.push_back({"pitch",
                        "laid out with " + std::to_string(pitch) + " elements to a step of " +
                            whole_[at - 1].text + ", in place of " + std::to_string(length),
                        9, [=, count = count_](Index position) {
                          const Index row = smaller(position / pitch, count / length - 1);
                          const Index within = position - row * pitch;
                          return within < length ? row * length + within : -1;
                        }});
      }
    }
  }

  Shape shape_;
  Layout layout_;
  Index count_;
  /// The axes of more than one element.
  Parts whole_;
  std::vector<Arrangement> all_;
};

}  // namespace qnpu::detail::estimate
