# Firmware that runs int8 add and a convolution without a heap. `./dev matrix cortex-m` runs it.
cmake_minimum_required(VERSION 3.22...3.31)
project(qnpu_cortex_m LANGUAGES CXX)

set(QNPU_SIMD OFF)
add_subdirectory(../.. qnpu)

enable_testing()
foreach(name IN ITEMS firmware firmware_without_messages)
  add_executable(${name} main.cpp board.cpp)
  target_link_libraries(${name} PRIVATE qnpu::qnpu)
  target_compile_options(${name} PRIVATE
    -Os -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
  # Nothing defines _sbrk, so any use of the heap fails to link.
  target_link_options(${name} PRIVATE
    --specs=nano.specs -nostartfiles -Wl,--gc-sections -T${PROJECT_SOURCE_DIR}/board.ld)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/board.ld)

  add_test(NAME ${name}_gives_the_recorded_bytes COMMAND qemu-system-arm -machine mps2-an386
    -display none -nic none -semihosting -kernel $<TARGET_FILE:${name}>)
  set_tests_properties(${name}_gives_the_recorded_bytes PROPERTIES TIMEOUT 30)
endforeach()
target_compile_definitions(firmware_without_messages PRIVATE QNPU_NO_MESSAGES)

add_test(NAME firmware_holds_only_what_it_calls COMMAND ${CMAKE_NM} -C $<TARGET_FILE:firmware>)
set_tests_properties(firmware_holds_only_what_it_calls PROPERTIES
  PASS_REGULAR_EXPRESSION "qnpu::"
  FAIL_REGULAR_EXPRESSION "malloc|operator new|printf|[Ss]oftmax|[Pp]ool2d|[Ss]igmoid|[Cc]oncat")
