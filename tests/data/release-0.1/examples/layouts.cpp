// A picture on its way to an NPU and back: quantized, reordered and blocked in one pass each.
#include <cstdio>
#include <qnpu/layout.hpp>
#include <vector>

using namespace qnpu;

namespace {

Status there_and_back(const std::vector<float>& planes, std::vector<float>& returned) {
  const TensorView picture(planes, {1, 3, 20, 30}, {}, Layout::nchw);

  // NCHW floats to NHWC codes.
  std::vector<std::int8_t> pixels(planes.size());
  const TensorView codes(pixels, {1, 20, 30, 3}, QuantParams(0.25F, -128), Layout::nhwc);
  QNPU_TRY(convert(picture, codes));

  // Into Ethos-N's bricks. The view keeps the tensor's own extents, without the padding.
  QNPU_LET(count, blocked_elements(codes, BlockedLayout::nhwcb()));
  std::vector<std::int8_t> buffer(static_cast<std::size_t>(count));
  const TensorView device(buffer, codes.shape, codes.quant, codes.layout);
  QNPU_TRY(convert(codes, blocked(device, BlockedLayout::nhwcb())));

  // From the bricks straight to NCHW floats.
  QNPU_TRY(convert(blocked(device, BlockedLayout::nhwcb()),
                   TensorView(returned, picture.shape, {}, Layout::nchw)));

  std::printf("%zu codes take %zu bytes as NHWCB\n", pixels.size(), buffer.size());
  return {};
}

}  // namespace

int main() {
  std::vector<float> planes(std::size_t{3} * 20 * 30);
  for (std::size_t i = 0; i < planes.size(); ++i) {
    planes[i] = static_cast<float>(i % 251) / 4;
  }
  std::vector<float> returned(planes.size());
  const Status status = there_and_back(planes, returned);
  std::puts(status.message().c_str());
  return status.ok() && returned == planes ? 0 : 1;
}
