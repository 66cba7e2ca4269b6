# Every public header compiles alone, and all of them compile under min and max macros.
# These are checked by building: the project's warnings apply.

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
  ${PROJECT_SOURCE_DIR}/include/qnpu/*.hpp)
# These include a vendor's SDK. The adapters' own tests compile them.
list(FILTER headers EXCLUDE REGEX "_sdk[.]hpp$")
if(NOT QNPU_SIMD)
  list(FILTER headers EXCLUDE REGEX "^qnpu/simd/")
endif()

qnpu_require(dlpack)
set(interop_libraries dlpack::dlpack GTest::gtest)

set(units "")
set(all_includes "")
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER ${header} name)
  set(line "#include <${header}>\n")
  file(CONFIGURE OUTPUT alone/${name}.cpp CONTENT "${line}")
  list(APPEND units ${CMAKE_CURRENT_BINARY_DIR}/alone/${name}.cpp)
  string(APPEND all_includes "${line}")
endforeach()
file(CONFIGURE OUTPUT all_headers.inc CONTENT "${all_includes}")

add_library(headers_alone OBJECT ${units})
add_library(headers_under_macros OBJECT min_max_macros.cpp)
foreach(target headers_alone headers_under_macros)
  target_link_libraries(${target} PRIVATE qnpu::qnpu ${interop_libraries})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${target} PRIVATE -O0)
endforeach()
# clang-tidy reads the headers once, through the second target.
set_target_properties(headers_alone PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
