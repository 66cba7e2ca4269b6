qnpu_add_tests(ops_elementwise quantize_test.cpp binary_test.cpp unary_test.cpp softmax_test.cpp)
