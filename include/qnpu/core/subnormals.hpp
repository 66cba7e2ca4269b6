// Keeps subnormal floats in a program that has switched them off, as linking with -Ofast does.
#pragma once

#include "qnpu/core/compiler.hpp"

namespace qnpu::detail {

/// While it lives, this thread's processor does not flush subnormal operands or results to zero.
class KeepSubnormals {
 public:
  KeepSubnormals() : saved_(FloatControl::read()) {
    if ((saved_ & flushing) != 0) {
      FloatControl::write(saved_ & ~flushing);
    }
  }
  ~KeepSubnormals() {
    if ((saved_ & flushing) != 0) {
      FloatControl::write(saved_);
    }
  }
  KeepSubnormals(const KeepSubnormals&) = delete;
  KeepSubnormals& operator=(const KeepSubnormals&) = delete;

 private:
  static constexpr FloatControl::Word flushing = FloatControl::flushing;

  FloatControl::Word saved_;
};

}  // namespace qnpu::detail
