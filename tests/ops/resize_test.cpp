#include "ops/definition_support.hpp"
#include "qnpu/model/text.hpp"

namespace qnpu {
namespace {

TEST(Resize, KernelsFollowTheDefinition) {
  std::mt19937 random(4);
  const auto up_to = [&](unsigned most) { return static_cast<std::int64_t>(1 + random() % most); };
  for (int round = 0; round < 240; ++round) {
    const bool is_nearest = round % 2 == 0;
    const auto dtype = static_cast<DType>(random() % (is_nearest ? 4 : 3));
    const std::int64_t channels[] = {1, 2, 3, 5, 16, 21, 64, 70};
    const Image image{up_to(2), up_to(4), up_to(round % 5 == 0 ? 90 : 12), channels[random() % 8],
                      random() % 4 == 0};
    const TensorInfo input{dtype, image.shape(), {}, image.is_nchw ? Layout::nchw : Layout::any};
    const Size2 size{up_to(7), up_to(40)};
    const auto mode = random() % (is_nearest ? 4 : 3);
    const Operator op = is_nearest ? Operator(ResizeNearest{size, mode % 2 == 1, mode >= 2})
                                   : Operator(ResizeBilinear{size, mode == 1, mode == 2});
    const Case call{op,
                    {test::tight_random_tensor(input, random)},
                    {Tensor({dtype, *infer_shape(op, std::vector{input})})},
                    random() % 3 == 0 ? Engine::tflite_single() : Engine::tflite()};
    ASSERT_TRUE(test::kernels_follow_definition(call, random))
        << name(dtype) << list_text(input.shape) << " to " << size.height << 'x' << size.width;
  }
}

}  // namespace
}  // namespace qnpu
