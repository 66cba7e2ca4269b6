qnpu_require(CLI11)

# The tests link these too.
add_library(qnpu_tables STATIC)
qnpu_unit(qnpu_tables tables report/plot.cpp report/records.cpp)
target_include_directories(qnpu_tables PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(qnpu_tables PUBLIC qnpu::io)
qnpu_optimize_lightly(qnpu_tables)

add_executable(qnpu main.cpp)
target_link_libraries(qnpu PRIVATE qnpu_tables CLI11::CLI11)
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} commands/*.cpp)
file(GLOB studies RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} commands/accuracy*.cpp commands/probe*.cpp)
list(REMOVE_ITEM commands ${studies})
qnpu_unit(qnpu basics ${commands} report/html.cpp report/json_line.cpp report/print.cpp
  report/terminal.cpp)
qnpu_unit(qnpu studies ${studies})
qnpu_optimize_lightly(qnpu)
if(NOT MSVC)
  set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()
