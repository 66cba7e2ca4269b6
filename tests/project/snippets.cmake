# Each C++ block of the manual is a whole program, which is built and run, or follows a line
# `<!-- from: FILE -->` and is an excerpt of that file.

function(qnpu_add_snippet name code origin)
  if(origin)
    set(excerpt ${CMAKE_CURRENT_BINARY_DIR}/snippets/${name}.txt)
    file(WRITE ${excerpt} "${code}")
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DEXCERPT=${excerpt}
      -DORIGIN=${PROJECT_SOURCE_DIR}/${origin} -P ${CMAKE_CURRENT_SOURCE_DIR}/excerpt.cmake)
    return()
  endif()

  # Written only when it changes, so that editing the prose rebuilds nothing.
  file(CONFIGURE OUTPUT snippets/${name}.cpp CONTENT "@code@" @ONLY)
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/snippets/${name}.cpp)
  target_link_libraries(${name} PRIVATE
    qnpu::dispatch ${interop_libraries} GTest::gtest_main Threads::Threads)
  target_compile_options(${name} PRIVATE -O0 -UNDEBUG)
  set_target_properties(${name} PROPERTIES
    EXPORT_COMPILE_COMMANDS OFF RUNTIME_OUTPUT_DIRECTORY snippets)
  add_dependencies(snippets ${name})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_custom_target(snippets)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md
  ${PROJECT_SOURCE_DIR}/tests/data/release-*/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

foreach(page IN LISTS pages)
  cmake_path(GET page STEM page_name)
  file(READ ${page} rest)
  set(number 0)
  while(rest MATCHES "(<!-- from: ([^ ]+) -->[ \n]*)?```(cpp|c[+][+])\n(.*)")
    set(origin "${CMAKE_MATCH_2}")
    set(rest "${CMAKE_MATCH_4}")
    string(FIND "${rest}" "```" end)
    string(SUBSTRING "${rest}" 0 ${end} code)
    string(SUBSTRING "${rest}" ${end} -1 rest)
    math(EXPR number "${number} + 1")
    qnpu_add_snippet(snippet_${page_name}_${number} "${code}" "${origin}")
  endwhile()
endforeach()
