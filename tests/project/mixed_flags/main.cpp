// Header-only files with different flags share a program: each runs its own tier, to the same
// bytes.
#include "part.hpp"

int main() {
  const Outcome reference = quantize_reference();
  const auto agrees = [&](const Outcome& outcome, qnpu::Isa tier) {
    return outcome.tier == tier && outcome.codes == reference.codes;
  };
  const bool right = reference.tier == qnpu::Isa::reference &&
                     agrees(quantize_sse2(), qnpu::Isa::sse2) &&
                     (!__builtin_cpu_supports("avx2") || agrees(quantize_avx2(), qnpu::Isa::avx2));
  return right ? 0 : 1;
}
