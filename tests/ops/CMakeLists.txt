qnpu_add_tests(ops_elementwise quantize_test.cpp binary_test.cpp binary_method_test.cpp
               unary_test.cpp softmax_test.cpp)
qnpu_add_tests(ops_gemm OPTIMIZED gemm_test.cpp winograd_test.cpp)
qnpu_add_tests(ops_window depthwise_test.cpp mean_test.cpp pool_test.cpp)
qnpu_add_tests(ops_defined arg_extreme_test.cpp engine_forms_test.cpp reals_test.cpp
               resize_test.cpp)
