# What is slow to compile and the same for every tier is compiled here, once for all users.

target_sources(qnpu_dispatch PRIVATE operators.cpp)
# A project that embeds qnpu for its kernels should not wait for this.
option(QNPU_DISPATCH_CHECKER "Compile the checker into qnpu::dispatch, if there is Eigen"
  ${PROJECT_IS_TOP_LEVEL})
if(QNPU_DISPATCH_CHECKER AND TARGET Eigen3::Eigen)
  target_sources(qnpu_dispatch PRIVATE checker.cpp diagnose.cpp least_squares.cpp)
  # Eigen is a hundred times slower when it is not optimised.
  set_source_files_properties(least_squares.cpp TARGET_DIRECTORY qnpu_dispatch PROPERTIES
    COMPILE_OPTIONS "${QNPU_DISPATCH_OPTIMIZATION}" COMPILE_DEFINITIONS EIGEN_NO_DEBUG)
  target_compile_definitions(qnpu_dispatch INTERFACE QNPU_DISPATCH_CHECKER)
endif()
target_compile_options(qnpu_dispatch PRIVATE ${QNPU_PLAN_OPTIMIZATION})
target_link_libraries(qnpu_dispatch PRIVATE qnpu::qnpu)
target_compile_definitions(qnpu_dispatch PRIVATE
  $<TARGET_PROPERTY:qnpu_dispatch,INTERFACE_COMPILE_DEFINITIONS>)
set_target_properties(qnpu_dispatch PROPERTIES POSITION_INDEPENDENT_CODE ON)
