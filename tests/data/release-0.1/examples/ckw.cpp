// Describes a tensor for the Compute Kernel Writer, and works out what to bind. No SDK is needed.
#include <cstdio>

#include <qnpu/backends/ckw.hpp>

namespace ckw = qnpu::backends::ckw;

int main() {
  // The batch is known only when the kernel runs.
  const qnpu::TensorInfo features{qnpu::DType::float16, {ckw::dynamic_extent, 14, 14, 24}};
  const auto declared = ckw::to_tensor(features, /*id=*/0);
  const auto bound = ckw::with_extents(*declared, {2, 14, 14, 24});

  const ckw::ImageLimits device{/*image_from_buffer=*/true, /*pitch_alignment=*/16, 65536, 65536};
  const qnpu::Padding padding = ckw::padding_for_image(*bound, device);
  const auto image = ckw::to_image(*bound, padding, device);
  const auto binding = ckw::to_binding(*bound, padding);
  if (!image) {
    std::puts(image.status().message().c_str());
    return 1;
  }
  std::printf("an image of %d x %d pixels; Stride2 is %d bytes\n", image->width, image->height,
              *binding->value(ckw::Component::stride2));
}
