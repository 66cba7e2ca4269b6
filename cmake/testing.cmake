qnpu_require(GTest)
find_package(Threads REQUIRED)

set(QNPU_TEST_OPTIMIZATION -O0 CACHE STRING "How tests are optimised; -O0 compiles fastest")
set(QNPU_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH
  "Further recorded cases and models; the tests that read them are skipped without it")
option(QNPU_UNITY_TESTS "Compile each test program as one unit" ON)

# The programs that hold the arithmetic to its definition. `./dev matrix` builds this target and
# runs this label.
add_custom_target(kernels)
set(qnpu_kernel_directories "/tests/(quant|simd|layout|ops|cases)$")
# The same for all test programs, without the tests of the project's form.
add_custom_target(programs)

# Gives the executable NAME_tests the settings of a test, and runs it with the further arguments.
function(qnpu_run_as_test name optimization)
  set(target ${name}_tests)
  target_compile_options(${target} PRIVATE ${optimization} -UNDEBUG)
  add_test(NAME ${name} COMMAND ${target} ${ARGN})
  set(groups programs)
  if(CMAKE_CURRENT_SOURCE_DIR MATCHES "${qnpu_kernel_directories}")
    list(APPEND groups kernels)
  endif()
  foreach(group IN LISTS groups)
    add_dependencies(${group} ${target})
  endforeach()
  set_tests_properties(${name} PROPERTIES LABELS "${groups}")
endfunction()

# qnpu_add_tests(NAME [OPTIMIZED] FILES... [LIBRARIES targets...])
# Makes the GoogleTest program NAME_tests. OPTIMIZED is for tests that take longer to run than to
# compile.
function(qnpu_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPTIMIZED" "" "LIBRARIES")
  set(target ${name}_tests)
  add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE
    qnpu::dispatch GTest::gtest_main Threads::Threads ${arg_LIBRARIES})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${target} PRIVATE
    QNPU_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data" QNPU_SHARED_DIR="${QNPU_SHARED_DIR}")

  set(optimization ${QNPU_TEST_OPTIMIZATION})
  if(arg_OPTIMIZED AND optimization STREQUAL "-O0")
    set(optimization -O1)
  endif()
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${QNPU_UNITY_TESTS} UNITY_BUILD_BATCH_SIZE 0)
  qnpu_run_as_test(${name} ${optimization} --gtest_brief=1)
endfunction()
