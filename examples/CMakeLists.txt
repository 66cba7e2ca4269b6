# qnpu_add_example(NAME [LIBRARIES...])
# Makes the program NAME_example from NAME.cpp. The tests run it.
function(qnpu_add_example name)
  add_executable(${name}_example ${name}.cpp)
  target_link_libraries(${name}_example PRIVATE qnpu::dispatch ${ARGN})
  # They finish at once, and this compiles fastest.
  target_compile_options(${name}_example PRIVATE -O0)
  if(QNPU_BUILD_TESTS)
    add_test(NAME ${name}_example COMMAND ${name}_example)
  endif()
endfunction()

qnpu_add_example(accuracy)
qnpu_add_example(ckw)
qnpu_add_example(cmsis_nn)
qnpu_add_example(ethosn)
qnpu_add_example(hiai)
qnpu_add_example(layouts)

qnpu_add_example(demo)
add_custom_target(demo COMMAND demo_example USES_TERMINAL)

if(QNPU_BUILD_TESTS)
  qnpu_add_example(check_kernel GTest::gmock_main)
  set_tests_properties(demo_example PROPERTIES
    PASS_REGULAR_EXPRESSION "First bad layer: filter. Cause: pad-value.")
endif()
