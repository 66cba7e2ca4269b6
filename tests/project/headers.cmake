# Each public header compiles alone, and all headers compile together under min and max macros.
# These are checked by building: the project's warnings apply.

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
  ${PROJECT_SOURCE_DIR}/include/qnpu/*.hpp)
# These include a vendor's SDK. The adapters' own tests compile them.
list(FILTER headers EXCLUDE REGEX "_sdk[.]hpp$")
# An instruction set's file needs its flags. tests/simd compiles each one.
list(FILTER headers EXCLUDE REGEX "^qnpu/simd/isa/[^/]+$")
if(NOT QNPU_SIMD)
  list(FILTER headers EXCLUDE REGEX "^qnpu/(simd|kernels)/")
endif()

qnpu_require(dlpack)
set(interop_libraries dlpack::dlpack GTest::gtest)

# The headers that the manual names. `./dev matrix headers` compiles every other one alone too.
set(public "^qnpu/([a-z]+|backends/[a-z_]+|interop/.+|quant/engine|simd/output_stage)[.]hpp$")

set(units "")
set(private_units "")
set(all_includes "")
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER ${header} name)
  set(line "#include <${header}>\n")
  file(CONFIGURE OUTPUT alone/${name}.cpp CONTENT "${line}")
  if(header MATCHES ${public})
    list(APPEND units ${CMAKE_CURRENT_BINARY_DIR}/alone/${name}.cpp)
  else()
    list(APPEND private_units ${CMAKE_CURRENT_BINARY_DIR}/alone/${name}.cpp)
  endif()
  # The readers refuse by throwing.
  if(header MATCHES "^qnpu/io[/.]")
    set(line "#ifdef __cpp_exceptions\n${line}#endif\n")
  endif()
  string(APPEND all_includes "${line}")
endforeach()
file(CONFIGURE OUTPUT all_headers.inc CONTENT "${all_includes}")

add_library(headers_alone OBJECT ${units})
add_library(other_headers_alone OBJECT EXCLUDE_FROM_ALL ${private_units})
add_library(headers_under_macros OBJECT min_max_macros.cpp)
# The last covers the header-only build, which is several times slower to compile.
target_link_libraries(headers_alone PRIVATE qnpu::dispatch)
foreach(target headers_alone other_headers_alone headers_under_macros)
  target_link_libraries(${target} PRIVATE qnpu::qnpu ${interop_libraries})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF OPTIMIZE_DEPENDENCIES ON)
endforeach()
# Under its sanitizer GCC takes fewer expressions as constant. The example derives a layer in one.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_sources(headers_under_macros PRIVATE ${PROJECT_SOURCE_DIR}/examples/cmsis_nn.cpp)
  target_compile_options(headers_under_macros PRIVATE -fsanitize=undefined)
endif()
# Editors read the headers through the last.
set_target_properties(headers_alone other_headers_alone PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
