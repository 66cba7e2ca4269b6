#pragma once

#include <array>
#include <cstdint>

#include "qnpu/core/isa.hpp"

/// What one file, with its own compiler flags, made of the same numbers.
struct Outcome {
  static constexpr int count = 200;
  qnpu::Isa tier = qnpu::Isa::best;
  std::array<std::int8_t, count> codes = {};
};

Outcome quantize_reference();
Outcome quantize_sse2();
Outcome quantize_avx2();
