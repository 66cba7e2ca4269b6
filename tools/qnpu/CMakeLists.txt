qnpu_require(CLI11)
qnpu_require(nlohmann_json)
qnpu_require(FlatBuffers)
qnpu_require(stb)
find_package(Threads REQUIRED)

# Compiles the files as one unit, since most of their compile time goes to the same headers.
function(qnpu_unit target group)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()

# A fetched FlatBuffers builds its own flatc.
set(QNPU_FLATC flatc)
if(NOT TARGET flatc)
  unset(QNPU_FLATC)
  find_program(QNPU_FLATC flatc REQUIRED)
endif()
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/schema_generated.h
  COMMAND ${QNPU_FLATC} --cpp --scoped-enums -o ${generated}
    ${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs
  DEPENDS tflite/schema.fbs VERBATIM)
add_custom_target(qnpu_schema DEPENDS ${generated}/schema_generated.h)

# The readers and writers, which the tests and the fuzzers link too. Those of cases and dumps stand
# apart, because every row of the matrix builds them.
add_library(qnpu_case_io STATIC)
qnpu_unit(qnpu_case_io dumps io/conform.cpp
  io/dump.cpp io/elements.cpp io/error.cpp io/files.cpp
  io/limits.cpp io/names.cpp io/npy.cpp io/npz.cpp io/text_dump.cpp thread_pool.cpp)
qnpu_unit(qnpu_case_io json io/case_file.cpp io/case_reader.cpp io/case_writer.cpp io/json.cpp
  io/json_fields.cpp io/map_file.cpp)
target_include_directories(qnpu_case_io PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(qnpu_case_io PUBLIC
  qnpu::dispatch nlohmann_json::nlohmann_json Threads::Threads PRIVATE stb::stb)
# They throw, whatever flags the library is built with.
target_compile_options(qnpu_case_io PUBLIC -fexceptions)

add_library(qnpu_io STATIC)
qnpu_unit(qnpu_io models io/conversion.cpp io/dump_writer.cpp io/model_inputs.cpp io/pairing.cpp
  tflite/computation.cpp tflite/graph.cpp tflite/movement.cpp tflite/reader.cpp
  tflite/shape_arithmetic.cpp)
qnpu_unit(qnpu_io tables report/plot.cpp report/records.cpp)
add_dependencies(qnpu_io qnpu_schema)
target_include_directories(qnpu_io SYSTEM PUBLIC ${generated})
target_link_libraries(qnpu_io PUBLIC qnpu_case_io flatbuffers::flatbuffers)

add_library(qnpu_check OBJECT)
qnpu_unit(qnpu_check check commands/check.cpp commands/check_cases.cpp commands/check_model.cpp)
target_link_libraries(qnpu_check PRIVATE qnpu_io)

add_executable(qnpu main.cpp)
target_link_libraries(qnpu PRIVATE qnpu_check qnpu_io CLI11::CLI11)
qnpu_unit(qnpu basics commands/compare.cpp commands/convert.cpp commands/info.cpp commands/run.cpp
  commands/support.cpp report/html.cpp report/json_line.cpp report/print.cpp report/terminal.cpp)
qnpu_unit(qnpu studies commands/accuracy.cpp commands/accuracy_model.cpp
  commands/accuracy_scales.cpp commands/probe.cpp io/probe_model.cpp)

# The time of a run goes to the kernels, so the rest is optimised only as far as compiles quickly.
if(NOT MSVC)
  target_compile_options(qnpu_case_io PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  target_compile_options(qnpu_io PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  target_compile_options(qnpu PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
  # The diagnosis computes single elements in plain loops.
  target_compile_options(qnpu_check PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
endif()
