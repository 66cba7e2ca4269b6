qnpu_require(CLI11)

# The tests link these too.
add_library(qnpu_tables STATIC)
qnpu_unit(qnpu_tables tables report/plot.cpp report/records.cpp)
target_include_directories(qnpu_tables PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(qnpu_tables PUBLIC qnpu::io)
qnpu_optimize_lightly(qnpu_tables)

# The Python package links this too.
add_library(qnpu_commands STATIC command_line.cpp)
target_link_libraries(qnpu_commands PUBLIC qnpu_tables PRIVATE CLI11::CLI11)
set_target_properties(qnpu_commands qnpu_tables PROPERTIES POSITION_INDEPENDENT_CODE ON)
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} commands/*.cpp)
file(GLOB studies RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} commands/accuracy*.cpp commands/probe*.cpp)
list(REMOVE_ITEM commands ${studies})
qnpu_unit(qnpu_commands basics ${commands} report/accumulation.cpp report/html.cpp
  report/json_line.cpp report/junit.cpp report/print.cpp report/terminal.cpp)
qnpu_unit(qnpu_commands studies ${studies})
qnpu_optimize_lightly(qnpu_commands)
if(NOT MSVC)
  set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

if(QNPU_BUILD_TOOL)
  add_executable(qnpu main.cpp)
  target_link_libraries(qnpu PRIVATE qnpu_commands)
endif()
