// Keeps subnormal floats in a program that has switched them off, as linking with -Ofast does.
#pragma once

#include <cstdint>

namespace qnpu::detail {

/// While it lives, this thread's processor does not flush subnormal operands or results to zero.
class KeepSubnormals {
 public:
  KeepSubnormals() : saved_(control()) {
    if ((saved_ & flushing) != 0) {
      set_control(saved_ & ~flushing);
    }
  }
  ~KeepSubnormals() {
    if ((saved_ & flushing) != 0) {
      set_control(saved_);
    }
  }
  KeepSubnormals(const KeepSubnormals&) = delete;
  KeepSubnormals& operator=(const KeepSubnormals&) = delete;

 private:
#if defined(__SSE2_MATH__)
  using Word = std::uint32_t;
  static constexpr Word flushing = 0x8040;
  static Word control() {
    return __builtin_ia32_stmxcsr();
  }
  static void set_control(Word word) {
    __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory");
  }
#elif defined(__aarch64__)
  using Word = std::uint64_t;
  static constexpr Word flushing = Word{1} << 24;
  static Word control() {
    Word word = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void set_control(Word word) {
    __asm__ volatile("msr fpcr, %0" : : "r"(word) : "memory");
  }
#else
  using Word = std::uint32_t;
  static constexpr Word flushing = 0;
  static Word control() {
    return 0;
  }
  static void set_control(Word /*word*/) {}
#endif

  Word saved_;
};

}  // namespace qnpu::detail
