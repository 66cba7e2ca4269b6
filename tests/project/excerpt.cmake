# Fails unless the text of the file EXCERPT stands in the file ORIGIN, indentation aside.

foreach(file EXCERPT ORIGIN)
  file(READ "${${file}}" text)
  string(REGEX REPLACE "\n +" "\n" ${file}_text "\n${text}")
endforeach()

string(FIND "${ORIGIN_text}" "${EXCERPT_text}" position)
if(position EQUAL -1)
  message(FATAL_ERROR "The manual quotes what ${ORIGIN} does not hold:${EXCERPT_text}")
endif()
