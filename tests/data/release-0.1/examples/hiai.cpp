// Converts a slice of NHWC data for a HiAI graph that holds it as NCHW. No SDK is needed.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include <qnpu/backends/hiai.hpp>

namespace hiai = qnpu::backends::hiai;

int main() {
  const qnpu::TensorInfo input{qnpu::DType::float32, {1, 4, 6, 8}, {}, qnpu::Layout::nhwc};
  const qnpu::Slice slice{/*begin=*/{0, 1, -4, 3}, /*size=*/{1, 2, 3, -1}};
  const auto node = hiai::to_node("crop", slice, input, {hiai::Placement::nchw});
  if (!node) {
    std::puts(node.errors().message().c_str());
    return 1;
  }
  // crop_offsets: 0 3 1 2
  // crop_size: 1 5 2 3
  for (const hiai::Constant& constant : node->constants) {
    std::array<std::int32_t, 4> values = {};
    std::memcpy(values.data(), constant.bytes.data(), sizeof(values));
    std::printf("%s: %d %d %d %d\n", constant.name.c_str(), values[0], values[1], values[2],
                values[3]);
  }
}
