// The regular ways in which weights go wrong, for layers with too few elements to solve for them.
#pragma once

#include <string>

#include "qnpu/check/estimate/sample.hpp"

namespace qnpu::detail::estimate {

class WeightPatterns {
 public:
  WeightPatterns(const Sums& sums, const Sample& sample, const Propose& propose)
      : sums_(sums), given_(*sums.products), sample_(sample), propose_(propose) {}

  void run() const {
    zero_points();
    if (!sums_.has_other_weights()) {
      dropped();
      blank_bytes();
      values();
      reordered();
    }
  }

 private:
  Sums with(const Fault& fault, WeightAt weight) const {
    Products own = given_;
    own.weight = std::move(weight);
    return sums_.with(std::move(own), fault);
  }

  static Fault fault(const char* form, const std::string& text, double bits) {
    return {"weights", form, "The kernel " + text + ": check how the weights are packed and read.",
            bits};
  }

  void zero_points() const {
    const Index given = given_.stored->zero_points[0];
    const auto moved = [&](Index used) {
      return with(zero_point_fault("weights", "the weights", used, given),
                  [weight = given_.weight, distance = static_cast<std::int32_t>(given - used)](
                      Index filter, Index index) { return weight(filter, index) + distance; });
    };
    for (const Index used : values_near(given, 1, sample_.multiples_of(moved(given + 1)),
                                        {0, -given, given_.zero_point})) {
      if (std::abs(used - given) < 256) {
        propose_(moved(used));
      }
    }
  }

  template <class IsDropped>
  void drop(const std::string& text, double bits, IsDropped is_dropped) const {
    propose_(with(fault("zeroed", "leaves out " + text, bits),
                  [weight = given_.weight, is_dropped](Index filter, Index index) {
                    return is_dropped(index) ? 0 : weight(filter, index);
                  }));
  }

  void dropped() const {
    const Filter& filter = given_.geometry.filter;
    const Index inputs = filter.inputs;
    const Index depth = filter.depth();
    List<Index> counts = {1, 2, 3, inputs / 2};
    for (Index block = 4; block <= 64; block *= 2) {
      counts.insert(counts.end(), {block, inputs % block, depth % block});
    }
    for (const Index count : values_near(0, 1, {}, counts)) {
      const std::string some = count == 1 ? "" : std::to_string(count) + " ";
      const char* plural = count == 1 ? "" : "s";
      if (count < inputs) {
        drop("the last " + some + "input channel" + plural, 5,
             [=](Index i) { return i % inputs >= inputs - count; });
        drop("the first " + some + "input channel" + plural, 6,
             [=](Index i) { return i % inputs < count; });
      }
      if (count < depth && inputs < depth) {
        drop("the last " + some + "weight" + plural + " of each filter", 6,
             [=](Index i) { return i >= depth - count; });
      }
    }
    for (const Index parity : {0, 1}) {
      drop(parity == 0 ? "the even input channels" : "the odd input channels", 6,
           [=](Index i) { return i % inputs % 2 == parity; });
    }
    const Index width = filter.size.width;
    for (Index tap = 0; filter.size.area() > 1 && tap < smaller<Index>(filter.size.area(), 49);
         ++tap) {
      drop("the tap " + list_text({tap / width, tap % width}), 7,
           [=](Index i) { return i / inputs == tap; });
      if (tap < width) {
        drop("column " + std::to_string(tap) + " of the filter", 6,
             [=](Index i) { return i / inputs % width == tap; });
      }
      if (tap < filter.size.height) {
        drop("row " + std::to_string(tap) + " of the filter", 6,
             [=](Index i) { return i / inputs / width == tap; });
      }
    }
  }

  /// Weights that a transfer did not deliver: an aligned run that the first wrong filter reads, or
  /// all from there on.
  void blank_bytes() const {
    const auto stored = given_.stored;
    const Index first_wrong = sample_.wrong_channels()[0];
    const Index total = stored->codes.count();
    for (Index run = 16; run <= 256 && run < total; run *= 2) {
      List<Index> starts;
      for (Index i = 0; i < given_.depth(); ++i) {
        starts.push_back(stored->position(first_wrong, i) / run * run);
      }
      for (const Index start : sample_of(distinct(starts), 16)) {
        blank(start, smaller(start + run, total));
        if (run == 16) {
          blank(start, total);
        }
      }
    }
  }

  void blank(Index start, Index stop) const {
    const auto stored = given_.stored;
    // The bytes are 0, or the weights count for nothing.
    for (const Index code : distinct({0, stored->zero_points[0]})) {
      propose_(with(fault("zeroed",
                          "reads the code " + std::to_string(code) + " for the weights " +
                              std::to_string(start) + " to " + std::to_string(stop - 1) +
                              ", as they lie in memory",
                          8 + choice_bits(stored->codes.count() / 16)),
                    [=](Index filter, Index index) {
                      const Index at = stored->position(filter, index);
                      return static_cast<std::int32_t>(
                          (at >= start && at < stop ? code : stored->codes[at]) -
                          stored->zero_points[filter]);
                    }));
    }
  }

  /// `change` goes from a stored code to the one that the kernel takes it for.
  template <class Change>
  void map(const char* form, const std::string& text, double bits, Change change) const {
    propose_(with(fault(form, text, bits), [weight = given_.weight, stored = given_.stored, change](
                                               Index filter, Index index) {
      const std::int32_t zero_point = stored->zero_points[filter];
      return change(weight(filter, index) + zero_point) - zero_point;
    }));
  }

  void values() const {
    const DType dtype = given_.stored->tensor.info().dtype;
    map("negated", "negates the weights", 5, [](std::int32_t code) { return -code; });
    map("sign", "drops the weights' signs", 7, [](std::int32_t code) { return std::abs(code); });
    map("sign", "reads the weights' bytes in the other signedness", 4, [dtype](std::int32_t code) {
      return in_type(code, dtype == DType::uint8 ? DType::int8 : DType::uint8);
    });
    map("bits", "swaps the two halves of each weight's byte", 7, [dtype](std::int32_t code) {
      return in_type((code & 15) << 4 | (code & 255) >> 4, dtype);
    });
    for (int bit = 0; bit < 8; ++bit) {
      const std::int32_t one = 1 << bit;
      const std::string which = "bit " + std::to_string(bit) + " of every weight";
      map("bits", "clears " + which, 7,
          [=](std::int32_t code) { return in_type(code & ~one, dtype); });
      map("bits", "sets " + which, 7,
          [=](std::int32_t code) { return in_type(code | one, dtype); });
      map("bits", "inverts " + which, 7,
          [=](std::int32_t code) { return in_type(code ^ one, dtype); });
      if (bit == 0) {
        continue;
      }
      const std::string count = std::to_string(bit);
      map("bits", "loses the low " + count + " bits of every weight", 6,
          [=](std::int32_t code) { return code & -one; });
      map("bits", "rounds every weight toward zero, to a multiple of " + std::to_string(one), 8,
          [=](std::int32_t code) { return code / one * one; });
      map("shifted", "shifts every weight right by " + count, 7,
          [=](std::int32_t code) { return (code & -one) / one; });
      map("clipped", "saturates the weights to " + std::to_string(bit + 1) + " bits", 6,
          [=](std::int32_t code) { return clamped(code, -one, one - 1); });
      map("clipped", "clips the weights to " + std::to_string(one - 1) + " either way", 7,
          [=](std::int32_t code) { return clamped(code, 1 - one, one - 1); });
      map("bits", "keeps the low " + std::to_string(bit + 1) + " bits of every weight", 7,
          [=](std::int32_t code) { return ((code + one) & (2 * one - 1)) - one; });
    }
    map("shifted", "doubles every weight", 7, [](std::int32_t code) { return 2 * code; });
  }

  void reordered() const {
    const auto stored = given_.stored;
    const TensorInfo& info = stored->tensor.info();
    const Layout usual =
        given_.geometry.groups > 1 && stored->filter_axis == 3 ? Layout::one_hwo : Layout::ohwi;
    const bool is_weighted = sums_.stage->has_bias;
    const Layout layout = layout_or(info.layout, info.shape.rank() == 2 && is_weighted
                                                     ? Layout::oi
                                                     : (is_weighted ? usual : Layout::any));
    const Arrangements orders(info.shape, layout, {stored->filter_axis, stored->input_axis});
    for (const Arrangement& order : orders.all()) {
      Fault own =
          fault("reordered", "computes as if the weights were " + order.text, order.bits + 1);
      if (is_weighted && (order.form == "transposed" || order.text == "reversed along H and W")) {
        own.cause = "weight-layout";
      }
      propose_(with(own, [stored, source = order.source](Index filter, Index index) {
        const Index from = source(stored->position(filter, index));
        return from < 0 ? 0 : stored->codes[from] - stored->zero_points[filter];
      }));
    }
  }

  const Sums& sums_;
  const Products& given_;
  const Sample& sample_;
  const Propose& propose_;
};

}  // namespace qnpu::detail::estimate
