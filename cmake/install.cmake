# Install rules, the CMake and pkg-config packages, and the archive. Every path in them is relative,
# so the prefix may be moved.

include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/qnpu)
set_target_properties(qnpu_headers PROPERTIES EXPORT_NAME qnpu)
set_target_properties(qnpu_dispatch PROPERTIES EXPORT_NAME dispatch)

install(DIRECTORY include/qnpu TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS qnpu_headers qnpu_dispatch EXPORT qnpu)
if(TARGET qnpu_io)
  set_target_properties(qnpu_io PROPERTIES EXPORT_NAME io)
  set_target_properties(qnpu_io_cases PROPERTIES EXPORT_NAME io_cases)
  install(TARGETS qnpu_io qnpu_io_cases EXPORT qnpu)
  set(qnpu_has_io ON)
endif()
install(EXPORT qnpu NAMESPACE qnpu:: FILE qnpuTargets.cmake DESTINATION ${package_directory})
if(TARGET qnpu)
  install(TARGETS qnpu)
endif()

configure_file(cmake/qnpuConfig.cmake.in qnpuConfig.cmake @ONLY)
write_basic_package_version_file(qnpuConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/find_libzip.cmake cmake/mend_xsimd.cmake ${PROJECT_BINARY_DIR}/qnpuConfig.cmake
  ${PROJECT_BINARY_DIR}/qnpuConfigVersion.cmake DESTINATION ${package_directory})

# Writes NAME.pc from a target's definitions.
function(qnpu_install_pkg_config name target requires libraries)
  file(RELATIVE_PATH to_headers
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  get_property(definitions TARGET ${target} PROPERTY INTERFACE_COMPILE_DEFINITIONS)
  list(TRANSFORM definitions PREPEND -D)
  list(JOIN definitions " " definitions)
  configure_file(cmake/qnpu.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(requires "")
set(libraries "")
if(QNPU_SIMD)
  set(requires xsimd)
endif()
if(qnpu_tiers)
  set(libraries "-L\${libdir} -lqnpu_dispatch")
endif()
qnpu_install_pkg_config(qnpu qnpu_headers "${requires}" "")
qnpu_install_pkg_config(qnpu-dispatch qnpu_dispatch qnpu "${libraries}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/[.]git(/|$)" "^${PROJECT_SOURCE_DIR}/build")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
