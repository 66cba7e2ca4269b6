if(NOT TARGET qnpu)
  return()
endif()

file(GLOB tool_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
qnpu_add_tests(tool ${tool_tests} LIBRARIES qnpu_tables qnpu_io_private)
add_dependencies(tool_tests qnpu)
# The longest test starts first, or it would end alone on one core.
set_tests_properties(tool PROPERTIES COST 1000)
target_compile_definitions(tool_tests PRIVATE
  QNPU_TOOL="$<TARGET_FILE:qnpu>" QNPU_EMULATOR="$<JOIN:${CMAKE_CROSSCOMPILING_EMULATOR}, >")

# docs/development.md shows how to build and run them.
option(QNPU_BUILD_FUZZERS "Build a libFuzzer target for each reader; needs Clang" OFF)
if(QNPU_BUILD_FUZZERS)
  foreach(reader case dump map model onnx)
    add_executable(fuzz_${reader} fuzz/${reader}.cpp)
    target_link_libraries(fuzz_${reader} PRIVATE qnpu_io)
    target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
