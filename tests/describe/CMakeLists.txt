qnpu_add_tests(describe refusal_test.cpp result_test.cpp)
