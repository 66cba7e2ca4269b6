# qnpu_bench times every family. qnpu_bench_<family> links one file of subjects/, for tuning.

include(CheckCXXSymbolExists)

set(QNPU_BENCH_PEERS ${PROJECT_BINARY_DIR}/peers CACHE PATH "Where bench/run installs the peers")

find_package(Threads REQUIRED)
qnpu_require(benchmark)
qnpu_require(CLI11)
qnpu_require(nlohmann_json)

set(python ${QNPU_BENCH_PEERS}/venv/bin/python)
if(NOT EXISTS ${python})
  set(python "")
endif()

# Nothing in these files is timed, and unoptimised they compile several times as fast.
add_library(qnpu_bench_driver OBJECT
  harness/builders.cpp harness/format_rows.cpp
  harness/main.cpp harness/process.cpp harness/report.cpp harness/rows.cpp
  peers/python_peers.cpp subjects/models.cpp)
target_include_directories(qnpu_bench_driver PRIVATE .)
target_link_libraries(qnpu_bench_driver PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(qnpu_bench_driver PRIVATE -O0)
target_compile_definitions(qnpu_bench_driver PRIVATE QNPU_BENCH_PYTHON="${python}"
  QNPU_BENCH_WORKER="${CMAKE_CURRENT_SOURCE_DIR}/peers/python/worker.py")

add_library(qnpu_bench_harness OBJECT
  harness/measure.cpp harness/timing.cpp harness/workload.cpp peers/limits.cpp)
target_include_directories(qnpu_bench_harness PUBLIC .)
target_link_libraries(qnpu_bench_harness PUBLIC benchmark::benchmark)

# A peer that is not installed is left out.
function(qnpu_add_peer name)
  cmake_parse_arguments(PARSE_ARGV 1 peer "" "" "INCLUDE;LIBRARIES;OPTIONS")
  target_sources(qnpu_bench_harness PRIVATE peers/${name}.cpp)
  target_link_libraries(qnpu_bench_harness PUBLIC ${peer_LIBRARIES})
  list(FILTER peer_INCLUDE EXCLUDE REGEX "^/usr/include/?$")
  list(TRANSFORM peer_INCLUDE PREPEND -isystem)
  set_source_files_properties(peers/${name}.cpp PROPERTIES
    COMPILE_OPTIONS "${peer_INCLUDE};${peer_OPTIONS}")
endfunction()

set(conda ${QNPU_BENCH_PEERS}/conda)
find_path(onednn_include oneapi/dnnl/dnnl.hpp HINTS ${conda}/include NO_CACHE)
find_library(onednn_library dnnl HINTS ${conda}/lib NO_CACHE)
if(onednn_include AND onednn_library)
  file(STRINGS ${onednn_include}/oneapi/dnnl/dnnl_version.h onednn_3 REGEX "VERSION_MAJOR +3")
endif()
if(onednn_3)
  qnpu_add_peer(onednn INCLUDE ${onednn_include} OPTIONS -O1
    LIBRARIES ${onednn_library} ${CMAKE_DL_LIBS})
  # conda-forge's build brings a newer libstdc++ than the linker sees.
  target_link_options(qnpu_bench_harness PUBLIC $<$<PLATFORM_ID:Linux>:LINKER:--allow-shlib-undefined>)
endif()

find_library(xnnpack_library XNNPACK NO_CACHE)
if(xnnpack_library)
  set(CMAKE_REQUIRED_LIBRARIES ${xnnpack_library})
  check_cxx_symbol_exists(xnn_create_convolution2d_nhwc_qc8 xnnpack.h QNPU_BENCH_HAS_XNNPACK_2022)
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(QNPU_BENCH_HAS_XNNPACK_2022)
    qnpu_add_peer(xnnpack LIBRARIES ${xnnpack_library} OPTIONS -O1)
  endif()
endif()

set(CMAKE_REQUIRED_FLAGS -march=native)
check_cxx_symbol_exists(__AVX2__ "" QNPU_BENCH_HAS_AVX2)
unset(CMAKE_REQUIRED_FLAGS)
find_path(gemmlowp_include gemmlowp/fixedpoint/fixedpoint.h NO_CACHE)
if(gemmlowp_include AND QNPU_BENCH_HAS_AVX2)
  qnpu_add_peer(gemmlowp INCLUDE ${gemmlowp_include} OPTIONS -march=native -DGEMMLOWP_ENABLE_AVX2)
endif()

find_path(eigen_include Eigen/Core HINTS ${conda}/include PATH_SUFFIXES eigen3 NO_CACHE)
if(eigen_include)
  qnpu_add_peer(eigen INCLUDE ${eigen_include} OPTIONS -march=native -w)
endif()

qnpu_add_peer(ggml LIBRARIES ${CMAKE_DL_LIBS} OPTIONS -O1)

add_library(qnpu_bench_common OBJECT subjects/common.cpp)
target_link_libraries(qnpu_bench_common PUBLIC qnpu::io)
target_include_directories(qnpu_bench_common PUBLIC .)

set(shared_parts qnpu_bench_driver qnpu_bench_harness qnpu_bench_common)
add_executable(qnpu_bench)
target_link_libraries(qnpu_bench PRIVATE ${shared_parts})
foreach(family IN ITEMS elementwise layout layers pools formats)
  add_library(qnpu_subject_${family} OBJECT subjects/${family}.cpp)
  target_link_libraries(qnpu_subject_${family} PRIVATE qnpu_bench_common)
  target_link_libraries(qnpu_bench PRIVATE qnpu_subject_${family})

  add_executable(qnpu_bench_${family} EXCLUDE_FROM_ALL)
  target_link_libraries(qnpu_bench_${family} PRIVATE ${shared_parts} qnpu_subject_${family})
endforeach()

# The same rows as a user's own build gets them: -O2, no flags for the processor and no
# qnpu::dispatch. The plain loop is their peer.
foreach(level IN ITEMS O2 O3)
  add_library(qnpu_bench_loop_${level} OBJECT EXCLUDE_FROM_ALL peers/plain_loops.cpp)
  target_include_directories(qnpu_bench_loop_${level} PRIVATE .)
  target_compile_options(qnpu_bench_loop_${level} PRIVATE -${level})
  target_compile_definitions(qnpu_bench_loop_${level} PRIVATE QNPU_BENCH_LOOP="loop-${level}")
endforeach()
foreach(build IN ITEMS header-only no-xsimd)
  add_executable(qnpu_bench_${build} EXCLUDE_FROM_ALL subjects/common.cpp subjects/elementwise.cpp
    subjects/layout.cpp subjects/layers.cpp subjects/pools.cpp ../src/io/thread_pool.cpp)
  target_link_libraries(qnpu_bench_${build} PRIVATE qnpu::qnpu Threads::Threads qnpu_bench_driver
    qnpu_bench_harness qnpu_bench_loop_O2 qnpu_bench_loop_O3)
  target_compile_options(qnpu_bench_${build} PRIVATE -O2)
endforeach()
target_compile_definitions(qnpu_bench_no-xsimd PRIVATE QNPU_NO_SIMD)

if(QNPU_TARGET_IS_X86_64 AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_library(qnpu_bench_hide_features MODULE harness/hide_features.cpp)
  add_dependencies(qnpu_bench qnpu_bench_hide_features)
endif()

# A plain Google Benchmark program with no peers: docs/accuracy.md.
add_executable(qnpu_bench_schemes schemes.cpp)
target_link_libraries(qnpu_bench_schemes PRIVATE qnpu::dispatch benchmark::benchmark)
