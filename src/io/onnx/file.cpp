#include "onnx/file.hpp"

#include <algorithm>
#include <charconv>
#include <iterator>

#include "schema.pb.h"

namespace qnpu::io::onnx {
namespace {

template <class List>
void check_count(const List& list, const char* what) {
  if (static_cast<std::size_t>(list.size()) > max_entries) {
    refuse("its ", list.size(), " ", what, " exceed the limit of ", max_entries);
  }
}

std::uint64_t byte_count(const std::string& text, const char* what) {
  std::uint64_t count = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), count);
  if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size()) {
    refuse("the ", what, " of its external data is ", excerpt(text), ", which is no count");
  }
  return count;
}

/// A model must not make qnpu read, and perhaps print, another of the user's files.
Path file_under(const Path& model, const std::string& location) {
  namespace fs = std::filesystem;
  if (model.empty()) {
    refuse("its data lies in another file, and a model in memory has no folder");
  }
  std::error_code error;
  const Path folder = fs::weakly_canonical(fs::absolute(model, error).parent_path(), error);
  Path file = fs::weakly_canonical(relative_path(folder, location), error);
  const Path below = file.lexically_relative(folder);
  if (error || location.find('\0') != std::string::npos || below.empty() ||
      *below.begin() == "..") {
    refuse("its data lies in ", excerpt(location), ", which is not under the model's folder");
  }
  if (!fs::is_regular_file(file, error)) {
    refuse("its data lies in ", excerpt(location), ", and there is no such file beside the model");
  }
  return file;
}

class ArrayReader {
 public:
  explicit ArrayReader(const Path& path) : path_(path) {}

  Tensor read(const schema::Array& stored) {
    const std::optional<DType> dtype = element_type(stored.element());
    if (!dtype || stored.shape_size() > max_rank) {
      return {};
    }
    const TensorInfo info{*dtype, Dims::from(stored.shape())};
    budget_.add_tensor(info);
    const auto needed = static_cast<std::size_t>(bytes_of(info));
    if (stored.is_external() == 0 && !stored.has_raw()) {
      return from_numbers(stored, info);
    }
    const Bytes bytes =
        stored.is_external() != 0 ? external(stored, needed) : Bytes::copy_of(stored.raw());
    if (bytes.size() != needed) {
      refuse(name(*dtype), " ", shape_text(info.shape), " takes ", needed,
             " bytes, and its data has ", bytes.size());
    }
    return needed > 0 ? bytes.as_tensor(info) : require(Tensor::allocate(info));
  }

 private:
  Bytes external(const schema::Array& stored, std::uint64_t length) {
    std::string location;
    std::uint64_t offset = 0;
    for (const schema::Entry& entry : stored.external()) {
      location = entry.key() == "location" ? entry.value() : location;
      offset = entry.key() == "offset" ? byte_count(entry.value(), "offset") : offset;
      length = entry.key() == "length" ? byte_count(entry.value(), "length") : length;
    }
    const Path file = file_under(path_, location);
    if (files_.count(file) == 0) {
      const std::int64_t limit = max_total_bytes - external_bytes_;
      files_[file] = within(printable(location), [&] { return read_file(file, limit); });
      external_bytes_ += static_cast<std::int64_t>(files_[file].size());
    }
    return files_[file].part(offset, length, "its external data");
  }

  static Tensor from_numbers(const schema::Array& stored, const TensorInfo& info) {
    // Elements of 2 and 4 bits come a byte to a number.
    const bool by_bytes = is_packed(info.dtype) && 8 % bits_of(info.dtype) == 0;
    const std::int64_t count = by_bytes ? bytes_of(info) : info.shape.elements();
    const auto fill = [&](const auto& numbers) {
      if (numbers.size() != count) {
        refuse(name(info.dtype), " ", shape_text(info.shape), " takes ", count,
               " numbers, and its data has ", numbers.size());
      }
      Tensor tensor = require(Tensor::allocate(info));
      for (int i = 0; i < numbers.size(); ++i) {
        if constexpr (std::is_floating_point_v<std::decay_t<decltype(numbers[i])>>) {
          tensor.set(i, numbers[i]);
        } else {
          write_bits(by_bytes ? DType::uint8 : info.dtype, tensor.data(), i,
                     static_cast<std::uint64_t>(numbers[i]));
        }
      }
      return tensor;
    };
    switch (info.dtype) {
      case DType::float32:
        return fill(stored.floats());
      case DType::float64:
        return fill(stored.doubles());
      case DType::int64:
        return fill(stored.int64s());
      case DType::uint32:
      case DType::uint64:
        return fill(stored.uint64s());
      default:
        return fill(stored.int32s());
    }
  }

  const Path& path_;
  std::map<Path, Bytes> files_;
  std::int64_t external_bytes_ = 0;
  Budget budget_;
};

FileNode node_of(const schema::Node& stored, ArrayReader& arrays) {
  check_count(stored.inputs(), "inputs");
  check_count(stored.outputs(), "outputs");
  check_count(stored.attributes(), "attributes");
  const std::string& domain = stored.domain();
  const bool is_usual = domain.empty() || domain == "ai.onnx" || domain == "com.microsoft";
  FileNode node{printable((is_usual ? "" : domain + ".") + stored.kind()).substr(0, 100),
                {stored.inputs().begin(), stored.inputs().end()},
                {stored.outputs().begin(), stored.outputs().end()},
                {}};
  for (const schema::Field& field : stored.attributes()) {
    NodeAttribute attribute{{field.integers().begin(), field.integers().end()},
                            {field.reals().begin(), field.reals().end()},
                            field.text(),
                            field.has_array() ? arrays.read(field.array()) : Tensor()};
    if (field.has_integer()) {
      attribute.integers = {field.integer()};
    }
    if (field.has_real()) {
      attribute.reals = {field.real()};
    }
    node.attributes[field.name()] = std::move(attribute);
  }
  return node;
}

template <class List>
std::vector<Declared> declarations(const List& list, const char* what) {
  check_count(list, what);
  std::vector<Declared> all;
  for (const schema::Declaration& stored : list) {
    const schema::ArrayType& type = stored.type().array();
    Declared declared{stored.name(), element_type(type.element()), std::nullopt};
    if (type.has_shape()) {
      std::vector<Declared::Extent>& shape = declared.shape.emplace();
      for (const schema::Extent& axis : type.shape().axes()) {
        shape.push_back({axis.has_size() ? axis.size() : -1, axis.symbol()});
      }
    }
    all.push_back(std::move(declared));
  }
  return all;
}

}  // namespace

std::optional<DType> element_type(std::int64_t number) {
  // clang-format off
  static constexpr const char* names[] = {
      "", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "", "bool", "float16",
      "float64", "uint32", "uint64", "", "", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz",
      "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4", "float4_e2m1fn", "float8_e8m0fnu",
      "uint2", "int2", "float6_e2m3fn", "float6_e3m2fn"};
  // clang-format on
  return static_cast<std::uint64_t>(number) < std::size(names) ? parse_dtype(names[number])
                                                               : std::nullopt;
}

File parse_file(const Bytes& content, const Path& path) {
  schema::Model model;
  if (!model.ParseFromArray(content.data(), static_cast<int>(content.size())) ||
      !model.has_graph()) {
    refuse("it is no .onnx model, or is cut short or corrupt: its ", content.size(),
           " bytes start with ", excerpt(content.text().substr(0, 32)));
  }
  File file;
  for (const schema::Opset& opset : model.opsets()) {
    file.opset =
        opset.domain().empty() || opset.domain() == "ai.onnx" ? opset.version() : file.opset;
  }
  if (model.opsets().empty()) {
    refuse("the model is cut short or corrupt: it names no opset");
  }
  const schema::Graph& graph = model.graph();
  check_count(graph.nodes(), "nodes");
  check_count(graph.initializers(), "initializers");
  ArrayReader arrays(path);
  for (const schema::Array& stored : graph.initializers()) {
    file.initializers.emplace_back(stored.name(), within("tensor " + excerpt(stored.name()),
                                                         [&] { return arrays.read(stored); }));
  }
  for (const schema::Node& stored : graph.nodes()) {
    file.nodes.push_back(
        within(joined("node ", file.nodes.size()), [&] { return node_of(stored, arrays); }));
  }
  file.inputs = declarations(graph.inputs(), "inputs");
  file.outputs = declarations(graph.outputs(), "outputs");
  file.intermediates = declarations(graph.intermediates(), "declared tensors");
  return file;
}

}  // namespace qnpu::io::onnx
