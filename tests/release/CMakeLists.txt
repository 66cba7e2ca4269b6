# What users wrote for release 0.1 still compiles and gives the same results. tests/project builds the
# programs of its manual.
set(released ${PROJECT_SOURCE_DIR}/tests/data/release-0.1)

qnpu_add_tests(released_cases case_files_test.cpp LIBRARIES qnpu_io_cases)

foreach(name accuracy check_kernel ckw cmsis_nn demo ethosn hiai layouts)
  add_executable(released_${name} ${released}/examples/${name}.cpp)
  target_link_libraries(released_${name} PRIVATE qnpu::dispatch)
  target_compile_options(released_${name} PRIVATE -O0)
  set_target_properties(released_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples)
  add_test(NAME released_${name} COMMAND released_${name})
endforeach()
if(TARGET GTest::gmock_main)
  target_link_libraries(released_check_kernel PRIVATE GTest::gmock_main)
endif()
set_tests_properties(released_demo PROPERTIES
  PASS_REGULAR_EXPRESSION "First bad layer: filter. Cause: pad-value.\n306 of 1568 elements differ")
