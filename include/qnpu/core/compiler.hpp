// What qnpu needs of a compiler beyond standard C++17. GCC and Clang have it all.
#pragma once

namespace qnpu::detail {

#ifdef __OPTIMIZE_SIZE__
inline constexpr bool optimizes_for_speed = false;
/// For what is a few instructions on a 64-bit processor, and dozens on a microcontroller.
#define QNPU_CALL_FOR_SIZE [[gnu::noinline]]
#else
inline constexpr bool optimizes_for_speed = true;
#define QNPU_CALL_FOR_SIZE
#endif

}  // namespace qnpu::detail
