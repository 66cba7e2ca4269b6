# A project that embeds qnpu in the way that WAY names.
cmake_minimum_required(VERSION 3.22...3.31)
project(consumer LANGUAGES CXX)
enable_testing()

if(WAY STREQUAL "find_package")
  find_package(qnpu 0.1 REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${QNPU_LOCATION} qnpu)
else()
  include(FetchContent)
  FetchContent_Declare(qnpu GIT_REPOSITORY ${QNPU_LOCATION} GIT_TAG main)
  FetchContent_MakeAvailable(qnpu)
endif()

foreach(target qnpu kernels GTest::gtest CLI11::CLI11)
  if(TARGET ${target})
    message(FATAL_ERROR "Embedding qnpu brought in ${target}")
  endif()
endforeach()
if(CMAKE_BUILD_TYPE OR NOT TARGET qnpu::dispatch)
  message(FATAL_ERROR "Embedding qnpu must leave the build type alone and offer qnpu::dispatch")
endif()

# From source the kernels would be compiled again, which the main build already tests.
set(libraries qnpu)
if(WAY STREQUAL "find_package")
  list(APPEND libraries dispatch)
endif()
foreach(library IN LISTS libraries)
  add_executable(with_${library} main.cpp)
  target_link_libraries(with_${library} PRIVATE qnpu::${library})
  add_test(NAME with_${library} COMMAND with_${library})
endforeach()

if(TARGET qnpu::io)
  add_executable(with_io reads_case.cpp)
  target_link_libraries(with_io PRIVATE qnpu::io)
  add_test(NAME with_io COMMAND with_io)
endif()

# Where Eigen is installed, qnpu::qnpu alone must be enough for the checker.
find_package(Eigen3 CONFIG QUIET)
if(Eigen3_FOUND)
  file(CONFIGURE OUTPUT sees_eigen.cpp CONTENT
    "#if !__has_include(<Eigen/Core>)\n#error qnpu::qnpu does not bring Eigen\n#endif\n")
  target_sources(with_qnpu PRIVATE ${PROJECT_BINARY_DIR}/sees_eigen.cpp)
endif()
