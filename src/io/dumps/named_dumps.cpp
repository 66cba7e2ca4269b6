#include "dumps/named_dumps.hpp"

#include <algorithm>
#include <cmath>

#include "dumps/squeezed.hpp"
#include "qnpu/io/elements.hpp"
#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

/// qnn-net-run writes Result_0/NAME.raw, with the channels last.
bool is_from_qnn(const Path& file) {
  std::error_code ignored;
  const Path folders = std::filesystem::absolute(file, ignored).parent_path();
  return extension_of(file) == ".raw" &&
         std::any_of(folders.begin(), folders.end(), [](const Path& part) {
           const std::string folder = part.string();
           return folder.rfind("Result_", 0) == 0 &&
                  folder.find_first_not_of("0123456789", 7) == std::string::npos;
         });
}

/// The order that an array's shape shows for an NCHW tensor, and `any` where both fit.
Layout order_of(const Stored& stored, const Shape& nchw) {
  const Shape held = squeezed(stored.values.info().shape);
  const bool is_first = held == squeezed(nchw);
  const bool is_last = held == squeezed({nchw[0], nchw[2], nchw[3], nchw[1]});
  const Shape& whole = stored.values.info().shape;
  if (stored.form != Stored::Form::array || (!is_first && !is_last)) {
    return Layout::nchw;
  }
  if (is_first && is_last &&
      (whole == nchw) == (whole == Shape{nchw[0], nchw[2], nchw[3], nchw[1]})) {
    return Layout::any;
  }
  return is_first && (!is_last || whole == nchw) ? Layout::nchw : Layout::nhwc;
}

/// Whether the file holds real numbers, where it could hold the codes.
bool holds_reals(const Stored& stored, const TensorInfo& codes, const NamedDump& dump) {
  const Tensor& values = stored.values;
  if (stored.form == Stored::Form::bytes) {
    return dump.label.is_real && values.elements() == 4 * codes.shape.elements();
  }
  const bool is_whole = !first_misfit(values, codes.dtype);
  return is_float(values.info().dtype) &&
         (!is_whole || (dump.label.is_real && stored.form == Stored::Form::array));
}

LayersByOutput writers_of(Model& model) {
  LayersByOutput writers;
  for (Layer& layer : model.layers) {
    for (const std::size_t index : layer.outputs) {
      writers[index] = &layer;
    }
  }
  return writers;
}

/// Marks all layers of the operator that writes `output`. `is_as_written` takes back the rounding
/// of its float constants too.
void leave_in_float(const Model& model, const LayersByOutput& writers, std::size_t output,
                    bool is_as_written) {
  std::set<std::size_t> seen;
  for (std::vector<std::size_t> open = {output}; !open.empty();) {
    const auto writer = writers.find(open.back());
    open.pop_back();
    if (writer == writers.end() || writer->second->inputs.empty()) {
      continue;
    }
    writer->second->ran_in_float = true;
    for (std::size_t& input : writer->second->inputs) {
      const auto original = model.unrounded_constants.find(input);
      if (is_as_written && original != model.unrounded_constants.end()) {
        input = original->second;
      } else if (model.tensors[input].is_internal && seen.insert(input).second) {
        open.push_back(input);
      }
    }
  }
}

}  // namespace

void unfuse_groups(Model& model, const std::vector<bool>& is_dumped) {
  const LayersByOutput writers = writers_of(model);
  for (const auto& [witness, group] : model.unfused_groups) {
    if (is_dumped[witness]) {
      leave_in_float(model, writers, group, /*is_as_written=*/true);
    }
  }
}

NamedDumpReader::NamedDumpReader(Model& model, std::vector<NamedDump>& dumps,
                                 const DumpFormat& format)
    : model_(model), format_(format), writers_(writers_of(model)) {
  const auto rank = [](const NamedDump& dump) {
    return dump.label.unrounded ? 2 : static_cast<int>(dump.label.is_real);
  };
  std::stable_sort(dumps.begin(), dumps.end(), [&](const NamedDump& one, const NamedDump& other) {
    return rank(one) < rank(other);
  });
  find_rows();
  for (const NamedDump& dump : dumps) {
    const TensorInfo image = image_of(dump);
    if (image.layout != Layout::nchw || image.shape[1] == 1 || image.shape.product(2, 4) == 1) {
      continue;
    }
    try {
      const Layout order = order_of(read_stored(dump.file), image.shape);
      if (order != Layout::any) {
        are_channels_last_ = order == Layout::nhwc;
        break;
      }
    } catch (const BadInput&) {
      continue;  // It is reported when its turn comes.
    }
  }
}

/// They are reshaped to or from an image of one row, or computed from such a tensor.
void NamedDumpReader::find_rows() {
  const auto info = [&](std::size_t index) { return model_.tensors[index].tensor.info(); };
  for (const Layer& layer : model_.layers) {
    if (!layer.op || layer.inputs.empty() || layer.outputs.empty()) {
      continue;
    }
    const std::size_t from = layer.inputs[0];
    const std::size_t to = layer.outputs[0];
    if (!std::holds_alternative<Reshape>(*layer.op)) {
      if (rows_.count(from) > 0 && !std::holds_alternative<Transpose>(*layer.op)) {
        rows_.insert(to);
      }
      continue;
    }
    for (const auto& [image, row] : {std::pair(from, to), std::pair(to, from)}) {
      if (model_.tensors[image].is_internal && info(image).layout == Layout::nchw) {
        rows_.insert(row);
      }
    }
  }
}

std::size_t NamedDumpReader::tensor_of(const NamedDump& dump) const {
  std::size_t tensor = dump.label.tensor;
  // Codes that are read with another scale than they were written with are a copy of those.
  while (model_.tensors[tensor].is_internal && writers_.count(tensor) > 0) {
    tensor = writers_.at(tensor)->inputs.at(0);
  }
  return tensor;
}

bool NamedDumpReader::has_shape(std::size_t tensor) const {
  const auto writer = writers_.find(tensor);
  return writer == writers_.end() || writer->second->op ||
         !is_absent(model_.tensors[tensor].tensor.info());
}

Tensor NamedDumpReader::constant_of(const NamedDump& dump) const {
  const Tensor& own = model_.tensors[tensor_of(dump)].tensor;
  if (!own.has_data() || !dump.label.is_real) {
    return own;
  }
  return require(run_case({Dequantize{}, {own}, {Tensor({DType::float32, own.info().shape})}}))
      .at(0);
}

TensorInfo NamedDumpReader::image_of(const NamedDump& dump) const {
  TensorInfo info = model_.tensors[dump.label.tensor].tensor.info();
  if (rows_.count(tensor_of(dump)) > 0 && info.shape.rank() == 3 && !info.quant.is_per_channel()) {
    info = {info.dtype, {info.shape[0], info.shape[1], 1, info.shape[2]}, info.quant, Layout::nchw};
  }
  return info;
}

Dump NamedDumpReader::read(const NamedDump& dump) {
  const std::size_t tensor = tensor_of(dump);
  const TensorInfo own = model_.tensors[tensor].tensor.info();
  if (model_.tensors[tensor].tensor.has_data()) {
    return read_dump(dump.file, constant_of(dump).info(), {});
  }
  const TensorInfo codes = image_of(dump);
  const Stored stored = read_stored(dump.file, checked_bytes(codes));
  return within(dump.file.string(), [&] {
    DumpFormat format = format_;
    if (codes.layout == Layout::nchw && !format.has_order()) {
      const Layout order = order_of(stored, codes.shape);
      if (order == Layout::nhwc || is_from_qnn(dump.file) ||
          (order == Layout::any && are_channels_last_)) {
        format.layout = Layout::nhwc;
      }
    }
    if (codes.quant.empty() || !is_integer(codes.dtype) || format.is_real ||
        !holds_reals(stored, codes, dump)) {
      Dump found = conform(stored, codes, format);
      found.tensor = found.tensor.described_as(own);
      return found;
    }
    const Tensor reals =
        conform(stored, {DType::float32, codes.shape, {}, codes.layout}, format).tensor;
    Tensor result =
        require(run_case({Quantize{}, {reals}, {Tensor(codes)}, Engine::onnxruntime()})).at(0);
    const Elements rounded(codes, result.data());
    bool is_between = false;
    for (std::int64_t i = 0; i < result.elements(); ++i) {
      const double step = detail::widen(codes.quant.scale(scale_index(codes, i)));
      // Vendors derive a scale from its range again, which moves its last digits.
      const bool is_off = !(std::abs(rounded.real(i) - reals.get(i)) <= step / 8);
      if (is_off &&
          (!detail::is_finite(reals.get(i)) || !(dump.label.unrounded || dump.may_be_unrounded))) {
        refuse("element ", i, " is ", reals.get(i), ", which no code of the scale ", step,
               " stands for; to round such values, ", format.advice("-real"));
      }
      is_between = is_between || is_off;
      result.set(i, dump.label.unrounded.value_or(Bounds{}).clamp(rounded[i]));
    }
    if (is_between) {
      // Polygraphy leaves ONNX Runtime's optimizer on. That rounds a group's float constants,
      // unless only a later operator's QuantizeLinear made it a group.
      leave_in_float(model_, writers_, tensor,
                     extension_of(file_of(dump.file)) != ".json" ||
                         dump.label.name == model_.tensors[tensor].name);
    }
    return Dump{result.described_as(own)};
  });
}

}  // namespace qnpu::io
