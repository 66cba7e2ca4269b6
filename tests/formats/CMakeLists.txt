qnpu_add_tests(formats element_test.cpp LIBRARIES Eigen3::Eigen)
