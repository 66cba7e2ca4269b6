// The file's subgraphs, each a list of tensors and of operators.
#include <algorithm>
#include <set>

#include "qnpu/model/passes.hpp"
#include "tflite/format.hpp"
#include "tflite/node.hpp"
#include "tflite/signature.hpp"
#include "tflite/tensors.hpp"

namespace qnpu::io {
namespace {

std::vector<BuiltinRow> builtin_rows() {
  std::vector<BuiltinRow> rows;
  for (const Span<const BuiltinRow> family :
       {computing_builtins(), elementwise_builtins(), moving_builtins(), indexing_builtins(),
        shape_builtins(), sequence_builtins(), control_builtins(), volume_builtins()}) {
    rows.insert(rows.end(), family.begin(), family.end());
  }
  return rows;
}

/// False if no row is for the node's builtin.
bool translate_by(Span<const BuiltinRow> rows, const Node& node) {
  const auto* row = std::find_if(rows.begin(), rows.end(),
                                 [&](const BuiltinRow& own) { return own.code == node.code; });
  if (row != rows.end()) {
    row->translate(node);
  }
  return row != rows.end();
}

const schema::Model& verified_model(const Bytes& content) {
  if (!is_tflite(content.text())) {
    refuse("it is no .tflite model: it lacks the identifier TFL3, and starts with ",
           excerpt(content.text().substr(0, 32)));
  }
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(content.data()),
                                 content.size());
  if (!schema::VerifyModelBuffer(verifier)) {
    refuse("the model is cut short or corrupt: its ", content.size(),
           " bytes fail FlatBuffers' verifier");
  }
  const schema::Model& model = *schema::GetModel(content.data());
  if (model.version() != 3) {
    refuse("the model has the format version ", model.version(), ", and must have 3");
  }
  return model;
}

std::uint32_t subgraph_of(const schema::Model& model, const std::string& key) {
  std::vector<std::string> keys;
  for (std::uint32_t i = 0; i < count_of(model.signatures(), "signatures"); ++i) {
    const schema::Signature& signature = *model.signatures()->Get(i);
    const std::string own = flatbuffers::GetString(signature.key());
    if (own == key) {
      return signature.subgraph();
    }
    keys.push_back(excerpt(own));
  }
  refuse("there is no signature ", excerpt(key), "; the model has ",
         keys.empty() ? "none" : comma_list(keys));
}

constexpr int max_subgraph_depth = 16;
constexpr std::size_t max_subgraph_calls = 1024;

class ModelReader {
 public:
  ModelReader(StoredModel& file, std::uint32_t subgraph, int depth = 0)
      : depth_(depth), file_(file), stored_(entry_of(file.tables.graphs(), subgraph, "subgraph")) {}

  Model read(const InputShapes& shapes) {
    tensor_count_ = count_of(stored_.tensors(), "tensors");
    for (std::uint32_t i = 0; i < tensor_count_; ++i) {
      within("tensor " + std::to_string(i), [&] { add_tensor(*stored_.tensors()->Get(i)); });
    }
    Model& model = graph_.model();
    model.in_double = UsesDouble::for_floats;
    model.inputs = indices_of(stored_.inputs(), false);
    model.outputs = indices_of(stored_.outputs(), false);
    for (std::size_t i = 0; i < model.inputs.size(); ++i) {
      shape_input(model.inputs[i], i < shapes.size() ? shapes[i] : std::nullopt);
    }
    for (std::uint32_t i = 0; i < count_of(stored_.operators(), "operators"); ++i) {
      const schema::Operator& stored = *stored_.operators()->Get(i);
      add_operator(i, stored);
    }
    variables_.finish();
    if (depth_ > 0) {
      drop_unread_unshaped();
    }
    require(check_graph(model));
    return std::move(model);
  }

 private:
  Subgraph read_subgraph(std::int32_t index, const InputShapes& shapes) {
    if (depth_ == max_subgraph_depth || ++file_.calls > max_subgraph_calls) {
      refuse("its subgraphs exceed the limit of ", max_subgraph_calls, " calls, ",
             max_subgraph_depth, " deep");
    }
    return within(joined("subgraph ", index), [&] {
      ModelReader reader(file_, static_cast<std::uint32_t>(index), depth_ + 1);
      Model model = reader.read(shapes);
      return Subgraph{std::move(model), reader.variables_.assigned()};
    });
  }

  /// Nothing in a called subgraph has a dump, so what nothing reads there need not be supported.
  void drop_unread_unshaped() {
    std::vector<Layer>& layers = graph_.model().layers;
    const std::vector<int> readers = detail::count_readers(graph_.model());
    const auto is_unread = [&](const Layer& layer) {
      return layer.outputs.size() == 1 && unshaped_.count(layer.outputs[0]) != 0 &&
             readers[layer.outputs[0]] == 0;
    };
    layers.erase(std::remove_if(layers.begin(), layers.end(), is_unread), layers.end());
  }

  Indices indices_of(const flatbuffers::Vector<std::int32_t>* list, bool may_omit) {
    Indices indices;
    for (const std::int64_t index : integers_of(list)) {
      graph_.charge(sizeof(Tensor));
      if (index >= 0 && index < tensor_count_) {
        indices.push_back(static_cast<std::size_t>(index));
      } else if (index == -1 && may_omit) {
        indices.push_back(graph_.absent());
      } else {
        refuse("there is no tensor ", index, " among ", tensor_count_);
      }
    }
    return indices;
  }

  void add_tensor(const schema::Tensor& stored) {
    const auto [tensor, problem] = read_tensor(file_, stored_, graph_, stored);
    const std::size_t index =
        graph_.add_tensor(flatbuffers::GetString(stored.name()), tensor, problem);
    const Integers signature = integers_of(stored.signature());
    if (std::count(signature.begin(), signature.end(), -1) > 0) {
      graph_.mark_open_extent(index);
    }
    if (stored.element() == schema::Element::complex64) {
      complex_.insert(index);
    }
    if (stored.is_variable()) {
      variables_.declare(index);
    }
  }

  void shape_input(std::size_t tensor, const std::optional<Shape>& given) {
    const schema::Tensor& stored = *stored_.tensors()->Get(static_cast<std::uint32_t>(tensor));
    const Dims signature = Dims::from(integers_of(stored.signature()));
    bool fits = given && !signature.empty() && given->rank() == signature.given_rank();
    for (int axis = 0; fits && axis < signature.rank(); ++axis) {
      fits = signature[axis] == (*given)[axis] || (signature[axis] == -1 && (*given)[axis] > 0);
    }
    // A caller decides the shapes of what it passes.
    graph_.set_shape(tensor,
                     fits || (given && depth_ > 0) ? *given : Shape(graph_.info(tensor).shape));
  }

  static std::string label_of(const schema::OperatorCode& entry, schema::Builtin code) {
    const std::string label = schema::EnumNameBuiltin(code);
    if (code == schema::Builtin::CUSTOM && entry.custom_name() != nullptr) {
      return label + " " + excerpt({entry.custom_name()->c_str(), entry.custom_name()->size()});
    }
    return label.empty() ? joined("builtin ", static_cast<int>(code)) : label;
  }

  /// What stands for an operator's output. An empty list is then no constant, and a variable
  /// starts anew in each run, as where float16 zeros are dequantized into an LSTM's state.
  std::size_t written(std::size_t output) {
    if (variables_.is_variable(output) && variables_.current(output) == output) {
      return variables_.successor(output);
    }
    if (const TensorInfo info = graph_.info(output); info.shape.elements() == 0) {
      graph_.describe(output, Tensor(info));
    }
    return output;
  }

  void add_operator(std::uint32_t index, const schema::Operator& stored) {
    const auto& entry = entry_of(file_.tables.codes(), stored.code_index(), "operator code");
    const auto code = std::max(entry.code(), static_cast<schema::Builtin>(entry.short_code()));
    const std::string label = label_of(entry, code);
    within(joined("operator ", index, " (", label, ")"), [&] {
      Node node{graph_,
                stored,
                code,
                indices_of(stored.inputs(), true),
                indices_of(stored.outputs(), false),
                variables_,
                [this](std::int32_t callee, const InputShapes& shapes) {
                  return read_subgraph(callee, shapes);
                }};
      for (std::size_t& output : node.outputs) {
        output = written(output);
      }
      for (std::size_t& input : node.inputs) {
        input = variables_.current(input);
      }
      graph_.add_operator(label, node.inputs, node.outputs, [&] { translate(node); });
    });
  }

  void translate(const Node& node) {
    try {
      const auto is_unshaped = [&](std::size_t tensor) { return unshaped_.count(tensor) != 0; };
      const auto input = std::find_if(node.inputs.begin(), node.inputs.end(), is_unshaped);
      if (input == node.inputs.end()) {
        translate_shaped(node);
      } else if (!translate_list_write(node, unshaped_)) {
        throw ShapeAtRunTime(joined("the shape of tensor ", *input, " is known only at run time"));
      }
    } catch (const ShapeAtRunTime&) {
      for (const std::size_t output : node.outputs) {
        if (graph_.has_open_extent(output)) {
          unshaped_.emplace(output, node);
        }
      }
      throw;
    }
  }

  void translate_shaped(const Node& node) const {
    static const std::vector<BuiltinRow> rows = builtin_rows();
    const auto has_complex = [&](const Indices& tensors) {
      return std::any_of(tensors.begin(), tensors.end(),
                         [&](std::size_t tensor) { return complex_.count(tensor) != 0; });
    };
    const bool is_complex = has_complex(node.inputs) || has_complex(node.outputs);
    if (!translate_by(is_complex ? complex_builtins() : Span<const BuiltinRow>(rows), node)) {
      throw Unsupported(is_complex ? "it has a complex64 tensor" : "");
    }
  }

  int depth_;
  StoredModel& file_;
  const schema::Graph& stored_;
  std::uint32_t tensor_count_ = 0;
  Graph graph_{file_.budget};
  Variables variables_{graph_};
  std::set<std::size_t> complex_;
  /// The tensors whose shapes follow from the data, each with the operator that writes it.
  std::map<std::size_t, Node> unshaped_;
};

}  // namespace

bool is_tflite(std::string_view start) {
  return start.size() >= 8 && start.substr(4, 4) == schema::ModelIdentifier();
}

Model parse_tflite(const Bytes& content, const Path& path, const InputShapes& shapes) {
  const schema::Model& tables = verified_model(content);
  const SignaturePath place = SignaturePath::of(path);
  StoredModel file{content, tables, {tables, place.file}};
  return ModelReader(file, place.key ? subgraph_of(tables, *place.key) : 0).read(shapes);
}

std::vector<std::string> tflite_builtins() {
  std::vector<std::string> names;
  for (const BuiltinRow& row : builtin_rows()) {
    names.emplace_back(schema::EnumNameBuiltin(row.code));
  }
  for (const BuiltinRow& row : complex_builtins()) {
    if (std::count(names.begin(), names.end(), schema::EnumNameBuiltin(row.code)) == 0) {
      names.emplace_back(schema::EnumNameBuiltin(row.code));
    }
  }
  return names;
}

}  // namespace qnpu::io
