# qnpu_require(PACKAGE) makes a dependency's target available. It takes the enclosing project's
# target if there is one, then an installed package, and otherwise fetches the pinned release.
# No version is asked of an installed package, because xsimd and Eigen reject an older major one.

include(FetchContent)

# package                     target                        repository           release
set(qnpu_source_xsimd         xsimd                         xtensor-stack/xsimd  14.2.0)
set(qnpu_source_Eigen3        Eigen3::Eigen                 libeigen/eigen       3.4.0)
set(qnpu_source_GTest         GTest::gtest_main             google/googletest    v1.15.2)
set(qnpu_source_benchmark     benchmark::benchmark          google/benchmark     v1.9.1)
set(qnpu_source_CLI11         CLI11::CLI11                  CLIUtils/CLI11       v2.4.2)
set(qnpu_source_nlohmann_json nlohmann_json::nlohmann_json  nlohmann/json        v3.11.3)
set(qnpu_source_dlpack        dlpack::dlpack                dmlc/dlpack          v1.0)
set(qnpu_source_FlatBuffers   flatbuffers::flatbuffers      google/flatbuffers   v24.3.25)

function(qnpu_fetch package target repository release)
  set(host github.com)
  if(package STREQUAL "Eigen3")
    set(host gitlab.com)
  endif()
  message(STATUS "${package} is not installed, or too old: fetching ${repository} ${release}")
  if(package STREQUAL "xsimd")
    message(STATUS "With -DQNPU_SIMD=OFF qnpu needs no xsimd, and runs plain loops, which are slower")
  endif()

  # Only the sources are taken from these: their own projects add tests and install rules.
  set(subdirectory .)
  if(package MATCHES "Eigen3|dlpack")
    set(subdirectory headers-only)
  endif()
  set(BUILD_TESTING OFF)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  set(FLATBUFFERS_BUILD_TESTS OFF)
  set(FLATBUFFERS_INSTALL OFF)
  set(INSTALL_GTEST OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)

  # qnpu's warnings are not for other projects' code.
  get_directory_property(own_options COMPILE_OPTIONS)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
  FetchContent_Declare(${package} GIT_REPOSITORY https://${host}/${repository}.git
    GIT_TAG ${release} GIT_SHALLOW ON SOURCE_SUBDIR ${subdirectory})
  FetchContent_MakeAvailable(${package})
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${own_options}")

  string(REGEX REPLACE ".*::" "" name ${target})
  if(NOT TARGET ${name})
    FetchContent_GetProperties(${package} SOURCE_DIR sources)
    # Offline, FetchContent gives an empty folder, and without xsimd's headers qnpu would still build.
    file(GLOB fetched ${sources}/*)
    if(NOT fetched)
      message(FATAL_ERROR "${package} is not installed, and was not fetched into ${sources}")
    endif()
    add_library(${name} INTERFACE)
    if(EXISTS ${sources}/include)
      string(APPEND sources /include)
    endif()
    target_include_directories(${name} INTERFACE ${sources})
  endif()
  if(NOT TARGET ${target})
    add_library(${target} ALIAS ${name})
  endif()
  set_property(TARGET ${name} APPEND PROPERTY INTERFACE_SYSTEM_INCLUDE_DIRECTORIES
    $<TARGET_PROPERTY:${name},INTERFACE_INCLUDE_DIRECTORIES>)
endfunction()

function(qnpu_require package)
  list(GET qnpu_source_${package} 0 target)
  if(TARGET ${target})
    return()
  endif()

  set(too_old FALSE)
  if(package STREQUAL "xsimd")
    # Ubuntu 22.04 has xsimd 7. Asking for an impossible version reports what is installed without
    # defining its target.
    find_package(qnpu_xsimd_probe 9999 CONFIG QUIET NAMES xsimd HINTS ${xsimd_DIR} ${xsimd_ROOT})
    unset(qnpu_xsimd_probe_DIR CACHE)
    if(qnpu_xsimd_probe_CONSIDERED_VERSIONS MATCHES "^[0-7][.]")
      set(too_old TRUE)
    endif()
  endif()
  if(NOT too_old)
    # FlatBuffers changed the case of its package's name between releases.
    string(REPLACE "FlatBuffers" "FlatBuffers;Flatbuffers" names ${package})
    find_package(${package} CONFIG QUIET NAMES ${names})
  endif()
  if(NOT TARGET ${target})
    qnpu_fetch(${package} ${qnpu_source_${package}})
  endif()
endfunction()
