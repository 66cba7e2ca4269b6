// A benchmark row as plain data, which qnpu and every peer translate into their own calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace bench {

using Extents = std::vector<std::int64_t>;

enum class Type { int8, uint8, int16, int32, int64, float32 };

std::size_t size_of(Type type);
std::int64_t product(const Extents& extents);

// Bytes that start `misalignment` past a cache line, with the slack that XNNPACK may read.
using Buffer = std::shared_ptr<std::byte>;
Buffer allocate(std::size_t bytes, std::size_t misalignment = 0);

struct Tensor {
  Type type = Type::int8;
  Extents shape{};
  std::vector<float> scales{};  // none, one, or one for each index of `axis`
  std::int32_t zero_point = 0;
  int axis = 0;
  Buffer buffer{};

  std::size_t count() const { return static_cast<std::size_t>(product(shape)); }
  std::size_t bytes() const { return count() * size_of(type); }
  bool per_channel() const { return scales.size() > 1; }
  float scale() const { return scales.front(); }
  template <class Element = void>
  Element* data() const {
    return static_cast<Element*>(static_cast<void*>(buffer.get()));
  }
};

// The same values as uint8: codes and zero point are both 128 higher.
Tensor as_unsigned(const Tensor& tensor);

enum class Op {
  quantize,
  dequantize,
  requantize,
  add,
  mul,
  sigmoid,
  softmax,
  transpose,  // also quantizes or dequantizes where the two types differ
  conv2d,
  depthwise_conv2d,
  transpose_conv2d,
  fully_connected,
  max_pool2d,
  avg_pool2d,
  mean,
  quantize_format,
  dequantize_format,
  model,
};

// One side of a transposition is in a blocked layout.
struct Blocking {
  enum class Kind { none, channels, nhcwb16, nhwcb };
  Kind kind = Kind::none;
  std::int64_t block = 0;  // channels in a block
  bool packs = true;       // plain to blocked, or the way back
  Extents plain_shape{};
};

// A number format, as one library makes it.
struct NumberFormat {
  std::string name{};
  std::string engine{};
  bool has_given_scales = false;
};

// Images have batch 1, windows are square and padding is "same". Weights are OHWI, 1HWO or OI.
struct Workload {
  std::string family{};
  std::string name{};
  Op op = Op::quantize;
  std::vector<Tensor> inputs{};
  Tensor output{};
  std::int64_t window = 1;
  std::int64_t stride = 1;
  std::int64_t groups = 1;
  bool padded = true;
  bool nchw = false;
  Extents permutation{};  // empty where a blocked layout has a partly filled block
  Blocking blocking{};
  std::size_t misalignment = 0;
  std::string model_folder{};
  NumberFormat format{};
  bool core = true;  // one of the rows on which the speed targets are set

  const Tensor& input() const { return inputs.front(); }
  bool has_weights() const { return op >= Op::conv2d && op <= Op::fully_connected; }
  double multiply_adds() const;
};

struct Image {
  std::int64_t height;
  std::int64_t width;
  std::int64_t channels;
};
Image image_of(const Workload& workload, const Tensor& tensor);

// The cells added before and after one axis, which a window slides over in `steps` steps.
struct Margins {
  std::int64_t before;
  std::int64_t after;
};
Margins margins(const Workload& workload, std::int64_t extent, std::int64_t steps);

// Allocates every tensor and fills the inputs with seeded random values.
void materialize(Workload& workload);

}  // namespace bench
