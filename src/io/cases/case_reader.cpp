#include "cases/case_reader.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cases/engine_json.hpp"
#include "cases/inline_tensor.hpp"
#include "cases/json_fields.hpp"
#include "cases/stray_keys.hpp"
#include "qnpu/check/output_layout.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/io/names.hpp"

namespace qnpu::io {
namespace {

Operator operator_named(const std::string& text) {
  const std::optional<Operator> op = parse_operator(text);
  if (!op) {
    refuse("unknown op ", excerpt(text), "; the operators are ", names_of(all_operators()));
  }
  return *op;
}

/// The axis that a list of scales follows where the case names none.
int implied_axis(const Operator& op, bool is_weights, const TensorInfo& tensor) {
  if (tensor.shape.rank() <= 1) {
    return 0;
  }
  const std::optional<Result<Filter>> filter = is_weights ? filter_of(op, tensor) : std::nullopt;
  if (!filter) {
    refuse("a list of scales or zero points needs the key \"axis\"");
  }
  return require(*filter).output_axis;
}

/// Reads one case: the operator, then every description, and the elements last of all.
class CaseParser {
 public:
  CaseParser(const Path& path, const CaseReading& reading, CaseEntry& entry)
      : folder_(path.parent_path()), reading_(reading), entry_(entry) {}

  Case parse(const Json& json) {
    JsonFields fields(json, call_.lists);
    if (const Json* label = fields.find("name")) {
      entry_.name = label->is_string() ? label->get<std::string>() : json_excerpt(*label);
    }
    read_operator(fields);
    refuse_stray_keys(json, attributes_of(call_.op));
    read_engine(fields);
    const Json& inputs = tensor_list(fields, "inputs", true);
    const Json& outputs = tensor_list(fields, "outputs", reading_.data != CaseData::none);
    for_each_tensor(inputs, "inputs", [&](const Json& tensor, std::size_t index) {
      const Role role = index == 1 ? Role::second_input : Role::other;
      call_.inputs.push_back(is_left_out(tensor, index) ? Tensor(no_tensor)
                                                        : describe(tensor, role));
    });
    for_each_tensor(outputs, "outputs", [&](const Json& tensor, std::size_t /*index*/) {
      call_.outputs.push_back(
          describe(tensor, outputs.size() == 1 ? Role::only_output : Role::other));
    });
    if (reading_.data == CaseData::none) {
      return call_;
    }
    require(check_arity(call_.op, inputs.size(), outputs.size()));
    if (!assumed_weight_layout().empty()) {
      require(define_case(call_).status());
    }
    budget_.add_work(call_);
    for_each_tensor(inputs, "inputs", [&](const Json& tensor, std::size_t index) {
      if (!tensor.is_null()) {
        call_.inputs[index] = filled(tensor, call_.inputs[index].info(), {});
      }
    });
    for_each_tensor(outputs, "outputs", [&](const Json& tensor, std::size_t index) {
      if (reading_.data == CaseData::all) {
        fill_output(tensor, index);
      } else if (const std::optional<Path> file = file_in(tensor)) {
        protect_file(file_of(*file));
      }
    });
    return call_;
  }

  /// A clause for a refusal, where the weights name no layout and do not fit in the usual one.
  std::string assumed_weight_layout() const {
    if (call_.inputs.size() < 2 || call_.inputs[1].info().layout != Layout::any) {
      return {};
    }
    const TensorInfo& weights = call_.inputs[1].info();
    const std::optional<Result<Filter>> filter = filter_of(call_.op, weights);
    if (!filter || !*filter) {
      return {};
    }
    const Result<Shape> shape = infer_shape(call_.op, views_of(call_.inputs));
    const auto is_other_size = [&](const Tensor& output) {
      return output.elements() != shape->elements();
    };
    if (shape && check_info("", "", weights) &&
        std::none_of(call_.outputs.begin(), call_.outputs.end(), is_other_size)) {
      return {};
    }
    const char* usual = weights.shape.rank() == 2     ? "OI"
                        : (*filter)->output_axis == 0 ? "OHWI"
                                                      : "1HWO";
    return joined("; the weights name no \"layout\", so ", usual, " was assumed");
  }

 private:
  /// The second input is the weights, where the operator has any.
  enum class Role { second_input, only_output, other };

  bool is_left_out(const Json& tensor, std::size_t index) const {
    const Port& port = port_at(info_of(call_.op).signature.inputs, index);
    if (tensor.is_null() && !port.is(Port::optional)) {
      refuse(port.role, " cannot be left out");
    }
    return tensor.is_null();
  }

  void read_operator(JsonFields& fields) {
    std::string op;
    if (!fields.optional("op", op)) {
      refuse("the key \"op\" is missing");
    }
    call_.op = operator_named(op);
    const Json none = Json::object();
    const Json* given = fields.find("attrs");
    within("attrs of " + op, [&] {
      JsonFields(given != nullptr ? *given : none, call_.lists).attributes(attributes_of(call_.op));
    });
  }

  void read_engine(JsonFields& fields) {
    std::string text;
    if (const Json* rows = fields.find("engine"); rows != nullptr && rows->is_object()) {
      call_.engine = within("engine", [&] { return engine_from_json(*rows); });
    } else if (fields.optional("engine", text)) {
      call_.engine = engine_named(text);
    }
    call_.engine = reading_.engine.value_or(call_.engine);
    if (fields.optional("rounding", text)) {
      entry_.rounding = rounding_named(text);
    }
    entry_.rounding = reading_.rounding ? reading_.rounding : entry_.rounding;
    if (entry_.rounding) {
      call_.engine = call_.engine.with_rounding(*entry_.rounding);
    }
  }

  static const Json& tensor_list(JsonFields& fields, const char* key, bool is_required) {
    static const Json none = Json::array();
    const Json* list = fields.find(key);
    if (list == nullptr && !is_required) {
      return none;
    }
    if (list == nullptr || !list->is_array()) {
      refuse("the key \"", key, "\" must hold a list of tensors");
    }
    if (list->size() > max_entries) {
      refuse(key, ": ", list->size(), " tensors exceed the limit of ", max_entries);
    }
    return *list;
  }

  static void for_each_tensor(const Json& list, const char* key,
                              const std::function<void(const Json&, std::size_t)>& visit) {
    for (std::size_t i = 0; i < list.size(); ++i) {
      within(key + ('[' + std::to_string(i) + ']'), [&] { visit(list[i], i); });
    }
  }

  /// The type and shape of a tensor's .npy file or .npz member.
  std::optional<TensorInfo> array_in(const Json& tensor) {
    const std::optional<Path> file = file_in(tensor);
    const std::string extension = file ? extension_of(file_of(*file)) : "";
    if (extension != ".npy" && extension != ".npz") {
      return std::nullopt;
    }
    return read_stored(*file).values.info();
  }

  /// An array with fewer axes may be squeezed or flat, and one in a declared order has other
  /// extents. Any other knows best, since it can be in either layout or of a chosen size.
  Shape output_shape_for(Layout layout, const std::optional<TensorInfo>& array) const {
    const Shape derived = require(infer_shape(call_.op, views_of(call_.inputs)));
    if (array && array->shape.rank() >= derived.rank() && !reading_.output_format.has_order()) {
      return array->shape;
    }
    const Layout own = layout_or(call_.inputs[0].info().layout, Layout::nhwc);
    return detail::may_change_layout(call_.op)
               ? require(move_list(derived, own, layout_or(layout, own)))
               : derived;
  }

  [[noreturn]] static void refuse_missing(const char* key, bool has_file) {
    refuse("the key \"", key, "\" is missing", has_file ? ", and its file cannot supply it" : "");
  }

  /// Sets the type and the shape, taking those that the case leaves out from the file or the
  /// operator.
  void complete(const Json& json, Role role, const std::string& dtype, bool has_shape,
                TensorInfo& info) {
    // NumPy's float64 and the like are seldom what was meant.
    constexpr TypeSet told_by_file =
        ports::wide_codes.set |
        type_set<DType::int64, DType::float32, DType::float16, DType::boolean>;
    const bool has_file = json.contains("file");
    const bool is_checked = reading_.data == CaseData::all;
    const bool may_derive = role == Role::only_output && (has_file || !is_checked);
    const bool asks_file = dtype.empty() || (!has_shape && (is_checked || !may_derive));
    const std::optional<TensorInfo> array = asks_file ? array_in(json) : std::nullopt;
    if (dtype.empty() && (!array || !contains(told_by_file, array->dtype))) {
      refuse_missing("dtype", has_file);
    }
    info.dtype = dtype.empty() ? array->dtype : dtype_named(dtype);
    if (has_shape) {
      return;
    }
    if (!may_derive && !array) {
      refuse_missing("shape", has_file);
    }
    info.shape = may_derive ? output_shape_for(info.layout, array) : array->shape;
  }

  Tensor describe(const Json& json, Role role) {
    JsonFields fields(json, call_.lists);
    TensorInfo info;
    std::string dtype;
    std::string layout;
    std::vector<float> scales;
    std::vector<std::int32_t> zero_points = {0};
    std::int32_t axis = 0;
    fields.optional("dtype", dtype);
    const bool has_shape = fields.optional("shape", info.shape);
    fields.optional("layout", layout);
    const bool has_scale = fields.optional("scale", scales);
    fields.optional("zero_point", zero_points);
    const bool has_axis = fields.optional("axis", axis);
    std::int32_t block = 0;
    fields.optional("block", block);
    fields.find("data");
    fields.find("file");
    fields.finish();

    if (!parse_layout(layout)) {
      refuse("unknown layout ", excerpt(layout), "; the layouts are NHWC, NCHW, OHWI, HWIO, OIHW,",
             " IOHW, HWIM, 1HWO, OI, IO");
    }
    info.layout = *parse_layout(layout);
    complete(json, role, dtype, has_shape, info);
    if (zero_points.empty() || (has_scale && scales.empty())) {
      refuse("a list of scales or zero points is empty");
    }
    const auto* requantize = std::get_if<Requantize>(&call_.op);
    if (block != 0) {
      if (!has_axis || !has_scale) {
        refuse("scales by blocks need the keys \"axis\" and \"scale\"");
      }
      info.quant = QuantParams::per_channel(axis, scales, zero_points).in_blocks(block);
    } else if (has_axis && requantize != nullptr && requantize->multipliers.is_per_channel()) {
      // Only a list of scales carries the axis that the multipliers follow.
      scales.resize(std::max<std::size_t>(scales.size(), 1), 1.0F);
      info.quant = QuantParams::per_channel(axis, scales, zero_points);
    } else if (!has_scale) {
      if (!std::equal(zero_points.begin() + 1, zero_points.end(), zero_points.begin())) {
        refuse("zero points that differ by channel need a scale");
      }
      info.quant = QuantParams().with_zero_point(zero_points[0]);
    } else if (fields.find("scale")->is_array() || zero_points.size() > 1) {
      const bool needs_axis = !has_axis && scales.size() + zero_points.size() > 2;
      axis = needs_axis ? implied_axis(call_.op, role == Role::second_input, info) : axis;
      info.quant = QuantParams::per_channel(axis, scales, zero_points);
    } else {
      info.quant = {scales[0], zero_points[0]};
    }
    if (reading_.data != CaseData::none) {
      budget_.add_tensor(info);
    }
    return Tensor(info);
  }

  std::optional<Path> file_in(const Json& tensor) {
    std::string file;
    if (!JsonFields(tensor, call_.lists).optional("file", file)) {
      return std::nullopt;
    }
    if (!reading_.may_read_files) {
      refuse("its elements must be inline");
    }
    return relative_path(folder_, file);
  }

  /// A dump in a declared order is moved into the output's own, which must then be named.
  void fill_output(const Json& json, std::size_t index) {
    TensorInfo info = call_.outputs[index].info();
    if (reading_.output_format.has_order() &&
        detail::output_info(call_, index).layout == Layout::nchw) {
      info.layout = Layout::nchw;
    }
    call_.outputs[index] = filled(json, info, reading_.output_format);
  }

  Tensor filled(const Json& json, const TensorInfo& info, const DumpFormat& format) {
    const Json* data = JsonFields(json, call_.lists).find("data");
    const std::optional<Path> file = file_in(json);
    if (file.has_value() == (data != nullptr)) {
      refuse(file ? "it has both \"data\" and \"file\"" : "it needs \"data\" or \"file\"");
    }
    if (!file) {
      return within("data", [&] { return inline_tensor(*data, info); });
    }
    const Dump dump = read_dump(*file, info, format);
    for (const auto& [said, all] :
         {std::pair(&dump.note, &entry_.note), std::pair(&dump.doubt, &entry_.doubt)}) {
      *all += said->empty() ? "" : (all->empty() ? "" : "; ") + file->string() + ": " + *said;
    }
    return dump.tensor;
  }

  Path folder_;
  const CaseReading& reading_;
  CaseEntry& entry_;
  Case call_;
  Budget budget_;
};

}  // namespace

CaseEntry case_entry(const std::string& place, const Path& path, const CaseReading& reading,
                     const std::function<Json()>& source) {
  CaseEntry entry{place, place};
  CaseParser parser(path, reading, entry);
  try {
    entry.call = parser.parse(source());
  } catch (const BadInput& error) {
    entry.error = error.what() + parser.assumed_weight_layout();
  }
  return entry;
}

}  // namespace qnpu::io
