#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/attributes.hpp"
#include "io/case_file.hpp"
#include "io/json_fields.hpp"
#include "io/limits.hpp"
#include "io/names.hpp"

namespace qnpu::tool {
namespace {

template <std::size_t... Indices>
std::vector<Operator> every_operator(std::index_sequence<Indices...> /*indices*/) {
  return {std::variant_alternative_t<Indices, Operator>{}..., Pool2d{PoolKind::average}};
}

Operator operator_named(const std::string& text) {
  static const std::vector<Operator> operators =
      every_operator(std::make_index_sequence<std::variant_size_v<Operator>>());
  for (const Operator& op : operators) {
    if (text == name(op)) {
      return op;
    }
  }
  refuse("unknown op ", excerpt(text), "; the operators are ", names_of(operators));
}

/// The axis that a list of scales follows where the case names none.
int implied_axis(const Operator& op, bool is_weights, const TensorInfo& tensor) {
  if (tensor.shape.rank() <= 1) {
    return 0;
  }
  return std::visit(
      [&](const auto& typed) -> int {
        if constexpr (has_weights<std::decay_t<decltype(typed)>>) {
          if (is_weights) {
            return require(filter_of(typed, tensor)).output_axis;
          }
        }
        refuse("a list of scales or zero points needs the key \"axis\"");
      },
      op);
}

/// Lists may be nested as the shape is, which is what NumPy's tolist gives.
void collect_elements(const Json& data, const Shape& shape, int axis,
                      std::vector<const Json*>& elements) {
  if (!data.is_array()) {
    elements.push_back(&data);
    return;
  }
  const bool is_nested = axis > 0 || (!data.empty() && data[0].is_array());
  if (is_nested &&
      (axis >= shape.rank() || static_cast<std::int64_t>(data.size()) != shape[axis])) {
    refuse("its nested lists do not have the shape ", shape_text(shape));
  }
  for (const Json& entry : data) {
    collect_elements(entry, shape, axis + 1, elements);
  }
}

template <class T>
T inline_element(const Json& value) {
  std::conditional_t<std::is_integral_v<T>, std::int64_t, T> element{};
  JsonFields::read(value, element);
  if constexpr (std::is_integral_v<T>) {
    if (!detail::fits<T>(element)) {
      refuse(element, " is outside the range of ", name(dtype_of<T>));
    }
  }
  return static_cast<T>(element);
}

Tensor inline_tensor(const Json& data, const TensorInfo& info) {
  std::vector<const Json*> elements;
  collect_elements(data, info.shape, 0, elements);
  if (static_cast<std::int64_t>(elements.size()) != info.shape.elements()) {
    refuse("it has ", elements.size(), " values, and the shape ", shape_text(info.shape), " has ",
           info.shape.elements());
  }
  Tensor tensor = require(Tensor::allocate(info));
  std::size_t position = 0;
  try {
    require(visit_any_dtype("data", info.dtype, [&](auto type) {
      auto* values = static_cast<decltype(type)*>(tensor.data());
      for (; position < elements.size(); ++position) {
        values[position] = inline_element<decltype(type)>(*elements[position]);
      }
      return Status{};
    }));
  } catch (const BadInput& error) {
    refuse("element ", position, ": ", error.what());
  }
  return tensor;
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
    read_engine(fields);
    const Json& inputs = tensor_list(fields, "inputs", true);
    const Json& outputs = tensor_list(fields, "outputs", reading_.data != CaseData::none);
    for_each_tensor(inputs, "inputs", [&](const Json& tensor, std::size_t index) {
      call_.inputs.push_back(describe(tensor, index == 1, false));
    });
    for_each_tensor(outputs, "outputs", [&](const Json& tensor, std::size_t /*index*/) {
      const bool may_infer = reading_.data != CaseData::all && outputs.size() == 1;
      call_.outputs.push_back(describe(tensor, false, may_infer));
    });
    if (reading_.data == CaseData::none) {
      return call_;
    }
    require(check_arity(call_.op, inputs.size(), outputs.size()));
    budget_.add_work(call_);
    for_each_tensor(inputs, "inputs", [&](const Json& tensor, std::size_t index) {
      fill(tensor, {}, call_.inputs[index]);
    });
    for_each_tensor(outputs, "outputs", [&](const Json& tensor, std::size_t index) {
      if (reading_.data == CaseData::all) {
        fill(tensor, reading_.output_format, call_.outputs[index]);
      } else if (const std::optional<Path> file = file_in(tensor)) {
        protect_file(file_of(*file));
      }
    });
    return call_;
  }

 private:
  void read_operator(JsonFields& fields) {
    std::string op;
    if (!fields.optional("op", op)) {
      refuse("the key \"op\" is missing");
    }
    call_.op = operator_named(op);
    const Json none = Json::object();
    const Json* given = fields.find("attrs");
    within("attrs of " + op, [&] {
      JsonFields attributes(given != nullptr ? *given : none, call_.lists);
      std::visit([&](auto& typed) { list_attributes(typed, attributes); }, call_.op);
      attributes.finish();
    });
  }

  void read_engine(JsonFields& fields) {
    std::string text;
    if (fields.optional("engine", text)) {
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

  Tensor describe(const Json& json, bool is_weights, bool may_infer_shape) {
    JsonFields fields(json, call_.lists);
    TensorInfo info;
    std::string dtype;
    std::string layout;
    std::vector<float> scales;
    std::vector<std::int32_t> zero_points = {0};
    std::int32_t axis = 0;
    fields.required("dtype", dtype);
    if (may_infer_shape && fields.find("shape") == nullptr) {
      info.shape = require(infer_shape(call_.op, views_of(call_.inputs)));
    } else {
      fields.required("shape", info.shape);
    }
    fields.optional("layout", layout);
    const bool has_scale = fields.optional("scale", scales);
    fields.optional("zero_point", zero_points);
    const bool has_axis = fields.optional("axis", axis);
    fields.find("data");
    fields.find("file");
    fields.finish();

    info.dtype = dtype_named(dtype);
    if (!parse_layout(layout)) {
      refuse("unknown layout ", excerpt(layout), "; the layouts are NHWC, NCHW, OHWI, HWIO, OIHW,",
             " IOHW, HWIM, 1HWO, OI, IO");
    }
    info.layout = *parse_layout(layout);
    if (zero_points.empty() || (has_scale && scales.empty())) {
      refuse("a list of scales or zero points is empty");
    }
    const auto* requantize = std::get_if<Requantize>(&call_.op);
    if (has_axis && requantize != nullptr && requantize->multipliers.is_per_channel()) {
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
      axis = needs_axis ? implied_axis(call_.op, is_weights, info) : axis;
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

  void fill(const Json& json, const DumpFormat& format, Tensor& tensor) {
    const Json* data = JsonFields(json, call_.lists).find("data");
    const std::optional<Path> file = file_in(json);
    if (file.has_value() == (data != nullptr)) {
      refuse(file ? "it has both \"data\" and \"file\"" : "it needs \"data\" or \"file\"");
    }
    if (!file) {
      tensor = within("data", [&] { return inline_tensor(*data, tensor.info()); });
      return;
    }
    const Dump dump = read_dump(*file, tensor.info(), format);
    tensor = dump.tensor;
    if (!dump.note.empty()) {
      entry_.note = file->string() + ": " + dump.note;
    }
  }

  Path folder_;
  const CaseReading& reading_;
  CaseEntry& entry_;
  Case call_;
  Budget budget_;
};

CaseEntry case_entry(const std::string& place, const Path& path, const CaseReading& reading,
                     const std::function<Json()>& source) {
  CaseEntry entry{place, place};
  try {
    entry.call = CaseParser(path, reading, entry).parse(source());
  } catch (const BadInput& error) {
    entry.error = error.what();
  }
  return entry;
}

std::optional<Json> json_or_nothing(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

bool is_blank_or_comment(std::string_view line) {
  line = trimmed(line);
  return line.empty() || line[0] == '#' || line.substr(0, 2) == "//";
}

bool is_named_as_lines(const Path& path) {
  return extension_of(path) == ".jsonl" || extension_of(path) == ".ndjson";
}

/// Several lines that each start an object, whatever the file is called.
bool has_case_a_line(std::string_view text, const Path& path) {
  if (is_named_as_lines(path)) {
    return true;
  }
  std::string_view line;
  while (!text.empty() && is_blank_or_comment(line)) {
    line = take_line(text);
  }
  return !trimmed(text).empty() && json_or_nothing(line).has_value();
}

}  // namespace

void parse_cases(std::string_view text, const Path& path, const CaseReading& reading,
                 const CaseVisitor& visit) {
  const std::string file = path.string();
  text = within(file, [&] { return utf8_text(text); });
  std::size_t count = 0;
  const auto add = [&](const std::string& place, const std::function<Json()>& source) {
    ++count;
    visit(case_entry(place, path, reading, source));
  };
  std::optional<Json> whole = json_or_nothing(text);
  if (whole && whole->is_array()) {
    for (Json& item : *whole) {
      add(joined(file, "[", count, "]"), [&] { return std::move(item); });
    }
  } else if (whole) {
    add(file, [&] { return std::move(*whole); });
  } else if (has_case_a_line(text, path)) {
    for (std::size_t number = 1; !text.empty(); ++number) {
      if (const std::string_view line = take_line(text); !is_blank_or_comment(line)) {
        add(joined(file, ":", number), [&] { return parse_json(line); });
      }
    }
  } else if (!trimmed(text).empty()) {
    add(file, [&] { return parse_json(text); });
  }
  if (count == 0) {
    refuse(file, ": it holds no case");
  }
}

void for_each_case(const Path& path, const CaseReading& reading, const CaseVisitor& visit) {
  const std::int64_t limit = is_named_as_lines(path) ? max_file_bytes : max_text_bytes;
  const Bytes content = within(path.string(), [&] { return read_file(path, limit); });
  parse_cases(content.text(), path, reading, visit);
}

}  // namespace qnpu::tool
