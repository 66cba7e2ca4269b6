#include <cmath>

#include "cases/attributes.hpp"
#include "qnpu/io/case_file.hpp"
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
  template <class T>
  void optional(const char* key, const T& value) {
    put(key, value);
  }

  template <class T>
  void required(const char* key, const T& value) {
    put(key, value);
  }

  void cuts(const Split& split) {
    const char* key = split_keys[static_cast<int>(split.by)];
    if (split.by == SplitBy::sections) {
      object_.add(key, split.sections);
    } else {
      object_.add(key, split.values);
    }
  }

  const JsonObject& object() const { return object_; }

 private:
  template <class T>
  void put(const char* key, const T& value) {
    object_.add(key, value);
  }
  void put(const char* key, float value) { object_.add(key, real_text(value)); }
  void put(const char* key, Size2 pair) { object_.add(key, Dims{pair.height, pair.width}); }
  void put(const char* key, Activation activation) { object_.add(key, name(activation)); }
  void put(const char* key, BlockOrder order) {
    object_.add(key, block_order_names[static_cast<int>(order)]);
  }

  void put(const char* key, const std::optional<double>& value) {
    if (value) {
      object_.add(key, real_text(*value));
    }
  }

  void put(const char* key, Span<const std::int32_t> list) {
    if (!list.empty()) {
      object_.add(key, list);
    }
  }

  void put(const char* key, const PaddingSpec& padding) {
    const Padding& cells = padding.cells;
    if (padding.mode == PaddingMode::cells) {
      object_.add(key, Dims{cells.top, cells.left, cells.bottom, cells.right});
    } else {
      object_.add(key, padding_names[static_cast<int>(padding.mode)]);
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
  if (quant.zero_point_count() > 1) {
    object.add("zero_point", span_of(quant.zero_points(), quant.zero_point_count()));
  } else if (!quant.empty() || quant.zero_point() != 0) {
    object.add("zero_point", quant.zero_point());
  }
}

void add_elements(const Tensor& tensor, JsonObject& object) {
  static_cast<void>(visit_any_dtype("case", tensor.info().dtype, [&](auto type) {
    const auto values =
        span_of(static_cast<const decltype(type)*>(tensor.data()), tensor.elements());
    if constexpr (std::is_integral_v<decltype(type)>) {
      object.add("data", values);
    } else {
      std::vector<JsonText> reals;
      reals.reserve(values.size());
      for (const float value : values) {
        reals.push_back(real_text(value));
      }
      object.add("data", reals);
    }
    return Status{};
  }));
}

std::vector<JsonObject> tensor_objects(const std::vector<Tensor>& tensors,
                                       const std::string& missing_file) {
  std::vector<JsonObject> objects;
  for (const Tensor& tensor : tensors) {
    const TensorInfo& info = tensor.info();
    JsonObject& object = objects.emplace_back();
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
  object.add("name", label).add("note", note).add("engine", call.engine.name);
  if (rounding) {
    object.add("rounding", name(*rounding));
  }
  AttributeWriter attributes;
  std::visit([&](auto op) { list_attributes(op, attributes); }, call.op);
  object.add("op", name(call.op)).add("attrs", attributes.object());
  object.add("inputs", tensor_objects(call.inputs, missing_file));
  object.add("outputs", tensor_objects(call.outputs, missing_file));
  return object.text() + '\n';
}

}  // namespace qnpu::io
