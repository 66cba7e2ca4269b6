# qnpu::io: the readers and writers of files, and a thread pool.

qnpu_require(nlohmann_json)
qnpu_require(FlatBuffers)
option(QNPU_NPZ "Read and write .npz archives, which needs libzip" ON)
if(QNPU_NPZ)
  include(${PROJECT_SOURCE_DIR}/cmake/find_libzip.cmake)
  if(NOT TARGET libzip::zip)
    message(FATAL_ERROR "qnpu::io reads .npz archives with libzip. Install it (libzip-dev on "
      "Debian, libzip in Homebrew and conda-forge), or configure with -DQNPU_NPZ=OFF.")
  endif()
endif()
find_package(Threads REQUIRED)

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

# The private headers, for the library itself and for its tests.
add_library(qnpu_io_private INTERFACE)
target_include_directories(qnpu_io_private INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(qnpu_io_private SYSTEM INTERFACE ${generated})
target_link_libraries(qnpu_io_private INTERFACE
  nlohmann_json::nlohmann_json flatbuffers::flatbuffers)

# Cases and dumps stand apart from the models, because every row of the matrix builds them.
add_library(qnpu_io_cases STATIC)
qnpu_unit(qnpu_io_cases dumps error.cpp files.cpp limits.cpp names.cpp output_files.cpp
  thread_pool.cpp dumps/conform.cpp dumps/dump.cpp dumps/elements.cpp dumps/npy.cpp
  dumps/npz.cpp dumps/text_dump.cpp)
file(GLOB case_sources CONFIGURE_DEPENDS cases/*.cpp)
qnpu_unit(qnpu_io_cases json json.cpp dumps/map_file.cpp dumps/polygraphy.cpp ${case_sources})
target_link_libraries(qnpu_io_cases PUBLIC qnpu::dispatch Threads::Threads)
if(QNPU_NPZ)
  target_link_libraries(qnpu_io_cases PRIVATE libzip::zip)
else()
  target_compile_definitions(qnpu_io_cases PRIVATE QNPU_NO_NPZ)
endif()
# They throw, whatever flags the library is built with.
target_compile_options(qnpu_io_cases PUBLIC -fexceptions)

add_library(qnpu_io STATIC)
add_library(qnpu::io ALIAS qnpu_io)
file(GLOB model_sources CONFIGURE_DEPENDS models/*.cpp tflite/*.cpp)
qnpu_unit(qnpu_io models dumps/dump_list.cpp dumps/dump_names.cpp dumps/dump_pair.cpp
  dumps/dump_writer.cpp dumps/model_check.cpp dumps/model_dumps.cpp dumps/model_inputs.cpp
  dumps/named_dumps.cpp dumps/pairing.cpp dumps/samples.cpp ${model_sources})
qnpu_unit(qnpu_io formats formats/format_archive.cpp formats/weight_file.cpp)
add_dependencies(qnpu_io qnpu_schema)
target_link_libraries(qnpu_io PUBLIC qnpu_io_cases)

option(QNPU_ONNX "Read .onnx models, which needs protobuf" ON)
if(QNPU_ONNX)
  # A recent protobuf has its own package file, which also brings in Abseil.
  find_package(Protobuf CONFIG QUIET)
  if(NOT TARGET protobuf::libprotobuf-lite)
    find_package(Protobuf MODULE QUIET)
  endif()
  if(NOT TARGET protobuf::libprotobuf-lite OR NOT TARGET protobuf::protoc)
    message(FATAL_ERROR "qnpu::io reads .onnx models with protobuf. Install it (libprotobuf-dev "
      "and protobuf-compiler on Debian, protobuf in Homebrew, libprotobuf in conda-forge), or "
      "configure with -DQNPU_ONNX=OFF.")
  endif()
  add_custom_command(OUTPUT ${generated}/schema.pb.cc ${generated}/schema.pb.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND protobuf::protoc --cpp_out ${generated} -I ${CMAKE_CURRENT_SOURCE_DIR}/onnx schema.proto
    DEPENDS onnx/schema.proto VERBATIM)
  add_custom_target(qnpu_onnx_schema DEPENDS ${generated}/schema.pb.h)
  add_dependencies(qnpu_schema qnpu_onnx_schema)
  file(GLOB onnx_sources CONFIGURE_DEPENDS onnx/*.cpp)
  qnpu_unit(qnpu_io onnx ${onnx_sources})
  target_sources(qnpu_io PRIVATE ${generated}/schema.pb.cc)
  set_source_files_properties(${generated}/schema.pb.cc PROPERTIES COMPILE_OPTIONS -w)
  target_link_libraries(qnpu_io PRIVATE protobuf::libprotobuf-lite)
  target_link_libraries(qnpu_io_cases PRIVATE protobuf::libprotobuf-lite)
else()
  target_compile_definitions(qnpu_io PRIVATE QNPU_NO_ONNX)
  target_compile_definitions(qnpu_io_cases PRIVATE QNPU_NO_ONNX)
endif()

foreach(target qnpu_io_cases qnpu_io)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:qnpu_io_private>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  qnpu_optimize_lightly(${target})
endforeach()
