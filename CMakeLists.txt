cmake_minimum_required(VERSION 3.22...3.31)

file(STRINGS include/qnpu/version.hpp version_lines REGEX "^#define QNPU_VERSION_[A-Z]+ [0-9]+$")
string(REGEX MATCHALL "[0-9]+" version_numbers "${version_lines}")
list(JOIN version_numbers "." version)

project(qnpu VERSION ${version} LANGUAGES CXX
  DESCRIPTION "Bit-exact quantization and tensor layout conversion")

option(QNPU_SIMD "Use xsimd for vector kernels; without it only the reference loops run" ON)
option(QNPU_BUILD_TOOL "Build the qnpu command" ${PROJECT_IS_TOP_LEVEL})
option(QNPU_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(QNPU_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(QNPU_BUILD_BENCH "Build the benchmarks" OFF)
option(QNPU_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()

add_library(qnpu_headers INTERFACE)
add_library(qnpu::qnpu ALIAS qnpu_headers)
target_compile_features(qnpu_headers INTERFACE cxx_std_17)
target_include_directories(qnpu_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(QNPU_SIMD)
  qnpu_require(xsimd)
  include(cmake/mend_xsimd.cmake)
  target_link_libraries(qnpu_headers INTERFACE $<BUILD_INTERFACE:xsimd>)
else()
  target_compile_definitions(qnpu_headers INTERFACE QNPU_NO_SIMD)
endif()

include(cmake/dispatch.cmake)

if(QNPU_BUILD_TESTS)
  enable_testing()
  include(cmake/testing.cmake)
endif()
if(QNPU_BUILD_TOOL AND EXISTS ${PROJECT_SOURCE_DIR}/tools/qnpu/CMakeLists.txt)
  add_subdirectory(tools/qnpu)
endif()
if(QNPU_BUILD_EXAMPLES AND EXISTS ${PROJECT_SOURCE_DIR}/examples/CMakeLists.txt)
  add_subdirectory(examples)
endif()
if(QNPU_BUILD_BENCH AND EXISTS ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt)
  add_subdirectory(bench)
endif()
if(QNPU_BUILD_TESTS)
  add_subdirectory(tests)
endif()
