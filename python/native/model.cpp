// A model file and its plans. qnpu/model.py gives it its face.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "module.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/model/computable.hpp"
#include "qnpu/model/plan.hpp"
#include "running.hpp"

namespace qnpu::python {
namespace {

/// A model at the extents of some inputs, and its plan.
struct Prepared {
  Prepared(std::string planned_for, const Threads& count)
      : key(std::move(planned_for)), threads(count) {}

  std::string key;
  Threads threads;
  Model model;
  std::optional<ModelPlan> plan;
  /// By tensor index: whether the plan does not compute it. `gap` names an operator that qnpu
  /// lacks.
  std::vector<bool> is_lost;
  std::string gap;
  /// The model took a parameter, such as a scale, from the values of an input.
  bool is_for_one_run = false;
  /// The plan holds the tensors of one run.
  std::mutex running;
};

class ModelFile {
 public:
  /// `path` is the file's, perhaps with the key of a signature.
  ModelFile(const Path& file, Path path) : path_(std::move(path)) {
    const LongCall unlocked;
    content_ = within(path_.string(), [&] { return read_file(file); });
    model_ = parsed({});
  }

  const Model& model() const { return model_; }

  /// Index, name, type, shape, scale and zero point of each tensor that the file has.
  nb::list tensors() const {
    nb::list rows;
    for (std::size_t index = 0; index < model_.tensors.size(); ++index) {
      const ModelTensor& entry = model_.tensors[index];
      const TensorInfo& info = entry.tensor.info();
      if (!entry.is_internal || is_output(index)) {
        const std::string& text = name_of(index);
        const nb::object label = nb::bytes(text.data(), text.size());
        rows.append(nb::make_tuple(index, label.attr("decode")("utf-8", "replace"),
                                   name(info.dtype), tuple_of(info.shape), scale_of(info),
                                   zero_point_of(info)));
      }
    }
    return rows;
  }

  /// The operators' outputs, in execution order.
  std::vector<std::size_t> results() const {
    std::vector<std::size_t> indices;
    for (const Layer& layer : model_.layers) {
      std::copy_if(layer.outputs.begin(), layer.outputs.end(), std::back_inserter(indices),
                   [&](std::size_t index) { return !model_.tensors[index].is_internal; });
    }
    return indices;
  }

  /// `targets` has an array or None for each of `wanted`, which are among the results and outputs.
  /// If it is None itself, the arrays are new, and those that cannot be computed are None.
  nb::list run(const nb::tuple& given, const std::vector<std::size_t>& wanted, nb::handle targets,
               nb::handle engine, nb::handle rounding, nb::handle threads) {
    if (given.size() != model_.inputs.size()) {
      refuse_type("the model has ", model_.inputs.size(), " inputs, and ", given.size(),
                  " are given");
    }
    std::vector<Operand> inputs;
    inputs.reserve(given.size());
    for (const nb::handle input : given) {
      inputs.push_back(input_from(input));
    }
    const bool keep_all =
        !model_.states.empty() || !std::all_of(wanted.begin(), wanted.end(),
                                               [&](std::size_t index) { return is_output(index); });
    const std::shared_ptr<Prepared> ready =
        prepared(inputs, {unless_none(engine), unless_none(rounding)},
                 Threads(unless_none(threads)), keep_all);
    std::vector<Tensor> values;
    values.reserve(inputs.size());
    for (Operand& input : inputs) {
      values.push_back(conformed(input, ready->model, values.size()));
    }
    std::vector<Operand> outputs;
    outputs.reserve(wanted.size());
    nb::list arrays;
    for (const std::size_t index : wanted) {
      if (ready->is_lost.at(index) && !targets.is_none()) {
        refuse(ready->gap.empty() ? joined("tensor ", index, " lies within a fused operator")
                                  : ready->gap);
      }
      const nb::object out = targets.is_none() ? nb::none() : nb::object(targets[outputs.size()]);
      outputs.push_back(ready->is_lost[index] ? Operand()
                                              : target_for(out, ready->model.tensors[index]));
      arrays.append(ready->is_lost[index] ? nb::none() : outputs.back().array());
    }
    if (!targets.is_none()) {
      refuse_shared_elements(outputs);
    }
    if (!ready->gap.empty() && targets.is_none() &&
        PyErr_WarnFormat(PyExc_UserWarning, 3, "%s; what depends on it is left out",
                         ready->gap.c_str()) < 0) {
      nb::raise_python_error();
    }

    const LongCall unlocked;
    const std::lock_guard<std::mutex> lock(ready->running);
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(ready->plan->mutable_view(ready->model.inputs[i]).data, values[i].data(),
                  static_cast<std::size_t>(values[i].bytes()));
    }
    require(ready->plan->run());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!ready->is_lost[wanted[i]]) {
        copy_into(outputs[i], ready->plan->tensor(wanted[i]));
      }
    }
    return arrays;
  }

  void reset() { recent_.clear(); }

 private:
  bool is_output(std::size_t index) const {
    return std::find(model_.outputs.begin(), model_.outputs.end(), index) != model_.outputs.end();
  }

  /// An ONNX initializer is internal even where it is an output, and has only its other name.
  const std::string& name_of(std::size_t index) const {
    const ModelTensor& entry = model_.tensors[index];
    for (std::size_t i = 0; entry.is_internal && i < model_.other_names.size(); ++i) {
      if (model_.other_names[i].tensor == index) {
        return model_.other_names[i].name;
      }
    }
    return entry.name;
  }

  /// The readers number a file's own tensors first, so those keep their indices at any extents.
  Model parsed(const InputShapes& shapes) const {
    return within(path_.string(), [&] { return parse_model(content_, shapes, path_); });
  }

  std::shared_ptr<Prepared> prepared(std::vector<Operand>& inputs, const EngineChoice& engine,
                                     const Threads& threads, bool keep_all) {
    constexpr std::size_t most_plans = 4;
    const int settings[] = {static_cast<int>(keep_all), threads.threads()};
    PlanKey key;
    key.add(settings, std::size(settings));
    engine.add_to(key);
    for (const Operand& input : inputs) {
      key.add(TensorInfo{DType::int8, input.view.shape});
    }
    const bool has_state = !model_.states.empty();
    for (const std::shared_ptr<Prepared>& known : recent_) {
      if (known->key == key.text() && (has_state || !(engine.is_file() || key.text().empty()))) {
        return known;
      }
    }
    if (has_state && !recent_.empty()) {
      refuse("the model's state is from runs with other shapes or settings; call reset() first");
    }
    auto made = std::make_shared<Prepared>(std::string(key.text()), threads);
    plan(*made, inputs, engine, keep_all);
    if (!made->is_for_one_run) {
      recent_.insert(recent_.begin(), made);
      recent_.resize(detail::smaller(recent_.size(), most_plans));
    }
    return made;
  }

  void plan(Prepared& made, std::vector<Operand>& inputs, const EngineChoice& engine,
            bool keep_all) const {
    const LongCall unlocked;
    InputShapes shapes;
    bool is_reshaped = false;
    for (const Operand& input : inputs) {
      is_reshaped |=
          input.view.shape != model_.tensors[model_.inputs[shapes.size()]].tensor.info().shape;
      shapes.emplace_back(input.view.shape);
    }
    made.model = is_reshaped ? parsed(shapes) : model_;
    made.is_for_one_run = may_need_input_values(made.model);
    if (made.is_for_one_run) {
      for (Operand& input : inputs) {
        shapes.values.push_back(conformed(input, made.model, shapes.values.size()));
      }
      made.model = parsed(shapes);
    }
    made.model.engine = engine.engine_or(made.model.engine);
    keep_computable(made);
    std::size_t failed = made.model.layers.size();
    Result<ModelPlan> planned =
        ModelPlan::create(made.model, {{Isa::best, made.threads.executor()}, keep_all}, &failed);
    if (!planned && failed < made.model.layers.size()) {
      const Layer& layer = made.model.layers[failed];
      refuse(layer_title(layer), ": ", planned.status().message());
    }
    made.plan = require(std::move(planned));
  }

  static void keep_computable(Prepared& made) {
    ComputablePart part = computable_part(made.model);
    for (const ModelTensor& entry : part.model.tensors) {
      made.is_lost.push_back(!entry.tensor.has_data());
    }
    for (const std::size_t index : part.model.inputs) {
      made.is_lost[index] = false;
    }
    for (const Layer& layer : part.model.layers) {
      for (const std::size_t index : layer.outputs) {
        made.is_lost[index] = false;
      }
    }
    if (!part.unsupported.empty()) {
      const Layer& first = part.unsupported[0];
      made.gap =
          printable(layer_title(first) + " is not supported" +
                    (first.unsupported_reason.empty() ? "" : ": ") + first.unsupported_reason);
    }
    made.model = std::move(part.model);
  }

  /// As the tool reads an input from a .npy file.
  static Tensor conformed(Operand& input, const Model& model, std::size_t position) {
    const TensorInfo& info = model.tensors[model.inputs[position]].tensor.info();
    if (input.view.quant != QuantParams() && input.view.quant != info.quant) {
      refuse("input ", position, " is a Tensor with another scale or zero point than the model's");
    }
    if (input.view.dtype == info.dtype && input.view.shape == info.shape) {
      return input.as_tensor();
    }
    return within(joined("input ", position), [&] {
      DumpFormat format;
      format.option = "--input";
      const Tensor held = input.as_tensor().described_as({input.view.dtype, input.view.shape});
      return conform({Stored::Form::array, held}, info, format).tensor;
    });
  }

  static Operand target_for(nb::handle out, const ModelTensor& entry) {
    const TensorInfo& info = entry.tensor.info();
    Operand target = out.is_none() ? new_operand({info.dtype, info.shape}) : output_from(out);
    if (target.view.dtype != info.dtype || target.view.shape != info.shape) {
      refuse("out is ", name(target.view.dtype), " ", shape_text(target.view.shape), ", and ",
             excerpt(entry.name), " is ", name(info.dtype), " ", shape_text(info.shape));
    }
    return target;
  }

  Path path_;
  Bytes content_;
  Model model_;
  /// The latest first. The GIL guards the list.
  std::vector<std::shared_ptr<Prepared>> recent_;
};

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<ModelFile>(module, "_ModelFile")
      .def(nb::init<const Path&, Path>())
      .def("tensors", &ModelFile::tensors)
      .def("results", &ModelFile::results)
      .def("inputs", [](const ModelFile& file) { return file.model().inputs; })
      .def("outputs", [](const ModelFile& file) { return file.model().outputs; })
      .def("reset", &ModelFile::reset)
      .def("run", &ModelFile::run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
           nb::arg().none(), nb::arg().none());
}

}  // namespace qnpu::python
