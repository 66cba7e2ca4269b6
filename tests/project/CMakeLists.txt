# Tests of the project's own form: its headers, its objects, its packages and its manual.

function(qnpu_add_script_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN} COMMAND_EXPAND_LISTS)
endfunction()

include(headers.cmake)
include(snippets.cmake)

if(NOT UNIX OR CMAKE_CROSSCOMPILING)
  return()
endif()

qnpu_add_script_test(includes_point_one_way include_order.sh ${PROJECT_SOURCE_DIR}/include/qnpu)
qnpu_add_script_test(macros_start_with_qnpu macro_names.sh ${PROJECT_SOURCE_DIR}/include/qnpu)

if(TARGET qnpu)
  foreach(page tutorial-check tutorial-embed)
    qnpu_add_script_test(${page} transcript.sh
      ${PROJECT_SOURCE_DIR}/docs/${page}.md ${PROJECT_SOURCE_DIR} $<TARGET_FILE:qnpu>)
  endforeach()
endif()

# At a lower level the compiler leaves shared inline functions in the objects.
if(QNPU_DISPATCH_OPTIMIZATION STREQUAL "-O3")
  foreach(tier IN LISTS processor_tiers)
    if(TARGET qnpu_kernels_${tier})
      qnpu_add_script_test(symbols_name_the_tier_${tier} tier_symbols.sh
        ${CMAKE_NM} ${qnpu_tag_${tier}} "$<TARGET_OBJECTS:qnpu_kernels_${tier}>")
    endif()
  endforeach()
endif()

# Unoptimised, nothing is inlined, so the linker merges whatever does not carry its tier.
if("avx2" IN_LIST qnpu_tiers)
  add_executable(mixed_flags mixed_flags/main.cpp)
  target_link_libraries(mixed_flags PRIVATE qnpu::qnpu)
  set(qnpu_flags_reference -DQNPU_NO_SIMD)
  foreach(tier reference sse2 avx2)
    add_library(mixed_flags_${tier} OBJECT mixed_flags/part.cpp)
    target_link_libraries(mixed_flags_${tier} PRIVATE qnpu::qnpu)
    target_compile_options(mixed_flags_${tier} PRIVATE -O0 ${qnpu_flags_${tier}})
    target_compile_definitions(mixed_flags_${tier} PRIVATE QNPU_PART_NAME=quantize_${tier})
    target_link_libraries(mixed_flags PRIVATE mixed_flags_${tier})
  endforeach()
  add_test(NAME mixed_flags_keep_their_tiers COMMAND mixed_flags)
endif()

set(ways bare add_subdirectory fetch_content)
if(QNPU_INSTALL)
  list(APPEND ways find_package pkg_config)
  if(TARGET qnpu)
    list(APPEND ways archive)
  endif()
endif()
foreach(way IN LISTS ways)
  qnpu_add_script_test(consumer_by_${way} consume.sh
    ${way} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(consumer_by_${way} PROPERTIES LABELS packaging
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endforeach()
