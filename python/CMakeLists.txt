# The Python package. pip installs the component `python`; in a build of the project itself, the
# package is complete in this folder's build directory, so that tests need no second build.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# qnpu's warnings are not for nanobind's own sources.
get_directory_property(warnings COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/qnpu)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(qnpu_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS)
qnpu_unit(qnpu_python module ${sources})
target_compile_options(qnpu_python PRIVATE ${warnings} $<$<NOT:$<CONFIG:Debug>>:-O2>)
target_include_directories(qnpu_python SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
qnpu_require(dlpack)
target_link_libraries(qnpu_python PRIVATE qnpu_commands dlpack::dlpack)
set_target_properties(qnpu_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Another module in the process may have its own protobuf, or its own qnpu.
  target_link_options(qnpu_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

nanobind_add_stub(qnpu_python_stub MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package}
  MARKER_FILE ${package}/py.typed INCLUDE_PRIVATE DEPENDS qnpu_python)

install(TARGETS qnpu_python LIBRARY DESTINATION qnpu COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${package}/_core.pyi ${package}/py.typed DESTINATION qnpu COMPONENT python
  EXCLUDE_FROM_ALL)

if(NOT SKBUILD)
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS qnpu/*.py)
  foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} COPY_ON_ERROR SYMBOLIC)
  endforeach()
endif()

if(QNPU_BUILD_TESTS)
  add_test(NAME python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${Python_EXECUTABLE} -m pytest --quiet -o cache_dir=${CMAKE_CURRENT_BINARY_DIR}/pytest)
  set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR})
endif()
