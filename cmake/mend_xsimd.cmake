# Debian 12's xsimd target links xtl, which its package neither finds nor installs and qnpu does
# not use. Left there, the name would reach the linker as -lxtl.
if(TARGET xsimd AND NOT TARGET xtl)
  get_target_property(qnpu_xsimd_links xsimd INTERFACE_LINK_LIBRARIES)
  if(qnpu_xsimd_links STREQUAL "xtl")
    set_target_properties(xsimd PROPERTIES
      INTERFACE_LINK_LIBRARIES "" INTERFACE_COMPILE_DEFINITIONS "")
  endif()
endif()
