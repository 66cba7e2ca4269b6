qnpu_add_tests(quant multiplier_test.cpp range_test.cpp recorded_test.cpp rounding_test.cpp)
