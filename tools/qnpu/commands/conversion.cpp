#include "commands/conversion.hpp"

#include <algorithm>

#include "common.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/elements.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/io/names.hpp"
#include "qnpu/layout.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu::tool {
namespace {

/// A named layout, or one of the padded forms that a dump can have.
struct FileLayout {
  /// For a padded layout, the order that its extents are given in: the one its name starts with.
  Layout plain = Layout::any;
  DumpFormat padded;
  std::string text;

  FileLayout(const char* option, const std::string& given) : text(layout_spelling(given)) {
    padded.option = option;
    if (const std::optional<Layout> named = parse_layout(text)) {
      plain = *named;
      return;
    }
    plain = text[1] == 'C' ? Layout::nchw : Layout::nhwc;
    try {
      padded.set_layout(text);
    } catch (const BadInput& error) {
      refuse(error.what(), ", NDHWC, NCDHW, OHWI, HWIO, OIHW, IOHW, HWIM, 1HWO, OI, IO");
    }
  }

  bool is_padded() const { return padded.has_order(); }
};

/// A list of numbers on the command line, which `dtype` must hold.
Tensor numbers_of(const char* option, const std::string& text, DType dtype) {
  return within(option, [&] {
    const Tensor values = parse_text_dump(text).values;
    if (values.elements() == 0) {
      refuse(excerpt(text), " holds no number");
    }
    if (const std::optional<std::int64_t> misfit = first_misfit(values, dtype)) {
      refuse(values.get(*misfit), " is not a value of ", name(dtype));
    }
    return cast_elements(values, dtype);
  });
}

Shape shape_named(const std::string& text) {
  const Shape shape = within("--shape", [&] { return parse_dims(text); });
  require(check_shape("--shape", "the shape", shape));
  return shape;
}

class DumpConverter {
 public:
  DumpConverter(const Conversion& given, const Options& options)
      : given_(given),
        options_(options),
        from_("-", given.from.layout),
        to_("--to", given.to.layout) {}

  Converted run() const {
    Dump dump = read_source();
    const Tensor& source = dump.tensor;
    const Tensor wanted = wanted_values(source.info());
    if (!given_.axis.empty() && !source.info().quant.is_list() && !wanted.info().quant.is_list()) {
      refuse("--axis is for a list of scales or zero points");
    }
    const bool recodes = needs_arithmetic(source.info(), wanted.info());
    Converted result =
        arranged(recodes ? recoded(source, wanted) : source, wanted.info(), dump.note);
    result.is_requantized = recodes && has_new_parameters();
    return result;
  }

 private:
  bool has_new_parameters() const {
    return !given_.to.scale.empty() || !given_.to.zero_point.empty();
  }

  Layout source_order() const {
    if (from_.text.empty() && !to_.text.empty()) {
      refuse("--to-layout needs --layout, the layout that the file is in");
    }
    return from_.plain;
  }

  DType source_type(const Stored& stored) const {
    if (!given_.from.type.empty()) {
      return within("--type", [&] { return unpacked_dtype_named(given_.from.type); });
    }
    const DType held = stored.values.info().dtype;
    if (stored.form != Stored::Form::array) {
      refuse(given_.file, " does not say its element type: give --type");
    }
    if (held == DType::float16) {
      return DType::float32;
    }
    if (!visit_any_dtype("", held, [](auto) { return Status{}; })) {
      refuse(given_.file, " holds ", name(held), ": give --type, such as float32 or int32");
    }
    return held;
  }

  Shape source_shape(const Stored& stored, DType dtype, Layout order) const {
    Shape shape = stored.values.info().shape;
    if (!given_.shape.empty()) {
      shape = shape_named(given_.shape);
    } else if (from_.is_padded()) {
      refuse("a file in ", from_.text, " needs --shape, the tensor's ", name(order),
             " extents without padding");
    } else if (stored.form != Stored::Form::array && order != Layout::any) {
      refuse(given_.file, " does not say its shape: give --shape");
    } else if (stored.form == Stored::Form::bytes) {
      shape = {shape[0] / size_of(dtype)};
    } else if (stored.form == Stored::Form::hex && size_of(dtype) > 1) {
      refuse(given_.file, " may hold bytes or whole elements: give --shape");
    }
    const bool lacks_batch = name(order)[0] == 'N' && shape.rank() + 1 == rank_of(order);
    return lacks_batch ? require(pad_to_rank(shape, rank_of(order))) : shape;
  }

  int list_axis(const TensorInfo& tensor) const {
    if (!given_.axis.empty()) {
      return static_cast<int>(numbers_of("--axis", given_.axis, DType::int16).get(0));
    }
    const int axis = tensor.layout == Layout::hwim
                         ? 3
                         : std::max(axis_of(tensor.layout, 'C'), axis_of(tensor.layout, 'O'));
    if (axis < 0) {
      refuse("a list of scales or zero points needs --axis, or a --layout that names the channels");
    }
    return axis;
  }

  /// `info` with these parameters, in a description that owns their lists.
  Tensor with_quant(TensorInfo info, const std::string& prefix, const std::string& scale,
                    const std::string& zero_point) const {
    const std::string scale_option = prefix + "-scale";
    const std::string zero_point_option = prefix + "-zero-point";
    if (scale.empty()) {
      if (!zero_point.empty()) {
        refuse(zero_point_option, " needs ", scale_option);
      }
      return Tensor(info);
    }
    const Tensor scales = numbers_of(scale_option.c_str(), scale, DType::float32);
    const Tensor zero_points =
        numbers_of(zero_point_option.c_str(), zero_point.empty() ? "0" : zero_point, DType::int32);
    const bool has_lists = scales.elements() > 1 || zero_points.elements() > 1;
    info.quant = QuantParams::per_channel(
        has_lists ? list_axis(info) : 0, static_cast<const float*>(scales.data()),
        scales.elements(), static_cast<const std::int32_t*>(zero_points.data()),
        zero_points.elements());
    if (!has_lists) {
      info.quant = {info.quant.scale(), info.quant.zero_point()};
    }
    require(check_info("convert", "the tensor", info));
    return Tensor(info);
  }

  /// The size of a raw file, where the options settle it. It tells bytes from text that they spell.
  std::int64_t raw_size() const {
    if (given_.shape.empty() || given_.from.type.empty() || from_.is_padded()) {
      return -1;
    }
    return checked_bytes({source_type({}), shape_named(given_.shape)});
  }

  Dump read_source() const {
    const Layout order = source_order();
    const Stored stored = read_stored(given_.file, raw_size());
    const DType dtype = source_type(stored);
    const TensorInfo info{dtype, source_shape(stored, dtype, order), {}, order};
    require(check_info("convert", "the tensor", info));
    const Tensor declared = is_float(dtype)
                                ? Tensor(info)
                                : with_quant(info, "-", given_.from.scale, given_.from.zero_point);

    DumpFormat format = from_.padded;
    format.is_real = given_.is_real;
    format.is_bits = given_.is_bits;
    if (stored.form != Stored::Form::array && stored.values.elements() == 0) {
      refuse(given_.file, ": it holds no elements");
    }
    Dump dump = within(given_.file, [&] { return conform(stored, declared.info(), format); });
    // With no shape to count against, a lost row would go unseen.
    if (given_.shape.empty() && !stored.skipped.empty()) {
      refuse(given_.file, ": ", stored.skipped, "; if it is one, give --shape");
    }
    format.require_used();
    dump.note += (dump.note.empty() || dump.doubt.empty() ? "" : "; ") + dump.doubt;
    return dump;
  }

  /// The type and parameters to write, still in the source's layout.
  Tensor wanted_values(const TensorInfo& source) const {
    const Conversion::Side& from = given_.from;
    const Conversion::Side& to = given_.to;
    TensorInfo info{source.dtype, source.shape, {}, source.layout};
    if (!to.type.empty()) {
      info.dtype = within("--to-type", [&] { return unpacked_dtype_named(to.type); });
    }
    const bool states_target = has_new_parameters();
    const bool states_source = !from.scale.empty() || !from.zero_point.empty();
    if (is_float(info.dtype)) {
      if (states_target || (is_float(source.dtype) && states_source)) {
        refuse("float32 has no scale or zero point: give --to-type, such as int8");
      }
      if (is_integer(source.dtype) && from.scale.empty()) {
        refuse("to dequantize ", name(source.dtype), ", give --scale and --zero-point");
      }
      return Tensor(info);
    }
    if (is_float(source.dtype)) {
      // Only one side has codes, so either pair of options can only mean those.
      if (states_target == states_source) {
        refuse("to quantize float32, give --to-scale and --to-zero-point, and no others");
      }
      const Conversion::Side& stated = states_target ? to : from;
      return with_quant(info, states_target ? "--to" : "-", stated.scale, stated.zero_point);
    }
    if (states_target) {
      if (from.scale.empty()) {
        refuse("to requantize, give the file's own --scale and --zero-point too");
      }
      return with_quant(info, "--to", to.scale.empty() ? from.scale : to.scale, to.zero_point);
    }
    const bool flips = is_8_bit(source.dtype) && is_8_bit(info.dtype) && source.dtype != info.dtype;
    const std::int32_t step = info.dtype == DType::uint8 ? 128 : -128;
    std::vector<std::int32_t> zero_points;
    for (std::int64_t i = 0; i < source.quant.zero_point_count(); ++i) {
      zero_points.push_back(source.quant.zero_point(i) + (flips ? step : 0));
    }
    info.quant = source.quant.is_list()
                     ? QuantParams::per_channel(source.quant.axis(), source.quant.scales(),
                                                source.quant.scale_count(), zero_points.data(),
                                                source.quant.zero_point_count())
                 : source.quant.empty() ? QuantParams()
                                        : source.quant.with_zero_point(zero_points[0]);
    return Tensor(info);
  }

  /// Whether the values change in a way that `convert` does not offer.
  static bool needs_arithmetic(const TensorInfo& from, const TensorInfo& to) {
    detail::ValueRule rule;
    return is_integer(from.dtype) && is_integer(to.dtype) &&
           !detail::choose_value_rule("", from, to, true, rule);
  }

  /// With new parameters the codes are requantized, and otherwise they keep their values.
  Tensor recoded(const Tensor& source, const Tensor& wanted) const {
    if (has_new_parameters()) {
      const Case call{Requantize{}, {source}, {wanted}, options_.engine};
      return require(run_case(call, {options_.isa, options_.executor}))[0];
    }
    const DType dtype = wanted.info().dtype;
    if (const std::optional<std::int64_t> misfit = first_misfit(source, dtype)) {
      refuse("element ", *misfit, " is ", source.get(*misfit), ", which ", name(dtype),
             " cannot hold; to requantize, give --scale and --to-scale");
    }
    return cast_elements(source, dtype).described_as(wanted.info());
  }

  Converted arranged(const Tensor& values, TensorInfo info, const std::string& note) const {
    if (given_.multiplier != 1 && to_.plain != Layout::hwim) {
      refuse("--multiplier is for --to-layout HWIM");
    }
    if (!to_.is_padded()) {
      if (given_.fill != 0) {
        refuse("--fill is for a --to-layout that has padding");
      }
      info = require(converted_info(info, layout_or(to_.plain, info.layout), given_.multiplier));
      checked_bytes(info);
      Tensor stored = require(Tensor::allocate(info));
      require(convert(values.view(), stored.mutable_view(), options_));
      return {stored, stored, name(info.layout), note};
    }
    info = require(converted_info(info, to_.plain));
    const std::int64_t channels = info.shape[axis_of(info.layout, 'C')];
    const int multiple = to_.padded.channel_multiple;
    const BlockedLayout blocks =
        to_.padded.blocked ? *to_.padded.blocked
                           : BlockedLayout::channel_blocks(detail::saturate<int>(
                                 detail::round_up(std::max<std::int64_t>(channels, 1), multiple)));
    TensorInfo filed{info.dtype, require(blocked_shape(info, blocks))};
    if (multiple > 0) {
      filed.shape = {filed.shape[0], filed.shape[2], filed.shape[3], filed.shape[4]};
    }
    checked_bytes(filed);
    Tensor stored = require(Tensor::allocate(filed));
    const AnyView buffer(stored.data(), info, stored.elements());
    require(convert(values.view(), blocked(buffer, blocks, given_.fill), options_));
    return {stored, Tensor(info), to_.text, note};
  }

  const Conversion& given_;
  Options options_;
  FileLayout from_;
  FileLayout to_;
};

}  // namespace

Converted convert_dump(const Conversion& conversion, const Options& options) {
  return DumpConverter(conversion, options).run();
}

}  // namespace qnpu::tool
