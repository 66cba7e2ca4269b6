# Defines libzip::zip where libzip is installed. Debian's own package file for it is of no use,
# because it names programs that its package lacks.

find_library(QNPU_LIBZIP_LIBRARY zip)
find_path(QNPU_LIBZIP_INCLUDE zip.h)
if(QNPU_LIBZIP_LIBRARY AND QNPU_LIBZIP_INCLUDE AND NOT TARGET libzip::zip)
  add_library(libzip::zip UNKNOWN IMPORTED)
  set_target_properties(libzip::zip PROPERTIES IMPORTED_LOCATION ${QNPU_LIBZIP_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${QNPU_LIBZIP_INCLUDE})
endif()
