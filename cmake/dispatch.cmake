# qnpu::dispatch: the kernels of each tier, compiled once.
#
# src/dispatch/kernels/*.cpp are compiled for each kind of vectors, and those in its folder dot/ for
# each tier. The tiers and their flags come from the list in core/isa.hpp.

include(CheckCXXSymbolExists)

# Sets `processor_tiers` to the names in one part of the list. For each name, it sets qnpu_id_NAME,
# qnpu_tag_NAME, qnpu_flags_NAME, and qnpu_vectors_NAME, which is the name of a tier.
macro(qnpu_read_tiers part)
  set(list_file ${PROJECT_SOURCE_DIR}/include/qnpu/core/isa.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list_file})
  file(READ ${list_file} text)
  string(REGEX REPLACE " *\\\\\r?\n *" " " text "${text}")
  string(REPLACE "\" \"" "" text "${text}")
  string(REGEX MATCH "#define ${part}[^\n]*" text "${text}")
  set(word "([A-Za-z0-9_]+)")
  set(row_pattern "ROW[(]${word}, \"([^\"]+)\", ${word}, ${word}, ${word}, \"([^\"]+)\"")
  string(REGEX MATCHALL "${row_pattern}" rows "${text}")
  foreach(row IN LISTS rows)
    string(REGEX MATCH "${row_pattern}" row "${row}")
    set(tier ${CMAKE_MATCH_2})
    list(APPEND processor_tiers ${tier})
    set(tier_of_${CMAKE_MATCH_3} ${tier})
    set(qnpu_id_${tier} ${CMAKE_MATCH_1})
    set(qnpu_tag_${tier} ${CMAKE_MATCH_3})
    set(qnpu_vectors_${tier} ${tier_of_${CMAKE_MATCH_5}})
    separate_arguments(qnpu_flags_${tier} UNIX_COMMAND "${CMAKE_MATCH_6}")
  endforeach()
endmacro()

# The compiler is asked, because CMAKE_SYSTEM_PROCESSOR does not see -m32 or -arch.
set(processor_tiers "")
if(QNPU_SIMD AND NOT MSVC)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_symbol_exists(__x86_64__ "" QNPU_TARGET_IS_X86_64)
  check_cxx_symbol_exists(__aarch64__ "" QNPU_TARGET_IS_AARCH64)
  unset(CMAKE_TRY_COMPILE_TARGET_TYPE)
  if(QNPU_TARGET_IS_X86_64)
    qnpu_read_tiers(QNPU_X86_64_TIERS)
  elseif(QNPU_TARGET_IS_AARCH64)
    qnpu_read_tiers(QNPU_AARCH64_TIERS)
  endif()
endif()

set(QNPU_DISPATCH_TIERS all CACHE STRING
  "Tiers in qnpu::dispatch: all, none, a list, those that the host runs (host), or its best (best)")
set(QNPU_DISPATCH_OPTIMIZATION -O3 CACHE STRING "How the kernels are optimised in any build type")
# -O3 would lengthen the build of the planning code for nothing.
set(QNPU_PLAN_OPTIMIZATION -O2 CACHE STRING "How the type-erased plan is optimised")
mark_as_advanced(QNPU_DISPATCH_OPTIMIZATION QNPU_PLAN_OPTIMIZATION)

string(REGEX REPLACE "^(all|host|best)$" "${processor_tiers}" qnpu_tiers "${QNPU_DISPATCH_TIERS}")
list(REMOVE_ITEM qnpu_tiers none)
if(QNPU_DISPATCH_TIERS MATCHES "^(host|best)$" AND qnpu_tiers)
  if(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "QNPU_DISPATCH_TIERS=${QNPU_DISPATCH_TIERS} needs a build for this machine")
  endif()
  try_run(QNPU_PRINT_TIERS_STATUS QNPU_PRINT_TIERS_BUILT
    ${PROJECT_BINARY_DIR}/print_tiers ${CMAKE_CURRENT_LIST_DIR}/print_tiers.cpp CXX_STANDARD 17
    CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/include
    COMPILE_OUTPUT_VARIABLE log RUN_OUTPUT_VARIABLE printed)
  if(NOT QNPU_PRINT_TIERS_BUILT OR NOT QNPU_PRINT_TIERS_STATUS EQUAL 0)
    message(FATAL_ERROR "Could not ask this processor for its tiers:\n${log}")
  endif()
  separate_arguments(qnpu_tiers UNIX_COMMAND "${printed}")
  if(QNPU_DISPATCH_TIERS STREQUAL "best")
    list(GET qnpu_tiers -1 qnpu_tiers)
  endif()
endif()

if(NOT qnpu_tiers)
  add_library(qnpu_dispatch INTERFACE)
else()
  add_library(qnpu_dispatch STATIC)
  # An enclosing project compiles the kernels only if it links or installs them.
  if(NOT QNPU_INSTALL)
    set_target_properties(qnpu_dispatch PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  set_target_properties(qnpu_dispatch PROPERTIES LINKER_LANGUAGE CXX)
  target_compile_definitions(qnpu_dispatch INTERFACE QNPU_DISPATCH)
endif()
add_library(qnpu::dispatch ALIAS qnpu_dispatch)
target_link_libraries(qnpu_dispatch INTERFACE qnpu::qnpu)

# Adds the files in a folder to the objects of qnpu_kernels_TIER, which have that tier's flags.
function(qnpu_compile_kernels tier folder)
  set(target qnpu_kernels_${tier})
  if(NOT TARGET ${target})
    add_library(${target} OBJECT EXCLUDE_FROM_ALL)
    target_link_libraries(${target} PRIVATE qnpu::qnpu)
    # Unoptimised, an object would export its own copies of shared inline functions, and the
    # linker could hand an AVX2 copy to a caller on an older processor.
    target_compile_options(${target} PRIVATE ${qnpu_flags_${tier}} ${QNPU_DISPATCH_OPTIMIZATION}
      -fno-lto)
    set_target_properties(${target} PROPERTIES
      POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
    target_sources(qnpu_dispatch PRIVATE $<TARGET_OBJECTS:${target}>)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/dispatch/${folder}/*.cpp)
  target_sources(${target} PRIVATE ${sources})
  # A third of a family's time goes to xsimd's headers. So the families that are small, or always
  # linked together, share a unit.
  list(FILTER sources INCLUDE REGEX "/(common|halves|softmax|unary|dot/gemm|dot/depthwise)[.]cpp$")
  get_filename_component(unit ${folder} NAME)
  qnpu_unit(${target} ${unit} ${sources})
endfunction()

foreach(tier IN LISTS qnpu_tiers)
  if(NOT tier IN_LIST processor_tiers)
    message(FATAL_ERROR "QNPU_DISPATCH_TIERS names ${tier}; this target has: ${processor_tiers}")
  endif()
  target_compile_definitions(qnpu_dispatch INTERFACE QNPU_DISPATCH_${qnpu_id_${tier}})
  qnpu_compile_kernels(${qnpu_vectors_${tier}} kernels)
  qnpu_compile_kernels(${tier} kernels/dot)
endforeach()
