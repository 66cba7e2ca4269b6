qnpu_add_tests(backends
  ckw_test.cpp cmsis_nn_test.cpp ethosn_test.cpp ethosn_support_test.cpp hiai_test.cpp)

# add_sdk_tests(NAME HEADER LIBRARY INCLUDE_SUFFIX)
# The tests against a vendor's SDK that is already built, in the directory QNPU_<NAME>_SDK.
function(add_sdk_tests name header library include_suffix)
  string(TOUPPER QNPU_${name}_SDK option)
  set(${option} "" CACHE PATH "A built SDK with ${header} and lib${library}, for its tests")
  if(NOT ${option})
    add_test(NAME ${name}_sdk COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${option} is not set")
    set_tests_properties(${name}_sdk PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
    return()
  endif()
  find_path(sdk_headers ${header} PATHS ${${option}} PATH_SUFFIXES include ${include_suffix}
    NO_DEFAULT_PATH NO_CACHE)
  find_library(sdk_library ${library} PATHS ${${option}} PATH_SUFFIXES lib lib64 build
    NO_DEFAULT_PATH NO_CACHE)
  if(NOT sdk_headers OR NOT sdk_library)
    message(FATAL_ERROR
      "${option} is ${${option}}, which must hold include/${header} and lib/lib${library}")
  endif()
  qnpu_add_tests(${name}_sdk ${name}_sdk_test.cpp LIBRARIES ${sdk_library})
  target_include_directories(${name}_sdk_tests SYSTEM PRIVATE ${sdk_headers})
endfunction()

add_sdk_tests(ethosn ethosn_support_library/Support.hpp EthosNSupport
  driver/support_library/include)
add_sdk_tests(ckw ckw/KernelWriter.h ckw compute_kernel_writer/include)
add_sdk_tests(hiai graph/op/array_defs.h hiai_ir api/framework)
add_sdk_tests(cmsis_nn arm_nnfunctions.h cmsis-nn Include)
