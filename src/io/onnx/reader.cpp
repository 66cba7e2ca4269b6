// The graph's inputs, its nodes in turn, and its outputs.
#include <algorithm>

#include "onnx/format.hpp"
#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

constexpr std::int64_t oldest_opset = 10;

const std::vector<OperatorRow>& operator_rows() {
  static const std::vector<OperatorRow> all = [] {
    std::vector<OperatorRow> rows;
    for (const Span<const OperatorRow> family :
         {quantizing_operators(), window_operators(), pool_operators(), matrix_operators(),
          computing_operators(), composed_operators(), fused_operators(), moving_operators(),
          indexing_operators()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    return rows;
  }();
  return all;
}

/// The file's order, but with each node after those that it reads. Some quantizers append their
/// nodes, and ONNX Runtime sorts them. The nodes of a cycle come last, and are refused there.
Indices execution_order(const File& file) {
  std::map<std::string, std::size_t> writers;
  for (std::size_t i = 0; i < file.nodes.size(); ++i) {
    for (const std::string& label : file.nodes[i].outputs) {
      writers[label] = i;
    }
  }
  std::vector<Indices> readers(file.nodes.size());
  Indices awaited(file.nodes.size());
  std::set<std::size_t> ready;
  for (std::size_t i = 0; i < file.nodes.size(); ++i) {
    for (const std::string& label : file.nodes[i].inputs) {
      if (const auto writer = writers.find(label); !label.empty() && writer != writers.end()) {
        readers[writer->second].push_back(i);
        ++awaited[i];
      }
    }
    if (awaited[i] == 0) {
      ready.insert(i);
    }
  }
  Indices order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value());
    for (const std::size_t reader : readers[order.back()]) {
      if (--awaited[reader] == 0) {
        ready.insert(reader);
      }
    }
  }
  for (std::size_t i = 0; i < file.nodes.size(); ++i) {
    if (awaited[i] > 0) {
      order.push_back(i);
    }
  }
  return order;
}

class GraphReader {
 public:
  explicit GraphReader(const File& file) : file_(file), scope_{file}, graph_(scope_.graph) {
    graph_.model().engine = Engine::onnxruntime();
    graph_.model().in_double = UsesDouble::unruled;
  }

  Model read(const InputShapes& shapes) {
    add_places(shapes);
    for (const auto& [label, tensor] : file_.initializers) {
      const std::string problem = excerpt(label) + " has a type or a rank that qnpu lacks";
      scope_.values[label] = {graph_.add_internal(tensor), {}, tensor.has_data() ? "" : problem};
      graph_.model().other_names.push_back({label, scope_.values[label].tensor});
    }
    // Constants go first, since an operator looks ahead to the scale of its output.
    std::vector<std::size_t> later;
    for (const std::size_t i : execution_order(file_)) {
      const std::vector<std::string>& reads = file_.nodes[i].inputs;
      const auto is_constant = [&](const std::string& label) {
        const auto found = scope_.values.find(label);
        return label.empty() ||
               (found != scope_.values.end() && graph_.is_known(found->second.tensor));
      };
      std::all_of(reads.begin(), reads.end(), is_constant) ? add_node(i) : later.push_back(i);
    }
    for (const std::size_t index : later) {
      add_node(index);
    }
    return finished();
  }

 private:
  std::size_t add_place(const std::string& label) {
    if (scope_.places.count(label) > 0 || constants_.count(label) > 0) {
      refuse("the tensor ", excerpt(label), " is written twice");
    }
    const std::size_t tensor = graph_.add_tensor(label, Tensor(no_tensor));
    graph_.model().tensors[tensor].is_internal = true;
    return scope_.places[label] = tensor;
  }

  void add_places(const InputShapes& shapes) {
    for (const auto& initializer : file_.initializers) {
      constants_.insert(initializer.first);
    }
    for (const Declared& input : file_.inputs) {
      // Older files list their weights among the inputs.
      if (constants_.count(input.name) == 0) {
        add_input(input, shapes);
      }
    }
    for (const FileNode& node : file_.nodes) {
      for (const std::string& label : node.inputs) {
        scope_.readers[label].push_back(&node);
      }
      for (const std::string& label : node.outputs) {
        if (!label.empty()) {
          add_place(label);
        }
      }
    }
    for (const Declared& output : file_.outputs) {
      scope_.outputs.insert(output.name);
    }
    for (const auto* list : {&file_.outputs, &file_.intermediates}) {
      for (const Declared& declared : *list) {
        if (declared.dtype && declared.shape) {
          declared_[declared.name] = &declared;
        }
      }
    }
  }

  void add_input(const Declared& input, const InputShapes& shapes) {
    const std::size_t position = graph_.model().inputs.size();
    const std::optional<Shape> given = position < shapes.size() ? shapes[position] : std::nullopt;
    if (!input.dtype || (input.shape && input.shape->size() > max_rank)) {
      refuse("the input ", excerpt(input.name), " is no tensor of a known type with up to ",
             max_rank, " axes");
    }
    const std::vector<Declared::Extent> axes =
        input.shape.value_or(std::vector<Declared::Extent>());
    bool fits = given && (!input.shape || given->size() == axes.size());
    for (int i = 0; fits && i < static_cast<int>(axes.size()); ++i) {
      const std::int64_t size = axes[static_cast<std::size_t>(i)].size;
      fits = size < 0 || size == (*given)[i];
    }
    Shape shape = fits ? *given : Shape();
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (!fits) {
        shape.push_back(axes[i].size < 0 ? 1 : axes[i].size);
        is_guessed_ = is_guessed_ || axes[i].size < 0;
      }
      symbols_[axes[i].symbol] = shape[static_cast<int>(i)];
    }
    is_guessed_ = is_guessed_ || (!fits && !input.shape);
    const std::size_t tensor = add_place(input.name);
    graph_.describe(tensor, Tensor({*input.dtype, shape}));
    graph_.model().inputs.push_back(tensor);
    scope_.values[input.name] = {tensor};
    if (scope_.unscaled.insert(tensor); position < shapes.values.size()) {
      const Tensor& values = shapes.values[position];
      if (values.has_data() && values.info().dtype == *input.dtype &&
          values.elements() == shape.elements()) {
        scope_.given[tensor] = values.described_as({*input.dtype, shape});
      }
    }
  }

  void add_node(std::size_t index) {
    const FileNode& stored = file_.nodes[index];
    // It was folded into an earlier one.
    if (!stored.outputs.empty() && scope_.values.count(stored.outputs[0]) > 0) {
      return;
    }
    within(joined("node ", index, " (", stored.kind, ")"), [&] {
      Node node(scope_, stored);
      node.find_inputs();
      Indices inputs;
      Indices outputs;
      for (const std::optional<Value>& value : node.inputs) {
        inputs.push_back(value ? value->tensor : graph_.absent());
      }
      for (const std::string& label : stored.outputs) {
        if (!label.empty()) {
          outputs.push_back(scope_.places.at(label));
        }
      }
      graph_.add_operator(stored.kind, inputs, outputs, [&] { translate(node, outputs); });
      for (const auto& [label, value] : node.results) {
        scope_.values[label] = value;
      }
      for (const std::size_t tensor : node.results.empty() ? Indices() : inputs) {
        scope_.unscaled.erase(tensor);
      }
    });
  }

  void translate(Node& node, Indices& outputs) {
    try {
      const OperatorRow* row = find_operator(node.stored.kind);
      if (row == nullptr) {
        throw Unsupported("");
      }
      row->translate(node);
      require_results(node);
    } catch (const Unsupported&) {
      outputs = pass_over(node);
      throw;
    } catch (const BadInput& error) {
      if (!is_guessed_) {
        throw;
      }
      outputs = pass_over(node);
      throw Unsupported(joined(error.what(), "; an input's open extents were taken as 1, and a ",
                               ".npy file sets them"));
    }
  }

  /// Optional outputs, such as a pool's indices, must be unused.
  void require_results(const Node& node) const {
    std::set<std::string> written;
    for (const auto& result : node.results) {
      written.insert(result.first);
    }
    for (const std::string& label : node.stored.outputs) {
      if (!label.empty() && written.count(label) == 0 &&
          scope_.readers.count(label) + scope_.outputs.count(label) > 0) {
        throw Unsupported("its output " + excerpt(label) + " is used");
      }
    }
  }

  /// Checking goes on from the outputs' dumps, wherever the file declares their shapes. An output
  /// that is only quantized is its codes, as a device has it.
  Indices pass_over(Node& node) {
    node.results.clear();
    Indices outputs;
    for (std::size_t i = 0; i < node.stored.outputs.size(); ++i) {
      const std::string& label = node.stored.outputs[i];
      if (label.empty()) {
        continue;
      }
      const std::size_t tensor = scope_.places.at(label);
      const std::optional<TensorInfo> info = declared_info(label);
      const bool has_reals = info && info->dtype == DType::float32;
      if (const auto place = has_reals ? node.quantized_place(i) : std::nullopt) {
        graph_.set_shape(outputs.emplace_back(*place), info->shape);
        continue;
      }
      graph_.describe(outputs.emplace_back(tensor), Tensor(info.value_or(no_tensor)));
      scope_.unscaled.insert(tensor);
      scope_.values[label] = {
          tensor, {}, info ? "" : "the shape of " + excerpt(label) + " is not known"};
    }
    return outputs;
  }

  std::optional<TensorInfo> declared_info(const std::string& label) const {
    const auto found = declared_.find(label);
    if (found == declared_.end()) {
      return std::nullopt;
    }
    const Declared& declared = *found->second;
    Shape shape;
    for (const auto& [size, symbol] : declared.shape.value_or(std::vector<Declared::Extent>())) {
      if (size < 0 && (symbol.empty() || symbols_.count(symbol) == 0)) {
        return std::nullopt;
      }
      shape.push_back(size < 0 ? symbols_.at(symbol) : size);
    }
    return shape.given_rank() <= max_rank
               ? std::optional(TensorInfo{declared.dtype.value_or(DType::float32), shape})
               : std::nullopt;
  }

  Model finished() {
    Model& model = graph_.model();
    const auto show = [&](const Indices& tensors) {
      for (const std::size_t tensor : tensors) {
        model.tensors[tensor].is_internal = tensor >= scope_.places.size();
      }
    };
    show(model.inputs);
    for (const Layer& layer : model.layers) {
      show(layer.outputs);
    }
    for (const Declared& output : file_.outputs) {
      const auto place = scope_.places.find(output.name);
      if (place == scope_.places.end() && constants_.count(output.name) == 0) {
        refuse("no node writes the output ", excerpt(output.name));
      }
      model.outputs.push_back(place != scope_.places.end() ? place->second
                                                           : scope_.values.at(output.name).tensor);
    }
    for (std::size_t place = 0; place < scope_.places.size(); ++place) {
      const std::string& label = model.tensors[place].name;
      const auto found = scope_.values.find(label);
      const Value value = found != scope_.values.end() ? found->second : Value{place};
      if (value.tensor != place && scope_.outputs.count(label) == 0) {
        model.tensors[place].is_internal = true;
      }
      if (model.tensors[place].is_internal || (value.tensor == place && value.dequantized)) {
        model.other_names.push_back(
            {label, value.tensor, value.dequantized.has_value(), value.unrounded});
      }
    }
    name_input_axes();
    require(check_graph(model));
    return std::move(model);
  }

  /// A float input has the layout of its codes, which only their reader tells.
  void name_input_axes() {
    for (const Layer& layer : graph_.model().layers) {
      if (layer.op && std::holds_alternative<Quantize>(*layer.op) &&
          !graph_.is_known(layer.inputs[0])) {
        TensorInfo reals = graph_.info(layer.inputs[0]);
        reals.layout = layout_or(reals.layout, graph_.info(layer.outputs[0]).layout);
        graph_.describe(layer.inputs[0], Tensor(reals));
      }
    }
  }

  const File& file_;
  Scope scope_;
  Graph& graph_;
  std::set<std::string> constants_;
  std::map<std::string, const Declared*> declared_;
  std::map<std::string, std::int64_t> symbols_;
  /// An open extent was taken as 1, so shapes that do not fit are no fault of the file.
  bool is_guessed_ = false;
};

}  // namespace

const OperatorRow* find_operator(const std::string& kind) {
  const std::vector<OperatorRow>& rows = operator_rows();
  const auto row = std::find_if(rows.begin(), rows.end(),
                                [&](const OperatorRow& own) { return own.kind == kind; });
  return row != rows.end() ? &*row : nullptr;
}

}  // namespace qnpu::io::onnx

namespace qnpu::io {

Model parse_onnx(const Bytes& content, const Path& path, const InputShapes& shapes) {
  const onnx::File file = onnx::parse_file(content, path);
  if (file.opset != 0 && file.opset < onnx::oldest_opset) {
    refuse("the model has the opset ", file.opset, ", and quantization came with opset ",
           onnx::oldest_opset);
  }
  return onnx::GraphReader(file).read(shapes);
}

std::vector<std::string> onnx_operators() {
  std::vector<std::string> names;
  for (const onnx::OperatorRow& row : onnx::operator_rows()) {
    names.emplace_back(row.kind);
  }
  return names;
}

}  // namespace qnpu::io
