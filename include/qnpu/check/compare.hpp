// How two tensors differ, and where.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>
#include <vector>

#include "qnpu/check/place.hpp"
#include "qnpu/core/validate.hpp"
#include "qnpu/formats/element.hpp"

namespace qnpu {

/// With neither limit, only equal tensors pass. With both, both must hold.
struct Tolerance {
  /// The largest difference that passes.
  std::optional<double> steps = std::nullopt;
  /// The share of the elements, from 0 to 1, that may differ.
  std::optional<double> share = std::nullopt;
};

/// Where the differences sit.
enum class Pattern : std::uint8_t {
  none,
  scattered,
  everywhere,
  border,
  channels,
  tail,
  image,
  box,
  range,
  periodic
};

namespace detail {
inline constexpr const char* pattern_names[] = {"none",     "scattered", "everywhere", "border",
                                                "channels", "tail",      "image",      "box",
                                                "range",    "periodic"};
}  // namespace detail

constexpr const char* name(Pattern pattern) {
  return detail::name_at(detail::pattern_names, pattern);
}

struct Difference {
  std::int64_t position = 0;
  Dims coordinates;
  double expected = 0;
  double actual = 0;
};

/// Counts of differing elements along an axis or over the image, in at most `max_bins` bins a side.
struct HeatMap {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// The cells of the tensor along each side of a bin.
  std::int64_t bin = 1;
  std::vector<std::int64_t> counts;

  static HeatMap over(std::int64_t height, std::int64_t width, std::int64_t max_bins) {
    HeatMap map;
    map.bin = detail::divide_up(detail::larger(height, width), max_bins);
    map.rows = detail::divide_up(height, map.bin);
    map.columns = detail::divide_up(width, map.bin);
    map.counts.resize(static_cast<std::size_t>(map.rows * map.columns));
    return map;
  }

  void count(std::int64_t row, std::int64_t column) {
    ++counts[static_cast<std::size_t>(bin == 1 ? row * columns + column
                                               : row / bin * columns + column / bin)];
  }
};

/// Differences are `actual - expected`: in codes, or for floats in units of `float_step`.
struct Comparison {
  static constexpr int histogram_reach = 8;
  static constexpr std::size_t listed = 8;

  std::int64_t elements = 0;
  std::int64_t mismatches = 0;
  /// The largest finite double where only one side is a number.
  double max_abs_diff = 0;
  /// Entry `histogram_reach + d` counts the differences of d steps, rounded away from zero. The two
  /// ends also count all beyond them.
  std::array<std::int64_t, 2 * histogram_reach + 1> histogram = {};
  std::vector<Difference> first;
  Pattern pattern = Pattern::none;
  Place place;
  /// Both are empty when nothing differs. The channel map has one row.
  HeatMap by_position;
  HeatMap by_channel;
  /// The engine could have given each differing element too. Where it could have given only some,
  /// those are counted as equal.
  bool is_close = false;
  /// False for floats that come with no step, so that no number of steps lets a difference pass.
  bool has_step = true;

  bool passes(const Tolerance& tolerance = {}) const {
    const double allowed = tolerance.share.value_or(1) * static_cast<double>(elements);
    return mismatches == 0 || ((tolerance.steps ? has_step : tolerance.share.has_value()) &&
                               static_cast<double>(mismatches) <= allowed &&
                               max_abs_diff <= tolerance.steps.value_or(detail::highest<double>));
  }
};

/// Any tensor read as images: the channels are the layout's C or else the last axis, the width is
/// the axis before them, and in rank 3 and above the height is the one before that.
struct Grid {
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t channels = 1;
  bool channels_first = false;

  explicit Grid(const TensorInfo& tensor) : channels_first(axis_of(tensor.layout, 'C') == 1) {
    const Shape& shape = tensor.shape;
    const int last = shape.rank() - (channels_first ? 1 : 2);
    channels = channels_first ? shape[1] : shape.last();
    width = last >= 0 ? shape[last] : 1;
    height = last >= 1 ? shape[last - 1] : 1;
    depth_ = channels_first ? shape.product(2, shape.rank()) : 1;
  }

  std::int64_t channel(std::int64_t position) const { return position / depth_ % channels; }
  std::int64_t column(std::int64_t position) const { return pixel(position) % width; }
  std::int64_t row(std::int64_t position) const { return pixel(position) / width % height; }

  /// The first channel past the last whole block, or `channels` where there is no such tail.
  std::int64_t tail_start(std::int64_t block) const {
    return channels > block ? channels / block * block : channels;
  }

 private:
  std::int64_t pixel(std::int64_t position) const {
    return channels_first ? position : position / channels;
  }

  std::int64_t depth_ = 1;
};

/// NaN equals NaN, and the two zeros are equal.
constexpr bool same_value(double one, double other) {
  using detail::is_nan;
  return is_nan(one) || is_nan(other) ? is_nan(one) && is_nan(other) : one == other;
}

namespace detail {

/// Calls `visit(position, expected, actual, difference)` for each element that differs.
template <class Visitor>
void for_each_difference(const AnyConstView& expected, const AnyConstView& actual,
                         Visitor&& visit) {
  // A multiple of 8, so that a chunk of packed elements starts on a byte.
  constexpr std::int64_t chunk = 256;
  const DType dtype = expected.dtype;
  const auto* wanted = static_cast<const unsigned char*>(expected.data);
  const auto* got = static_cast<const unsigned char*>(actual.data);
  for (std::int64_t start = 0, count = expected.elements(); start < count; start += chunk) {
    const std::int64_t stop = smaller(start + chunk, count);
    const std::int64_t first = bytes_of(dtype, start);
    if (std::memcmp(wanted + first, got + first,
                    static_cast<std::size_t>(bytes_of(dtype, stop) - first)) == 0) {
      continue;
    }
    if (is_8_bit(dtype)) {
      // Most tensors are these, and asking the type's row for each element would take most of the
      // time.
      const int flip = dtype == DType::int8 ? 128 : 0;
      for (std::int64_t i = start; i < stop; ++i) {
        if (wanted[i] != got[i]) {
          const double one = (wanted[i] ^ flip) - flip;
          const double other = (got[i] ^ flip) - flip;
          visit(i, one, other, other - one);
        }
      }
      continue;
    }
    for (std::int64_t i = start; i < stop; ++i) {
      if (read_bits(dtype, wanted, i) == read_bits(dtype, got, i)) {
        continue;
      }
      const double one = read_value(dtype, wanted, i);
      const double other = read_value(dtype, got, i);
      if (!is_float(dtype)) {
        // Neighbouring 64-bit values beyond 2^53 are equal as doubles.
        const auto gap =
            static_cast<std::int64_t>(read_bits(dtype, got, i) - read_bits(dtype, wanted, i));
        const bool is_near = bits_of(dtype) == 64 && other - one < 0x1p53 && one - other < 0x1p53;
        visit(i, one, other, is_near ? static_cast<double>(gap) : other - one);
      } else if (!same_value(one, other)) {
        visit(i, one, other, is_finite(one) && is_finite(other) ? other - one : highest<double>);
      }
    }
  }
}

/// What the differences have in common, gathered one at a time.
class PatternFinder {
 public:
  explicit PatternFinder(const Grid& grid) : grid_(grid), lowest_channel_(grid.channels) {}

  void add(std::int64_t row, std::int64_t column, std::int64_t channel) {
    lowest_channel_ = smaller(lowest_channel_, channel);
    const auto inset = [](std::int64_t at, std::int64_t extent) {
      return extent == 1 ? highest<std::int32_t> : smaller(at, extent - 1 - at);
    };
    deepest_ = larger(deepest_, smaller(inset(row, grid_.height), inset(column, grid_.width)));
  }

  Pattern pattern(const Comparison& found, const Shape& shape) const {
    const bool is_image = shape.rank() >= 3;
    const std::int64_t tail = grid_.channels - lowest_channel_;
    for (const std::int64_t block : {8, 16}) {
      if (lowest_channel_ == grid_.tail_start(block) && is_no_chance(found, tail, grid_.channels)) {
        return Pattern::tail;
      }
    }
    const Pattern region = region_of(found, shape);
    // An outermost row or column is told as the border, since padding is the likely cause.
    const bool is_edge =
        region == Pattern::box && deepest_ == 0 && grid_.height > 1 &&
        found.place.box_elements() >= smaller(grid_.height, grid_.width) * grid_.channels;
    if (region != Pattern::none && !is_edge) {
      return region;
    }
    const auto inner = [&](std::int64_t extent) {
      return extent == 1 ? 1 : larger<std::int64_t>(extent - 2 * (deepest_ + 1), 0);
    };
    const std::int64_t area = grid_.height * grid_.width;
    if (is_image && deepest_ < widest_border &&
        is_no_chance(found, area - inner(grid_.height) * inner(grid_.width), area)) {
      return Pattern::border;
    }
    std::int64_t touched = 0;
    for (const std::int64_t count : found.by_channel.counts) {
      touched += count > 0 ? 1 : 0;
    }
    if (2 * touched <= found.by_channel.columns && found.mismatches >= 4 * touched) {
      return Pattern::channels;
    }
    if (found.place.period != 0) {
      return Pattern::periodic;
    }
    return found.mismatches < 32 && 2 * found.mismatches < found.elements ? Pattern::scattered
                                                                          : Pattern::everywhere;
  }

 private:
  static constexpr std::int64_t widest_border = 4;

  /// A box that only leaves out channels is no region.
  Pattern region_of(const Comparison& found, const Shape& shape) const {
    const Place& place = found.place;
    const int channel_axis = grid_.channels_first ? 1 : shape.rank() - 1;
    const std::int64_t range = place.last - place.first + 1;
    const std::int64_t box = place.box_elements();
    const auto is_region = [&](std::int64_t size) {
      // Two elements are spent on the region's ends.
      return 2 * size <= found.elements && is_no_chance(found, size, found.elements, 2);
    };
    if (shape.rank() < 2 || box > range) {
      return is_region(range) ? Pattern::range : Pattern::none;
    }
    const std::int64_t channels = place.high[channel_axis] - place.low[channel_axis] + 1;
    if (!is_region(box / channels * grid_.channels)) {
      return Pattern::none;
    }
    const bool fills_image =
        shape.rank() == 4 && place.low[0] == place.high[0] && 2 * box * shape[0] > found.elements;
    return fills_image ? Pattern::image : Pattern::box;
  }

  /// Whether random differences would all fall in this share less than once in a thousand times.
  static bool is_no_chance(const Comparison& found, std::int64_t part, std::int64_t whole,
                           std::int64_t spent = 0) {
    double chance = 1;
    for (std::int64_t i = spent;
         i < smaller<std::int64_t>(found.mismatches, 1000) && chance >= 1e-3; ++i) {
      chance *= static_cast<double>(part) / static_cast<double>(whole);
    }
    return chance < 1e-3;
  }

  Grid grid_;
  std::int64_t lowest_channel_;
  std::int64_t deepest_ = 0;
};

}  // namespace detail

/// Compares two dense tensors of one type and shape. The layout is that of `expected`.
/// Without `locates` it only counts, and leaves the maps, the place and the pattern empty.
inline Result<Comparison> compare(const AnyConstView& expected, const AnyConstView& actual,
                                  double float_step = 1, bool locates = true) {
  using namespace detail;
  QNPU_TRY(check_info("compare", "the expected tensor",
                      {expected.dtype, expected.shape, {}, expected.layout}));
  QNPU_TRY(check_dense_view("compare", "the expected tensor", expected, expected.shape));
  QNPU_TRY(check_dtype("compare", "the actual tensor", actual.dtype, expected.dtype));
  QNPU_TRY(check_dense_view("compare", "the actual tensor", actual, expected.shape));
  constexpr int reach = Comparison::histogram_reach;
  const double step = is_float(expected.dtype) ? float_step : 1;
  const Grid grid(expected);
  PatternFinder finder(grid);
  PlaceFinder places(expected.shape);
  Comparison found;
  found.elements = expected.elements();
  for_each_difference(
      expected, actual, [&](std::int64_t position, double wanted, double got, double gap) {
        if (found.mismatches++ == 0 && locates) {
          found.by_position = HeatMap::over(grid.height, grid.width, 128);
          found.by_channel = HeatMap::over(1, grid.channels, 4096);
        }
        if (found.first.size() < Comparison::listed) {
          found.first.push_back({position, coordinates_of(position, expected.shape), wanted, got});
        }
        const double size = gap == highest<double> ? gap : (gap < 0 ? -gap : gap) / step;
        found.max_abs_diff = larger(found.max_abs_diff, size);
        const auto whole = static_cast<int>(smaller<double>(size, reach));
        const int bucket = whole < reach && whole < size ? whole + 1 : whole;
        ++found.histogram[static_cast<std::size_t>(gap < 0 ? reach - bucket : reach + bucket)];
        if (!locates) {
          return;
        }
        const std::int64_t row = grid.row(position);
        const std::int64_t column = grid.column(position);
        const std::int64_t channel = grid.channel(position);
        found.by_position.count(row, column);
        found.by_channel.count(0, channel);
        finder.add(row, column, channel);
        places.add(position);
      });
  found.histogram[reach] = found.elements - found.mismatches;
  if (found.mismatches > 0 && locates) {
    found.place = places.place();
    found.place.first_byte =
        bytes_of(expected.dtype, found.place.first + 1) - bytes_of(expected.dtype, 1);
    found.place.last_byte = bytes_of(expected.dtype, found.place.last + 1) - 1;
    found.pattern = finder.pattern(found, expected.shape);
  }
  return found;
}

}  // namespace qnpu
