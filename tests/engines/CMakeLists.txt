qnpu_add_tests(engines activation_test.cpp close_test.cpp releases_test.cpp rules_test.cpp
  LIBRARIES qnpu_io_cases)

add_executable(read_rules EXCLUDE_FROM_ALL read_rules.cpp)
target_include_directories(read_rules PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(read_rules PRIVATE qnpu::dispatch qnpu_io_cases)
target_compile_options(read_rules PRIVATE ${QNPU_TEST_OPTIMIZATION})
