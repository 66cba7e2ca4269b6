qnpu_add_tests(core allocation_test.cpp memory_test.cpp tensor_test.cpp)
