#include "qnpu/interop/eigen.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "qnpu/layout.hpp"
#include "support/status.hpp"

namespace qnpu {
namespace {

template <class Matrix>
void expect_same_elements(const Matrix& matrix) {
  const auto view = from_eigen(matrix);
  ASSERT_EQ(view.shape, Shape({matrix.rows(), matrix.cols()}));
  const auto by_rows = to_eigen_matrix(view)->map();
  const auto by_columns = to_eigen_matrix<Eigen::ColMajor>(view)->map();
  for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
    for (Eigen::Index j = 0; j < matrix.cols(); ++j) {
      EXPECT_EQ((view[{i, j}]), matrix(i, j));
      EXPECT_EQ(by_rows(i, j), matrix(i, j));
      EXPECT_EQ(by_columns(i, j), matrix(i, j));
    }
  }
}

TEST(Eigen, MatricesOfEitherOrderKeepTheirIndicesBothWays) {
  Eigen::MatrixXf columns(4, 5);
  std::iota(columns.data(), columns.data() + columns.size(), 0.0F);
  const Eigen::Matrix<float, 4, 5, Eigen::RowMajor> rows = columns;
  expect_same_elements(columns);
  expect_same_elements(rows);
  expect_same_elements(columns.transpose());
  expect_same_elements(rows.block(1, 2, 3, 2));
  static_assert(std::is_same_v<decltype(from_eigen(rows)), TensorView<const float>>);

  const auto row = from_eigen(columns.row(2));
  EXPECT_EQ(row.shape, Shape({5}));
  row[{3}] = -1;
  EXPECT_EQ(columns(2, 3), -1);
  EXPECT_EQ(to_eigen_matrix(row)->map()(3, 0), -1);
}

TEST(Eigen, AMapFollowsNegativeStrides) {
  std::vector<std::int32_t> values = {0, 1, 2, 3, 4, 5};
  const auto flipped = TensorView(values.data() + 3, {2, 3}).with_strides({-3, 1});
  to_eigen_matrix(flipped)->map().row(1) *= 10;
  EXPECT_EQ(values, std::vector<std::int32_t>({0, 10, 20, 3, 4, 5}));
}

TEST(Eigen, AColumnMajorTensorConvertsIntoARowMajorOne) {
  Eigen::Tensor<float, 4> planes(1, 2, 3, 4);
  std::iota(planes.data(), planes.data() + planes.size(), 0.0F);
  Eigen::Tensor<std::int8_t, 4, Eigen::RowMajor> pixels(1, 3, 4, 2);
  const auto codes = from_eigen(pixels, QuantParams(0.5F, 1), Layout::nhwc);
  ASSERT_TRUE(test::succeeds(convert(from_eigen(planes, {}, Layout::nchw), codes)));
  EXPECT_EQ(pixels(0, 2, 1, 1), 2 * planes(0, 1, 2, 1) + 1);

  auto map = to_eigen_tensor<4>(codes)->map();
  EXPECT_EQ(&map(0, 2, 1, 1), &pixels(0, 2, 1, 1));
  EXPECT_EQ(from_eigen(map).strides, codes.strides);
  const auto reals = from_eigen(std::as_const(planes));
  EXPECT_EQ((to_eigen_tensor<4, Eigen::ColMajor>(reals)->map()(0, 1, 2, 1)), planes(0, 1, 2, 1));

  EXPECT_TRUE(test::refuses(to_eigen_tensor<4>(reals), "a row-major tensor has"));
  EXPECT_TRUE(test::refuses(to_eigen_tensor<3>(codes), "must have rank 3"));
  EXPECT_TRUE(test::refuses(to_eigen_matrix(codes), "must have rank 1 or 2"));
}

}  // namespace
}  // namespace qnpu
