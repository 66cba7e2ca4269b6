# Firmware that runs int8 add and a convolution without a heap. `./dev matrix cortex-m` runs it.
cmake_minimum_required(VERSION 3.22...3.31)
project(qnpu_cortex_m LANGUAGES CXX)

set(QNPU_SIMD OFF)
add_subdirectory(../.. qnpu)

add_executable(firmware main.cpp board.cpp)
target_link_libraries(firmware PRIVATE qnpu::qnpu)
target_compile_options(firmware PRIVATE
  -Os -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)
# Nothing defines _sbrk, so any use of the heap fails to link.
target_link_options(firmware PRIVATE
  --specs=nano.specs -nostartfiles -Wl,--gc-sections -T${PROJECT_SOURCE_DIR}/board.ld)
set_target_properties(firmware PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/board.ld)

enable_testing()
add_test(NAME firmware_gives_the_recorded_bytes COMMAND qemu-system-arm -machine mps2-an386
  -display none -nic none -semihosting -kernel $<TARGET_FILE:firmware>)
set_tests_properties(firmware_gives_the_recorded_bytes PROPERTIES TIMEOUT 30)

add_test(NAME firmware_holds_only_what_it_calls COMMAND ${CMAKE_NM} -C $<TARGET_FILE:firmware>)
set_tests_properties(firmware_holds_only_what_it_calls PROPERTIES
  PASS_REGULAR_EXPRESSION "qnpu::"
  FAIL_REGULAR_EXPRESSION "malloc|operator new|printf|[Ss]oftmax|[Pp]ool2d|[Ss]igmoid|[Cc]oncat")
