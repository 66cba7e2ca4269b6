#include "ops/definition_support.hpp"
#include "qnpu/model/text.hpp"

namespace qnpu {
namespace {

TEST(ArgExtreme, KernelsFollowTheDefinition) {
  std::mt19937 random(3);
  const auto among = [&](std::vector<std::int64_t> values) {
    return values[random() % values.size()];
  };
  for (int round = 0; round < 150; ++round) {
    const auto dtype = static_cast<DType>(round % 3);
    const std::int64_t inner = among({1, 1, 1, 3, 17, 70, 300});
    const Shape shape = {inner == 1 ? among({1, 5, 256, 300}) : among({1, 3}),
                         among({1, 2, 21, 63, 64, 65, 97, 130}), inner};
    const ArgExtreme op{static_cast<ArgExtreme::Kind>(random() % 2), 1};
    const Tensor input = test::tight_random_tensor({dtype, shape}, random, round % 2 == 0 ? 4 : 0);
    const Tensor output({random() % 2 == 0 ? DType::int32 : DType::int64, {shape[0], inner}});
    ASSERT_TRUE(test::kernels_follow_definition({op, {input}, {output}}, random))
        << list_text(shape);
  }
}

TEST(ArgExtreme, FindsTheLastOfTheLongestRowInOneCall) {
  for (const std::int64_t count : {65536, 65537}) {
    std::vector<std::int16_t> codes(static_cast<std::size_t>(count), -32768);
    codes.back() = -32767;
    std::vector<std::int32_t> index(1);
    ASSERT_TRUE(
        run_operator(ArgExtreme{}, {TensorView(codes, {count})}, {TensorView(index, {})}).ok());
    EXPECT_EQ(index[0], count - 1);
  }
}

}  // namespace
}  // namespace qnpu
