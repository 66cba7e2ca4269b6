qnpu_add_tests(engines rules_test.cpp LIBRARIES qnpu_io_cases)
