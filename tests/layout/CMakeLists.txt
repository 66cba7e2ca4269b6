qnpu_add_tests(layout OPTIMIZED
  blocked_test.cpp convert_test.cpp copy_test.cpp large_test.cpp move_test.cpp)
