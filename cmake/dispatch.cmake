# qnpu::dispatch: each src/dispatch/kernels/<family>.cpp compiled once for each tier of the processor.

include(CheckCXXSymbolExists)

# Each tier names its own -march and switches off what lies above it, so that the enclosing
# project's -march=native or -mavx2 cannot put newer instructions into an older tier.
set(qnpu_flags_sse2 -march=x86-64 -mtune=generic -mno-sse3)
set(qnpu_flags_avx2 -march=x86-64 -mtune=haswell -mavx2 -mfma -mno-avx512f)
# No kernel uses IFMA, but current xsimd refuses VBMI without it, and no processor parts them.
set(qnpu_flags_avx512 -march=x86-64 -mtune=icelake-server -mfma -mavx512f -mavx512cd -mavx512bw
  -mavx512dq -mavx512vl -mavx512vnni -mavx512vbmi -mavx512ifma -mprefer-vector-width=512)
set(qnpu_flags_neon -march=armv8-a)
set(qnpu_flags_neon-dot -march=armv8.2-a+dotprod)

# The compiler is asked, because CMAKE_SYSTEM_PROCESSOR does not see -m32 or -arch.
set(processor_tiers "")
if(QNPU_SIMD AND NOT MSVC)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  check_cxx_symbol_exists(__x86_64__ "" QNPU_TARGET_IS_X86_64)
  check_cxx_symbol_exists(__aarch64__ "" QNPU_TARGET_IS_AARCH64)
  unset(CMAKE_TRY_COMPILE_TARGET_TYPE)
  if(QNPU_TARGET_IS_X86_64)
    set(processor_tiers sse2 avx2 avx512)
  elseif(QNPU_TARGET_IS_AARCH64)
    set(processor_tiers neon neon-dot)
  endif()
endif()

file(GLOB all_families CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/dispatch/kernels
  ${PROJECT_SOURCE_DIR}/src/dispatch/kernels/*.cpp)
list(TRANSFORM all_families REPLACE "[.]cpp$" "")

set(QNPU_DISPATCH_TIERS all CACHE STRING "Tiers in qnpu::dispatch: all, none, or a list")
set(QNPU_DISPATCH_FAMILIES all CACHE STRING "Kernel families in qnpu::dispatch: all, or a list")
set(QNPU_DISPATCH_OPTIMIZATION -O3 CACHE STRING "How the kernels are optimised in any build type")
# -O3 would lengthen the build of the planning code for nothing.
set(QNPU_PLAN_OPTIMIZATION -O2 CACHE STRING "How the type-erased plan is optimised")
mark_as_advanced(QNPU_DISPATCH_FAMILIES QNPU_DISPATCH_OPTIMIZATION QNPU_PLAN_OPTIMIZATION)
string(REGEX REPLACE "^all$" "${processor_tiers}" qnpu_tiers "${QNPU_DISPATCH_TIERS}")
string(REGEX REPLACE "^all$" "${all_families}" qnpu_families "${QNPU_DISPATCH_FAMILIES}")
list(REMOVE_ITEM qnpu_tiers none)

if(NOT qnpu_tiers OR NOT qnpu_families)
  set(qnpu_tiers "")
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

foreach(tier IN LISTS qnpu_tiers)
  if(NOT tier IN_LIST processor_tiers)
    message(FATAL_ERROR "QNPU_DISPATCH_TIERS names ${tier}; this target has: ${processor_tiers}")
  endif()
  string(MAKE_C_IDENTIFIER QNPU_DISPATCH_${tier} macro)
  string(TOUPPER ${macro} macro)
  target_compile_definitions(qnpu_dispatch INTERFACE ${macro})

  foreach(family IN LISTS qnpu_families)
    set(object qnpu_${family}_${tier})
    add_library(${object} OBJECT EXCLUDE_FROM_ALL src/dispatch/kernels/${family}.cpp)
    target_link_libraries(${object} PRIVATE qnpu::qnpu)
    # Unoptimised, the object would export its own copies of shared inline functions, and the
    # linker could hand an AVX2 copy to a caller on an older processor.
    target_compile_options(${object} PRIVATE ${qnpu_flags_${tier}} ${QNPU_DISPATCH_OPTIMIZATION}
      -fno-lto)
    set_target_properties(${object} PROPERTIES
      POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
    target_sources(qnpu_dispatch PRIVATE $<TARGET_OBJECTS:${object}>)
  endforeach()
endforeach()
