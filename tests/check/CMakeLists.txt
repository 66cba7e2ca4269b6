qnpu_require(Eigen3)
qnpu_add_tests(check case_test.cpp compare_test.cpp model_test.cpp LIBRARIES Eigen3::Eigen)
