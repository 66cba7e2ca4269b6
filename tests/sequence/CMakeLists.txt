qnpu_add_tests(sequence matmul_test.cpp)
