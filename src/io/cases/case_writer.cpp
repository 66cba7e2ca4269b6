#include <cmath>

#include "qnpu/io/case_file.hpp"
#include "qnpu/io/engine_file.hpp"
#include "qnpu/io/json.hpp"

namespace qnpu::io {
namespace {

/// A float as the case format spells it.
JsonText real_text(double value) {
  if (std::isfinite(value)) {
    return {json_number(value)};
  }
  return {std::isnan(value) ? "\"nan\"" : value > 0 ? "\"inf\"" : "\"-inf\""};
}

/// The counterpart of `JsonFields`.
class AttributeWriter {
 public:
  explicit AttributeWriter(Operator op) {
    for (const Attribute& attribute : attributes_of(op)) {
      if (attribute.applies()) {
        is_needed_ = attribute.is_required || attribute.selector != nullptr;
        std::visit([&](auto member) { put_member(attribute.key, member); }, attribute.value);
      }
    }
  }

  const JsonObject& object() const { return object_; }

 private:
  template <class T>
  void put_member(const char* key, const T* member) {
    put(key, *member);
  }
  void put_member(const char* key, Choice choice) { object_.add(key, choice.names[*choice.value]); }

  template <class T>
  void put(const char* key, const T& value) {
    object_.add(key, value);
  }
  void put(const char* key, float value) { object_.add(key, real_text(value)); }
  void put(const char* key, Size2 pair) { object_.add(key, Dims{pair.height, pair.width}); }

  void put(const char* key, FusedActivation activation) {
    if (activation.has_codes()) {
      object_.add(key, Dims{activation.codes().low, activation.codes().high});
    } else {
      object_.add(key, name(activation));
    }
  }

  void put(const char* key, const std::optional<double>& value) {
    if (value) {
      object_.add(key, real_text(*value));
    }
  }

  template <class T>
  void put(const char* key, Span<const T> list) {
    if (is_needed_ || !list.empty()) {
      object_.add(key, list);
    }
  }

  void put(const char* key, const PaddingSpec& padding) {
    const Padding& cells = padding.cells;
    if (padding.mode == PaddingMode::cells) {
      object_.add(key, Dims{cells.top, cells.left, cells.bottom, cells.right});
    } else {
      object_.add(key, detail::padding_mode_names[static_cast<int>(padding.mode)]);
    }
  }

  void put(const char* key, const Pads& pads) {
    std::vector<Dims> pairs;
    pairs.reserve(pads.before.size());
    for (int axis = 0; axis < pads.before.rank(); ++axis) {
      pairs.push_back({pads.before[axis], pads.after[axis]});
    }
    object_.add(key, pairs);
  }

  JsonObject object_;
  bool is_needed_ = false;
};

template <class T>
Span<const T> span_of(const T* first, std::int64_t count) {
  return {first, static_cast<std::size_t>(count)};
}

void add_quantization(const QuantParams& quant, JsonObject& object) {
  if (quant.is_list()) {
    object.add("scale", span_of(quant.scales(), quant.scale_count())).add("axis", quant.axis());
  } else if (!quant.empty()) {
    object.add("scale", quant.scale());
  }
  if (quant.block() != 0) {
    object.add("block", quant.block());
  }
  if (quant.zero_point_count() > 1) {
    object.add("zero_point", span_of(quant.zero_points(), quant.zero_point_count()));
  } else if (!quant.empty() || quant.zero_point() != 0) {
    object.add("zero_point", quant.zero_point());
  }
}

void add_elements(const Tensor& tensor, JsonObject& object) {
  const DType dtype = tensor.info().dtype;
  std::string text;
  for (std::int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    text += i == 0 ? "" : ",";
    text += is_float(dtype) ? real_text(tensor.get(i)).text
                            : std::to_string(read_code(dtype, tensor.data(), i));
  }
  object.add("data", JsonText{'[' + text + ']'});
}

std::vector<std::optional<JsonObject>> tensor_objects(const std::vector<Tensor>& tensors,
                                                      Ports ports,
                                                      const std::string& missing_file) {
  std::vector<std::optional<JsonObject>> objects;
  for (const Tensor& tensor : tensors) {
    const TensorInfo& info = tensor.info();
    if (port_at(ports, objects.size()).is(Port::optional) && is_absent(info)) {
      objects.emplace_back();
      continue;
    }
    JsonObject& object = *objects.emplace_back(JsonObject());
    object.add("dtype", name(info.dtype)).add("shape", info.shape);
    if (info.layout != Layout::any) {
      object.add("layout", name(info.layout));
    }
    add_quantization(info.quant, object);
    if (tensor.has_data()) {
      add_elements(tensor, object);
    } else if (!missing_file.empty()) {
      object.add("file", missing_file);
    }
  }
  return objects;
}

}  // namespace

std::string case_text(const std::string& label, const Case& call, std::optional<Rounding> rounding,
                      const std::string& note, const std::string& missing_file) {
  JsonObject object;
  object.add("name", label).add("note", note);
  const std::optional<Engine> known = parse_engine(call.engine.name);
  if (call.engine.own_rules.empty() && known && known->rules == call.engine.rules) {
    object.add("engine", call.engine.name);
  } else {
    object.add("engine", JsonText{engine_text(call.engine, /*on_one_line=*/true)});
  }
  if (rounding) {
    object.add("rounding", name(*rounding));
  }
  const Signature& signature = info_of(call.op).signature;
  object.add("op", name(call.op)).add("attrs", AttributeWriter(call.op).object());
  object.add("inputs", tensor_objects(call.inputs, signature.inputs, missing_file));
  object.add("outputs", tensor_objects(call.outputs, signature.outputs, missing_file));
  return object.text() + '\n';
}

}  // namespace qnpu::io
