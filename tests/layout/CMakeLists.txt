qnpu_add_tests(layout OPTIMIZED copy_test.cpp)
