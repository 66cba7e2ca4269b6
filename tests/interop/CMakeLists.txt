qnpu_require(dlpack)
qnpu_add_tests(interop dlpack_test.cpp eigen_test.cpp LIBRARIES dlpack::dlpack)
