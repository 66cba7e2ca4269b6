qnpu_require(Eigen3)
qnpu_add_tests(sequence matmul_test.cpp passes_test.cpp recurrent_test.cpp LIBRARIES qnpu_io_cases Eigen3::Eigen)
