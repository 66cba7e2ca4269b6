qnpu_add_tests(values kernels_test.cpp oddities_test.cpp)
