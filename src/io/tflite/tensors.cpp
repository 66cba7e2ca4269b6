#include "tflite/tensors.hpp"

#include <algorithm>

#include "qnpu/io/elements.hpp"
#include "tflite/sparse.hpp"

namespace qnpu::io {
namespace {

class StoredTensorReader {
 public:
  StoredTensorReader(StoredModel& file, const schema::Graph& subgraph, Graph& graph)
      : file_(file), stored_(subgraph), graph_(graph) {}

  StoredTensor read(const schema::Tensor& stored) {
    const bool is_complex = stored.element() == schema::Element::complex64;
    const std::string type = is_complex ? "float32" : schema::EnumNameElement(stored.element());
    const std::optional<DType> dtype = parse_dtype(type == "boolean" ? "bool" : type);
    TensorInfo info{dtype.value_or(DType::uint8), Dims::from(integers_of(stored.shape()))};
    if (is_complex) {
      info.shape.push_back(2);
    }
    graph_.charge(static_cast<std::size_t>(info.shape.given_rank()) * sizeof(std::int64_t));
    std::string problem;
    if (stored.element() == schema::Element::resource) {
      info.shape = {0};  // It only names a variable.
    } else if (!dtype) {
      problem =
          "has the type " + (type.empty() ? joined(static_cast<int>(stored.element())) : type);
    } else if (info.shape.given_rank() > max_rank) {
      problem = joined("has more than ", max_rank, " axes");
    } else if (stored.quantization() != nullptr &&
               stored.quantization()->kind_type() != schema::QuantizationKind::NONE &&
               (blocks_of(stored.quantization()) == nullptr || !is_packed(info.dtype))) {
      problem = "has a kind of quantization that LiteRT's own kernels do not take";
    }
    info.shape = info.shape.given_rank() > max_rank ? Shape{0} : info.shape;
    const auto needed = static_cast<std::size_t>(checked_bytes(info));
    Tensor tensor = quantized(info, stored.quantization());
    const Bytes bytes = buffer_bytes(stored);
    if (problem.empty() && stored.is_variable()) {
      // The engine starts int8 at its zero point, and any other type at 0.
      const TensorInfo start = info.dtype == DType::int8 ? tensor.info() : info;
      tensor = require(initial_state(Tensor(start))).described_as(tensor.info());
    } else if (problem.empty() && stored.sparsity() != nullptr && bytes.size() == 0) {
      problem = "is sparse, and has no elements";
    } else if (problem.empty() && stored.sparsity() != nullptr) {
      file_.budget->add_tensor(info);
      tensor = made_dense(tensor, *stored.sparsity(), bytes);
    } else if (problem.empty() && (bytes.size() > 0 || stored.external_buffer() != 0)) {
      if (bytes.size() < needed) {
        refuse(name(info.dtype), " ", shape_text(info.shape), " takes ", needed,
               " bytes, and its buffer holds ", bytes.size());
      }
      tensor = bytes.part(0, needed, "its buffer").as_tensor(tensor.info());
    } else if (problem.empty() && needed == 0 && info.dtype == DType::int32) {
      tensor = bytes.as_tensor(tensor.info());  // The empty list that is a scalar's shape.
    }
    return {tensor, problem};
  }

 private:
  Bytes buffer_bytes(const schema::Tensor& stored) {
    if (stored.external_buffer() != 0) {
      return file_.external.bytes(stored.external_buffer());
    }
    if (stored.buffer() == 0) {
      return {};
    }
    const Bytes& content = file_.content;
    const schema::Buffer& buffer = entry_of(file_.tables.buffers(), stored.buffer(), "buffer");
    if (buffer.offset() > 1) {
      return content.part(buffer.offset(), buffer.size(), "its buffer");
    }
    if (buffer.data() == nullptr) {
      return {};
    }
    const auto offset = reinterpret_cast<const char*>(buffer.data()->data()) - content.data();
    return content.part(static_cast<std::uint64_t>(offset), buffer.data()->size(), "its buffer");
  }

  /// The blocks run along the last axis, and their scales are a tensor of float16.
  Tensor in_blocks(TensorInfo info, const schema::Blocks& blocks) {
    const schema::Tensor& stored =
        entry_of(stored_.tensors(), static_cast<std::uint32_t>(blocks.scales()), "tensor");
    if (blocks.size() < 1 || info.shape.empty() || info.shape.last() % blocks.size() != 0 ||
        stored.element() != schema::Element::float16) {
      refuse("its blocks of ", blocks.size(), " must fill its last axis, and have float16 scales");
    }
    const TensorInfo list = {DType::float16, {info.shape.elements() / blocks.size()}};
    const Bytes halves =
        buffer_bytes(stored).part(0, static_cast<std::uint64_t>(bytes_of(list)), "its scales");
    file_.budget->add_tensor({DType::float32, list.shape});
    const Tensor scales = cast_elements(halves.as_tensor(list), DType::float32);
    const std::int32_t zero_point = 0;
    info.quant =
        QuantParams::per_channel(info.shape.rank() - 1, static_cast<const float*>(scales.data()),
                                 scales.elements(), &zero_point, 1)
            .in_blocks(blocks.size());
    return Tensor(info);
  }

  /// Null unless the tensor has blocks without zero points.
  static const schema::Blocks* blocks_of(const schema::Quantization* stored) {
    const schema::Blocks* blocks = stored != nullptr ? stored->kind_as_Blocks() : nullptr;
    return blocks != nullptr && blocks->zero_points() < 0 ? blocks : nullptr;
  }

  /// A description with its own copy of the lists.
  Tensor quantized(TensorInfo info, const schema::Quantization* stored) {
    if (const schema::Blocks* blocks = blocks_of(stored);
        blocks != nullptr && is_packed(info.dtype)) {
      return in_blocks(info, *blocks);
    }
    if (stored == nullptr || stored->scales() == nullptr || !is_integer(info.dtype)) {
      return Tensor(info);
    }
    const std::vector<float> scales = copy_list(stored->scales());
    std::vector<std::int32_t> zero_points;
    for (const std::int64_t zero_point : copy_list(stored->zero_points())) {
      zero_points.push_back(detail::saturate<std::int32_t>(zero_point));
    }
    graph_.charge((scales.size() + zero_points.size()) * sizeof(float));
    if (zero_points.empty() ||
        std::equal(zero_points.begin() + 1, zero_points.end(), zero_points.begin())) {
      zero_points.resize(1);
    }
    if (scales.size() > 1 || (!scales.empty() && zero_points.size() > 1)) {
      // Some published models give a bias the channel axis of its weights.
      const int axis = info.shape.rank() == 1 ? 0 : stored->axis();
      info.quant = QuantParams::per_channel(axis, scales, zero_points);
    } else if (!scales.empty()) {
      info.quant = {scales[0], zero_points[0]};
    }
    // No arithmetic reads a bias's scale, which for a dead channel can underflow.
    if (size_of(info.dtype) >= 4 && !check_info("model", "the bias", info)) {
      info.quant = {};
    }
    return Tensor(info);
  }

  StoredModel& file_;
  const schema::Graph& stored_;
  Graph& graph_;
};

}  // namespace

StoredTensor read_tensor(StoredModel& file, const schema::Graph& subgraph, Graph& graph,
                         const schema::Tensor& stored) {
  return StoredTensorReader(file, subgraph, graph).read(stored);
}

}  // namespace qnpu::io
