// What qnpu needs of a compiler beyond standard C++17, in the spelling of GCC and Clang. Outside
// this file, only the instruction sets' primitives in simd/isa/ hold any: their inline assembly.
#pragma once

#include <cstdint>

#define QNPU_INLINE inline __attribute__((always_inline))
/// For a lambda, after its parameters.
#define QNPU_INLINE_LAMBDA __attribute__((always_inline))
#define QNPU_NOINLINE __attribute__((noinline))
/// For what only an error reaches, or what runs once for much work. It is compiled for size, and
/// its callers as if it never ran.
#define QNPU_COLD __attribute__((cold))
#define QNPU_RESTRICT __restrict

#define QNPU_LIKELY(...) __builtin_expect(static_cast<bool>(__VA_ARGS__), 1)
#define QNPU_UNLIKELY(...) __builtin_expect(static_cast<bool>(__VA_ARGS__), 0)

#define QNPU_PRAGMA(text) _Pragma(#text)
#define QNPU_UNROLL_BY(turns) QNPU_PRAGMA(GCC unroll turns)
/// Before a short loop over registers, which -O2 would leave as a loop over memory.
#define QNPU_UNROLL QNPU_UNROLL_BY(32)

/// After the name of an alias, it makes that the compiler's own vector type.
#define QNPU_VECTOR(bytes) [[gnu::vector_size(bytes)]]
#define QNPU_CONVERT_VECTOR(vector, To) __builtin_convertvector(vector, To)
/// The lanes of two vectors of the type `Vector` that the indices name.
#ifdef __clang__
#define QNPU_SHUFFLE(Vector, first, second, ...) __builtin_shufflevector(first, second, __VA_ARGS__)
#else
#define QNPU_SHUFFLE(Vector, first, second, ...) \
  __builtin_shuffle(first, second, Vector{__VA_ARGS__})
#endif

namespace qnpu::detail {

#ifdef __OPTIMIZE_SIZE__
inline constexpr bool optimizes_for_speed = false;
/// For what is a few instructions on a 64-bit processor, and dozens on a microcontroller.
#define QNPU_CALL_FOR_SIZE QNPU_NOINLINE
#else
inline constexpr bool optimizes_for_speed = true;
#define QNPU_CALL_FOR_SIZE
#endif

template <class To, class From>
QNPU_INLINE constexpr To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

QNPU_INLINE constexpr bool is_constant_evaluated() {
  return __builtin_is_constant_evaluated();
}

/// For a pointer that may lead to a constant. Under its sanitizer, GCC refuses to compare such an
/// address with null in a constant expression, and only such an address.
template <class T>
QNPU_INLINE constexpr bool is_set(const T* pointer) {
  return (is_constant_evaluated() && __builtin_constant_p(pointer != nullptr) == 0) ||
         pointer != nullptr;
}

// Neither takes 0.
QNPU_INLINE constexpr int leading_zeros(std::uint64_t value) {
  return __builtin_clzll(value);
}
template <class Integer>
QNPU_INLINE constexpr int trailing_zeros(Integer value) {
  return __builtin_ctzll(static_cast<std::uint64_t>(value));
}

// Each tells whether the exact result lies outside the type of `result`, which gets its low bits.
template <class Left, class Right, class Result>
QNPU_INLINE constexpr bool add_overflows(Left left, Right right, Result& result) {
  return __builtin_add_overflow(left, right, &result);
}
template <class Left, class Right, class Result>
QNPU_INLINE constexpr bool multiply_overflows(Left left, Right right, Result& result) {
  return __builtin_mul_overflow(left, right, &result);
}

// As in <cmath>, which is slow to compile.
QNPU_INLINE double fabs(double value) {
  return __builtin_fabs(value);
}
QNPU_INLINE double sqrt(double value) {
  return __builtin_sqrt(value);
}

/// The address need not be that of an object. `Locality` 3 asks for the nearest cache.
template <int Locality = 3>
QNPU_INLINE void prefetch(std::uintptr_t address) {
  __builtin_prefetch(bit_cast<const void*>(address), 0, Locality);
}

/// In a loop's body, it keeps the compiler from making vector code of the loop.
QNPU_INLINE void keep_loop_scalar() {
  __asm__ volatile("");
}

template <class Real>
inline Real hide_from_optimizer(Real value) {
#if defined(__SSE2_MATH__)
  __asm__ volatile("" : "+x"(value));
#elif defined(__aarch64__)
  __asm__ volatile("" : "+w"(value));
#else
  __asm__ volatile("" : "+m"(value));
#endif
  return value;
}

/// This thread's floating-point control register. Its `flushing` bits turn subnormals into zero.
struct FloatControl {
#if defined(__SSE2_MATH__)
  using Word = std::uint32_t;
  static constexpr Word flushing = 0x8040;
  static Word read() {
    return __builtin_ia32_stmxcsr();
  }
  static void write(Word word) {
    __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory");
  }
#elif defined(__aarch64__)
  using Word = std::uint64_t;
  static constexpr Word flushing = Word{1} << 24;
  static Word read() {
    Word word = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void write(Word word) {
    __asm__ volatile("msr fpcr, %0" : : "r"(word) : "memory");
  }
#else
  using Word = std::uint32_t;
  static constexpr Word flushing = 0;
  static Word read() {
    return 0;
  }
  static void write(Word /*word*/) {}
#endif
};

}  // namespace qnpu::detail
