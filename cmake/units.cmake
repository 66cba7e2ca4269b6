# How the compiled parts keep their build short.

# Compiles the files as one unit, since most of their compile time goes to the same headers.
function(qnpu_unit target group)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()

# The time of a run goes to the kernels, so the rest is optimised only as far as compiles quickly.
function(qnpu_optimize_lightly target)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  endif()
endfunction()
