qnpu_add_tests(shape axes_test.cpp rearrange_test.cpp window_test.cpp)
