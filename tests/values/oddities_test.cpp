#include <gtest/gtest.h>

#include "qnpu/check/corners.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

using test::tensor_of;

bool points_out(const Case& call, const char* words) {
  return find_corner(call).find(words) != std::string::npos;
}

TEST(Oddity, AMaximumOfUnequalScalesIsPointedOut) {
  const TensorInfo halves{DType::int8, {2}, {0.5F, 0}};
  const TensorInfo wholes{DType::int8, {2}, {1.0F, 0}};
  Case call{Pairwise{PairwiseKind::maximum},
            {tensor_of(halves, {3, 0}), tensor_of(wholes, {2, 1})},
            {Tensor(halves)}};
  EXPECT_EQ(run_case(call).value().at(0).get(0), 3);
  EXPECT_TRUE(points_out(call, "maximum ignores the scales"));
  call.inputs[1] = tensor_of(halves, {2, 1});
  EXPECT_EQ(find_corner(call), "");
}

TEST(Oddity, AnInt16TableIsPointedOutOnlyWhereItStrays) {
  const TensorInfo input{DType::int16, {2}, {0x1p-12F, 0}};
  const Tensor output({DType::int16, {2}, {0x1p-11F, 0}});
  const Function rsqrt{FunctionKind::rsqrt};
  EXPECT_TRUE(
      points_out({rsqrt, {tensor_of(input, {9000, 64})}, {output}}, "At [1] the engine's table"));
  EXPECT_EQ(find_corner({rsqrt, {tensor_of(input, {9000, 4096})}, {output}}), "");
}

}  // namespace
}  // namespace qnpu
