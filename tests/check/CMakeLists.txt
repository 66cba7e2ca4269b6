qnpu_require(Eigen3)
qnpu_add_tests(check byte_chains_test.cpp case_test.cpp
  compare_test.cpp estimate_test.cpp model_test.cpp model_verdict_test.cpp
  LIBRARIES Eigen3::Eigen)
qnpu_add_tests(accuracy OPTIMIZED accuracy_test.cpp model_accuracy_test.cpp probe_test.cpp
  LIBRARIES Eigen3::Eigen)
qnpu_add_tests(wrong_schemes wrong_schemes_test.cpp LIBRARIES qnpu_io_cases)
