# What is slow to compile and the same for every tier is compiled here, once for all users.

target_sources(qnpu_dispatch PRIVATE any_plan.cpp)
target_compile_options(qnpu_dispatch PRIVATE ${QNPU_PLAN_OPTIMIZATION})
target_link_libraries(qnpu_dispatch PRIVATE qnpu::qnpu)
target_compile_definitions(qnpu_dispatch PRIVATE
  $<TARGET_PROPERTY:qnpu_dispatch,INTERFACE_COMPILE_DEFINITIONS>)
set_target_properties(qnpu_dispatch PROPERTIES POSITION_INDEPENDENT_CODE ON)
