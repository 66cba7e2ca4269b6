qnpu_add_tests(engines activation_test.cpp close_test.cpp releases_test.cpp rules_test.cpp
  LIBRARIES qnpu_io_cases)
