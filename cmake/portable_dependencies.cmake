# For CMAKE_PROJECT_qnpu_INCLUDE, in builds that cannot use the host's libraries or its whole
# /usr/include: cross builds, and compilers with their own system root. The header-only
# dependencies are linked one by one into a folder of the build, and GoogleTest is built from
# Debian's sources.

set(QNPU_HEADER_PREFIXES /usr CACHE STRING "Where header-only dependencies are, best first")

function(qnpu_borrow_headers target subdirectory)
  set(folder ${PROJECT_BINARY_DIR}/borrowed)
  file(MAKE_DIRECTORY ${folder})
  foreach(name IN LISTS ARGN)
    foreach(prefix IN LISTS QNPU_HEADER_PREFIXES)
      if(EXISTS ${prefix}/${subdirectory}/${name})
        file(CREATE_LINK ${prefix}/${subdirectory}/${name} ${folder}/${name} SYMBOLIC)
        break()
      endif()
    endforeach()
  endforeach()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${folder})
endfunction()

qnpu_borrow_headers(xsimd include xsimd)
qnpu_borrow_headers(Eigen3::Eigen include/eigen3 Eigen unsupported)
qnpu_borrow_headers(CLI11::CLI11 include CLI)
qnpu_borrow_headers(nlohmann_json::nlohmann_json include nlohmann)
qnpu_borrow_headers(flatbuffers::flatbuffers include flatbuffers)
qnpu_borrow_headers(dlpack::dlpack include dlpack)

# libzip is compiled, so only a build for this processor can borrow it.
if(CMAKE_CROSSCOMPILING)
  set(QNPU_NPZ OFF CACHE BOOL "")
else()
  qnpu_borrow_headers(libzip::zip include zip.h zipconf.h)
  file(GLOB libzip /usr/lib/*/libzip.so)
  target_link_libraries(libzip::zip INTERFACE ${libzip} -Wl,--allow-shlib-undefined)
endif()
# protobuf is compiled C++, which suits only the system's own compiler and standard library.
set(QNPU_ONNX OFF CACHE BOOL "")

set(gtest /usr/src/googletest/googletest)
add_library(gtest STATIC ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
target_include_directories(gtest SYSTEM PUBLIC ${gtest}/include PRIVATE ${gtest})
target_compile_options(gtest PRIVATE -O0)
add_library(GTest::gtest ALIAS gtest)
add_library(GTest::gtest_main ALIAS gtest)
