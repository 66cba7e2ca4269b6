// Other windows than the given ones: their padding, their zero point and their geometry.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "qnpu/check/estimate/sample.hpp"

namespace qnpu::detail::estimate {

class WindowCandidates {
 public:
  WindowCandidates(const Sums& sums, const Sample& sample, const Propose& propose)
      : sums_(sums), given_(*sums.products), sample_(sample), propose_(propose) {}

  void run() const {
    const ConvGeometry& geometry = given_.geometry;
    if (!given_.pool) {
      zero_points();
      other_signedness();
      running_sums();
      wrapping_sums();
    }
    if (geometry.is_matrix) {
      return;
    }
    if (!geometry.is_transposed && given_.padder.fill == Padder::Fill::nothing) {
      paddings();
    }
    geometries();
    if (given_.pool) {
      vary("window", [](ConvGeometry& own) -> Size2& { return own.filter.size; });
    }
    if (geometry.groups > 1 && geometry.outputs_per_group() > 1) {
      add({"attribute", "groups",
           "The kernel deals its filters out to the groups in turn: neighbouring filters share a "
           "group.",
           4},
          [](Products& own) { own.interleaves_groups = true; });
    }
  }

 private:
  template <class Change>
  Sums changed(const Fault& fault, Change change) const {
    Products own = given_;
    change(own);
    return sums_.with(std::move(own), fault);
  }

  template <class Change>
  void add(const Fault& fault, Change change) const {
    propose_(changed(fault, change));
  }

  void zero_points() const {
    const Index given = given_.zero_point;
    const auto with = [&](Index used) {
      return changed(zero_point_fault("input", "the input", used, given),
                     [&](Products& own) { own.zero_point = static_cast<std::int32_t>(used); });
    };
    for (const Index used : values_near(given, 1, sample_.multiples_of(with(given + 1)),
                                        {0, -given, given + 128, given - 128})) {
      propose_(with(used));
    }
  }

  void other_signedness() const {
    const DType dtype = sums_.trial->call.inputs[0].info().dtype;
    // The copy of the input is not worth making beside another fault.
    if (!is_8_bit(dtype) || !sums_.faults.empty()) {
      return;
    }
    Codes codes = *given_.input;
    for (std::int32_t& code : codes) {
      code = dtype == DType::int8 ? code & 255 : (code ^ 128) - 128;
    }
    add(input_signedness_fault(),
        [&](Products& own) { own.input = std::make_shared<const Codes>(std::move(codes)); });
  }

  void running_sums() const {
    for (int bits = 14; bits <= 20; ++bits) {
      const std::string width = std::to_string(bits);
      add({"accumulator", width + "-bit-running",
           "The running sum saturates in " + width + " bits after each product: widen it.",
           bits == 16 ? 5.0 : 8.0},
          [bits](Products& own) { own.running_bits = bits; });
    }
  }

  /// The stage finds a narrow accumulator by itself. But one that wraps hides any other fault until
  /// it is undone.
  void wrapping_sums() const {
    for (const bool is_before_bias : {false, true}) {
      Stage stage = *sums_.stage;
      for (Channel& channel : stage.channels) {
        channel.narrow(16, /*wrapping=*/true, is_before_bias);
      }
      Sums own = sums_.with(given_, accumulator_fault(16, /*wraps=*/true, is_before_bias));
      own.stage = std::make_shared<const Stage>(std::move(stage));
      propose_(own);
    }
  }

  void paddings() const {
    using Fill = Padder::Fill;
    using Side = Padder::Side;
    static constexpr std::pair<unsigned, const char*> places[] = {
        {Side::all_sides, ""},
        {Side::left | Side::right, " on the left and right"},
        {Side::top | Side::bottom, " above and below"},
        {Side::top | Side::left, " above and on the left"},
        {Side::bottom | Side::right, " below and on the right"},
        {Side::top, " above"},
        {Side::bottom, " below"},
        {Side::left, " on the left"},
        {Side::right, " on the right"}};
    static constexpr std::pair<Fill, const char*> fills[] = {
        {Fill::edge, "the edge's pixels"},
        {Fill::mirror, "a mirror image"},
        {Fill::symmetric, "a mirror image that repeats the edge"},
        {Fill::wrap, "the opposite edge"},
        {Fill::next_row, "the neighbouring row, as it lies in memory"},
        {Fill::next_image, "the neighbouring row or image, as it lies in memory"}};
    const Index zero_point = given_.zero_point;
    const DType dtype = sums_.trial->call.inputs[0].info().dtype;
    const std::string remedy =
        given_.pool ? ": leave the padding out."
                    : ": pad with the input's zero point, " + std::to_string(zero_point) + ".";
    for (const auto& place : places) {
      const auto with = [&](Fill fill, Index code, const std::string& text, double bits) {
        return changed({"pad-value", fill == Fill::constant ? "constant" : "image",
                        ("The kernel pads with " + text).append(place.second).append(remedy),
                        bits + (place.first == Padder::all_sides ? 0 : 3)},
                       [&](Products& own) {
                         own.padder = {fill, place.first, static_cast<std::int32_t>(code)};
                       });
      };
      const auto constant = [&](Index code) {
        return with(Fill::constant, code, "the code " + std::to_string(code), code == 0 ? 2 : 8);
      };
      for (const auto& [fill, text] : fills) {
        propose_(with(fill, 0, text, 4));
      }
      constexpr Index step = 32;
      const List<double> multiples = sample_.multiples_of(constant(zero_point + step));
      List<Index> likely = {0, lowest_code(dtype), highest_code(dtype)};
      if (given_.pool) {
        likely.push_back(sample_.first_wrong_code());
        propose_(constant(zero_point));
      }
      // Beside another fault the estimate is rough. In a pool it is of little use, and trying every
      // code is cheap.
      for (const Index code : values_near(zero_point, step, multiples, {})) {
        if (place.first == Padder::all_sides) {
          likely.insert(likely.end(), {code - 2, code + 2});
        }
      }
      const bool tries_all = given_.pool && is_8_bit(dtype) && place.first == Padder::all_sides;
      for (Index code = lowest_code(dtype); tries_all && code < highest_code(dtype); ++code) {
        likely.push_back(code);
      }
      for (const Index code : values_near(zero_point, step, multiples, likely)) {
        propose_(constant(code));
      }
    }
  }

  static std::string size_text(Size2 size) {
    return std::to_string(size.height) + "x" + std::to_string(size.width);
  }

  /// The output keeps its shape. The window starts where it did, at the corner, or centred anew.
  template <class Member>
  void vary(const char* key, Member member) const {
    ConvGeometry geometry = given_.geometry;
    const Size2 given = member(geometry);
    std::vector<Size2> sizes = {{given.width, given.height},
                                {given.height + 1, given.width + 1},
                                {given.height - 1, given.width - 1}};
    for (const Index value : {1, 2, 3}) {
      sizes.insert(sizes.end(), {{value, value}, {value, given.width}, {given.height, value}});
    }
    for (auto size = sizes.begin(); size != sizes.end(); ++size) {
      if (*size == given || size->height < 1 || size->width < 1 ||
          std::find(sizes.begin(), size, *size) != size) {
        continue;
      }
      member(geometry) = *size;
      const Result<Padding> centred =
          resolve_padding(PaddingMode::same, geometry.input.size(),
                          {geometry.filter.size, geometry.stride, geometry.dilation});
      for (const Padding& padding :
           {given_.geometry.padding, Padding{}, centred ? *centred : Padding{}}) {
        geometry.padding = padding;
        add({"attribute", key,
             std::string("The kernel uses the ") + key + " " + size_text(*size) +
                 ": it should be " + size_text(given) + ".",
             5},
            [&](Products& own) { own.geometry = geometry; });
      }
    }
  }

  void geometries() const {
    vary("stride", [](ConvGeometry& own) -> Size2& { return own.stride; });
    if (given_.geometry.filter.size.area() > 1) {
      vary("dilation", [](ConvGeometry& own) -> Size2& { return own.dilation; });
    }
    const Padding given = given_.geometry.padding;
    const auto nearby = [](Index before, Index after) {
      return distinct({0, after, before - 1, before, before + 1});
    };
    for (const Index top : nearby(given.top, given.bottom)) {
      for (const Index left : nearby(given.left, given.right)) {
        const bool is_side = (top == given.bottom || top == given.top) &&
                             (left == given.right || left == given.left);
        add({is_side ? "pad-side" : "attribute", is_side ? "" : "padding",
             "The kernel pads " + std::to_string(top) + " rows above and " + std::to_string(left) +
                 " columns on the left: there are " + std::to_string(given.top) + " and " +
                 std::to_string(given.left) + ".",
             is_side ? 2.0 : 6.0},
            [&](Products& own) {
              own.geometry.padding.top = top;
              own.geometry.padding.left = left;
            });
      }
    }
  }

  const Sums& sums_;
  const Products& given_;
  const Sample& sample_;
  const Propose& propose_;
};

}  // namespace qnpu::detail::estimate
