qnpu_add_tests(formats OPTIMIZED element_test.cpp kernels_test.cpp LIBRARIES Eigen3::Eigen)
qnpu_add_tests(formats_operators operators_test.cpp LIBRARIES Eigen3::Eigen)
if(TARGET qnpu_io AND QNPU_NPZ)
  qnpu_add_tests(formats_recorded recorded_test.cpp layouts_test.cpp check_test.cpp
    LIBRARIES qnpu::io qnpu_io_private)
endif()
