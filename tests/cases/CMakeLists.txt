add_executable(recorded_cases_tests recorded_cases.cpp)
target_link_libraries(recorded_cases_tests PRIVATE qnpu_io_cases)

set(folders ${PROJECT_SOURCE_DIR}/tests/data/cases)
if(EXISTS ${QNPU_SHARED_DIR}/cases)
  list(APPEND folders ${QNPU_SHARED_DIR}/cases)
endif()
qnpu_run_as_test(recorded_cases ${QNPU_TEST_OPTIMIZATION} ${folders})
