#include "qnpu/ops/softmax.hpp"

#include "ops/elementwise_support.hpp"

namespace qnpu::elementwise_test {
namespace {

template <class In, class Out>
void expect_softmax_exact(int depth_step) {
  Draw draw(31);
  Tally tally;
  constexpr bool from_bytes = sizeof(In) == 1;
  const QuantParams to =
      from_bytes ? QuantParams(sizeof(Out) == 1 ? 0x1p-8F : 0x1p-16F, detail::lowest<Out>)
                 : QuantParams(0x1p-15F, 0);
  std::vector<Shape> shapes = {{150, 2},  {70, 21},  {3, 512}, {3, 513},
                               {2, 1024}, {2, 2100}, {1, 9000}};
  for (int depth = 0; depth <= 300; depth += depth_step) {
    shapes.push_back({draw.between(1, 4), depth});
  }
  for (const Shape& shape : shapes) {
    const int middle = from_bytes ? -6 : -12;
    const QuantParams from(draw.scale(middle - 7, middle + 7), draw.zero_point<In>());
    const Engine engine = Engine::tflite().with_rounding(draw.among(all_roundings));
    ASSERT_TRUE((unary_tiers_agree<SoftmaxPlan, Out, In, Out>(
        draw, tally, engine, Softmax{draw.scale(-1, 0)}, draw.codes<In>(shape.elements()), shape,
        from, to)));
  }
  tally.expect_in_vectors(1);
}

TEST(Softmax, EveryTierGivesTheReferenceCodesAtEveryDepth) {
  expect_softmax_exact<std::int8_t, std::int8_t>(1);
  expect_softmax_exact<std::uint8_t, std::uint8_t>(7);
  expect_softmax_exact<std::int8_t, std::int16_t>(7);
  expect_softmax_exact<std::int16_t, std::int16_t>(3);
}

}  // namespace
}  // namespace qnpu::elementwise_test
