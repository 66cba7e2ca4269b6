qnpu_add_tests(simd_stage output_stage_test.cpp)

# One program for each tier, or else one for the tier that the build's own flags give.
function(qnpu_test_primitives name)
  add_executable(${name}_tests primitives_test.cpp)
  target_link_libraries(${name}_tests PRIVATE qnpu::qnpu)
  target_compile_options(${name}_tests PRIVATE ${qnpu_flags_${ARGN}})
  # Some of xsimd 8.1's AVX-512, which only the generic twins use, does not compile at -O0.
  string(REPLACE -O0 -Og optimization ${QNPU_TEST_OPTIMIZATION})
  qnpu_run_as_test(${name} ${optimization} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

foreach(tier IN LISTS qnpu_tiers)
  qnpu_test_primitives(primitives_${tier} ${tier})
endforeach()
if(QNPU_SIMD AND NOT qnpu_tiers)
  qnpu_test_primitives(primitives)
endif()

if(UNIX AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME every_overload_is_tested COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/every_overload.sh
    ${PROJECT_SOURCE_DIR}/include/qnpu/simd/isa ${CMAKE_CURRENT_SOURCE_DIR}/primitives_test.cpp)
endif()
