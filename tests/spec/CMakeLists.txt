qnpu_add_tests(spec refusal_test.cpp result_test.cpp)
