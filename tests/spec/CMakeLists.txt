qnpu_add_tests(spec refusal_test.cpp result_test.cpp table_test.cpp contract_test.cpp
  LIBRARIES qnpu_io_cases)
